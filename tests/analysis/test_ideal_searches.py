"""The corrections to a Gaussian search, for images whose false peaks are higher than a Gaussian's."""

import numpy as np
from scipy import stats

from readerlab import api
from readerlab.analysis.grid import Grid
from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, Ideal, Scanning, lower_bounds
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.likelihoods import GaussianLikelihood
from readerlab.analysis.observers.local_level import level_tuned
from readerlab.analysis.observers.skewness import SkewCorrected, skew_corrected
from readerlab.study.observer_cache import current_observations

ANYWHERE = {"x": {"uniform": [6, 18]}, "y": {"uniform": [6, 18]}}
WHITE = {"image": {"size": 24}, "noise": {"sigma": 1}}
LUMPS_LIKE_THE_SIGNAL = {
    "image": {"size": 24},
    "background": {"kind": "lumpy", "count": 60, "sigma": 1.5, "amplitude": 10, "edges": "wrap"},
    "noise": [{"sigma": 5}, {"sigma": 1, "spectrum": "band-pass"}],
    "signal": ANYWHERE | {"sigma": 1.5, "amplitude": 35},
}
TEXTURE = {
    "image": {"size": 24},
    "background": {"kind": "clustered-lumpy", "clusters": 5, "amplitude": 20, "edges": "open"},
    "noise": {"sigma": 5},
    "signal": ANYWHERE | {"sigma": 2, "amplitude": 36},
}


def labelled(protocol, pairs):
    return api.generate(protocol, stop=pairs).images.reshape(-1, 24, 24), np.tile([1, 0], pairs)


def in_white_noise(**signal):
    model = api.ImageModel.of(WHITE | {"signal": signal})
    return model, GaussianLikelihood(model.signal, Grid.even(model.signal, None), model.mean, model.covariance)


def test_the_skew_correction_approaches_the_likelihood_ratio_of_gamma_noise():
    places = {"choice": list(range(4, 20))}
    model, gaussian = in_white_noise(shape="disk", radius=0.4, amplitude=2, x=places, y=places)
    height = model.signal.render({"x": 4, "y": 4}).max()
    noise = stats.gamma(100, loc=-10, scale=0.1)  # Its variance is 1, and its skewness 0.2.
    corrected = skew_corrected(gaussian, noise.rvs((128, 24, 24), random_state=0))

    levels = np.linspace(-1, 3, 9)
    flat_images = np.multiply.outer(levels, np.ones((24, 24)))
    exact = noise.logpdf(levels - height) - noise.logpdf(levels) - np.log(16**2)
    errors = [np.abs(likelihood(flat_images)[:, 0, 0, 0] - exact).max() for likelihood in (gaussian, corrected)]
    assert errors[1] < errors[0] / 3


def test_gaussian_images_and_very_few_get_neither_correction():
    signal = ANYWHERE | {"sigma": {"uniform": [1, 3]}, "amplitude": 1}
    model, gaussian = in_white_noise(**signal)
    rng = np.random.default_rng(0)
    assert skew_corrected(gaussian, rng.normal(size=(128, 24, 24))) is None
    assert skew_corrected(gaussian, rng.exponential(size=(5, 24, 24))) is None
    for pairs in (3, 300):
        sample = LabelledImages.checked(*labelled(WHITE | {"signal": signal}, pairs), None)
        assert level_tuned(gaussian, model.signal, model.mean, sample) is None


def test_a_search_among_lumps_is_corrected_unless_the_gaussian_posterior_is_asked_for():
    model, (X, y) = api.ImageModel.of(LUMPS_LIKE_THE_SIGNAL), labelled(LUMPS_LIKE_THE_SIGNAL, 1000)
    ideal, gaussian = Ideal(model, training_steps=0).fit(), Ideal(model, method="gaussian").fit()
    assert (ideal.method_.skew_corrected, gaussian.method_.skew_corrected) == (True, None)
    assert ideal.score(X, y) > gaussian.score(X, y)


def test_a_skew_correction_that_clearly_loses_on_held_out_images_is_dropped(monkeypatch):
    monkeypatch.setattr(lower_bounds, "skew_corrected", lambda gaussian, _: SkewCorrected(gaussian, np.array([5.0])))
    assert not Ideal(api.ImageModel.of(LUMPS_LIKE_THE_SIGNAL), training_steps=0).fit().method_.skew_corrected


def test_hotellings_search_of_a_texture_keeps_up_with_a_cho_and_the_ideal_with_both():
    model, (X, y) = api.ImageModel.of(TEXTURE), labelled(TEXTURE, 2000)
    training, test = (X[:2000], y[:2000]), (X[2000:], y[2000:])
    tuned = Scanning(Hotelling(), model.signal).fit(*training).score(*test)
    untuned = Scanning(Hotelling(), model.signal).fit(X[1:2000:2], y[1:2000:2]).score(*test)
    assert tuned > untuned + 0.01
    assert tuned > Scanning(ChannelizedHotelling(), model.signal).fit(*training).score(*test)
    assert Ideal(model, training_steps=0).fit().score(*test) > tuned - 0.005


def test_a_study_says_that_hotellings_search_was_tuned(tmp_path):
    protocol = TEXTURE | {"task": {"trials": 10}, "observers": {"hotelling": {"kind": "hotelling", "training": 500}}}
    study = api.stimuli(protocol, tmp_path / "study")
    api.observe(study)
    assert current_observations(study)[0]["default", "hotelling"].method.level_tuned
