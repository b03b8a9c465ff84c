"""The chance of each choice, for a linear observer with internal noise, lapses and a favourite side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import xlogy

from readerlab.analysis.fitting.likelihood import Fit, Free, Point
from readerlab.analysis.measures.detectability import chance_first_is_largest
from readerlab.analysis.observers.linear import CHANNEL_NOISES, Design, whitener
from readerlab.core.types import Array, Values

NOISE = Free(1.0, 0.02, 50.0, log=True)
NEUTRAL: Point = {"lapse": 0.0, "side_bias": 0.0, "scale": 1.0}


def noise_basis(design: Design, kind: str) -> tuple[Array, Array, Array]:
    """Channels in which internal noise of level k has covariance k² I and the images' is diagonal.

    Gives those channels, the signal in them, and their external variances. For noise on the decision variable,
    that is the template alone.
    """
    if kind == "decision":
        return design.template[None] / max(design.external_variance, 1e-300) ** 0.5, np.ones(1), np.ones(1)
    whiten = whitener(CHANNEL_NOISES[kind](design.moments.covariance))
    variances, rotation = np.linalg.eigh(whiten @ design.moments.covariance @ whiten.T)
    change = rotation.T @ whiten
    return np.tensordot(change, design.channels, 1), change @ design.signal, np.maximum(variances, 0)


def padded_stack(arrays: Sequence[Array], axis: int) -> Array:
    """Redundant channels are dropped, so their number can differ. Extra ones of zeros change nothing."""
    most = max(array.shape[-1] for array in arrays)
    return np.stack(
        [np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, most - array.shape[-1])]) for array in arrays], axis
    )


@dataclass
class Features:
    """Images as an observer sees them, at each of a few scales of its channels. Scales between are interpolated."""

    values: Array
    """(trial, alternative, scale, channel)"""
    signals: Array
    variances: Array
    """Both (condition, scale, channel)."""
    conditions: Array
    scales: Array
    answers: Values = field(default_factory=dict)
    """A searching observer's estimates and peaks."""

    @cached_property
    def _spline(self) -> Any:
        return (
            CubicSpline(np.log(self.scales), np.eye(len(self.scales))) if len(self.scales) > 1 else lambda _: np.ones(1)
        )

    def take(self, trials: Array) -> Features:
        answers = {name: values[trials] for name, values in self.answers.items()}
        return replace(self, values=self.values[trials], conditions=self.conditions[trials], answers=answers)

    @classmethod
    def join(cls, parts: Sequence[Features]) -> Features:
        signals, variances = (
            padded_stack([getattr(part, name)[0] for part in parts], 0) for name in ("signals", "variances")
        )
        values = [np.pad(p.values, [(0, 0)] * 3 + [(0, signals.shape[-1] - p.values.shape[-1])]) for p in parts]
        conditions = np.repeat(np.arange(len(parts)), [len(part.values) for part in parts])
        shared = [name for name in parts[0].answers if all(name in part.answers for part in parts)]
        answers = {name: np.concatenate([part.answers[name] for part in parts]) for name in shared}
        return cls(np.concatenate(values), signals, variances, conditions, parts[0].scales, answers)

    def standardised(self, point: Point) -> Array:
        """(trial, alternative): the decision variable in SDs of the internal noise, which the template allows for."""
        level = point["internal_noise"]
        weights = self.signals / (self.variances + level**2)
        weights *= (self._spline(np.log(point["scale"])) / (level * np.linalg.norm(weights, axis=-1) + 1e-300))[
            ..., None
        ]
        flat = self.values.reshape(*self.values.shape[:2], -1)
        weights = weights.reshape(len(weights), -1)
        if len(weights) == 1:
            return (flat.reshape(-1, flat.shape[-1]) @ weights[0]).reshape(flat.shape[:2])
        return np.einsum("nmf,nf->nm", flat, weights[self.conditions])

    def chance_correct(self, point: Point, sides: Array | float = 0.0) -> Array:
        """`sides` is 1 where the signal was on the right or second, -1 on the left or first, and 0 if unknown."""
        ratings = self.standardised(point)
        leads = ratings[:, :1] - ratings[:, 1:] + np.sqrt(2) * point["side_bias"] * np.reshape(sides, (-1, 1))
        return point["lapse"] / ratings.shape[1] + (1 - point["lapse"]) * chance_first_is_largest(leads)


def bernoulli(correct: Array, chance: Array) -> Array:
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    return xlogy(correct, chance) + xlogy(1 - correct, 1 - chance)


@dataclass
class Choices:
    features: Features
    correct: Array
    sides: Array

    def take(self, trials: Array) -> Choices:
        return Choices(self.features.take(trials), self.correct[trials], self.sides[trials])

    def chance(self, point: Point) -> Array:
        return self.features.chance_correct(point, self.sides)

    def log_likelihoods(self, point: Point) -> Array:
        return bernoulli(self.correct, self.chance(point))

    def free(self, lapse: bool, side_bias: bool) -> dict[str, Free]:
        free, scales = {"internal_noise": NOISE}, self.features.scales
        if lapse:
            free["lapse"] = Free(0.02, 0.0, 0.5)
        if side_bias and self.sides.any():
            free["side_bias"] = Free(0.0, -3.0, 3.0)
        if len(scales) > 1:
            # The likelihood can have several peaks over scale, so the search starts at the best node.
            start = NEUTRAL | {"internal_noise": 1.0, "lapse": 0.05}
            best = max(scales[1:-1], key=lambda scale: self.log_likelihoods(start | {"scale": scale}).sum())
            free["scale"] = Free(best, scales[0], scales[-1], log=True)
        return free

    def fit(self, free: dict[str, Free], start: Point | None = None) -> Fit:
        fixed = {name: value for name, value in NEUTRAL.items() if name not in free}
        return Fit(lambda point: float(self.log_likelihoods(point).sum()), free, fixed | (start or {}))

    def beats_noiseless_model(self, point: Point) -> bool:
        """McNemar's test at the 1% level. Internal noise can only lower a model's accuracy."""
        lead = self.correct - self.features.chance_correct(point | {"internal_noise": 1e-6, "lapse": 0.0})
        return bool(lead.sum() > 2.33 * np.sqrt(np.sum(lead**2)))


def kappa(first: Array, second: Array) -> float:
    """Cohen's κ on being right: agreement beyond what the two accuracies alone give. Either may be probabilities."""
    a, b = first.mean(), second.mean()
    unexplained = a * (1 - b) + b * (1 - a)
    return float(2 * (np.mean(first * second) - a * b) / unexplained) if unexplained > 0 else np.nan
