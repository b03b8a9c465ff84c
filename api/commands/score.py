"""`score`: every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.measures.catalogue import THRESHOLD
from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.options import Fractions, ScoringOptions
from readerlab.analysis.psychometrics import psychometric_fits, threshold_results, with_thresholds
from readerlab.analysis.results import ALL_MEASURES, Results, measure_names
from readerlab.analysis.scoring import score_dataset
from readerlab.api.sources import Source, input_paths, load_dataset, named_study
from readerlab.core.disk import write_whole
from readerlab.core.errors import InputError
from readerlab.core.outputs import claim_file
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.sheets import csv_text
from readerlab.core.text import clean_name
from readerlab.core.threads import on_one_thread
from readerlab.core.types import PathLike
from readerlab.protocols.loading import ProtocolLike
from readerlab.study.folder import Study
from readerlab.study.levels import study_levels
from readerlab.study.tables.options import TableOptions, takes_table_options

_OF_PSYCHOMETRIC_FUNCTIONS = {THRESHOLD.name, "width", "lapse", "guess"}
"""Each of these names asks for all of them."""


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
    compare : str, optional
        A factor whose levels are compared, at each setting of the others.
    along : str, optional
        With `compare`, a factor such as the dose. Gives the ratio of it at which the levels score alike.
    margin : float, optional
        Adds one-sided tests that each side of a difference is not worse than the other by this much.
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
    names = measure_names(measure)
    proportions = np.ravel(threshold_at).tolist()
    if proportions:
        names.append(THRESHOLD.name)
    wants_thresholds = not _OF_PSYCHOMETRIC_FUNCTIONS.isdisjoint(names)
    if wants_thresholds and not _OF_PSYCHOMETRIC_FUNCTIONS.issuperset(set(names) - {ALL_MEASURES}):
        raise InputError(f"Ask for {THRESHOLD.name} on its own.")
    curves_path = claim_file(curves, inputs=input_paths(source, protocol)) if curves else None

    options = ScoringOptions(cutoff, specificity, sensitivity, match_radius, rating, fixed_readers)
    dataset = load_dataset(source, protocol, **table_options).with_options(options)
    if reference is not None and compare is None and _names_a_reader(dataset, reference):
        dataset, reference = replace(dataset, table=dataset.table.with_algorithms([reference])), None
    usual_measures = set(names) <= {ALL_MEASURES}
    if wants_thresholds or (dataset.table.holds_totals and usual_measures):
        if compare or along or margin:
            raise InputError(
                "Thresholds take no --compare, --along or --margin. They are compared between every two conditions, "
                "or with the one that --reference names."
            )
        results = score_thresholds(dataset, named_study(source, protocol), proportions, reference)
    else:
        results = score_dataset(dataset, names, method, reference, margin, prevalence, compare, along)
        if dataset.table.staircase and usual_measures:
            results = with_thresholds(results, dataset, reference if compare is None else None)
    if curves_path:
        points = _curve_points(dataset)
        if points.empty:
            raise InputError("There are no curves to write: a curve needs a rating of each image.")
        write_whole(curves_path, csv_text(points))
    return results


def _names_a_reader(dataset: Dataset, reference: str) -> bool:
    """A table's reader with whom the others are to be compared is an algorithm in all but name."""
    frame, name = dataset.table.frame, clean_name(reference)
    return not dataset.conditions and (frame["reader"] == name).any() and not (frame["condition"] == name).any()


def score_thresholds(
    dataset: Dataset, study: Study | None, proportions: Sequence[float] = (), reference: str | None = None
) -> Results:
    """Each reader's psychometric function. A study's signal levels come from its conditions."""
    frame = dataset.table.frame
    if study:
        frame = study_levels(study, frame)
    return threshold_results(dataset, psychometric_fits(frame), proportions, reference)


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
