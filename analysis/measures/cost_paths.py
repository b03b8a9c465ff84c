"""How each image's cost changes along an RB-EROC curve, in one form for ordinary observers and for the ideal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from readerlab.analysis.measures.levels import ClassLevels, NoisyLevels
from readerlab.analysis.measures.readings import TracedCosts
from readerlab.core.types import Array


@dataclass(frozen=True)
class CostPaths:
    """One class's images. As the threshold falls, each one's cost jumps once, and the ideal observer's also drifts."""

    starts: Array
    """Each image's cost while nothing is called positive."""
    jumps: Array
    places: Array
    """Where along the curve each image is first called positive, but for any internal noise."""
    drifts: Array
    """(image, step): the changes in cost that come from changing estimates."""
    progress: Callable[[Array], Array]
    """For some places along the curve, the share of each step's drift that has happened, as (step, place)."""
    noisy: NoisyLevels | None = None
    """A noisy model's ratings, which give each image a chance of being called positive at each place."""

    @classmethod
    def of_ratings(cls, if_negative: Array, if_positive: Array, levels: ClassLevels) -> CostPaths:
        """For an observer whose estimates don't depend on the threshold."""
        if isinstance(levels, NoisyLevels):
            noisy = levels
            places = levels.count - levels.centres
        else:
            noisy = None
            places = levels.count - levels.ranks
        no_drifts = np.zeros((len(places), 0))
        return cls(if_negative, if_positive - if_negative, places, no_drifts, lambda at: np.zeros((0, len(at))), noisy)

    @classmethod
    def of_traced(cls, traced: TracedCosts, places: Array, progress: Callable[[Array], Array]) -> CostPaths:
        """For the ideal observer."""
        drifts = traced.changes.astype(float)
        drifts[np.arange(len(drifts)), traced.switch_steps] = 0
        return cls(traced.costs[:, 0].astype(float), traced.jumps.astype(float), places, drifts, progress)

    @property
    def ends(self) -> Array:
        """Each image's cost once everything is called positive."""
        return self.starts + self.jumps + self.drifts.sum(axis=1)


class GroupedCosts:
    """One class's costs, added up within groups of images that are held out together."""

    def __init__(self, paths: CostPaths, groups: Array, group_count: int) -> None:
        self.paths = paths
        self.groups = groups
        self.group_count = group_count
        self.counts = self.sums(np.ones(len(groups)))
        self._starts = self.sums(paths.starts)
        self._drifts = np.zeros((group_count, paths.drifts.shape[1]))
        np.add.at(self._drifts, groups, paths.drifts)

    def sums(self, values: Array) -> Array:
        """Each group's total, from a value for each image."""
        return np.bincount(self.groups, values, self.group_count)

    def sums_at(self, places: Array) -> Array:
        """(group, place): each group's total cost at some places along the curve, which are in order."""
        if self.paths.noisy:
            jumped = _chances_of_positive(self.paths.noisy, places) * self.paths.jumps[:, None]
            return self._starts[:, None] + np.column_stack([self.sums(column) for column in jumped.T])
        columns = len(places) + 1
        first_positive = np.searchsorted(places, self.paths.places)
        jumps = np.bincount(self.groups * columns + first_positive, self.paths.jumps, self.group_count * columns)
        jumped = jumps.reshape(-1, columns)[:, :-1].cumsum(axis=1)
        return self._starts[:, None] + jumped + self._drifts @ self.paths.progress(places)

    def mean_of_others(self, sums: Array) -> Array:
        """From totals whose first axis is the group's, the mean over the images outside each group."""
        return ((sums.sum(axis=0) - sums).T / (len(self.groups) - self.counts)).T

    def expected(self, places: Array, chances: Array) -> tuple[Array, Array]:
        """The mean and the variance of each image's cost, where (group, place) `chances` pick its threshold."""
        paths = self.paths
        if paths.noisy:
            at_each_place = _chances_of_positive(paths.noisy, places)
            positive = np.sum(chances[self.groups] * at_each_place, axis=1)
            spread = np.sum(chances[self.groups] * (at_each_place - positive[:, None]) ** 2, axis=1)
            return paths.starts + positive * paths.jumps, spread * paths.jumps**2
        from_here_on = np.pad(chances[:, ::-1].cumsum(axis=1)[:, ::-1], [(0, 0), (0, 1)])
        positive = np.minimum(from_here_on[self.groups, np.searchsorted(places, paths.places)], 1)
        drifted = (chances @ paths.progress(places).T)[self.groups]
        means = paths.starts + positive * paths.jumps + np.sum(drifted * paths.drifts, axis=1)
        return means, positive * (1 - positive) * paths.jumps**2


def _chances_of_positive(levels: NoisyLevels, places: Array) -> Array:
    """(image, place). Each place along the curve calls one more level positive, from the highest down."""
    return levels.chances_of_reaching(levels.count - places)
