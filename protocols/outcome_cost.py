"""The cost of one outcome of a decision, as a formula that can be evaluated on arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import PLANE_AXES, norm
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.expression import Expression

ESTIMATE = "estimate_"
TRUE = "true_"
"""In a formula, these go before a parameter's name."""

Sides = Mapping[str, float]
"""A pixel's side along each axis of a position, in pixel widths."""
SQUARE_PIXELS: Sides = dict.fromkeys(PLANE_AXES, 1.0)

_GRID_POINTS = 1e5
_MOST_POINTS_PER_PARAMETER = 101


def unit_in_pixel_widths(parameter: str, sides: Sides) -> float:
    """The length of one step of a parameter that counts pixels along an axis, as `z` and `sigma_z` count slices."""
    axis = parameter.rpartition("_")[2]
    return sides.get(axis, 1.0)


class Cost:
    """The cost of one outcome, as a function of the estimated and the true parameters.

    Parameters
    ----------
    outcome : str
        The outcome's name, for messages.
    text : str
        A formula in `estimate_P` and `true_P` for any parameter P, and `distance`, the error in position.
    sides : mapping of str to float, default: square pixels in a plane
        The parameters that make up a position, each with a pixel's side along it. They make `distance` physical.

    Attributes
    ----------
    formula : Expression
        The checked formula.
    variables : set of str
        Every `estimate_P` and `true_P` that it needs, including those behind `distance`.
    estimated, true : list of str
        The parameters whose estimates it needs, and those whose true values it needs.

    Examples
    --------
    >>> cost = Cost("true_positive", "distance^2")
    >>> float(cost({"x": 3, "y": 4}, {"x": 0, "y": 0}))
    25.0
    """

    def __init__(self, outcome: str, text: str, sides: Sides = SQUARE_PIXELS) -> None:
        self.outcome = outcome
        self._sides = dict(sides)
        try:
            self.formula = Expression(text)
        except InputError as error:
            raise InputError(f"{outcome}: {error}") from None
        self.variables = set(self.formula.names)
        if "distance" in self.variables:
            self.variables.remove("distance")
            for axis in sides:
                self.variables.update((ESTIMATE + axis, TRUE + axis))
        self.estimated = self._parameters(ESTIMATE)
        self.true = self._parameters(TRUE)

    def __repr__(self) -> str:
        return f"Cost({self.outcome!r}, {self.formula.text!r})"

    def _parameters(self, prefix: str) -> list[str]:
        return sorted(name.removeprefix(prefix) for name in self.variables if name.startswith(prefix))

    def __call__(self, estimate: Mapping[str, Any], truth: Mapping[str, Any]) -> Array:
        """The cost of each estimate against its truth. It is NaN exactly where a value that it needs is missing."""
        values: Values = {}
        for name in self.estimated:
            values[ESTIMATE + name] = np.asarray(estimate.get(name, np.nan), float)
        for name in self.true:
            values[TRUE + name] = np.asarray(truth.get(name, np.nan), float)
        missing = np.zeros((), bool)
        for value in values.values():
            missing = missing | np.isnan(value)
        if "distance" in self.formula.names:
            errors = [side * (values[ESTIMATE + axis] - values[TRUE + axis]) for axis, side in self._sides.items()]
            values["distance"] = norm(errors)

        cost = np.broadcast_to(self.formula(values), missing.shape)
        broken = ~np.isfinite(cost) & ~missing
        if broken.any():
            raise self._not_finite(values, broken)
        return np.where(missing, np.nan, cost) if missing.any() else cost

    def _not_finite(self, values: Values, broken: Array) -> InputError:
        message = f"The {self.outcome} cost '{self.formula.text}' is not finite"
        example = [f"{name} = {np.broadcast_to(value, broken.shape)[broken][0]:g}" for name, value in values.items()]
        if example:
            message += f" at {', '.join(example)}"
        return InputError(f"{message}.")

    def largest(self, ranges: Mapping[str, Range], estimate_ranges: Mapping[str, Range] | None = None) -> float:
        """The largest cost on a grid over the parameters' ranges, corners included. Estimates may have their own."""
        return float(self._on_grid(ranges, estimate_ranges).max())

    def least(self, ranges: Mapping[str, Range]) -> float:
        """The least cost on such a grid."""
        return float(self._on_grid(ranges).min())

    def _on_grid(self, ranges: Mapping[str, Range], estimate_ranges: Mapping[str, Range] | None = None) -> Array:
        names = self.estimated + self.true
        points = int(_GRID_POINTS ** (1 / max(len(names), 1)))
        points = max(2, min(_MOST_POINTS_PER_PARAMETER, points))
        spans = [(estimate_ranges or ranges)[name] for name in self.estimated] + [ranges[name] for name in self.true]
        grid = np.ix_(*[np.linspace(low, high, points) for low, high in spans])
        estimate = dict(zip(self.estimated, grid[: len(self.estimated)], strict=True))
        truth = dict(zip(self.true, grid[len(self.estimated) :], strict=True))
        return self(estimate, truth)
