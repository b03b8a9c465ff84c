"""The geometry that signal shapes are built from."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from readerlab.core.geometry import norm
from readerlab.core.types import Array

Offsets = Sequence[Array]
"""Offsets from a signal's centre along each axis, in array order and in pixels. They broadcast together."""

GAUSSIAN_REACH = 5.7
"""Past this many SDs, a Gaussian is below float32's resolution of its peak."""


class Profile(NamedTuple):
    """A signal of unit amplitude, as a function of position."""

    reach: float
    """How far from its centre it can be told from 0, in pixels."""
    values: Callable[[Offsets, float], Array]
    """Its values at some offsets, given also the spacing between them."""
    hard_edged: bool = False
    """Such a shape is averaged over each pixel. Others are sampled at the pixel's centre."""


def gaussian_profile(sigma: float, peak: float = 1.0) -> Profile:
    """peak exp(-r² / 2 sigma²), as a product over the axes, which takes far fewer exponentials."""

    def values(offsets: Offsets, spacing: float) -> Array:
        first, *others = [np.exp(-0.5 * (offset / sigma) ** 2) for offset in offsets]
        return math.prod(others, start=peak * first)

    return Profile(GAUSSIAN_REACH * sigma, values)


def turned(offsets: Offsets, degrees: float) -> tuple[Array, Array]:
    """Offsets in a plane, along and across the direction at `degrees` from the x axis towards the y axis."""
    dy, dx = offsets
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return dx * cos + dy * sin, dy * cos - dx * sin


def ellipsoid_coverage(offsets: Offsets, half_axes: Sequence[float], spacing: float) -> Array:
    """How much of each sample lies inside an ellipse or an ellipsoid, judged by its distance to the rim."""
    tiny = 1e-12  # Avoids 0 / 0 at the centre.
    pairs = list(zip(offsets, half_axes, strict=True))
    radius = norm([offset / half_axis for offset, half_axis in pairs]) + tiny
    # The radius is 1 on the rim, and its gradient there is slope / radius.
    slope = norm([offset / half_axis**2 for offset, half_axis in pairs]) + tiny / max(half_axes)
    distance_to_rim = (1 - radius) * radius / slope
    return np.clip(0.5 + distance_to_rim / spacing, 0, 1)
