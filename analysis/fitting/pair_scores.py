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

    Both arrays are about the image that was chosen: its lead over the other at an internal noise of 1, in SDs of the
    noise on that lead, and its side.
    """

    leads: Array
    sides: Array
    least_chance: float

    def __call__(self, parameters: Parameters, names: Sequence[str]) -> tuple[float, Array]:
        """The log likelihood, and each trial's derivatives on the parameters' search scales, as (name, trial)."""
        lapse = parameters["lapse"]
        leads = self.leads / parameters["internal_noise"]
        z = leads + parameters["side_bias"] * self.sides
        attentive = ndtr(z)
        chance = np.maximum(lapse / 2 + (1 - lapse) * attentive, self.least_chance)
        by_z = (1 - lapse) / np.sqrt(2 * np.pi) * np.exp(-(z**2) / 2) / chance
        derivatives = {
            "internal_noise": lambda: -by_z * leads,
            "side_bias": lambda: by_z * self.sides,
            "lapse": lambda: (0.5 - attentive) / chance,
        }
        return float(np.log(chance).sum()), np.array([derivatives[name]() for name in names])
