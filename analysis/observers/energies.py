"""The energy sᵀ K⁻¹ s of a signal at each hypothesis, where solving with K at every position would be too slow.

It varies in two ways. It ripples with the signal's place within a pixel, by up to a half in thick slices, and that is
solved near the middle. It also changes smoothly near the image's edges, which is followed along one line for each axis.
What those two leave is solved at a few knots and interpolated.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from readerlab.core.geometry import Position, outer_product
from readerlab.core.types import Array
from readerlab.protocols.signals import Point
from readerlab.stimuli.covariance import Covariance

_KNOT_COUNTS = (3, 5, 9, 17, 33)
"""Each set of knots holds the one before."""
_MOST_SOLVES = 9**3
"""For each variant, which stops a search along three axes at nine knots on each."""
_SOLVER_RESIDUAL = 5e-3
"""Loose, since the error of the energy is the square of the solver's."""
_PIXELS_AT_ONCE = 2**18
_TINY = 1e-300
"""Keeps a blank signal from dividing by 0."""


@dataclass(frozen=True)
class SignalEnergies:
    """For a signal that `render` draws from a variant and a position, over these positions along each axis."""

    render: Callable[[Point, Position], Array]
    covariance: Covariance
    positions: Sequence[Array]

    def exact(self, variants: Sequence[Point]) -> Array:
        """(variant, row, column), solved at every position."""
        everywhere = [np.arange(len(places)) for places in self.positions]
        return np.stack([self._map(variant, 0.0).solved(everywhere) for variant in variants])

    def interpolated(self, variants: Sequence[Point], tolerance: float) -> Array:
        """(variant, row, column), from so many knots that more would change it by less than `tolerance`."""
        maps = [self._map(variant, tolerance) for variant in variants]
        extremes = [maps[0], maps[-1]]
        knot_count = 1
        for more in _KNOT_COUNTS:
            if math.prod(min(more, len(places)) for places in self.positions) > _MOST_SOLVES:
                break
            if all(_agree(one.from_knots(knot_count), one.from_knots(more), tolerance) for one in extremes):
                break
            knot_count = more
        return np.stack([one.from_knots(knot_count) for one in maps])

    def _map(self, variant: Point, tolerance: float) -> _EnergyMap:
        return _EnergyMap(partial(self.render, variant), self.covariance, self.positions, tolerance)


class _EnergyMap:
    """One variant's energies. Places are given by their index in `positions`, and none is solved twice."""

    def __init__(
        self, render: Callable[[Position], Array], covariance: Covariance, positions: Sequence[Array], tolerance: float
    ) -> None:
        self._render = render
        self._covariance = covariance
        self._positions = positions
        self._tolerance = tolerance
        self._middle = [_knots(places, 1) for places in positions]
        self._known: dict[Position, float] = {}

    def solved(self, indices: Sequence[Array]) -> Array:
        """At every combination of some places along each axis."""
        along_axes = [places[chosen].tolist() for places, chosen in zip(self._positions, indices, strict=True)]
        wanted = list(itertools.product(*along_axes))
        missing = [position for position in dict.fromkeys(wanted) if position not in self._known]
        step = max(_PIXELS_AT_ONCE // self._covariance.geometry.pixels, 1)
        for start in range(0, len(missing), step):
            batch = missing[start : start + step]
            signals = np.stack([self._render(position) for position in batch])
            products = signals * self._covariance.solve(signals, _SOLVER_RESIDUAL)
            self._known.update(zip(batch, products.reshape(len(batch), -1).sum(axis=1), strict=True))
        return np.reshape([self._known[position] for position in wanted], [len(chosen) for chosen in indices])

    def from_knots(self, count: int) -> Array:
        """At every place, given this many knots along each axis."""
        knots = [_knots(places, count) for places in self._positions]
        remainder = self.solved(knots) / np.maximum(self._first_guess[np.ix_(*knots)], _TINY)
        for axis, places in enumerate(self._positions):
            remainder = _interpolate(remainder, axis, places[knots[axis]], places)
        return self._first_guess * remainder

    @cached_property
    def _first_guess(self) -> Array:
        """The energies, if the edges along each axis acted independently."""
        likes = [np.unique(_central_likes(places), return_inverse=True) for places in self._positions]
        ripple = self.solved([central for central, _ in likes])[np.ix_(*(which for _, which in likes))]
        return ripple * outer_product([self._trend(axis, ripple) for axis in range(ripple.ndim)])

    def _trend(self, axis: int, ripple: Array) -> Array:
        """The energy over its ripple along one axis, in the middle of the others."""
        places = self._positions[axis]

        def line(indices: Array) -> list[Array]:
            return [*self._middle[:axis], indices, *self._middle[axis + 1 :]]

        on_line = np.maximum(ripple[np.ix_(*line(np.arange(len(places))))].ravel(), _TINY)
        trend = np.ones(len(places))
        for count in _KNOT_COUNTS:
            knots = _knots(places, count)
            at_knots = self.solved(line(knots)).ravel() / on_line[knots]
            rough, trend = trend, _interpolate(at_knots, 0, places[knots], places)
            if _agree(rough * on_line, trend * on_line, self._tolerance):
                break
        return trend


def _agree(rough: Array, better: Array, tolerance: float) -> bool:
    return bool(np.sqrt(np.mean((rough - better) ** 2)) < max(tolerance, 1e-3 * better.mean()))


def _central_likes(places: Array) -> Array:
    """For each place, the index of the most central one that lies equally far from a pixel's centre."""
    from_middle = np.argsort(np.abs(places - (places.min() + places.max()) / 2), kind="stable")
    fractions = np.round(places % 1, 9) % 1
    kinds, firsts = np.unique(fractions[from_middle], return_index=True)
    return from_middle[firsts][np.searchsorted(kinds, fractions)]


def _knots(places: Array, count: int) -> Array:
    """The indices of the places nearest Chebyshev's points, or of all where they are as few."""
    if len(places) <= count:
        return np.arange(len(places))
    points = np.polynomial.chebyshev.chebpts2(count) if count > 1 else np.zeros(1)
    aims = places.min() + np.ptp(places) * (1 + np.round(points, 12)) / 2
    return np.unique(np.abs(places - aims[:, None]).argmin(axis=1))


def _interpolate(values: Array, axis: int, knots: Array, places: Array) -> Array:
    if len(knots) == len(places):
        return values
    if len(knots) == 1:
        return np.repeat(values, len(places), axis)
    from scipy.interpolate import CubicSpline  # Slow to import, and only searches in texture need it.

    order = np.argsort(knots)
    return CubicSpline(knots[order], values.take(order, axis), axis)(places)
