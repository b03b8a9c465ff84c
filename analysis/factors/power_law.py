"""Fitting d′ as a power of the dose, to scores that may be perfect or at chance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from readerlab.analysis.measures.detectability import dprime_from_pc, pc_from_dprime
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.core.types import Array

_MOST_ITERATIONS = 200
_LONGEST_STEP = 0.5
"""In ln d′ at any point."""
_CONVERGED = 1e-9
_DPRIME_RANGE = (1e-3, 1e6)
_LEAST_ERROR_RATE = 1e-9
_UNFIXED = "too many of the scores are perfect or at chance to fix the curves"


class Expectation(NamedTuple):
    """What scores should be at some values of d′."""

    mean: Array
    slope: Array
    """Its derivative with respect to ln d′."""
    variance: Array
    """For one case in each class. It only weighs the points, so it need be no more than roughly right."""


@dataclass(frozen=True)
class ScoreScale:
    """Scores that are proportions correct among so many `alternatives` or, with None, that are d′ itself."""

    alternatives: int | None

    def expected(self, dprime: Array) -> Expectation:
        """The scores that go with these values of d′."""
        if self.alternatives is None:
            return Expectation(dprime, dprime, 2 + dprime**2 / 4)
        step = 1e-4
        below, mean, above = (pc_from_dprime(dprime * np.exp(change), self.alternatives) for change in (-step, 0, step))
        return Expectation(mean, (above - below) / (2 * step), mean * np.maximum(1 - mean, _LEAST_ERROR_RATE))

    def dprime(self, score: float) -> float:
        """The d′ of a score. A proportion of 0 or 1, or beyond, has an infinite one."""
        if self.alternatives is None or np.isnan(score):
            return score
        return dprime_from_pc(float(np.clip(score, 0, 1)), self.alternatives)


class PowerLaw(NamedTuple):
    """A curve, and the step of Fisher's scoring that leads from it towards the scores."""

    parameters: Array
    sensitivity: Array
    """(parameter, point): the change in each parameter for a change in each score."""
    step: Array


@dataclass(frozen=True)
class DoseScores:
    """Scores to which ln d′ = offset + design @ parameters is fitted, with a row of the design for each.

    They are fitted as they are, since a perfect one has no d′ and one below chance has no logarithm.
    """

    scores: Array
    readings: Array
    """The number behind each score."""
    scale: ScoreScale

    def fit(self, design: Array, offset: Array | float = 0.0) -> PowerLaw:
        """By quasi-likelihood, with Fisher's scoring."""
        if np.linalg.matrix_rank(design) < design.shape[1]:
            raise Unavailable("a level needs at least two different values of it")
        parameters = np.zeros(design.shape[1])
        for _ in range(_MOST_ITERATIONS):
            curve = self.linearised(design, parameters, offset)
            length = np.abs(design @ curve.step).max()
            if length < _CONVERGED:
                return curve
            parameters = parameters + curve.step * min(1, _LONGEST_STEP / length)
        raise Unavailable(_UNFIXED)

    def linearised(self, design: Array, parameters: Array, offset: Array | float = 0.0) -> PowerLaw:
        """The curve with these parameters, whether or not it fits best."""
        dprime = np.exp(offset + design @ parameters)
        if dprime.min() < _DPRIME_RANGE[0] or dprime.max() > _DPRIME_RANGE[1]:
            raise Unavailable(_UNFIXED)
        expected = self.scale.expected(dprime)
        root_weights = np.sqrt(self.readings / expected.variance)
        jacobian = design * (expected.slope * root_weights)[:, None]
        if np.linalg.matrix_rank(jacobian, rtol=1e-4) < design.shape[1]:
            raise Unavailable(_UNFIXED)
        sensitivity = np.linalg.pinv(jacobian) * root_weights
        return PowerLaw(parameters, sensitivity, sensitivity @ (self.scores - expected.mean))
