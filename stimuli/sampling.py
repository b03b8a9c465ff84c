"""A signal's profile as pixels. One that has an edge, or is still to be blurred, is first sampled more finely."""

import math
from functools import lru_cache

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.protocols.profiles import Profile

_BLUR_REACH = 4
"""In SDs. It is where SciPy cuts its Gaussian filter."""
_MOST_SAMPLES = 2**27


def sampled(profile: Profile, position: Position, geometry: Geometry, blur: float) -> Array:
    """A profile centred at `position` and blurred, on a patch whose middle pixel is the one nearest that position."""
    sides = geometry.pixel_sides
    half_widths = _half_widths(profile, geometry, blur)
    per_width = 1
    per_pixel = [1 for _ in sides]
    if profile.hard_edged or blur:
        per_width = _samples_per_width(profile, half_widths[-1], geometry)
        # A thick slice gets more samples, so that they are about as far apart along every axis.
        per_pixel = [2 * int(per_width * side / 2) + 1 for side in sides]
    widths = [2 * half_width + 1 for half_width in half_widths]
    if math.prod(widths) * math.prod(per_pixel) > _MOST_SAMPLES:
        raise InputError(
            f"signal: it spans {Geometry(tuple(widths))} pixels, which is past the limit for drawing it. "
            "Lower its size or image.blur."
        )

    offsets = []
    for centre, half_width, count, side in zip(position, half_widths, per_pixel, sides, strict=True):
        offsets.append((_sample_places(half_width, count) - (centre - round(centre))) * side)
    samples = profile.values(np.ix_(*offsets), 1 / per_width)
    if blur:
        from scipy import ndimage  # Slow to import, and opening a study doesn't need it.

        samples = ndimage.gaussian_filter(samples, np.multiply(geometry.spread(blur), per_pixel), mode="constant")

    if profile.hard_edged:
        by_pixel = samples.reshape(np.column_stack([widths, per_pixel]).ravel())
        return by_pixel.mean(axis=tuple(range(1, 2 * geometry.ndim, 2)))
    pixel_centres = [slice(count // 2, None, count) for count in per_pixel]
    return samples[*pixel_centres]


def _half_widths(profile: Profile, geometry: Geometry, blur: float) -> list[int]:
    """The pixels that a patch needs on each side of its middle one, along each axis."""
    half_widths = []
    for axis, side in zip(geometry.axes, geometry.pixel_sides, strict=True):
        reach, longest = profile.reach, max(geometry.plane.shape)
        if axis == "z":
            reach, longest = profile.reach_z or profile.reach, geometry.length(axis)
        margin = _BLUR_REACH * blur / side
        half_widths.append(min(math.ceil(reach / side + margin + 0.5), longest + math.ceil(margin)))
    return half_widths


def _samples_per_width(profile: Profile, half_width: int, geometry: Geometry) -> int:
    """Odd, so that one sample is on the pixel's centre. Large shapes need fewer, and can afford fewer."""
    # In a volume, these steps keep a sphere's volume within 0.2% from a radius of 2.5 pixels up.
    size, small, large = (profile.reach, 5, 13) if geometry.is_volume else (half_width, 64, 400)
    if size < small:
        return 5
    if size <= large:
        return 3
    return 1


@lru_cache(maxsize=256)
def _sample_places(half_width: int, per_pixel: int) -> Array:
    """Each sample's offset from the middle pixel of a patch, along one axis. Every trial needs it."""
    return (np.arange((2 * half_width + 1) * per_pixel) - per_pixel // 2) / per_pixel - half_width
