"""The ready-made protocols."""

import os
import tomllib
from pathlib import Path

from .errors import InputError, unknown
from .section import spelled

FOLDER = Path(__file__).parent / "ready"


def ready_made() -> dict[str, str]:
    """Each ready-made protocol's name and description."""
    return {path.stem: tomllib.loads(path.read_text("utf-8"))["description"] for path in sorted(FOLDER.glob("*.toml"))}


def ready_path(name: str) -> Path:
    if spelled(name) not in (known := ready_made()):
        raise unknown("ready-made protocol", name, known)
    return FOLDER / f"{spelled(name)}.toml"


def new(name: str, out: str | os.PathLike[str] | None = None) -> Path:
    """Write a ready-made protocol to edit, by default as NAME.toml."""
    source = ready_path(name)
    path = Path(out or source.name)
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name with --out.")
    path.write_bytes(source.read_bytes())
    return path
