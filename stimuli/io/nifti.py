"""NIfTI volumes."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from readerlab.stimuli.io.exported import ExportedImage
from readerlab.stimuli.io.orientation import Orientation
from readerlab.stimuli.io.scan import Scan, as_stack, check_pixel_count

_MILLIMETRES = {"meter": 1e3, "mm": 1.0, "micron": 1e-3, "unknown": 1.0}
_TO_DICOM_COORDINATES = np.diag([-1, -1, 1])
"""NIfTI's coordinates grow to the patient's right and front, and DICOM's to the left and back."""


def read(path: Path, array_name: str, ndim: int) -> Scan:
    """The volume or its slices in the standard view, as one patient."""
    volume: Any = nibabel.load(path)
    check_pixel_count(volume.shape)
    frames = as_stack(np.asarray(volume.dataobj).T, ndim)
    orientation = Orientation()
    if volume.header["sform_code"] or volume.header["qform_code"]:
        orientation = Orientation.of_axes(_TO_DICOM_COORDINATES @ volume.affine[:3, :3])
    spacing_mm = _spacing(volume.header, ndim)
    return Scan(
        path,
        orientation.turn(frames),
        patients=[str(path.resolve())] * len(frames),
        spacing_mm=orientation.swapped(spacing_mm) if spacing_mm else None,
        orientation=orientation,
    )


def _spacing(header: Any, ndim: int) -> tuple[float, ...] | None:
    sides = header["pixdim"][ndim:0:-1].tolist()
    unit = header.get_xyzt_units()[0]
    if unit == "unknown" and set(sides) == {1}:
        return None  # This is what a writer leaves when it is told nothing.
    return tuple(side * _MILLIMETRES[unit] for side in sides)


def write(path: Path, image: ExportedImage) -> None:
    """A file of 32-bit floats, laid out as axial slices in the radiological view."""
    sides = np.ones(3)
    if image.spacing_mm:
        sides[: image.pixels.ndim] = image.spacing_mm[::-1]
    affine = nibabel.affines.from_matvec(_TO_DICOM_COORDINATES * sides)
    volume: Any = nibabel.Nifti1Image(image.pixels.T, affine)
    volume.header.set_xyzt_units("mm" if image.spacing_mm else "unknown")
    volume.header["cal_min"], volume.header["cal_max"] = image.window
    volume.to_filename(path)
