"""The likelihood of choices between two images and its derivatives, where the noise is on the decision variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from readerlab.analysis.fitting.parameters import Parameters
from readerlab.core.types import Array


@dataclass(frozen=True)
class PairScores:
    """A choice has the chance lapse / 2 + (1 - lapse) Φ(lead / internal_noise + side × side_bias).

    `leads` and `sides` are about the image that was chosen: its lead over the other at an internal noise of 1, in SDs
    of the noise on that lead, and its side. `counts` says how many trials had each lead and side.
    """

    leads: Array
    sides: Array
    counts: Array
    least_chance: float

    @classmethod
    def of_trials(cls, leads: Array, sides: Array, least_chance: float) -> PairScores:
        """Readers who make the same choice on a case are worked out together, which makes a pooled fit quick."""
        groups = []
        for side in np.unique(sides):
            distinct_leads, counts = np.unique(leads[sides == side], return_counts=True)
            groups.append([distinct_leads, np.full(len(counts), side), counts])
        leads, sides, counts = np.concatenate(groups, axis=1)
        return cls(leads, sides, counts, least_chance)

    def log_likelihood(self, parameters: Parameters) -> float:
        """Of all the choices."""
        return float(self.counts @ np.log(self._with_lapses(ndtr(self._z(parameters)), parameters["lapse"])))

    def __call__(self, parameters: Parameters, names: Sequence[str]) -> tuple[float, Array, Array]:
        """The log likelihood, its gradient on these parameters' search scales, and the scatter of the trials' own."""
        lapse = parameters["lapse"]
        z = self._z(parameters)
        attentive = ndtr(z)
        chance = self._with_lapses(attentive, lapse)
        by_z = (1 - lapse) / np.sqrt(2 * np.pi) * np.exp(-(z**2) / 2) / chance
        derivatives = {
            "internal_noise": lambda: by_z * self.leads / -parameters["internal_noise"],
            "side_bias": lambda: by_z * self.sides,
            "lapse": lambda: (0.5 - attentive) / chance,
        }
        by_trial = np.array([derivatives[name]() for name in names])
        return float(self.counts @ np.log(chance)), by_trial @ self.counts, by_trial * self.counts @ by_trial.T

    def _z(self, parameters: Parameters) -> Array:
        return self.leads / parameters["internal_noise"] + parameters["side_bias"] * self.sides

    def _with_lapses(self, attentive: Array, lapse: float) -> Array:
        return np.maximum(lapse / 2 + (1 - lapse) * attentive, self.least_chance)
