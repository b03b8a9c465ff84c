"""`report`: gather what is needed, then write the page and its figures and tables."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.fitting.results import FitResults
from readerlab.analysis.scoring import score_dataset
from readerlab.api.commands.fit import fit, fit_table
from readerlab.api.commands.observe import run_observers
from readerlab.api.commands.score import score_thresholds
from readerlab.api.sources import is_study, load_dataset, single, study_dataset, under_protocol
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_file
from readerlab.core.types import PathLike
from readerlab.core.workers import Workers
from readerlab.report.contents import ReportContents
from readerlab.report.page import write_page
from readerlab.study.folder import Study, open_study
from readerlab.study.tables.reading import table_paths

if TYPE_CHECKING:
    from readerlab.api.sources import Source
    from readerlab.protocols.loading import ProtocolLike

_FEWEST_TO_FIT = 50


def report(
    source: Source,
    out: PathLike | None = None,
    *,
    protocol: ProtocolLike | None = None,
    columns: Mapping[str, str] | None = None,
    method: str = "jackknife",
    workers: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Write one offline HTML page on a study or a table, first running any observers that have no current results.

    Its figures and tables also go into a folder of the same name beside it.
    """
    source = single(source)
    inputs = [] if is_study(source) or isinstance(source, pd.DataFrame) else table_paths(source)
    study: Study | None
    if is_study(source):
        study = under_protocol(open_study(source), protocol)
        path = _page_path(out or study.path / "report.html")
        run_observers(study, Workers(workers, scheduler))
        dataset, title, description = (
            study_dataset(study),
            study.protocol.common.name,
            study.protocol.common.description,
        )
    else:
        path = _page_path(out or "report.html")
        study = None
        dataset, description = load_dataset(source, protocol, columns), ""
        title = Path(source).stem if isinstance(source, str | Path) else "Reader study"
    counts = dataset.table.shape == "counts"
    scores = score_thresholds(dataset, study) if counts else score_dataset(dataset, method=method)
    contents = ReportContents(dataset, study, scores, method.lower(), _fits(dataset, study, scores.notes))
    write_page(contents, title, description, path, inputs)
    return path


def _page_path(out: PathLike) -> Path:
    if (path := Path(out)).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html.")
    return claim_file(path, signed=True)


def _fits(dataset: Dataset, study: Study | None, notes: list[str]) -> FitResults | None:
    frame = dataset.table.frame
    if not study:
        with suppress(InputError):  # Most tables have neither repeats nor features.
            return fit_table(dataset.table)
    elif "correct" in frame and (frame["reader_kind"] != "observer").sum() >= _FEWEST_TO_FIT:
        try:
            return fit(study, save=False)
        except InputError as reason:
            notes.append(f"No observer was fitted to the readers: {reason}")
    return None
