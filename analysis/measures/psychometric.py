"""Proportion correct against signal level, as a cumulative normal with lapses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range

_SPREAD = 2 * ndtri(0.95)
_MOST_LEVELS = 40
PARAMETERS = ("threshold", "width", "lapse")


def psychometric(level: Any, threshold: Any, width: Any, lapse: Any, alternatives: int = 2) -> Array:
    """Halfway from chance to its ceiling at `threshold`, and from 5% to 95% of the way over `width`."""
    return 1 / alternatives + (1 - 1 / alternatives - lapse) * ndtr(_SPREAD * (level - threshold) / width)


@dataclass(frozen=True)
class PsychometricFit:
    estimates: dict[str, float]
    sds: dict[str, float]
    intervals: dict[str, Range]
    levels: Array
    n_correct: Array
    n_trials: Array

    @property
    def bracketed(self) -> bool:
        """Whether the levels tried lie on both sides of the threshold. If not, it is a guess."""
        return bool(self.levels[0] <= self.estimates["threshold"] <= self.levels[-1])


def _pooled(levels: Array, n_correct: Array, n_trials: Array) -> tuple[Array, Array, Array]:
    """Counts at each level, or in bins of equal size where levels are many."""
    distinct, which = np.unique(levels, return_inverse=True)
    if len(distinct) > _MOST_LEVELS:
        which = which * _MOST_LEVELS // len(distinct)
    trials = np.bincount(which, n_trials)
    used = trials > 0
    return np.bincount(which, levels * n_trials)[used] / trials[used], np.bincount(which, n_correct)[used], trials[used]


def fit_psychometric(levels: Any, n_correct: Any, n_trials: Any = 1, alternatives: int = 2) -> PsychometricFit:
    """The posterior's peak and its central 95% intervals, on a grid that closes in on it.

    Priors are flat for the threshold and the width, and Beta(1, 10) for the lapse rate.

    >>> x = np.linspace(1, 9, 9)
    >>> round(fit_psychometric(x, 1000 * psychometric(x, 5, 4, 0.02), 1000).estimates["threshold"], 2)
    5.0
    """
    x, right, total = _pooled(*np.broadcast_arrays(*(np.asarray(v, float) for v in (levels, n_correct, n_trials))))
    if len(x) < 3:
        raise InputError("A psychometric function needs at least three signal levels.")
    span = x[-1] - x[0]
    limits = np.array(
        [[x[0] - span / 2, x[-1] + span / 2], [np.diff(x).min() / 2, 3 * span], [0, 0.95 * (1 - 1 / alternatives)]]
    )

    def on_grid(box: Array, counts: tuple[int, int, int]) -> tuple[list[Array], Array]:
        axes = [np.linspace(low, high, count) for (low, high), count in zip(box, counts, strict=True)]
        threshold, width, lapse = (axis[..., None] for axis in np.meshgrid(*axes, indexing="ij", sparse=True))
        chance = psychometric(x, threshold, width, lapse, alternatives)
        log_posterior = np.log(chance) @ right + np.log1p(1e-12 - chance) @ (total - right) + 9 * np.log1p(-axes[2])
        return axes, log_posterior - log_posterior.max()

    def around(axes: list[Array], kept: Array) -> Array:
        return np.array(
            [
                axis[[max(at.min() - 1, 0), min(at.max() + 1, len(axis) - 1)]]
                for axis, at in zip(axes, np.nonzero(kept), strict=True)
            ]
        )

    box = limits
    for counts in ((24, 24, 12), (24, 24, 12), (48, 40, 24)):
        axes, log_posterior = on_grid(box, counts)
        box = around(axes, log_posterior > -12)
    mass, sds, intervals = np.exp(log_posterior), {}, {}
    for at, (name, axis) in enumerate(zip(PARAMETERS, axes, strict=True)):
        density = np.trapezoid(np.trapezoid(np.moveaxis(mass, at, 0)))
        cumulative = np.append(0, np.cumsum(density[1:] + density[:-1]))
        low, high = np.interp(cumulative[-1] * np.array([0.025, 0.975]), cumulative, axis)
        sds[name], intervals[name] = float(np.sqrt(np.cov(axis, aweights=density, ddof=0))), (float(low), float(high))
    for _ in range(5):
        axes, log_posterior = on_grid(
            around(axes, log_posterior >= np.partition(log_posterior.ravel(), -4)[-4]), (11, 11, 7)
        )
    peak = {
        name: float(axis[at])
        for name, axis, at in zip(
            PARAMETERS, axes, np.unravel_index(log_posterior.argmax(), log_posterior.shape), strict=True
        )
    }
    intervals = {name: (min(low, peak[name]), max(high, peak[name])) for name, (low, high) in intervals.items()}
    return PsychometricFit(peak, sds, intervals, x, right, total)
