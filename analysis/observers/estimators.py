"""The estimates that minimise a posterior cost (Eqs. 10, 52 and 53), for one of the two decisions.

A decision has an `own` cost, when the image is of the class decided on, and a `cross` cost when it isn't. The best
estimate minimises q own + (1 - q) cross, where q is that class's posterior probability. It changes with q, so each
image is summarised once in a form that answers for any q.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft
from scipy.special import expit

from readerlab.analysis.observers.grid import Grid
from readerlab.core.arrays import grouped, prefixed
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.costs import Cost

_MOST_ENTRIES = 2**24
_PROBABILITIES = np.concatenate([[0], expit(np.linspace(-10, 10, 81)), [1]])


@dataclass(frozen=True)
class SignalClass:
    """A class's grid, and the prefix of its parameters' names. A class without a signal has no grid."""

    prefix: str
    grid: Grid | None

    @property
    def values(self) -> Values:
        return {self.prefix + name: values for name, values in self.grid.values.items()} if self.grid else {}

    def moments(self, mass: Array, name: str) -> tuple[Array, Array]:
        assert self.grid
        return self.grid.moments(mass, name.removeprefix(self.prefix))


Best = tuple[Values, Array, Array]
"""The estimate, and its expected own and cross costs."""


@dataclass
class Quadratic:
    """Eqs. 36, 75 and 76: the posterior mean, shrunk towards zero."""

    own_weight: float
    cross_weight: float
    names: list[str]
    other_names: list[str]
    own: SignalClass
    other: SignalClass

    def summarise(self, own_mass: Array, other_mass: Array) -> Values:
        moments = {name: self.own.moments(own_mass, name) for name in self.names}
        others = (self.other.moments(other_mass, name) for name in self.other_names)
        zero = np.zeros(len(own_mass))
        return prefixed("mean", {name: mean for name, (mean, _) in moments.items()}) | {
            "variance": sum((variance for _, variance in moments.values()), zero),
            "other_square": sum((mean**2 + variance for mean, variance in others), zero),
        }

    def best(self, summary: Values, q: Array) -> Best:
        means = grouped(summary, "mean")
        square = sum(mean**2 for mean in means.values())
        shrink = self.own_weight * q / np.maximum(self.own_weight * q + self.cross_weight * (1 - q), 1e-300)
        own = self.own_weight * ((1 - shrink) ** 2 * square + summary["variance"])
        cross = self.cross_weight * (shrink**2 * square + summary["other_square"])
        return {name: shrink * mean for name, mean in means.items()}, own, cross


def _binned_nodes(nodes: Array, factor: int) -> Array:
    return (
        nodes
        if factor == 1 or len(nodes) == 1
        else nodes[0] + (nodes[1] - nodes[0]) * (np.arange(0, len(nodes), factor) + (factor - 1) / 2)
    )


def _evenly_spaced(grid: Grid) -> bool:
    return all(np.allclose(np.diff(nodes, 2), 0) for nodes, _ in (grid.y, grid.x))


class _Truths:
    """A class's hypotheses as one cost sees them: summed over what it ignores, with positions binned if need be."""

    def __init__(self, cost: Cost, of: SignalClass, factor: int) -> None:
        self.factor = factor if of.grid and _evenly_spaced(of.grid) else 1
        self.values = {name: values for name, values in of.values.items() if name in cost.true}
        for name, axis in ((of.prefix + "y", 1), (of.prefix + "x", 2)):
            if name in self.values:
                self.values[name] = np.moveaxis(
                    _binned_nodes(self.values[name].ravel(), self.factor)[:, None, None], 0, axis
                )
        self.shape = np.broadcast_shapes((1, 1, 1), *(values.shape for values in self.values.values()))
        self.size = int(np.prod(self.shape))

    def mass(self, mass: Array) -> Array:
        for axis, length in enumerate(self.shape, 1):
            if length < mass.shape[axis]:
                mass = (
                    mass.sum(axis, keepdims=True)
                    if length == 1
                    else np.add.reduceat(mass, np.arange(length) * self.factor, axis)
                )
        return mass


