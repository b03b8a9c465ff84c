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
from readerlab.protocols.condition import pixel_mm_of
from readerlab.protocols.signals import is_absent
from readerlab.stimuli.io.archives import CLASSES, NO_PATIENT
from readerlab.stimuli.io.exported import ExportedImage, Scaling
from readerlab.stimuli.io.manifest import FACTOR_PREFIX, SIDE_COLUMNS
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
    holds_volumes: bool
    """Otherwise a volume is a folder with a file for each slice."""


PICTURE_FORMATS = {
    "png": PictureFormat("pictures", ".png", whole_numbers=True, holds_volumes=False),
    "tiff": PictureFormat("tiff", ".tif", whole_numbers=False, holds_volumes=True),
    "dicom": PictureFormat("dicom", ".dcm", whole_numbers=True, holds_volumes=False),
    "nifti": PictureFormat("nifti", ".nii", whole_numbers=False, holds_volumes=True),
}


def _chunks(study: Study, condition: str, kept: Array) -> Iterator[Array]:
    """The `kept` ones of a condition's trials, or of its (trial, alternative) images, a few at a time."""
    for start, stop in spans(study.trials(condition), trials_per_job(study.protocol.conditions[condition])):
        yield study.images(condition, start, stop)[kept[start:stop]]
        report_progress(f"Exporting {condition}", stop, study.trials(condition))


def _archived(study: Study, condition: str) -> dict[str, Array]:
    """For each class, the trials whose image an archive holds. Unless some have no partner, it holds whole pairs."""
    kept = study.kept(condition)
    if study.vacant(condition).any():
        return dict(zip(CLASSES, kept.T, strict=True))
    return dict.fromkeys(CLASSES, np.asarray(kept.all(axis=1)))


def _counts_lesions(study: Study, condition: str) -> bool:
    return "count" in study.truth(condition)


def _of_class(images: Array, name: str) -> Array:
    """One class of (trial, alternative, ...) images. Several absent alternatives keep their axis."""
    if name == "present":
        return images[:, 0]
    return images[:, 1] if images.shape[1] == 2 else images[:, 1:]


def _beside_images(study: Study, condition: str) -> dict[str, Array]:
    """The arrays that go with a condition's images in an archive."""
    archived = _archived(study, condition)
    held = np.column_stack(list(archived.values()))
    kept = held.any(axis=1)
    window = study.window(condition)
    arrays = {"name": np.array(condition), "case": np.flatnonzero(kept) + 1}
    if not held[kept].all():
        arrays |= {f"{name}_case": np.flatnonzero(trials) + 1 for name, trials in archived.items()}
    for name, values in study.truth(condition).items():
        arrays[f"true_{name}"] = values[archived["absent" if is_absent(name) else "present"]]
    if _counts_lesions(study, condition):
        lesions = pd.DataFrame(study.lesions(condition))
        lesions = lesions[held[lesions["trial"], lesions["image"]]]
        lesions = lesions.assign(case=lesions["trial"] + 1).drop(columns="trial")
        arrays |= {f"lesion_{name}": values.to_numpy() for name, values in lesions.items()}
    arrays["window"] = np.array([window.low, window.high])
    patients = study.patients(condition)
    if patients is not None:
        arrays["patient"] = np.where(study.kept(condition), patients, NO_PATIENT)[kept]
    spacing_mm = study.protocol.conditions[condition].geometry.spacing_mm
    if spacing_mm:
        arrays["pixel_mm"] = np.array(pixel_mm_of(spacing_mm))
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
    kept = _archived(study, condition)[name]
    for number, images in enumerate(_chunks(study, condition, kept)):
        stack = _of_class(images, name)
        if number == 0:
            shape = (int(kept.sum()), *stack.shape[1:])
            np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
        member.write(stack.tobytes())


def write_mat(study: Study, path: Path) -> None:
    """A MATLAB file with a struct for each condition, and images as (row, column, any slice, case)."""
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
            image_axes = (-2, -1, -3)[: geometry.ndim]
            stacks = {
                name: np.moveaxis(_of_class(images, name)[trials], image_axes, range(geometry.ndim))
                for name, trials in _archived(study, condition).items()
            }
            savemat(file, {variable: stacks | _beside_images(study, condition)}, long_field_names=True)


