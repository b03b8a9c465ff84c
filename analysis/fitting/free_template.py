"""The free radial template: a weight for each ring around the signal, fitted to the readers' choices.

It assumes only that the template is round, so it shows how much an observer's fixed template leaves unexplained.
Each condition has one template, shared by its readers. Each reader then has their own noise, lapses and side bias.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from readerlab.analysis.fitting.choices import LEAST_CHANCE, Choices, bernoulli_log_likelihood
from readerlab.analysis.fitting.features import Features, with_lapses
from readerlab.analysis.fitting.parameters import LAPSE, SIDE_BIAS
from readerlab.analysis.fitting.reader_fits import ChoiceFits, fold_of_each_trial
from readerlab.analysis.fitting.trials import ChoiceTrials
from readerlab.analysis.measures.detectability import chance_first_is_largest
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.protocols.fitting import Fitting

_MOST_RINGS = 13
_FEWEST_RINGS = 2
_ERRORS_PER_RING = 15
_CASES_PER_RING = 20
_STEP = 1e-6
"""For derivatives by finite differences, in SDs of the internal noise."""


def ring_count(correct: Array, cases: Array) -> int:
    """As many rings as these choices can support without overfitting, whatever the size of the images."""
    rarer_outcomes = min(correct.sum(), (1 - correct).sum())
    supported = min(rarer_outcomes // _ERRORS_PER_RING, len(np.unique(cases)) // _CASES_PER_RING)
    return int(np.clip(supported, _FEWEST_RINGS, _MOST_RINGS))


def make_rings(geometry: Geometry, centre: Position, signal_radius: float, count: int) -> Array:
    """(ring, ...), each of unit energy. Together they reach about six times the signal's root-mean-square radius."""
    narrowest = max(1, round(signal_radius / 2))  # At least a pixel.
    width = narrowest * _MOST_RINGS / count
    ring_of_pixel = np.rint(geometry.distances(centre) / width)
    masks = [ring_of_pixel == ring for ring in range(count)]
    return np.stack([mask / np.sqrt(mask.sum()) for mask in masks if mask.any()])


@dataclass(frozen=True)
class RingOutputs:
    """One condition's rings, and their outputs on its images as (case, alternative, ring)."""

    rings: Array
    outputs: Array

    def weights(self, trials: ChoiceTrials, rows: Array, options: Fitting) -> Array:
        """The rings' weights, fitted to some trials of the condition."""
        # Readers who make the same choice on a case, on the same side, are worked out together.
        choices = pd.DataFrame(
            {"case": trials.cases[rows], "correct": trials.correct[rows], "side": trials.sides[rows]}
        )
        counted = choices.value_counts(sort=False).reset_index()
        cases, correct, sides, counts = (counted[name].to_numpy() for name in counted)
        return fit_weights(self.outputs[cases], correct, sides, options, counts)

    def image(self, weights: Array) -> Array:
        """The template that has these weights."""
        return np.tensordot(weights, self.rings, 1)


class FreeTemplate:
    """The free radial template, fitted to the trials of every condition that was read."""

    def __init__(self, ring_outputs: Mapping[str, RingOutputs], trials: ChoiceTrials, options: Fitting) -> None:
        self.ring_outputs = ring_outputs
        self.trials = trials
        self.options = options
        self.weights = self._fit_weights(np.ones(len(trials), bool))
        self.fits = ChoiceFits(self._choices(self.weights), trials, options)

    @property
    def parameter_count(self) -> int:
        """The weights and the readers' own parameters, less one for the overall gain, which is in both."""
        return sum(len(weights) for weights in self.weights.values()) - 1 + self.fits.parameter_count

    def held_out_chances(self) -> Array:
        """Each trial's chance of being right, with the template and the reader both fitted to other cases."""
        folds = fold_of_each_trial(self.trials, self.options)
        choices_by_fold = {fold: self._choices(self._fit_weights(folds != fold)) for fold in np.unique(folds)}
        return self.fits.held_out_chances(choices_by_fold)

    def _fit_weights(self, is_training: Array) -> dict[str, Array]:
        weights = {}
        for condition, rows in self.trials.condition_rows.items():
            weights[condition] = self.ring_outputs[condition].weights(
                self.trials, rows[is_training[rows]], self.options
            )
        return weights

    def _choices(self, weights: Mapping[str, Array]) -> Choices:
        ratings = np.zeros((len(self.trials), next(iter(self.ring_outputs.values())).outputs.shape[1]))
        for condition, rows in self.trials.condition_rows.items():
            by_case = self.ring_outputs[condition].outputs @ weights[condition]
            ratings[rows] = by_case[self.trials.cases[rows]]
        return Choices(Features.from_ratings([ratings], np.ones(1)), self.trials.correct, self.trials.sides)


def fit_weights(outputs: Array, correct: Array, sides: Array, options: Fitting, counts: Array | None = None) -> Array:
    """The weights on (trial, alternative, ring) outputs that best explain some choices, for internal noise of SD 1.

    A standard normal prior on each whitened weight keeps them finite when some template explains every choice. It
    counts for about as much as a few trials. A row stands for one trial, or for as many as `counts` says.
    """
    row_count, alternatives, rings = outputs.shape
    counts = np.ones(row_count) if counts is None else counts
    trial_count = counts.sum()
    differences = (outputs[:, :1] - outputs[:, 1:]).reshape(-1, rings)
    if not differences.any():
        return np.zeros(rings)
    shares = np.repeat(counts, alternatives - 1) / (trial_count * (alternatives - 1))
    variances, directions = np.linalg.eigh(differences.T * shares @ differences)
    kept = variances > 1e-12 * variances.max()
    whiten = directions[:, kept] / np.sqrt(variances[kept] / 2)
    whitened = differences @ whiten

    def cost_and_gradient(values: Array) -> tuple[float, Array]:
        weights, side_bias, lapse = values[:-2], values[-2], values[-1]
        leads = (whitened @ weights).reshape(row_count, -1) + np.sqrt(2) * side_bias * sides[:, None]
        attentive = chance_first_is_largest(leads)
        chance = np.clip(with_lapses(attentive, lapse, alternatives), LEAST_CHANCE, 1 - LEAST_CHANCE)
        cost = weights @ weights / 2 - counts @ bernoulli_log_likelihood(correct, chance)

        # The chain rule, from the cost back through the chance and the leads.
        by_chance = counts * (chance - correct) / (chance * (1 - chance))
        slopes = [
            (chance_first_is_largest(leads + step) - attentive) / _STEP for step in _STEP * np.eye(leads.shape[1])
        ]
        by_lead = (1 - lapse) * by_chance[:, None] * np.column_stack(slopes)
        by_weights = weights + by_lead.ravel() @ whitened
        by_side_bias = np.sqrt(2) * sides @ by_lead.sum(axis=1)
        by_lapse = by_chance @ (1 / alternatives - attentive)
        return cost / trial_count, np.append(by_weights, [by_side_bias, by_lapse]) / trial_count

    bounds = [(-np.inf, np.inf)] * int(kept.sum())
    bounds.append(SIDE_BIAS.search_bounds if options.side_bias else (0, 0))
    bounds.append(LAPSE.search_bounds if options.lapse else (0, 0))
    result = minimize(cost_and_gradient, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    return whiten @ result.x[:-2]