def _candidates(axes: Values) -> Values:
    return {name: values.ravel() for name, values in zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True)}


class _Table:
    """Every candidate's cost under every hypothesis."""

    def __init__(self, cost: Cost, truths: _Truths, candidates: Values) -> None:
        self.truths = truths
        table = cost(candidates, {name: values[..., None] for name, values in truths.values.items()})
        count = len(next(iter(candidates.values()), [0]))
        self.table = np.broadcast_to(table, (*truths.shape, count)).reshape(-1, count)

    def __call__(self, mass: Array) -> tuple[Array, Values]:
        return self.truths.mass(mass).reshape(len(mass), -1) @ self.table, {}


class _Convolution:
    """For a cost that depends on position only through its error: each candidate's least cost over all positions."""

    def __init__(self, cost: Cost, truths: _Truths, candidates: Values, positions: list[str]) -> None:
        self.truths, self.nodes = truths, {name: truths.values[name].ravel() for name in positions}
        self.grid = tuple(fft.next_fast_len(2 * len(nodes) - 1, real=True) for nodes in self.nodes.values())
        estimate: dict[str, Any] = {}
        for (name, nodes), side, shape in zip(self.nodes.items(), self.grid, ((-1, 1), (-1,)), strict=True):
            estimate[name] = (fft.fftfreq(side) * side * np.ptp(nodes) / max(len(nodes) - 1, 1)).reshape(shape)
        truth = truths.values | dict.fromkeys(positions, np.zeros(()))
        spectra = []
        for at in range(len(next(iter(candidates.values()), [0]))):
            costs = cost(estimate | {name: values[at] for name, values in candidates.items()}, truth)
            spectra.append(fft.rfft2(np.broadcast_to(costs, (truths.shape[0], *self.grid))).astype(np.complex64))
        self.spectra = np.ascontiguousarray(np.reshape(spectra, (len(spectra), truths.shape[0], -1)).T)

    def __call__(self, mass: Array) -> tuple[Array, Values]:
        transformed = fft.rfft2(self.truths.mass(mass).astype(np.float32), self.grid)
        by_frequency = np.ascontiguousarray(np.moveaxis(transformed.reshape(*transformed.shape[:2], -1), -1, 0))
        products = np.moveaxis(by_frequency @ self.spectra, 0, -1).reshape(len(mass), -1, *transformed.shape[2:])
        rows, columns = self.truths.shape[1:]
        maps = fft.irfft(fft.ifft(products, axis=-2)[..., :rows, :], self.grid[1])[..., :columns].reshape(
            *products.shape[:2], -1
        )
        places = np.unravel_index(maps.argmin(axis=-1), (rows, columns))
        return maps.min(axis=-1).astype(float), {
            name: nodes[at] for (name, nodes), at in zip(self.nodes.items(), places, strict=True)
        }


def _moves_with_position(cost: Cost, positions: list[str], own: SignalClass, ranges: Mapping[str, Range]) -> bool:
    """Whether shifting the estimate and the truth together leaves the cost as it was, at random points."""
    if not set(positions) <= set(cost.estimated) & set(cost.true):
        return False
    rng = np.random.default_rng(0)
    truth = {name: rng.choice(own.values[name].ravel(), 500) for name in cost.true}
    estimate = {name: rng.uniform(*ranges[name], 500) for name in cost.estimated}
    estimate |= {name: truth[name] + rng.normal(size=500) * np.geomspace(0.1, 30, 500) for name in positions}
    moved = {name: rng.choice(own.values[name].ravel(), 500) - truth[name] for name in positions}
    shifted = ({name: values + moved.get(name, 0) for name, values in side.items()} for side in (estimate, truth))
    return bool(np.allclose(cost(estimate, truth), cost(*shifted), rtol=1e-7))


