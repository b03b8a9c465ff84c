"""Cutting regions of the study's size out of larger images."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.backgrounds import RealBackground
from readerlab.stimuli.io.frames import FileSettings, Frame
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.reading import require_size


@dataclass(frozen=True)
class Region:
    """A part of one frame."""

    pixels: Array
    padding: Array | None
    place: int
    """Which of the protocol's `regions` this is."""
    truth: dict[str, float]
    """The signal's true parameters, with its position in this region's own pixels."""
    centre: tuple[float, ...] = ()
    """Where in the frame it was aimed, before any jitter."""


def is_tiled(settings: FileSettings) -> bool:
    """Whether every image is cut into as many regions as fit."""
    return isinstance(settings, RealBackground) and settings.tile


def cut_regions(frame: Frame, settings: FileSettings, geometry: Geometry, rng: np.random.Generator) -> Iterator[Region]:
    """The regions that a protocol asks for from one frame."""
    if isinstance(settings, RealBackground) and settings.tile:
        yield from _tiles(frame, settings, geometry)
        return
    if not settings.regions and frame.scan.geometry.shape == geometry.shape:
        yield _cut(frame, (0, 0), geometry, 0, _turned(frame, frame.truth))
        return
    for place, stated in enumerate(settings.regions or [{}]):
        truth = _turned(frame, frame.truth | stated)
        if not (set(geometry.axes) <= set(truth) or settings.jitter):
            # Cutting unasked could lose the signal.
            require_size(frame.scan, geometry, "the study's, with no regions to cut,")
        truth = dict(zip(geometry.axes, frame.scan.geometry.centre, strict=True)) | truth
        centre = geometry.position(truth)
        shifts = rng.integers(-settings.jitter, settings.jitter + 1, geometry.ndim)
        corner = tuple(
            math.floor(aim - middle + 0.5) + int(shift)
            for aim, middle, shift in zip(centre, geometry.centre, shifts, strict=True)
        )
        yield _cut(frame, corner, geometry, place, truth, centre)


def _turned(frame: Frame, truth: dict[str, float]) -> dict[str, float]:
    """Users give positions in the file's own voxels, which move when a volume is turned to the standard view."""
    given = {"x", "y"} & set(truth)
    if not given or frame.scan.orientation == Orientation():
        return truth
    if len(given) == 1:
        raise InputError(f"{frame.scan.path} is turned to the radiological view, so a position needs both x and y.")
    x, y = frame.scan.orientation.position(truth["x"], truth["y"], frame.scan.geometry.shape)
    return truth | {"x": x, "y": y}


def _tiles(frame: Frame, settings: RealBackground, geometry: Geometry) -> Iterator[Region]:
    spans = [(0.0, length - 1.0) for length in frame.scan.geometry.shape]
    if settings.within:
        ends = [_turned(frame, {"x": x, "y": y}) for x, y in zip(*settings.within, strict=True)]
        spans = [(min(end[axis] for end in ends), max(end[axis] for end in ends)) for axis in geometry.axes]
    starts = [
        range(int(first), int(last) - length + 2, length)
        for (first, last), length in zip(spans, geometry.shape, strict=True)
    ]
    for corner in itertools.product(*starts):
        yield _cut(frame, corner, geometry, 0, {})


def _cut(
    frame: Frame,
    corner: tuple[int, ...],
    geometry: Geometry,
    place: int,
    truth: dict[str, float],
    centre: tuple[float, ...] = (),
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
    return Region(pixels, padding, place, truth, centre)
