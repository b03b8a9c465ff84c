"""Finding where regions of the study's size lie in larger images."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import PLANE_AXES, Geometry, Position
from readerlab.core.text import listed
from readerlab.protocols.imports import ImportedImages
from readerlab.stimuli.io.frames import FileSettings, Frame
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.reading import require_size
from readerlab.stimuli.io.rows import Lesion

Shift = tuple[int, ...]
"""Whole pixels along each axis, in array order."""


@dataclass(frozen=True)
class Region:
    """Where a part of one frame is, and what is true of it."""

    box: tuple[slice, ...]
    place: int
    """Which of the protocol's `regions` this is."""
    present: bool
    truth: dict[str, float]
    """The signal's true parameters, with its position in this region's own pixels."""
    lesions: tuple[Lesion, ...] | None
    """In place of `truth` for free response: those of the frame's lesions whose centres are in it."""
    centre: Position
    """Where in the frame it was aimed, before any jitter."""
    shift: Shift
    """How far jitter moved it."""
    misfit: str = ""
    """Why that shift won't do, if it won't. The rest is then of the unshifted region, which only stands in."""


def find_regions(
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
        yield _region(frame, origin, whole, 0, truth, whole.position(middle | truth), origin)
        return
    # A region that has all of a volume's slices needs no position along them.
    all_slices = _has_all_slices(frame, geometry)
    for place, stated in enumerate(settings.regions or [{}]):
        truth = _turned(frame, frame.truth | stated)
        if not (set(PLANE_AXES) <= set(truth) or settings.jitter):
            _refuse_to_guess(frame, geometry)
        if geometry.is_volume and not (all_slices or "z" in truth or settings.jitter_z):
            raise InputError(
                f"{frame.scan.path} has {whole.shape[0]} slices, and nothing says where to cut {geometry.shape[0]} of "
                "them. Give `z` beside `x` and `y`, or change image.size."
            )
        centre = geometry.position(middle | truth)
        truth = {axis: middle[axis] for axis in (PLANE_AXES if all_slices else whole.axes)} | truth
        # The draw is made in any case, so that the later ones stay as they are.
        shift = shifts.get(place, _draw_shift(settings, geometry, rng))
        yield _shifted_or_standing_in(partial(_cut, frame, settings, geometry, place, truth, centre), shift)


def _shifted_or_standing_in(cut: Callable[[Shift], Region], shift: Shift) -> Region:
    """A shift that won't do is not refused yet, since a study's stored one may replace it once its case is known."""
    try:
        return cut(shift)
    except InputError as error:
        return replace(cut((0,) * len(shift)), shift=shift, misfit=str(error))


def _cut(
    frame: Frame,
    settings: FileSettings,
    geometry: Geometry,
    place: int,
    truth: dict[str, float],
    centre: Position,
    shift: Shift,
) -> Region:
    corner = [
        math.floor(aim - half + 0.5) + step for aim, half, step in zip(centre, geometry.centre, shift, strict=True)
    ]
    if _has_all_slices(frame, geometry):
        corner[0] = 0
    region = _region(frame, tuple(corner), geometry, place, truth, centre, shift)
    if not settings.regions and len(region.lesions or ()) < len(frame.lesions or ()):
        raise InputError(
            f"{frame.scan.path}: its lesions don't all fit in one {geometry} region. Raise image.size, lower "
            "`jitter`, or leave image.size out to show whole images."
        )
    return region


def _has_all_slices(frame: Frame, geometry: Geometry) -> bool:
    return geometry.is_volume and geometry.shape[0] == frame.scan.geometry.shape[0]


def jitter_of(settings: FileSettings, ndim: int) -> Shift:
    """The largest shift along each axis."""
    return (settings.jitter_z, settings.jitter, settings.jitter)[-ndim:]


def _draw_shift(settings: FileSettings, geometry: Geometry, rng: np.random.Generator) -> Shift:
    shift = rng.integers(-settings.jitter, settings.jitter + 1, len(PLANE_AXES)).tolist()
    if geometry.is_volume:
        shift.insert(0, int(rng.integers(-settings.jitter_z, settings.jitter_z + 1)))
    return tuple(shift)


def is_cut(settings: FileSettings, whole: Geometry, wanted: Geometry) -> bool:
    """Whether a study shows parts of a file's images, rather than each one whole."""
    if isinstance(settings, ImportedImages) and settings.pad:
        return False
    return bool(settings.tile or settings.regions or whole.shape != wanted.shape)


def _refuse_to_guess(frame: Frame, geometry: Geometry) -> None:
    """Cutting unasked could lose the signal, or take each class from another part of the anatomy."""
    whole = frame.scan.geometry
    if frame.row and all(np.greater_equal(whole.shape, geometry.shape)):
        raise InputError(
            f"{frame.scan.path} is {whole}, and row {frame.row.number} of the manifest has no {_axes(whole)} to cut "
            f"{geometry} around. Give every row a position: for an image with no signal, a place where one could be. "
            "To show images whole, make image.size that of the largest, and add pad = true."
        )
    require_size(frame.scan, geometry, "the study's, with no regions to cut,")


def _axes(geometry: Geometry) -> str:
    *others, last = sorted(geometry.axes)
    return f"{', '.join(others)} and {last}"


def _turned(frame: Frame, truth: dict[str, float]) -> dict[str, float]:
    """Users give positions in the file's own voxels, which move when a volume is turned to the standard view."""
    whole = frame.scan.geometry
    given = set(whole.axes) & set(truth)
    if not given or frame.scan.orientation == Orientation():
        return truth
    if not set(PLANE_AXES) <= given:
        raise InputError(f"{frame.scan.path} is turned to the radiological view, so a position needs both x and y.")
    grid = whole if "z" in given else whole.plane
    position = frame.scan.orientation.position(grid.position(truth), grid.shape)
    return truth | dict(zip(grid.axes, position, strict=True))


def _tiles(frame: Frame, settings: FileSettings, geometry: Geometry) -> Iterator[Region]:
    whole = frame.scan.geometry
    spans = [(0.0, length - 1.0) for length in whole.shape]
    if settings.within:
        # `within` lists the axes from x, the reverse of an array's order.
        corners = zip(*reversed(settings.within), strict=True)
        axes = len(settings.within)
        if axes > whole.ndim:
            raise InputError("`within` has a range of z, which needs image.size = [slices, rows, columns].")
        first_end, last_end = [frame.scan.orientation.position(corner, whole.shape[-axes:]) for corner in corners]
        spans[-axes:] = [(min(ends), max(ends)) for ends in zip(first_end, last_end, strict=True)]
    starts = [
        range(int(first), int(last) - length + 2, length)
        for (first, last), length in zip(spans, geometry.shape, strict=True)
    ]
    for corner in itertools.product(*starts):
        centre = tuple(start + half for start, half in zip(corner, geometry.centre, strict=True))
        yield _region(frame, corner, geometry, 0, {}, centre, (0,) * geometry.ndim)


def _region(
    frame: Frame,
    corner: tuple[int, ...],
    geometry: Geometry,
    place: int,
    truth: dict[str, float],
    centre: Position,
    shift: Shift,
) -> Region:
    whole = frame.scan.geometry
    offsets = dict(zip(geometry.axes, corner, strict=True))
    if min(corner) < 0 or (np.add(corner, geometry.shape) > whole.shape).any():
        raise InputError(f"{_file_and_row(frame)}: {_why_outside(corner, geometry, whole)}")
    box = tuple(slice(start, start + length) for start, length in zip(corner, geometry.shape, strict=True))
    if frame.lesions is None:
        truth = _moved(truth, offsets)
        if frame.present:
            _require_inside(frame, truth, geometry)
        return Region(box, place, frame.present, truth, None, centre, shift)

    turned = [_turned(frame, lesion) for lesion in frame.lesions]
    for lesion in turned:
        _require_inside(frame, lesion, whole)
    moved = [_moved(lesion, offsets) for lesion in turned]
    lesions = tuple(lesion for lesion in moved if _is_inside(lesion, geometry))
    return Region(box, place, bool(lesions), {}, lesions, centre, shift)


def _why_outside(corner: tuple[int, ...], geometry: Geometry, whole: Geometry) -> str:
    if any(np.greater(geometry.shape, whole.shape)):
        return too_small(whole, geometry)
    excess = np.maximum(np.negative(corner), np.add(corner, geometry.shape) - whole.shape)
    overruns = [f"{count} along {axis}" for axis, count in zip(geometry.axes, excess, strict=True) if count > 0]
    return (
        f"a {geometry} region around its position runs off the image, which is {whole}, by {listed(overruns)}. "
        "Check that the position counts pixels from 0, or lower image.size or any jitter."
    )


def too_small(whole: Geometry, geometry: Geometry) -> str:
    """Says that a file's images can't hold one of the study's."""
    order = "slices, rows, columns" if geometry.is_volume else "rows, columns"
    return f"its images are {whole}, too small for an image.size of {geometry}. Both are {order}."


def _file_and_row(frame: Frame) -> str:
    return f"{frame.scan.path}, in row {frame.row.number} of the manifest" if frame.row else str(frame.scan.path)


def _moved(truth: dict[str, float], offsets: Mapping[str, int]) -> dict[str, float]:
    return {name: value - offsets.get(name, 0) for name, value in truth.items()}


def _is_inside(truth: dict[str, float], geometry: Geometry) -> bool:
    return all(-0.5 <= truth.get(axis, 0) <= geometry.length(axis) - 0.5 for axis in geometry.axes)


def _require_inside(frame: Frame, truth: dict[str, float], geometry: Geometry) -> None:
    if _is_inside(truth, geometry):
        return
    if frame.scan.geometry.shape == geometry.shape:
        remedy = "Give its position in pixels, counted from 0."
    else:
        remedy = "Lower `jitter`, or raise image.size."
    raise InputError(f"{_file_and_row(frame)}: the signal lies outside the {geometry} image. {remedy}")
