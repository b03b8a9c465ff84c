"""The ideal observer answers for volumes, by the methods that have a form for them."""

import numpy as np
import pytest
from scipy import special, stats

from readerlab import api
from readerlab.analysis.observers import Ideal, NoIdealObserver, choosing

SHAPE = (3, 5, 5)
PLACES = [(z, x) for z in (0, 2) for x in (1, 3)]
SIGNAL = {"amplitude": 15, "sigma": 1, "sigma_z": 0.7, "z": {"choice": [0, 2]}, "x": {"choice": [1, 3]}}
VOLUME = {"image": {"size": list(SHAPE)}, "noise": {"sigma": 10}, "signal": SIGNAL, "task": {"trials": 20}}
LUMPY = {"kind": "lumpy", "count": 1, "sigma": 1, "amplitude": 100, "level": 50}


@pytest.mark.parametrize(
    ("background", "method", "posterior"),
    [({"kind": "power-law", "sigma": 10}, "auto", "closed form"), (LUMPY, "gaussian", "Gaussian posterior")],
)
def test_its_likelihood_ratio_is_that_of_the_whole_covariance_matrix(background, method, posterior):
    protocol = VOLUME | {"background": background}
    model, X = api.ImageModel.of(protocol), api.generate(protocol).present.reshape(-1, 75)
    covariance = model.covariance.apply(np.eye(75).reshape(75, *SHAPE)).reshape(75, 75)
    density = stats.multivariate_normal(model.mean.ravel(), covariance).logpdf
    ratios = [density(X - model.signal.render({"z": z, "x": x}).ravel()) - density(X) for z, x in PLACES]

    ideal = Ideal(model, method=method).fit()
    assert ideal.method_.posterior == posterior
    assert ideal.decision_function(X) == pytest.approx(special.logsumexp(ratios, axis=0, b=1 / 4), abs=2e-3)


@pytest.mark.parametrize(
    "tables",
    [{}, {"noise": {"kind": "poisson"}}, {"signal": SIGNAL | {"amplitude": 0.5, "insertion": "multiplicative"}}],
    ids=["Gaussian noise", "photons", "multiplicative"],
)
def test_among_lumps_it_is_a_lower_bound_and_says_why_it_did_not_learn(tmp_path, tables):
    protocol = VOLUME | {"background": LUMPY, "task": {"trials": 100}, "observers": {"ideal": "ideal"}} | tables
    results = api.observe(api.stimuli(protocol, tmp_path / "study"))
    auc = results.get("auc", reader="ideal")
    assert auc.bound == "lower"
    assert auc.low > 0.5
    assert any("no form for volumes" in note for note in results.notes)


def test_it_searches_volumes_from_files():
    X, y = api.generate(VOLUME, stop=200).images.reshape(-1, *SHAPE), np.tile([1, 0], 200)
    model = api.ImageModel.of({"images": {"present": "a", "absent": "b"}, "image": VOLUME["image"], "signal": SIGNAL})
    learned = Ideal(model).fit(X[:300], y[:300]).decision_function(X[300:])
    assert np.corrcoef(learned, Ideal(api.ImageModel.of(VOLUME)).fit().decision_function(X[300:]))[0, 1] > 0.95


@pytest.mark.parametrize("method", ["mcmc", "learned"])
def test_a_method_with_no_form_for_volumes_is_refused(monkeypatch, method):
    monkeypatch.setattr(choosing, "can_learn", lambda: True)
    with pytest.raises(NoIdealObserver, match="no form for volumes"):
        Ideal(api.ImageModel.of(VOLUME | {"background": LUMPY}), method=method).fit()
