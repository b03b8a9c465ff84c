"""Channel noise is fitted in searches and on imported images, and means what it does in a protocol."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from readerlab import api
from readerlab.analysis.fitting.distributions import Distributions, chance_of_winning
from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.fitting.parameters import NEUTRAL
from readerlab.analysis.observers import make_channels
from readerlab.api.fitting.features import features_of
from readerlab.api.observing.building import build_observer
from readerlab.api.observing.built import chance_correct
from readerlab.api.observing.conditions import read_condition
from readerlab.api.observing.context import TaskContext
from readerlab.protocols.observers import ChannelizedSettings
from support import small

KINDS = ["uniform", "variance", "covariance"]
SIDE = 16
CHO = {"kind": "cho", "width": 4, "count": 3}
PLACES = [5, 7, 9, 11]
SIZES = [1.0, 1.5]
SEARCH = small(
    image={"size": SIDE},
    signal={"amplitude": 16, "sigma": {"choice": SIZES}, "x": {"choice": PLACES}, "y": {"choice": PLACES}},
    task={"trials": 1000},
    observers={"cho": CHO},
)


def internal_covariance(external, kind, level):
    variances = np.diag(external)
    shapes = {"uniform": variances.mean() * np.eye(len(external)), "variance": np.diag(variances)}
    return level**2 * shapes.get(kind, external)


def noisy_log_ratios(images, channels, covariance, signal, kind, level, rng):
    """A CHO that draws noise on each channel."""
    channels = channels.reshape(len(channels), -1)
    external = channels @ covariance @ channels.T
    internal = internal_covariance(external, kind, level)
    signal_outputs = channels @ signal.ravel()
    weights = np.linalg.solve(external + internal, signal_outputs)
    outputs = images.reshape(*images.shape[:2], -1) @ channels.T
    outputs += rng.multivariate_normal(np.zeros(len(channels)), internal, images.shape[:2])
    return (outputs - signal_outputs / 2) @ weights


def searching_reader(study, kind, level, seed):
    rng = np.random.default_rng(seed)
    model = api.ImageModel.of(study.protocol)
    images = study.images() - model.mean
    best = -np.inf
    for y, x, sigma in itertools.product(PLACES, PLACES, SIZES):
        channels = make_channels("laguerre-gauss", (SIDE, SIDE), centre=(y, x), width=4, count=3)
        signal = model.signal.render({"x": x, "y": y, "sigma": sigma})
        best = np.maximum(best, noisy_log_ratios(images, channels, 100 * np.eye(SIDE**2), signal, kind, level, rng))
    return table_of(best[:, 0] > best[:, 1])


def table_of(correct):
    return pd.DataFrame({"reader": "R", "case": np.arange(len(correct)) + 1, "correct": correct})


BLUR = ndimage.gaussian_filter(np.eye(SIDE**2).reshape(-1, SIDE, SIDE), (0, 2, 2)).reshape(SIDE**2, -1)
TEXTURE = 60**2 * BLUR.T @ BLUR + 25 * np.eye(SIDE**2)
BLOB = 17 * np.exp(-np.sum((np.indices((SIDE, SIDE)) - 7.5) ** 2, axis=0) / (2 * 1.2**2))


def imported(folder, trials, contrasts=1.0, **changes):
    """A study of pairs of textured images from files."""
    white = np.random.default_rng(1).standard_normal((2, trials, SIDE**2))
    present, absent = 100 + (white @ np.linalg.cholesky(TEXTURE).T).reshape(2, trials, SIDE, SIDE)
    np.savez(folder / "images.npz", present=present + np.multiply.outer(contrasts, BLOB), absent=absent)
    files = {name: f"{folder}/images.npz#{name}" for name in ("present", "absent")}
    protocol = {"images": files | {"pairing": "order"}, "task": {"trials": trials}, "observers": {"cho": CHO}}
    return api.stimuli(protocol | changes, folder / "study")


def reader_of_imported(study, kind, level, seed, width=4):
    channels = make_channels("laguerre-gauss", (SIDE, SIDE), width=width, count=3)
    ratings = noisy_log_ratios(study.images(), channels, TEXTURE, BLOB, kind, level, np.random.default_rng(seed))
    return table_of(ratings[:, 0] > ratings[:, 1])


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    return api.stimuli(SEARCH, tmp_path_factory.mktemp("search") / "study")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("files"), 1500)


def assert_recovers(row, truth):
    assert row.low < truth < row.high < 1.7 * row.low


def chances_in_fit(study, kind, level, **keys):
    features = features_of(study, "default", ChannelizedSettings(**CHO | keys), kind)
    return features.chance_correct(NEUTRAL | {"internal_noise": level})


def test_normal_ratings_give_the_closed_forms_even_in_a_range_that_is_far_too_wide():
    def normal(means, sd):
        return Distributions.tabulate(
            lambda ratings: stats.norm.cdf(ratings, means[:, None], sd), means - 7, means + 99
        )

    leads, zeros = np.array([-20, -3, 0, 0.5, 2, 9]), np.zeros(6)
    expected = stats.norm.cdf(leads / np.hypot(1, 0.5))
    assert chance_of_winning(normal(leads, 1), [normal(zeros, 0.5)]) == pytest.approx(expected, abs=1e-3)
    difference = normal(leads, 1).minus(normal(zeros, 0.5))
    assert difference.chance_below(zeros[:, None])[:, 0] == pytest.approx(1 - expected, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_channel_noise_is_recovered_in_a_search(search, kind):
    results = api.fit(search, trials=searching_reader(search, kind, 0.7, 0), noise=kind, save=False)
    assert results.method.noise == {"cho": kind}
    assert_recovers(results.get("internal_noise"), 0.7)


@pytest.mark.parametrize("kind", KINDS)
def test_channel_noise_is_recovered_on_imported_images(files, kind):
    results = api.fit(files, trials=reader_of_imported(files, kind, 0.7, 0), noise=kind, save=False)
    assert results.method.noise == {"cho": kind}
    assert_recovers(results.get("internal_noise"), 0.7)


def test_a_width_is_tuned_with_channel_noise_on_imported_images(files):
    table = reader_of_imported(files, "variance", 0.3, 0, width=6)
    results = api.fit(files, trials=table, noise="variance", tune=True, save=False)
    assert_recovers(results.get("width"), 6)
    assert_recovers(results.get("internal_noise"), 0.3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("contrasts", [1.0, np.geomspace(0.3, 6, 150)], ids=["fixed", "staircase"])
def test_each_imported_trial_has_the_chance_that_a_protocols_cho_gives_it(tmp_path, kind, contrasts):
    study = imported(tmp_path, 150, contrasts)
    noisy = ChannelizedSettings(**CHO, channel_noise=0.7, channel_noise_kind=kind)
    answers = read_condition(study, "default", [noisy])[0]
    expected = chance_correct(answers.ratings, answers.noise_sd)
    assert chances_in_fit(study, kind, 0.7) == pytest.approx(expected, abs=0.005)


ANYWHERE = {"amplitude": 16, "sigma": 1.2, "x": {"uniform": [2, 13]}, "y": {"normal": [8, 1.5]}}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"task": {"trials": 12, "alternatives": 4}},
        {"signal": ANYWHERE | {"amplitude": {"choice": [-20, 0, 10, 25]}}},
        {"absent_signal": ANYWHERE | {"amplitude": -12}},
    ],
    ids=["pairs", "four alternatives", "either sign", "two signals"],
)
def test_each_search_trial_has_the_chance_that_a_protocols_cho_gives_it(tmp_path, changes):
    study = api.stimuli(small(image={"size": SIDE}, signal=ANYWHERE) | changes, tmp_path / "study")
    built = build_observer(ChannelizedSettings(**CHO, channel_noise=0.7), TaskContext.of(study, "default"))
    draws = 1000
    ratings = built.read(np.tile(study.images(), (draws, 1, 1, 1)), np.random.default_rng(0)).ratings
    right = np.round(chance_correct(ratings).reshape(draws, -1).sum(axis=0))
    chances = chances_in_fit(study, "variance", 0.7)
    assert stats.binom.cdf(right, draws, chances).min() > 1e-3
    assert stats.binom.sf(right - 1, draws, chances).min() > 1e-3


def fit_file(folder, kind, level):
    model = {"fitted_to": "a test", "noise": kind, "uncertain": [], "covariance": [], "observer": CHO}
    path = folder / "fit.toml"
    path.write_text(FittedModel(**model, parameters={"internal_noise": level}).to_toml())
    return {"kind": "fitted", "file": path}


@pytest.mark.parametrize("images", ["search", "imported", "imported search"])
def test_a_saved_fit_reads_like_the_cho_with_that_noise(tmp_path, images):
    observers = {"fitted": fit_file(tmp_path, "variance", 0.7), "cho": CHO | {"channel_noise": 0.7}}
    if images == "search":
        study = api.stimuli(SEARCH | {"observers": observers}, tmp_path / "study")
    elif images == "imported":
        study = imported(tmp_path, 500, observers=observers)
    else:
        signal = {"amplitude": 17, "sigma": 1.2, "x": {"choice": [4.5, 7.5, 10.5]}}
        study = imported(tmp_path, 500, observers=observers, signal=signal)
    results = api.observe(study)
    for measure in ("pc", "auc"):
        cho = results.get(measure, reader="cho")
        assert results.get(measure, reader="fitted").estimate == pytest.approx(cho.estimate, abs=2 * cho.se)
    pc = results.get("pc", reader="cho")
    assert 0.6 < pc.low < results.get("predicted_pc", reader="fitted").estimate < pc.high


def test_one_level_serves_a_known_signal_and_a_search(tmp_path):
    known = {"signal": {"x": 7, "y": 7, "sigma": 1.0}}
    observers = {"cho": CHO | {"channel_noise": 0.7}}
    study = api.stimuli(SEARCH | {"conditions": {"known": known, "search": {}}, "observers": observers}, tmp_path / "s")
    tables = []
    for condition in study.conditions:
        answers = read_condition(study, condition, [ChannelizedSettings(**observers["cho"])])[0]
        is_right = np.random.default_rng(0).random(1000) < chance_correct(answers.ratings, answers.noise_sd)
        tables.append(table_of(is_right).assign(condition=condition))
    results = api.fit(study, trials=pd.concat(tables))
    for condition in ("known", "search", "all conditions"):
        assert_recovers(results.get("internal_noise", condition), 0.7)
    assert FittedModel.load(results.files[0]).noise == "variance"


@pytest.mark.parametrize("name", ["search", "files"])
def test_guessing_and_very_few_trials_give_no_level(request, name):
    study = request.getfixturevalue(name)
    guesses = np.random.default_rng(0).random(1000) < 0.5
    for correct in (guesses, [True, True, False]):
        results = api.fit(study, trials=table_of(correct), noise="variance", save=False)
        assert np.isnan(results.get("internal_noise").estimate)
        assert not results.models


def test_a_search_for_no_signal_is_at_chance_on_every_trial(tmp_path):
    study = api.stimuli(small(image={"size": SIDE}, signal=ANYWHERE | {"amplitude": 0}), tmp_path / "study")
    assert chances_in_fit(study, "variance", 0.7) == pytest.approx(0.5, abs=1e-3)


def test_a_saved_fit_without_channels_cannot_have_channel_noise(tmp_path):
    path = fit_file(tmp_path, "variance", 0.7)["file"]
    path.write_text(path.read_text().split("[observer]")[0] + '[observer]\nkind = "npw"\n')
    with pytest.raises(api.InputError, match="must be a cho"):
        FittedModel.load(path)
