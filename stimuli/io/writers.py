"""One image to one file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from readerlab.core.types import Array
from readerlab.stimuli.display import Window


@dataclass(frozen=True)
class Scaling:
    """value = slope × stored + intercept"""

    slope: float
    intercept: float

    @classmethod
    def spanning(cls, low: float, high: float) -> Scaling:
        """Fills 16 bits, with numbers short enough for DICOM to hold exactly."""
        return cls(float(f"{(high - low) / 65535 or 1:.9g}"), float(f"{low:.9g}"))

    def stored(self, image: Array) -> Array:
        return np.clip(np.rint((image.astype(float) - self.intercept) / self.slope), 0, 65535).astype(np.uint16)


def _png(path: Path, image: Array, scaling: Scaling, window: Window, pixel_mm: float | None) -> None:
    from PIL import Image

    Image.fromarray(scaling.stored(image)).save(path, compress_level=1)


def _tiff(path: Path, image: Array, scaling: Scaling, window: Window, pixel_mm: float | None) -> None:
    import tifffile

    tifffile.imwrite(path, image, photometric="minisblack", metadata=None)


def _dicom(path: Path, image: Array, scaling: Scaling, window: Window, pixel_mm: float | None) -> None:
    """A Secondary Capture, in one series for each folder."""
    from pydicom import Dataset, uid

    data = Dataset()
    data.SOPClassUID, data.Modality, data.ConversionType = uid.SecondaryCaptureImageStorage, "OT", "SYN"
    data.StudyInstanceUID = uid.generate_uid(entropy_srcs=[str(path.parent.parent)])
    data.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[str(path.parent)])
    data.PatientName = data.PatientID = data.PatientBirthDate = data.PatientSex = data.StudyDate = data.StudyID = ""
    data.InstanceNumber = int(path.name.partition("-")[0])
    data.RescaleSlope, data.RescaleIntercept, data.RescaleType = (
        f"{scaling.slope:.9g}",
        f"{scaling.intercept:.9g}",
        "US",
    )
    data.WindowCenter, data.WindowWidth = f"{(window.low + window.high) / 2:.9g}", f"{window.high - window.low:.9g}"
    data.VOILUTFunction = "LINEAR_EXACT"
    if pixel_mm:
        data.PixelSpacing = [f"{pixel_mm:.9g}"] * 2
    data.set_pixel_data(scaling.stored(image), "MONOCHROME2", 16)
    data.save_as(path, enforce_file_format=True)


WRITERS: dict[str, tuple[Callable[[Path, Array, Scaling, Window, float | None], None], str, bool]] = {
    "png": (_png, ".png", True),
    "tiff": (_tiff, ".tif", False),
    "dicom": (_dicom, ".dcm", True),
}
"""Each format's writer, its suffix, and whether it stores whole numbers."""
