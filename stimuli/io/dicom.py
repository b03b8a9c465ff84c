"""DICOM images. Of their tags, only what groups and scales the pixels leaves this module."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.misc import is_dicom
from pydicom.pixels import apply_modality_lut, get_decoder
from pydicom.pixels.decoders.base import Decoder

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range
from readerlab.stimuli.io import dicom_codecs
from readerlab.stimuli.io.exported import ExportedImage
from readerlab.stimuli.io.scan import Scan, Slicing, as_float32, as_stack, check_pixel_count, grey_channel

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
"""How a file with no preamble begins: with the group number of its first tag."""
_HEADER_TAGS: list[Any] = [
    "ImageOrientationPatient",
    "ImagePositionPatient",
    "ImageType",
    "InstanceNumber",
    "Modality",
    "PatientID",
    "Rows",
    "SeriesInstanceUID",
    "SOPClassUID",
]
_WINDOW_NAMES = (
    "normal",
    "harder",
    "softer",
    "soft tissue",
    "abdomen",
    "mediastinum",
    "liver",
    "lung",
    "bone",
    "brain",
)
_BELOW_AIR = -1500
"""Hounsfield units that no material has."""


@dataclass(frozen=True)
class DicomHeader:
    """What is needed to choose and order the files of a folder."""

    is_image: bool
    is_scout: bool
    series: str
    depth: float
    """The distance along the slice's normal."""
    instance: float
    volume: tuple[str, str]
    """What the slices of one volume share: their patient and their series, or else their folder."""


def is_dicom_file(path: Path) -> bool:
    """Whether a file is DICOM, whatever its name."""
    if is_dicom(path):
        return True
    with path.open("rb") as file:
        if file.read(2) not in _FIRST_GROUPS:
            return False
    try:
        return "SOPClassUID" in pydicom.dcmread(path, force=True, specific_tags=["SOPClassUID"])
    except Exception:  # Any other file may happen to begin so, and can fail in any way.
        return False


def read_header(path: Path) -> DicomHeader:
    """A file's place in its series, without its pixels."""
    data = pydicom.dcmread(path, force=True, stop_before_pixels=True, specific_tags=_HEADER_TAGS)
    corner = np.array(data.get("ImagePositionPatient") or [0, 0, 0], float)
    return DicomHeader(
        is_image=_is_image(data),
        is_scout="LOCALIZER" in (data.get("ImageType") or ()),
        series=str(data.get("SeriesInstanceUID", path)),
        depth=float(_directions(data)[:, 2] @ corner),
        instance=float(data.get("InstanceNumber") or 0),
        volume=(str(data.get("PatientID")), str(data.get("SeriesInstanceUID", path.parent))),
    )


def _directions(tags: Dataset) -> Array:
    """A matrix whose columns are the x, y and slice axes. Files that don't say count as axial."""
    x_axis, y_axis = np.reshape(np.array(tags.get("ImageOrientationPatient") or [1, 0, 0, 0, 1, 0], float), (2, 3))
    return np.column_stack([x_axis, y_axis, np.cross(x_axis, y_axis)])


def _slicing(data: Dataset, count: int) -> Slicing:
    directions = _directions(_frame_tags(data, 0, "PlaneOrientationSequence"))
    planes = [_frame_tags(data, number, "PlanePositionSequence") for number in range(count)]
    corners = [plane.get("ImagePositionPatient") for plane in planes]
    # An older multi-frame file gives the position of its first frame alone.
    has_positions = all(corners) and (count == 1 or "PerFrameFunctionalGroupsSequence" in data)
    measures = _frame_tags(data, 0, "PixelMeasuresSequence")
    gap = measures.get("SpacingBetweenSlices") or measures.get("SliceThickness")
    corners_mm = np.array(corners, float) if has_positions else None
    instance = data.get("InstanceNumber") if count == 1 else None
    return Slicing(
        # Breast images are stored in the way that they are hung.
        directions=None if data.get("Modality") == "MG" else directions,
        depths_mm=None if corners_mm is None else corners_mm @ directions[:, 2],
        stated_gap_mm=abs(float(gap)) if gap else None,
        corners_mm=corners_mm,
        instances=None if instance is None else np.array([instance], float),
    )


