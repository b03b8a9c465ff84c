import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.base import clone
from sklearn.covariance import LedoitWolf
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from readerlab import api
from readerlab.analysis import observers
from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, NonPrewhitening, Scanning, make_channels
from readerlab.analysis.observers.channels import eye_filter
from readerlab.analysis.observers.correlation import Correlator
from readerlab.stimuli.io.reading import read_stack
from readerlab.stimuli.signals import placed
from support import expected, shared, small

TEXTURED = small(
    image={"size": 24},
    background={"kind": "power-law", "sigma": 12, "level": 50},
    signal={"sigma": 1.5, "amplitude": 14},
)
MODEL = api.ImageModel.of(TEXTURED)
KNOWN = {"signal": MODEL.signal.render(), "covariance": MODEL.covariance, "mean": MODEL.mean}


def labelled(protocol, start, stop):
    images = api.generate(protocol, start=start, stop=stop).images
    return images.reshape(-1, *images.shape[2:]), np.tile([1, 0], stop - start)


@pytest.fixture(scope="module")
def sample():
    return labelled(TEXTURED, 0, 5000)


def snr(ratings, labels):
    present, absent = ratings[labels == 1], ratings[labels == 0]
    return (present.mean() - absent.mean()) / np.sqrt((present.var(ddof=1) + absent.var(ddof=1)) / 2)


EVERY_OBSERVER = [
    Hotelling(signal=KNOWN["signal"]),
    NonPrewhitening(eye_peak=4),
    *(
        ChannelizedHotelling(family)
        for family in ("laguerre-gauss", "dense-dog", "sparse-dog", "square", "gabor", "pls")
    ),
    ChannelizedHotelling(make_channels("laguerre-gauss", (24, 24))),
    Scanning(ChannelizedHotelling(), MODEL.signal),
    observers.Ideal(MODEL),
    observers.PoissonMatchedFilter(KNOWN["signal"], 50),
    observers.Classifier(LogisticRegression(max_iter=999), make_channels("laguerre-gauss", (24, 24))),
    observers.Classifier(GaussianNB()),
]


@pytest.mark.parametrize("observer", EVERY_OBSERVER, ids=lambda observer: type(observer).__name__)
def test_the_contract(observer, sample):
    X, y = (part[:1200] for part in sample)
    before = X.copy()
    pipeline = make_pipeline(FunctionTransformer(), clone(observer)).fit(X[:800], y[:800])
    fitted = pickle.loads(pickle.dumps(pipeline[-1]))
    ratings = pipeline.decision_function(X[800:])
    assert fitted.decision_function(X[800:810].reshape(10, -1)) == pytest.approx(ratings[:10], rel=1e-3, abs=1e-3)
    assert fitted.predict(X[800:]).tolist() == (ratings > 0).tolist()
    assert fitted.score(X[800:], y[800:]) > 0.6
    assert all(values.shape == (3,) for values in fitted.estimate(X[:3]).values())
    np.testing.assert_array_equal(X, before)
    for bad in (X[:2, :9], X[:2] * np.nan):
        with pytest.raises(api.InputError):
            fitted.decision_function(bad)


def test_grid_search_finds_a_sensible_width(sample):
    search = GridSearchCV(ChannelizedHotelling(count=2), {"width": [0.5, 5, 200]}, cv=3).fit(
        *(part[:2000] for part in sample)
    )
    assert search.best_params_ == {"width": 5}


@pytest.mark.parametrize(
    "observer",
    [
        Hotelling(**KNOWN),
        NonPrewhitening(**KNOWN),
        NonPrewhitening(**KNOWN, eye_peak=3, internal_noise=0.7),
        *(
            ChannelizedHotelling("dense-dog", **KNOWN, channel_noise=0.8, channel_noise_kind=kind)
            for kind in ("uniform", "variance", "covariance")
        ),
    ],
)
def test_snr_formulas_match_simulation(observer, sample):
    X, y = sample
    observer.set_params(random_state=0).fit()
    assert snr(observer.decision_function(X), y) == pytest.approx(observer.snr_, abs=0.07)
    assert observer.snr_ <= Hotelling(**KNOWN).fit().snr_ * (1 + 1e-9)


