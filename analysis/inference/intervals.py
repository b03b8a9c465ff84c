"""95% intervals and p-values from an estimate and its variance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from readerlab.analysis.inference.influence import Influence
from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.core.types import Array, Range

Z = float(ndtri(0.975))


class Interval(NamedTuple):
    """A 95% interval, with its method's key in `INTERVAL_METHODS`."""

    low: float
    high: float
    method: str


def imrmc_df(df: float) -> float:
    """The degrees of freedom that iMRMC uses: it rounds down, and takes the normal distribution past 50."""
    return 1e12 if df > 50 else float(np.floor(df))


def student(estimate: Estimate, df: float) -> Interval:
    """The symmetric interval."""
    half_width = stdtrit(df, 0.975) * estimate.se
    return Interval(estimate.value - half_width, estimate.value + half_width, "t")


def is_surer(estimate: Estimate, other: Estimate) -> bool:
    """Whether the first has the narrower symmetric interval."""
    return bool(stdtrit(estimate.df, 0.975) * estimate.se < stdtrit(other.df, 0.975) * other.se)


def no_surer_than(estimate: Estimate, of_fixed_readers: Estimate) -> Estimate:
    """With an interval at least as wide as if only cases were sampled, since a few readers may agree by chance."""
    if not is_surer(estimate, of_fixed_readers):
        return estimate
    least_se = of_fixed_readers.se * stdtrit(of_fixed_readers.df, 0.975) / stdtrit(estimate.df, 0.975)
    return replace(estimate, variance=float(least_se**2))


def wilson(estimate: Estimate, df: float, bounds: Range) -> Interval:
    """Wilson's interval, for the number of all-or-nothing trials that would have this variance.

    It stays within `bounds`, and has width for a perfect reader.
    """
    least, most = bounds
    span = most - least
    if span <= 0 or np.isnan(estimate.se):  # Scores that never varied show nothing of how far they might.
        return Interval(np.nan, np.nan, "wilson")
    p = float(np.clip((estimate.value - least) / span, 0, 1))
    if estimate.variance > 0 and 0 < p < 1:
        effective_trials = p * (1 - p) * span**2 / estimate.variance
        ratio = stdtrit(df, 0.975) ** 2 / effective_trials
    else:
        ratio = Z**2 / estimate.count
    low, high = wilson_limits(p, ratio)
    return _within(bounds, estimate, least + span * low, least + span * high, "wilson")


def wilson_limits(proportion: float, ratio: float) -> Range:
    """`ratio` is the squared critical value over the number of trials."""
    centre = (proportion + ratio / 2) / (1 + ratio)
    half_width = np.sqrt(ratio * proportion * (1 - proportion) + ratio**2 / 4) / (1 + ratio)
    return centre - half_width, centre + half_width


def for_mean(estimate: Estimate, df: float, bounds: Range) -> Interval:
    """The t interval that other programs give, unless it would leave the measure's range or have no width."""
    interval = student(estimate, df)
    if bounds[0] <= interval.low < interval.high <= bounds[1]:
        return interval
    return wilson(estimate, df, bounds)


def for_costs(estimate: Estimate, df: float, bounds: Range, cases: Influence) -> Interval:
    """A score interval like Wilson's, with the variance's slope taken from the cases' own skew.

    Costs are mostly small and now and then large. A sample that lacks the large ones has both a low mean and a low
    standard error, so a symmetric interval falls short too often. Heavy tails also cost degrees of freedom.
    """
    if not estimate.se > 0:
        return wilson(estimate, df, bounds)
    case_variance = cases.variance()
    kurtosis = max(cases.cumulant(4), 0) / max(estimate.variance, case_variance) ** 2
    t = stdtrit(1 / (1 / df + kurtosis / 2), 0.975)
    slope = cases.cumulant(3) / case_variance if case_variance else 0.0
    # With few cases the slope is itself uncertain, so the interval spans both a smaller shift and a larger one.
    shifts = np.array([Z, t]) ** 2 * slope / 2
    half_widths = np.hypot(t * estimate.se, shifts)
    low, high = estimate.value + min(shifts - half_widths), estimate.value + max(shifts + half_widths)
    return _within(bounds, estimate, low, high, "skew")


def for_difference(estimate: Estimate, df: float, span: float) -> Interval:
    """For two values that can differ by `span` at most."""
    if span <= 0:
        return Interval(np.nan, np.nan, "unanimous")
    if estimate.se == 0:
        # The exact limit on the share of cases that could differ, each by as much as is possible. It leaves out 0
        # just where the sign test does.
        unseen = 1 - 0.025 ** (1 / estimate.count)
        low, high = (estimate.value + unseen * (extreme - estimate.value) for extreme in (-span, span))
        return _within((-span, span), estimate, low, high, "unanimous")
    return _within((-span, span), estimate, *student(estimate, df))


def widened_away_from_zero(interval: Interval, low: float, high: float) -> Interval:
    """A difference's interval, with its far end moved out to one of these. The near end stays with its p-value."""
    if interval.low + interval.high > 0:
        low, high = interval.low, max(high, interval.high)
    else:
        low, high = min(low, interval.low), interval.high
    return interval if np.allclose([low, high], interval[:2], rtol=1e-9, atol=0) else Interval(low, high, "t-and-other")


def _within(bounds: Range, estimate: Estimate, low: float, high: float, method: str) -> Interval:
    """The part of an interval that is in bounds. An estimate on a bound stays inside it, whatever the rounding."""
    low, high = np.clip([low, high], *bounds)
    return Interval(float(np.minimum(low, estimate.value)), float(np.maximum(high, estimate.value)), method)


def p_value(estimate: Estimate, df: float) -> float:
    """Two-sided. Where every case agrees, it is the sign test's."""
    if estimate.se == 0:
        return 1.0 if abs(estimate.value) < 1e-12 else 2.0 ** (1 - estimate.count)
    return float(2 * stdtr(df, -abs(estimate.value) / estimate.se))


def p_not_worse(advantage: float, margin: float, se: float, df: float) -> float:
    """One-sided, against being worse by the margin or more."""
    return float(stdtr(df, -(advantage + margin) / se)) if se > 0 else np.nan


def holm(p_values: Sequence[float]) -> Array:
    """Holm's step-down adjustment of a family of p-values."""
    order = np.argsort(p_values)
    tests_left = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * tests_left)
    return np.minimum(adjusted, 1)
