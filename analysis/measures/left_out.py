"""A measure's value without each case or patient in turn, found without scoring the study again."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from readerlab.analysis.grouping import sum_by_key
from readerlab.analysis.measures.kernel import Kernel, LeftOut, Term
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array


def mean_without_each(units: Array, scores: Array) -> LeftOut:
    """For a mean of scores, of which a unit may have several."""
    distinct, counts, sums = sum_by_key(units, scores)
    return LeftOut(distinct, (sums.sum() - sums) / np.maximum(len(scores) - counts, 1))


def ranking_kernel(readings: Readings, weights: Array | None = None) -> Kernel:
    """The share of pairs that are ranked rightly, where a unit may have several rows in both classes.

    Any `weights` are those of the present rows, and have a mean of 1.
    """
    weights = np.ones(len(readings.present)) if weights is None else weights
    area = Kernel(readings, [Term("right", weights)])
    kernel = area
    if np.ptp(weights):
        # A weighted mean is a ratio. This term, whose mean is 0, gives each row its effect on the denominator.
        kernel = Kernel(readings, [*area.terms, Term("either", area.value * (1 - weights))])
    kernel.left_out = partial(_ranking_without_each, area, weights)
    return kernel


def _ranking_without_each(area: Kernel, weights: Array) -> LeftOut:
    readings = area.readings
    units, places = np.unique(np.append(readings.present.units, readings.absent.units), return_inverse=True)
    present, absent = np.split(places, [len(readings.present)])
    by_present_unit = partial(np.bincount, present, minlength=len(units))
    by_absent_unit = partial(np.bincount, absent, minlength=len(units))

    # Pairs within one unit are in both of its margins, and must be taken out only once.
    beaten_within = _beaten_within(readings, present, absent) if by_absent_unit()[present].any() else 0.0

    right = np.full(len(units), area.value * len(present) * len(absent))
    right -= by_present_unit(area.margins.present * len(absent) - weights * beaten_within)
    right -= by_absent_unit(area.margins.absent * len(present))
    of_units = by_present_unit(weights)
    pairs = (of_units.sum() - of_units) * (len(absent) - by_absent_unit())
    return LeftOut(units, np.divide(right, pairs, out=np.full(len(units), area.value), where=pairs > 0))


def _beaten_within(readings: Readings, present: Array, absent: Array) -> Array:
    """How many absent rows of its own unit each present row is ranked above, given each row's unit."""
    ranks = readings.ranks
    absent_keys = np.sort(absent * ranks.levels + ranks.absent)
    present_keys = present * ranks.levels + ranks.present
    below, up_to = (np.searchsorted(absent_keys, present_keys, side) for side in ("left", "right"))
    return (below + up_to) / 2 - np.searchsorted(absent_keys, present * ranks.levels)


class RatingCounts(NamedTuple):
    """How many images of each class have each rating, from the highest down. A model's noise makes them fractions."""

    absent: Array
    present: Array

    def mirrored(self) -> "RatingCounts":
        """With the classes swapped and the scale reversed, which swaps sensitivity and specificity."""
        return RatingCounts(self.present[::-1], self.absent[::-1])


class CurveValue(NamedTuple):
    """A figure that is read from an ROC curve, and how much it falls without one image of each class and rating."""

    value: float
    falls: RatingCounts
    remark: str = ""

    def mirrored(self) -> "CurveValue":
        """As `RatingCounts.mirrored`."""
        return self._replace(falls=self.falls.mirrored())


def rating_counts(readings: Readings) -> RatingCounts:
    """Of one reader's rated images."""
    levels = readings.levels
    absent, present = levels.absent.shares() * len(readings.absent), levels.present.shares() * len(readings.present)
    # Whole counts must be exactly whole, so that a rating is empty once its last image is left out.
    return RatingCounts(absent[::-1].round(9), present[::-1].round(9))


def curve_kernel(readings: Readings, figure: Callable[[RatingCounts], CurveValue]) -> Kernel:
    """A kernel for a figure that is no mean over pairs, which therefore serves only the jackknife."""
    found = figure(rating_counts(readings))

    def left_out() -> LeftOut:
        levels = readings.levels
        classes = (
            (readings.absent.units, levels.absent.expected(found.falls.absent[::-1])),
            (readings.present.units, levels.present.expected(found.falls.present[::-1])),
        )
        every_unit, changes = [], []
        for units, falls in classes:
            # A patient's images are taken to act independently, as they do in a mean.
            distinct, counts, sums = sum_by_key(units, falls)
            every_unit.append(distinct)
            changes.append(-sums * (len(units) - 1) / np.maximum(len(units) - counts, 1))
        distinct, _, sums = sum_by_key(np.concatenate(every_unit), np.concatenate(changes))
        return LeftOut(distinct, sums)

    return Kernel(readings, [Term("either", found.value)], left_out=left_out, remark=found.remark)
