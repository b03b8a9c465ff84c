"""Maximum likelihood within bounds, with intervals that own up to a parameter the data don't settle."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq, minimize

from readerlab.analysis.inference.intervals import Z
from readerlab.core.types import Array, Range

Point = dict[str, float]


@dataclass(frozen=True)
class Free:
    """A parameter's start and bounds. A `log` one is searched, and taken as normal, on a logarithmic scale."""

    start: float
    low: float
    high: float
    log: bool = False

    def inward(self, value: float) -> float:
        return float(np.log(value)) if self.log else value

    def outward(self, value: float) -> float:
        return float(np.exp(value)) if self.log else float(value)

    @property
    def bounds(self) -> Range:
        return self.inward(self.low), self.inward(self.high)


@dataclass(frozen=True)
class Fitted:
    """NaN stands for what the data leave open: an estimate at a bound, or an interval without an end."""

    estimate: float
    se: float
    low: float
    high: float
    peak: float
    """Where the likelihood is highest, even if that is no estimate."""


class Fit:
    def __init__(
        self, log_likelihood: Callable[[Point], float], free: Mapping[str, Free], start: Point | None = None
    ) -> None:
        """`start` also holds the values of any parameters that are not free."""
        self._log_likelihood, self.free = log_likelihood, dict(free)
        self.point = {name: own.start for name, own in free.items()} | (start or {})
        self._best = np.array([own.inward(self.point[name]) for name, own in free.items()])
        if free:
            scale = 1 + abs(self._cost(self._best))
            bounds, options = [own.bounds for own in free.values()], {"ftol": 1e-11, "gtol": 1e-7}
            self._best = minimize(
                lambda x: self._cost(x) / scale, self._best, method="L-BFGS-B", bounds=bounds, options=options
            ).x
            self.point = self._at(self._best)
        self.log_likelihood = log_likelihood(self.point)

    def _at(self, inward: Array) -> Point:
        return self.point | {
            name: own.outward(value) for (name, own), value in zip(self.free.items(), inward, strict=True)
        }

    def _cost(self, inward: Array) -> float:
        return -self._log_likelihood(self._at(inward))

    @property
    def aic(self) -> float:
        return 2 * len(self.free) - 2 * self.log_likelihood

    def at_bound(self, name: str) -> bool:
        own = self.free[name]
        return bool(np.isclose(own.inward(self.point[name]), own.bounds, rtol=0, atol=1e-5).any())

    @cached_property
    def covariance(self) -> Array:
        """From the curvature, on the searched scale. A parameter at a bound counts as fixed."""
        inside = [at for at, name in enumerate(self.free) if not self.at_bound(name)]
        room = np.abs(np.array([own.bounds for own in self.free.values()]) - self._best[:, None]).min(axis=1)
        steps = np.diag(np.minimum(1e-3, room / 2))[inside]

        def curvature(a: Array, b: Array) -> float:
            corners = [self._cost(self._best + i * a + j * b) * i * j for i in (1, -1) for j in (1, -1)]
            return sum(corners) / (4 * a.sum() * b.sum())

        values, vectors = np.linalg.eigh(
            np.reshape([curvature(a, b) for a in steps for b in steps], (len(inside),) * 2)
        )
        covariance = np.zeros((len(self.free),) * 2)
        covariance[np.ix_(inside, inside)] = vectors / np.maximum(values, 1e-3) @ vectors.T
        return covariance

    def fitted(self, name: str, profile: bool = True) -> Fitted:
        """With a 95% interval from the profile likelihood, or more quickly from the curvature."""
        own, at = self.free[name], list(self.free).index(name)
        best, se = self._best[at], self.covariance[at, at] ** 0.5
        if profile or self.at_bound(name):
            ends = [self._profile_end(name, best, bound, se) for bound in own.bounds]
        else:
            ends = [end if own.bounds[0] < end < own.bounds[1] else np.nan for end in (best - Z * se, best + Z * se)]
        low, high = map(own.outward, ends)
        # A rate can truly be zero, so an interval that reaches zero is not open.
        can_be_zero = own.low == 0
        low = 0.0 if can_be_zero and np.isnan(low) else low
        if self.at_bound(name) or np.isnan(high) or (np.isnan(low) and not can_be_zero):
            return Fitted(np.nan, np.nan, low, high, self.point[name])
        return Fitted(self.point[name], se * (self.point[name] if own.log else 1), low, high, self.point[name])

    def _profile_end(self, name: str, best: float, bound: float, se: float) -> float:
        others = {key: own for key, own in self.free.items() if key != name}

        def excess(value: float) -> float:
            held = Fit(self._log_likelihood, others, self.point | {name: self.free[name].outward(value)})
            return np.sqrt(2 * max(self.log_likelihood - held.log_likelihood, 0)) - Z

        inner, reach = best, 2.2 * se or 0.02
        while abs(bound - inner) > 1e-9:
            outer = best + np.sign(bound - best) * min(reach, abs(bound - best))
            if excess(outer) > 0:
                return brentq(excess, inner, outer, xtol=1e-3 * abs(outer - best))
            inner, reach = outer, 2 * reach
        return np.nan
