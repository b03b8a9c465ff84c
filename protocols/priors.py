"""Distributions of signal parameters."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array, Range

_SPAN, _INTEGRATED = 5.0, 7.0
"""SDs each side of a normal prior's mean that count as its range, and that it is integrated over."""


class Prior(ABC):
    is_continuous = False

    @property
    @abstractmethod
    def support(self) -> Range: ...

    @abstractmethod
    def quantile(self, probability: Array) -> Array: ...

    @abstractmethod
    def scaled(self, factor: float) -> Prior: ...

    @abstractmethod
    def as_toml(self) -> Any: ...

    @abstractmethod
    def quadrature(self, count: int) -> tuple[Array, Array]:
        """Nodes and weights for averaging a smooth function over the prior."""

    @abstractmethod
    def cells(self, count: int) -> tuple[Array, Array]:
        """Evenly spaced values, each with the probability of being the nearest."""

    @abstractmethod
    def lattice(self, per_pixel: int) -> tuple[Array, Array]:
        """As `cells`, on multiples of 1 / `per_pixel`."""

    @property
    def is_random(self) -> bool:
        return self.support[0] < self.support[1]

    @property
    def median(self) -> float:
        return float(self.quantile(np.array(0.5)))


@dataclass(frozen=True)
class Choice(Prior):
    """One of a few values. A fixed number is a choice of one."""

    values: tuple[float, ...]
    weights: tuple[float, ...]

    @classmethod
    def evenly(cls, values: Any) -> Choice:
        return cls(tuple(float(value) for value in values), tuple(1.0 for _ in values))

    @property
    def support(self) -> Range:
        return min(self.values), max(self.values)

    def quantile(self, probability: Array) -> Array:
        values, weights = self.cells(0)
        return values[np.searchsorted(np.cumsum(weights)[:-1], probability, side="right")]

    def scaled(self, factor: float) -> Prior:
        return replace(self, values=tuple(factor * value for value in self.values))

    def as_toml(self) -> Any:
        return {"choice": list(self.values), "weights": list(self.weights)} if self.is_random else self.values[0]

    def cells(self, count: int) -> tuple[Array, Array]:
        values, which = np.unique(self.values, return_inverse=True)
        return values, np.bincount(which, self.weights) / sum(self.weights)

    def quadrature(self, count: int) -> tuple[Array, Array]:
        return self.cells(count)

    def lattice(self, per_pixel: int) -> tuple[Array, Array]:
        return self.cells(per_pixel)


def fixed(value: float) -> Choice:
    return Choice((float(value),), (1.0,))


@dataclass(frozen=True)
class Continuous(Prior):
    is_continuous = True

    low: float
    high: float

    @abstractmethod
    def cdf(self, value: Array) -> Array: ...

    @property
    def support(self) -> Range:
        return self.low, self.high

    def scaled(self, factor: float) -> Prior:
        return replace(self, low=factor * self.low, high=factor * self.high)

    def quadrature(self, count: int) -> tuple[Array, Array]:
        nodes, weights = np.polynomial.legendre.leggauss(count)
        return self.quantile((nodes + 1) / 2), weights / 2

    def cells(self, count: int) -> tuple[Array, Array]:
        low, high = self.support
        step = (high - low) / count
        return self._binned(low + step * (np.arange(count) + 0.5), step)

    def lattice(self, per_pixel: int) -> tuple[Array, Array]:
        first, last = (round(end * per_pixel) for end in self.support)
        return self._binned(np.arange(first, last + 1) / per_pixel, 1 / per_pixel)

    def _binned(self, nodes: Array, step: float) -> tuple[Array, Array]:
        weights = np.diff(self.cdf(np.clip(np.append(nodes - step / 2, nodes[-1] + step / 2), *self.support)))
        return nodes[weights > 0], weights[weights > 0] / weights.sum()


class Uniform(Continuous):
    def quantile(self, probability: Array) -> Array:
        return self.low + probability * (self.high - self.low)

    def cdf(self, value: Array) -> Array:
        return (value - self.low) / (self.high - self.low)

    def as_toml(self) -> Any:
        return {"uniform": [self.low, self.high]}


