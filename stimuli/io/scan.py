"""What the reader of every format gives, and the checks that they share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Shape
from readerlab.core.types import Array, Range
from readerlab.stimuli.io.orientation import Orientation

_SIZE_TOLERANCE = 0.01
_FEWEST_STEPS = 100
"""The range of an image must span this many 32-bit values, or rounding would change how it looks."""


class SetOfVolumes(InputError):
    """Volumes were found where two-dimensional images were wanted."""


@dataclass(frozen=True)
class VolumesInFile:
    """A file's volumes, each of which is read only when it is wanted, since together they may not fit in memory."""

    shape: Shape
    read: Callable[[int], Array]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, number: int) -> Array:
        return self.read(number)


@dataclass(frozen=True)
class Slicing:
    """Where a DICOM file's slices lie in the patient."""

    directions: Array | None
    """A matrix whose columns are the x, y and slice axes. None where the images are to be shown as they are stored."""
    depths_mm: Array | None
    """Each slice's distance along the slice axis."""
    stated_gap_mm: float | None
    """The distance between slices, for files that give no positions."""
    corners_mm: Array | None = None
    """(slice, coordinate): where each slice's first pixel is."""
    instances: Array | None = None
    """Each slice's instance number, where each has a file of its own that gives one."""

    @property
    def tilt_degrees(self) -> float:
        """The angle between the slices' normal and the line along which they are stacked, as from a tilted gantry."""
        if self.corners_mm is None or self.depths_mm is None or not np.ptp(self.depths_mm):
            return 0.0
        length = math.dist(self.corners_mm[self.depths_mm.argmin()], self.corners_mm[self.depths_mm.argmax()])
        return math.degrees(math.acos(min(np.ptp(self.depths_mm) / length, 1)))


@dataclass
class Scan:
    """The images in one file, or in one array of a file."""

    path: Path
    frames: Array | VolumesInFile
    """(frame, row, column), or (frame, slice, row, column) where each frame is a volume."""
    array_name: str = ""
    patients: list[str] | None = None
    """An identifier for each frame, where the file says whose it is."""
    doubt: str | None = None
    """Why the file may say whose its frames are, though that could not be read."""
    stack_numbers: list[int] | None = None
    """Which stack each frame is from, where the file holds several."""
    series: str | None = None
    instance: float | None = None
    """The instance number of a DICOM file that was found among others, and is read as a two-dimensional image."""
    spacing_mm: tuple[float, ...] | None = None
    """Between any slices, between rows, and between columns."""
    units: str | None = None
    window: Range | None = None
    """The values that the file would have shown as black and as white."""
    presets: dict[str, Range] = field(default_factory=dict)
    """Every window that the file offers, by name."""
    padding: Array | None = None
    """True for the pixels that only fill the corners around the field of view."""
    orientation: Orientation = field(default_factory=Orientation)
    slicing: Slicing | None = None
    is_png: bool = False
    """Whether a manifest's scaling is for it, since PNG has nowhere to keep one."""

    @property
    def geometry(self) -> Geometry:
        """The grid of one frame."""
        return Geometry(self.frames.shape[1:], self.spacing_mm)

    @property
    def pixels_in_memory(self) -> int:
        """How many pixels it holds now."""
        return 0 if isinstance(self.frames, VolumesInFile) else self.frames.size

    def frame_number(self, stored_number: int) -> int:
        """Where one of the file's frames is in `frames`, or the reverse. Turning reverses only slices."""
        if self.geometry.is_volume:
            return stored_number
        return self.orientation.frame_number(stored_number, len(self.frames))


def same_size(first_mm: float, second_mm: float) -> bool:
    """Whether two pixel sizes differ by no more than rounding."""
    return math.isclose(first_mm, second_mm, rel_tol=_SIZE_TOLERANCE)


def sides_in_words(spacing: tuple[float, ...]) -> str:
    """A pixel's sides in array order, or one number if they are equal."""
    return " by ".join(f"{size:.4g}" for size in (spacing if len(set(spacing)) > 1 else spacing[:1]))


def check_pixel_count(shape: Sequence[int]) -> None:
    """Refuse an array that is too large to hold, before it is read."""
    if math.prod(shape) > limits.PIXELS_IN_MEMORY:
        raise InputError(f"it has more pixels than the limit of {limits.PIXELS_IN_MEMORY:,}.")


def grey_channel(pixels: Array) -> Array:
    """A grey picture that was saved with channels, which come last: three equal colours, or any opacity."""
    if pixels.shape[-1] > 2 and (pixels[..., :3] != pixels[..., :1]).any():
        raise InputError("it is a colour image. Convert it to greyscale.")
    return pixels[..., 0]


def as_stack(pixels: Array, ndim: int = 2) -> Array:
    """An image or a stack, as frames that have `ndim` axes. Volumes never become slices, which aren't independent."""
    if pixels.dtype.kind not in "biuf":
        raise InputError("its pixels are not real greyscale numbers.")
    if pixels.ndim < 2 or not pixels.size:
        raise InputError("it holds no two-dimensional image.")
    pixels = pixels.reshape((1,) * max(ndim - pixels.ndim, 0) + pixels.shape)
    stack_lengths = [length for length in pixels.shape[:-ndim] if length > 1]
    if len(stack_lengths) == 2 and ndim == 2:
        raise SetOfVolumes(
            "it has 4 dimensions, as a set of volumes does, but the study's images have two. To show volumes, set "
            "image.size = [slices, rows, columns]."
        )
    if len(stack_lengths) > 1:
        raise InputError(f"it has {len(stack_lengths) + ndim} dimensions, more than a set of volumes has.")
    return pixels.reshape(-1, *pixels.shape[-ndim:])


def as_float32(pixels: Array) -> Array:
    """The pixels in the type that studies store, provided that it can hold them."""
    with np.errstate(over="ignore"):
        stored = np.require(pixels, np.float32, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])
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
