"""`score`: every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.psychometrics import psychometric_fits, threshold_results
from readerlab.analysis.results import Results
from readerlab.analysis.scoring import score_dataset
from readerlab.api.sources import Source, input_paths, load_dataset, named_study
from readerlab.core.disk import write_whole
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_file
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.sheets import csv_text
from readerlab.core.types import PathLike
from readerlab.protocols.loading import ProtocolLike
from readerlab.study.folder import Study
from readerlab.study.levels import study_levels

THRESHOLD = "threshold"
"""Asks for psychometric functions, which are fitted across signal levels and so are scored apart."""


@takes_plugins
def score(
    source: Source,
    *,
    protocol: ProtocolLike | None = None,
    measure: str | Sequence[str] = (),
    method: str = "jackknife",
    columns: Mapping[str, str] | None = None,
    reference: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
    curves: PathLike | None = None,
    plugins: Plugins | None = None,
) -> Results:
    """Estimate figures of merit, with intervals over readers and cases, and compare conditions and models.

    Parameters
    ----------
    source : Study, path, list of paths or DataFrame
        A study, or tables of trials, ratings or counts. A folder or a pattern stands for the tables in it.
    protocol : path, dict or Protocol, optional
        Gives a table its costs. For a study, its `costs` and `observers` replace the study's, if it states them.
    measure : str or list of str, optional
        Any of "pc", "auc", "dprime", "lroc", "eroc", "penalty", "area", "common_area", "risk", "bias", "rmse" and
        "efficiency", or "threshold" on its own. By default, all that the responses allow.
    method : {"jackknife", "delong", "ustat"}, default="jackknife"
        How the variance over cases is estimated. The first two feed an Obuchowski-Rockette analysis, and the last
        is iMRMC's.
    columns : dict, optional
        readerlab's names for a table's own columns, as in ``{"reader": "observer"}``. ``{"site": "ignore"}`` leaves
        a column out.
    reference : str, optional
        A condition with which to compare every other. By default, every pair of conditions is compared.
    margin : float, optional
        Adds one-sided tests that each side of a difference is not worse than the other by this much.
    prevalence : float, default=0.5
        The share of images with a signal, for "risk".
    curves : path, optional
        A new CSV file, to which the points of every curve are written.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Results
        The tables `results` and `differences`, and `notes` on them.

    Raises
    ------
    InputError
        If the source can't be read, or the responses can't give a measure that was named, or any at all.

    Examples
    --------
    >>> table = pd.DataFrame({"reader": "A", "case": range(8), "correct": [1, 1, 0, 1, 1, 1, 0, 1]})
    >>> row = score(table).get("pc")
    >>> print(f"{row.estimate:.2f} ({row.low:.2f} to {row.high:.2f})")
    0.75 (0.33 to 0.95)
    """
    listed = measure if isinstance(measure, str) else ",".join(measure)
    names = [name.strip().lower() for name in listed.split(",") if name.strip()]
    if THRESHOLD in names and len(names) > 1:
        raise InputError(f"Ask for {THRESHOLD} on its own.")
    curves_path = claim_file(curves, inputs=input_paths(source, protocol)) if curves else None

    dataset = load_dataset(source, protocol, columns)
    if THRESHOLD in names or (dataset.table.shape == "counts" and not names):
        results = score_thresholds(dataset, named_study(source, protocol))
    else:
        results = score_dataset(dataset, names, method, reference, margin, prevalence)
    if curves_path:
        points = _curve_points(dataset)
        if points.empty:
            raise InputError("There are no curves to write: a curve needs a rating of each image.")
        write_whole(curves_path, csv_text(points))
    return results


def score_thresholds(dataset: Dataset, study: Study | None) -> Results:
    """Each reader's psychometric function. A study's signal levels come from its conditions."""
    frame = dataset.table.frame
    if study:
        frame = study_levels(study, frame)
    return threshold_results(dataset, psychometric_fits(frame))


@takes_plugins
def curves(
    source: Source,
    *,
    protocol: ProtocolLike | None = None,
    columns: Mapping[str, str] | None = None,
    plugins: Plugins | None = None,
) -> pd.DataFrame:
    """Find the points of the curves of every reader and model who rated the images.

    Parameters
    ----------
    source : Study, path, list of paths or DataFrame
        A study, or tables of trials or ratings.
    protocol : path, dict or Protocol, optional
        Gives a table its costs. For a study, its `costs` and `observers` replace the study's, if it states them.
    columns : dict, optional
        readerlab's names for a table's own columns, as in ``{"reader": "observer"}``. ``{"site": "ignore"}`` leaves
        a column out.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    DataFrame
        A row for each point, with its `curve`, `condition`, `reader`, `kind` of reader, `x` and `y`. The curves are
        "roc", "lroc", "eroc", "rb_eroc", and "risk" against prevalence, as far as the responses allow.

    Examples
    --------
    >>> table = pd.DataFrame({"reader": "A", "case": range(4), "truth": [0, 0, 1, 1], "score": [1, 3, 2, 4]})
    >>> curves(table).query("curve == 'roc'").y.tolist()
    [0.0, 0.5, 0.5, 1.0, 1.0]
    """
    return _curve_points(load_dataset(source, protocol, columns))


def _curve_points(dataset: Dataset) -> pd.DataFrame:
    return curve_table(dataset.cells, ScoringRules(dataset.costs))
