"""Cutting regions of the study's size out of larger images."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.stimuli.io.frames import FileSettings, Frame
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.reading import require_size

Shift = tuple[int, ...]
"""Whole pixels along each axis, in array order."""


@dataclass(frozen=True)
class Region:
    """A part of one frame."""

    pixels: Array
    padding: Array | None
    place: int
    """Which of the protocol's `regions` this is."""
    truth: dict[str, float]
    """The signal's true parameters, with its position in this region's own pixels."""
    centre: Position
    """Where in the frame it was aimed, before any jitter."""
    shift: Shift
    """How far jitter moved it."""


def cut_regions(
    frame: Frame, settings: FileSettings, geometry: Geometry, rng: np.random.Generator, shifts: Mapping[int, Shift]
) -> Iterator[Region]:
    """The regions that a protocol asks for from one frame. `shifts` replaces the jitter at some places."""
    whole = frame.scan.geometry
    middle = dict(zip(whole.axes, whole.centre, strict=True))
    if settings.tile:
        yield from _tiles(frame, settings, geometry)
        return
    if not is_cut(settings, whole, geometry):
        truth = _turned(frame, frame.truth)
        origin = (0,) * geometry.ndim
        yield _cut(frame, origin, geometry, 0, truth, whole.position(middle | truth), origin)
        return
    for place, stated in enumerate(settings.regions or [{}]):
        truth = _turned(frame, frame.truth | stated)
        if not (set(geometry.axes) <= set(truth) or settings.jitter):
            _refuse_to_guess(frame, geometry)
        truth = middle | truth
        centre = geometry.position(truth)
        # The draw is made in any case, so that the later ones stay as they are.
        drawn = rng.integers(-settings.jitter, settings.jitter + 1, geometry.ndim)
        shift = shifts.get(place, tuple(drawn.tolist()))
        corner = tuple(
            math.floor(aim - half + 0.5) + step for aim, half, step in zip(centre, geometry.centre, shift, strict=True)
        )
        yield _cut(frame, corner, geometry, place, truth, centre, shift)


def is_cut(settings: FileSettings, whole: Geometry, wanted: Geometry) -> bool:
    """Whether a study shows parts of a file's images, rather than each one whole."""
    return bool(settings.tile or settings.regions or whole.shape != wanted.shape)


def _refuse_to_guess(frame: Frame, geometry: Geometry) -> None:
    """Cutting unasked could lose the signal, or take each class from another part of the anatomy."""
    whole = frame.scan.geometry
    if frame.row and all(np.greater_equal(whole.shape, geometry.shape)):
        raise InputError(
            f"{frame.scan.path} is {whole}, and row {frame.row.number} of the manifest has no {_axes(whole)} to cut "
            f"{geometry} around. Give every row a position: for an image with no signal, a place where one could be."
        )
    require_size(frame.scan, geometry, "the study's, with no regions to cut,")


def _axes(geometry: Geometry) -> str:
    return " and ".join(sorted(geometry.axes))


def _turned(frame: Frame, truth: dict[str, float]) -> dict[str, float]:
    """Users give positions in the file's own voxels, which move when a volume is turned to the standard view."""
    whole = frame.scan.geometry
    given = set(whole.axes) & set(truth)
    if not given or frame.scan.orientation == Orientation():
        return truth
    if len(given) < whole.ndim:
        raise InputError(
            f"{frame.scan.path} is turned to the radiological view, so a position needs both {_axes(whole)}."
        )
    position = frame.scan.orientation.position(whole.position(truth), whole.shape)
    return truth | dict(zip(whole.axes, position, strict=True))


def _tiles(frame: Frame, settings: FileSettings, geometry: Geometry) -> Iterator[Region]:
    whole = frame.scan.geometry
    spans = [(0.0, length - 1.0) for length in whole.shape]
    if settings.within:
        # `within` lists the axes from x, the reverse of an array's order.
        corners = zip(*reversed(settings.within), strict=True)
        first_end, last_end = [frame.scan.orientation.position(corner, whole.shape) for corner in corners]
        spans = [(min(ends), max(ends)) for ends in zip(first_end, last_end, strict=True)]
    starts = [
        range(int(first), int(last) - length + 2, length)
        for (first, last), length in zip(spans, geometry.shape, strict=True)
    ]
    for corner in itertools.product(*starts):
        centre = tuple(start + half for start, half in zip(corner, geometry.centre, strict=True))
        yield _cut(frame, corner, geometry, 0, {}, centre, (0,) * geometry.ndim)


def _cut(
    frame: Frame,
    corner: tuple[int, ...],
    geometry: Geometry,
    place: int,
    truth: dict[str, float],
    centre: Position,
    shift: Shift,
) -> Region:
    scan = frame.scan
    box = tuple(slice(start, start + length) for start, length in zip(corner, geometry.shape, strict=True))
    pixels = scan.frames[frame.number][box].copy()  # A copy lets the rest of the file be freed.
    offsets = dict(zip(geometry.axes, corner, strict=True))
    if min(corner) < 0 or pixels.shape != geometry.shape:
        where = ", ".join(f"{axis} = {offsets[axis]}" for axis in sorted(offsets))
        raise InputError(f"{scan.path}: a {geometry} region at {where} runs off the image.")
    padding = None
    if scan.padding is not None and scan.padding[frame.number][box].any():
        padding = scan.padding[frame.number][box].copy()
    truth = {name: value - offsets.get(name, 0) for name, value in truth.items()}
    if frame.present:
        _require_inside(frame, truth, geometry)
    return Region(pixels, padding, place, truth, centre, shift)


def _require_inside(frame: Frame, truth: dict[str, float], geometry: Geometry) -> None:
    if all(-0.5 <= truth.get(axis, 0) <= geometry.length(axis) - 0.5 for axis in geometry.axes):
        return
    row = f", in row {frame.row.number} of the manifest" if frame.row else ""
    if frame.scan.geometry.shape == geometry.shape:
        remedy = "Give its position in pixels, counted from 0."
    else:
        remedy = "Lower `jitter`, or raise image.size."
    raise InputError(f"{frame.scan.path}{row}: the signal lies outside the {geometry} image. {remedy}")
