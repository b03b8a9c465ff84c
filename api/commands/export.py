"""`export`: a study's responses or images in other programs' formats."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from readerlab.core.disk import replacing, write_whole
from readerlab.core.errors import InputError, unknown
from readerlab.core.outputs import claim_file, claim_folder
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.sheets import csv_text
from readerlab.core.types import PathLike
from readerlab.study.export import PICTURE_FORMATS, write_mat, write_npz, write_pictures
from readerlab.study.folder import StudyLike, open_study
from readerlab.study.rows import response_table
from readerlab.study.tables.imrmc import imrmc_text
from readerlab.study.tables.reading import read_table

_TABLE_FORMATS: dict[str, Callable[[pd.DataFrame], str]] = {"csv": csv_text, "imrmc": imrmc_text}
_ARCHIVE_FORMATS = {"npz": write_npz, "mat": write_mat}


@takes_plugins
def export(
    source: StudyLike | pd.DataFrame,
    format: str,
    out: PathLike,
    columns: Mapping[str, str] | None = None,
    *,
    overwrite: bool = False,
    plugins: Plugins | None = None,
) -> Path:
    """Write a study's responses or images in another format, or convert a table of responses.

    Parameters
    ----------
    source : path, Study or DataFrame
        A study, or a table of responses.
    format : {"csv", "imrmc", "npz", "mat", "png", "tiff", "dicom"}
        The first two hold responses, and the rest a study's images. The last three are a folder with a manifest.
    out : path
        The file, or a new or empty folder.
    columns : mapping, optional
        For a table, the column that holds each role, such as `{"reader": "rater"}`.
    overwrite : bool, default False
        Replace the file if it exists. An input or a study's own file is never replaced.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Path
        What was written.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> path = api.export(api.stimuli(protocol, "my-study"), "npz", "images.npz")
    >>> api.generate({"images": {"manifest": path}}).images.shape
    (5, 2, 16, 16)
    """
    format = format.lower()
    formats = [*_TABLE_FORMATS, *_ARCHIVE_FORMATS, *PICTURE_FORMATS]
    if format not in formats:
        raise unknown("format", format, formats)
    path = claim_folder(out) if format in PICTURE_FORMATS else claim_file(out, inputs=[source], overwrite=overwrite)
    if format in _TABLE_FORMATS:
        write_whole(path, _TABLE_FORMATS[format](_responses(source, columns)))
        return path
    if _is_table(source):
        raise InputError(f"A table has no images to write as {format}. Give a study.")
    study = open_study(source)
    with replacing(path) as scratch:
        if format in _ARCHIVE_FORMATS:
            _ARCHIVE_FORMATS[format](study, scratch)
        else:
            write_pictures(study, PICTURE_FORMATS[format], scratch)
    return path


def _is_table(source: StudyLike | pd.DataFrame) -> bool:
    return isinstance(source, pd.DataFrame) or Path(source).is_file()


def _responses(source: StudyLike | pd.DataFrame, columns: Mapping[str, str] | None) -> pd.DataFrame:
    if _is_table(source):
        return read_table(source, columns).frame
    study = open_study(source)
    table = response_table(study)
    if table.empty:
        raise InputError(f"{study.path} has no responses yet. Use `readerlab run` or `readerlab simulate`.")
    return table
