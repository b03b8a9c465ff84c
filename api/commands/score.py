"""`score`: every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.options import Fractions, ScoringOptions
from readerlab.analysis.results import Results
from readerlab.api.scoring_request import ScoringRequest
from readerlab.api.sources import Source, input_paths, load_dataset, named_study
from readerlab.core.disk import write_whole
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_file
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.sheets import csv_text
from readerlab.core.threads import on_one_thread
from readerlab.core.types import PathLike
from readerlab.protocols.loading import ProtocolLike
from readerlab.study.tables.options import TableOptions, takes_table_options


@on_one_thread
@takes_plugins
@takes_table_options
def score(
    source: Source,
    *,
    protocol: ProtocolLike | None = None,
    measure: str | Sequence[str] = (),
    method: str = "jackknife",
    reference: str | None = None,
    compare: str | None = None,
    along: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
    cutoff: float | str | None = None,
    specificity: Fractions | None = None,
    sensitivity: Fractions | None = None,
    match_radius: float | str | None = None,
    rating: str | None = None,
    fixed_readers: bool = False,
    threshold_at: float | Sequence[float] = (),
    curves: PathLike | None = None,
    plugins: Plugins | None = None,
    **table_options: Unpack[TableOptions],
) -> Results:
    """Estimate figures of merit, with intervals over readers and cases, and compare conditions and models.

    Parameters
    ----------
    source : Study, path, list of paths or DataFrame
        A study, or tables of trials, ratings, marks or counts. A folder or a pattern stands for the tables in it.
    protocol : path, dict or Protocol, optional
        Gives a table its costs. For a study, its `costs` and `observers` replace the study's, if it states them.
    measure : str or list of str, optional
        Such as "pc", "auc", "sensitivity", "partial_auc", "binormal_auc", "wafroc", "common_area" or "rmse", or
        "threshold" on its own. The manual's page on scoring lists them all. By default, the usual ones that apply.
    method : {"jackknife", "delong", "ustat"}, default="jackknife"
        How the variance over cases is estimated. The first two feed an Obuchowski-Rockette analysis, and the last
        is iMRMC's.
    reference : str, optional
        A condition with which to compare every other, or with `compare` a level. By default, every pair is compared.
        A table's reader can be named instead, and is then treated as one of `algorithms`.
    compare : str, optional
        A factor whose levels are compared, at each setting of the others.
    along : str, optional
        With `compare`, a factor such as the dose. Gives the ratio of it at which the levels score alike.
    margin : float, optional
        Adds one-sided tests that each side of a difference is not worse than the other by this much. It is in the
        units of the measure that ranks, which is the first that is named. If that runs from 0 to 1, the others that
        do are tested too.
    prevalence : float, default=0.5
        The share of images with a signal, for "risk".
    cutoff : float or str, optional
        The lowest rating that is a positive call, for "sensitivity" and "specificity". Yes/no calls need none. In
        free response, lower marks are left out of the measures that count marks.
    specificity, sensitivity : float or pair of float, optional
        Where the ROC curve is read for "sensitivity_at_specificity" or "specificity_at_sensitivity". A partial area
        goes from there to 1, or between a pair. By default it covers specificities from 0.8 to 1.
    match_radius : float or str, optional
        How near to a lesion's centre a mark must be, in pixel widths or as in ``"2.5 mm"``. By default it is the
        protocol's, or else the lesion's own radius.
    rating : str, optional
        An ordinal question whose answers are scored as the ratings.
    fixed_readers : bool, default=False
        Whether the results are about these readers alone, so that only the cases are a sample.
    threshold_at : float or list of float, optional
        Fits psychometric functions, and also gives the signal level at each of these proportions, such as 0.8.
    curves : path, optional
        A new CSV file, to which the points of every curve are written.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.
    **table_options
        How to read a table: `columns`, `factors`, `algorithms` and the other keys of `TableOptions`.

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
    curves_path = claim_file(curves, inputs=input_paths(source, protocol)) if curves else None

    options = ScoringOptions(cutoff, specificity, sensitivity, match_radius, rating, fixed_readers)
    request, dataset = request.applied_to(load_dataset(source, protocol, **table_options).with_options(options))
    study = named_study(source, protocol) if request.wants_thresholds else None
    results = request.scores(dataset, study)
    if curves_path:
        points = _curve_points(dataset)
        if points.empty:
            raise InputError("There are no curves to write: a curve needs a rating of each image.")
        write_whole(curves_path, csv_text(points))
    return results


@on_one_thread
@takes_plugins
@takes_table_options
def curves(
    source: Source,
    *,
    protocol: ProtocolLike | None = None,
    match_radius: float | str | None = None,
    rating: str | None = None,
    plugins: Plugins | None = None,
    **table_options: Unpack[TableOptions],
) -> pd.DataFrame:
    """Find the points of the curves of every reader and model who rated the images.

    Parameters
    ----------
    source : Study, path, list of paths or DataFrame
        A study, or tables of trials, ratings or marks.
    protocol : path, dict or Protocol, optional
        Gives a table its costs. For a study, its `costs` and `observers` replace the study's, if it states them.
    match_radius : float or str, optional
        How near to a lesion's centre a mark must be, as in `score`.
    rating : str, optional
        An ordinal question whose answers are taken as the ratings.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.
    **table_options
        How to read a table: `columns`, `factors`, `algorithms` and the other keys of `TableOptions`.

    Returns
    -------
    DataFrame
        A row for each point, with its `curve`, `condition`, `reader`, `kind` of reader, `x` and `y`. The curves are
        "roc", "binormal_roc", "lroc", "eroc", "rb_eroc", and "risk" against prevalence, as far as the responses allow.
        Free response gives "froc", "wafroc", "afroc", "wafroc1", "afroc1", "roc", and "cost" against the threshold.

    Examples
    --------
    >>> table = pd.DataFrame({"reader": "A", "case": range(4), "truth": [0, 0, 1, 1], "score": [1, 3, 2, 4]})
    >>> curves(table).query("curve == 'roc'").y.tolist()
    [0.0, 0.5, 0.5, 1.0, 1.0]
    """
    options = ScoringOptions(match_radius=match_radius, rating=rating)
    return _curve_points(load_dataset(source, protocol, **table_options).with_options(options))


def _curve_points(dataset: Dataset) -> pd.DataFrame:
    return curve_table(dataset.cells, ScoringRules(dataset.costs))
