"""NumPy's .npy and .npz files, whose stacks are (image, row, column) or (image, slice, row, column)."""

import math
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import IO

import numpy as np

from readerlab.core.geometry import Shape
from readerlab.core.types import Array
from readerlab.stimuli.io.archives import choose_array, exported_scan, is_exported_class, with_patients
from readerlab.stimuli.io.scan import Scan, VolumesInFile, as_stack, check_pixel_count, grey_channel


def read(path: Path, array_name: str, ndim: int) -> Scan:
    """The file's array, or one of an archive's."""
    if path.suffix.lower() == ".npy":
        return Scan(path, _frames(np.load(path, allow_pickle=False, mmap_mode="r").shape, path, "", ndim))
    shapes = array_shapes(path)
    name = choose_array(shapes, array_name, path)
    if not is_exported_class(shapes, name):
        scan = Scan(path, _frames(shapes[name], path, name, ndim), name)
        if ndim == 3 and shapes.get("spacing_mm") == (3,):
            scan.spacing_mm = tuple(load_array(path, "spacing_mm").astype(float).tolist())
        return with_patients(scan, shapes, load_array)
    group = name.rpartition("/")[0]
    with np.load(path, allow_pickle=False) as archive:
        if ndim == 3 and len(shapes[name]) > 3:
            frames: Array | VolumesInFile = _volumes(path, name)
        else:
            check_pixel_count(shapes[name])
            frames = as_stack(archive[name].reshape(-1, *shapes[name][-ndim:]), ndim)
        return exported_scan(path, name, frames, archive.get(f"{group}/patient"), archive.get(f"{group}/pixel_mm"))


def _frames(shape: Shape, path: Path, name: str, ndim: int) -> Array | VolumesInFile:
    has_channels = len(shape) > ndim and shape[-1] in (1, 3)
    if len(shape) == 4 and not has_channels:
        if ndim == 3:
            return _volumes(path, name)
        as_stack(np.broadcast_to(0, shape), ndim)  # Refuses a set of volumes before it is read.
    check_pixel_count(shape)
    pixels = load_array(path, name) if name else np.load(path, allow_pickle=False, mmap_mode="r")
    return as_stack(grey_channel(pixels) if has_channels else pixels, ndim)


def _volumes(path: Path, name: str) -> Array | VolumesInFile:
    """The volumes of an array, read one by one from where they lie in the file or in the archive."""
    # It stays open for `read_volume`, since opening a compressed member anew would unpack it from its start.
    member = zipfile.ZipFile(path).open(f"{name}.npy") if name else None  # noqa: SIM115
    with nullcontext(member) if member else path.open("rb") as file:
        shape, by_columns, dtype = _header(file)
        start = file.tell()
    volume_shape = shape[-3:]
    if by_columns or dtype.kind not in "biuf":  # No volume lies in one piece.
        check_pixel_count(shape)
        return as_stack(load_array(path, name) if name else np.load(path, allow_pickle=False), 3)
    check_pixel_count(volume_shape)
    voxels = math.prod(volume_shape)

    def read_volume(number: int) -> Array:
        offset = start + number * voxels * dtype.itemsize
        if member is None:
            return np.fromfile(path, dtype, voxels, offset=offset).reshape(volume_shape)
        member.seek(offset)
        return np.frombuffer(member.read(voxels * dtype.itemsize), dtype).reshape(volume_shape)

    return VolumesInFile((math.prod(shape[:-3]), *volume_shape), read_volume)


def array_shapes(path: Path) -> dict[str, Shape]:
    """The shape of each array in an archive, from their headers alone."""
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    shapes[name.removesuffix(".npy")] = _header(member)[0]
    return shapes


def _header(member: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    """An array's shape, whether it is in Fortran's order, and its type."""
    if np.lib.format.read_magic(member) == (1, 0):
        return np.lib.format.read_array_header_1_0(member)
    return np.lib.format.read_array_header_2_0(member)


def load_array(path: Path, name: str) -> Array:
    """One array of an archive."""
    with np.load(path, allow_pickle=False) as archive:
        return archive[name]
