"""Fits to readers whom these tests simulate with their own code, and to real people."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from readerlab import api
from readerlab.analysis.fitting.agreement import kappa
from readerlab.analysis.fitting.features import Features, SearchPeaks
from readerlab.analysis.fitting.likelihood import LikelihoodFit
from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.fitting.parameters import LAPSE, FreeParameter
from readerlab.analysis.fitting.prediction import PredictionTask, predict_scores
from readerlab.analysis.inference.means import with_reader_means
from readerlab.analysis.observers import NonPrewhitening, Scanning, make_channels
from readerlab.report.fit_summary import fit_verdict
from support import shared, small

OBSERVERS = {
    "lg": {"kind": "cho", "width": 9, "count": 3},
    "dog": {"kind": "cho", "channels": "sparse-dog"},
    "npw": {"kind": "npw"},
}
PROTOCOL = small(
    image={"size": 24},
    signal={"sigma": 1.5, "amplitude": 14},
    background={"kind": "power-law", "sigma": 15},
    task={"trials": 2000},
    conditions={"a": {}, "b": {"noise": {"sigma": 16}}, "unread": {"noise": {"sigma": 6}}},
    observers=OBSERVERS,
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return api.stimuli(PROTOCOL, tmp_path_factory.mktemp("fit") / "s")


def reader(study, condition, channels, seed, noise=0.0, channel_noise=0.0, lapse=0.0, bias=0.0):
    """A CHO that draws its internal noise, as a trial table."""
    rng, model, U = (
        np.random.default_rng(seed),
        api.ImageModel.of(study.protocol, condition),
        channels.reshape(len(channels), -1),
    )
    K = U @ model.covariance.apply(channels).reshape(len(U), -1).T
    internal = channel_noise**2 * np.diag(K)
    w = np.linalg.solve(K + np.diag(internal), U @ model.signal.render().ravel())
    outputs = study.images(condition).reshape(2000, 2, -1) @ U.T + np.sqrt(internal) * rng.standard_normal(
        (2000, 2, len(U))
    )
    sd, side = noise * np.sqrt(w @ K @ w), rng.integers(0, 2, 2000)
    ratings = outputs @ w + sd * rng.standard_normal((2000, 2))
    correct = np.where(
        rng.random(2000) < lapse,
        rng.random(2000) < 0.5,
        ratings[:, 0] - ratings[:, 1] + bias * 2**0.5 * sd * (2 * side - 1) > 0,
    )
    return pd.DataFrame(
        {
            "reader": f"R{seed}",
            "condition": condition,
            "case": np.arange(1, 2001),
            "correct": correct,
            "present_side": side,
        }
    )


LG, DOG = make_channels("laguerre-gauss", (24, 24), width=9, count=3), make_channels("sparse-dog", (24, 24))


def covers(row, truth):
    """Whether the 95% interval holds the true value, and is narrow enough for that to mean something."""
    return row.low < truth < row.high and row.low < row.estimate < row.high and row.high - row.low < max(truth, 0.2)


def test_noise_lapses_and_bias_are_recovered_and_an_unread_condition_predicted(study, tmp_path):
    traits = {"noise": 0.8, "lapse": 0.06, "bias": 0.3}
    trials = pd.concat(
        reader(study, name, LG, 10 * seed + at, **traits).assign(reader=f"R{seed}")
        for seed in range(3)
        for at, name in enumerate("ab")
    )
    results = api.fit(study, trials=trials)
    assert results.best == "lg"
    assert (results.differences.estimate > 0).all()
    for measure, value in (("internal_noise", 0.8), ("lapse", 0.06), ("side_bias", 0.3)):
        assert covers(results.get(measure, "all conditions", "pooled"), value)
    assert covers(results.get("internal_noise", "b", "R1"), 0.8)
    unread = np.mean([reader(study, "unread", LG, seed, **traits).correct.mean() for seed in range(50, 60)])
    assert results.get("predicted_pc", "unread", "lg").estimate == pytest.approx(unread, abs=0.02)
    assert results.get("heldout_condition_pc_error", reader="lg").estimate < 0.02

    assert results.verdict.beaten == ("dog", "npw")
    assert "lg" not in results.free_template.better_than

    regression = results.templates["a"].together.regression
    assert np.linalg.norm(np.tensordot(regression, LG, ((0, 1), (1, 2)))) > 0.8 * np.linalg.norm(regression)
    assert list(results.templates["a"].readers) == ["R0", "R1", "R2"]
    assert "R0, R1, R2" in repr(results.templates["a"])
    assert str(results.verdict).startswith("Of the observers, lg predicts")

    other = {key: value for key, value in PROTOCOL.items() if key != "conditions"} | {"seed": 77, "noise": {"sigma": 6}}
    elsewhere = api.stimuli(
        other | {"observers": {"people": {"kind": "fitted", "file": study.path / "fits/lg.toml"}}}, tmp_path / "other"
    )
    row = api.observe(elsewhere).get("predicted_pc", reader="people")
    actual = np.mean([reader(elsewhere, "default", LG, seed, **traits).correct.mean() for seed in range(50, 60)])
    assert row.low < actual < row.high < row.low + 0.06


def test_channel_noise_and_its_family_are_recovered(study):
    results = api.fit(study, trials=reader(study, "a", DOG, 1, channel_noise=0.5), noise="variance", save=False)
    assert results.best == "dog"
    assert covers(results.get("internal_noise"), 0.5)
    assert any("added to each channel independently" in sentence for sentence in fit_verdict(results))


def test_a_reader_who_has_barely_begun_is_not_in_the_mean(study):
    trials = pd.concat([reader(study, "a", LG, 1, noise=0.8, lapse=0.05), reader(study, "a", LG, 2, noise=9)[:12]])
    results = api.fit(study, trials=trials, observers=["lg"], save=False)
    for measure in ("internal_noise", "lapse", "kappa"):
        assert results.get(measure).estimate == results.get(measure, reader="R1").estimate


def test_a_channel_width_is_recovered(study):
    narrow = make_channels("laguerre-gauss", (24, 24), width=6.5, count=3)
    assert covers(
        api.fit(study, trials=reader(study, "a", narrow, 2, noise=0.4), observers=["lg"], tune=True, save=False).get(
            "width"
        ),
        6.5,
    )


def test_the_classic_fit_to_published_scores(study):
    snr = {name: api.observe(study).get("snr", name, "lg").estimate for name in "ab"}
    published = pd.DataFrame(
        {"condition": list(snr), "dprime": np.array(list(snr.values())) / np.hypot(1, 1.2), "n_trials": 3000}
    )
    assert covers(api.fit(study, trials=published, observers=["lg"], save=False).get("internal_noise"), 1.2)
    too_good = api.fit(study, trials=published.assign(dprime=4), observers=["lg"], save=False)
    assert np.isnan(too_good.get("internal_noise").estimate)
    assert not too_good.models
    uneven = api.fit(study, trials=published.assign(dprime=[0.1, 1]), observers=["lg"], save=False)
    assert any("does not fit" in note for note in uneven.notes)


@pytest.mark.parametrize(
    ("make", "model", "note"),
    [
        (lambda table: table.assign(correct=np.random.default_rng(0).random(2000) < 0.5), "lg", "at chance"),
        (lambda table: table, "npw", "beats npw without any noise"),
        (lambda table: table, "lg", "only an upper limit"),
    ],
)
def test_what_cannot_be_fitted_is_said_and_not_printed(study, make, model, note):
    results = api.fit(study, trials=make(reader(study, "a", LG, 3)), observers=[model], save=False)
    assert np.isnan(results.get("internal_noise").estimate)
    assert any(note in text for text in results.notes)


def test_search_fits_recover_pointing_and_predict_the_common_area(tmp_path):
    signal = {"amplitude": 10, "sigma": {"uniform": [1.5, 3]}, "x": {"uniform": [8, 24]}, "y": {"uniform": [8, 24]}}
    costs = {"kind": "expression", "true_positive": "min(1, distance^2 / 25 + (estimate_sigma - true_sigma)^2 / 4)"}
    protocol = small(
        image={"size": 33},
        signal=signal,
        task={"trials": 1500, "estimate": ["x", "y", "sigma"]},
        costs=costs,
        observers={"npw": "npw"},
    )
    study, model, rng = api.stimuli(protocol, tmp_path / "s"), api.ImageModel.of(protocol), np.random.default_rng(0)
    search, images = Scanning(NonPrewhitening(covariance=100), model.signal).fit(), study.images().reshape(-1, 33, 33)
    ratings = search.decision_function(images).reshape(-1, 2)
    ratings += 0.7 * np.sqrt(ratings.var(axis=0).mean()) * rng.standard_normal(ratings.shape)
    table = pd.DataFrame({"reader": "R", "case": np.arange(1, 1501), "correct": ratings[:, 0] > ratings[:, 1]})
    for name, (bias, sd) in {"x": (0, 1.2), "y": (0, 1.2), "sigma": (0.4, 0.2)}.items():
        given = search.estimate(images)[name].reshape(-1, 2) + rng.normal(bias, sd, (1500, 2))
        table = table.assign(
            **{f"true_{name}": study.truth()[name], f"present_{name}": given[:, 0], f"absent_{name}": given[:, 1]}
        )
    results = api.fit(study, trials=table)
    for measure, value in {"internal_noise": 0.7, "pointing": 1.2, "bias_sigma": 0.4, "scatter_sigma": 0.2}.items():
        assert covers(results.get(measure), value), measure
    assert results.get("predicted_common_area", reader="npw").estimate == pytest.approx(
        api.score(table, protocol=protocol).get("common_area").estimate, abs=0.02
    )


def test_a_predicted_area_lies_in_its_interval_when_hits_are_rare():
    # Most sets of marks on so few cases hold no hit, and so have only one possible score, which the mean is below.
    costs = api.load_protocol(small(costs={"kind": "localisation", "radius": 1}, task={"estimate": ["x", "y"]})).costs
    places = np.full((5, 2, 1), 10.0)
    peaks = SearchPeaks(np.zeros((5, 2, 1)), {"x": places, "y": places})
    features = Features.from_ratings([np.tile([5.0, 0.0], (5, 1))], np.ones(1), peaks)
    parameters = {"internal_noise": 1.0, "pointing": 4.0, "search_noise": 1.0, "stray": 0.001}
    model = FittedModel(
        fitted_to="", noise="decision", uncertain=[], covariance=[], parameters=parameters, observer={"kind": "npw"}
    )
    ranges, truth = {"x": (0, 20), "y": (0, 20)}, {"x": np.full(5, 10.0), "y": np.full(5, 10.0)}
    areas = [predict_scores(model, features, PredictionTask("c", s, truth, costs, ranges, ranges))[1] for s in range(8)]
    assert all(area.low <= area.estimate <= area.high for area in areas)
    # The area is the chance that a mark misses, which is exp(-radius² / 2 pointing²).
    assert np.mean([area.estimate for area in areas]) == pytest.approx(np.exp(-1 / 32), abs=0.015)


def test_the_estimator_takes_plain_features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2, 3)) + np.array([[1, 0.5, 0], [0, 0, 0]])
    impressions = X @ [1, 0.5, 0] + 1.25**0.5 * rng.standard_normal((3000, 2))
    y = impressions[:, 0] > impressions[:, 1]
    low, high = api.FittedObserver().fit(X, y).intervals_["internal_noise"]
    assert low < 1 < high < 1.3
    assert cross_val_score(api.FittedObserver(), X, y, cv=3).mean() > -stats.bernoulli(y.mean()).entropy() + 0.1


def test_the_estimator_does_not_take_a_changing_contrast_for_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2)) + rng.lognormal(-0.7, 0.9, (6000, 1)) * np.array([1, -1])
    impressions = X + rng.standard_normal(X.shape)
    low, high = api.FittedObserver().fit(X, impressions[:, 0] > impressions[:, 1]).intervals_["internal_noise"]
    assert 0.85 < low < 1 < high < 1.15


@pytest.mark.parametrize("estimator", [api.FittedObserver(), api.TemplateRegression()], ids=repr)
def test_the_estimators_keep_scikit_learns_contract(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_estimators_take_any_two_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2)) + np.array([1, 0])
    right = X[:, 0] - X[:, 1] > rng.normal(size=500)
    words = np.where(right, "yes", "no")
    plain, worded = api.FittedObserver().fit(X, right), api.FittedObserver().fit(X, words)
    assert worded.internal_noise_ == plain.internal_noise_
    assert worded.score(X, words) == plain.score(X, right)
    assert set(worded.predict(X)) == {"yes", "no"}
    regression = api.TemplateRegression().fit(X, np.where(right, 2, 1))
    assert regression.coef_ == pytest.approx(api.TemplateRegression().fit(X, right).coef_)
    assert set(regression.predict(X)) == {1, 2}


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (api.FittedObserver(noise="desicion"), {}, "Did you mean 'decision'"),
        (api.FittedObserver(lapse=0.02), {}, "True or False"),
        (api.FittedObserver(observer="cho"), {}, "observer must be"),
        (api.FittedObserver(), {"present_side": np.arange(20) % 2 + 1}, "present_side"),
        (api.FittedObserver(), {"present_side": [0, 1]}, "present_side"),
        (api.TemplateRegression(alpha=-1), {}, "alpha"),
        (api.TemplateRegression(alpha="auto"), {}, "alpha"),
    ],
)
def test_the_estimators_check_their_parameters(estimator, arguments, message):
    with pytest.raises(api.InputError, match=message):
        estimator.fit(np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2, **arguments)


def test_kappa_is_cohens():
    first, second = np.random.default_rng(0).random((2, 200)) < 0.7
    second[:80] = first[:80]
    assert kappa(first, second) == pytest.approx(cohen_kappa_score(first, second))


@pytest.mark.parametrize("arguments", [([1, 0], [1]), ([], []), ([1, 2], [1, 0]), ([1, 0], [1, 0], [1, np.nan])])
def test_double_pass_noise_refuses_what_is_not_two_passes(arguments):
    with pytest.raises(api.InputError):
        api.double_pass_noise(*arguments)


def test_double_pass_noise_is_recovered_across_levels():
    rng = np.random.default_rng(0)
    levels = rng.choice([0.5, 1, 2], 8000)
    external = levels + rng.standard_normal(8000)
    fitted = api.double_pass_noise(
        *((external + 1.3 * rng.standard_normal(8000) > 0).astype(float) for _ in range(2)), levels
    )
    assert covers(fitted, 1.3)


def test_murrays_double_passes():
    path = shared("data/human/murray2015_exp2_2ifc_noise.csv")
    results = api.fit(path, columns={"reader": "observer", "case": "trial", "repeat_of": "matchtrial"})
    agreement = results.results.query("measure == 'double_pass_agreement'").dropna(subset="reader")
    assert agreement.pairs.sum() == 4388
    assert np.average(agreement.estimate, weights=agreement.pairs) == pytest.approx(0.6757, abs=5e-5)
    # With one level the model is saturated, so it must give the tetrachoric correlation.
    trials = pd.read_csv(path).query("observer == 'S01'").set_index("trial")
    second = trials[trials.matchtrial > 0]
    first = trials.correct[second.matchtrial].to_numpy()
    h, both = stats.norm.ppf(np.mean([first, second.correct])), np.mean(first * second.correct)
    correlation = optimize.brentq(
        lambda r: stats.multivariate_normal(cov=[[1, r], [r, 1]], seed=0).cdf([h, h]) - both, 0, 0.99
    )
    assert results.get("double_pass_noise", reader="S01").estimate == pytest.approx(
        np.sqrt(1 / correlation - 1), rel=1e-2
    )


def test_palins_templates_match_a_plain_probit_regression():
    long = pd.read_csv(shared("data/human/palin_pitch_2ifc_with_noise.csv"))
    pitch = long.pivot_table("pitch", ["observer", "trial"], ["stim_order", "segment"])
    chose_second = long[long.stim_order == 1].groupby(["observer", "trial"]).response.first()
    table = (
        (pitch[1] - pitch[0])
        .add_prefix("feature_")
        .assign(chosen_side=chose_second.astype(int))
        .rename_axis(["reader", "case"])
        .reset_index()
    )
    results = api.fit(table)
    for listener, trials in table.groupby("reader"):
        X, y = trials.filter(like="feature_").to_numpy(), trials.chosen_side.to_numpy()
        plain = (
            optimize.minimize(
                lambda w, X=X, y=y: -stats.norm.logcdf((2 * y - 1) * (X @ w[1:] / 100 + w[0])).sum(), np.zeros(8)
            ).x[1:]
            / 100
        )
        assert api.TemplateRegression(alpha=0).fit(X, y).coef_ == pytest.approx(plain, abs=1e-6)
        assert (
            np.corrcoef([results.get(f"weight_{at}", reader=str(listener)).estimate for at in range(7)], plain)[0, 1]
            > 0.99
        )
    assert results.get("heldout_accuracy").estimate > 0.6


def test_an_aic_without_the_estimates_is_not_set_beside_one_with_them(tmp_path):
    signal = {"sigma": {"uniform": [1.5, 3]}, "amplitude": 10}
    protocol = small(signal=signal, task={"trials": 100, "estimate": ["sigma"]}, observers={"npw": "npw"})
    study = api.stimuli(protocol, tmp_path / "study")
    api.simulate(study, 1)
    fits = api.fit(study, save=False)
    npw, free = fits.merits
    assert npw.aic != pytest.approx(2 * npw.parameters - 2 * npw.log_likelihood)
    assert np.isnan(free.aic)
    assert np.isnan(fits.get("aic", reader=free.name).estimate)


def test_a_reader_far_below_chance_stops_the_fit(study):
    swapped = reader(study, "a", LG, 1, noise=1)
    trials = pd.concat([reader(study, "a", LG, 0, noise=1), swapped.assign(correct=~swapped["correct"])])
    with pytest.raises(api.InputError, match=r"R1 was right on \d+% of 2,000 trials, which is far below chance"):
        api.fit(study, trials=trials, save=False)


def test_a_guesser_blanks_the_mean_lapse_rate_and_few_repeats_are_named(study):
    readers = [reader(study, "a", LG, seed, noise=1, lapse=lapse) for seed, lapse in enumerate([0.05, 0.05, 1])]
    trials = pd.concat([*(own[:600].assign(repeat=1) for own in readers), readers[0][:10].assign(repeat=2)])
    results = api.fit(study, trials=trials, observers="lg", save=False)
    assert np.isnan(results.get("lapse").estimate)
    assert np.isfinite(results.get("lapse", reader="R0").estimate)
    with pytest.raises(api.InputError, match="no reader has 20 repeated cases"):
        results.only("double_pass_noise")


def test_a_published_score_far_below_chance_is_refused(study):
    published = pd.DataFrame({"condition": ["a", "b"], "pc": [0.8, 0.25], "n_trials": 500})
    with pytest.raises(api.InputError, match=r"in b means 25% correct, which is far below chance"):
        api.fit(study, trials=published, save=False)


def test_a_template_is_pictured_only_from_enough_errors(study):
    table = reader(study, "a", LG, 0, noise=1)
    few_errors = table[table["correct"] | ((~table["correct"]).cumsum() < 10)]
    assert list(api.fit(study, trials=table, observers=["lg"], save=False).templates) == ["a"]
    assert not api.fit(study, trials=few_errors, observers=["lg"], save=False).templates


def test_a_lapse_rate_of_zero_still_has_the_doubt_of_its_upper_limit():
    # With no lapse in n trials, the likelihood's limit is where n ln(1 - lapse) has fallen by 1.96² / 2.
    free = {"lapse": LAPSE, "mean": FreeParameter(0.0, -5, 5)}
    fit = LikelihoodFit(lambda own: 50 * np.log1p(-own["lapse"]) - (own["mean"] - 3 * own["lapse"]) ** 2 / 0.02, free)
    z = stats.norm.ppf(0.975)
    shift = np.array([1, 3]) * -np.expm1(-(z**2) / 2 / 50)
    expected = np.diag([0, 0.01]) + np.outer(shift, shift) / z**2
    assert fit.covariance_with_bounded("lapse") == pytest.approx(expected, rel=0.01)


def test_one_error_fits_no_side_bias(study):
    table = reader(study, "a", LG, 0, noise=1, bias=1)
    one_error = table[table["correct"] | ((~table["correct"]).cumsum() == 1)]
    for trials, has_bias in ((table, True), (one_error, False)):
        results = api.fit(study, trials=trials, observers=["lg"], save=False).results
        assert ("side_bias" in set(results["measure"])) == has_bias


def test_a_score_that_measures_no_noise_gives_no_model(study):
    fits = api.fit(study, trials=pd.DataFrame({"condition": ["a"], "pc": 0.55, "n_trials": 100}), save=False)
    assert np.isnan(fits.get("internal_noise").high)
    assert not fits.models
    assert "no estimate of the internal noise" in fit_verdict(fits)[0]
    assert any("is not saved" in note for note in fits.notes)


@pytest.mark.parametrize("measure", ["side_bias", "bias_sigma", "weight_a"])
def test_the_interval_of_a_signed_mean_goes_below_zero(measure):
    values = [0.2, 0.3, 1.5]
    who = {"measure": measure, "condition": "a"}
    rows = [who | {"reader": str(value), "estimate": value, "low": value / 2, "high": 2 * value} for value in values]
    mean = with_reader_means(rows, [])[0]
    assert (mean["low"], mean["high"]) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_the_interval_of_a_mean_agreement_stays_below_one():
    who = {"measure": "double_pass_agreement", "condition": "a"}
    rows = [who | {"reader": str(value), "estimate": value} for value in (0.8, 0.9, 1.0)]
    assert with_reader_means(rows, [])[0]["high"] == 1
