"""Thresholds for each reader, from a table's `level` column or a study's amplitudes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.means import with_reader_means
from readerlab.analysis.measures.psychometric import FEWEST_LEVELS, YES_NO, PsychometricFit, fit_curve
from readerlab.analysis.results import Results
from readerlab.analysis.table import averaged_kind
from readerlab.core.errors import InputError
from readerlab.core.text import listed


class CurveKey(NamedTuple):
    """Whose psychometric function it is, and for what signal. `size` is NaN where none is given."""

    condition: str
    size: float
    reader: str
    reader_kind: str


Fits = dict[CurveKey, PsychometricFit]


def psychometric_fits(frame: pd.DataFrame) -> Fits:
    """A fit wherever a reader made forced choices, or said yes or no, at three or more levels."""
    fits = _fits(frame)
    # Totals don't show their task. A fitted lower limit suits yes/no answers and any number of alternatives.
    if "n_correct" in frame and "alternatives" not in frame and all(fit.below_chance for fit in fits.values()):
        return _fits(frame.assign(alternatives=YES_NO))
    return fits


def _fits(frame: pd.DataFrame) -> Fits:
    level = "level" if "level" in frame else "true_amplitude"
    n_correct = "correct" if "correct" in frame else "n_correct"
    if level not in frame or n_correct not in frame:
        return {}
    defaults = {"size": np.nan, "reader_kind": "human", "n_trials": 1, "alternatives": 2}
    frame = frame.assign(**{name: value for name, value in defaults.items() if name not in frame})
    fits = {}
    for names, trials in frame.groupby(list(CurveKey._fields), observed=True, sort=False, dropna=False):
        key = CurveKey(*names)
        if trials[level].nunique() < FEWEST_LEVELS:
            continue
        blank = trials[[level, n_correct]].isna().any(axis=1)
        if blank.any():
            raise InputError(
                f"Row {trials.index[blank][0]}: {level} or {n_correct} is blank. Fill it in, or remove the row."
            )
        if trials["alternatives"].nunique() > 1:
            raise InputError(
                f"{key.reader}'s trials in {key.condition} differ in their number of alternatives. "
                "Give each number a condition of its own."
            )
        alternatives = int(trials["alternatives"].iloc[0])
        fits[key] = fit_curve(trials[level], trials[n_correct], trials["n_trials"], alternatives)
    return fits


def shown_fits(fits: Fits) -> Fits:
    """Those of the models and of the readers in the mean."""
    kinds = ("observer", averaged_kind(key.reader_kind for key in fits))
    return {key: fit for key, fit in fits.items() if key.reader_kind in kinds}


def threshold_results(dataset: Dataset, fits: Fits, proportions: Sequence[float] = ()) -> Results:
    """Threshold, width and lapse rate, and the level at each of some proportions, named as in `threshold_80`.

    Rows carry the signal's `size`, which makes a contrast-detail curve.
    """
    if not fits:
        needs = (
            "A threshold needs forced choices at three or more signal levels: "
            "a 'level' column of numbers, or a study's amplitudes."
        )
        raise InputError(" ".join([needs, *dataset.table.notes]))
    shown = shown_fits(fits)
    notes = [*dataset.table.notes, *_below_chance_notes(dataset, shown)]
    if any(fit.yes_no for fit in fits.values()):
        notes += _yes_no_notes(dataset)
    if outside := sum(not fit.bracketed for fit in fits.values()):
        notes.append(f"For {outside} of {len(fits)} curves, the threshold lies outside the levels tried.")
    if any(key.reader_kind == "simulated" for key in shown):
        notes.append("The readers are simulated.")
    left_out = _unfinished_curves(dataset, shown)
    if left_out:
        notes += dataset.panel.left_out_notes()

    sizes = {(key.condition, key.size) for key in fits if not np.isnan(key.size)}
    sizes_in_condition = Counter(condition for condition, _ in sizes)
    rows = []
    for key, fit in shown.items():
        label = f"{key.condition}, size={key.size:g}" if sizes_in_condition[key.condition] > 1 else key.condition
        for row in _rows(label, key, fit, proportions):
            if key in left_out:
                row["in_mean"] = False
            rows.append(row)
    return Results.of(with_reader_means(rows, notes), [], notes)


def _yes_no_notes(dataset: Dataset) -> list[str]:
    notes = ["The threshold is halfway between the fitted lower limit, which is called guess, and the ceiling."]
    if "alternatives" not in dataset.table.frame:
        notes.insert(
            0,
            "The weakest levels fall far below chance for two alternatives, so the counts are taken as those of a "
            "yes/no task. If they are forced choices, say among how many, as in --column alternatives=4.",
        )
    return notes


def _below_chance_notes(dataset: Dataset, fits: Fits) -> list[str]:
    readers = [key.reader for key, fit in fits.items() if fit.below_chance]
    if not readers:
        return []
    whose = f" for {listed(dict.fromkeys(readers))}" if len(fits) > 1 else ""
    reason = (
        f"There is no threshold{whose} where the weakest levels fall far below chance. If a table's choices had more "
        "alternatives, say how many, as in --column alternatives=4. For a yes/no task, add --yes-no."
    )
    # Trials have other measures, which a report must still be able to show.
    if dataset.table.holds_totals and len(readers) == len(fits):
        raise InputError(reason)
    return [reason]


def _unfinished_curves(dataset: Dataset, fits: Fits) -> list[CurveKey]:
    """The curves of readers who have answered too little to be in a mean, wherever others have such a curve."""
    if dataset.table.holds_totals:
        return []
    unfinished = dataset.panel.shortfalls
    finished = {key.condition for key in fits if key.reader not in unfinished and key.reader_kind != "observer"}
    return [key for key in fits if key.reader in unfinished and key.condition in finished]


def _rows(label: str, key: CurveKey, fit: PsychometricFit, proportions: Sequence[float]) -> list[dict[str, Any]]:
    """A row for each proportion and each parameter, left blank where the fit can't be trusted."""
    who = {"condition": label, "reader": key.reader, "kind": key.reader_kind, "size": key.size}
    rows = []
    for proportion in proportions:
        threshold = fit.threshold_at(proportion)
        row = who | {"measure": f"threshold_{100 * proportion:.4g}", "proportion": proportion}
        if fit.levels[0] <= threshold.estimate <= fit.levels[-1] and not fit.below_chance:
            row |= {"estimate": threshold.estimate, "se": threshold.sd, "low": threshold.low, "high": threshold.high}
        rows.append(row)
    for name in fit.estimates:
        row = who | {"measure": name}
        if fit.bracketed and not fit.below_chance:
            low, high = fit.intervals[name]
            row |= {"estimate": fit.estimates[name], "se": fit.sds[name], "low": low, "high": high}
        rows.append(row)
    return rows


def with_thresholds(scores: Results, dataset: Dataset) -> Results:
    """A staircase's scores after its thresholds, since it steers every reader to the same proportion correct."""
    fits = psychometric_fits(dataset.table.frame)
    if not fits:
        return scores
    thresholds = threshold_results(dataset, fits)
    note = "A staircase keeps the proportion correct near its target, so judge by the threshold."
    return replace(
        scores,
        results=pd.concat([thresholds.results, scores.results], ignore_index=True),
        notes=list(dict.fromkeys([*thresholds.notes, *scores.notes, note])),
        headline=[*scores.headline, "threshold"],
    )
