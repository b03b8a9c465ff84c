"""Greyscale images from files. Nothing but pixels and a key for grouping by patient leaves this module."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.names import natural_key
from readerlab.core.types import Array


@dataclass
class Scan:
    """One file's frames, as (frame, row, column)."""

    path: Path
    frames: Array
    patient: str | None = None
    """Equal for all frames of one patient; None where the file doesn't say."""


def _check_shape(shape: Sequence[int]) -> None:
    if np.prod(shape, dtype=float) > limits.PIXELS_IN_MEMORY:
        raise InputError(f"it has more pixels than the limit of {limits.PIXELS_IN_MEMORY:,}.")


def _grey(colour: Array) -> Array:
    """Grey pictures are often saved with three equal channels."""
    if colour.shape[-1] > 2 and (colour[..., :3] != colour[..., :1]).any():
        raise InputError("it is a colour image. Convert it to greyscale.")
    return colour[..., 0]


def _picture(path: Path, variable: str) -> Scan:
    from PIL import Image

    with Image.open(path) as picture:
        pixels = np.asarray(picture.convert("RGB") if picture.mode in ("P", "CMYK") else picture)
    return Scan(path, _grey(pixels) if pixels.ndim == 3 else pixels)


def _tiff(path: Path, variable: str) -> Scan:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        pages = list(tiff.pages)
        _check_shape([len(pages), *pages[0].shape])
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
            raise InputError("it is truncated: its last page points to one that is missing.")
        if len({page.shape for page in pages}) > 1:
            raise InputError("its pages differ in size.")
        pixels, first = np.stack([page.asarray() for page in pages]), pages[0]
        if first.photometric == tifffile.PHOTOMETRIC.PALETTE:
            pixels = _grey(first.colormap.T[pixels])
        elif "S" in first.axes:
            pixels = _grey(np.moveaxis(pixels, 1 + first.axes.index("S"), -1))
        if first.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            pixels = 2.0**first.bitspersample - 1 - pixels
    return Scan(path, pixels)


def _metaimage(path: Path, variable: str) -> Scan:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    _check_shape(reader.GetSize())
    pixels = SimpleITK.GetArrayFromImage(reader.Execute())
    return Scan(path, _grey(pixels) if reader.GetNumberOfComponents() > 1 else pixels, str(path.resolve()))


def _nifti(path: Path, variable: str) -> Scan:
    import nibabel

    volume: Any = nibabel.load(path)
    _check_shape(volume.shape)
    return Scan(path, np.asarray(volume.dataobj).T, str(path.resolve()))


def _only_array(arrays: dict[str, Any], variable: str, path: Path) -> Any:
    candidates = [name for name, shape in arrays.items() if len(shape) > 1 and sorted(shape)[-2] > 1]
    if variable in arrays or (not variable and len(candidates) == 1):
        name = variable or candidates[0]
        _check_shape(arrays[name])
        return name
    raise InputError(f"name one of its arrays ({', '.join(candidates) or 'it has none'}) as {path.name}#NAME.")


def _numpy(path: Path, variable: str) -> Scan:
    stored = np.load(path, allow_pickle=False, mmap_mode="r")
    if isinstance(stored, np.lib.npyio.NpzFile):
        with stored:
            shapes = {name: stored[name].shape for name in stored.files if variable not in stored or name == variable}
            stored = stored[_only_array(shapes, variable, path)]
    _check_shape(stored.shape)
    return Scan(path, _grey(stored) if stored.ndim > 2 and stored.shape[-1] == 3 else stored)


def _matlab(path: Path, variable: str) -> Scan:
    import h5py
    from scipy.io import loadmat, whosmat

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            shapes = {name: item.shape for name, item in file.items() if isinstance(item, h5py.Dataset)}
            pixels = file[_only_array(shapes, variable, path)][...].T
    else:
        name = _only_array({name: shape for name, shape, _ in whosmat(path)}, variable, path)
        pixels = loadmat(path, variable_names=[name])[name]
    if pixels.shape[2:3] == (3,) and pixels.dtype == np.uint8:
        return Scan(path, np.moveaxis(_grey(np.moveaxis(pixels, 2, -1)), (0, 1), (-2, -1)))
    return Scan(path, np.moveaxis(pixels, (0, 1), (-2, -1)))


def _dicom(path: Path, variable: str) -> Scan:
    import pydicom
    from pydicom.pixels import apply_modality_lut

    data = pydicom.dcmread(path)
    _check_shape([data.Rows, data.Columns, int(data.get("NumberOfFrames") or 1)])
    if data.PhotometricInterpretation == "PALETTE COLOR":
        raise InputError("it is a colour image. Convert it to greyscale.")
    stored = _grey(data.pixel_array) if data.SamplesPerPixel > 1 else data.pixel_array
    stored = stored.reshape(-1, data.Rows, data.Columns).astype(np.int64)
    if data.PhotometricInterpretation == "MONOCHROME1":
        stored = (-1 if data.PixelRepresentation else 2**data.BitsStored - 1) - stored

    def rescale_of(frame: int) -> Any:
        groups = [*data.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]]
        groups += data.get("SharedFunctionalGroupsSequence", [])
        found = (item for group in groups for item in group.get("PixelValueTransformationSequence", []))
        return next(found, data)

    frames = np.stack([apply_modality_lut(frame, rescale_of(number)) for number, frame in enumerate(stored)])
    patient = data.get("PatientID") or data.get("PatientName") or data.get("StudyInstanceUID") or path.resolve()
    return Scan(path, frames, str(patient))


