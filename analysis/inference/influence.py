"""How much each case moves one reader's score. Every covariance between scores is an inner product of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.grouping import sum_by_key
from readerlab.analysis.inference.methods import InferenceMethod
from readerlab.analysis.measures.kernel import Kernel
from readerlab.core.types import Array

_FIRST_PAIR_KEY = 2**31
"""Keys from here up name a pair of units rather than a unit."""


@dataclass(frozen=True)
class Influence:
    """A sparse vector over sampling units, with its keys in order.

    Where an image recurs in other pairs, a trial belongs to two units and would count twice. So each distinct pair
    has a key too, whose square is subtracted (Cameron, Gelbach and Miller's two-way clustering).
    """

    keys: Array
    values: Array

    def __mul__(self, factor: float) -> Influence:
        return Influence(self.keys, self.values * factor)

    def dot(self, other: Influence) -> float:
        """The covariance of the two scores over samples of cases."""
        if np.array_equal(self.keys, other.keys):
            keys = self.keys
            products = self.values * other.values
        else:
            keys, here, there = np.intersect1d(self.keys, other.keys, assume_unique=True, return_indices=True)
            products = self.values[here] * other.values[there]
        first_pair = np.searchsorted(keys, _FIRST_PAIR_KEY)
        return float(products[:first_pair].sum() - products[first_pair:].sum())

    def variance(self) -> float:
        """Of the score. Reusing images can't truly make it more precise than its distinct pairs would."""
        of_pairs = self.values[np.searchsorted(self.keys, _FIRST_PAIR_KEY) :]
        return max(self.dot(self), float(np.sum(of_pairs**2)))

    def cumulant(self, order: int) -> float:
        """Of the score, to first order. The fourth is about the sampling variance of its estimated variance."""
        # NumPy's power of negative numbers is many times slower than multiplying.
        powers = np.prod([self.values] * (order - 1), axis=0)
        return Influence(self.keys, powers).dot(self)

    def variance_df(self) -> float:
        """Satterthwaite's degrees of freedom for `variance`, which are few where a few cases carry most of it."""
        fourth = self.cumulant(4)
        return 2 * self.variance() ** 2 / fourth if fourth > 0 else np.inf


def total(parts: Sequence[Influence]) -> Influence:
    """The influence on a sum of scores."""
    first, *others = parts
    if all(np.array_equal(part.keys, first.keys) for part in others):
        return Influence(first.keys, sum((part.values for part in others), first.values))
    keys = np.concatenate([part.keys for part in parts])
    values = np.concatenate([part.values for part in parts])
    distinct, _, sums = sum_by_key(keys, values)
    return Influence(distinct, sums)


@dataclass(frozen=True)
class ReaderScore:
    """One reader's value of one measure in one condition."""

    reader: str
    value: float
    influence: Influence
    """For the jackknife, still without its factor (N - 1) / N, since N depends on what it is compared with."""
    cases: Array
    """Its distinct cases, as keys."""
    count: int
    """The independent units of its scarcer class."""
    reused: bool = False
    """Whether images or patients recur in other pairs."""

    def transformed(self, value: float, slope: float) -> ReaderScore:
        """The score on another scale, by the delta method."""
        return replace(self, value=value, influence=self.influence * slope)


def reader_score(kernel: Kernel, method: InferenceMethod) -> ReaderScore:
    """A kernel's mean, with each case's influence on it by the jackknife or by DeLong's method."""
    score = _from_margins(kernel, method)
    if kernel.left_out is None or not method.leaves_cases_out:
        return score
    units, values = kernel.left_out()
    return replace(score, influence=Influence(units, values.mean() - values))


def _from_margins(kernel: Kernel, method: InferenceMethod) -> ReaderScore:
    readings, mean = kernel.readings, kernel.value
    present, absent = readings.present.units, readings.absent.units
    deviations = kernel.margins.present - mean
    if not readings.paired:
        of_present = _influence(present, deviations, len(present), method)
        of_absent = _influence(absent, kernel.margins.absent - mean, len(absent), method)
        influence = total([of_present, of_absent])
        count = min(len(of_present.keys), len(of_absent.keys))
        return ReaderScore(readings.reader, mean, influence, influence.keys, count)

    in_two_units = present != absent
    if not in_two_units.any():
        influence = _influence(present, deviations, len(present), method)
        return ReaderScore(readings.reader, mean, influence, influence.keys, len(influence.keys))

    pairs = (np.minimum(present, absent) + 1) * _FIRST_PAIR_KEY + np.maximum(present, absent)
    keys = np.concatenate([present, absent[in_two_units], pairs[in_two_units]])
    values = np.concatenate([deviations, deviations[in_two_units], deviations[in_two_units]])
    influence = _influence(keys, values, len(present), method)
    cases = np.unique(pairs)
    count = min(len(np.unique(present)), len(np.unique(absent)))
    return ReaderScore(readings.reader, mean, influence, cases, count, reused=count < len(cases))


def _influence(units: Array, deviations: Array, n: int, method: InferenceMethod) -> Influence:
    """The exact change in a mean of `n` on leaving out each unit, or DeLong's structural component."""
    keys, counts, sums = sum_by_key(units, deviations)
    if not method.leaves_cases_out:
        # Obuchowski (1997) counts a patient's readings as one. Pairs of two units have more keys than readings.
        independent = min(len(keys), n)
        return Influence(keys, sums / n * np.sqrt(independent / max(independent - 1, 1)))
    return Influence(keys, sums / np.maximum(n - counts, 1))