@pytest.mark.parametrize("kind", ["uniform", "variance", "covariance"])
def test_the_template_accounts_for_channel_noise(kind):
    channels = make_channels("sparse-dog", (24, 24)).reshape(3, -1)
    external = channels @ MODEL.covariance.apply(np.eye(576).reshape(-1, 24, 24)).reshape(576, 576) @ channels.T
    internal = (
        4
        * {
            "uniform": np.trace(external) / 3 * np.eye(3),
            "variance": np.diag(np.diag(external)),
            "covariance": external,
        }[kind]
    )
    signal = channels @ KNOWN["signal"].ravel()
    observer = ChannelizedHotelling("sparse-dog", **KNOWN, channel_noise=2, channel_noise_kind=kind).fit()
    assert observer.snr_**2 == pytest.approx(signal @ np.linalg.solve(external + internal, signal))


def test_the_poisson_formula_matches_simulation():
    protocol = small(
        background={"level": 4}, noise={"kind": "poisson", "gain": 2}, signal={"sigma": 1.5, "amplitude": 2}
    )
    ideal, (X, y) = observers.Ideal(api.ImageModel.of(protocol)).fit(), labelled(protocol, 0, 4000)
    mean = 2 + ideal.model.signal.render() / 2
    assert ideal.decision_function(X[:9]) == pytest.approx(
        (special.xlogy(X[:9] / 2, mean / 2) - mean + 2).sum(axis=(1, 2)), abs=1e-4
    )
    assert snr(ideal.decision_function(X), y) == pytest.approx(ideal.snr_, abs=0.07)


def test_hotelling_needs_no_dense_covariance_at_512():
    model = api.ImageModel.of(TEXTURED | {"image": {"size": 512}})
    observer = Hotelling(model.signal.render(), model.covariance).fit()
    assert np.abs(model.covariance.apply(observer.template_) - model.signal.render()).max() < 1e-4


@pytest.mark.parametrize("count", [200, 1400])
def test_sample_hotelling_and_pls_match_scikit_learn(sample, count):
    X, y = sample[0][:count].reshape(count, -1).astype(float), sample[1][:count]
    means = np.array([X[y == label].mean(axis=0) for label in (0, 1)])
    template = np.linalg.solve(
        LedoitWolf(assume_centered=True, store_precision=False).fit(X - means[y]).covariance_, means[1] - means[0]
    )
    assert np.corrcoef(Hotelling().fit(X, y).template_.ravel(), template)[0, 1] == pytest.approx(1, abs=1e-9)
    channels = ChannelizedHotelling("pls", count=4).fit(X, y).design_.channels.reshape(4, -1)
    assert np.abs(channels @ PLSRegression(4, scale=False).fit(X, y).x_weights_) == pytest.approx(np.eye(4), abs=1e-6)


def test_redundant_channels_are_harmless_and_too_few_images_are_named(sample):
    X, y = (part[:400] for part in sample)
    channels = make_channels("laguerre-gauss", (24, 24))
    plain, doubled = (ChannelizedHotelling(own).fit(X, y) for own in (channels, np.concatenate([channels, channels])))
    assert doubled.template_ == pytest.approx(plain.template_, abs=1e-6)
    with pytest.raises(api.InputError, match="6 training images are too few for 5 channels"):
        plain.fit(X[:6], y[:6])


