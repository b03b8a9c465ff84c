"""Means and differences of thresholds, which allow for readers and for the cases that they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from readerlab.analysis.grouping import sum_by_key
from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.comparisons import pairs_to_compare, with_holm
from readerlab.analysis.inference.influence import Influence, ReaderScore
from readerlab.analysis.inference.obuchowski_rockette import Estimate, ReaderGroup, contrast
from readerlab.analysis.measures.psychometric import PsychometricFit
from readerlab.analysis.results import Row

Thresholds = Mapping[str, Sequence[ReaderScore]]
"""By condition, the thresholds of the readers in the mean, or of one model."""


def threshold_score(row: Row, fit: PsychometricFit, trials: pd.DataFrame) -> ReaderScore:
    """A row's threshold, with its standard error shared out among the cases.

    `trials` has the columns `level`, `n_correct` and `n_trials`, and in `unit` a number for each case or patient.
    """
    shares = fit.error_shares(row["estimate"], *trials[["level", "n_correct", "n_trials"]].to_numpy(float).T)
    units, _, sums = sum_by_key(trials["unit"].to_numpy(), row["se"] * shares)
    # A row of totals stands for that many independent trials.
    count = int(trials.groupby("unit")["n_trials"].max().sum())
    return ReaderScore(row["reader"], row["estimate"], Influence(units, sums), units, count)


def mean_threshold(scores: Sequence[ReaderScore], fixed_readers: bool) -> Row:
    """The numbers of the mean over two or more readers."""
    return _numbers(contrast(ReaderGroup(scores), fixed_readers=fixed_readers))


def threshold_differences(thresholds: Thresholds, reference: str | None, fixed_readers: bool) -> list[Row]:
    """Between every two conditions, or of each from the `reference`."""
    rows = []
    for a, b, _ in pairs_to_compare(list(thresholds), reference, None):
        difference = contrast(ReaderGroup(thresholds[a]), ReaderGroup(thresholds[b]), fixed_readers)
        rows.append({"a": a, "b": b, **_numbers(difference), "p": intervals.p_value(difference, difference.df)})
    return with_holm(rows)


def _numbers(estimate: Estimate) -> Row:
    low, high, method = intervals.student(estimate, estimate.df)
    numbers = {"estimate": estimate.value, "se": estimate.se, "df": estimate.df}
    return numbers | {"low": low, "high": high, "interval": method}
