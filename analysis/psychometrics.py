"""Thresholds for each reader, from a table's `level` column or a study's amplitudes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference import threshold_rows
from readerlab.analysis.inference.means import with_reader_means
from readerlab.analysis.inference.thresholds import (
    threshold_score,
)
from readerlab.analysis.measures.catalogue import THRESHOLD
from readerlab.analysis.measures.psychometric import FEWEST_LEVELS, YES_NO, PsychometricFit, Threshold, fit_curve
from readerlab.analysis.results import Results, Row
from readerlab.analysis.table import averaged_kind
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import clean_name, listed
from readerlab.core.types import Array

PARAMETERS = (THRESHOLD.name, "width", "lapse", "guess")
"""Those of a psychometric function."""
_MOST_LISTED = 4


class CurveKey(NamedTuple):
    """Whose psychometric function it is, and for what signal. `size` is NaN where none is given."""

    condition: str
    size: float
    reader: str
    reader_kind: str


@dataclass(frozen=True, repr=False, kw_only=True)
class FittedCurve(PsychometricFit):
    """A function with the `trials` that it was fitted to, as `threshold_score` takes them."""

    trials: pd.DataFrame


Fits = dict[CurveKey, FittedCurve]


def is_psychometric(measure: str) -> bool:
    """Whether a measure is read from a psychometric function, as `width` and `threshold_80` are."""
    return measure in PARAMETERS or measure.startswith(f"{THRESHOLD.name}_")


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
    frame = frame.assign(unit=_units(frame))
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
        fit = fit_curve(trials[level], trials[n_correct], trials["n_trials"], alternatives)
        trials = trials[[level, n_correct, "n_trials", "unit"]].rename(columns={level: "level", n_correct: "n_correct"})
        fits[key] = FittedCurve(**vars(fit), trials=trials)
    return fits


def _units(frame: pd.DataFrame) -> Array:
    """A number for each row's patient, or else its case. Totals and adaptive trials have neither, so each is alone."""
    numbers = np.arange(len(frame))
    for tier, column in enumerate(["case", "patient"], start=1):
        if column in frame:
            codes, _ = pd.factorize(frame[column])
            numbers = np.where(codes < 0, numbers, tier * len(frame) + codes)
    return numbers


def shown_fits(fits: Fits) -> Fits:
    """Those of the models and of the readers in the mean."""
    kinds = ("observer", averaged_kind(key.reader_kind for key in fits))
    return {key: fit for key, fit in fits.items() if key.reader_kind in kinds}


def threshold_results(
    dataset: Dataset, fits: Fits, proportions: Sequence[float] = (), reference: str | None = None
) -> Results:
    """Threshold, width and lapse rate, and the level at each of some proportions, named as in `threshold_80`.

    Rows carry the signal's `size`, which makes a contrast-detail curve. Thresholds are compared between every two
    conditions, or with the `reference`.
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
    if any(key.reader_kind == "simulated" for key in shown):
        notes.append("The readers are simulated.")
    left_out = _unfinished_curves(dataset, shown)
    if left_out:
        notes += dataset.panel.left_out_notes()

    labels = _labels(fits)
    if reference is not None:
        reference = _checked_label(reference, labels)
    thresholds = {key: _thresholds(fit, proportions) for key, fit in shown.items() if not fit.below_chance}
    rows = []
    scores: threshold_rows.Scores = {}
    for key, fit in shown.items():
        own_rows = _rows(labels[key], key, fit, proportions, thresholds.get(key, {}))
        if key in left_out:
            rows += [row | {"in_mean": False} for row in own_rows]
            continue
        rows += own_rows
        model = key.reader if key.reader_kind == "observer" else None
        for measure, threshold in thresholds.get(key, {}).items():
            score = threshold_score(key.reader, threshold, fit, fit.trials)
            scores.setdefault((measure, model), {}).setdefault(labels[key], []).append(score)
    notes += _out_of_range_notes(shown, labels, thresholds)
    notes += threshold_rows.limit_notes(scores)

    fixed_readers = dataset.options.fixed_readers
    rows = with_reader_means(rows, notes, average=partial(threshold_rows.mean_over_readers, scores, fixed_readers))
    rows = [row | threshold_rows.limit_of(scores, row, fixed_readers) for row in rows]
    differences = threshold_rows.between_conditions(scores, reference, fixed_readers)
    differences += threshold_rows.from_models(scores, fixed_readers)
    notes += threshold_rows.left_out_notes(differences)
    results = Results.of(rows, differences, notes)
    results.headline = [_measure_at(proportions[0]) if proportions else THRESHOLD.name]
    return results


def _thresholds(fit: PsychometricFit, proportions: Sequence[float]) -> dict[str, Threshold]:
    """By measure, whether or not they lie among the levels tried."""
    name = THRESHOLD.name
    halfway = Threshold(fit.estimates[name], fit.sds[name], *fit.intervals[name])
    return {name: halfway} | {_measure_at(proportion): fit.threshold_at(proportion) for proportion in proportions}


def _measure_at(proportion: float) -> str:
    return f"{THRESHOLD.name}_{100 * proportion:.4g}"


def _labels(fits: Fits) -> dict[CurveKey, str]:
    """Each curve's condition, with its size where the condition has several."""
    sizes = {(key.condition, key.size) for key in fits if not np.isnan(key.size)}
    sizes_in_condition = Counter(condition for condition, _ in sizes)
    return {
        key: f"{key.condition}, size={key.size:g}" if sizes_in_condition[key.condition] > 1 else key.condition
        for key in fits
    }


