"""A simulated reader: a linear observer with internal noise, lapses and an unsteady hand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from readerlab.analysis.fitting.features import Features, SearchPeaks
from readerlab.analysis.fitting.parameters import NEUTRAL, Parameters
from readerlab.analysis.fitting.pointing import Pointing, draw_estimates
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.angles import nearest_turn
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
    parameters = draw_reader(simulation, response_ranges, rng)
    impressions = features.decision_variables(parameters)
    impressions += rng.standard_normal(impressions.shape)
    # On a lapse, the reader's impression is that of some other image.
    lapses = rng.random(len(impressions)) < simulation.lapse
    impressions[lapses] = rng.choice(impressions.ravel(), impressions[lapses].shape)
    return SimulatedAnswers(impressions, draw_estimates(features.peaks, response_ranges, parameters, rng))


def simulate_marks(
    peaks: SearchPeaks,
    criterion: float,
    reader: Parameters,
    ranges: Mapping[str, Range],
    steps: int,
    rng: np.random.Generator,
) -> list[list[dict[str, float]]]:
    """The marks on each of some images, whose `peaks` are (image, peak).

    The reader sees each peak through their own noise, and marks those above `criterion`. On a lapse they mark nothing.
    """
    impressions = peaks.heights + reader["internal_noise"] * rng.standard_normal(peaks.heights.shape)
    is_marked = (impressions > criterion) & (rng.random((len(impressions), 1)) >= reader["stray"])
    marks: list[list[dict[str, float]]] = [[] for _ in impressions]
    if not is_marked.any():
        return marks
    # By rank, so that the steps of the scale are used equally often.
    ranks = np.argsort(np.argsort(impressions[is_marked]))
    columns = {"rating": 1.0 + steps * ranks // len(ranks)}
    pointing = Pointing(peaks, ranges)
    for name, (low, high) in pointing.ranges.items():
        means, sd = pointing.distribution(name, reader)
        near = means[is_marked] + sd * rng.standard_normal(len(ranks))
        columns[name] = np.clip(nearest_turn(near, name, (low + high) / 2), low, high)
    for image, values in zip(np.nonzero(is_marked)[0], np.column_stack(list(columns.values())).tolist(), strict=True):
        marks[image].append(dict(zip(columns, values, strict=True)))
    return marks


def marking_criterion(peaks: SearchPeaks, counts: Array | None, reader: Parameters, rng: np.random.Generator) -> float:
    """The impression above which a reader puts a false mark on half of the images that hold no signal.

    Those are the trials' second images, but for any to which `counts`, as (trial, image), gives signals.
    """
    heights = peaks.heights[:, 1]
    if counts is not None and not counts[:, 1].all():
        heights = heights[counts[:, 1] == 0]
    return float(np.median(np.max(heights + reader["internal_noise"] * rng.standard_normal(heights.shape), axis=1)))


def draw_reader(simulation: Simulation, response_ranges: Mapping[str, Range], rng: np.random.Generator) -> Parameters:
    """The parameters of one reader from the population that `simulation` describes."""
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
