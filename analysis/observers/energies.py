"""The energy sᵀ K⁻¹ s of a signal at each hypothesis, where solving with K at every position would be too slow.

It changes smoothly with position, and only near the image's edges. So it is solved at a few knots and interpolated.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from readerlab.core.geometry import Position
from readerlab.core.types import Array
from readerlab.protocols.signals import Point
from readerlab.stimuli.covariance import Covariance

_KNOT_COUNTS = (1, 3, 5, 9, 17)
_MOST_SOLVES = 9**3
"""For each variant, which stops a search along three axes at nine knots on each."""
_SOLVER_RESIDUAL = 5e-3
"""Loose, since the error of the energy is the square of the solver's."""


@dataclass(frozen=True)
class SignalEnergies:
    """For a signal that `render` draws from a variant and a position, over these positions along each axis."""

    render: Callable[[Point, Position], Array]
    covariance: Covariance
    positions: Sequence[Array]

    def exact(self, variants: Sequence[Point]) -> Array:
        """(variant, row, column), solved at every position."""
        return np.stack([self._solved(variant, self.positions) for variant in variants])

    def interpolated(self, variants: Sequence[Point], tolerance: float) -> Array:
        """(variant, row, column), from so many knots that more would change it by less than `tolerance`."""
        extremes = [variants[0], variants[-1]] if len(variants) > 1 else variants
        knot_count = _KNOT_COUNTS[0]
        coarse = [self._from_knots(variant, knot_count) for variant in extremes]
        for more in _KNOT_COUNTS[1:]:
            if math.prod(min(more, len(places)) for places in self.positions) > _MOST_SOLVES:
                break
            fine = [self._from_knots(variant, more) for variant in extremes]
            if all(_agree(rough, better, tolerance) for rough, better in zip(coarse, fine, strict=True)):
                break
            knot_count = more
            coarse = fine
        return np.stack([self._from_knots(variant, knot_count) for variant in variants])

    def _from_knots(self, variant: Point, count: int) -> Array:
        knots = [_knots(places, count) for places in self.positions]
        energies = self._solved(variant, knots)
        for axis, places in enumerate(self.positions):
            energies = _interpolate(energies, axis, knots[axis], places)
        return energies

    def _solved(self, variant: Point, positions: Sequence[Array]) -> Array:
        rows = []
        for row in itertools.product(*positions[:-1]):  # A row at a time bounds the memory.
            signals = np.stack([self.render(variant, (*row, x)) for x in positions[-1]])
            prewhitened = self.covariance.solve(signals, _SOLVER_RESIDUAL)
            rows.append((signals * prewhitened).reshape(len(signals), -1).sum(axis=1))
        return np.reshape(rows, [len(places) for places in positions])


def _agree(rough: Array, better: Array, tolerance: float) -> bool:
    return bool(np.sqrt(np.mean((rough - better) ** 2)) < max(tolerance, 1e-3 * better.mean()))


def _knots(places: Array, count: int) -> Array:
    """Chebyshev's points over the places, or the places themselves where they are as few."""
    if len(places) <= count:
        return places
    return places[0] + np.ptp(places) * (1 + np.polynomial.chebyshev.chebpts1(count)) / 2


def _interpolate(values: Array, axis: int, knots: Array, places: Array) -> Array:
    if len(knots) == len(places):
        return values
    if len(knots) == 1:
        return np.repeat(values, len(places), axis)
    from scipy.interpolate import BarycentricInterpolator  # Slow to import, and only searches in texture need it.

    return BarycentricInterpolator(knots, values, axis, random_state=0)(places)
