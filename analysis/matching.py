"""The rule by which marks are matched to lesions.

A mark belongs to the nearest lesion whose acceptance radius holds it, and is false if there is none. Distances are
physical, and are counted in pixel widths, so that a step between thick slices counts for several pixels.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array

FALSE_MARK = -1
LEAST_RADIUS = 5.0
"""In pixels. No one points more exactly than this, however small the lesion."""
UNSIZED_RADIUS = 10.0
"""In pixels, for a lesion whose size is not known."""
_RADIUS_PER_SIZE = {"radius": 1.0, "diameter": 0.5, "sigma": 2.0}


def acceptance_radii(
    lesions: Mapping[str, Array], stated: float | None = None, spacing: Sequence[float] | None = None
) -> Array:
    """How near to each lesion a mark must be: the stated radius, or else the lesion's own, from its parameters."""
    if stated is not None:
        return np.full(len(lesions["x"]), stated)
    in_plane = np.nan_to_num(lesion_radii(lesions), nan=UNSIZED_RADIUS)
    if "z" not in lesions:
        return np.maximum(in_plane, LEAST_RADIUS)
    slice_step = 1.0 if spacing is None else spacing[0] / spacing[-1]
    longest = np.fmax(in_plane, slice_step * lesion_radii(lesions, "_z"))
    # A mark lies on a slice, and so may be half a slice from the centre however well it is placed.
    return np.hypot(np.maximum(longest, LEAST_RADIUS), slice_step / 2)


def has_sizes(parameters: Iterable[str]) -> bool:
    """Whether lesions with these parameters have radii of their own."""
    return not _RADIUS_PER_SIZE.keys().isdisjoint(parameters)


def lesion_radii(lesions: Mapping[str, Array], suffix: str = "") -> Array:
    """Each lesion's own radius, or with the suffix "_z" its radius in slices. NaN where it has no such size."""
    radii = np.full(len(lesions["x"]), np.nan)
    for name, factor in _RADIUS_PER_SIZE.items():
        if name + suffix in lesions:
            radii = np.where(np.isnan(radii), factor * np.asarray(lesions[name + suffix], float), radii)
    return radii


def match_marks(marks: Array, lesions: Array, radii: Array, spacing: Sequence[float] | None = None) -> Array:
    """The row of each mark's lesion, or FALSE_MARK, in one image.

    `marks` and `lesions` are positions in pixels, as (row, axis) with x last, and `spacing` has each axis's step.

    >>> match_marks(np.array([[10, 12], [30, 30]]), np.array([[10, 10]]), np.array([5.0])).tolist()
    [0, -1]
    """
    mark_rows, lesion_rows = np.indices((len(marks), len(lesions))).reshape(2, -1)
    offsets = marks[mark_rows] - lesions[lesion_rows]
    return nearest_lesions(len(marks), mark_rows, lesion_rows, physical_lengths(offsets, spacing), radii)


def physical_lengths(offsets: Array, spacing: Sequence[float] | None) -> Array:
    """The length of each (row, axis) offset, in pixel widths."""
    steps = 1.0 if spacing is None else np.asarray(spacing) / spacing[-1]
    return np.linalg.norm(offsets * steps, axis=-1)


def nearest_lesions(count: int, mark_rows: Array, lesion_rows: Array, distances: Array, radii: Array) -> Array:
    """As `match_marks` for `count` marks, from the distance of each pair of a mark and a lesion in the same image."""
    near = np.flatnonzero(distances <= radii[lesion_rows])
    nearest_first = near[np.argsort(distances[near], kind="stable")]
    matched, first = np.unique(mark_rows[nearest_first], return_index=True)
    lesion_of_mark = np.full(count, FALSE_MARK)
    lesion_of_mark[matched] = lesion_rows[nearest_first[first]]
    return lesion_of_mark


def sides_along(axes: Sequence[str], geometry: Geometry | None) -> list[float]:
    """A pixel's side along each of some axes, in pixel widths. Where the grid is not known, they are equal."""
    sides = dict(zip(geometry.axes, geometry.pixel_sides, strict=True)) if geometry else {}
    return [sides.get(axis, 1.0) for axis in axes]
