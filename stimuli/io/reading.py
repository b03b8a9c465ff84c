"""Finding image files, and handing each to the reader of its format."""

from __future__ import annotations

import glob
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.names import natural_key
from readerlab.core.types import Array
from readerlab.stimuli.io.scan import Scan, VolumesInFile, as_float32, same_size, sides_in_words
from readerlab.stimuli.io.volumes import in_slice_order, joined_slices

if TYPE_CHECKING:  # pydicom is slow to import.
    from readerlab.stimuli.io.dicom import DicomHeader

FORMATS = {
    "pictures": (".png", ".bmp", ".pgm", ".jpg", ".jpeg"),
    "tiff": (".tif", ".tiff"),
    "metaimage": (".mhd", ".mha"),
    "nifti": (".nii", ".nii.gz"),
    "numpy_files": (".npy", ".npz"),
    "matlab": (".mat",),
    "dicom": (".dcm", ".dicom", ".ima"),
}
"""The module in this folder that reads each suffix. Each has `read(path, array_name, ndim) -> Scan`."""

ImageFiles = dict[Path, "DicomHeader | None"]
"""Some files in the order of their images, with the headers of those in DICOM."""

_METAIMAGE_DATA = (".raw", ".zraw")


@dataclass
class SkippedFiles:
    """The files in a folder that were passed over."""

    not_images: set[Path] = field(default_factory=set)
    scouts: set[Path] = field(default_factory=set)


def format_module(name: str) -> ModuleType:
    """One of `FORMATS`. Their libraries are slow to import, so each is loaded when a file first needs it."""
    return import_module(f"readerlab.stimuli.io.{name}")


def format_of(path: Path) -> str | None:
    """Which of `FORMATS` a file is in, if any."""
    for name, suffixes in FORMATS.items():
        if path.name.lower().endswith(suffixes):
            return name
    # Scanners give DICOM files any name.
    return "dicom" if format_module("dicom").is_dicom_file(path) else None


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into a message that names it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except Exception as error:  # Each decoder has its own exceptions for a damaged file.
        lines = str(error).strip().splitlines() or [type(error).__name__]
        raise InputError(f"{path} can't be read, and may be truncated or damaged: {lines[-1].strip()}") from None


def read_scan(path: Path, array_name: str = "", ndim: int = 2) -> Scan:
    """One file's images, which have `ndim` axes, as 32-bit floats."""
    name = format_of(path)
    if name is None:
        suffixes = ", ".join(suffix for suffixes in FORMATS.values() for suffix in suffixes)
        raise InputError(f"{path} is in no image format that readerlab reads ({suffixes}).")
    reader = format_module(name)
    with naming_file(path):
        scan = reader.read(path, array_name, ndim)
        if isinstance(scan.frames, VolumesInFile):
            scan.frames = VolumesInFile(scan.frames.shape, partial(_read_volume, path, scan.frames))
        else:
            scan.frames = as_float32(scan.frames)
    return scan


def _read_volume(path: Path, volumes: VolumesInFile, number: int) -> Array:
    with naming_file(path):
        return as_float32(volumes[number])


def read_scans(pattern: Path, skipped: SkippedFiles, ndim: int = 2) -> Iterator[Scan]:
    """Every image file in a file, a folder or a pattern. `file.npz#name` picks one array of several.

    With an `ndim` of 3 the images are volumes, and a series or a folder of single slices makes one.
    """
    pattern, array_name = split_array_name(pattern)
    files = _find_images(pattern, skipped)
    if not files:
        raise InputError(f"No images were found at {pattern}.")
    if ndim == 2:
        for path, header in files.items():
            scan = read_scan(path, array_name)
            scan.instance = header.instance if header else None
            yield scan
        return
    for paths in _by_volume(files):
        scans = (read_scan(path, array_name, ndim) for path in paths)
        for is_slice, alike in itertools.groupby(scans, key=lambda scan: scan.frames.shape[:2] == (1, 1)):
            for scan in [joined_slices(alike)] if is_slice else alike:
                with naming_file(scan.path):
                    volume = in_slice_order(scan)
                if volume.patients is None and len(volume.frames) == 1 and not array_name:
                    volume.patients = [str(volume.path.resolve())]  # A volume can only be one patient's.
                yield volume


