"""Distributions of signal parameters.

The quantiles are written out, rather than taken from scipy.stats, for three measured reasons. Its `loguniform` and
`truncnorm` differ from these in the last bits on a half and a quarter of draws, so seeds would no longer give the
same truths. Importing it takes 0.4 s, which every command would pay. And one quantile takes it 10 to 50 times as
long. The tests check each prior against it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array, Range

Nodes = tuple[Array, Array]
"""Some values of a parameter, and their weights, which sum to 1."""

_SUPPORT_SDS = 5.0
"""The SDs each side of a normal prior's mean that count as its range."""
_INTEGRATED_SDS = 7.0
"""The SDs each side of its mean that it is integrated over."""
_LARGEST = 1e15


class Prior(ABC):
    """The distribution of one parameter."""

    is_continuous: ClassVar[bool] = False

    @property
    @abstractmethod
    def support(self) -> Range:
        """The lowest and the highest value that it takes in practice."""

    @abstractmethod
    def quantile(self, probability: Array) -> Array:
        """The inverse of its cumulative distribution, which turns uniform numbers into draws."""

    @abstractmethod
    def scaled(self, factor: float) -> Prior:
        """The distribution of the parameter times a positive factor."""

    @abstractmethod
    def as_toml(self) -> Any:
        """The prior as a protocol states it."""

    @abstractmethod
    def quadrature(self, count: int) -> Nodes:
        """Nodes for averaging a smooth function over the prior. More `count` is more exact."""

    @abstractmethod
    def cells(self, count: int) -> Nodes:
        """`count` evenly spaced values, each with the probability of being the nearest."""

    @abstractmethod
    def lattice(self, per_pixel: int) -> Nodes:
        """As `cells`, on multiples of 1 / `per_pixel`."""

    @property
    def is_random(self) -> bool:
        """Whether it takes more than one value."""
        low, high = self.support
        return low < high

    @property
    def median(self) -> float:
        """The value that stands for it where one is needed."""
        return float(self.quantile(np.array(0.5)))


@dataclass(frozen=True)
class Choice(Prior):
    """One of a few values, which are also its only nodes. A fixed number is a choice of one."""

    values: tuple[float, ...]
    weights: tuple[float, ...]

    @classmethod
    def evenly(cls, values: Iterable[float]) -> Choice:
        """Each of the values equally often."""
        numbers = tuple(float(value) for value in values)
        return cls(numbers, tuple(1.0 for _ in numbers))

    @property
    def support(self) -> Range:
        return min(self.values), max(self.values)

    def _distinct(self) -> Nodes:
        values, which = np.unique(self.values, return_inverse=True)
        return values, np.bincount(which, self.weights) / sum(self.weights)

    def quantile(self, probability: Array) -> Array:
        values, weights = self._distinct()
        return values[np.searchsorted(np.cumsum(weights)[:-1], probability, side="right")]

    def scaled(self, factor: float) -> Prior:
        return replace(self, values=tuple(factor * value for value in self.values))

    def as_toml(self) -> Any:
        if not self.is_random:
            return self.values[0]
        return {"choice": list(self.values), "weights": list(self.weights)}

    def quadrature(self, count: int) -> Nodes:
        return self._distinct()

    def cells(self, count: int) -> Nodes:
        return self._distinct()

    def lattice(self, per_pixel: int) -> Nodes:
        return self._distinct()


def fixed(value: float) -> Choice:
    """The prior of a parameter that doesn't vary."""
    return Choice.evenly([value])


@dataclass(frozen=True)
class Continuous(Prior):
    """A density between `low` and `high`."""

    is_continuous = True

    low: float
    high: float

    @abstractmethod
    def cdf(self, value: Array) -> Array:
        """The probability of being below `value`."""

    @property
    def support(self) -> Range:
        return self.low, self.high

    def scaled(self, factor: float) -> Prior:
        return replace(self, low=factor * self.low, high=factor * self.high)

    def quadrature(self, count: int) -> Nodes:
        nodes, weights = np.polynomial.legendre.leggauss(count)
        return self.quantile((nodes + 1) / 2), weights / 2

    def cells(self, count: int) -> Nodes:
        low, high = self.support
        step = (high - low) / count
        return self._binned(low + step * (np.arange(count) + 0.5), step)

    def lattice(self, per_pixel: int) -> Nodes:
        low, high = self.support
        multiples = np.arange(round(low * per_pixel), round(high * per_pixel) + 1)
        return self._binned(multiples / per_pixel, 1 / per_pixel)

    def _binned(self, nodes: Array, step: float) -> Nodes:
        edges = np.append(nodes - step / 2, nodes[-1] + step / 2)
        weights = np.diff(self.cdf(np.clip(edges, *self.support)))
        possible = weights > 0
        return nodes[possible], weights[possible] / weights.sum()


class Uniform(Continuous):
    """Uniform between `low` and `high`."""

    def quantile(self, probability: Array) -> Array:
        return self.low + probability * (self.high - self.low)

    def cdf(self, value: Array) -> Array:
        return (value - self.low) / (self.high - self.low)

    def as_toml(self) -> Any:
        return {"uniform": [self.low, self.high]}


