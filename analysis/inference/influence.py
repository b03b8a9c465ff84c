"""How much each case moves one reader's figure. Every covariance between figures is an inner product of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.measures.kernel import Kernel
from readerlab.core.types import Array

_PAIRS = 2**31
"""Keys from here up name a pair of units rather than a unit."""


@dataclass(frozen=True)
class Influence:
    """A sparse vector over sampling units.

    Where an image recurs in other pairs, a trial belongs to two units and would count twice. So each distinct pair
    has a key too, whose square is subtracted (Cameron, Gelbach and Miller's two-way clustering).
    """

    keys: Array
    values: Array

    def __mul__(self, factor: float) -> Influence:
        return replace(self, values=self.values * factor)

    def dot(self, other: Influence) -> float:
        keys, products = self._products(other)
        split = np.searchsorted(keys, _PAIRS)
        return float(products[:split].sum() - products[split:].sum())

    def variance(self) -> float:
        """Reusing images can't truly make a figure more precise than its distinct pairs would."""
        pairs_alone = float(np.sum(self.values[np.searchsorted(self.keys, _PAIRS) :] ** 2))
        return max(self.dot(self), pairs_alone)

    def cumulant(self, order: int) -> float:
        """Of the figure, to first order. The fourth is about the sampling variance of its estimated variance."""
        return Influence(self.keys, self.values ** (order - 1)).dot(self)

    def _products(self, other: Influence) -> tuple[Array, Array]:
        if np.array_equal(self.keys, other.keys):
            return self.keys, self.values * other.values
        keys, mine, theirs = np.intersect1d(self.keys, other.keys, assume_unique=True, return_indices=True)
        return keys, self.values[mine] * other.values[theirs]


def _summed(keys: Array, *columns: Array) -> list[Array]:
    """The distinct keys in order, how often each occurs, and each column's sum for each."""
    if len(keys) and keys.max() < 8 * len(keys):
        counts = np.bincount(keys)
        used = np.flatnonzero(counts)
        return [used, counts[used], *(np.bincount(keys, column)[used] for column in columns)]
    used, where, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return [used, counts, *(np.bincount(where, column) for column in columns)]


def total(parts: Sequence[Influence]) -> Influence:
    if all(np.array_equal(part.keys, parts[0].keys) for part in parts[1:]):
        return Influence(parts[0].keys, sum((part.values for part in parts[1:]), parts[0].values))
    keys, _, values = _summed(np.concatenate([p.keys for p in parts]), np.concatenate([p.values for p in parts]))
    return Influence(keys, values)


@dataclass(frozen=True)
class Figure:
    """One reader's value of one measure in one condition."""

    reader: str
    value: float
    influence: Influence
    """For the jackknife, still without its factor (N - 1) / N, since N depends on what it is compared with."""
    cases: Array
    """Its distinct cases, as keys."""
    count: int
    """Independent units on its scarcer side."""
    reused: bool

    def mapped(self, value: float, slope: float) -> Figure:
        return replace(self, value=value, influence=self.influence * slope)


def _left_out(units: Array, deviations: Array, n: int, method: str) -> Influence:
    """The exact change in a mean of `n` on leaving out each unit, or DeLong's structural component."""
    keys, counts, sums = _summed(units, deviations)
    return Influence(keys, sums / (np.sqrt(n * max(n - 1, 1)) if method == "delong" else np.maximum(n - counts, 1)))


def figure(kernel: Kernel, method: str) -> Figure:
    readings, value = kernel.readings, kernel.value
    sides = readings.present.units, readings.absent.units
    if readings.correct is None:
        parts = [_left_out(u, own - value, len(own), method) for u, own in zip(sides, kernel.margins, strict=True)]
        influence = total(parts)
        return Figure(readings.reader, value, influence, influence.keys, min(len(part.keys) for part in parts), False)
    deviations, apart = kernel.margins[0] - value, sides[0] != sides[1]
    if not apart.any():
        influence = _left_out(sides[0], deviations, len(deviations), method)
        return Figure(readings.reader, value, influence, influence.keys, len(influence.keys), False)
    pairs = (np.minimum(*sides) + 1) * _PAIRS + np.maximum(*sides)
    influence = _left_out(
        np.concatenate([sides[0], sides[1][apart], pairs[apart]]),
        np.concatenate([deviations, deviations[apart], deviations[apart]]),
        len(deviations),
        method,
    )
    cases, count = np.unique(pairs), min(len(np.unique(side)) for side in sides)
    return Figure(readings.reader, value, influence, cases, count, count < len(cases))
