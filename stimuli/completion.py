"""What a protocol leaves to its image files: conditions, the size of a volume or a pixel, and turned positions."""

from __future__ import annotations

import copy
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.text import read_text
from readerlab.protocols.condition import pixel_mm_of
from readerlab.protocols.factors import NAMED_CONDITIONS
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.tables import merged
from readerlab.stimuli.file_conditions import with_conditions_from_files
from readerlab.stimuli.io.cutting import is_cut
from readerlab.stimuli.io.findings import Findings
from readerlab.stimuli.io.frames import Frame, Frames, manifest_of, settings_key, written_name
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.scan import SetOfVolumes, same_size
from readerlab.stimuli.io.signal_position import (
    Positions,
    awaits_turning,
    cannot_turn,
    stated_positions,
    turned_positions,
)

_STAND_IN_MM = 100.0
"""A pixel size with which a protocol loads until the real one is read. It is large, so that every length fits."""


def complete_protocol(source: ProtocolLike) -> Protocol:
    """Load a protocol, with what it leaves to its files spelled out: conditions, sizes and turned positions."""
    try:
        protocol = load_protocol(source)
    except InputError:
        provisional = _load_with_stand_in(source)
        if provisional is None:
            raise
    else:
        return _with_signal_turned(with_conditions_from_files(_with_volume_size(protocol)))
    protocol = with_conditions_from_files(_with_volume_size(provisional))
    return _with_signal_turned(_with_pixel_size_from_files(protocol))


def _load_with_stand_in(source: ProtocolLike) -> Protocol | None:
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


def _with_volume_size(protocol: Protocol) -> Protocol:
    """A protocol that states no size, and whose first file holds a set of volumes, gets the size of those."""
    name, first = protocol.condition(None)
    if first.image.size or not first.uses_files:
        return protocol
    try:
        _first_frame(protocol, name)
    except SetOfVolumes:
        any_volume = first.model_copy(update={"image": first.image.model_copy(update={"size": (1, 1, 1)})})
        size = _first_frame(protocol.with_conditions({name: any_volume}), name).scan.geometry.shape
        return protocol.with_table(merged(protocol.table, {"image": {"size": list(size)}}))
    except InputError:
        pass  # A study's own copy names no files, and any other fault is reported when the images are made.
    return protocol


def _first_frame(protocol: Protocol, name: str) -> Frame:
    """The first image of a condition's files, whichever of a manifest's conditions it belongs to."""
    manifest = manifest_of(protocol.conditions[name])
    if manifest and len(manifest.conditions) > 1:
        return next(iter(Frames(replace(protocol, swept={name: {NAMED_CONDITIONS: manifest.conditions[0]}}), name)))
    return next(iter(Frames(protocol, name)))


def _with_pixel_size_from_files(protocol: Protocol) -> Protocol:
    """Replace the stand-in. The size goes into the protocol's table, so that a study loads it without the files."""
    spacings = {
        name: _spacing_mm(protocol, name)
        for name, condition in protocol.conditions.items()
        if condition.image.pixel_mm == _STAND_IN_MM
    }
    table = copy.deepcopy(protocol.table)
    first = next(iter(spacings.values()))
    table["image"]["pixel_mm"] = pixel_mm_of(first)
    of_written: dict[str, tuple[float, ...]] = {}
    for name, spacing in spacings.items():
        written = written_name(protocol, name) if table.get("conditions") else ""
        if not _same_spacing(spacing, of_written.setdefault(written, spacing)):
            raise InputError(
                "Lengths are given in mm, and the files in the sweep differ in pixel size. "
                "Write each set of files as [conditions.NAME], with its image.pixel_mm."
            )
        if not _same_spacing(spacing, first):
            table["conditions"][written].setdefault("image", {})["pixel_mm"] = pixel_mm_of(spacing)
    return protocol.with_table(table)


def _same_spacing(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    return len(first) == len(second) and all(map(same_size, first, second))


def _spacing_mm(protocol: Protocol, name: str) -> tuple[float, ...]:
    findings = Findings()
    for frame in Frames(protocol, name):
        findings.add(frame.scan)
    spacing = findings.spacing_mm()
    if spacing is None:
        raise InputError(f"Lengths in mm need image.pixel_mm, since the files of '{name}' don't give a pixel's size.")
    return spacing


def _with_signal_turned(protocol: Protocol) -> Protocol:
    """Turn the position in [signal] with the volumes. It goes into the table, so that a study has it without them."""
    turned = {name: positions for name in protocol.conditions if (positions := _turned_signal(protocol, name))}
    if not turned:
        return protocol
    table = copy.deepcopy(protocol.table)
    for name, positions in turned.items():
        changes = table.get("conditions", {}).get(written_name(protocol, name), table)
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
