"""One measure over a whole study: each reader, their mean, and differences, by any of the three methods."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from readerlab.analysis.inference import intervals, obuchowski_rockette, u_statistics
from readerlab.analysis.inference.influence import ReaderScore, reader_score
from readerlab.analysis.inference.intervals import Interval
from readerlab.analysis.inference.methods import METHODS
from readerlab.analysis.inference.obuchowski_rockette import Estimate, ReaderGroup
from readerlab.analysis.measures.kernel import Kernel
from readerlab.analysis.measures.measure import IntervalKind, Measure, ScoringRules
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array, Range

Kernels = tuple[Kernel, ...]
"""Those of the readers of one condition, or of one reader or model alone."""

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Inference:
    """An estimate with its interval, and how they were found."""

    estimate: Estimate
    interval: Interval
    test_df: float
    """The degrees of freedom of its interval and its tests."""
    variance_method: str
    """A key of `VARIANCE_METHODS`."""
    pairs: str | None
    """The pairs of images that were scored, "shown" or "all". None where each image is scored alone."""
    least_errors: tuple[float, float] = (0.0, 0.0)
    """The least standard errors for the tests that a difference's first side, and its second, is non-inferior."""


class MeasureAnalysis:
    """Inference on one measure, for whichever of the cells can be scored on it.

    Attributes
    ----------
    kernels : dict
        Each scored cell's kernel, on all pairs where its ratings allow that.
    unavailable : dict
        Why each of the other cells has no value.
    """

    def __init__(self, measure: Measure, cells: Sequence[Readings], rules: ScoringRules, method: str) -> None:
        self.measure = measure
        self.rules = rules
        self.method = METHODS[method]
        self.kernels: dict[Readings, Kernel] = {}
        self.unavailable: dict[Readings, str] = {}
        for cell in cells:
            try:
                if measure.methods and method not in measure.methods:
                    raise Unavailable(f"{method} doesn't apply to it, so use --method {' or '.join(measure.methods)}")
                kernel = measure.kernel(cell, rules)
                if len(cell.present) == len(cell.absent) == 1 and self.is_capped(kernel):
                    raise Unavailable("it needs more than one pair")
                self.kernels[cell] = kernel
            except Unavailable as reason:
                self.unavailable[cell] = str(reason)
        self._paired_kernels: dict[Readings, Kernel] = {}
        self._scores: dict[Kernel, ReaderScore] = {}
        self._groups: dict[Kernels, ReaderGroup] = {}
        self._pools: dict[Kernels, tuple[u_statistics.PooledScores, float]] = {}
        self._means: dict[Kernels, Inference] = {}

    def like_for_like(self, a: Sequence[Readings], b: Sequence[Readings] = ()) -> tuple[Kernels, Kernels]:
        """Two groups' kernels under one estimator: on all pairs if every cell allows it, or else on those shown.

        A model that is set against readers is scored only on the cases that they read.
        """
        if b and b[0].is_model and not a[0].is_model:
            b = [b[0].on_cases_of(a)]
        cells = [*a, *b]
        kernels = [self.kernels.get(cell) or self.measure.kernel(cell, self.rules) for cell in cells]
        if len({kernel.readings.paired for kernel in kernels}) > 1:
            kernels = [self._on_pairs_shown(cell) for cell in cells]
        return tuple(kernels[: len(a)]), tuple(kernels[len(a) :])

    def mean(self, kernels: Kernels) -> Inference:
        """Of one group."""
        if kernels not in self._means:
            estimate = self._contrast(kernels, ())
            self._means[kernels] = self._inference(estimate, self._mean_interval(kernels, estimate), kernels)
        return self._means[kernels]

    def difference(self, a: Kernels, b: Kernels) -> Inference:
        """The mean of `a` less that of `b`."""
        estimate = self._allowing_for_perfect_scores(self._contrast(a, b), a, b)
        scale, readings = self.measure.scale, a[0].readings
        low, high = (scale.transform(scale.cap(bound, readings), readings) for bound in self._bounds)
        span = high - low if scale.bounded or estimate.se == 0 else np.inf
        interval = intervals.for_difference(estimate, self._test_df(estimate), span)
        interval = self._spanning_the_varying_side(interval, a, b)
        # Where a side is known only to lie beyond a limit, so is the difference.
        for direction in (self._open_end(a), -self._open_end(b)):
            if direction > 0:
                interval = interval._replace(high=np.inf)
            elif direction < 0:
                interval = interval._replace(low=-np.inf)
        return self._inference(estimate, interval, a)

    def group(self, kernels: Kernels) -> ReaderGroup:
        """The readers' scores on the measure's own scale."""
        if kernels not in self._groups:
            scores = [self._score(kernel).transformed(*self._linearised(kernel, kernel.value)) for kernel in kernels]
            self._groups[kernels] = ReaderGroup(scores, self._jackknife_factor(kernels))
        return self._groups[kernels]

    def is_capped(self, kernel: Kernel) -> bool:
        """Whether a score has no value on the measure's scale, as a perfect one has no d'."""
        return not kernel.on_scale and self.measure.scale.cap(kernel.value, kernel.readings) != kernel.value

    def is_at_ceiling(self, kernel: Kernel) -> bool:
        """Whether a score is capped from above, and so gives only a lower limit."""
        return self.is_capped(kernel) and self.measure.scale.cap(kernel.value, kernel.readings) < kernel.value

    def _open_end(self, kernels: Kernels) -> int:
        """1 if every score is capped from above, -1 if every one is from below, and otherwise 0."""
        if not all(self.is_capped(kernel) for kernel in kernels):
            return 0
        at_ceiling = [self.is_at_ceiling(kernel) for kernel in kernels]
        if all(at_ceiling):
            return 1
        return 0 if any(at_ceiling) else -1

    def _on_pairs_shown(self, cell: Readings) -> Kernel:
        if cell in self.kernels and self.kernels[cell].readings.paired:
            return self.kernels[cell]
        if cell not in self._paired_kernels:
            self._paired_kernels[cell] = self.measure.kernel(cell, self.rules, all_pairs=False)
        return self._paired_kernels[cell]

    def _score(self, kernel: Kernel) -> ReaderScore:
        if kernel not in self._scores:
            score = reader_score(kernel, self.method)
            self._scores[kernel] = score.transformed(score.value, _widening(kernel))
        return self._scores[kernel]

    def _linearised(self, kernel: Kernel, mean: float) -> tuple[float, float]:
        """A mean of this kernel on the measure's own scale, and the slope there."""
        if kernel.on_scale:
            return mean, 1.0
        for bound in self._bounds:
            # Rounding in a sum must not carry a perfect score past its bound.
            if math.isclose(mean, bound, rel_tol=1e-13):
                mean = bound
        scale = self.measure.scale
        mean = scale.cap(mean, kernel.readings)
        return scale.transform(mean, kernel.readings), scale.slope(mean, kernel.readings)

    @cached_property
    def _bounds(self) -> Range:
        """Of any kernel's mean."""
        if self.measure.bounds:
            return self.measure.bounds
        bounds = np.array([kernel.bounds for kernel in self.kernels.values()])
        return float(bounds.min()), float(bounds.max())

    def _jackknife_factor(self, kernels: Kernels) -> float:
        """(N - 1) / N. As in other programs, a mean's N counts the cases of the whole study."""
        if self.method.pools_readers or not self.method.leaves_cases_out:
            return 1.0
        if len(kernels) == 1:
            return 1 - 1 / len(self._score(kernels[0]).cases)
        return 1 - 1 / self._study_sizes[kernels[0].readings.condition]

    @cached_property
    def _study_sizes(self) -> dict[str, int]:
        by_condition: dict[str, list[Array]] = {}
        for cell, kernel in self.kernels.items():
            if not cell.is_model:
                by_condition.setdefault(cell.condition, []).append(self._score(kernel).cases)
        return _linked_sizes({condition: _union(cases) for condition, cases in by_condition.items()})

    def _contrast(self, a: Kernels, b: Kernels) -> Estimate:
        if not self.method.pools_readers:
            return obuchowski_rockette.contrast(self.group(a), self.group(b) if b else None, self.rules.fixed_readers)
        first, first_value = self._pooled(a)
        if not b:
            return replace(u_statistics.contrast(first), value=first_value)
        second, second_value = self._pooled(b)
        return replace(u_statistics.contrast(first, second), value=first_value - second_value)

    def _pooled(self, kernels: Kernels) -> tuple[u_statistics.PooledScores, float]:
        """The kernels as one U-statistic that varies as the measure does, and the measure's value."""
        if kernels not in self._pools:
            pooled = u_statistics.PooledScores(kernels, self.rules.fixed_readers)
            value, slope = self._linearised(kernels[0], pooled.mean)
            self._pools[kernels] = pooled.scaled(slope * _widening(kernels[0])), value
        return self._pools[kernels]

    def _allowing_for_perfect_scores(self, difference: Estimate, a: Kernels, b: Kernels) -> Estimate:
        """A side whose few cases all scored alike shows no variance, but its mean is far from certain."""
        alike = [side for side in (a, b) if self.mean(side).estimate.se == 0 or self._open_end(side)]
        if len(alike) != 1:
            return difference
        (side,) = alike
        if not self._open_end(side) and self._has_every_case(side, [*a, *b]):
            return difference  # Each case's own difference then shows how much the sides can differ.
        value, interval = self.mean(side).estimate.value, self.mean(side).interval
        reaches = [reach for reach in (value - interval.low, interval.high - value) if np.isfinite(reach)]
        least_variance = (max(reaches, default=0.0) / intervals.Z) ** 2
        if not least_variance > difference.variance:
            return difference
        # The variance that is added rests on no sample, so the degrees of freedom grow, by Satterthwaite's rule.
        df = difference.df * (least_variance / difference.variance) ** 2 if difference.variance > 0 else np.inf
        case_part = least_variance - difference.reader_part
        return replace(difference, variance=least_variance, df=df, case_part=case_part, method="perfect-score")

    def _spanning_the_varying_side(self, interval: Interval, a: Kernels, b: Kernels) -> Interval:
        """Beside a constant, a difference is the other side's mean, whose own interval allows for its skew."""
        first, second = self.mean(a), self.mean(b)
        if self._open_end(a) or self._open_end(b):
            return interval
        if first.estimate.se == 0 and second.estimate.se > 0:
            low, high = first.estimate.value - second.interval.high, first.estimate.value - second.interval.low
        elif second.estimate.se == 0 and first.estimate.se > 0:
            low, high = first.interval.low - second.estimate.value, first.interval.high - second.estimate.value
        else:
            return interval
        return intervals.widened_away_from_zero(interval, low, high)

    def _has_every_case(self, side: Kernels, kernels: Sequence[Kernel]) -> bool:
        own, every = (_union([self._score(kernel).cases for kernel in group]) for group in (side, kernels))
        return len(own) == len(every)

    def _test_df(self, estimate: Estimate) -> float:
        return intervals.imrmc_df(estimate.df) if self.method.pools_readers else estimate.df

    def _inference(self, estimate: Estimate, interval: Interval, kernels: Kernels) -> Inference:
        method = f"or-{self.method.name}" if estimate.reader_part else self.method.name
        if self.rules.fixed_readers and len(kernels) > 1:
            method = f"fixed-{self.method.name}"
        readings = kernels[0].readings
        pairs = "shown" if readings.paired else "all"
        return Inference(
            estimate,
            interval,
            test_df=self._test_df(estimate),
            variance_method=estimate.method or method,
            pairs=None if readings.is_one_sample else pairs,
        )

    def _mean_interval(self, kernels: Kernels, estimate: Estimate) -> Interval:
        """A few readers may agree by chance, but their mean is no surer than the sampling of cases alone allows."""
        if not estimate.reader_part or self.method.pools_readers or self.measure.interval is IntervalKind.WILSON:
            return self._interval(kernels, estimate)
        group = self.group(kernels)
        over_cases = Estimate(estimate.value, group.influence.variance(), group.case_df, estimate.count)
        if not intervals.is_surer(estimate, over_cases):
            return self._interval(kernels, estimate)
        interval = self._interval(kernels, over_cases)
        return interval._replace(method="t-cases") if interval.method == "t" else interval

    def _interval(self, kernels: Kernels, estimate: Estimate) -> Interval:
        df = self._test_df(estimate)
        if self.measure.interval is IntervalKind.SKEWED:
            return self._cost_interval(kernels, estimate, df)
        if self.measure.interval is IntervalKind.TRANSFORMED:
            return self._transformed_interval(kernels, estimate, df)
        if self.measure.interval is IntervalKind.WILSON:
            return self._wilson(kernels, estimate, _allowing_for_few_cases(estimate, df))
        return self._proportion_interval(kernels, estimate, df)

    def _cost_interval(self, kernels: Kernels, estimate: Estimate, df: float) -> Interval:
        """All-or-nothing costs are a proportion. No others in the same range can leave their mean less certain."""
        dispersion = self._dispersion(kernels)
        if dispersion > 1 - _ROUNDING:
            return self._proportion_interval(kernels, estimate, df)
        skew = intervals.for_costs(estimate, df, self._bounds, self.group(kernels).influence)
        if not dispersion > 0 or not estimate.se > 0:
            return skew
        widest = self._wilson(kernels, replace(estimate, variance=estimate.variance / dispersion), df)
        return Interval(max(skew.low, widest.low), min(skew.high, widest.high), skew.method)

    def _dispersion(self, kernels: Kernels) -> float:
        """The variance of single pairs' scores, over the most that their mean and their bounds allow."""
        least, most = self._bounds
        mean, mean_square = np.mean([kernel.score_moments for kernel in kernels], axis=0)
        greatest = (mean - least) * (most - mean)
        return float((mean_square - mean**2) / greatest) if greatest > 0 else 0.0

    def _proportion_interval(self, kernels: Kernels, estimate: Estimate, df: float) -> Interval:
        if len(kernels) > 1:
            return intervals.for_mean(estimate, df, self._bounds)
        return self._wilson(kernels, estimate, df)

    def _wilson(self, kernels: Kernels, estimate: Estimate, df: float) -> Interval:
        if len(kernels) == 1 and not kernels[0].readings.paired:
            # Near an area of 1, the whole variance rests on the few images that were ranked wrongly.
            df = min(df, self._score(kernels[0]).influence.variance_df())
        return intervals.wilson(estimate, df, self._bounds)

    def _transformed_interval(self, kernels: Kernels, estimate: Estimate, df: float) -> Interval:
        scale, readings = self.measure.scale, kernels[0].readings
        if kernels[0].on_scale:
            return intervals.student(estimate, min(df, self._score(kernels[0]).influence.variance_df()))
        student = intervals.student(estimate, df)
        student_fits = len(kernels) > 1 and scale.limits[0] <= student.low < student.high <= scale.limits[1]
        # A capped score hides its reader's variance, which only the untransformed scores still show.
        if student_fits and not any(self.is_capped(kernel) for kernel in kernels):
            return student
        untransformed = self._untransformed_mean(kernels)
        if self._open_end(kernels):
            bound = self._bounds[1] if self._open_end(kernels) > 0 else self._bounds[0]
            untransformed = replace(untransformed, value=bound)
        wilson = self._wilson(kernels, untransformed, self._test_df(untransformed))
        ends = [scale.transform(wilson.low, readings), scale.transform(wilson.high, readings)]
        if scale.is_skewed and len(kernels) == 1 and untransformed.se > 0:
            df, cases = self._test_df(untransformed), self._score(kernels[0]).influence
            skew = intervals.for_costs(untransformed, df, (self._bounds[0], np.inf), cases)
            ends.append(scale.transform(skew.high, readings))
        # The mean of the readers' transformed scores is not quite the transform of their mean.
        ends += [student.low, student.high] if student_fits else [estimate.value]
        return Interval(float(np.min(ends)), float(np.max(ends)), "transformed-wilson")

    def _untransformed_mean(self, kernels: Kernels) -> Estimate:
        if self.method.pools_readers:
            pooled = u_statistics.PooledScores(kernels, self.rules.fixed_readers)
            return replace(u_statistics.contrast(pooled.scaled(_widening(kernels[0]))), value=pooled.mean)
        scores = [self._score(kernel) for kernel in kernels]
        group = ReaderGroup(scores, self._jackknife_factor(kernels))
        return obuchowski_rockette.contrast(group, fixed_readers=self.rules.fixed_readers)


