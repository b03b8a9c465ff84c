"""What the reader of every format gives, and the checks that they share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array, Range
from readerlab.stimuli.io.orientation import Orientation

_FEWEST_STEPS = 100
"""The range of an image must span this many 32-bit values, or rounding would change how it looks."""


@dataclass
class Scan:
    """The images in one file, or in one array of a file."""

    path: Path
    frames: Array
    """(frame, row, column)."""
    array_name: str = ""
    patients: list[str] | None = None
    """An identifier for each frame, where the file says whose it is."""
    doubt: str | None = None
    """Why the file may say whose its frames are, though that could not be read."""
    stack_numbers: list[int] | None = None
    """Which stack each frame is from, where the file holds several."""
    series: str | None = None
    spacing_mm: tuple[float, ...] | None = None
    """Between rows, and between columns."""
    units: str | None = None
    window: Range | None = None
    """The values that the file would have shown as black and as white."""
    padding: Array | None = None
    """True for the pixels that only fill the corners around the field of view."""
    orientation: Orientation = field(default_factory=Orientation)

    @property
    def geometry(self) -> Geometry:
        """The grid of one frame."""
        return Geometry(self.frames.shape[1:], self.spacing_mm)


def check_pixel_count(shape: Sequence[int]) -> None:
    """Refuse an array that is too large to hold, before it is read."""
    if math.prod(shape) > limits.PIXELS_IN_MEMORY:
        raise InputError(f"it has more pixels than the limit of {limits.PIXELS_IN_MEMORY:,}.")


def grey_channel(pixels: Array) -> Array:
    """A grey picture that was saved with channels, which come last: three equal colours, or any opacity."""
    if pixels.shape[-1] > 2 and (pixels[..., :3] != pixels[..., :1]).any():
        raise InputError("it is a colour image. Convert it to greyscale.")
    return pixels[..., 0]


def as_stack(pixels: Array) -> Array:
    """An image or a stack as (frame, row, column). A set of volumes is refused, as its slices aren't independent."""
    if pixels.dtype.kind not in "biuf":
        raise InputError("its pixels are not real greyscale numbers.")
    if pixels.ndim < 2 or not pixels.size:
        raise InputError("it holds no two-dimensional image.")
    stack_lengths = [length for length in pixels.shape[:-2] if length > 1]
    if len(stack_lengths) > 1:
        raise InputError(
            f"it has {len(stack_lengths) + 2} dimensions, as a set of volumes does, and readerlab reads "
            "two-dimensional images. Save each case's slices as a stack of its own, which counts as one patient, "
            "or save one slice of each case."
        )
    return pixels.reshape(-1, *pixels.shape[-2:])


def as_float32(pixels: Array) -> Array:
    """A copy of the pixels in the type that studies store, provided that it can hold them."""
    with np.errstate(over="ignore"):
        stored = np.array(pixels, np.float32, order="C")
    if not np.isfinite(stored).all():
        raise InputError("it holds NaN or infinite pixels.")
    if not np.can_cast(pixels.dtype, np.float32):
        low, high = float(pixels.min()), float(pixels.max())
        step = float(np.spacing(np.float32(max(-low, high))))
        if 0 < high - low < _FEWEST_STEPS * step and not np.array_equal(stored, pixels):
            raise InputError(
                f"its values vary by only {high - low:.3g} about {low:.4g}, which 32-bit pixels would flatten. "
                "Subtract that level from every image."
            )
    return stored
