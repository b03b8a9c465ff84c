"""What every estimator in readerlab.analysis.observers promises."""

import importlib
import pickle
import pkgutil

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import check_estimator

from readerlab import api
from readerlab.analysis import observers
from readerlab.analysis.observers import (
    ChannelizedHotelling,
    Classifier,
    Hotelling,
    Ideal,
    NonPrewhitening,
    PoissonMatchedFilter,
    Scanning,
    make_channels,
)
from readerlab.analysis.observers.base import Observer
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.protocols.channels import FAMILIES, PLS
from support import small

TEXTURED = small(
    image={"size": 24},
    background={"kind": "power-law", "sigma": 12, "level": 50},
    signal={"sigma": 1.5, "amplitude": 14},
)
MODEL = api.ImageModel.of(TEXTURED)
CHANNELS = make_channels("laguerre-gauss", (24, 24))

# A new channel family or linear observer joins these lists by being defined.
for module in pkgutil.iter_modules(observers.__path__):
    importlib.import_module(f"{observers.__name__}.{module.name}")
LINEAR = [kind() for kind in LinearObserver.__subclasses__()]
LINEAR += [ChannelizedHotelling(family) for family in (*FAMILIES, PLS)]
EVERY_OBSERVER = [
    *LINEAR,
    *(Scanning(linear, MODEL.signal) for linear in LINEAR),
    Hotelling(signal=MODEL.signal.render()),
    NonPrewhitening(eye_peak=4),
    ChannelizedHotelling(CHANNELS),
    Ideal(MODEL),
    PoissonMatchedFilter(MODEL.signal.render(), 50),
    Classifier(LogisticRegression(max_iter=999), CHANNELS),
    Classifier(GaussianNB()),
]


def name_of(observer):
    return type(observer).__name__


@pytest.fixture(scope="module")
def sample():
    return api.generate(TEXTURED, stop=600).images.reshape(-1, 24, 24), np.tile([1, 0], 600)


def test_every_public_estimator_is_under_contract():
    public = [getattr(observers, name) for name in observers.__all__]
    estimators = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Observer)}
    assert estimators == {type(observer) for observer in EVERY_OBSERVER}


@pytest.mark.parametrize("observer", EVERY_OBSERVER, ids=name_of)
def test_the_contract(observer, sample):
    X, y = sample[0], np.array(["healthy", "lesion"])[sample[1]]
    before = X.copy()
    pipeline = make_pipeline(FunctionTransformer(), clone(observer)).fit(X[:800], y[:800])
    fitted = pickle.loads(pickle.dumps(pipeline[-1]))
    ratings = pipeline.decision_function(X[800:])
    assert fitted.decision_function(X[800:810].reshape(10, -1)) == pytest.approx(ratings[:10], rel=1e-3, abs=1e-3)
    assert fitted.classes_.tolist() == ["healthy", "lesion"]
    assert fitted.predict(X[800:]).tolist() == np.where(ratings > 0, "lesion", "healthy").tolist()
    assert fitted.score(X[800:], y[800:]) > 0.6
    assert all(values.shape == (3,) for values in fitted.estimate(X[:3]).values())
    np.testing.assert_array_equal(X, before)
    for bad in (X[:2, :9], X[:2] * np.nan, X[:0]):
        with pytest.raises(api.InputError):
            fitted.decision_function(bad)


def failed_checks(observer):
    results = check_estimator(observer, on_fail=None, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) >= 15
    return {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}


@pytest.mark.parametrize(
    "observer",
    [
        Hotelling(),
        NonPrewhitening(),
        ChannelizedHotelling(),
        ChannelizedHotelling(PLS),
        Classifier(LogisticRegression()),
    ],
    ids=name_of,
)
def test_scikit_learns_checks_pass(observer):
    assert failed_checks(observer) == {}


TWO_PIXELS = api.ImageModel.of({"image": {"size": [1, 2]}, "noise": {"sigma": 1}, "signal": {"sigma": 0.1, "x": 0}})
Ideal(TWO_PIXELS).fit()  # It fills the model's caches, which scikit-learn would take for a changed parameter.