_READERS: dict[str, Callable[[Path, str], Scan]] = {
    **dict.fromkeys((".png", ".bmp", ".pgm", ".jpg", ".jpeg"), _picture),
    **dict.fromkeys((".tif", ".tiff"), _tiff),
    **dict.fromkeys((".mhd", ".mha"), _metaimage),
    **dict.fromkeys((".nii", ".nii.gz"), _nifti),
    **dict.fromkeys((".npy", ".npz"), _numpy),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), _dicom),
    ".mat": _matlab,
}


def _reader(path: Path) -> Callable[[Path, str], Scan] | None:
    for suffix, reader in _READERS.items():
        if path.name.lower().endswith(suffix):
            return reader
    from pydicom.misc import is_dicom

    return _dicom if path.name != "DICOMDIR" and is_dicom(path) else None


def read_scan(path: Path, variable: str = "") -> Scan:
    if not (reader := _reader(path)):
        raise InputError(f"{path} is in no image format that readerlab reads ({', '.join(_READERS)}).")
    try:
        scan = reader(path, variable)
        pixels = scan.frames
        if pixels.dtype.kind not in "biuf":
            raise InputError("its pixels are not real greyscale numbers.")
        if pixels.ndim < 2 or not pixels.size:
            raise InputError("it holds no two-dimensional image.")
        with np.errstate(over="ignore"):
            scan.frames = np.array(pixels, np.float32).reshape(-1, *pixels.shape[-2:])
        if not np.isfinite(scan.frames).all():
            raise InputError("it holds NaN or infinite pixels.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # Each decoder has its own exceptions for a damaged file.
        detail = str(error).strip().splitlines()[-1:] or [type(error).__name__]
        raise InputError(f"{path} can't be read, and may be truncated or damaged: {detail[0]}") from None
    return scan


def _in_slice_order(paths: list[Path]) -> list[Path]:
    """DICOM files go series by series, along the slices' normal. Other files keep their order."""
    series: dict[Any, int] = {}

    def place(path: Path) -> tuple[int, float, float]:
        if _reader(path) is not _dicom:
            return series.setdefault(path, len(series)), 0, 0
        import pydicom

        try:
            data = pydicom.dcmread(path, stop_before_pixels=True)
            axes = np.array(data.get("ImageOrientationPatient") or [1, 0, 0, 0, 1, 0], float)
            depth = np.cross(axes[:3], axes[3:]) @ np.array(data.get("ImagePositionPatient") or [0, 0, 0], float)
            number = float(data.get("InstanceNumber") or 0)
        except Exception as error:
            raise InputError(f"{path} can't be read, and may be truncated or damaged: {error}") from None
        return series.setdefault(data.get("SeriesInstanceUID", path), len(series)), depth, number

    return sorted(paths, key=place) if len(paths) > 1 else paths


def read_scans(patterns: Sequence[Path]) -> Iterator[Scan]:
    """Every image in some files, folders or patterns. `file.npz#name` picks one array of several."""
    for pattern in patterns:
        variable = ""
        if named := re.fullmatch(r"(.*\.(?:npz|mat))#(.+)", str(pattern), re.IGNORECASE):
            pattern, variable = Path(named[1]), named[2]
        paths = [pattern]
        if not pattern.is_file():
            base = next(folder for folder in (pattern, *pattern.parents) if folder.exists())
            rest = "**" if base == pattern else str(pattern.relative_to(base))
            found = sorted((base / name for name in glob.glob(rest, root_dir=base, recursive=True)), key=natural_key)
            paths = _in_slice_order([path for path in found if path.is_file() and _reader(path)])
        if not paths:
            raise InputError(f"No images were found at {pattern}.")
        for path in paths:
            yield read_scan(path, variable)


def read_stack(patterns: Sequence[Path]) -> Array:
    """Images of one size, as (image, row, column)."""
    scans = list(read_scans(patterns))
    for scan in scans:
        require_size(scan, scans[0].frames.shape[1:], f"those of {scans[0].path}")
    return np.concatenate([scan.frames for scan in scans])


def require_size(scan: Scan, size: Sequence[int], of: str) -> None:
    if (own := scan.frames.shape[1:]) != tuple(size):
        raise InputError(f"{scan.path}: its images are {own[0]}x{own[1]}, but {of} are {size[0]}x{size[1]}.")