class Searched:
    """Any costs, by trying candidates across the response ranges."""

    def __init__(
        self, own_cost: Cost, cross_cost: Cost, own: SignalClass, other: SignalClass, ranges: Mapping[str, Range]
    ) -> None:
        names = sorted({*own_cost.estimated, *cross_cost.estimated})
        positions = [own.prefix + axis for axis in "yx"]
        forms = [name for name in names if name not in positions]
        count = (201 if len(names) == 1 else 25, 13, 7, 5)[min(max(len(forms), 1), 4) - 1]
        axes = {name: _tried(own.values[name], ranges[name], count) for name in forms}
        tried = int(np.prod([len(nodes) for nodes in axes.values()]))
        convolve = (
            own.grid is not None
            and np.prod(own.grid.shape[1:]) > 64
            and _evenly_spaced(own.grid)
            and not set(positions) & set(cross_cost.estimated)
            and _moves_with_position(own_cost, positions, own, ranges)
        )
        for self.bin in range(1, 257):
            truths, others = _Truths(own_cost, own, self.bin), _Truths(cross_cost, other, self.bin)
            places = {
                name: _places(own, name, truths, ranges, self.bin)
                for name in names
                if name in positions and not convolve
            }
            entries = (
                tried
                * max(truths.size * (2 if convolve else 1), others.size)
                * np.prod([len(at) for at in places.values()])
            )
            if entries <= _MOST_ENTRIES:
                break
        self.candidates = _candidates(axes | places)
        self._own = (
            _Convolution(own_cost, truths, self.candidates, positions)
            if convolve
            else _Table(own_cost, truths, self.candidates)
        )
        self._cross = _Table(cross_cost, others, self.candidates)

    def summarise(self, own_mass: Array, other_mass: Array) -> Values:
        (own, positions), (cross, _) = self._own(own_mass), self._cross(other_mass)
        table = {"own": own, "cross": cross} | prefixed("estimate", self.candidates | positions)
        table = {name: np.broadcast_to(values, own.shape) for name, values in table.items()}
        if own.shape[1] <= len(_PROBABILITIES):
            return table
        kept = np.stack([_least(own, cross, np.full(len(own), q)) for q in _PROBABILITIES], axis=1)
        return {name: np.take_along_axis(values, kept, 1) for name, values in table.items()}

    def best(self, summary: Values, q: Array) -> Best:
        at = np.arange(len(q)), _least(summary["own"], summary["cross"], q)
        return (
            {name: values[at] for name, values in grouped(summary, "estimate").items()},
            summary["own"][at],
            summary["cross"][at],
        )


def _least(own: Array, cross: Array, q: Array) -> Array:
    # Keeping q off 0 and 1 breaks ties in favour of the other cost.
    q = np.clip(q, 1e-12, 1 - 1e-12)[:, None]
    return np.argmin(q * own + (1 - q) * cross, axis=1)


def _tried(values: Array, limits: Range, count: int) -> Array:
    """Evenly over the range and over the prior, and the prior's own values where they are few."""
    nodes = np.unique(values)
    inner = nodes if len(nodes) <= count // 2 else np.linspace(nodes[0], nodes[-1], count // 2)
    return np.unique(np.clip(np.concatenate([inner, np.linspace(*limits, count - count // 2)]), *limits))


def _places(own: SignalClass, name: str, truths: _Truths, ranges: Mapping[str, Range], factor: int) -> Array:
    """Candidate positions: the signal's own, and as closely spaced ones over the rest of the range."""
    nodes = np.unique(truths.values.get(name, own.values[name].ravel()[::factor]))
    step = min(np.diff(nodes).min(initial=np.inf), factor) if len(nodes) < 8 else np.diff(nodes).min()
    spread = np.arange(ranges[name][0] + 0.5, ranges[name][1], max(step, factor))
    return np.unique(np.concatenate([nodes, spread[np.abs(spread[:, None] - nodes).min(axis=1) >= step * 0.75]]))
