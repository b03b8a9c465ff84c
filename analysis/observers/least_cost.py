"""The estimates that minimise a posterior cost (Eqs. 10, 52 and 53), for one of the two decisions.

An estimate has one expected cost if the decision is right, and another if it is wrong. The best estimate minimises
q × the first + (1 - q) × the second, where q is the posterior probability of the class decided on. It changes with q,
so each image is summarised once, in a form that answers for any q.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from readerlab.analysis.observers.answers import CandidateCosts, PosteriorMoments, map_arrays
from readerlab.analysis.observers.expected_costs import (
    CostConvolution,
    CostTable,
    Truths,
    depends_only_on_position_error,
)
from readerlab.analysis.observers.signal_class import SignalClass
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.costs import Cost, CostMatrix, Costs, QuadraticCosts
from readerlab.protocols.outcome_cost import unit_in_pixel_widths

_MOST_TABLE_ENTRIES = 2**24
_LARGEST_BIN = 256
_FEWEST_POSITIONS_TO_CONVOLVE = 65
_PROBABILITIES = np.concatenate([[0], expit(np.linspace(-10, 10, 81)), [1]])
"""Of many candidates, only those that are best at one of these values of q are kept."""


class BestEstimate(NamedTuple):
    """For each image, the estimate and its expected cost if the decision is right and if it is wrong."""

    estimates: Values
    if_right: Array
    if_wrong: Array


class LeastCostEstimator(Protocol):
    """The estimator that goes with deciding on one class."""

    def summarise(self, decided_mass: Array, other_mass: Array) -> PosteriorMoments | CandidateCosts:
        """From the images' posteriors over the class decided on, and over the other."""

    def best(self, summary: Any, q: Array) -> BestEstimate:
        """From what `summarise` gave, and each image's posterior probability of the class decided on."""


class Estimators(NamedTuple):
    """For deciding that the signal is present, and that it is absent."""

    present: LeastCostEstimator
    absent: LeastCostEstimator


@singledispatch
def least_cost_estimators(
    settings: Costs, costs: CostMatrix, present: SignalClass, absent: SignalClass, ranges: Mapping[str, Range]
) -> Estimators:
    """The estimators for a kind of costs. Where no formula is registered, they search."""
    return Estimators(
        _SearchingEstimator(costs.true_positive, costs.false_positive, present, absent, ranges),
        _SearchingEstimator(costs.true_negative, costs.false_negative, absent, present, ranges),
    )


@least_cost_estimators.register
def _(
    settings: QuadraticCosts, costs: CostMatrix, present: SignalClass, absent: SignalClass, ranges: Mapping[str, Range]
) -> Estimators:
    theta, phi = costs.true_positive.estimated, costs.true_negative.estimated
    return Estimators(
        _QuadraticEstimator(settings.c11, settings.c10, present, theta, absent, phi, costs.sides),
        _QuadraticEstimator(settings.c00, settings.c01, absent, phi, present, theta, costs.sides),
    )


@dataclass
class _QuadraticEstimator:
    """Eqs. 36, 75 and 76: the posterior mean, shrunk towards zero."""

    right_weight: float
    wrong_weight: float
    decided: SignalClass
    names: list[str]
    other: SignalClass
    other_names: list[str]
    sides: Mapping[str, float]

    def summarise(self, decided_mass: Array, other_mass: Array) -> PosteriorMoments:
        summary = PosteriorMoments({}, {}, np.zeros(len(decided_mass)))
        for name in self.names:
            summary.means[name], summary.variances[name] = self.decided.moments(decided_mass, name)
        for name in self.other_names:
            unit = unit_in_pixel_widths(name, self.sides)
            summary.other_mean_square += unit**2 * self.other.mean_square(other_mass, name)
        return summary

    def best(self, summary: PosteriorMoments, q: Array) -> BestEstimate:
        shrinkage = self.right_weight * q / np.maximum(self.right_weight * q + self.wrong_weight * (1 - q), 1e-300)
        estimates, if_right, if_wrong = {}, np.zeros(len(q)), summary.other_mean_square
        for name in self.names:
            # The least cost is in proportion to this, which picks the best place to cut an angle's circle.
            costs = (1 - shrinkage[:, None]) * summary.means[name] ** 2 + summary.variances[name]
            best_cut = np.arange(len(q)), costs.argmin(axis=1)
            mean, variance = summary.means[name][best_cut], summary.variances[name][best_cut]
            estimate = shrinkage * mean
            estimates[name] = self.decided.near_prior(estimate, name)
            unit = unit_in_pixel_widths(name, self.sides)
            if_right = if_right + unit**2 * ((estimate - mean) ** 2 + variance)
            if_wrong = if_wrong + unit**2 * estimate**2
        return BestEstimate(estimates, self.right_weight * if_right, self.wrong_weight * if_wrong)


