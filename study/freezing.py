"""A protocol as a study keeps it: self-contained, and without the names of patients' files."""

from __future__ import annotations

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from readerlab.core import limits
from readerlab.protocols.loading import FILE_KEYS
from readerlab.protocols.protocol import Protocol, digest

WITHHELD = "withheld"


@dataclass(frozen=True)
class Frozen:
    text: str
    assets: dict[str, bytes]
    """Small files that the protocol needs, by their path in the study."""


def freeze(protocol: Protocol) -> Frozen:
    if protocol.text and not _named_files(protocol.table):
        return Frozen(protocol.text, {})
    names, assets = dict[str, str](), dict[str, bytes]()
    for name in _named_files(protocol.table):
        # A file that every condition overrides has no role, and its name may still be a patient's.
        role = protocol.files.get(name, "private")
        path = protocol.folder / name.replace("\\", "/")
        if role == "private":
            names[name] = f"{WITHHELD}-{sum(kept.startswith(WITHHELD) for kept in names.values()) + 1}"
            continue
        content, suffix = (_pixels(path), ".npy") if role == "images" else (_whole(path), path.suffix.lower())
        names[name] = f"assets/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
        assets[names[name]] = content

    def renamed(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {inner: renamed(item, inner) for inner, item in value.items() if item is not None}
        if isinstance(value, list):
            return [renamed(item, key) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        return names.get(value, value) if key in FILE_KEYS else value

    return Frozen(tomli_w.dumps(renamed(protocol.table)), assets)


def _named_files(value: Any, key: str = "") -> list[str]:
    """Every file name in a protocol's table, once each, whether or not a condition uses it."""
    if isinstance(value, dict):
        found = [_named_files(item, inner) for inner, item in value.items()]
    elif isinstance(value, list):
        found = [_named_files(item, key) for item in value]
    else:
        return [value] if key in FILE_KEYS and isinstance(value, str) else []
    return list(dict.fromkeys(name for names in found for name in names))


def names_no_images(protocol: Protocol) -> bool:
    """Whether this is a study's own copy, from which the names of patients' files were removed."""
    return any(name.startswith(f"{WITHHELD}-") for name in protocol.files)


def _pixels(path: Path) -> bytes:
    from readerlab.stimuli.io.reading import read_stack

    out = io.BytesIO()
    np.save(out, read_stack([path]))
    return out.getvalue()


def _whole(path: Path) -> bytes:
    limits.require_file(path, limits.TABLE_BYTES)
    return path.read_bytes()


def design_digest(protocol: Protocol) -> str:
    """A hash of all that decides what readers are shown and asked. Observers and costs can change without it."""
    common = protocol.common
    free: Any = {
        "observers": True,
        "difficulty": True,
        "display": {"photometer", "pixel_pitch_mm", "viewing_distance_mm"},
    }
    return digest(
        common.seed,
        sorted(common.share),
        common.procedure.model_dump(exclude_defaults=True, exclude={"instructions", "readers", "block"}),
        [
            (
                name,
                {
                    key: table
                    for key, table in condition.model_dump(exclude_defaults=True, exclude=free).items()
                    if table
                },
            )
            for name, condition in protocol.conditions.items()
        ],
    )
