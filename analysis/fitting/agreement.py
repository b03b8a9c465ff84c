"""Agreement on which trials were right, beyond what accuracy alone gives."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from readerlab.analysis.fitting.choices import Z_ONE_PERCENT, Choices, count_errors
from readerlab.analysis.fitting.parameters import Parameters
from readerlab.analysis.fitting.trials import ChoiceTrials
from readerlab.core.types import Array

_FEWEST_ERRORS_TO_REFUTE = 10
"""With fewer, the z scores are far from normal, and one lapse on an easy case would refute the true observer."""


def kappa(first: Array, second: Array) -> float:
    """Cohen's κ on being right. Either argument may hold probabilities."""
    first_accuracy = first.mean()
    second_accuracy = second.mean()
    chance_disagreement = first_accuracy * (1 - second_accuracy) + second_accuracy * (1 - first_accuracy)
    if chance_disagreement <= 0:
        return np.nan
    return float(2 * (np.mean(first * second) - first_accuracy * second_accuracy) / chance_disagreement)


@dataclass(frozen=True)
class Agreement:
    """Whether readers were right more often on the cases that an observer finds easier.

    `observed` is a z score, which is standard normal if the choices have nothing to do with these images.
    """

    observed: float
    expected: float
    """The z score that the fitted observer itself would reach."""
    errors: int

    @property
    def beats_chance(self) -> bool:
        """At the 1% level."""
        return self.observed > Z_ONE_PERCENT

    @property
    def refutes_fit(self) -> bool:
        """Whether agreement is at chance although there were trials enough to show the fitted observer's."""
        falls_short = self.expected - max(self.observed, 0) > Z_ONE_PERCENT
        return falls_short and not self.beats_chance and self.errors >= _FEWEST_ERRORS_TO_REFUTE


def agreement(choices: Choices, parameters: Parameters, trials: ChoiceTrials, rows: Array) -> Agreement:
    """Of the trials in `rows`, by the normal approximation to a test that shuffles the cases of each condition."""
    ratings = choices.features.decision_variables(parameters)
    leads = ratings[:, 0] - ratings[:, 1:].max(axis=1)
    predicted = choices.chance_correct(parameters)
    readers = trials.table["reader"].array.codes

    observed_sum = 0.0
    expected_sum = 0.0
    variance = 0.0
    for part in trials.split_by_condition(rows).values():
        # Readers and repeats share cases, so each case counts once, with the sum of its readings.
        _, first_rows, cases = np.unique(trials.cases[part], return_index=True, return_inverse=True)
        ease = _normal_scores(leads[part][first_rows])
        observed = np.bincount(cases, _less_group_means(choices.correct[part], readers[part]))
        expected = np.bincount(cases, _less_group_means(predicted[part], readers[part]))
        observed_sum += float(observed @ ease)
        expected_sum += float(expected @ ease)
        variance += (observed @ observed) * ease.var()
    errors = count_errors(choices.correct[rows])
    if variance <= 0:
        return Agreement(0.0, 0.0, errors)
    return Agreement(float(observed_sum / np.sqrt(variance)), float(expected_sum / np.sqrt(variance)), errors)


def _normal_scores(values: Array) -> Array:
    """The normal quantile of each value's rank, so that a few very easy cases can't decide the test."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    middle_ranks = np.cumsum(counts) - counts / 2
    return ndtri(middle_ranks[groups] / len(values))


def _less_group_means(values: Array, groups: Array) -> Array:
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    return values - means[groups]
