"""`report`: run the observers, score and fit, then write the page with its figures and tables."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Unpack

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.options import Fractions, ScoringOptions
from readerlab.analysis.table import Table
from readerlab.api.commands.fit import fit_options, fit_study, fit_table
from readerlab.api.fitting.tables import has_random_pairs, is_from_study, table_on_study, with_truth
from readerlab.api.observer_runs import run_observers
from readerlab.api.scoring_request import ScoringRequest
from readerlab.api.sources import Source, input_paths, load_dataset, named_study, single
from readerlab.api.study_dataset import study_dataset
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.outputs import is_study_folder
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.threads import on_one_thread
from readerlab.core.types import PathLike
from readerlab.core.workers import Workers
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.simulated import observers_to_fit
from readerlab.report.contents import ReportContents
from readerlab.report.page import ReportDestination, write_report
from readerlab.study.exclusions import counted_readers
from readerlab.study.folder import Study
from readerlab.study.tables.options import TableOptions, refuse_table_options, takes_table_options
from readerlab.study.tables.reading import TableLike

_PAGE = "report.html"
_FEWEST_TO_FIT = 50
"""Choices, below which a fit says too little to be worth its room."""


@on_one_thread
@takes_plugins
@takes_table_options
def report(
    source: Source,
    out: PathLike | None = None,
    *,
    trials: TableLike | None = None,
    protocol: ProtocolLike | None = None,
    measure: str | Sequence[str] = (),
    method: str = "jackknife",
    cutoff: float | str | None = None,
    specificity: Fractions | None = None,
    sensitivity: Fractions | None = None,
    match_radius: float | str | None = None,
    rating: str | None = None,
    fixed_readers: bool = False,
    compare: str | None = None,
    along: str | None = None,
    reference: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
    threshold_at: float | Sequence[float] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    plugins: Plugins | None = None,
    **table_options: Unpack[TableOptions],
) -> Path:
    """Write one offline HTML page on a study or a table: scores, figures, fitted observers and a methods text.

    Any of a study's observers that have no current results are run first. One that can't run is named in the page,
    and stops nothing. The page's figures and tables also go into a folder beside it, with the page's name.

    Parameters
    ----------
    source : Study, path, list of paths or DataFrame
        A study or its folder, or tables of responses.
    out : path, optional
        The page, whose name must end in .html. An earlier report is replaced, but no other file is. The default is
        report.html in the study's folder, or for a table in the current one.
    trials : path, list of paths or DataFrame, optional
        Forced choices on the study's images, to report in place of its own readers. `case` is the number of the
        study's trial, from 1. A table with just a `pc` or a `dprime` for each condition is fitted, and not scored.
    protocol : path, dict or Protocol, optional
        Gives a table its costs. For a study, its costs and observers are used in place of the study's.
    measure : str or sequence of str, optional
        Measures to open the report with, in place of those that suit the task. The first one ranks.
    method : {"jackknife", "delong", "ustat"}
        How the variance over cases is estimated, as in `score`.
    cutoff, specificity, sensitivity, match_radius, rating, fixed_readers : optional
        What is scored, as in `score`.
    compare, along, reference : str, optional
        As in `score`. Without them, where a factor is named "dose", the dose saved by each other factor is shown.
    margin : float, optional
        Also test non-inferiority with this margin, as in `score`.
    prevalence : float, default=0.5
        The share of images with a signal, for "risk".
    threshold_at : float or list of float, optional
        Opens the report with the signal level at each of these proportions, as in `score`.
    workers : int, optional
        The number of local processes that run observers. The default is one for each core.
    scheduler : str, optional
        The address of a Dask cluster to run observers on.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.
    **table_options
        How to read a table, or with a study `trials`: `columns`, `factors` and the other keys of `TableOptions`.

    Returns
    -------
    pathlib.Path
        The page.

    Raises
    ------
    InputError
        If there is nothing to report, or if the page would replace an input or a file of the user's.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"reader": "A", "case": range(8), "correct": [1, 1, 0, 1, 1, 1, 0, 1]})
    >>> page = report(table, "pilot.html")
    >>> "proportion correct was 0.75" in page.read_text(encoding="utf-8")
    True
    >>> sorted(path.name for path in page.with_suffix("").glob("*.csv"))
    ['scores-long.csv', 'scores.csv', 'summary-points.csv']
    """
    options = ScoringOptions(cutoff, specificity, sensitivity, match_radius, rating, fixed_readers)
    request = ScoringRequest(
        measure=measure,
        method=method,
        reference=reference,
        compare=compare,
        along=along,
        margin=margin,
        prevalence=prevalence,
        threshold_at=threshold_at,
    )
    study = named_study(source, protocol)
    if out:
        _refuse_page_of_another_study(Path(out), study)
    if study:
        if trials is None:
            refuse_table_options(table_options, "this is a study. Give the table with --trials")
        if study.read_only and out is None:
            raise InputError(f"{study.path} can't be written to. Name a page somewhere else with --out.")
        inputs = input_paths(study if trials is None else trials, protocol)
        destination = ReportDestination.claim(out or study.path / _PAGE, inputs)
        contents = _study_contents(study, trials, table_options, options, request, Workers(workers, scheduler))
    else:
        if trials is not None:
            raise InputError("--trials holds responses to a study's images, so the first argument must be that study.")
        destination = ReportDestination.claim(out or _PAGE, input_paths(source, protocol))
        contents = _table_contents(source, protocol, table_options, options, request)
    if contents.cells:
        contents.dose_saved = request.doses_saved(contents.dataset)
    write_report(contents, destination)
    return destination.page


def _refuse_page_of_another_study(out: Path, study: Study | None) -> None:
    folder = out.absolute().parent
    if out.name.lower() == _PAGE and is_study_folder(folder) and not (study and folder.samefile(study.path)):
        raise InputError(f"{out} would pass for the report of the study in that folder. Choose another name.")


def _table_contents(
    source: Source,
    protocol: ProtocolLike | None,
    table_options: TableOptions,
    options: ScoringOptions,
    request: ScoringRequest,
) -> ReportContents:
    request, dataset = request.applied_to(load_dataset(source, protocol, **table_options).with_options(options))
    scores = request.scores_for_report(dataset, None)
    try:
        fits = fit_table(dataset.table)
    except InputError:  # Most tables have neither repeats nor features.
        fits = None
    source = single(source)
    title = Path(source).stem if isinstance(source, str | Path) else "Reader study"
    return ReportContents(title, dataset, scores, fits=fits)


def _study_contents(
    study: Study,
    trials: TableLike | None,
    table_options: TableOptions,
    options: ScoringOptions,
    request: ScoringRequest,
    workers: Workers,
) -> ReportContents:
    if trials is not None and not study.protocol.task.asks_choice:
        raise InputError("--trials takes forced choices, and this study has none. Report a table of ratings by itself.")
    # A faulty table is refused before the observers' slow work.
    table = None if trials is None else table_on_study(study, trials, **table_options)
    run_observers(study, workers)
    as_read = _dataset(study, table)
    dataset = as_read.with_options(options)
    scores = request.scores_for_report(dataset, study)

    common = study.protocol.common
    reader_files = counted_readers(study) if table is None else {}
    title = common.name if "name" in study.protocol.table else study.path.absolute().name
    contents = ReportContents(title, dataset, scores, common.description, study, reader_files)
    if study.exclusions:
        whole = study.with_nothing_excluded()
        if not contents.readers:  # The headline is then the observers', who may learn from the excluded images.
            run_observers(whole, workers)
        whole_table = None if trials is None else table_on_study(whole, trials, **table_options)
        whole_dataset = _dataset(whole, whole_table).with_options(options)
        contents.scores_with_nothing_excluded = request.scores_for_report(whole_dataset, whole)
    if table is not None or _has_enough_choices(dataset):
        try:
            fitting = fit_options(study, _fittable(study, contents.missing_observers))
            own_dataset = as_read if table is None else None
            contents.fits = fit_study(study, fitting, trials, table_options, save=False, own_dataset=own_dataset)
        except DamagedStudy:
            raise
        except (ValueError, ArithmeticError) as reason:  # A refusal, or data too odd for the arithmetic.
            if table is not None and _pairs_in_doubt(study, table):
                raise
            scores.notes.append(f"No observer was fitted to the readers. {reason}")
    return contents


def _dataset(study: Study, table: Table | None) -> Dataset:
    """The study's observers, with its own readers or those of a table. A table of scores has no trials to add."""
    if table is None:
        return study_dataset(study)
    if not table.holds_totals:
        return study_dataset(study, responses=with_truth(study, table))
    if not any(condition.observers for condition in study.protocol.conditions.values()):
        raise InputError(
            "A table of scores is reported beside model observers, and the protocol names none. "
            "Add some as [observers.NAME], or use `readerlab fit`."
        )
    return study_dataset(study, readers=False)


def _pairs_in_doubt(study: Study, table: Table) -> bool:
    """Whether only a good fit could show that the table's cases are the study's, as every comparison assumes."""
    if table.holds_totals:
        return False
    return has_random_pairs(study, table.frame["condition"].unique()) and not is_from_study(study, table.frame)


def _has_enough_choices(dataset: Dataset) -> bool:
    frame = dataset.table.frame
    return "correct" in frame and (frame["reader_kind"] != "observer").sum() >= _FEWEST_TO_FIT


def _fittable(study: Study, missing: Collection[str]) -> list[str]:
    """The observers to fit, without any that could not run. If that leaves none, `fit` makes its own choice."""
    wanted = observers_to_fit(study.protocol, study.protocol.common.fit.observers)
    return [name for name in wanted if name not in missing]
