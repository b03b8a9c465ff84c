"""A protocol as a study keeps it: self-contained, and without the names of patients' files."""

from __future__ import annotations

import io
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from readerlab.core import limits
from readerlab.core.disk import write_whole
from readerlab.protocols.loading import load_protocol
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.tables import FILE_KEYS
from readerlab.stimuli.io.reading import read_stack
from readerlab.study.record import PROTOCOL, Record, asset_name, text_hash

WITHHELD = "withheld"
"""With a number after it, stands in for the name of a file that the study doesn't keep."""


@dataclass(frozen=True)
class FrozenProtocol:
    """The text of a study's protocol.toml, and the small files that it names, by their paths in the study."""

    text: str
    assets: dict[str, bytes]

    @cached_property
    def protocol(self) -> Protocol:
        """The text, loaded. Its files are named by their contents, and are not to be opened."""
        return load_protocol(tomllib.loads(self.text))

    def save(self, folder: Path, record: Record) -> None:
        """Store it, with a record that accepts it. A kill leaves a study that the same command puts right."""
        for name, content in self.assets.items():
            write_whole(folder / name, content)
        new_hash = text_hash(self.text)
        record.model_copy(update={"protocols": [*record.protocols, new_hash]}).save(folder)
        write_whole(folder / PROTOCOL, self.text)
        record.model_copy(update={"protocols": [new_hash]}).save(folder)


def freeze(protocol: Protocol) -> FrozenProtocol:
    """Copy the small files that a protocol needs, and withhold the names of all others."""
    named = named_files(protocol.table)
    if protocol.text and not named:
        return FrozenProtocol(protocol.text, {})
    new_names = {}
    assets = {}
    withheld = 0
    for name in named:
        # A file that every condition overrides has no role, and its name may still be a patient's.
        role = protocol.files.get(name, "private")
        if role == "private":
            withheld += 1
            new_names[name] = f"{WITHHELD}-{withheld}"
            continue
        path = protocol.folder / name.replace("\\", "/")
        if role == "images":
            content, suffix = _pixels_alone(path), ".npy"
        else:
            content, suffix = _whole_file(path), path.suffix.lower()
        new_names[name] = asset_name(content, suffix)
        assets[new_names[name]] = content
    return FrozenProtocol(tomli_w.dumps(with_files_renamed(protocol.table, new_names)), assets)


def named_files(value: Any, key: str = "") -> list[str]:
    """Every file name in a protocol's table, once each, whether or not a condition uses it."""
    if key == "process":
        return []  # A plug-in's arguments are its own, whatever they are called.
    if isinstance(value, dict):
        found = [named_files(item, inner_key) for inner_key, item in value.items()]
    elif isinstance(value, list):
        found = [named_files(item, key) for item in value]
    elif key in FILE_KEYS and isinstance(value, str):
        return [value]
    else:
        return []
    return list(dict.fromkeys(name for names in found for name in names))


def with_files_renamed(value: Any, new_names: Mapping[str, str], key: str = "") -> Any:
    """A protocol's table with other names for its files, and with only such values as TOML can hold."""
    if key == "process":
        new_names = {}
    if isinstance(value, dict):
        given = {inner_key: item for inner_key, item in value.items() if item is not None}
        return {inner_key: with_files_renamed(item, new_names, inner_key) for inner_key, item in given.items()}
    if isinstance(value, list):
        return [with_files_renamed(item, new_names, key) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return new_names.get(value, value) if key in FILE_KEYS else value


def withholds_images(protocol: Protocol) -> bool:
    """Whether this is a study's own copy, from which the names of the files that it was made from were removed."""
    return any(name.startswith(f"{WITHHELD}-") for name in protocol.files)


def _pixels_alone(path: Path) -> bytes:
    content = io.BytesIO()
    np.save(content, read_stack([path]))
    return content.getvalue()


def _whole_file(path: Path) -> bytes:
    limits.require_file(path, limits.TABLE_BYTES)
    return path.read_bytes()