def _allowing_for_few_cases(estimate: Estimate, df: float) -> float:
    """Hillis's degrees of freedom take the cases' part of the variance as known. Satterthwaite's rule doesn't."""
    if not estimate.reader_part or not estimate.case_part > 0:
        return df
    return 1 / (1 / df + (estimate.case_part / estimate.variance) ** 2 / max(estimate.count - 1, 1))


def _widening(kernel: Kernel) -> float:
    """Each case of a cross-fitted model moves its score by training too."""
    return kernel.readings.variance_factor**0.5


def _union(case_lists: Sequence[Array]) -> Array:
    """Of sorted lists of distinct cases, which are most often all the same."""
    if all(np.array_equal(cases, case_lists[0]) for cases in case_lists[1:]):
        return case_lists[0]
    return np.unique(np.concatenate(case_lists))


def _overlap(first: Array, second: Array) -> bool:
    """Whether two sorted lists share a case. The quick tests spare a sweep of many conditions."""
    if first[0] > second[-1] or second[0] > first[-1]:
        return False
    return first[0] == second[0] or bool(np.isin(first, second).any())


def _linked_sizes(cases_by_condition: dict[str, Array]) -> dict[str, int]:
    """For each condition, the number of its cases and those of every condition that shared cases link it to."""
    clusters: list[tuple[list[str], Array]] = []
    for condition, cases in cases_by_condition.items():
        conditions = [condition]
        unlinked = []
        for other_conditions, other_cases in clusters:
            if _overlap(cases, other_cases):
                conditions += other_conditions
                cases = _union([cases, other_cases])
            else:
                unlinked.append((other_conditions, other_cases))
        clusters = [*unlinked, (conditions, cases)]
    return {condition: len(cases) for conditions, cases in clusters for condition in conditions}