def split_array_name(pattern: Path) -> tuple[Path, str]:
    """`file.npz#name` as the file and the name. Any other path has no name."""
    if named := re.fullmatch(r"(.*\.(?:npz|mat))#(.+)", str(pattern), re.IGNORECASE):
        return Path(named[1]), named[2].replace("\\", "/")
    return pattern, ""


def existing_folder(pattern: Path) -> Path:
    """The longest start of a pattern that exists. It is taken as it is written, whatever characters it has."""
    return next(folder for folder in (pattern, *pattern.parents) if folder.exists())


def _find_images(pattern: Path, skipped: SkippedFiles) -> ImageFiles:
    """The images that a pattern matches or, if it matches only folders of them, the images in those."""
    if pattern.is_file():
        return {pattern: None}
    files = _image_files(_matching_files(pattern), skipped)
    if not files and not pattern.exists():
        files = _image_files(_matching_files(pattern / "**"), skipped)
    return files


def _matching_files(pattern: Path) -> list[Path]:
    """Hidden files, such as the `._` copies that macOS leaves, match nothing."""
    folder = existing_folder(pattern)
    rest = "**" if folder == pattern else str(pattern.relative_to(folder))
    found = [folder / name for name in glob.glob(rest, root_dir=folder, recursive=True)]
    return sorted((path for path in found if path.is_file()), key=natural_key)


def _image_files(paths: list[Path], skipped: SkippedFiles) -> ImageFiles:
    """The images among some files. DICOM goes series by series in slice order, and other files keep their order."""
    metaimage_folders = {path.parent for path in paths if path.suffix.lower() == ".mhd"}
    series_numbers: dict[str, int] = {}
    places: dict[Path, tuple[int, float, float]] = {}
    headers = {}
    scouts = set()
    for path in paths:
        if path.suffix.lower() in _METAIMAGE_DATA and path.parent in metaimage_folders:
            continue
        name = format_of(path)
        if name is None:
            skipped.not_images.add(path)
        elif name != "dicom":
            places[path] = (series_numbers.setdefault(str(path), len(series_numbers)), 0, 0)
        else:
            with naming_file(path):
                header = headers[path] = format_module("dicom").read_header(path)
            if not header.is_image:
                skipped.not_images.add(path)
                continue
            series = series_numbers.setdefault(header.series, len(series_numbers))
            places[path] = (series, header.depth, header.instance)
            if header.is_scout:
                scouts.add(path)
    if len(scouts) == len(places):
        scouts.clear()  # With nothing else there, the scout views are what the user means.
    skipped.scouts |= scouts
    return {path: headers.get(path) for path in sorted(places, key=lambda path: places[path]) if path not in scouts}


def _by_volume(files: ImageFiles) -> list[list[Path]]:
    """The files in groups whose single slices make one volume: those of one folder, and in DICOM of one series."""
    groups: dict[object, list[Path]] = {}
    for path, header in files.items():
        groups.setdefault((path.parent, header.volume if header else None), []).append(path)
    return list(groups.values())


def read_stack(patterns: Sequence[Path], ndim: int = 2, spacing_mm: tuple[float, ...] | None = None) -> Array:
    """Images of one size from files, folders or patterns, as (image, row, column) or (image, slice, row, column).

    Volumes whose files give a voxel other sides than `spacing_mm` are refused.
    """
    scans = [scan for pattern in patterns for scan in read_scans(pattern, SkippedFiles(), ndim)]
    for scan in scans:
        require_size(scan, scans[0].geometry, f"those of {scans[0].path}")
        if ndim == 3 and spacing_mm and scan.spacing_mm and not all(map(same_size, scan.spacing_mm, spacing_mm)):
            raise InputError(
                f"{scan.path} has voxels of {sides_in_words(scan.spacing_mm)} mm, but the study's are "
                f"{sides_in_words(spacing_mm)} mm, so it would be stretched. Resample it to those."
            )
    return np.stack([scan.frames[number] for scan in scans for number in range(len(scan.frames))])


def require_size(scan: Scan, geometry: Geometry, others: str) -> None:
    """Refuse images that differ in size from some `others`."""
    if scan.geometry.shape != geometry.shape:
        raise InputError(f"{scan.path}: its images are {scan.geometry}, but {others} are {geometry}.")
