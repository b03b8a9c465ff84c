"""What an exported picture carries beside its pixels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from readerlab.core.types import Array, Range

_LARGEST_STORED = 2**16 - 1


@dataclass(frozen=True)
class Scaling:
    """How whole numbers stand for pixel values: value = slope × stored + intercept."""

    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def spanning(cls, low: float, high: float) -> Scaling:
        """The scaling that fills 16 bits, in nine digits so that DICOM's decimal strings hold it exactly."""
        slope = (high - low) / _LARGEST_STORED or 1.0
        return cls(float(f"{slope:.9g}"), float(f"{low:.9g}"))

    def stored(self, values: Array) -> Array:
        """The nearest 16-bit numbers."""
        nearest = np.rint((values.astype(float) - self.intercept) / self.slope)
        return np.clip(nearest, 0, _LARGEST_STORED).astype(np.uint16)

    def values(self, stored: Array) -> Array:
        """The pixel values that whole numbers stand for."""
        return (self.slope * stored.astype(float) + self.intercept).astype(np.float32)


@dataclass(frozen=True)
class ExportedImage:
    """One image of a study, with all that any format can record of it."""

    pixels: Array
    scaling: Scaling
    window: Range
    spacing_mm: tuple[float, ...] | None
    study_id: str
    patient: int
    condition_number: int
    image_number: int
    slice_number: int | None = None
    """Where it is in its volume, if it is one slice of a volume whose `spacing_mm` it keeps."""

    def slices(self) -> Iterator[ExportedImage]:
        """A volume's slices, for formats that have a file for each."""
        for number, pixels in enumerate(self.pixels):
            yield replace(self, pixels=pixels, slice_number=number)