class LogUniform(Continuous):
    """Uniform in its logarithm."""

    def quantile(self, probability: Array) -> Array:
        return self.low * (self.high / self.low) ** probability

    def cdf(self, value: Array) -> Array:
        return np.log(value / self.low) / np.log(self.high / self.low)

    def as_toml(self) -> Any:
        return {"log_uniform": [self.low, self.high]}


@dataclass(frozen=True)
class Normal(Continuous):
    """A normal distribution, cut off at `low` and `high`, which may be infinite."""

    mean: float
    sd: float

    @property
    def support(self) -> Range:
        return self._within(_SUPPORT_SDS)

    def _within(self, sds: float) -> Range:
        return max(self.low, self.mean - sds * self.sd), min(self.high, self.mean + sds * self.sd)

    def _uncut_cdf(self, value: Array | float) -> Array:
        return ndtr((value - self.mean) / self.sd)

    def quantile(self, probability: Array) -> Array:
        first, last = self._uncut_cdf(self.low), self._uncut_cdf(self.high)
        return self.mean + self.sd * ndtri(first + probability * (last - first))

    def cdf(self, value: Array) -> Array:
        first, last = self._uncut_cdf(self.low), self._uncut_cdf(self.high)
        return (self._uncut_cdf(value) - first) / (last - first)

    def scaled(self, factor: float) -> Prior:
        return Normal(factor * self.low, factor * self.high, factor * self.mean, factor * self.sd)

    def quadrature(self, count: int) -> Nodes:
        # Evenly spaced nodes reach the tails, where a strong signal's posterior can lie.
        edges = np.linspace(*self._within(_INTEGRATED_SDS), 2 * count + 1)
        nodes = (edges[1:] + edges[:-1]) / 2
        density = np.exp(-(((nodes - self.mean) / self.sd) ** 2) / 2)
        return nodes, density / density.sum()

    def as_toml(self) -> Any:
        table = {"normal": [self.mean, self.sd]}
        if math.isfinite(self.low) or math.isfinite(self.high):
            table["limits"] = list(self.support)
        return table


def parse_prior(value: Any, positive: bool = False) -> Prior:
    """A prior from its form in a protocol: a number, or a table such as `{ uniform = [a, b] }`.

    With `positive`, it must stay above 0, and a normal prior is cut there unless it states its limits.
    """
    if isinstance(value, Prior):
        return value
    prior = _from_table(value, positive) if isinstance(value, dict) else fixed(_number(value))
    lowest, _ = prior.support
    # A normal prior may be cut at 0, which it then never draws.
    if positive and (lowest < 0 or (lowest == 0 and not isinstance(prior, Normal))):
        raise InputError("must be above 0.")
    return prior


def _from_table(table: dict[str, Any], positive: bool) -> Prior:
    kinds = [key for key in table if key in PRIOR_KINDS]
    if not kinds:
        raise unknown("prior", next(iter(table), ""), PRIOR_KINDS)
    kind = kinds[0]
    strays = [key for key in table if key not in (kind, _OPTIONAL_KEY.get(kind))]
    if strays:
        raise InputError(f"a {kind} prior takes no '{strays[0]}'.")
    return PRIOR_KINDS[kind](table, positive)


def _uniform(table: dict[str, Any], positive: bool) -> Prior:
    low, high = _numbers(table["uniform"], 2)
    if not low < high:
        raise InputError("uniform = [low, high] needs low < high.")
    return Uniform(low, high)


def _normal(table: dict[str, Any], positive: bool) -> Prior:
    mean, sd = _numbers(table["normal"], 2)
    if "limits" in table:
        low, high = _numbers(table["limits"], 2)
    else:
        low = 0.0 if positive else -math.inf
        high = math.inf
    normal = Normal(low, high, mean, sd)
    if sd <= 0 or not normal.is_random:
        raise InputError("normal = [mean, sd] needs an SD above 0, and a mean within 5 SDs of its limits.")
    return normal


def _log_uniform(table: dict[str, Any], positive: bool) -> Prior:
    low, high = _numbers(table["log_uniform"], 2)
    if not 0 < low < high:
        raise InputError("log_uniform = [low, high] needs 0 < low < high.")
    return LogUniform(low, high)


def _choice(table: dict[str, Any], positive: bool) -> Prior:
    values = _numbers(table["choice"])
    if "weights" not in table:
        return Choice.evenly(values)
    weights = _numbers(table["weights"], len(values))
    if min(weights) <= 0:
        raise InputError("weights must be above 0.")
    return Choice(values, weights)


PRIOR_KINDS = {"uniform": _uniform, "normal": _normal, "log_uniform": _log_uniform, "choice": _choice}
"""The key that names each kind of prior, and the function that reads its table."""
_OPTIONAL_KEY = {"normal": "limits", "choice": "weights"}


def _numbers(values: Any, count: int | None = None) -> tuple[float, ...]:
    if not isinstance(values, list | tuple) or not values or (count and len(values) != count):
        raise InputError(f"expected a list of {count or 'one or more'} numbers, not {values!r}.")
    return tuple(_number(value) for value in values)


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < _LARGEST:
        raise InputError(f"expected a finite number or a prior such as {{ uniform = [1, 2] }}, not {value!r}.")
    return float(value)
