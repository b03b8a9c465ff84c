"""NIfTI volumes."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.scan import Scan, as_stack, check_pixel_count

_MILLIMETRES = {"meter": 1e3, "mm": 1.0, "micron": 1e-3, "unknown": 1.0}
_TO_DICOM_COORDINATES = np.diag([-1, -1, 1])
"""NIfTI's coordinates grow to the patient's right and front, and DICOM's to the left and back."""


def read(path: Path, array_name: str) -> Scan:
    """The volume's slices in the standard view, as one patient."""
    volume: Any = nibabel.load(path)
    check_pixel_count(volume.shape)
    frames = as_stack(np.asarray(volume.dataobj).T)
    orientation = Orientation()
    if volume.header["sform_code"] or volume.header["qform_code"]:
        orientation = Orientation.of_axes(_TO_DICOM_COORDINATES @ volume.affine[:3, :3])
    return Scan(
        path,
        orientation.turn(frames),
        patients=[str(path.resolve())] * len(frames),
        spacing_mm=_spacing(volume.header, orientation),
        orientation=orientation,
    )


def _spacing(header: Any, orientation: Orientation) -> tuple[float, float] | None:
    x_size, y_size = header.get_zooms()[:2]
    unit = header.get_xyzt_units()[0]
    if unit == "unknown" and x_size == y_size == 1:
        return None  # This is what a writer leaves when it is told nothing.
    return orientation.spacing(float(x_size) * _MILLIMETRES[unit], float(y_size) * _MILLIMETRES[unit])
