"""A simulated reader: a linear observer with internal noise, lapses and an unsteady hand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.parameters import NEUTRAL, Parameters
from readerlab.analysis.fitting.pointing import draw_estimates
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.fitting import Simulation


@dataclass(frozen=True)
class SimulatedAnswers:
    """Every array is (trial, alternative), with the signal-present alternative first."""

    impressions: Array
    """The decision variable with its internal noise. The reader chooses the image where it is largest."""
    estimates: Values

    def ratings(self, steps: int) -> Array:
        """The impressions on a scale from 1 to `steps`, whose steps are used about equally often."""
        standardised = (self.impressions - np.median(self.impressions)) / (self.impressions.std() or 1)
        return np.maximum(np.ceil(steps * ndtr(standardised)), 1)


def simulate_reader(
    features: Features, simulation: Simulation, response_ranges: Mapping[str, Range], rng: np.random.Generator
) -> SimulatedAnswers:
    """Draw a reader from the population that `simulation` describes, and then their answers to some trials."""
    parameters = _draw_reader(simulation, response_ranges, rng)
    impressions = features.decision_variables(parameters)
    impressions += rng.standard_normal(impressions.shape)
    # On a lapse, the reader's impression is that of some other image.
    lapses = rng.random(len(impressions)) < simulation.lapse
    impressions[lapses] = rng.choice(impressions.ravel(), impressions[lapses].shape)
    return SimulatedAnswers(impressions, draw_estimates(features.peaks, response_ranges, parameters, rng))


def _draw_reader(simulation: Simulation, response_ranges: Mapping[str, Range], rng: np.random.Generator) -> Parameters:
    internal_noise = simulation.internal_noise * np.exp(simulation.spread * rng.standard_normal())
    parameters = NEUTRAL | {
        "internal_noise": internal_noise,
        "search_noise": internal_noise / 4,
        "stray": simulation.lapse,
        "pointing": simulation.pointing,
    }
    for name, (low, high) in response_ranges.items():
        parameters[f"bias_{name}"] = 0.0
        parameters[f"scatter_{name}"] = simulation.scatter * (high - low)
    return parameters
