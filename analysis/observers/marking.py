"""The separate summits of a search's map of each image: its marks in free response, or else its best few places."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from readerlab.analysis.grid import Grid
from readerlab.analysis.observers.answers import Peaks
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.signals import SignalModel

_SAME_PLACE = 5.0
"""Two maxima within this many pixel widths count as one place, however small the signal is."""


class Marker:
    """Called on log joints, it gives each image's best `count` marks. Those that an image lacks are at -inf."""

    def __init__(self, signal: SignalModel, grid: Grid, count: int) -> None:
        self._grid = grid
        self._count = count
        self._sides = np.array(signal.geometry.pixel_sides)
        reaches = [_reach(signal.patch(variant), signal.geometry) for variant in grid.variants(unit_amplitude=True)]
        self._reaches = np.repeat(reaches, len(grid.amplitudes))
        # Places that are listed one by one may lie far apart, and then are no neighbours.
        self._neighbourhood = [3 if np.diff(places).max(initial=0) <= 1.5 else 1 for places in grid.positions]

    def __call__(self, log_joints: Array) -> Peaks:
        heights = np.full((len(log_joints), self._count), -np.inf)
        hypotheses = np.zeros(heights.shape, int)
        for image, of_image in enumerate(log_joints):
            marked = self._marked(of_image)
            hypotheses[image, : len(marked)] = marked
            heights[image, : len(marked)] = of_image.ravel()[marked]
        return Peaks(heights, self._grid.parameters(hypotheses))

    def _marked(self, log_joints: Array) -> list[int]:
        """Hypotheses by their place in the flattened grid, best first. Each rules out lesser summits near it."""
        best = log_joints.max(axis=0)
        is_summit = best == ndimage.maximum_filter(best, self._neighbourhood, mode="nearest")
        summits = np.nonzero(is_summit)
        variants = log_joints[:, is_summit].argmax(axis=0)
        hypotheses = np.ravel_multi_index((variants, *summits), log_joints.shape)
        heights = best[summits].astype(float)
        places = np.column_stack([along[index] for along, index in zip(self._grid.positions, summits, strict=True)])
        marked: list[int] = []
        while len(marked) < self._count and heights.max() > -np.inf:
            top = heights.argmax()
            marked.append(hypotheses[top])
            distances = np.linalg.norm((places - places[top]) * self._sides, axis=1)
            heights[distances <= self._reaches[variants[top]]] = -np.inf
        return marked


def _reach(patch: Array, geometry: Geometry) -> float:
    """How far a signal's own response spreads, in pixel widths: twice its root-mean-square radius in a slice."""
    plane = geometry.plane.resized(patch.shape[-2:])
    weights = np.abs(patch).reshape(-1, *plane.shape).sum(axis=0)
    mean_square = np.sum(weights * plane.distances(plane.centre) ** 2) / (weights.sum() or 1)
    return max(2 * float(np.sqrt(mean_square)), _SAME_PLACE)


def highest_peaks(log_joints: Array, grid: Grid, count: int, geometry: Geometry) -> Peaks:
    """Each image's highest separate maxima. It overwrites `log_joints`."""
    flat = log_joints.reshape(len(log_joints), -1)
    places: list[Array] = []
    heights = []
    for _ in range(count):
        if places:
            _suppress_around(log_joints, grid, places[-1], geometry)
        places.append(flat.argmax(axis=1))
        heights.append(flat[np.arange(len(flat)), places[-1]].astype(float))
    return Peaks(np.stack(heights, axis=1), grid.parameters(np.stack(places, axis=1)))


def _suppress_around(log_joints: Array, grid: Grid, places: Array, geometry: Geometry) -> None:
    """Rule out every hypothesis near one place in each image."""
    peak = grid.parameters(places.reshape(-1, *(1 for _ in grid.shape)))
    sides = zip(geometry.axes, geometry.pixel_sides, strict=True)
    squared_distance = sum((side * (grid.values[axis] - peak[axis])) ** 2 for axis, side in sides)
    log_joints += np.where(squared_distance <= _SAME_PLACE**2, np.float32(-1e9), np.float32(0))