@pytest.mark.parametrize(
    "observer",
    [Ideal(TWO_PIXELS), Scanning(Hotelling(), TWO_PIXELS.signal), PoissonMatchedFilter([[1.0, 0.0]], 5.0)],
    ids=name_of,
)
def test_an_observer_that_is_told_its_signal_fails_only_checks_made_of_other_images(observer):
    # These are given the image's size, and most of the checks make data of their own size.
    failed = failed_checks(observer)
    # This one has two features, but asks for accuracy on a signal other than the one that the observer was told of.
    failed.pop("check_classifiers_train", None)
    for check, error in failed.items():
        reasons = f"{error} {error.__cause__} {error.__context__}"
        assert "is expecting 2 features" in reasons or "but the signal shows in the images" in reasons, check


@pytest.mark.parametrize(
    ("observer", "parameter", "value"),
    [
        *((linear, "internal_noise", value) for linear in LINEAR[:3] for value in (-1, np.nan, "1")),
        (Hotelling(), "shrinkage", 7),
        (Hotelling(), "shrinkage", 0),
        (Hotelling(), "covariance", -1),
        (Hotelling(), "covariance", np.ones((3, 3))),
        (Hotelling(), "mean", np.ones((3, 3))),
        (Hotelling(), "signal", "disk"),
        (Hotelling(), "random_state", -1),
        (NonPrewhitening(), "eye_peak", -4),
        (NonPrewhitening(), "eye_rise", 0),
        (NonPrewhitening(), "eye_fall", 0),
        (NonPrewhitening(), "pixels_per_degree", 0),
        (ChannelizedHotelling(), "channels", "gabour"),
        (ChannelizedHotelling(), "channels", 5),
        (ChannelizedHotelling(), "domain", "spatial"),
        (ChannelizedHotelling(), "centre", "hlaf"),
        (ChannelizedHotelling(), "centre", (1, 2, 3)),
        (ChannelizedHotelling(), "count", 0),
        (ChannelizedHotelling(), "count", 2.5),
        (ChannelizedHotelling("gabor"), "count", 15),
        (ChannelizedHotelling(), "width", -1),
        (ChannelizedHotelling(), "scale", 0),
        (ChannelizedHotelling(), "first_index", 2),
        (ChannelizedHotelling(), "channel_noise", -1),
        (ChannelizedHotelling(), "channel_noise_kind", "equal"),
        (Scanning(Hotelling(), MODEL.signal), "observer", Ideal(MODEL)),
        (Scanning(Hotelling(), MODEL.signal), "observer__shrinkage", 7),
        (Scanning(Hotelling(), MODEL.signal), "signal", MODEL.signal.render()),
        (Scanning(Hotelling(), MODEL.signal), "nodes", 0),
        (Ideal(MODEL), "model", TEXTURED),
        (Ideal(MODEL), "costs", {"kind": "error"}),
        (Ideal(MODEL), "background", "flat"),
        (Ideal(MODEL), "estimator", "map"),
        (Ideal(MODEL), "steps", 10),
        (Ideal(MODEL), "chains", 1),
        (Classifier(GaussianNB()), "classifier", SVR),
        (Classifier(GaussianNB()), "channels", "gabor"),
        (Classifier(GaussianNB()), "internal_noise", -1),
        (PoissonMatchedFilter(np.ones((24, 24)), 5), "background", np.ones(3)),
    ],
)
def test_an_invalid_parameter_is_refused_by_name(observer, parameter, value, sample):
    invalid = clone(observer).set_params(**{parameter: value})
    with pytest.raises(api.InputError, match=parameter.split("__")[-1].removesuffix("s")):
        invalid.fit(sample[0][:100], sample[1][:100])


@pytest.mark.parametrize("option", [{"centre": "hlaf"}, {"domain": "spatial"}, {"count": -1}, {"width": 0}])
def test_make_channels_refuses_invalid_options(option):
    with pytest.raises(api.InputError, match=next(iter(option))):
        make_channels("dense-dog", (8, 8), **option)


def test_channels_are_not_laid_on_flat_rows_of_unknown_shape():
    images, labels = np.random.default_rng(0).normal(size=(40, 12, 20)), np.arange(40) % 2
    with pytest.raises(api.InputError, match="rows of 240 pixels, which is no square"):
        ChannelizedHotelling().fit(images.reshape(40, -1), labels)
    assert ChannelizedHotelling().fit(images.reshape(40, 1, -1), labels).template_.shape == (1, 240)


def test_channels_are_not_centred_outside_the_images():
    with pytest.raises(api.InputError, match=r"\(5, 20\), lies outside images shaped \(12, 20\)"):
        observers.make_channels("laguerre-gauss", (12, 20), centre=(5, 20))