def write_pictures(study: Study, format: PictureFormat, folder: Path) -> None:
    """A folder of pictures for each condition, and one manifest."""
    manifests = []
    for condition in study.conditions:
        is_folder = study.protocol.conditions[condition].geometry.is_volume and not format.holds_volumes
        scaling = _scaling(study, condition) if format.whole_numbers else Scaling()
        images = _image_rows(study, condition, "" if is_folder else format.suffix)
        images = images[study.kept(condition).ravel()]
        _write_condition(study, condition, format, scaling, images["file"].map(folder.joinpath))
        manifests.append(_with_truth(images, study, condition).assign(**_constant_columns(study, condition, scaling)))
    manifest = pd.concat(manifests)
    if any(study.vacant(condition).any() for condition in study.conditions):
        manifest["pair"] = ""  # Named pairs must be whole.
    (folder / "manifest.csv").write_text(csv_text(manifest), "utf-8")


def _scaling(study: Study, condition: str) -> Scaling:
    chunks = _chunks(study, condition, study.kept(condition))
    ends = np.array([(images.min(), images.max()) for images in chunks if images.size] or [(0.0, 0.0)])
    return Scaling.spanning(ends.min(), ends.max())


def _image_rows(study: Study, condition: str, suffix: str) -> pd.DataFrame:
    """One row for each image, trial by trial. Its index counts them from 0."""
    alternatives = study.protocol.task.alternatives
    trials, sides = np.divmod(np.arange(study.trials(condition) * alternatives), alternatives)
    labels = ["present", "absent"]
    if alternatives > 2:
        labels[1:] = [f"absent{number}" for number in range(1, alternatives)]
    folder = file_name(condition, others=study.conditions)
    files = [f"{folder}/{trial + 1:06d}-{labels[side]}{suffix}" for trial, side in zip(trials, sides, strict=True)]
    rows = pd.DataFrame({"file": files, "condition": condition, "case": trials + 1, "pair": trials + 1})
    rows["truth"] = (sides == 0).astype(int)
    patients = study.patients(condition)
    if patients is not None:
        rows["patient"] = patients.ravel()
    return rows


def _with_truth(rows: pd.DataFrame, study: Study, condition: str) -> pd.DataFrame:
    """The signal's parameters beside each image. Where lesions are counted, an image has a row for each of its own."""
    alternatives = study.protocol.task.alternatives
    if _counts_lesions(study, condition):
        lesions = pd.DataFrame(study.lesions(condition))
        lesions.index = lesions.pop("trial") * alternatives + lesions.pop("image")
        return rows.assign(truth=rows.index.isin(lesions.index).astype(int)).join(lesions)
    trials, sides = np.divmod(rows.index, alternatives)
    truth = {
        name: np.where(sides > 0 if is_absent(name) else sides == 0, values[trials], np.nan)
        for name, values in study.truth(condition).items()
    }
    return rows.assign(**truth)


def _constant_columns(study: Study, condition: str, scaling: Scaling) -> dict[str, float | str]:
    geometry = study.protocol.conditions[condition].geometry
    window = study.window(condition)
    columns = {FACTOR_PREFIX + name: level for name, level in study.protocol.factors.get(condition, {}).items()}
    if geometry.is_volume:
        columns["slices"] = geometry.shape[0]
    if geometry.spacing_mm:
        columns |= dict(zip(SIDE_COLUMNS[-geometry.ndim :], geometry.spacing_mm, strict=True))
        if columns["row_mm"] == columns["pixel_mm"]:
            del columns["row_mm"]
    columns |= {"slope": scaling.slope, "intercept": scaling.intercept}
    return columns | {"window_low": window.low, "window_high": window.high}


def _write_condition(study: Study, condition: str, format: PictureFormat, scaling: Scaling, paths: pd.Series) -> None:
    """`paths` has one for each image that is kept, by its index among all of the condition's."""
    write = format_module(format.module).write
    geometry = study.protocol.conditions[condition].geometry
    window = study.window(condition)
    patients = study.patients(condition)
    all_pixels = (pixels for images in _chunks(study, condition, study.kept(condition)) for pixels in images)
    for index, path, pixels in zip(paths.index, paths, all_pixels, strict=True):
        image = ExportedImage(
            pixels=pixels,
            scaling=scaling,
            window=(window.low, window.high),
            spacing_mm=geometry.spacing_mm,
            study_id=study.record.id,
            # Generated images are independent, so each is a patient of its own.
            patient=index if patients is None else int(patients.flat[index]),
            condition_number=study.conditions.index(condition) + 1,
            image_number=index + 1,
        )
        if geometry.is_volume and not format.holds_volumes:
            path.mkdir(parents=True)
            for one_slice in image.slices():
                write(path / f"{one_slice.slice_number:04d}{format.suffix}", one_slice)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path, image)
