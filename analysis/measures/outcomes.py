"""What a reader's answers would cost under each decision, and the box in which areas are compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from readerlab.analysis.measures.readings import ClassReadings, Readings
from readerlab.core.types import Array, Range
from readerlab.protocols.costs import CostMatrix
from readerlab.protocols.outcome_cost import Cost

_ROUNDING = 1e-12


class Unavailable(Exception):
    """The responses collected can't give this measure. Nothing is imputed."""


@dataclass(frozen=True)
class OutcomeCosts:
    """Clarkson's C00 and C10 for each signal-absent image, and C01 and C11 for each signal-present one."""

    true_negative: Array
    false_negative: Array
    false_positive: Array
    hit: Array

    @property
    def alpha(self) -> Array:
        """What calling each signal-absent image positive adds to its cost: Eq. 28's α."""
        return self.false_positive - self.true_negative

    @property
    def beta(self) -> Array:
        """What calling each signal-present image positive saves: Eq. 28's β."""
        return self.false_negative - self.hit

    @property
    def any_negative(self) -> bool:
        """Whether some outcome is a gain, so that a mean cost can be below 0."""
        outcomes = (self.true_negative, self.false_negative, self.false_positive, self.hit)
        return any((costs < 0).any() for costs in outcomes)


def outcome_costs(readings: Readings, costs: CostMatrix) -> OutcomeCosts:
    """Each image's cost under each decision. For the ideal observer, those at the two ends of its curve."""
    present, absent = readings.present, readings.absent
    if present.traced and absent.traced:
        return OutcomeCosts(
            true_negative=absent.traced.costs[:, 0],
            false_negative=present.traced.costs[:, 0],
            false_positive=absent.traced.costs[:, -1],
            hit=present.traced.costs[:, -1],
        )
    costs = costs_in_condition(readings, costs)
    true_negative = absent.cost_of_each(costs.true_negative)
    false_negative = present.cost_of_each(costs.false_negative)
    false_positive = _unless_unmarked(readings, absent, absent.cost_of_each(costs.false_positive), true_negative)
    hit = _unless_unmarked(readings, present, present.cost_of_each(costs.true_positive), false_negative)
    return OutcomeCosts(true_negative, false_negative, false_positive, hit)


def costs_in_condition(readings: Readings, costs: CostMatrix) -> CostMatrix:
    """The costs with distances on this condition's own grid, whose slices may be thicker than another's."""
    geometry = readings.geometry
    if geometry is None or geometry.pixel_sides == tuple(costs.sides.values()):
        return costs
    return costs.on(geometry)


def _unless_unmarked(readings: Readings, images: ClassReadings, if_positive: Array, if_negative: Array) -> Array:
    """An image that was rated too low to need estimates, and got none, is negative at every threshold."""
    if readings.paired or images.rating is None:
        return if_positive
    unmarked = np.isnan(if_positive) & (images.rating <= readings.unmarked_up_to)
    return np.where(unmarked, if_negative, if_positive)


def missing_responses(readings: Readings, costs: CostMatrix | None) -> str:
    """The reason why a measure is unavailable: the columns that it needs and some trial lacks."""
    lacking = []
    if costs:
        for cost in (costs.true_negative, costs.false_positive):
            lacking += _lacking_columns(cost, readings.absent, "absent" if readings.paired else "estimate")
        for cost in (costs.false_negative, costs.true_positive):
            lacking += _lacking_columns(cost, readings.present, "present" if readings.paired else "estimate")
    lacking += [name for name in ("localized", "utility") if np.isnan(readings.extras.get(name, 0)).any()]
    return f"it needs {', '.join(dict.fromkeys(lacking))} on trials where that is blank or was not asked for"


def _lacking_columns(cost: Cost, images: ClassReadings, prefix: str) -> list[str]:
    truths = [f"true_{name}" for name in cost.true if np.isnan(images.truth.get(name, np.nan)).any()]
    estimates = [f"{prefix}_{name}" for name in cost.estimated if np.isnan(images.estimate.get(name, np.nan)).any()]
    return truths + estimates


@dataclass(frozen=True)
class Box:
    """The right edge and the ceiling that all curves share."""

    x_max: float
    y_max: float
    """Zero in application I, whose curves all start at the same point."""
    overrun: str = ""
    """Which curve passes an edge that the protocol states, if one does. No area can then be taken in this box."""


def common_box(cells: Sequence[Readings], costs: CostMatrix, ranges: Mapping[str, Range] | None) -> Box:
    """One box for a whole comparison. Without response ranges, it just holds the costliest answer given."""
    outcomes = {cell: outcome_costs(cell, costs) for cell in cells}
    false_positives = _complete({cell: outcome.false_positive for cell, outcome in outcomes.items()})
    x_max = costs.settings.x_max or _default_edge(costs.false_positive, false_positives, ranges or {})
    overrun = _overrun("x_max", x_max, false_positives)
    if not costs.unconditional:
        return Box(x_max, 0.0, overrun)
    false_negatives = _complete({cell: outcome.false_negative for cell, outcome in outcomes.items()})
    y_max = costs.settings.y_max or _default_edge(costs.false_negative, false_negatives, ranges or {})
    return Box(x_max, y_max, overrun or _overrun("y_max", y_max, false_negatives))


def _complete(incurred: Mapping[Readings, Array]) -> dict[Readings, Array]:
    return {cell: values for cell, values in incurred.items() if len(values) and not np.isnan(values).any()}


def _default_edge(cost: Cost, incurred: Mapping[Readings, Array], ranges: Mapping[str, Range]) -> float:
    """An edge that no curve passes. A curve ends at the mean of its `incurred` costs."""
    if {*cost.estimated, *cost.true} <= set(ranges):
        furthest = max((float(values.mean()) for values in incurred.values()), default=0.0)
        largest = cost.largest(ranges)
        return furthest if _passes(furthest, largest) else largest
    return max((float(values.max()) for values in incurred.values()), default=0.0)


def _overrun(key: str, edge: float, incurred: Mapping[Readings, Array]) -> str:
    """Why an edge won't do, with the remedy. It is empty if every curve ends within it."""
    ends = {cell: float(values.mean()) for cell, values in incurred.items()}
    cell = max(ends, key=lambda cell: ends[cell], default=None)
    if cell is None or not _passes(ends[cell], edge):
        return ""
    return (
        f"costs.{key} is {edge:g}, but the curve of {cell.reader} in {cell.condition} reaches {ends[cell]:g}. "
        f"Raise it in a file given as --protocol, whose [costs] needs only {key} for a study"
    )


def _passes(end: float, edge: float) -> bool:
    return end > edge + _ROUNDING * abs(edge)
