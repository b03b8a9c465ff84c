"""The mean of several readers' curves."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from readerlab.core.types import Array

Points = tuple[Array, Array]
"""A curve's x and y."""


def mean_height(curves: Sequence[Points]) -> Points:
    """The mean y at each x, so that the area under it is the mean of the readers' areas.

    Each curve's x must never fall. One that ends early is continued flat, and the mean starts where all have begun.
    """
    places = reduce(np.union1d, [x for x, _ in curves])
    places = places[places >= max(x[0] for x, _ in curves)]
    # A curve may rise straight up, and so has two heights at one place.
    heights = [np.mean([_height(x, y, places, side) for x, y in curves], axis=0) for side in (-1, 1)]
    points = np.column_stack([places.repeat(2), np.column_stack(heights).ravel()])
    is_new = np.append(True, np.diff(points, axis=0).any(axis=1))
    return points[is_new, 0], points[is_new, 1]


def _height(x: Array, y: Array, places: Array, side: int) -> Array:
    """The curve's limit from the left (-1) or from the right (1)."""
    after = np.searchsorted(x, places, "left" if side < 0 else "right")
    before, after = np.maximum(after - 1, 0), np.minimum(after, len(x) - 1)
    widths = x[after] - x[before]
    shares = np.divide(places - x[before], widths, out=np.zeros(len(places)), where=widths > 0)
    return (1 - shares) * y[before] + shares * y[after]


def mean_at_thresholds(curves: Sequence[Points]) -> Points:
    """For curves against a threshold that rises to infinity. A rating that a reader never gave acts as their next."""
    thresholds = reduce(np.union1d, [x for x, _ in curves])
    return thresholds, np.mean([y[np.searchsorted(x, thresholds)] for x, y in curves], axis=0)
