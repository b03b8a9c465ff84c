"""The quick search for the peak of many pairs' likelihood, against the general one."""

import numpy as np
import pytest

from readerlab.analysis.fitting.choices import Choices
from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.likelihood import LikelihoodFit
from readerlab.analysis.fitting.parameters import NEUTRAL


@pytest.mark.parametrize(
    ("dprime", "noise", "lapse", "side_bias"),
    [(1.5, 1, 0.05, 0.3), (1.5, 0.5, 0, 0), (4, 0.3, 0.02, 0), (1, 0.001, 0, 0), (1, 1000, 0, 0.5), (0, 1, 0, 0)],
)
def test_it_finds_the_same_peak_and_interval(dprime, noise, lapse, side_bias):
    rng = np.random.default_rng(1)
    cases = rng.normal([dprime, 0], size=(500, 2))
    features = Features.from_ratings([np.tile(cases, (4, 1))], np.ones(1))
    sides = rng.choice([-1.0, 1.0], 2000)
    truth = NEUTRAL | {"internal_noise": noise, "lapse": lapse, "side_bias": side_bias}
    choices = Choices(features, 1.0 * (rng.random(2000) < features.chance_correct(truth, sides)), sides)
    free = choices.free_parameters(lapse=True, side_bias=True)
    quick, general = choices.fit(free), LikelihoodFit(choices.log_likelihood, free, {"scale": 1.0})
    assert quick.log_likelihood == pytest.approx(choices.log_likelihood(quick.parameters), abs=1e-6)
    assert quick.log_likelihood > general.log_likelihood - 1e-4
    found, wanted = quick.estimate("internal_noise"), general.estimate("internal_noise")
    assert [found.low, found.high] == pytest.approx([wanted.low, wanted.high], rel=2e-3, nan_ok=True)
