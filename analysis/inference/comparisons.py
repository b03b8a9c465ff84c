"""Rows of results: each reader and their mean, conditions compared, and readers against models."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtrit

from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.least_errors import least_error
from readerlab.analysis.inference.measure_analysis import Inference, MeasureAnalysis
from readerlab.analysis.inference.obuchowski_rockette import overall_test
from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.measures.measure import LOWER, Description
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.results import Row

ALL_PAIRS_UP_TO = 12
"""With more conditions than this, each is compared only with the first."""


def number_columns(inference: Inference) -> Row:
    """An estimate, its error and its interval, which are blank where the variance is unknown."""
    estimate, interval = inference.estimate, inference.interval
    row: Row = {"estimate": estimate.value, "se": np.nan, "df": np.nan, "low": np.nan, "high": np.nan}
    if not np.isnan(estimate.se + interval.low):
        row.update(se=estimate.se, df=estimate.df, low=interval.low, high=interval.high)
        row.update(interval=interval.method, variance=inference.variance_method)
    if np.isinf([interval.low, interval.high]).any():
        row["capped"] = True
    return row | {"pairs": inference.pairs}


def mean_rows(analysis: MeasureAnalysis, panel: ReaderPanel) -> list[Row]:
    """The mean over readers in each condition."""
    return [result_row(analysis, cells, None) for cells in panel.groups(analysis.kernels).values()]


def reader_row(analysis: MeasureAnalysis, cell: Readings) -> Row:
    """One reader's or model's own result."""
    return result_row(analysis, [cell], cell.reader)


def result_row(analysis: MeasureAnalysis, cells: Sequence[Readings], reader: str | None) -> Row:
    """The result of some cells' mean or, if it is named, of one reader."""
    kernels, _ = analysis.like_for_like(cells)
    return {
        "measure": analysis.measure.name,
        "condition": cells[0].condition,
        "reader": reader,
        "kind": cells[0].kind,
        "readers": len(cells),
        **number_columns(analysis.mean(kernels)),
        **analysis.measure.settings(analysis.rules),
    }


class ConditionPair(NamedTuple):
    """Two conditions to compare, and any columns that say how they differ."""

    a: str
    b: str
    columns: Row


def pairs_to_compare(
    conditions: Sequence[str], reference: str | None, by_factor: Sequence[ConditionPair] | None
) -> list[ConditionPair]:
    """Those that a factor decides, or else each condition with the reference, or else every pair."""
    if by_factor is not None:
        return [pair for pair in by_factor if pair.a in conditions and pair.b in conditions]
    if reference is None and len(conditions) <= ALL_PAIRS_UP_TO:
        return [ConditionPair(a, b, {}) for a, b in itertools.combinations(conditions, 2)]
    reference = conditions[0] if reference is None else reference
    if reference not in conditions:
        return []
    return [ConditionPair(condition, reference, {}) for condition in conditions if condition != reference]


