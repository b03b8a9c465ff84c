"""A study's responses or images in other programs' formats."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.core.disk import replacing, write_whole
from readerlab.core.errors import InputError, unknown
from readerlab.core.names import file_name
from readerlab.core.outputs import claim_file, claim_folder
from readerlab.core.sheets import csv_text
from readerlab.core.types import Array, PathLike
from readerlab.core.workers import report_progress, spans
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.io.writers import WRITERS, Scaling
from readerlab.study.building import trials_per_job
from readerlab.study.folder import IMAGES, Study, StudyLike, open_study
from readerlab.study.rows import response_table
from readerlab.study.tables.imrmc import imrmc_text
from readerlab.study.tables.reading import read_table

_MAT_BYTES = 2**31


def export(
    source: StudyLike | pd.DataFrame,
    format: str,
    out: PathLike,
    columns: Mapping[str, str] | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write `csv`, `imrmc`, `npz` or `mat` as one file, or `png`, `tiff` or `dicom` as a folder with a manifest.

    A table, with any `columns` mapped, can be turned into `csv` or `imrmc` too. An existing file is replaced only
    with `overwrite`.
    """
    format = format.lower()
    if format not in (formats := [*_FILES, *WRITERS]):
        raise unknown("format", format, formats)
    out = claim_folder(out) if format in WRITERS else claim_file(out, inputs=[source], overwrite=overwrite)
    if isinstance(source, pd.DataFrame) or Path(source).is_file():
        if format not in _TABLES:
            raise InputError(f"A table has no images to write as {format}. Give a study.")
        write_whole(out, _TABLES[format](read_table(source, columns).frame))
        return out
    study = open_study(source)
    with replacing(out) as scratch:
        if format in _FILES:
            _FILES[format](study, scratch)
        else:
            _write_pictures(study, format, scratch)
    return out


def _write_responses(text: Callable[[pd.DataFrame], str], study: Study, path: Path) -> None:
    if (table := response_table(study)).empty:
        raise InputError(f"{study.path} has no responses yet. Use `readerlab run` or `readerlab simulate`.")
    path.write_bytes(text(table).encode())


def _chunks(study: Study, condition: str) -> Iterator[tuple[int, Array]]:
    for start, stop in spans(study.trials(condition), trials_per_job(study.protocol.conditions[condition])):
        yield start, study.images(condition, start, stop)
        report_progress(f"Exporting {condition}", stop, study.trials(condition))


def _about(study: Study, condition: str) -> dict[str, Array]:
    """Everything that goes with a condition's images."""
    arrays = {"case": np.arange(1, study.trials(condition) + 1)}
    arrays |= {f"true_{name}": values for name, values in study.truth(condition).items()}
    arrays["window"] = np.array(study.record.conditions[condition].window)
    if (patients := study.image_file(condition).patients()) is not None:
        arrays["patient"] = patients
    return arrays


def _classes(study: Study) -> dict[str, int | slice]:
    return {"present": 0, "absent": 1 if study.protocol.task.alternatives == 2 else slice(1, None)}


def _write_npz(study: Study, path: Path) -> None:
    """Images are streamed in, since a set can be larger than memory."""
    with zipfile.ZipFile(path, "w") as archive:
        for condition in study.conditions:
            # A name with a path in it would escape when the archive is unzipped.
            folder = file_name(condition) if re.search(r"[/\\:]|^\.+$", condition) else condition
            for name, side in _classes(study).items():
                with archive.open(f"{folder}/{name}.npy", "w", force_zip64=True) as member:
                    for start, images in _chunks(study, condition):
                        if start == 0:
                            shape = (study.trials(condition), *images[:, side].shape[1:])
                            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                            np.lib.format.write_array_header_1_0(member, header)
                        member.write(images[:, side].tobytes())
            for name, values in _about(study, condition).items():
                with archive.open(f"{folder}/{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, values)


def _write_mat(study: Study, path: Path) -> None:
    """A struct for each condition, with images as (row, column, case), as MATLAB stacks them."""
    from scipy.io import savemat

    taken: set[str] = set()
    with path.open("wb") as file:
        for number, condition in enumerate(study.conditions, 1):
            rows, columns = study.record.conditions[condition].size
            if 4 * study.trials(condition) * study.protocol.task.alternatives * rows * columns > _MAT_BYTES:
                raise InputError(f"'{condition}' is past a MAT file's 2 GB. MATLAB's h5read opens {IMAGES} itself.")
            name = re.sub(r"[^A-Za-z0-9]+", "_", condition)[:50]
            name = name if name[0].isalpha() and name not in taken else f"condition{number}_{name}"
            taken.add(name)
            images = study.images(condition)
            stacks = {key: np.moveaxis(images[:, side], (-2, -1), (0, 1)) for key, side in _classes(study).items()}
            savemat(file, {name: {"name": condition, **stacks, **_about(study, condition)}}, long_field_names=True)


def _write_pictures(study: Study, format: str, folder: Path) -> None:
    writer, suffix, whole_numbers = WRITERS[format]
    manifests = []
    for condition in study.conditions:
        (folder / file_name(condition)).mkdir(parents=True)
        ends = [(images.min(), images.max()) for _, images in _chunks(study, condition)] if whole_numbers else None
        scaling = Scaling.spanning(np.min(ends), np.max(ends)) if ends else Scaling(1.0, 0.0)
        about, pixel_mm = _about(study, condition), study.protocol.conditions[condition].image.pixel_mm
        rows = []
        for start, images in _chunks(study, condition):
            for offset, side in np.ndindex(*images.shape[:2]):
                label = "present" if side == 0 else "absent" + f"{side}" * (images.shape[1] > 2)
                name = f"{file_name(condition)}/{start + offset + 1:06d}-{label}{suffix}"
                writer(folder / name, images[offset, side], scaling, study.window(condition), pixel_mm)
                rows.append((name, start + offset, side))
        names, trials, sides = map(np.array, zip(*rows, strict=True))
        columns = {"file": names, "condition": condition, "case": trials + 1, "truth": (sides == 0).astype(int)}
        columns |= {"patient": about["patient"][trials, sides]} if "patient" in about else {}
        for name, values in study.truth(condition).items():
            columns[name] = np.where((sides > 0) == name.startswith(ABSENT_PREFIX), values[trials], np.nan)
        columns |= {"slope": scaling.slope, "intercept": scaling.intercept}
        manifests.append(pd.DataFrame(columns | dict(zip(("window_low", "window_high"), about["window"], strict=True))))
    (folder / "manifest.csv").write_text(csv_text(pd.concat(manifests)), "utf-8")


_TABLES: dict[str, Callable[[pd.DataFrame], str]] = {"csv": csv_text, "imrmc": imrmc_text}
_FILES: dict[str, Callable[[Study, Path], object]] = {
    **{name: partial(_write_responses, text) for name, text in _TABLES.items()},
    "npz": _write_npz,
    "mat": _write_mat,
}
