"""A study's images in other programs' formats, each of which readerlab can import again."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.names import file_name
from readerlab.core.sheets import csv_text
from readerlab.core.types import Array
from readerlab.core.workers import report_progress, spans
from readerlab.protocols.signals import is_absent
from readerlab.stimuli.io.archives import CLASSES
from readerlab.stimuli.io.exported import ExportedImage, Scaling
from readerlab.stimuli.io.reading import format_module
from readerlab.study.batch_making import trials_per_job
from readerlab.study.folder import Study

_MAT_BYTES = 2**31


@dataclass(frozen=True)
class PictureFormat:
    """A format that has one file for each image."""

    module: str
    """The module in `stimuli.io` whose `write` makes such a file."""
    suffix: str
    whole_numbers: bool


PICTURE_FORMATS = {
    "png": PictureFormat("pictures", ".png", whole_numbers=True),
    "tiff": PictureFormat("tiff", ".tif", whole_numbers=False),
    "dicom": PictureFormat("dicom", ".dcm", whole_numbers=True),
}


def _chunks(study: Study, condition: str) -> Iterator[tuple[int, Array]]:
    """A condition's trials a few at a time, each lot with the index of its first."""
    for start, stop in spans(study.trials(condition), trials_per_job(study.protocol.conditions[condition])):
        yield start, study.images(condition, start, stop)
        report_progress(f"Exporting {condition}", stop, study.trials(condition))


def _of_class(images: Array, name: str) -> Array:
    """One class of (trial, alternative, ...) images. Several absent alternatives keep their axis."""
    if name == "present":
        return images[:, 0]
    return images[:, 1] if images.shape[1] == 2 else images[:, 1:]


def _beside_images(study: Study, condition: str) -> dict[str, Array]:
    """The arrays that go with a condition's images in an archive."""
    window = study.window(condition)
    arrays = {"name": np.array(condition), "case": np.arange(1, study.trials(condition) + 1)}
    arrays |= {f"true_{name}": values for name, values in study.truth(condition).items()}
    arrays["window"] = np.array([window.low, window.high])
    patients = study.patients(condition)
    if patients is not None:
        arrays["patient"] = patients
    pixel_mm = study.protocol.conditions[condition].geometry.pixel_mm
    if pixel_mm:
        arrays["pixel_mm"] = np.array(pixel_mm)
    return arrays


def write_npz(study: Study, path: Path) -> None:
    """A NumPy archive with the arrays `CONDITION/present`, `CONDITION/absent` and those that go with them."""
    with zipfile.ZipFile(path, "w") as archive:
        for condition in study.conditions:
            # A name with a path in it would escape when the archive is unzipped.
            group = file_name(condition) if re.search(r"[/\\:]|^\.+$", condition) else condition
            for name in CLASSES:
                with archive.open(f"{group}/{name}.npy", "w", force_zip64=True) as member:
                    _stream_class(study, condition, name, member)
            for name, values in _beside_images(study, condition).items():
                with archive.open(f"{group}/{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, values)


def _stream_class(study: Study, condition: str, name: str, member: IO[bytes]) -> None:
    """Write a .npy file in pieces, since a set of images can be larger than memory."""
    for start, images in _chunks(study, condition):
        stack = _of_class(images, name)
        if start == 0:
            shape = (study.trials(condition), *stack.shape[1:])
            np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
        member.write(stack.tobytes())


def write_mat(study: Study, path: Path) -> None:
    """A MATLAB file with a struct for each condition, and images as (row, column, case)."""
    from scipy.io import savemat  # It is slow to import.

    variables: set[str] = set()
    with path.open("wb") as file:
        for number, condition in enumerate(study.conditions, 1):
            geometry = study.protocol.conditions[condition].geometry
            if 4 * study.trials(condition) * study.protocol.task.alternatives * geometry.pixels > _MAT_BYTES:
                raise InputError(
                    f"'{condition}' is past a MAT file's 2 GB. MATLAB's h5read opens the files in the study's "
                    "images folder as they are."
                )
            variable = re.sub(r"[^A-Za-z0-9]+", "_", condition)[:50]
            if not variable[0].isalpha() or variable in variables:
                variable = f"condition{number}_{variable}"[:63]
            variables.add(variable)
            images = study.images(condition)
            stacks = {
                name: np.moveaxis(_of_class(images, name), geometry.array_axes, range(geometry.ndim))
                for name in CLASSES
            }
            savemat(file, {variable: stacks | _beside_images(study, condition)}, long_field_names=True)


def write_pictures(study: Study, format: PictureFormat, folder: Path) -> None:
    """A folder of pictures for each condition, and one manifest."""
    manifests = []
    for condition in study.conditions:
        scaling = _scaling(study, condition) if format.whole_numbers else Scaling()
        manifest = _manifest(study, condition, format.suffix, scaling)
        _write_condition(study, condition, format, scaling, [folder / name for name in manifest["file"]])
        manifests.append(manifest)
    (folder / "manifest.csv").write_text(csv_text(pd.concat(manifests)), "utf-8")


def _scaling(study: Study, condition: str) -> Scaling:
    ends = np.array([(images.min(), images.max()) for _, images in _chunks(study, condition)])
    return Scaling.spanning(ends.min(), ends.max())


def _manifest(study: Study, condition: str, suffix: str, scaling: Scaling) -> pd.DataFrame:
    """One row for each image, trial by trial."""
    alternatives = study.protocol.task.alternatives
    trials, sides = np.divmod(np.arange(study.trials(condition) * alternatives), alternatives)
    labels = ["present", "absent"]
    if alternatives > 2:
        labels[1:] = [f"absent{number}" for number in range(1, alternatives)]
    folder = file_name(condition, others=study.conditions)
    files = [f"{folder}/{trial + 1:06d}-{labels[side]}{suffix}" for trial, side in zip(trials, sides, strict=True)]
    manifest = pd.DataFrame({"file": files, "condition": condition, "case": trials + 1, "pair": trials + 1})
    manifest["truth"] = (sides == 0).astype(int)
    patients = study.patients(condition)
    if patients is not None:
        manifest["patient"] = patients.ravel()
    for name, values in study.truth(condition).items():
        has_this_signal = sides > 0 if is_absent(name) else sides == 0
        manifest[name] = np.where(has_this_signal, values[trials], np.nan)
    pixel_mm = study.protocol.conditions[condition].geometry.pixel_mm
    if pixel_mm:
        manifest["pixel_mm"] = pixel_mm
    window = study.window(condition)
    return manifest.assign(
        slope=scaling.slope, intercept=scaling.intercept, window_low=window.low, window_high=window.high
    )


def _write_condition(study: Study, condition: str, format: PictureFormat, scaling: Scaling, paths: list[Path]) -> None:
    write = format_module(format.module).write
    geometry = study.protocol.conditions[condition].geometry
    window = study.window(condition)
    patients = study.patients(condition)
    paths[0].parent.mkdir(parents=True)
    for start, images in _chunks(study, condition):
        first = start * study.protocol.task.alternatives
        for index, pixels in enumerate(images.reshape(-1, *geometry.shape), first):
            image = ExportedImage(
                pixels=pixels,
                scaling=scaling,
                window=(window.low, window.high),
                pixel_mm=geometry.pixel_mm,
                study_id=study.record.id,
                # Generated images are independent, so each is a patient of its own.
                patient=index if patients is None else int(patients.flat[index]),
                condition_number=study.conditions.index(condition) + 1,
                image_number=index + 1,
            )
            write(paths[index], image)
