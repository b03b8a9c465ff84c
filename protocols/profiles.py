"""The geometry that signal shapes are built from."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from readerlab.core.types import Array

Offsets = Sequence[Array]
"""Offsets from a signal's centre along each axis, in array order and in pixel widths. They broadcast together."""

GAUSSIAN_REACH = 5.7
"""Past this many SDs, a Gaussian is below float32's resolution of its peak."""


class Profile(NamedTuple):
    """A signal of unit amplitude, as a function of position."""

    reach: float
    """How far from its centre it can be told from 0, in pixel widths."""
    values: Callable[[Offsets, float], Array]
    """Its values at some offsets, given also the spacing between them."""
    hard_edged: bool = False
    """Such a shape is averaged over each pixel. Others are sampled at the pixel's centre."""
    reach_z: float | None = None
    """Its reach across slices, where that differs."""


def gaussian_profile(sigmas: Sequence[float], peak: float = 1.0) -> Profile:
    """A Gaussian with an SD for each axis, as a product over the axes, which takes far fewer exponentials."""

    def values(offsets: Offsets, spacing: float) -> Array:
        first, *others = [np.exp(-0.5 * (offset / sigma) ** 2) for offset, sigma in zip(offsets, sigmas, strict=True)]
        return math.prod(others, start=peak * first)

    return Profile(GAUSSIAN_REACH * sigmas[-1], values, reach_z=GAUSSIAN_REACH * sigmas[0])


def turned(offsets: Offsets, degrees: float) -> tuple[Array, Array]:
    """Offsets within a slice, along and across the direction at `degrees` from the x axis towards the y axis."""
    dy, dx = offsets[-2:]
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return dx * cos + dy * sin, dy * cos - dx * sin


def ellipsoid_coverage(offsets: Offsets, half_axes: Sequence[float], spacing: float) -> Array:
    """How much of each sample lies inside an ellipse or an ellipsoid, judged by its distance to the rim."""
    tiny = 1e-12  # Avoids 0 / 0 at the centre.
    pairs = list(zip(offsets, half_axes, strict=True))
    radius = np.sqrt(sum((offset / half_axis) ** 2 for offset, half_axis in pairs)) + tiny
    # The radius is 1 on the rim, and its gradient there is slope / radius.
    slope = np.sqrt(sum((offset / half_axis**2) ** 2 for offset, half_axis in pairs)) + tiny / max(half_axes)
    distance_to_rim = (1 - radius) * radius / slope
    if len(pairs) == 3:
        # A soft rim adds more outside a curved surface than it takes from inside, which would swell a small solid.
        distance_to_rim -= spacing**2 / 12 * slope / radius
    return np.clip(0.5 + distance_to_rim / spacing, 0, 1)
