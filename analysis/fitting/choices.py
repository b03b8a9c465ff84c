"""The likelihood of a reader's choices, under a linear observer with internal noise, lapses and a favourite side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from readerlab.analysis.fitting.features import Features, with_lapses
from readerlab.analysis.fitting.likelihood import LikelihoodFit, Scores
from readerlab.analysis.fitting.pair_scores import PairScores
from readerlab.analysis.fitting.parameters import (
    INTERNAL_NOISE,
    LAPSE,
    NEUTRAL,
    NO_NOISE,
    SIDE_BIAS,
    FreeParameter,
    Parameters,
)
from readerlab.analysis.fitting.template_error import gain_from_errors
from readerlab.core.types import Array

Z_ONE_PERCENT = 2.33
"""A standard normal variable exceeds this one time in a hundred."""
LEAST_CHANCE = 1e-12
"""Keeps one surprising choice from making a log likelihood infinite."""
FEWEST_ERRORS = 10
"""Only wrong choices show a reader's template or their favourite side. With fewer, one lapse would decide either."""
_MANY_TRIALS = 1000
_TYPICAL_NOISES = (0.25, 0.5, 1.0, 2.0, *INTERNAL_NOISE.other_starts)


def bernoulli_log_likelihood(correct: Array, chance: Array) -> Array:
    """Of each trial, or per trial where `correct` is a proportion."""
    chance = np.clip(chance, LEAST_CHANCE, 1 - LEAST_CHANCE)
    return correct * np.log(chance) + (1 - correct) * np.log(1 - chance)


def count_errors(correct: Array) -> int:
    """The trials that were not wholly right."""
    return int(np.sum(correct < 1))


def side_signs(present_side: ArrayLike | None, count: int) -> Array:
    """-1 for left and 1 for right, from 0 and 1. A side that is None or NaN is unknown, and gives 0."""
    sides = np.broadcast_to(np.asarray(present_side, float), count)
    return np.nan_to_num(2 * sides - 1)


@dataclass
class Choices:
    """Trials as an observer sees them, whether the reader was right on each, and the `side_signs` of the signal."""

    features: Features
    correct: Array
    sides: Array

    def take(self, rows: Array) -> Choices:
        """Some of the trials."""
        return Choices(self.features.take(rows), self.correct[rows], self.sides[rows])

    def chance_correct(self, parameters: Parameters) -> Array:
        """Each trial's chance of a right choice."""
        return self.features.chance_correct(parameters, self.sides)

    def log_likelihood(self, parameters: Parameters) -> float:
        """Of all the choices."""
        return float(bernoulli_log_likelihood(self.correct, self.chance_correct(parameters)).sum())

    def free_parameters(self, lapse: bool, side_bias: bool) -> dict[str, FreeParameter]:
        """Internal noise, whichever of these two the trials can show, and the scale if there are several."""
        free = {"internal_noise": INTERNAL_NOISE}
        if lapse:
            free["lapse"] = LAPSE
        if side_bias and self.sides.any() and count_errors(self.correct) >= FEWEST_ERRORS:
            free["side_bias"] = SIDE_BIAS
        scales = self.features.scales
        if len(scales) > 1:
            free["scale"] = FreeParameter(self._likeliest_scale(), scales[0], scales[-1], log=True)
        return free

    def fit(self, free: dict[str, FreeParameter], start: Parameters | None = None) -> LikelihoodFit:
        """Parameters that are not free keep their value in `start`, or else their neutral one."""
        start = {name: value for name, value in NEUTRAL.items() if name not in free} | (start or {})
        log_likelihood, scores = self.likelihood()
        return LikelihoodFit(log_likelihood, free, start, scores)

    def likelihood(self, many: int = _MANY_TRIALS) -> tuple[Callable[[Parameters], float], Scores | None]:
        """The log likelihood that a fit maximises and, for `many` plain pairs or more, its derivatives."""
        pairs = self._pair_scores() if len(self.correct) >= many else None
        if pairs:
            return pairs.log_likelihood, pairs

        # The costly part is the same for every lapse rate, so the search's steps in that direction can reuse it.
        @lru_cache(maxsize=2)
        def without_lapses(internal_noise: float, side_bias: float, scale: float) -> tuple[Array, Array | None]:
            parameters = {"internal_noise": internal_noise, "side_bias": side_bias, "scale": scale, "lapse": 0.0}
            slopes = self.features.chance_slopes(parameters, self.sides) if self.features.template_errors else None
            return self.chance_correct(parameters), slopes

        def log_likelihood(parameters: Parameters) -> float:
            attentive, slopes = without_lapses(
                parameters["internal_noise"], parameters["side_bias"], parameters["scale"]
            )
            chance = with_lapses(attentive, parameters["lapse"], self.features.alternatives)
            total = float(bernoulli_log_likelihood(self.correct, chance).sum())
            if slopes is None:
                return total
            chance = np.clip(chance, LEAST_CHANCE, 1 - LEAST_CHANCE)
            per_unit_chance = (self.correct - chance) / (chance * (1 - chance))
            return total + gain_from_errors(slopes * ((1 - parameters["lapse"]) * per_unit_chance))

        return log_likelihood, None

    def beat_noiseless_observer(self, parameters: Parameters) -> bool:
        """McNemar's test at the 1% level. Internal noise can only lower an observer's accuracy."""
        noiseless = self.features.chance_correct(parameters | {"internal_noise": NO_NOISE, "lapse": 0.0})
        lead = self.correct - noiseless
        return bool(lead.sum() > Z_ONE_PERCENT * np.sqrt(np.sum(lead**2)))

    def _pair_scores(self) -> PairScores | None:
        """None unless the trials are pairs, and have one decision variable for every level of noise."""
        is_plain = self.features.outputs.shape[1:] == (2, 1, 1) and np.isin(self.correct, (0, 1)).all()
        if not is_plain or self.features.template_errors:
            return None
        ratings = self.features.decision_variables(NEUTRAL | {"internal_noise": 1.0})
        chose_present = 2.0 * self.correct - 1
        leads = (ratings[:, 0] - ratings[:, 1]) / np.sqrt(2)
        return PairScores.of_trials(chose_present * leads, chose_present * self.sides, LEAST_CHANCE)

    def _likeliest_scale(self) -> float:
        """The likelihood can have several peaks over scale, so a fit starts at the best of those computed."""

        def at_best_noise(scale: float) -> float:
            typical = NEUTRAL | {"scale": scale, "lapse": 0.05}
            return max(self.log_likelihood(typical | {"internal_noise": noise}) for noise in _TYPICAL_NOISES)

        return max(self.features.scales[1:-1], key=at_best_noise)
