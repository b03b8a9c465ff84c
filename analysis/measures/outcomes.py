"""What a reader's answers would cost under each decision, and the box in which areas are compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from readerlab.analysis.measures.readings import Readings
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range
from readerlab.protocols.costs import CostMatrix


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
        return self.false_positive - self.true_negative

    @property
    def beta(self) -> Array:
        return self.false_negative - self.hit


def outcome_costs(readings: Readings, costs: CostMatrix) -> OutcomeCosts:
    sides = (readings.absent, readings.present) * 2
    return OutcomeCosts(
        *(np.broadcast_to(cost(side.estimate, side.truth), len(side)) for cost, side in zip(costs, sides, strict=True))
    )


def missing_responses(readings: Readings, costs: CostMatrix | None) -> str:
    """The columns that the costs need and some trial lacks."""
    paired, lacking = readings.correct is not None, dict[str, None]()
    sides = (("absent", readings.absent), ("present", readings.present)) * 2
    for cost, (label, side) in zip(costs or (), sides, strict=False):
        for prefix, names, values in (
            ("true", cost.true, side.truth),
            (label if paired else "estimate", cost.estimated, side.estimate),
        ):
            for name in names:
                if name not in values or np.isnan(values[name]).any():
                    lacking[f"{prefix}_{name}"] = None
    lacking |= {name: None for name in ("localized", "utility") if np.isnan(readings.extras.get(name, 0)).any()}
    return f"it needs {', '.join(lacking)} on trials where that is blank or was not asked for"


@dataclass(frozen=True)
class Box:
    x_max: float
    y_max: float
    """Zero in application I, whose curves all start at the same point."""


def common_box(cells: Sequence[Readings], costs: CostMatrix, ranges: Mapping[str, Range] | None) -> Box:
    """One box for a whole comparison. Without response ranges, it just holds the costliest answer given."""
    ends: dict[str, list[tuple[float, float, Readings]]] = {"x_max": [], "y_max": []}
    for cell in cells:
        if cell.traced:
            values = cell.traced["x_end"], cell.traced["y_start"]
        else:
            own = outcome_costs(cell, costs)
            values = own.false_positive, own.false_negative
        for found, column in zip(ends.values(), values, strict=True):
            if len(column) and not np.isnan(column).any():
                found.append((float(column.mean()), float(column.max()), cell))
    edges = {"y_max": 0.0}
    for name, cost in {"x_max": costs.false_positive, "y_max": costs.false_negative}.items():
        if name == "y_max" and not costs.unconditional:
            continue
        mean, _, cell = max(ends[name], key=lambda end: end[0], default=(0.0, 0.0, cells[0]))
        if (stated := getattr(costs.settings, name)) is not None:
            if stated < mean * (1 - 1e-12):
                raise InputError(
                    f"costs.{name} is {stated:g}, but the curve of {cell.reader} in "
                    f"{cell.condition} reaches {mean:g}. Raise it."
                )
            edges[name] = stated
        elif not cost.variables or (ranges and {*cost.estimated, *cost.true} <= set(ranges)):
            largest = cost.largest(ranges or {})
            edges[name] = mean if mean > largest + 1e-12 * abs(largest) else largest
        else:
            edges[name] = max((largest for _, largest, _ in ends[name]), default=0.0)
    return Box(**edges)