class LogUniform(Continuous):
    def quantile(self, probability: Array) -> Array:
        return self.low * (self.high / self.low) ** probability

    def cdf(self, value: Array) -> Array:
        return np.log(value / self.low) / np.log(self.high / self.low)

    def as_toml(self) -> Any:
        return {"log_uniform": [self.low, self.high]}


@dataclass(frozen=True)
class Normal(Continuous):
    """A normal distribution, cut off at `low` and `high`."""

    mean: float
    sd: float

    @property
    def support(self) -> Range:
        reach = _SPAN * self.sd
        return max(self.low, self.mean - reach), min(self.high, self.mean + reach)

    def quantile(self, probability: Array) -> Array:
        first, last = ndtr((np.array([self.low, self.high]) - self.mean) / self.sd)
        return self.mean + self.sd * ndtri(first + probability * (last - first))

    def cdf(self, value: Array) -> Array:
        first, last = ndtr((np.array([self.low, self.high]) - self.mean) / self.sd)
        return (ndtr((value - self.mean) / self.sd) - first) / (last - first)

    def scaled(self, factor: float) -> Prior:
        return Normal(*(factor * value for value in (self.low, self.high, self.mean, self.sd)))

    def quadrature(self, count: int) -> tuple[Array, Array]:
        # Evenly spaced nodes reach the tails, where a strong signal's posterior can lie.
        reach = _INTEGRATED * self.sd
        edges = np.linspace(max(self.low, self.mean - reach), min(self.high, self.mean + reach), 2 * count + 1)
        nodes = (edges[1:] + edges[:-1]) / 2
        density = np.exp(-(((nodes - self.mean) / self.sd) ** 2) / 2)
        return nodes, density / density.sum()

    def as_toml(self) -> Any:
        cut = math.isfinite(self.low) or math.isfinite(self.high)
        return {"normal": [self.mean, self.sd]} | ({"limits": list(self.support)} if cut else {})


PRIOR_KINDS = {"uniform": None, "normal": "limits", "log_uniform": None, "choice": "weights"}


def parse_prior(value: Any, positive: bool = False) -> Prior:
    """A prior from its protocol form: a number, or a table such as `{ uniform = [a, b] }`."""
    if isinstance(value, Prior):
        return value
    prior = _from_table(value, positive) if isinstance(value, dict) else fixed(_numbers([value], 1)[0])
    # A normal prior may be cut at zero, which it then never draws.
    if positive and (prior.support[0] < 0 or (prior.support[0] == 0 and not isinstance(prior, Normal))):
        raise InputError("must be above 0.")
    return prior


def _from_table(table: dict[str, Any], positive: bool) -> Prior:
    kind = next((key for key in table if key in PRIOR_KINDS), None)
    if kind is None:
        raise unknown("prior", next(iter(table), ""), PRIOR_KINDS)
    if extra := set(table) - {kind, PRIOR_KINDS[kind]}:
        raise InputError(f"a {kind} prior takes no '{extra.pop()}'.")
    if kind == "choice":
        values = _numbers(table[kind])
        weights = _numbers(table.get("weights", [1] * len(values)), len(values))
        if min(weights) <= 0:
            raise InputError("weights must be above 0.")
        return Choice(values, weights)
    first, second = _numbers(table[kind], 2)
    if kind == "normal":
        low, high = _numbers(table["limits"], 2) if "limits" in table else (0.0 if positive else -math.inf, math.inf)
        normal = Normal(low, high, first, second)
        if second <= 0 or not normal.is_random:
            raise InputError("normal = [mean, sd] needs an SD above 0, and a mean within 5 SDs of its limits.")
        return normal
    if first >= second or (kind == "log_uniform" and first <= 0):
        raise InputError(f"{kind} = [low, high] needs {'0 < ' * (kind == 'log_uniform')}low < high.")
    return (Uniform if kind == "uniform" else LogUniform)(first, second)


def _numbers(values: Any, count: int | None = None) -> tuple[float, ...]:
    if not isinstance(values, list | tuple) or not values or len(values) != (count or len(values)):
        raise InputError(f"expected a list of {count or 'one or more'} numbers, not {values!r}.")
    for value in values:
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e15:
            raise InputError(f"expected a finite number or a prior such as {{ uniform = [1, 2] }}, not {value!r}.")
    return tuple(float(value) for value in values)