@pytest.mark.parametrize(
    ("name", "family", "options"),
    [
        ("arizona_lg_64_a15", "laguerre-gauss", {"width": 15, "count": 10}),
        ("iqmodelo_ddog_64", "dense-dog", {"centre": "half", "domain": "space"}),
        ("iqmodelo_sdog_64", "sparse-dog", {"centre": "half", "domain": "space"}),
        ("iqmodelo_square_64", "square", {"centre": "half"}),
        ("iqmodelo_gabor_32", "gabor", {"centre": "half"}),
    ],
)
def test_channels_match_the_peers(name, family, options):
    theirs = np.load(shared("reference/channels/peer_channels.npz"))[name]
    theirs = theirs / np.linalg.norm(theirs, axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(make_channels(family, theirs.shape[1:], **options), theirs, atol=1e-9)


def test_default_dog_channels_pass_no_mean_and_the_eye_filter_is_the_published_one():
    ours = make_channels("dense-dog", (64, 64))
    assert np.abs(ours.sum(axis=(1, 2))).max() < 1e-9
    np.testing.assert_allclose(make_channels("dense-dog", (64, 64), first_index=0)[1:], ours[:-1], atol=1e-12)
    frequency = np.arange(32) / 64 * 30
    published = frequency**1.3 * np.exp(-0.04 * frequency**2)
    ratio = eye_filter((64, 64), 30, (1.3 / 0.08) ** 0.5)[0, 1:32] / published[1:]
    assert ratio == pytest.approx(np.full(31, ratio[0]))


def test_the_exact_interval_matches_iqmodelo():
    present, absent = (pd.read_csv(shared(f"reference/channels/cho_A_{name}.csv")) for name in ("present", "absent"))
    observer = ChannelizedHotelling(np.eye(5)[:, None]).fit(
        pd.concat([present, absent]), [1] * len(present) + [0] * len(absent)
    )
    answer, (estimate, interval) = expected("reference/channels/cho_A.expected.json"), observer.exact_snr()
    assert [estimate, *interval] == pytest.approx([answer["SNR"], *answer["SNR_CI"]], rel=1e-6)


def test_ct_results_match_lcd_ct():
    inserts = {14: (94, 160, 4), 7: (95, 95, 7), 5: (160, 95, 10), 3: (160, 160, 14)}
    for row in pd.read_csv(shared("data/ct/lcd_ct_lg5.expected.csv")).itertuples():
        y, x, diameter = inserts[row.HU]
        stacks = [read_stack([shared(f"data/ct/dose_{row.dose:03d}/signal_{name}")]) for name in ("present", "absent")]
        regions = np.stack(stacks, axis=1)[..., y - 14 : y + 15, x - 14 : x + 15].reshape(20, 29, 29).astype(float)
        regions, labels = regions - regions.mean(axis=(1, 2), keepdims=True), np.tile([1, 0], 5)
        observer = ChannelizedHotelling(width=2 / 3 * diameter).fit(regions[:10], labels)
        assert [
            observer.score(regions[10:], labels),
            snr(observer.decision_function(regions[10:]), labels),
        ] == pytest.approx([row.auc, row.snr], rel=1e-6)


@pytest.mark.parametrize("xs", [np.array([3.0, 9.5]), np.arange(-0.5, 21.6, 0.5), np.array([0.0, 1, 4, 4.25, 20, 21])])
def test_correlation_equals_direct_inner_products_to_the_edges(xs):
    signal, ys = (
        api.ImageModel.of(
            small(image={"size": [17, 22]}, signal={"shape": "ellipse", "radius": 5, "angle": 30})
        ).signal,
        np.arange(0.0, 17)[:: 1 if len(xs) > 2 else 9],
    )
    image = np.random.default_rng(0).normal(size=(17, 22))

    def kernel(form, y, x):
        return signal.patch(form, x - round(x), y - round(y)), ()

    direct = [
        [np.vdot(placed(kernel(signal.typical, y, x)[0], round(y), round(x), (17, 22)), image) for x in xs] for y in ys
    ]
    np.testing.assert_allclose(
        Correlator((17, 22), [signal.typical], ys, xs, kernel)(image[None])[0, 0], direct, atol=1e-4
    )


SEARCH = TEXTURED | {
    "image": {"size": 40},
    "signal": {
        "amplitude": {"uniform": [60, 120]},
        "sigma": {"uniform": [1.5, 3]},
        "x": {"uniform": [9, 30]},
        "y": {"uniform": [9, 30]},
    },
}


@pytest.mark.parametrize(
    ("base", "tables"), [(Hotelling, {}), (ChannelizedHotelling, {}), (NonPrewhitening, {"background": "flat"})]
)
def test_scanning_finds_position_size_and_amplitude(base, tables):
    model, trials = api.ImageModel.of(SEARCH | tables), api.generate(SEARCH | tables, stop=60)
    estimate = Scanning(base(covariance=model.covariance, mean=model.mean), model.signal).fit().estimate(trials.present)
    for name, within in {"x": 0.4, "y": 0.4, "sigma": 0.25, "amplitude": 10}.items():
        assert np.median(np.abs(estimate[name] - trials.truth[name])) < within


def test_a_searchs_internal_noise_scales_with_both_classes_variance():
    model, (X, y) = api.ImageModel.of(SEARCH), labelled(SEARCH, 0, 300)
    quiet, noisy = (
        Scanning(
            Hotelling(covariance=model.covariance, mean=model.mean, internal_noise=level, random_state=0),
            model.signal,
            nodes=3,
        ).fit(X, y)
        for level in (0, 2)
    )
    ratings = quiet.decision_function(X)
    assert np.std(noisy.decision_function(X) - ratings) == pytest.approx(
        2 * np.sqrt((ratings[::2].var() + ratings[1::2].var()) / 2), rel=0.1
    )


def test_a_detectability_map_matches_hotelling_point_by_point():
    model = api.ImageModel.of(SEARCH | {"background": {"kind": "lumpy", "count": 20, "sigma": 4, "edges": "open"}})
    table = observers.detectability_map(model, nodes=2)
    for point in table.sample(6, random_state=0).to_dict("records"):
        assert point["snr"] == pytest.approx(
            Hotelling(model.signal.render(point), model.covariance).fit().snr_, rel=2e-3
        )
