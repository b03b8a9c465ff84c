"""Linear observers against formulas, simulation, scikit-learn and published results."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, special
from sklearn.covariance import LedoitWolf
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from readerlab import api
from readerlab.analysis import observers
from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, NonPrewhitening, Scanning, make_channels
from readerlab.analysis.observers.channel_snr import snr_with_interval
from readerlab.analysis.observers.channels import eye_filter
from readerlab.analysis.observers.correlation import KernelPatch, make_correlator
from readerlab.analysis.observers.statistics import Moments, project
from readerlab.core.geometry import Geometry
from readerlab.stimuli.io.reading import read_stack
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
    shrunk = LedoitWolf(assume_centered=True, store_precision=False).fit(X - means[y])
    template = np.linalg.solve(shrunk.covariance_, means[1] - means[0])
    ours = Hotelling(shrinkage=shrunk.shrinkage_).fit(X, y).template_
    assert np.corrcoef(ours.ravel(), template)[0, 1] == pytest.approx(1, abs=1e-9)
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
    ratio = eye_filter(Geometry((64, 64)), 30, (1.3 / 0.08) ** 0.5, 1.3, 2)[0, 1:32] / published[1:]
    assert ratio == pytest.approx(np.full(31, ratio[0]))


def test_the_exact_interval_matches_iqmodelo():
    present, absent = (pd.read_csv(shared(f"reference/channels/cho_A_{name}.csv")) for name in ("present", "absent"))
    observer = ChannelizedHotelling(np.eye(5)[:, None]).fit(
        pd.concat([present, absent]), [1] * len(present) + [0] * len(absent)
    )
    answer, (estimate, interval) = expected("reference/channels/cho_A.expected.json"), observer.exact_snr()
    assert interval == pytest.approx(answer["SNR_CI"], rel=1e-6)
    # IQmodelo's estimate keeps what the noise in the mean difference adds.
    assert estimate**2 + 5 * (1 / len(present) + 1 / len(absent)) == pytest.approx(answer["SNR"] ** 2, rel=1e-6)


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
    ellipse = {"shape": "ellipse", "radius": 5, "angle": 30}
    signal = api.ImageModel.of(small(image={"size": [17, 22]}, signal=ellipse)).signal
    ys = np.arange(0.0, 17, 1 if len(xs) > 2 else 9)
    image = np.random.default_rng(0).normal(size=(17, 22))
    direct = [[np.vdot(signal.render({"x": x, "y": y}), image) for x in xs] for y in ys]
    correlator = make_correlator(
        signal.geometry, [signal.typical], [ys, xs], lambda *at: KernelPatch(signal.patch(*at))
    )
    np.testing.assert_allclose(correlator(image[None])[0, 0], direct, atol=1e-4)


def test_correlation_takes_any_number_of_axes():
    rng = np.random.default_rng(0)
    volume, patch = rng.normal(size=(5, 6, 7)), rng.normal(size=(3, 3, 5))
    positions = [np.arange(5.0), np.array([0.0, 1, 5]), np.arange(7.0)]
    correlator = make_correlator(Geometry(volume.shape), [{}], positions, lambda *_: KernelPatch(patch))
    direct = ndimage.correlate(volume, patch, mode="constant")[:, [0, 1, 5]]
    np.testing.assert_allclose(correlator(volume[None])[0, 0], direct, atol=1e-4)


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


@pytest.mark.parametrize("kind", [Hotelling, NonPrewhitening, ChannelizedHotelling])
def test_a_mean_that_is_not_given_is_learned(kind, sample):
    X, y = (part[:1000] for part in sample)
    known = {"signal": KNOWN["signal"], "covariance": KNOWN["covariance"]}
    told = kind(**known, mean=MODEL.mean).fit()
    assert np.mean(kind(**known).fit(X, y).predict(X) == told.predict(X)) > 0.95
    search = Scanning(kind(covariance=MODEL.covariance), MODEL.signal)
    assert np.mean(search.fit(X, y).predict(X) == told.predict(X)) > 0.9


def test_a_mean_that_cannot_be_learned_is_never_wrongly_assumed(sample):
    X = sample[0][:50]
    linear = Hotelling(KNOWN["signal"], MODEL.covariance).fit()
    search = Scanning(Hotelling(covariance=MODEL.covariance), MODEL.signal).fit()
    told = Hotelling(**KNOWN).fit()
    for observer in (linear, search):
        with pytest.raises(api.InputError, match="level of about 5"):
            observer.predict(X + 2)
        assert observer.predict(X - 50).tolist() == told.predict(X).tolist()


@pytest.mark.parametrize("pairs", [30, 200])
@pytest.mark.parametrize("background", ["flat", {"kind": "power-law", "sigma": 10, "level": 100}])
def test_channels_find_a_signal_that_is_off_centre(background, pairs):
    signal = {"sigma": 2, "amplitude": 7 if background == "flat" else 22, "x": 8, "y": 21}
    protocol = small(image={"size": 32}, background=background, signal=signal)
    training, test = labelled(protocol, 0, pairs), labelled(protocol, 200, 500)
    found = ChannelizedHotelling(width=6).fit(*training)
    assert found.centre_ == pytest.approx((21, 8), abs=1)
    assert found.score(*test) > ChannelizedHotelling(width=6, centre=(21, 8)).fit(*training).score(*test) - 0.03


def test_the_noise_in_a_volumes_corners_does_not_hide_a_faint_signal():
    rng, place, y = np.random.default_rng(0), (4, 6, 6), np.arange(40) % 2
    signal = 0.9 * np.exp(-sum((grid - at) ** 2 for grid, at in zip(np.indices((8, 24, 24)), place, strict=True)) / 2)
    samples = (rng.standard_normal((40, 8, 24, 24), np.float32) + np.multiply.outer(y, signal) for _ in range(100))
    centres = [ChannelizedHotelling(width=3).fit(X, y).centre_ for X in samples]
    assert sum(centre == pytest.approx(place, abs=1) for centre in centres) > 70  # 61 if corners count in full.


@pytest.mark.parametrize("amplitude", [0, 3, 30])
def test_channels_stay_in_the_middle_unless_the_images_show_otherwise(amplitude):
    X, y = labelled(TEXTURED | {"signal": {"shape": "disk", "radius": 4, "amplitude": amplitude}}, 0, 400)
    sets = zip(np.split(X, 40), np.split(y, 40), strict=True)
    assert {ChannelizedHotelling().fit(*training).centre_ for training in sets} == {(11.5, 11.5)}


@pytest.mark.parametrize("true_snr", [0, 1, 2])
@pytest.mark.parametrize("count", [10, 20, 50])
def test_the_channel_snr_is_unbiased_and_inside_an_interval_that_covers(count, true_snr):
    rng, repeats, results = np.random.default_rng([count, true_snr]), 400, []
    for absent, present in rng.normal(size=(repeats, 2, count, 5)):
        difference = present.mean(axis=0) - absent.mean(axis=0) + [true_snr, 0, 0, 0, 0]
        moments = Moments(absent.mean(axis=0), difference, [np.cov(absent.T), np.cov(present.T)], (count, count))
        estimate, (low, high) = snr_with_interval(moments)
        results.append((estimate, low, high))
    estimate, low, high = np.transpose(results)
    assert ((low <= estimate) & (estimate <= high)).all()
    # An SNR of 0 can be missed on one side only.
    coverage = np.mean((low <= true_snr) & (true_snr <= high))
    assert coverage == pytest.approx(0.95 if true_snr else 0.975, abs=3.5 * (0.95 * 0.05 / repeats) ** 0.5)
    if true_snr:
        assert np.mean(estimate**2) == pytest.approx(true_snr**2, abs=3.5 * np.std(estimate**2) / repeats**0.5)
    else:  # An estimate that can't be negative can't average 0.
        assert np.median(estimate) == 0


@pytest.mark.parametrize(
    ("pairs", "shrinkage", "repeats"), [(3, 0.5, 200), (5, 0.5, 200), (8, 0.5, 200), (3, None, 10), (40, None, 10)]
)
def test_internal_noise_is_scaled_on_held_out_images_however_few(pairs, shrinkage, repeats, sample):
    X, y = sample
    ratios = []
    for start in range(0, repeats * 2 * pairs, 2 * pairs):
        observer = Hotelling(shrinkage=shrinkage, internal_noise=1)
        observer.fit(X[start : start + 2 * pairs], y[start : start + 2 * pairs])
        ratios.append(observer.noise_sd_ / np.tensordot(X[-600::2], observer.template_).std())
    assert np.median(ratios) == pytest.approx(1, abs=0.25)


def test_many_channels_on_large_images_take_little_more_than_their_own_memory():
    model = api.ImageModel.of(TEXTURED | {"image": {"size": 512}})
    observer = ChannelizedHotelling("gabor", signal=model.signal.render(), covariance=model.covariance)
    tracemalloc.start()
    try:
        observer.fit()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * observer.design_.channels.nbytes


@pytest.mark.parametrize("centre", ["middle", "half"])
@pytest.mark.parametrize("side", [64, 65])
def test_the_shortcut_for_symmetric_channels_changes_no_product(side, centre):
    images = np.random.default_rng(0).normal(size=(300, side, side))
    channels = make_channels("laguerre-gauss", (side, side), centre=centre)
    assert project(images, channels) == pytest.approx(np.einsum("irc,nrc->in", images, channels), abs=1e-11)


def test_the_score_is_scikit_learns_auc_with_ties_and_weights():
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(0, 4, (60, 1, 1)).astype(float), np.arange(60) % 2, rng.random(60)
    observer = NonPrewhitening([[1.0]], 1.0).fit()
    for given in (None, weights):
        assert observer.score(X, y, given) == pytest.approx(roc_auc_score(y, X.ravel(), sample_weight=given))
