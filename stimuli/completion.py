"""What a protocol leaves to its image files: a manifest's conditions, the size of a pixel and turned positions."""

from __future__ import annotations

import copy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.text import read_text
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.io.cutting import is_cut
from readerlab.stimuli.io.findings import Findings, same_size
from readerlab.stimuli.io.frames import Frames, file_settings, manifest_of, settings_key
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.signal_position import (
    Positions,
    awaits_turning,
    cannot_turn,
    stated_positions,
    turned_positions,
)

_STAND_IN_MM = 100.0
"""A pixel size with which a protocol loads until the real one is read. It is large, so that every length fits."""


def load_with_stand_in(source: ProtocolLike) -> Protocol | None:
    """A protocol that fails to load, loaded with a stand-in for the pixel size. None if its files can't help."""
    if isinstance(source, Protocol):
        return None
    if isinstance(source, Mapping):
        return _with_stand_in(source, Path())
    path = Path(source)
    try:
        table = tomllib.loads(read_text(path, limits.PROTOCOL_BYTES))
    except (ValueError, RecursionError):
        return None
    try:
        return _with_stand_in(table, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _with_stand_in(table: Mapping[str, Any], folder: Path) -> Protocol | None:
    if not table:
        return None
    # The stand-in comes first, so that a size which the protocol states replaces it.
    protocol = load_protocol({"image.pixel_mm": _STAND_IN_MM, **table}, folder)
    waiting = [condition for condition in protocol.conditions.values() if condition.image.pixel_mm == _STAND_IN_MM]
    return protocol if waiting and all(condition.uses_files for condition in waiting) else None


def with_manifest_conditions(protocol: Protocol) -> Protocol:
    """A protocol that names no conditions gets those of its manifest, if that has several."""
    _, first = protocol.condition(None)
    settings = file_settings(first)
    if protocol.table.get("conditions") or not settings or not settings.manifest or settings.condition:
        return protocol
    # A study's own copy of a protocol no longer names its manifest.
    manifest = manifest_of(first) if settings.manifest[0].is_file() else None
    if not manifest or len(manifest.conditions) < 2:
        return protocol
    conditions = {name: {settings_key(first): {"condition": name}} for name in manifest.conditions}
    try:
        return protocol.with_table(protocol.table | {"conditions": conditions})
    except InputError as error:
        raise InputError(f"{manifest.path}: {error}") from None


def with_pixel_size_from_files(protocol: Protocol) -> Protocol:
    """Replace the stand-in. The size goes into the protocol's table, so that a study loads it without the files."""
    sizes = {
        name: _pixel_mm(protocol, name)
        for name, condition in protocol.conditions.items()
        if condition.image.pixel_mm == _STAND_IN_MM
    }
    table = copy.deepcopy(protocol.table)
    first = next(iter(sizes.values()))
    table["image"]["pixel_mm"] = first
    for name, size in sizes.items():
        if same_size(size, first):
            continue
        if protocol.swept:
            raise InputError(
                "Lengths are given in mm, and the files in the sweep differ in pixel size. "
                "Write each set of files as [conditions.NAME], with its image.pixel_mm."
            )
        table["conditions"][name].setdefault("image", {})["pixel_mm"] = size
    return protocol.with_table(table)


def _pixel_mm(protocol: Protocol, name: str) -> float:
    findings = Findings()
    for frame in Frames(protocol, name):
        findings.add(frame.scan)
    size = findings.pixel_mm()
    if size is None:
        raise InputError(
            f"Lengths in mm need image.pixel_mm, since the files of '{name}' don't give the size of a square pixel."
        )
    return size


def with_signal_turned(protocol: Protocol) -> Protocol:
    """Turn the position in [signal] with the volumes. It goes into the table, so that a study has it without them."""
    turned = {name: positions for name in protocol.conditions if (positions := _turned_signal(protocol, name))}
    if not turned:
        return protocol
    table = copy.deepcopy(protocol.table)
    for name, positions in turned.items():
        unswept_name = protocol.swept.get(name, {}).get("conditions", name)
        changes = table.get("conditions", {}).get(unswept_name, table)
        changes.setdefault(settings_key(protocol.conditions[name]), {})["signal_as_shown"] = True
        for key, position in positions.items():
            changes.setdefault(key, {}).update(position)
    completed = protocol.with_table(table)
    # The conditions of a sweep have one table between them, which may not suit them all.
    for name, condition in protocol.conditions.items():
        wanted = turned.get(name) or stated_positions(condition, condition.geometry)
        if stated_positions(completed.conditions[name], condition.geometry) != wanted:
            raise cannot_turn(condition, "it would differ within the sweep")
    return completed


def _turned_signal(protocol: Protocol, name: str) -> Positions:
    """The position as shown, where the images are whole slices that are all turned in one way. Otherwise nothing."""
    condition = protocol.conditions[name]
    if not awaits_turning(condition):
        return {}
    views = set()
    try:
        frames = Frames(protocol, name)
        for frame in frames:
            if frame.scan.orientation == Orientation():
                return {}
            views.add((frame.scan.orientation, frame.scan.geometry.shape))
    except InputError:
        return {}  # A study's own copy names no files, and any other fault is reported when the images are made.
    if len(views) != 1:
        return {}
    orientation, shape = views.pop()
    if is_cut(frames.settings, Geometry(shape), Geometry(condition.image.size or shape)):
        return {}
    return turned_positions(condition, orientation, Geometry(shape))
