"""The weighted two-sample statistic that every measure is.

A measure is the mean, over a signal-present and a signal-absent image, of a sum of terms: its kernel. Each term is a
weight of the first image times a weight of the second, counted when the reader ranks them rightly, wrongly or either
way. Forced choices give the mean over the pairs shown. Ratings give it over all pairs, by sorting. A tie counts half.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from readerlab.analysis.measures.levels import ClassLevels
from readerlab.analysis.measures.readings import ClassReadings, Readings
from readerlab.core.types import Array, Range

Weights = Array | float
"""One for each image of a class, or the same for all."""


@dataclass(frozen=True)
class Term:
    """A pair of images scores the product of their weights, if the reader's ranking of them has this outcome."""

    outcome: Literal["right", "wrong", "either"]
    present: Weights = 1.0
    absent: Weights = 1.0


class Margins(NamedTuple):
    """Each image's mean score over its partners. Either class's margins average to the measure."""

    present: Array
    absent: Array


class LeftOut(NamedTuple):
    """The cases or patients in order, and the value of a measure without each, or how much it then differs."""

    units: Array
    values: Array


@dataclass(eq=False)
class Kernel:
    """One measure's terms, on one reader's readings."""

    readings: Readings
    terms: list[Term]
    known_bounds: Range | None = None
    """The measure's range, where the terms taken one by one don't show it."""
    pair_terms: list[Term] | None = None
    """Terms that show how far single pairs' scores spread, where `terms` hold only each image's mean score."""
    on_scale: bool = False
    """Whether its mean is already on the measure's scale, and so is not transformed."""
    left_out: Callable[[], LeftOut] | None = None
    """For the jackknife, where the margins don't show exactly what leaving out a case would do."""
    remark: str = ""
    """What to say of the {readers} whose kernels have it."""

    @property
    def value(self) -> float:
        """The mean score of a pair. NaN if a response that it needs is missing."""
        return float(self.margins.present.mean())

    @property
    def bounds(self) -> Range:
        """The least and the most that one pair of these images could have scored."""
        return self.known_bounds or bounds_of(self.terms)

    @cached_property
    def score_moments(self) -> tuple[float, float]:
        """The mean and the mean square of one pair's score. A tie counts as right or wrong at random."""
        terms = [term for term in self.pair_terms or self.terms if np.any(term.present) and np.any(term.absent)]
        squares = [_product(term, term) for term in terms]
        crossed = [_product(first, second) for first, second in itertools.combinations(terms, 2)]
        mean = Kernel(self.readings, terms).value if self.pair_terms else self.value
        mean_of_squares = Kernel(self.readings, [term for term in squares if term]).value
        mean_of_crossed = Kernel(self.readings, [term for term in crossed if term]).value
        return mean, mean_of_squares + 2 * mean_of_crossed

    @cached_property
    def margins(self) -> Margins:
        """Each image's mean score. For the pairs shown, both are each trial's score."""
        if self.readings.correct is None:
            return self._over_all_pairs()
        scores = self._trial_scores(self.readings.correct)
        return Margins(scores, scores)

    def _trial_scores(self, correct: Array) -> Array:
        shares: dict[str, Weights] = {"right": correct, "wrong": 1 - correct, "either": 1.0}
        scores = np.zeros(len(correct))
        for term in self.terms:
            share = shares[term.outcome]
            # A response that wasn't collected does no harm where its weight is nothing.
            unused = (share == 0) | (np.asarray(term.absent) == 0)
            scores += np.where(unused, 0, share * term.present * term.absent)
        return scores

    def _over_all_pairs(self) -> Margins:
        present_margins = np.zeros(len(self.readings.present))
        absent_margins = np.zeros(len(self.readings.absent))
        for term in self.terms:
            absent_partners, present_partners = self._partner_weights(term)
            present_margins += term.present * absent_partners
            absent_margins += term.absent * present_partners
        return Margins(present_margins, absent_margins)

    def _partner_weights(self, term: Term) -> tuple[Weights, Weights]:
        """For each present image, then each absent one: the mean weight of the partners with which the term counts."""
        if term.outcome == "either":
            return float(np.mean(term.absent)), float(np.mean(term.present))
        present, absent = self.readings.levels
        of_absent, of_present = (
            (weight_below, weight_above) if term.outcome == "right" else (weight_above, weight_below)
        )
        return present.expected(of_absent(absent, term.absent)), absent.expected(of_present(present, term.present))


def mean_score(readings: Readings, images: ClassReadings, scores: Array) -> Kernel:
    """The kernel of a measure that gives each of some readings a score of its own."""
    return Kernel(readings.one_sample(images), [Term("either", scores.astype(float))])


def bounds_of(terms: Sequence[Term]) -> Range:
    """The least and the most that these terms can add up to."""
    reach = {outcome: np.zeros(2) for outcome in ("right", "wrong", "either")}
    for term in terms:
        corners = np.nan_to_num(np.outer(_extremes(term.present), _extremes(term.absent)))
        reach[term.outcome] += corners.min(), corners.max()
    totals = np.array([reach["right"], reach["wrong"]]) + reach["either"]
    return float(totals.min()), float(totals.max())


def threshold_sweep(readings: Readings, present_weights: Weights, absent_weights: Weights) -> tuple[Array, Array]:
    """The mean weight of the absent and of the present images called positive, as the threshold falls."""
    absent = readings.levels.absent.shares(absent_weights)
    present = readings.levels.present.shares(present_weights)
    return np.append(0, np.cumsum(absent[::-1])), np.append(0, np.cumsum(present[::-1]))


def _extremes(weights: Weights) -> Range:
    """Unlike nanmin and nanmax, these don't warn where every weight is missing."""
    return np.fmin.reduce(np.ravel(weights)), np.fmax.reduce(np.ravel(weights))


def weight_below(images: ClassLevels, weights: Weights = 1.0) -> Array:
    """For each level, the mean weight of the images rated lower, with half for ties."""
    tied = images.shares(weights)
    return np.cumsum(tied) - tied / 2


def weight_above(images: ClassLevels, weights: Weights = 1.0) -> Array:
    """Likewise for those rated higher. The total less `weight_below` would give a perfect reader rounding errors."""
    tied = images.shares(weights)
    return np.cumsum(tied[::-1])[::-1] - tied / 2


def _product(first: Term, second: Term) -> Term | None:
    """The product of two terms' scores. None where it is always 0."""
    if {first.outcome, second.outcome} == {"right", "wrong"}:
        return None
    outcome = second.outcome if first.outcome == "either" else first.outcome
    return Term(outcome, first.present * second.present, first.absent * second.absent)