class _SearchingEstimator:
    """For any costs, by trying candidates across the response ranges."""

    def __init__(
        self, right_cost: Cost, wrong_cost: Cost, decided: SignalClass, other: SignalClass, ranges: Mapping[str, Range]
    ) -> None:
        estimated = sorted({*right_cost.estimated, *wrong_cost.estimated})
        positions = [name for name in estimated if name in decided.position_names]
        shape_names = [name for name in estimated if name not in positions]
        count = _values_per_parameter(len(estimated), len(shape_names))
        tried = {name: _candidate_values(decided.values[name], ranges[name], count) for name in shape_names}
        convolves = _can_convolve(right_cost, wrong_cost, decided, ranges)

        # Positions are put in bins, as small as will let the table of costs fit in memory.
        for bin_size in range(1, _LARGEST_BIN + 1):
            truths, other_truths = Truths(right_cost, decided, bin_size), Truths(wrong_cost, other, bin_size)
            if not convolves:
                for name in positions:
                    places = truths.values.get(name, decided.values[name].ravel()[::bin_size])
                    tried[name] = _candidate_positions(places, ranges[name], bin_size)
            rows = max(2 * truths.size if convolves else truths.size, other_truths.size)
            if rows * math.prod(len(values) for values in tried.values()) <= _MOST_TABLE_ENTRIES:
                break

        combinations = np.meshgrid(*tried.values(), indexing="ij")
        self._candidates = {name: values.ravel() for name, values in zip(tried, combinations, strict=True)}
        self._if_wrong = CostTable(wrong_cost, other_truths, self._candidates)
        self._if_right: CostTable | CostConvolution
        if convolves:
            self._if_right = CostConvolution(right_cost, truths, self._candidates, decided.position_names)
        else:
            self._if_right = CostTable(right_cost, truths, self._candidates)

    def summarise(self, decided_mass: Array, other_mass: Array) -> CandidateCosts:
        right, wrong = self._if_right(decided_mass), self._if_wrong(other_mass)
        images, candidates = right.costs.shape
        estimates = {name: np.broadcast_to(values, (images, candidates)) for name, values in self._candidates.items()}
        summary = CandidateCosts(estimates | right.positions, right.costs, wrong.costs)
        if candidates <= len(_PROBABILITIES):
            return summary
        kept = np.stack([_cheapest(summary, np.full(images, q)) for q in _PROBABILITIES], axis=1)
        return map_arrays(lambda values: np.take_along_axis(values, kept, axis=1), summary)

    def best(self, summary: CandidateCosts, q: Array) -> BestEstimate:
        chosen = np.arange(len(q)), _cheapest(summary, q)
        estimates = {name: values[chosen] for name, values in summary.estimates.items()}
        return BestEstimate(estimates, summary.if_right[chosen], summary.if_wrong[chosen])


def _cheapest(summary: CandidateCosts, q: Array) -> Array:
    # Keeping q off 0 and 1 breaks ties in favour of the other cost.
    q = np.clip(q, 1e-12, 1 - 1e-12)[:, None]
    return np.argmin(q * summary.if_right + (1 - q) * summary.if_wrong, axis=1)


def _can_convolve(right_cost: Cost, wrong_cost: Cost, decided: SignalClass, ranges: Mapping[str, Range]) -> bool:
    if decided.grid is None or math.prod(decided.grid.shape[1:]) < _FEWEST_POSITIONS_TO_CONVOLVE:
        return False
    if not decided.is_evenly_spaced or set(decided.position_names) & set(wrong_cost.estimated):
        return False
    return depends_only_on_position_error(right_cost, decided, ranges)


def _values_per_parameter(estimated: int, other_than_position: int) -> int:
    """Fewer of each where there are more parameters, since every combination is tried."""
    if estimated == 1:
        return 201
    return {1: 25, 2: 13, 3: 7}.get(other_than_position, 5)


def _candidate_values(hypotheses: Array, limits: Range, count: int) -> Array:
    """Half are spread over the response range, and half over the prior, on its own values where they are few."""
    over_prior = np.unique(hypotheses)
    if len(over_prior) > count // 2:
        over_prior = np.linspace(over_prior[0], over_prior[-1], count // 2)
    over_range = np.linspace(*limits, count - count // 2)
    return np.unique(np.clip(np.concatenate([over_prior, over_range]), *limits))


def _candidate_positions(true_positions: Array, limits: Range, bin_size: int) -> Array:
    """The signal's own positions, and as closely spaced ones over the rest of the response range."""
    places = np.unique(true_positions)
    step = np.diff(places).min(initial=np.inf)
    if len(places) < 8:  # A few listed places may lie far apart, and the best estimate between them.
        step = min(step, bin_size)
    spread = np.arange(limits[0] + 0.5, limits[1], max(step, bin_size))
    distance_to_nearest = np.abs(spread[:, None] - places).min(axis=1)
    return np.unique(np.concatenate([places, spread[distance_to_nearest >= 0.75 * step]]))
