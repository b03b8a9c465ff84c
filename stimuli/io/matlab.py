"""MATLAB's files, whose stacks are (row, column, image) or (row, column, slice, image).

A struct's field is named `struct/field`.
"""

from functools import partial
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat, whosmat

from readerlab.core.errors import InputError
from readerlab.core.geometry import Shape
from readerlab.core.types import Array
from readerlab.stimuli.io.archives import SAVE_CELLS, choose_array, exported_scan, is_exported_class, with_patients
from readerlab.stimuli.io.scan import Scan, VolumesInFile, as_stack, check_pixel_count, grey_channel


def read(path: Path, array_name: str, ndim: int) -> Scan:
    """One of the file's arrays. A field may also be named as in MATLAB, `struct.field`."""
    shapes = array_shapes(path)
    name = choose_array(shapes, array_name.replace(".", "/"), path)
    if ndim == 3 and len(shapes[name]) == 4 and h5py.is_hdf5(path):
        rows, columns, slices, count = shapes[name]
        check_pixel_count((slices, rows, columns))
        volumes = VolumesInFile((count, slices, rows, columns), partial(_read_volume, path, name))
        return with_patients(Scan(path, volumes, name), shapes, load_array)
    check_pixel_count(shapes[name])
    arrays = _load_variable(path, name)
    pixels = arrays[name]
    if pixels.dtype == object:
        raise InputError(f"'{name}' is a cell array. {SAVE_CELLS}")
    if ndim == 2 and pixels.shape[2:3] == (3,) and pixels.dtype == np.uint8:
        pixels = grey_channel(np.moveaxis(pixels, 2, -1))
    image_axes = (-2, -1, -3)[: min(ndim, pixels.ndim)]
    pixels = np.moveaxis(pixels, range(len(image_axes)), image_axes)
    if is_exported_class(shapes, name):
        group = name.rpartition("/")[0]
        frames = pixels.reshape(-1, *pixels.shape[-ndim:])
        return exported_scan(path, name, frames, arrays.get(f"{group}/patient"), arrays.get(f"{group}/pixel_mm"))
    return with_patients(Scan(path, as_stack(pixels, ndim), name), shapes, load_array)


def _read_volume(path: Path, name: str, number: int) -> Array:
    """HDF5 lists MATLAB's axes in reverse, as (volume, slice, column, row)."""
    with h5py.File(path) as file:
        return as_stack(file[name][number].swapaxes(1, 2), 3)[0]


def array_shapes(path: Path) -> dict[str, Shape]:
    """The shape of each variable, and of each field of a struct."""
    shapes: dict[str, Shape] = {}
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            names: list[str] = []
            file.visit(names.append)
            for name in names:
                # Names that begin with # are MATLAB's own bookkeeping.
                if isinstance(file[name], h5py.Dataset) and not name.startswith("#"):
                    shapes[name] = file[name].shape[::-1]
        return shapes
    for name, shape, kind in whosmat(path):
        if kind == "struct":
            shapes |= {field: array.shape for field, array in _load_variable(path, name).items()}
        else:
            shapes[name] = shape
    return shapes


def load_array(path: Path, name: str) -> Array:
    """One variable or field."""
    return _load_variable(path, name)[name]


def _load_variable(path: Path, name: str) -> dict[str, Array]:
    """The named array, with the other fields of its struct where they can only be read together."""
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return {name: file[name][...].T}
    variable = name.partition("/")[0]
    return _fields(variable, loadmat(path, variable_names=[variable])[variable])


def _fields(name: str, array: Array) -> dict[str, Array]:
    if not (array.dtype.names and array.size == 1):
        return {name: array}
    fields: dict[str, Array] = {}
    for field in array.dtype.names:
        fields |= _fields(f"{name}/{field}", array[field].item())
    return fields