@dataclass(frozen=True)
class Comparisons:
    """The differences that are tested for one measure."""

    analysis: MeasureAnalysis
    panel: ReaderPanel
    reference: str | None = None
    """The condition that all others are compared with."""
    margin: float | None = None
    """For tests of non-inferiority."""
    pairs: Sequence[ConditionPair] | None = None
    """Where factors decide what is compared."""

    def rows(self) -> list[Row]:
        """Between conditions for the readers, of the readers from each model, and between conditions for each model."""
        readers = self.panel.groups(self.analysis.kernels)
        models = [cell for cell in self.analysis.kernels if cell.is_model]
        rows = self._between_conditions(readers, "conditions", "")
        for condition, cells in readers.items():
            rows += self._against_models(cells, [model for model in models if model.condition == condition])
        for name in dict.fromkeys(model.reader for model in models):
            groups = {model.condition: [model] for model in models if model.reader == name}
            rows += [row | {"reader": name} for row in self._between_conditions(groups, "observer", f" ({name})")]
        return rows

    def _difference(self, a: Sequence[Readings], b: Sequence[Readings]) -> Inference:
        sides = self.analysis.like_for_like(a, b)
        difference = self.analysis.difference(*sides)
        if self.margin is None:
            return difference
        first, second = (least_error(self.analysis, *order, self.margin) for order in (sides, sides[::-1]))
        return replace(difference, least_errors=(first, second))

    def _against_models(self, readers: list[Readings], models: list[Readings]) -> list[Row]:
        rows = []
        for model in models:
            row = self._row(self.panel.label, model.reader, self._difference(readers, [model]))
            rows.append(row | {"comparison": "readers", "condition": model.condition})
        return with_holm(rows)

    def _between_conditions(self, groups: dict[str, list[Readings]], comparison: str, suffix: str) -> list[Row]:
        differences = {}
        rows = []
        for a, b, columns in pairs_to_compare(list(groups), self.reference, self.pairs):
            differences[a, b] = self._difference(groups[a], groups[b])
            rows.append(self._row(a + suffix, b + suffix, differences[a, b]) | {"comparison": comparison} | columns)
        rows = with_holm(rows)
        if not rows or self.pairs is not None or not 2 < len(groups) <= ALL_PAIRS_UP_TO:
            return rows
        estimates = []
        for a, b in itertools.combinations(groups, 2):
            estimates.append((differences.get((a, b)) or self._difference(groups[a], groups[b])).estimate)
        f, df = overall_test(estimates, len(groups))
        overall = {"f_overall": f, "df_overall": df, "p_overall": _p_of_f(f, len(groups) - 1, df)}
        return [row | overall for row in rows]

    def _row(self, a: str, b: str, difference: Inference) -> Row:
        return difference_row(
            self.analysis.measure, a, b, difference, self.margin if self.analysis.measure.better else None
        )


def difference_row(measure: Description, a: str, b: str, difference: Inference, margin: float | None) -> Row:
    """The difference of `a` less `b` with its p-value and, given a margin, the tests of non-inferiority."""
    estimate, interval, df = difference.estimate, difference.interval, difference.test_df
    row = {"measure": measure.name, "a": a, "b": b, **number_columns(difference)}
    # An interval is open where a side is capped. The truth may then lie any distance that way.
    may_be_higher, may_be_lower = interval.high == np.inf, interval.low == -np.inf
    may_be_zero = may_be_higher if estimate.value < 0 else may_be_lower
    row["p"] = 1.0 if may_be_zero else intervals.p_value(estimate, df)
    if margin is None:
        return row

    ses = np.full(2, estimate.se)
    if interval.method in ("t-and-other", "unanimous"):  # Each test follows its own end of the interval.
        ses = np.abs(np.subtract(interval[:2], estimate.value)) / stdtrit(df, 0.975)
    se_below, se_above = ses
    advantage_of_a = measure.better * estimate.value
    a_may_be_worse, b_may_be_worse, se_a, se_b = may_be_lower, may_be_higher, se_below, se_above
    if measure.better == LOWER:
        a_may_be_worse, b_may_be_worse, se_a, se_b = may_be_higher, may_be_lower, se_above, se_below
    se_a, se_b = np.maximum((se_a, se_b), difference.least_errors)
    row["margin"] = margin
    row["p_a_noninferior"] = 1.0 if a_may_be_worse else intervals.p_not_worse(advantage_of_a, margin, se_a, df)
    row["p_b_noninferior"] = 1.0 if b_may_be_worse else intervals.p_not_worse(-advantage_of_a, margin, se_b, df)
    return row


def _p_of_f(f: float, numerator_df: int, denominator_df: float) -> float:
    """With fixed readers the denominator is taken as known, which makes the test a chi-square one."""
    if denominator_df == np.inf:
        return float(chdtrc(numerator_df, numerator_df * f))
    return float(fdtrc(numerator_df, denominator_df, f))


def with_holm(rows: list[Row]) -> list[Row]:
    """A family of differences, each with its adjusted p-value."""
    adjusted = intervals.holm([row["p"] for row in rows])
    return [row | {"p_adjusted": p} for row, p in zip(rows, adjusted, strict=True)]