def _checked_label(name: str, labels: dict[CurveKey, str]) -> str:
    for spelling in (name, clean_name(name)):
        if spelling in labels.values():
            return spelling
    raise unknown("condition", name, dict.fromkeys(labels.values()))


def _out_of_range_notes(
    fits: Fits, labels: dict[CurveKey, str], thresholds: dict[CurveKey, dict[str, Threshold]]
) -> list[str]:
    """Whose thresholds are blank, and what would measure them."""
    has_conditions = len(set(labels.values())) > 1
    curves: dict[tuple[str, str], list[str]] = {}
    for key, by_measure in thresholds.items():
        name = f"{key.reader} in {labels[key]}" if has_conditions else key.reader
        for measure, threshold in by_measure.items():
            if reason := _why_out_of_range(threshold.estimate, fits[key].levels):
                curves.setdefault((measure, reason), []).append(name)
    notes = []
    for (measure, reason), names in curves.items():
        what, _, percent = measure.partition("_")
        at = f" at {percent}%" if percent else ""
        whose = f" of {listed(names, _MOST_LISTED)}" if len(fits) > 1 else ""
        notes.append(f"The {what}{at}{whose} {reason}")
    return notes


def _why_out_of_range(level: float, levels_tried: Array) -> str | None:
    if level == np.inf:
        return "is not reached, as lapses keep the fitted function below that. Ask for a lower proportion."
    if level == -np.inf:
        return "is not reached, as guesses keep the fitted function above that. Ask for a higher proportion."
    if level > levels_tried[-1]:
        return "lies above the levels tried. Add stronger signals to measure it."
    if level < levels_tried[0]:
        return "lies below the levels tried. Add weaker signals to measure it."
    return None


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


def _rows(
    label: str, key: CurveKey, fit: PsychometricFit, proportions: Sequence[float], thresholds: dict[str, Threshold]
) -> list[Row]:
    """A row for each proportion and each parameter, left blank where the fit can't be trusted."""
    who = {"condition": label, "reader": key.reader, "kind": key.reader_kind, "readers": 1, "size": key.size}
    rows = []
    for proportion in proportions:
        threshold = thresholds.get(_measure_at(proportion))
        row = who | {"measure": _measure_at(proportion), "proportion": proportion}
        if threshold and fit.levels[0] <= threshold.estimate <= fit.levels[-1]:
            row |= {"estimate": threshold.estimate, "se": threshold.sd, "low": threshold.low, "high": threshold.high}
        rows.append(row)
    for name in fit.estimates:
        row = who | {"measure": name}
        if fit.bracketed and not fit.below_chance:
            low, high = fit.intervals[name]
            row |= {"estimate": fit.estimates[name], "se": fit.sds[name], "low": low, "high": high}
        rows.append(row)
    return rows


def with_staircase_thresholds(scores: Results, dataset: Dataset, reference: str | None) -> Results:
    """A staircase's scores after its thresholds, since it steers every reader to the same proportion correct."""
    fits = psychometric_fits(dataset.table.frame)
    if not fits:
        return scores
    has_curve = reference in _labels(fits).values()
    thresholds = threshold_results(dataset, fits, reference=reference if has_curve else None)
    joined = joined_with_thresholds(scores, thresholds)
    joined.notes.append("A staircase keeps the proportion correct near its target, so judge by the threshold.")
    return joined


def joined_with_thresholds(scores: Results, thresholds: Results) -> Results:
    """Both sets of results as one, which ranks by the threshold."""
    return replace(
        scores,
        results=pd.concat([thresholds.results, scores.results], ignore_index=True),
        differences=pd.concat([thresholds.differences, scores.differences], ignore_index=True),
        notes=list(dict.fromkeys([*thresholds.notes, *scores.notes])),
        headline=[*scores.headline, *thresholds.headline],
    )
