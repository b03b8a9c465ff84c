"""NumPy's .npy and .npz files, whose stacks are (image, row, column)."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from readerlab.core.geometry import Shape
from readerlab.core.types import Array
from readerlab.stimuli.io.archives import choose_array, exported_scan, is_exported_class, with_patients
from readerlab.stimuli.io.scan import Scan, as_stack, check_pixel_count, grey_channel


def read(path: Path, array_name: str) -> Scan:
    """The file's array, or one of an archive's."""
    if path.suffix.lower() == ".npy":
        pixels = np.load(path, allow_pickle=False, mmap_mode="r")
        check_pixel_count(pixels.shape)
        return Scan(path, _grey_stack(pixels))
    shapes = array_shapes(path)
    name = choose_array(shapes, array_name, path)
    with np.load(path, allow_pickle=False) as archive:
        if is_exported_class(shapes, name):
            group = name.rpartition("/")[0]
            patients = archive.get(f"{group}/patient")
            return exported_scan(path, name, archive[name], patients, archive.get(f"{group}/pixel_mm"))
        return with_patients(Scan(path, _grey_stack(archive[name]), name), shapes, load_array)


def array_shapes(path: Path) -> dict[str, Shape]:
    """The shape of each array in an archive, from their headers alone."""
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    shapes[name.removesuffix(".npy")] = _shape_in_header(member)
    return shapes


def _shape_in_header(member: IO[bytes]) -> Shape:
    if np.lib.format.read_magic(member) == (1, 0):
        return np.lib.format.read_array_header_1_0(member)[0]
    return np.lib.format.read_array_header_2_0(member)[0]


def load_array(path: Path, name: str) -> Array:
    """One array of an archive."""
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]


def _grey_stack(pixels: Array) -> Array:
    has_channels = pixels.ndim > 2 and pixels.shape[-1] in (1, 3)
    return as_stack(grey_channel(pixels) if has_channels else pixels)
