"""Means and differences of thresholds, which allow for readers and for the cases that they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from readerlab.analysis.grouping import sum_by_key
from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.comparisons import pairs_to_compare, with_holm
from readerlab.analysis.inference.influence import Influence, ReaderScore
from readerlab.analysis.inference.obuchowski_rockette import Estimate, ReaderGroup, contrast
from readerlab.analysis.measures.psychometric import PsychometricFit, Threshold
from readerlab.analysis.results import Row


@dataclass(frozen=True)
class ThresholdScore(ReaderScore):
    """One reader's threshold in one condition."""

    beyond: int = 0
    """1 if it lies above the levels tried, and -1 if below. Its `value` is then the nearest of those levels."""


Thresholds = Mapping[str, Sequence[ThresholdScore]]
"""By condition, the thresholds of the readers in the mean, or of one model."""


def threshold_score(reader: str, threshold: Threshold, fit: PsychometricFit, trials: pd.DataFrame) -> ThresholdScore:
    """A threshold, with its standard error shared out among the cases.

    `trials` has the columns `level`, `n_correct` and `n_trials`, and in `unit` a number for each case or patient.
    One that is out of range is kept as a limit, since leaving out the worst readers would flatter their condition.
    """
    nearest = float(np.clip(threshold.estimate, fit.levels[0], fit.levels[-1]))
    beyond = int(np.sign(threshold.estimate - nearest))
    se = threshold.sd
    if beyond:  # The limit is in doubt only as far as the threshold's own interval reaches back among the levels.
        reach = nearest - threshold.low if beyond > 0 else threshold.high - nearest
        se = float(np.clip(reach, 0, np.ptp(fit.levels))) / intervals.Z
    shares = np.zeros(len(trials))
    if se:
        shares = se * fit.error_shares(nearest, *trials[["level", "n_correct", "n_trials"]].to_numpy(float).T)
    units, _, sums = sum_by_key(trials["unit"].to_numpy(), shares)
    # A row of totals stands for that many independent trials.
    count = int(trials.groupby("unit")["n_trials"].max().sum())
    return ThresholdScore(reader, nearest, Influence(units, sums), units, count, beyond=beyond)


def mean_threshold(scores: Sequence[ThresholdScore], fixed_readers: bool) -> Row:
    """The numbers of the mean over readers. If every reader is out of range, it is only a limit."""
    group = ReaderGroup(scores)
    mean = intervals.no_surer_than(contrast(group, None, fixed_readers), contrast(group, fixed_readers=True))
    numbers = _numbers(mean, {score.beyond for score in scores}) | {"readers": len(scores)}
    return numbers | {"estimate": np.nan} if all(score.beyond for score in scores) else numbers


def threshold_differences(thresholds: Thresholds, reference: str | None, fixed_readers: bool) -> list[Row]:
    """Between every two conditions, or of each from the `reference`."""
    rows = []
    for a, b, _ in pairs_to_compare(list(thresholds), reference, None):
        if difference := threshold_difference(thresholds[a], thresholds[b], fixed_readers):
            rows.append({"a": a, "b": b} | difference)
    return with_holm(rows)


def threshold_difference(a: Sequence[ThresholdScore], b: Sequence[ThresholdScore], fixed_readers: bool) -> Row | None:
    """The numbers of the mean of `a` less that of `b`, if anyone can be compared."""
    first, second = _comparable(a, b), _comparable(b, a)
    if not first or not second:
        return None
    groups = ReaderGroup(first), ReaderGroup(second)
    difference = contrast(*groups, fixed_readers)
    open_ends = {score.beyond for score in first} | {-score.beyond for score in second}
    if any(open_ends):  # Limits all lie at the same level, so the readers' spread hides their doubt.
        difference = intervals.no_surer_than(difference, contrast(*groups, fixed_readers=True))
    # One reader who is left of a panel shows nothing of how its readers differ.
    if not fixed_readers and (len(first) == 1 < len(a) or len(second) == 1 < len(b)):
        difference = replace(difference, variance=np.nan, df=np.nan)
    may_be_zero = (1 if difference.value < 0 else -1) in open_ends
    p = 1.0 if may_be_zero else intervals.p_value(difference, difference.df)
    row = _numbers(difference, open_ends) | {"p": p}
    return row | {"readers_left_out": len(a) - len(first)} if len(first) < len(a) else row


def _comparable(scores: Sequence[ThresholdScore], others: Sequence[ThresholdScore]) -> list[ThresholdScore]:
    """Without the readers who are out of range in the same way in both conditions, which favours neither."""
    out_of_range = {(other.reader, other.beyond) for other in others if other.beyond}
    return [score for score in scores if (score.reader, score.beyond) not in out_of_range]


def _numbers(estimate: Estimate, open_ends: set[int]) -> Row:
    """`open_ends` holds 1 if the truth may lie any distance above, and -1 if below."""
    low, high, method = intervals.student(estimate, estimate.df)
    numbers = {"estimate": estimate.value, "se": estimate.se, "df": estimate.df, "interval": method}
    if open_ends & {-1, 1}:
        numbers["capped"] = True
    return numbers | {"low": -np.inf if -1 in open_ends else low, "high": np.inf if 1 in open_ends else high}
