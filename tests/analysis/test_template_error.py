"""A fit allows for the error of a template that was learned from the study's own images."""

import numpy as np
import pytest
from scipy import optimize, stats

from readerlab.analysis.fitting.choices import Choices
from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.parameters import NEUTRAL
from readerlab.analysis.fitting.template_error import TemplateErrors
from readerlab.analysis.fitting.weighting import NOISE_LEVELS

PARAMETERS = NEUTRAL | {"internal_noise": 0.8, "lapse": 0.05}


def at_every_level(ratings):
    """From (trial, alternative, ...) in external SDs, with axes for one scale and the levels put in."""
    return np.moveaxis(np.multiply.outer(ratings, 1 / NOISE_LEVELS), -1, 2)[:, :, None]


def features(ratings, errors=None):
    template_errors = None if errors is None else TemplateErrors(at_every_level(errors), np.arange(len(errors)))
    return Features.from_levels(at_every_level(ratings), np.ones(1), template_errors)


def test_the_jackknife_of_a_mean_gives_students_interval():
    folds = np.random.default_rng(0).normal(size=6)
    without_each = (folds.sum() - folds) / 5
    errors = TemplateErrors.by_jackknife(without_each.reshape(1, 1, 1, 1, 6), held_out_share=1 / 6).values
    assert stats.norm.ppf(0.975) * np.linalg.norm(errors) == pytest.approx(stats.t.ppf(0.975, 5) * stats.sem(folds))


@pytest.mark.parametrize("alternatives", [2, 4])
def test_the_likelihood_is_that_of_the_best_template_nearby(alternatives):
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(1500, alternatives)) + np.eye(alternatives)[0]
    errors = 0.03 * rng.normal(size=(*ratings.shape, 10))
    correct = rng.random(1500) < features(ratings + errors @ rng.normal(size=10)).chance_correct(PARAMETERS)

    def log_likelihood(seen):
        return Choices(seen, correct, np.zeros(1500)).fit({}, PARAMETERS).log_likelihood

    def cost(sizes):
        return sizes @ sizes / 2 - log_likelihood(features(ratings + errors @ sizes))

    gain = cost(np.zeros(10)) - optimize.minimize(cost, np.zeros(10), tol=1e-2).fun
    assert gain > 0.5
    assert log_likelihood(features(ratings, errors)) + cost(np.zeros(10)) == pytest.approx(gain, rel=0.1)


def test_errors_follow_their_trials_through_joined_conditions():
    rng = np.random.default_rng(0)
    exact = features(rng.normal(size=(3, 2)))
    learned = features(rng.normal(size=(4, 2)), rng.normal(size=(4, 2, 10)))
    slopes = (
        Features.join([exact, learned]).of_cases(np.array([1, 0, 1]), np.array([3, 2, 0])).chance_slopes(PARAMETERS)
    )
    assert slopes[:, [0, 2]] == pytest.approx(learned.chance_slopes(PARAMETERS)[:, [3, 0]])
    assert not slopes[:, 1].any()
