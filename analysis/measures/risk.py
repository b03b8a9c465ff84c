"""The risk (Clarkson's Eq. 20), with each case scored at a threshold that was chosen without it or its patient.

The one best threshold of the other cases leaps about as cases are left out, which makes the risk very noisy. So every
threshold has a chance in proportion to exp(-risk / T), where T is about the chance variation among the best ones.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.analysis.measures.cost_paths import CostPaths, GroupedCosts
from readerlab.analysis.measures.kernel import Kernel, Term
from readerlab.analysis.measures.measure import ScoringRules, rated
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.rb_eroc import pair_costs, rb_eroc_curve
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.measures.traced import TracedPath
from readerlab.core.types import Array

_MOST_GROUPS = 500
"""With more cases or patients than this, a few are left out at a time."""
_MOST_THRESHOLDS = 256
_REACH = 10
"""A threshold whose risk is this many T above the least has no chance worth counting."""
_MOST_WIDENING = 2.0
_NEGLIGIBLE = 1e-9
"""As a fraction of an image's cost."""


def risk(readings: Readings, rules: ScoringRules) -> Kernel:
    """The mean cost of a held-out image, at the prevalence."""
    held_out = HeldOutRisk(readings, rules)
    places, chances = held_out.thresholds(rules.prevalence)
    shares = np.array([rules.prevalence, 1 - rules.prevalence])
    by_class = [_widened(*costs.expected(places, chances)) for costs in held_out.classes]
    factor = _widening_for_unseen_errors(by_class, held_out.classes, shares)
    present, absent = [_spread(costs, factor) for costs in by_class]
    terms = [Term("either", shares[0] * present), Term("either", absent=shares[1] * absent)]

    outcomes = [np.append(costs.paths.starts, costs.paths.ends) for costs in held_out.classes]
    kernel = Kernel(rated(readings), terms)
    low = float(shares @ [costs.min() for costs in outcomes])
    high = float(shares @ [costs.max() for costs in outcomes])
    kernel.known_bounds = min(low, kernel.value), max(high, kernel.value)
    return kernel


def _widened(means: Array, variances: Array) -> Array:
    """Images' mean costs, spread about their own mean until they vary as much as costs at one drawn threshold do.

    Standard errors come from that spread. Without this they would miss the way that cases move each other's thresholds.
    """
    if not means.var():
        return means
    return _spread(means, min(np.sqrt(1 + variances.mean() / means.var()), _MOST_WIDENING))


def _widening_for_unseen_errors(by_class: list[Array], classes: list[GroupedCosts], shares: Array) -> float:
    """The factor on the standard error that gives each class at least the variance of half an error.

    At a low prevalence one false alarm weighs a lot, and a sample with none would look far too certain.
    """
    counts = np.array([len(costs) for costs in by_class])
    seen = shares**2 * np.array([costs.var() for costs in by_class]) / counts
    least = shares**2 * np.array([np.mean(costs.paths.jumps**2) for costs in classes]) / 2 / counts**2
    if seen.sum() <= _NEGLIGIBLE * least.sum():  # A score with no variance has its own kind of interval.
        return 1.0
    return float(np.sqrt(np.maximum(seen, least).sum() / seen.sum()))


def _spread(costs: Array, factor: float) -> Array:
    return costs.mean() + factor * (costs - costs.mean())


@dataclass(frozen=True)
class _Stretch:
    """Some places along the curve, with what doesn't depend on the prevalence."""

    places: Array
    others_costs: Array
    """(class, group, place): the mean cost of the images outside the group."""
    held_out_costs: Array
    """Likewise, what the group's own images add to their class's mean cost."""
    gap_ends: Array
    """(group, place): how many ends of gaps between the others' ratings lie there."""


