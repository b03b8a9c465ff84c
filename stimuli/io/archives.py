"""What NumPy's and MATLAB's files share: arrays by name, and the way that `export` lays a study out in them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from readerlab.core.columns import Columns, possible_role
from readerlab.core.errors import InputError
from readerlab.core.geometry import Shape
from readerlab.core.sheets import is_blank
from readerlab.core.text import name_key
from readerlab.core.types import Array
from readerlab.stimuli.io.scan import Scan, VolumesInFile

CLASSES = ("present", "absent")
NO_PATIENT = -1
"""In an exported array of patients, stands for an image that its case lacks."""
SAVE_CELLS = "A cell array is not read: save each cell in a file of its own, which counts as one patient."


def choose_array(shapes: Mapping[str, Shape], wanted: str, path: Path) -> str:
    """The name of the array that the user asked for, or else of the only one that holds images."""
    images = _image_arrays(shapes)
    if wanted in shapes:
        name = wanted
    elif not wanted and len(images) == 1:
        name = images[0]
    elif images:
        raise InputError(f"name one of its arrays ({', '.join(images)}) as {path.name}#NAME.")
    else:
        raise InputError(f"none of its arrays ({', '.join(shapes)}) is an image or a stack of images. {SAVE_CELLS}")
    return name


def _image_arrays(shapes: Mapping[str, Shape]) -> list[str]:
    return [name for name, shape in shapes.items() if len(shape) > 1 and sorted(shape)[-2] > 1]


def with_patients(scan: Scan, shapes: Mapping[str, Shape], load: Callable[[Path, str], Array]) -> Scan:
    """A scan with the patients that an array beside it lists, or with a doubt if one only may list them."""
    own_name = scan.array_name.rpartition("/")[2]
    doubt = None
    for name in _patient_arrays(shapes, scan.array_name):
        values = _names_in(load, scan.path, name)
        header = "_".join(word for word in name.rpartition("/")[2].split("_") if word != own_name)
        if Columns(["patient"]).role_of(header) is None:
            if values and len(set(values)) < len(values) == len(scan.frames):
                doubt = f"its array '{name}' may list patients. If it does, name it 'patient'."
        elif values and len(values) in (1, len(scan.frames)):
            return replace(scan, patients=values * (len(scan.frames) // len(values)))
        else:
            doubt = f"its array '{name}' must hold a number or a plain string for each of {len(scan.frames)} images."
    return replace(scan, doubt=doubt)


def _patient_arrays(shapes: Mapping[str, Shape], images: str) -> list[str]:
    """The arrays that may list the patients of some images. `absent_patient` is only for the array `absent`."""
    group, _, own_name = images.rpartition("/")
    candidates = [name for name in shapes if name != images and possible_role(name.rpartition("/")[2]) == "patient"]
    other_images = {name.rpartition("/")[2] for name in _image_arrays(shapes) if name not in candidates} - {own_name}
    found = []
    for name in candidates:
        its_group, _, its_name = name.rpartition("/")
        if its_group in (group, "") and other_images.isdisjoint(its_name.split("_")):
            found.append(name)
    return found


def _names_in(load: Callable[[Path, str], Array], path: Path, name: str) -> list[str] | None:
    """An array's entries as names, or None unless each is a number or some text."""
    try:
        # Each of MATLAB's cells is an array of its own.
        values = np.array([np.asarray(value).item() for value in load(path, name).ravel()])
    except ValueError:  # It is pickled, or a cell holds several values.
        return None
    if values.dtype.kind not in "iufSU":
        return None
    names = values.astype(str).tolist()
    return None if any(map(is_blank, names)) else [name_key(name) for name in names]


def exported_groups(shapes: Mapping[str, Shape]) -> list[str]:
    """The groups of arrays that `export` wrote: one for each condition."""
    groups = [name.removesuffix("/present") for name in shapes if name.endswith("/present")]
    return [group for group in groups if all(f"{group}/{key}" in shapes for key in ("absent", "case", "window"))]


def is_exported_class(shapes: Mapping[str, Shape], name: str) -> bool:
    """Whether an array is one class of a condition that `export` wrote."""
    group, _, key = name.rpartition("/")
    return key in CLASSES and group in exported_groups(shapes)


def exported_scan(
    path: Path, name: str, frames: Array | VolumesInFile, patients: Array | None, pixel_mm: Array | None
) -> Scan:
    """One class of an exported condition. With more than two alternatives, each case has several absent images."""
    scan = Scan(path, frames, name)
    if patients is not None:
        numbers = patients[:, 0] if name.endswith("/present") else patients[:, 1:].ravel()
        scan.patients = [f"{path.resolve()} {number}" for number in numbers if number != NO_PATIENT]
    if pixel_mm is not None:
        scan.spacing_mm = tuple(np.broadcast_to(pixel_mm.ravel(), scan.geometry.ndim).tolist())
    return scan
