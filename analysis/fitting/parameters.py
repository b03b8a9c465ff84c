"""The parameters that describe a reader, and the bounds within which they are fitted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.core.types import Range

Parameters = dict[str, float]
"""A value for each parameter, by the name that it has in results and in a saved fit."""


@dataclass(frozen=True)
class FreeParameter:
    """A parameter's start and bounds. A `log` one is searched, and taken as normal, on a logarithmic scale."""

    start: float
    low: float
    high: float
    log: bool = False
    other_starts: tuple[float, ...] = ()
    """For a likelihood that may have a second peak, or be flat around `start`."""

    def to_search_scale(self, value: float) -> float:
        """The value on the scale that is searched."""
        return float(np.log(value)) if self.log else value

    def from_search_scale(self, value: float) -> float:
        """The inverse of `to_search_scale`."""
        return float(np.exp(value)) if self.log else float(value)

    @property
    def search_bounds(self) -> Range:
        """The bounds on the scale that is searched."""
        return self.to_search_scale(self.low), self.to_search_scale(self.high)


INTERNAL_NOISE = FreeParameter(1.0, 0.02, 50.0, log=True, other_starts=(3.0, 9.0, 27.0))
"""An observer that is far better than the readers makes no error at a noise near 1, so all theirs pass for lapses."""
LAPSE = FreeParameter(0.02, 0.0, 0.5)
SIDE_BIAS = FreeParameter(0.0, -3.0, 3.0)

SCALE_LIMITS = (1 / 3, 3.0)
"""The least and the most that tuning stretches an observer's channels."""

NEUTRAL: Parameters = {"lapse": 0.0, "side_bias": 0.0, "scale": 1.0}
"""The values of parameters that are not fitted."""

NO_NOISE = 1e-6
"""Stands for an internal noise of zero, by which nothing can be divided."""
