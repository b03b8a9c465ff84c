"""Obuchowski and Rockette's analysis with Hillis's degrees of freedom, written for any design.

The variance of a mean over readers is the variance between them over their number, plus the mean covariance
between different readers that shared cases cause, if positive. A group of one is a fixed reader or a model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from readerlab.analysis.inference.influence import Influence, ReaderScore, total

_ROUNDING = 1e-24
"""A variance below this share of the squared mean is rounding error."""


@dataclass(frozen=True)
class Estimate:
    """A mean or a difference of means, with its variance and that variance's degrees of freedom."""

    value: float
    variance: float
    df: float
    count: int
    """The independent cases behind it."""
    reader_part: float = 0.0
    case_part: float = 0.0
    """Before it is cut off at zero."""
    reader_df: float = 0.0
    method: str = ""
    """A key of `VARIANCE_METHODS`, where that isn't simply the method asked for."""

    @property
    def se(self) -> float:
        """The standard error. NaN where the cases are too few for one, or the variance is negative."""
        return float(np.sqrt(self.variance)) if self.variance >= 0 and self.count > 1 else np.nan


class ReaderGroup:
    """The readers of one condition, or one reader or model alone. `factor` is the jackknife's (N - 1) / N."""

    def __init__(self, scores: Sequence[ReaderScore], factor: float = 1.0) -> None:
        self.scores = {score.reader: score.transformed(score.value, factor**0.5) for score in scores}
        self.size = len(scores)
        self.mean = float(np.mean([score.value for score in scores]))
        self.reused = any(score.reused for score in scores)
        self.count = max(score.count for score in scores)

    @cached_property
    def influence(self) -> Influence:
        """Each case's influence on the group's mean."""
        return total([score.influence for score in self.scores.values()]) * (1 / self.size)

    @property
    def case_df(self) -> float:
        """The degrees of freedom of the mean's variance over cases."""
        return max(min(self.influence.variance_df(), len(self.influence.keys) - 1), 1)

    @cached_property
    def between_readers(self) -> float:
        """The sample variance of the readers' scores."""
        if self.size == 1:
            return 0.0
        return float(np.var([score.value for score in self.scores.values()], ddof=1))

    def shared_readers(self, other: ReaderGroup) -> list[str]:
        """Those in both groups. A group of one is fixed, and shares no one."""
        if self.size == 1 or other.size == 1:
            return []
        return [reader for reader in self.scores if reader in other.scores]

    def covariance(self, other: ReaderGroup) -> float:
        """The mean case covariance between a reader here and a different one there: Cov2, or Cov3."""
        shared = self.shared_readers(other)
        pairs = self.size * other.size
        with_self = sum(self.scores[reader].influence.dot(other.scores[reader].influence) for reader in shared)
        return (pairs * self.influence.dot(other.influence) - with_self) / (pairs - len(shared))


class _Stratum(NamedTuple):
    variance: float
    df: int


def _reader_strata(a: ReaderGroup, b: ReaderGroup | None) -> list[_Stratum]:
    """The variance that comes from readers of both groups, of the first only, and of the second only."""
    strata = []
    paired = 0
    if b is not None and len(a.shared_readers(b)) > 1:
        shares = [a.scores[name].value / a.size - b.scores[name].value / b.size for name in a.shared_readers(b)]
        paired = len(shares)
        strata.append(_Stratum(paired * float(np.var(shares, ddof=1)), paired - 1))
    for group in (a, b):
        if group is not None and group.size > max(paired, 1):
            strata.append(_Stratum((group.size - paired) * group.between_readers / group.size**2, group.size - 1))
    return strata


def contrast(a: ReaderGroup, b: ReaderGroup | None = None, fixed_readers: bool = False) -> Estimate:
    """The mean of `a`, less that of `b` if given. With `fixed_readers`, only the cases are a sample."""
    strata = _reader_strata(a, b)
    reader_part = sum(stratum.variance for stratum in strata)
    value, count, reused = a.mean, a.count, a.reused
    if b is not None:
        value -= b.mean
        count = min(count, b.count)
        reused = reused or b.reused
    case_df = max(count - 1, 1)

    if fixed_readers and strata:
        # Like the analysis of random readers, this takes no credit for a negative covariance between readers.
        variance = _variance_over_cases(a, b)
        if variance:
            variance += max(-_shared_case_part(a, b), 0) * (1 - 1 / a.size)
        return Estimate(value, variance, case_df if reused else np.inf, count, case_part=variance)
    if reader_part <= _ROUNDING * a.mean**2:
        # One reader, or readers who happen to tie exactly: only the sampling of cases is left to go by.
        variance = _variance_over_cases(a, b)
        return Estimate(value, variance, case_df, count, case_part=variance)

    case_part = _shared_case_part(a, b)
    variance = reader_part + max(case_part, 0)
    # Satterthwaite's rule, of which Hillis's formula is the case of one stratum.
    reader_uncertainty = sum(stratum.variance**2 / stratum.df for stratum in strata)
    # Hillis takes the case part as known, which few reused images can't support.
    case_uncertainty = max(case_part, 0) ** 2 / case_df if reused else 0.0
    df = variance**2 / (reader_uncertainty + case_uncertainty)
    return Estimate(value, variance, df, count, reader_part, case_part, reader_part**2 / reader_uncertainty)


def _variance_over_cases(a: ReaderGroup, b: ReaderGroup | None) -> float:
    influence = a.influence if b is None else total([a.influence, b.influence * -1])
    variance = influence.variance()
    return 0.0 if variance <= _ROUNDING * a.mean**2 else variance


def _shared_case_part(a: ReaderGroup, b: ReaderGroup | None) -> float:
    """Cov2 for a mean, and 2 (Cov2 - Cov3) for a difference."""
    if b is None:
        return a.covariance(a)
    return a.covariance(a) + b.covariance(b) - 2 * a.covariance(b)


def overall_test(differences: Sequence[Estimate], conditions: int) -> tuple[float, float]:
    """Hillis's F for equal conditions and its denominator's degrees of freedom, from all their pairwise differences."""
    reader_part = np.mean([difference.reader_part for difference in differences])
    case_part = np.mean([difference.case_part for difference in differences])
    variance = reader_part + np.maximum(case_part, 0)
    if variance <= 0:
        return np.nan, np.nan
    if reader_part > 0:
        reader_df = np.mean([difference.reader_df for difference in differences if difference.reader_df])
        df = (variance / reader_part) ** 2 * reader_df
    else:
        df = np.mean([difference.df for difference in differences])
    mean_square = np.mean([difference.value**2 for difference in differences])
    return float(mean_square / variance), float((conditions - 1) * df)
