"""95% intervals and p-values from an estimate and its variance."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from readerlab.analysis.inference.influence import Influence
from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.core.types import Array, Range

Z = float(ndtri(0.975))


def imrmc_df(df: float) -> float:
    """iMRMC rounds down, and takes the normal distribution past 50."""
    return 1e12 if df > 50 else float(np.floor(df))


def wald(estimate: Estimate, df: float) -> Range:
    half = stdtrit(df, 0.975) * estimate.se
    return estimate.value - half, estimate.value + half


def wilson(estimate: Estimate, df: float, bounds: Range) -> Range:
    """Wilson's interval, for the number of all-or-nothing trials that would have this variance.

    It stays within `bounds`, and has width for a perfect reader.
    """
    low, span = bounds[0], bounds[1] - bounds[0]
    if span <= 0 or np.isnan(estimate.se):
        return (estimate.value, estimate.value) if span <= 0 else (np.nan, np.nan)
    p = float(np.clip((estimate.value - low) / span, 0, 1))
    ratio = Z**2 / estimate.count
    if estimate.variance > 0 and 0 < p < 1:
        ratio = stdtrit(df, 0.975) ** 2 * estimate.variance / span**2 / (p * (1 - p))
    centre, half = p + ratio / 2, np.sqrt(ratio * p * (1 - p) + ratio**2 / 4)
    ends = (low + span * np.clip((centre + sign * half) / (1 + ratio), 0, 1) for sign in (-1, 1))
    return min(next(ends), estimate.value), max(next(ends), estimate.value)


def for_mean(estimate: Estimate, df: float, bounds: Range) -> Range:
    """The t interval that other programs give, unless it would leave the measure's range or have no width."""
    low, high = wald(estimate, df)
    return (low, high) if bounds[0] <= low < high <= bounds[1] else wilson(estimate, df, bounds)


def for_costs(estimate: Estimate, df: float, bounds: Range, cases: Influence) -> Range:
    """A score interval like Wilson's, with the variance's slope taken from the cases' own skew.

    Costs are mostly small and now and then large. A sample that lacks the large ones has both a low mean and a low
    standard error, so a symmetric interval falls short too often. Heavy tails also cost degrees of freedom.
    """
    if not estimate.se > 0:
        return wilson(estimate, df, bounds)
    t = stdtrit(1 / (1 / df + max(cases.cumulant(4), 0) / (2 * max(estimate.variance, cases.variance()) ** 2)), 0.975)
    shift = Z**2 * cases.cumulant(3) / (2 * cases.variance() or 1)
    half = np.hypot(t * estimate.se, shift)
    return max(estimate.value + shift - half, bounds[0]), min(estimate.value + shift + half, bounds[1])


def for_difference(estimate: Estimate, df: float, span: float) -> Range:
    low, high = wald(estimate, df)
    if estimate.se == 0:
        unseen = span * Z**2 / (estimate.count + Z**2)
        low, high = low - unseen, high + unseen
    return float(np.clip(low, -span, span)), float(np.clip(high, -span, span))


def p_value(estimate: Estimate, df: float) -> float:
    """Two-sided. Where every case agrees, it is the sign test's."""
    if estimate.se == 0:
        return 1.0 if abs(estimate.value) < 1e-12 else 2.0 ** (1 - estimate.count)
    return float(2 * stdtr(df, -abs(estimate.value) / estimate.se))


def p_not_worse(advantage: float, margin: float, se: float, df: float) -> float:
    """One-sided, against being worse by the margin or more."""
    return float(stdtr(df, -(advantage + margin) / se)) if se > 0 else np.nan


def holm(p_values: Sequence[float]) -> Array:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
