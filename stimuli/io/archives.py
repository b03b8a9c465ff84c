"""What NumPy's and MATLAB's files share: arrays by name, and the way that `export` lays a study out in them."""

from collections.abc import Mapping
from pathlib import Path

from readerlab.core.errors import InputError
from readerlab.core.geometry import Shape
from readerlab.core.types import Array
from readerlab.stimuli.io.scan import Scan, check_pixel_count

CLASSES = ("present", "absent")


def choose_array(shapes: Mapping[str, Shape], wanted: str, path: Path) -> str:
    """The name of the array that the user asked for, or else of the only one that holds images."""
    images = [name for name, shape in shapes.items() if len(shape) > 1 and sorted(shape)[-2] > 1]
    if wanted in shapes:
        name = wanted
    elif not wanted and len(images) == 1:
        name = images[0]
    else:
        raise InputError(f"name one of its arrays ({', '.join(images) or 'it has none'}) as {path.name}#NAME.")
    check_pixel_count(shapes[name])
    return name


def exported_groups(shapes: Mapping[str, Shape]) -> list[str]:
    """The groups of arrays that `export` wrote: one for each condition."""
    groups = [name.removesuffix("/present") for name in shapes if name.endswith("/present")]
    return [group for group in groups if all(f"{group}/{key}" in shapes for key in ("absent", "case", "window"))]


def is_exported_class(shapes: Mapping[str, Shape], name: str) -> bool:
    """Whether an array is one class of a condition that `export` wrote."""
    group, _, key = name.rpartition("/")
    return key in CLASSES and group in exported_groups(shapes)


def exported_scan(path: Path, name: str, images: Array, patients: Array | None, pixel_mm: Array | None) -> Scan:
    """One class of an exported condition. With more than two alternatives, each case has several absent images."""
    scan = Scan(path, images.reshape(-1, *images.shape[-2:]), name)
    if patients is not None:
        numbers = patients[:, 0] if name.endswith("/present") else patients[:, 1:].ravel()
        scan.patients = [f"{path.resolve()} {number}" for number in numbers]
    if pixel_mm is not None:
        scan.spacing_mm = (pixel_mm.item(), pixel_mm.item())
    return scan
