"""The ready-made protocols."""

import tomllib
from pathlib import Path

from readerlab.core.errors import unknown
from readerlab.protocols.section import spelled

FOLDER = Path(__file__).parent / "ready"


def ready_made() -> dict[str, str]:
    """Each ready-made protocol's name and description."""
    return {path.stem: tomllib.loads(path.read_text("utf-8"))["description"] for path in sorted(FOLDER.glob("*.toml"))}


def ready_path(name: str) -> Path:
    if spelled(name) not in (known := ready_made()):
        raise unknown("ready-made protocol", name, known)
    return FOLDER / f"{spelled(name)}.toml"
