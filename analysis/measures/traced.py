"""The ideal observer's RB-EROC curve and its area, from each image's cost at a grid of thresholds.

From one threshold to the next, some images switch to being called positive, and the others' costs drift as their
estimates change. The curve takes half of the drift, then the switches one by one, then the other half. So where
estimates don't change with the threshold, the curve is exactly that of an ordinary observer with the same ranking.
"""

from dataclasses import replace

import numpy as np

from readerlab.analysis.measures.cost_paths import CostPaths
from readerlab.analysis.measures.kernel import Kernel, Margins, Term
from readerlab.analysis.measures.readings import Readings, TracedCosts, rank_together
from readerlab.core.types import Array


class TracedPath:
    """The moves that make up the ideal observer's curve, each numbered by its place in the order."""

    def __init__(self, readings: Readings) -> None:
        assert readings.present.traced
        assert readings.absent.traced
        self.readings = readings
        self.present = readings.present.traced
        self.absent = readings.absent.traced
        ranks = rank_together(self.present.statistic, self.absent.statistic)
        # The first and last places of a step are for its drift.
        self.places_per_step = ranks.levels + 2
        self.present_places = self.present.switch_steps * self.places_per_step + ranks.levels - ranks.present
        self.absent_places = self.absent.switch_steps * self.places_per_step + ranks.levels - ranks.absent

    def area_terms(self) -> list[Term]:
        """Terms whose mean is the area under the curve, over the pairs shown or over all pairs."""
        trapezoids = self._trapezoids()
        # A trapezoid takes two images that switch in the same step as tied. Put their real order in its place.
        exact = self._penalties(self.present_places, self.absent_places)
        tied = self._penalties(self.present.switch_steps, self.absent.switch_steps)
        present = trapezoids.present + exact.present - tied.present
        if self.readings.paired:
            return [Term("either", present)]
        absent = trapezoids.absent + exact.absent - tied.absent
        return [Term("either", present), Term("either", absent=absent - absent.mean())]

    def points(self) -> tuple[Array, Array, Array]:
        """The place of each point's last move, the points' x, and their y. The first point comes before any move."""
        present_places, rises = self._moves(self.present, self.present_places)
        absent_places, runs = self._moves(self.absent, self.absent_places)
        places = np.union1d(present_places, absent_places)
        dx = np.bincount(np.searchsorted(places, absent_places), runs, len(places))
        dy = np.bincount(np.searchsorted(places, present_places), rises, len(places))
        x = np.cumsum(np.append(self.absent.costs[:, 0].mean(), dx))
        y = np.cumsum(np.append(self.present.costs[:, 0].mean(), dy))
        return np.append(-1, places), x, y

    def cost_paths(self) -> list[CostPaths]:
        """How the cost of each present image, and of each absent one, changes from place to place."""
        return [
            CostPaths.of_traced(self.present, self.present_places, self._progress),
            CostPaths.of_traced(self.absent, self.absent_places, self._progress),
        ]

    def _trapezoids(self) -> Margins:
        heights = self.present.midpoints
        widths = self.absent.changes
        if self.readings.paired:
            areas = np.einsum("ik,ik->i", heights, widths)
            return Margins(areas, areas)
        return Margins(heights @ widths.mean(axis=0), widths @ heights.mean(axis=0))

    def _penalties(self, present_order: Array, absent_order: Array) -> Margins:
        """Eq. 28's wrong·α·β, if images are called positive in this order."""
        ranked = replace(
            self.readings,
            present=replace(self.readings.present, rating=-present_order),
            absent=replace(self.readings.absent, rating=-absent_order),
        )
        if ranked.paired:
            ranked.correct = (1 + np.sign(absent_order - present_order)) / 2
        return Kernel(ranked, [Term("wrong", -self.present.jumps, self.absent.jumps)]).margins

    def _moves(self, traced: TracedCosts, switch_places: Array) -> tuple[Array, Array]:
        """The places and the sizes of one class's changes in mean cost."""
        images, steps = traced.changes.shape
        drifts = traced.changes.sum(axis=0) - np.bincount(traced.switch_steps, traced.jumps, steps)
        starts = np.arange(steps) * self.places_per_step
        places = np.concatenate([starts, switch_places, starts + self.places_per_step - 1])
        return places, np.concatenate([drifts / 2, traced.jumps, drifts / 2]) / images

    def _progress(self, places: Array) -> Array:
        """(step, place): the share of each step's drift that has happened."""
        starts = np.arange(self.present.changes.shape[1])[:, None] * self.places_per_step
        return 0.5 * (places >= starts) + 0.5 * (places >= starts + self.places_per_step - 1)
