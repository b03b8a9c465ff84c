"""How a reader's estimates stray from a searching observer's.

The reader picks one of the observer's best places, the higher ones more often; points at it with some scatter; and
gives its other parameters with a bias and a scatter of their own. Now and then they answer anywhere in the range.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, logsumexp

from readerlab.analysis.fitting.likelihood import Fit, Free, Point
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.signals import ABSENT_PREFIX


def is_position(name: str) -> bool:
    return name.removeprefix(ABSENT_PREFIX) in ("x", "y")


@dataclass
class Pointing:
    answers: Values
    """The observer's, as (trial, alternative, ...)."""
    ranges: Mapping[str, Range]

    @property
    def names(self) -> list[str]:
        return [name for name in self.ranges if f"estimate/{name}" in self.answers]

    def _places(self, name: str, point: Point) -> tuple[Array, float]:
        """What the reader would give for each of the observer's peaks, and the scatter around that."""
        places = self.answers.get(f"peak/{name}", self.answers[f"estimate/{name}"][..., None])
        places = np.broadcast_to(places, self.answers["peak/height"].shape)
        return (
            (places, point["pointing"])
            if is_position(name)
            else (places + point[f"bias_{name}"], point[f"scatter_{name}"])
        )

    def _log_chances(self, point: Point) -> Array:
        return log_softmax(self.answers["peak/height"] / point["search_noise"], axis=-1)

    def log_likelihood(self, point: Point, given: Values) -> float:
        """Estimates that were not asked for are NaN, and count for nothing."""
        near, anywhere = self._log_chances(point), np.zeros(())
        for name in self.names:
            places, scatter = self._places(name, point)
            asked = ~np.isnan(given[name])
            density = -(((given[name][..., None] - places) / scatter) ** 2 + np.log(2 * np.pi * scatter**2)) / 2
            near = near + np.where(asked[..., None], density, 0)
            anywhere = anywhere - asked * np.log(np.ptp(self.ranges[name]))
        stray = point["stray"]
        return float(np.logaddexp(np.log1p(-stray) + logsumexp(near, axis=-1), np.log(stray) + anywhere).sum())

    def fit(self, given: Values, start: Point | None = None) -> Fit:
        free = {"stray": Free(0.05, 0.001, 0.95, log=True)}
        if any(map(is_position, self.names)):
            free |= {"search_noise": Free(0.3, 0.003, 30, log=True), "pointing": Free(1.5, 0.02, 100, log=True)}
        for name in (name for name in self.names if not is_position(name)):
            span = float(np.ptp(self.ranges[name]))
            free[f"bias_{name}"] = Free(0.0, -span, span)
            free[f"scatter_{name}"] = Free(span / 5, span / 1000, 2 * span, log=True)
        fixed = {} if "search_noise" in free else {"search_noise": 0.003}
        return Fit(lambda point: self.log_likelihood(point, given), free, fixed | (start or {}))

    def draw(self, point: Point, rng: np.random.Generator) -> Values:
        if not self.names:
            return {}
        chances = self._log_chances(point)
        picked = np.argmax(chances + rng.gumbel(size=chances.shape), axis=-1)[..., None]
        strays, drawn = rng.random(picked.shape[:-1]) < point["stray"], {}
        for name in self.names:
            places, scatter = self._places(name, point)
            near = np.take_along_axis(places, picked, -1)[..., 0] + scatter * rng.standard_normal(strays.shape)
            drawn[name] = np.clip(
                np.where(strays, rng.uniform(*self.ranges[name], strays.shape), near), *self.ranges[name]
            )
        return drawn
