"""Disagreement summed over pairs of readings, in time that grows with the readings and not with their pairs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from readerlab.core.types import Array

Distance = Callable[[Array, Array], Array]
"""From the readings' values and groups, each reading's summed distance from all those of its group."""


def any_pair(values: Array, groups: Array) -> Array:
    """Every pair counts 1, so that sums are numbers of pairs."""
    return np.bincount(groups)[groups].astype(float)


def unequal(values: Array, groups: Array) -> Array:
    """1 between different categories."""
    categories, distinct = pd.factorize(values)
    return any_pair(values, groups) - any_pair(values, groups * len(distinct) + categories)


def squared(values: Array, groups: Array) -> Array:
    """The squared difference."""
    sizes = np.bincount(groups)
    deviations = values - (np.bincount(groups, values) / np.maximum(sizes, 1))[groups]
    return sizes[groups] * deviations**2 + np.bincount(groups, deviations**2)[groups]


def absolute(values: Array, groups: Array) -> Array:
    """The absolute difference, from running sums over each group's sorted values."""
    order = np.lexsort((values, groups))
    value, group = values[order], groups[order]
    sizes = np.bincount(groups)
    first = (np.cumsum(sizes) - sizes)[group]
    end, place = first + sizes[group], np.arange(len(value))
    running = np.append(0, np.cumsum(value))
    from_lower = (place - first) * value - (running[place] - running[first])
    from_higher = running[end] - running[place] - (end - place) * value
    sums = np.empty(len(value))
    sums[order] = from_lower + from_higher
    return sums


@dataclass(frozen=True)
class RatedCases:
    """One condition's readings, at most one by each reader of each case. Readers, cases and units count from 0.

    A unit is a patient, or a case where no patient is named. It is what the jackknife leaves out.
    """

    values: Array
    readers: Array
    cases: Array
    units: Array
    unit_count: int

    def only(self, keep: Array) -> RatedCases:
        """The readings that a mask picks, with their numbers unchanged."""
        return RatedCases(self.values[keep], self.readers[keep], self.cases[keep], self.units[keep], self.unit_count)


@dataclass(frozen=True)
class PairSums:
    """Sums of a distance over ordered pairs of readings, in which a reading is also paired with itself.

    Each is an array: the sum over all the units, and then the sum without each unit in turn.
    """

    rated: RatedCases
    distance: Distance

    @cached_property
    def all_pairs(self) -> Array:
        """Of any two readings."""
        return self._within(np.zeros_like(self.rated.readers))

    @cached_property
    def same_reader(self) -> Array:
        """Of two readings by one reader."""
        return self._within(self.rated.readers)

    @cached_property
    def same_case(self) -> Array:
        """Of two readings of one case."""
        return self._without_each_unit(self.distance(self.rated.values, self.rated.cases))

    @cached_property
    def readings(self) -> Array:
        """The number of readings, and so of the pairs of a reading with itself."""
        return self._without_each_unit(np.ones(len(self.rated.values)))

    def _within(self, groups: Array) -> Array:
        rated = self.rated
        sums = self._without_each_unit(self.distance(rated.values, groups))
        # A unit's readings stand on either side of a pair, and pairs with both sides in it must leave only once.
        inside = self.distance(rated.values, pd.factorize(groups * rated.unit_count + rated.units)[0])
        sums[1:] -= sums[0] - sums[1:] - np.bincount(rated.units, inside, rated.unit_count)
        return sums

    def _without_each_unit(self, of_readings: Array) -> Array:
        of_units = np.bincount(self.rated.units, of_readings, self.rated.unit_count)
        return of_units.sum() - np.append(0, of_units)
