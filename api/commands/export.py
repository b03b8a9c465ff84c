"""`export`: a study's responses or images in other programs' formats."""

from __future__ import annotations

from pathlib import Path
from typing import Unpack

import pandas as pd

from readerlab.analysis.options import ScoringOptions
from readerlab.api.sources import Source, input_paths, load_dataset, named_study
from readerlab.core.disk import replacing, write_whole
from readerlab.core.errors import InputError, unknown
from readerlab.core.outputs import claim_file, claim_folder
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.sheets import csv_text
from readerlab.core.types import PathLike
from readerlab.protocols.loading import ProtocolLike
from readerlab.stimuli.completion import complete_protocol
from readerlab.study.case_files import file_table
from readerlab.study.export import PICTURE_FORMATS, write_mat, write_npz, write_pictures
from readerlab.study.folder import Study
from readerlab.study.jafroc_export import write_jafroc
from readerlab.study.reading_tables import reading_tables, with_rating_labels
from readerlab.study.rows import response_table
from readerlab.study.tables.imrmc import imrmc_text
from readerlab.study.tables.options import TableOptions, refuse_table_options, takes_table_options

_TABLE_FORMATS = ("csv", "imrmc", "jafroc")
_ARCHIVE_FORMATS = {"npz": write_npz, "mat": write_mat}


@takes_plugins
@takes_table_options
def export(
    source: Source,
    format: str,
    out: PathLike,
    *,
    match_radius: float | str | None = None,
    protocol: ProtocolLike | None = None,
    overwrite: bool = False,
    plugins: Plugins | None = None,
    **table_options: Unpack[TableOptions],
) -> Path:
    """Write a study's responses or images in another format, or convert a table of responses.

    Parameters
    ----------
    source : path, list of paths, Study or DataFrame
        A study, or tables of responses.
    format : {"csv", "imrmc", "jafroc", "npz", "mat", "png", "tiff", "dicom", "nifti", "files"}
        The first three hold responses, and the next six a study's images, of which four are a folder with a manifest.
        "files" is a CSV table of the file and the patient that each case was made from.
    out : path
        The file, or a new or empty folder. Beside `NAME.csv` go those of these that have any rows: `NAME-marks.csv`,
        `NAME-lesions.csv`, `NAME-questions.csv`, `NAME-viewing.csv`, `NAME-slices.csv` and `NAME-revisions.csv`.
    match_radius : float or str, optional
        For "jafroc", how near to a lesion a free-response mark must be, as in `score`.
    protocol : path or dict, optional
        For "files", the protocol that the study was made from, since a study keeps no file's name.
    overwrite : bool, default False
        Replace the files if they exist. An input or a study's own file is never replaced.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.
    **table_options
        How to read a table: `columns`, `factors`, `algorithms` and the other keys of `TableOptions`.

    Returns
    -------
    Path
        `out`, once it is written.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> path = api.export(api.stimuli(protocol, "my-study"), "npz", "images.npz")
    >>> api.generate({"images": {"manifest": path}}).images.shape
    (5, 2, 16, 16)
    """
    return write_export(source, format, out, match_radius, protocol, overwrite, table_options)[0]


def write_export(
    source: Source,
    format: str,
    out: PathLike,
    match_radius: float | str | None,
    protocol: ProtocolLike | None,
    overwrite: bool,
    table_options: TableOptions,
) -> list[Path]:
    """Do the work of `export`, and list all that was written."""
    format = format.lower()
    formats = [*_TABLE_FORMATS, *_ARCHIVE_FORMATS, *PICTURE_FORMATS, "files"]
    if format not in formats:
        raise unknown("format", format, formats)
    if match_radius is not None and format != "jafroc":
        raise InputError("--match-radius is for --format jafroc, which alone holds marks matched to lesions.")
    if protocol is not None and format != "files":
        raise InputError("--protocol is for --format files.")
    inputs = input_paths(source, protocol)
    path = claim_folder(out) if format in PICTURE_FORMATS else claim_file(out, inputs=inputs, overwrite=overwrite)
    study = named_study(source)
    if study:
        refuse_table_options(table_options)

    if format == "csv":
        responses, others = _tables(source, study, table_options)
        beside = {path.with_stem(f"{path.stem}-{name}"): table for name, table in others.items()}
        tables = {claim_file(name, inputs=inputs, overwrite=overwrite): table for name, table in beside.items()}
        for name, table in ({path: responses} | tables).items():
            write_whole(name, csv_text(table))
        return [path, *tables]
    if format == "imrmc":
        responses, others = _tables(source, study, table_options)
        if "lesions" in others:
            raise InputError("iMRMC has no place for free-response marks. Export jafroc or csv.")
        write_whole(path, imrmc_text(responses))
    elif format == "jafroc":
        if path.suffix.lower() != ".xlsx":
            raise InputError(f"{path}: RJafroc reads a workbook only if its name ends in .xlsx.")
        dataset = load_dataset(source, **table_options).with_options(ScoringOptions(match_radius=match_radius))
        with replacing(path) as scratch:
            write_jafroc(dataset, scratch)
    elif format == "files":
        _write_files(study, protocol, path)
    elif study:
        _write_images(study, format, path)
    else:
        raise InputError(f"A table has no images to write as {format}. Give a study.")
    return [path]


def _write_files(study: Study | None, protocol: ProtocolLike | None, path: Path) -> None:
    if study is None or protocol is None:
        raise InputError("--format files needs a study and the --protocol that it was made from, which names them.")
    if path.resolve().is_relative_to(study.path.resolve()):
        raise InputError("This table names files and patients, so write it outside the study's folder.")
    write_whole(path, csv_text(file_table(study, complete_protocol(protocol))))


def _write_images(study: Study, format: str, path: Path) -> None:
    with replacing(path) as scratch:
        if format in _ARCHIVE_FORMATS:
            _ARCHIVE_FORMATS[format](study, scratch)
        else:
            write_pictures(study, PICTURE_FORMATS[format], scratch)


def _tables(
    source: Source, study: Study | None, table_options: TableOptions
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The table of responses, and by their names the long tables that go with it."""
    if study is None:
        table = load_dataset(source, **table_options).table
        answers = table.free_response
        return table.frame, {"marks": answers.marks, "lesions": answers.lesions} if answers else {}
    responses = response_table(study)
    if responses.empty:
        raise InputError(f"{study.path} has no responses yet. Use `readerlab run` or `readerlab simulate`.")
    task = study.protocol.task
    others = {name: with_rating_labels(table, task) for name, table in reading_tables(study).items()}
    return with_rating_labels(responses, task), others