def _is_image(data: Dataset) -> bool:
    """A file that is too damaged to say what it is counts as an image, so that it is never skipped."""
    if "Rows" in data:
        return data.get("Modality") not in ("RTDOSE", "SEG")
    sop_class = data.file_meta.get("MediaStorageSOPClassUID") or data.get("SOPClassUID")
    if not sop_class:
        return True
    cut_short = sop_class.name == sop_class and not sop_class.is_private
    return cut_short or "Image Storage" in sop_class.name


def read(path: Path, array_name: str, ndim: int) -> Scan:
    """The file's frames in the modality's units, with higher values brighter."""
    data = pydicom.dcmread(path, force=True)
    if "Rows" not in data:
        if _is_image(data):
            raise InputError("it has no pixels, and may be truncated or damaged.")
        raise InputError("it is a DICOM file with no image, such as a report or a plan.")
    stored = _stored_values(data)
    transforms = [_frame_tags(data, number, "PixelValueTransformationSequence") for number in range(len(stored))]
    is_inverted = data.PhotometricInterpretation == "MONOCHROME1"
    # Frame by frame, since a tomosynthesis volume in 64 bits would take gigabytes.
    frames = np.empty(stored.shape, np.float32)
    for number, tags in enumerate(transforms):
        values = apply_modality_lut(stored[number], tags)
        # Inversion comes after the modality's transform (PS3.3 C.7.6.3.1.2).
        frames[number] = as_float32(_sum_of_extremes(data, tags) - values.astype(float) if is_inverted else values)
    presets = _windows(_frame_tags(data, 0, "FrameVOILUTSequence"))
    if is_inverted:
        total = _sum_of_extremes(data, transforms[0])
        presets = {name: (total - high, total - low) for name, (low, high) in presets.items()}
    units = "HU" if data.get("Modality") == "CT" else transforms[0].get("RescaleType")
    patient = data.get("PatientID") or data.get("PatientName") or data.get("StudyInstanceUID") or path.resolve()
    padding = _padding(data, stored, frames)
    frames = as_stack(frames, ndim)
    return Scan(
        path,
        frames,
        patients=[str(patient)] * len(frames),
        series=data.get("SeriesInstanceUID"),
        spacing_mm=_spacing(data),
        units=None if units in ("US", "") else units,  # US stands for unspecified.
        window=next(iter(presets.values()), None),
        presets=presets,
        padding=None if padding is None else padding.reshape(frames.shape),
        slicing=_slicing(data, len(stored)) if ndim == 3 else None,
    )


def _stored_values(data: Dataset) -> Array:
    check_pixel_count([data.Rows, data.Columns, int(data.get("NumberOfFrames") or 1)])
    if data.PhotometricInterpretation == "PALETTE COLOR":
        raise InputError("it is a colour image. Convert it to greyscale.")
    if "TransferSyntaxUID" not in data.file_meta:
        data.file_meta.TransferSyntaxUID = _uncompressed_syntax(data)
    stored, _ = _decoder(data.file_meta.TransferSyntaxUID).as_array(data)
    if data.SamplesPerPixel > 1:
        stored = grey_channel(stored)
    return as_stack(stored)


def _uncompressed_syntax(data: Dataset) -> uid.UID:
    """The encoding that pydicom found in a file that doesn't state its own."""
    implicit, little_endian = data.original_encoding
    if implicit:
        return uid.ImplicitVRLittleEndian
    return uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian


@cache
def _decoder(syntax: uid.UID) -> Decoder:
    if not dicom_codecs.is_available(syntax):
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (dicom_codecs.__name__, "decode_frame"))
    return decoder


def _frame_tags(data: Dataset, frame: int, sequence: str) -> Dataset:
    """The tags that hold for one frame: an enhanced file keeps them in sequences, for each frame or for all."""
    own_groups = data.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for group in [*own_groups, *data.get("SharedFunctionalGroupsSequence", [])]:
        if group.get(sequence):
            return group.get(sequence)[0]
    return data


def _sum_of_extremes(data: Dataset, transform: Dataset) -> float:
    """The lowest plus the highest value that the file could hold. Subtracting from it keeps values in their range."""
    if "PixelData" not in data:
        return 0.0  # Floating-point pixels have no such range.
    count = 2**data.BitsStored
    lowest = -count // 2 if data.PixelRepresentation else 0
    possible = np.linspace(lowest, lowest + count - 1, min(count, 2**16)).round().astype(np.int64)
    values = apply_modality_lut(possible, transform)
    return float(values.min()) + float(values.max())


