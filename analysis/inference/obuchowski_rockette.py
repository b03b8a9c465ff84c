"""Obuchowski and Rockette's analysis with Hillis's degrees of freedom, written for any design.

The variance of a mean over readers is the variance between them over their number, plus the mean covariance
between different readers that shared cases cause, if positive. A group of one is a fixed reader or a model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from readerlab.analysis.inference.influence import Figure, Influence, total


@dataclass(frozen=True)
class Estimate:
    value: float
    variance: float
    df: float
    count: int
    """Independent cases behind it."""
    reader_part: float = 0.0
    case_part: float = 0.0
    """Before it is cut off at zero."""
    reader_df: float = 0.0

    @property
    def se(self) -> float:
        return float(np.sqrt(self.variance)) if self.variance >= 0 and self.count > 1 else np.nan


class Group:
    """The readers of one condition, or one reader or model alone."""

    def __init__(self, figures: Sequence[Figure], factor: float = 1.0) -> None:
        """`factor` is the jackknife's (N - 1) / N."""
        self.figures = {one.reader: one.mapped(one.value, factor**0.5) for one in figures}
        self.values = {one.reader: one.value for one in figures}
        self.size = len(figures)
        self.mean = float(np.mean(list(self.values.values())))
        self.reused = any(one.reused for one in figures)
        self.count = max(one.count for one in figures)

    @cached_property
    def influence(self) -> Influence:
        return total([one.influence for one in self.figures.values()])

    @cached_property
    def between_readers(self) -> float:
        return float(np.var(list(self.values.values()), ddof=1)) if self.size > 1 else 0.0

    def covariance(self, other: Group) -> float:
        """The mean case covariance between a reader here and a different one there: Cov2, or Cov3."""
        shared = [name for name in self.figures if name in other.figures] if min(self.size, other.size) > 1 else []
        own = sum(self.figures[name].influence.dot(other.figures[name].influence) for name in shared)
        return (self.influence.dot(other.influence) - own) / (self.size * other.size - len(shared))


def _reader_strata(a: Group, b: Group | None) -> list[tuple[float, int]]:
    """Variance and degrees of freedom from readers of both groups, of the first only, and of the second only."""
    groups = [group for group in (a, b) if group and group.size > 1]
    shared = [name for name in a.values if b and name in b.values] if len(groups) == 2 else []
    strata = []
    if b and len(shared) > 1:
        paired = [a.values[name] / a.size - b.values[name] / b.size for name in shared]
        strata.append((len(shared) * float(np.var(paired, ddof=1)), len(shared) - 1))
    for group in groups:
        if alone := group.size - len(shared) * (len(shared) > 1):
            strata.append((alone * group.between_readers / group.size**2, group.size - 1))
    return strata


def contrast(a: Group, b: Group | None = None) -> Estimate:
    """The mean of `a`, less that of `b` if given."""
    value, count = a.mean - (b.mean if b else 0), min(a.count, b.count if b else a.count)
    strata = _reader_strata(a, b)
    reader_part = sum(variance for variance, _ in strata)
    uncertainty = sum(variance**2 / df for variance, df in strata)
    if strata:
        case_part = a.covariance(a) + (b.covariance(b) - 2 * a.covariance(b) if b else 0)
        variance = reader_part + max(case_part, 0)
        if reader_part > 1e-24 * (a.mean**2 + variance):
            # Hillis takes the case part as known, which few reused images can't support.
            few = max(case_part, 0) ** 2 / max(count - 1, 1) if a.reused or (b and b.reused) else 0
            df = variance**2 / (uncertainty + few)
            return Estimate(value, variance, df, count, reader_part, case_part, reader_part**2 / uncertainty)
    # One reader, or readers who happen to tie exactly: only the cases' sampling is left to go by.
    parts = [a.influence * (1 / a.size)] + ([b.influence * (-1 / b.size)] if b else [])
    variance = total(parts).variance()
    variance *= variance > 1e-28 * a.mean**2
    return Estimate(value, variance, max(count - 1, 1), count, 0.0, variance)


def overall_test(differences: Sequence[Estimate], conditions: int) -> tuple[float, float]:
    """Hillis's F for equal conditions and its denominator's degrees of freedom, from all their pairwise differences."""
    reader_part = np.mean([one.reader_part for one in differences])
    variance = reader_part + np.maximum(np.mean([one.case_part for one in differences]), 0)
    if variance <= 0:
        return np.nan, np.nan
    df = np.mean([one.df for one in differences])
    if reader_part > 0:
        df = (variance / reader_part) ** 2 * np.mean([one.reader_df for one in differences if one.reader_df])
    return float(np.mean([one.value**2 for one in differences]) / variance), float((conditions - 1) * df)