class HeldOutRisk:
    """One reader's risk at any prevalence.

    Attributes
    ----------
    classes : list of GroupedCosts
        Of the signal-present images, and of the signal-absent ones.
    """

    def __init__(self, readings: Readings, rules: ScoringRules) -> None:
        x, y = rb_eroc_curve(readings, rules)
        readings = rated(readings)
        places, paths = _paths(readings, rules)
        # A point at which no cost changes is not another threshold.
        moves = np.abs(np.diff(x)) + np.abs(np.diff(y))
        is_new = np.append(True, moves > 1e-4 * moves.mean())
        self._places = places[is_new]
        self._curve = np.array([y, x])[:, is_new]

        groups, count = _groups(readings, paths)
        self.classes = [GroupedCosts(*each, count) for each in zip(paths, groups, strict=True)]
        if any(np.count_nonzero(costs.counts) < 2 for costs in self.classes):
            raise Unavailable("it needs two cases or patients of each class, to choose a threshold without each")

        # Each of these is (class, group). The first two are of the images outside the group.
        least_costs = []
        steps = []
        own_sizes = []
        for costs in self.classes:
            jumps = costs.paths.jumps
            least_costs.append(costs.mean_of_others(costs.sums(np.minimum(costs.paths.starts, costs.paths.ends))))
            others = len(jumps) - costs.counts
            steps.append(np.sqrt(np.maximum(costs.mean_of_others(costs.sums(jumps**2)), 0)) / others)
            own_sizes.append(costs.sums(np.abs(jumps)) / others)
        self._least_costs = np.array(least_costs)
        self._steps = np.array(steps)
        self._own_sizes = np.array(own_sizes)
        self._negligible = _NEGLIGIBLE * (self._own_sizes.mean() or 1)
        self._stretch: _Stretch | None = None

    def at(self, prevalence: float) -> float:
        """The value of `risk`."""
        shares = np.array([prevalence, 1 - prevalence])
        stretch = self._stretch_worth_trying(shares)
        return float(shares @ np.tensordot(stretch.held_out_costs, self._chances(stretch, shares)))

    def thresholds(self, prevalence: float) -> tuple[Array, Array]:
        """Some places along the curve, and as (group, place) the chance that each is a held-out group's threshold."""
        shares = np.array([prevalence, 1 - prevalence])
        stretch = self._stretch_worth_trying(shares)
        return stretch.places, self._chances(stretch, shares)

    def _chances(self, stretch: _Stretch, shares: Array) -> Array:
        # In place, since a curve does this at every prevalence.
        chances = np.tensordot(shares, stretch.others_costs, 1)
        least = chances.min(axis=1)
        chances -= least[:, None]
        chances *= -1 / self._temperatures(least, shares)[:, None]
        np.exp(np.maximum(chances, -50, out=chances), out=chances)  # Underflow is slow.
        chances *= chances > 1e-20  # So that a perfect reader's risk is exactly 0.
        chances *= stretch.gap_ends
        chances *= 1 / chances.sum(axis=1, keepdims=True)
        return chances

    def _temperatures(self, least_risks: Array | float, shares: Array) -> Array:
        """T for each group.

        Near the best threshold the risk is a random walk on a parabola, whose lowest values vary as the cube root of
        the number of errors. The factor of a half was chosen by simulation.
        """
        step = np.sqrt(np.prod(shares[:, None] * self._steps, axis=0))
        cost_of_errors = np.maximum(least_risks - shares @ self._least_costs, 0)
        return np.maximum(np.cbrt(cost_of_errors * step**2) / 2, self._negligible)

    def _stretch_worth_trying(self, shares: Array) -> _Stretch:
        """The part of the curve that could be near the best, whichever group is left out."""
        points = np.s_[:]
        if len(self._places) > _MOST_THRESHOLDS:
            risks = shares @ self._curve
            margin = _REACH * self._temperatures(risks.min(), shares).max() + 2 * np.max(shares @ self._own_sizes)
            first, last = np.flatnonzero(risks <= risks.min() + margin + self._negligible)[[0, -1]]
            # Its spacing and its ends are rounded, so that neighbouring prevalences can share it.
            spacing = 2 ** int((last - first) // _MOST_THRESHOLDS).bit_length()
            block = 32 * spacing
            points = np.s_[first // block * block : (last // block + 1) * block : spacing]
        places = self._places[points]
        if points.stop and points.stop >= len(self._places):  # Calling every image positive is always worth trying.
            places = np.union1d(places, self._places[-1:])
        if self._stretch is None or not np.array_equal(places, self._stretch.places):
            self._stretch = self._stretch_at(places)
        return self._stretch

    def _stretch_at(self, places: Array) -> _Stretch:
        sums = [costs.sums_at(places) for costs in self.classes]
        others = np.array([costs.mean_of_others(each) for costs, each in zip(self.classes, sums, strict=True)])
        held_out = np.array([each / len(costs.groups) for costs, each in zip(self.classes, sums, strict=True)])
        # A group's own ratings must not add thresholds. Each gap between the others' counts once, half at each end.
        moves = np.ones((others.shape[1], len(places) + 1))
        moves[:, 1:-1] = np.abs(np.diff(others)).sum(axis=0) > self._negligible
        return _Stretch(places, others, held_out, moves[:, :-1] + moves[:, 1:])


def _paths(readings: Readings, rules: ScoringRules) -> tuple[Array, list[CostPaths]]:
    """The place of each point of the RB-EROC curve, and the paths of the present and of the absent images."""
    if readings.traced:
        path = TracedPath(readings)
        return path.points()[0], path.cost_paths()
    costs = pair_costs(readings, rules)
    present, absent = readings.levels
    return np.arange(present.count + 1), [
        CostPaths.of_ratings(costs.false_negative, costs.hit, present),
        CostPaths.of_ratings(costs.true_negative, costs.false_positive, absent),
    ]


def _groups(readings: Readings, paths: list[CostPaths]) -> tuple[list[Array], int]:
    """The group of each present and each absent image, and the number of groups. A case or patient is never split."""
    _, units = np.unique(np.append(readings.present.units, readings.absent.units), return_inverse=True)
    count = int(units.max()) + 1
    if count > _MOST_GROUPS:
        # They are dealt out by their ratings and costs, so that their names and their order in the table don't matter.
        ranks = np.unique(np.append(paths[0].places, paths[1].places), return_inverse=True)[1]
        is_present = np.arange(len(units)) < len(readings.present)
        keys = [np.append(paths[0].jumps, paths[1].jumps), is_present, ranks * is_present, ranks]
        order = np.lexsort([np.bincount(units, key) for key in keys])
        units = np.argsort(order)[units] % _MOST_GROUPS
    return np.split(units, [len(readings.present)]), min(count, _MOST_GROUPS)