def _windows(tags: Dataset) -> dict[str, Range]:
    """The windows that a file offers, with its default first. Only usual names are kept, as any text may be private."""
    if tags.get("WindowCenter") is None or not tags.get("WindowWidth"):
        return {}
    explanations = np.ravel(tags.get("WindowCenterWidthExplanation") or []).tolist()
    windows = {}
    for index, (level, width) in enumerate(zip(np.ravel(tags.WindowCenter), np.ravel(tags.WindowWidth), strict=False)):
        name = explanations[index].strip().lower() if index < len(explanations) else ""
        if name not in _WINDOW_NAMES or name in windows:
            name = f"scanner {index + 1}"
        if width > 0:
            windows[name] = (float(level - width / 2), float(level + width / 2))
    return windows


def _spacing(data: Dataset) -> tuple[float, ...] | None:
    spacing = _frame_tags(data, 0, "PixelMeasuresSequence").get("PixelSpacing") or data.get("ImagerPixelSpacing")
    sizes = np.array(spacing or [], float)
    return tuple(sizes.tolist()) if sizes.shape == (2,) and (sizes > 0).all() else None


def _padding(data: Dataset, stored: Array, frames: Array) -> Array | None:
    """The pixels outside the field of view (PS3.3 C.7.5.1.1.2)."""
    first: Any = data.get("PixelPaddingValue")
    if isinstance(first, int):
        last = data.get("PixelPaddingRangeLimit")
        # Writers often give a negative value as unsigned, which the cast undoes.
        low, high = np.sort(np.array([first, last if isinstance(last, int) else first]).astype(stored.dtype))
        padding = (stored >= low) & (stored <= high)
        if padding.any():
            return padding
    # Some scanners pad without saying so.
    if data.get("Modality") == "CT" and frames[0, 0, 0] < _BELOW_AIR:
        return frames == frames[0, 0, 0]
    return None


def write(path: Path, image: ExportedImage) -> None:
    """A Secondary Capture. Each anonymous patient has one study, with a series for each condition or volume."""
    data = Dataset()
    data.SOPClassUID = uid.SecondaryCaptureImageStorage
    data.Modality = "OT"
    data.ConversionType = "SYN"
    data.PatientID = f"{image.study_id[:8]}-{image.patient}"
    data.PatientName = f"Anonymous^{data.PatientID}"
    data.StudyInstanceUID = _uid(image.study_id, image.patient)
    names = (image.study_id, image.patient, image.condition_number, image.image_number)
    data.SeriesInstanceUID = _uid(*names[:-1])
    data.SOPInstanceUID = _uid(*names)
    data.StudyID = "1"
    data.SeriesNumber = image.condition_number
    data.InstanceNumber = image.image_number
    # The standard requires these tags, but lets them be empty.
    data.PatientBirthDate = data.PatientSex = data.PatientOrientation = data.Laterality = ""
    data.StudyDate = data.StudyTime = data.AccessionNumber = data.ReferringPhysicianName = ""
    low, high = image.window
    data.RescaleSlope = _decimal(image.scaling.slope)
    data.RescaleIntercept = _decimal(image.scaling.intercept)
    data.RescaleType = "US"
    data.WindowCenter = _decimal((low + high) / 2)
    data.WindowWidth = _decimal(high - low)
    data.VOILUTFunction = "LINEAR_EXACT"
    if image.spacing_mm:
        data.PixelSpacing = [_decimal(side) for side in image.spacing_mm[-2:]]
    if image.slice_number is not None:
        data.SeriesInstanceUID = _uid(*names, "series")
        data.FrameOfReferenceUID = _uid(*names, "frame of reference")
        data.SOPInstanceUID = _uid(*names, image.slice_number)
        data.InstanceNumber = image.slice_number + 1
        if image.spacing_mm:
            data.SliceThickness = _decimal(image.spacing_mm[0])
            data.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
            data.ImagePositionPatient = [0, 0, _decimal(image.slice_number * image.spacing_mm[0])]
    data.set_pixel_data(image.scaling.stored(image.pixels), "MONOCHROME2", 16, generate_instance_uid=False)
    data.save_as(path, enforce_file_format=True)


def _uid(*names: object) -> uid.UID:
    return uid.generate_uid(entropy_srcs=[f"{name}/" for name in names])


def _decimal(number: float) -> str:
    """A number in the 16 characters that a decimal string may have."""
    return f"{number:.9g}"
