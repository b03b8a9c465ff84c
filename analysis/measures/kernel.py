"""The weighted two-sample statistic that every measure is.

A measure is the mean, over a signal-present and a signal-absent image, of a sum of terms. Each term is a weight of
the first image times a weight of the second, counted when the reader ranks them rightly, wrongly or either way.
Forced choices give the mean over the pairs shown. Ratings give it over all pairs, by sorting. A tie counts half.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array, Range


@dataclass(frozen=True)
class Term:
    outcome: Literal["right", "wrong", "either"]
    present: Any = 1.0
    absent: Any = 1.0


def _weight_below(ranks: Array, weights: Any, levels: int) -> Array:
    """For each rating, the mean weight of the images rated lower, with half for ties."""
    at = np.bincount(ranks, np.broadcast_to(weights, ranks.shape), levels) / len(ranks)
    return np.cumsum(at) - at / 2


@dataclass
class Kernel:
    readings: Readings
    terms: list[Term]
    least: float = -np.inf
    """A floor on the measure that its terms, taken one by one, don't show."""

    @cached_property
    def margins(self) -> tuple[Array, Array]:
        """Each present image's mean over its partners, and each absent image's. Both average to the measure."""
        if self.readings.correct is not None:
            values = self._paired(self.readings.correct)
            return values, values
        present, absent, levels = self.readings.ranks
        rows, columns = np.zeros(len(present)), np.zeros(len(absent))
        for term in self.terms:
            over_absent: Any = np.mean(term.absent)
            over_present: Any = np.mean(term.present)
            if term.outcome != "either":
                beaten = _weight_below(absent, term.absent, levels)[present]
                beating = _weight_below(present, term.present, levels)[absent]
                right = term.outcome == "right"
                over_absent, over_present = (
                    (beaten, over_present - beating) if right else (over_absent - beaten, beating)
                )
            rows += term.present * over_absent
            columns += term.absent * over_present
        return rows, columns

    def _paired(self, correct: Array) -> Array:
        values = np.zeros(len(correct))
        for term in self.terms:
            share = {"right": correct, "wrong": 1 - correct, "either": 1.0}[term.outcome]
            # A response that wasn't collected does no harm where its weight is nothing.
            values += np.where((share == 0) | (np.asarray(term.absent) == 0), 0, share * term.present * term.absent)
        return values

    @property
    def value(self) -> float:
        return float(self.margins[0].mean())

    @property
    def bounds(self) -> Range:
        """The least and the most that one pair of these images could have scored."""
        reach = {outcome: np.zeros(2) for outcome in ("right", "wrong", "either")}
        for term in self.terms:
            ends = [
                [pick.reduce(np.ravel(weights)) for pick in (np.fmin, np.fmax)]
                for weights in (term.present, term.absent)
            ]
            corners = np.nan_to_num(np.outer(ends[0], ends[1]))
            reach[term.outcome] += corners.min(), corners.max()
        both = np.array([reach["right"], reach["wrong"]]) + reach["either"]
        return max(float(both.min()), self.least), float(both.max())


def threshold_sweep(readings: Readings, present_weights: Any, absent_weights: Any) -> tuple[Array, Array]:
    """The mean weight of the absent and of the present images called positive, as the threshold falls."""
    present, absent, levels = readings.ranks

    def called(ranks: Array, weights: Any) -> Array:
        return np.append(0, np.cumsum(np.bincount(ranks, np.broadcast_to(weights, ranks.shape), levels)[::-1])) / len(
            ranks
        )

    return called(absent, absent_weights), called(present, present_weights)
