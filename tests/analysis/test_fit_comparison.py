"""The verdict on models, chance agreement and the free template, on choices that are simulated here."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from readerlab.analysis.fitting.agreement import agreement
from readerlab.analysis.fitting.choices import bernoulli_log_likelihood
from readerlab.analysis.fitting.comparison import MeanOverTrials, ScoredModel, held_out_log_likelihood, judge_observers
from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.free_template import FreeTemplate, RingOutputs, fit_weights, make_rings, ring_count
from readerlab.analysis.fitting.parameters import NEUTRAL
from readerlab.analysis.fitting.reader_fits import ChoiceFits
from readerlab.analysis.fitting.results import Merit
from readerlab.analysis.fitting.templates import classification_weights
from readerlab.analysis.fitting.trials import ChoiceTrials
from readerlab.core.geometry import Geometry
from readerlab.protocols.fitting import Fitting


def as_trials(correct):
    """From (reader, case)."""
    readers, cases = np.indices(correct.shape).reshape(2, -1)
    names = pd.DataFrame({"reader": readers, "condition": "c", "case": cases + 1}).astype(str).astype("category")
    return ChoiceTrials.of(names.assign(correct=correct.ravel().astype(float)), ["c"], 2, False)


def verdict_on(correlations, noises, cases, rng):
    """Readers who share their cases, and models whose decision variables correlate with theirs as given."""
    external = rng.normal(size=cases)
    noises = np.array(noises)[:, None]
    correct = 1 + external + noises * rng.normal(size=(len(noises), cases)) > 0
    models = []
    for name, correlation in correlations.items():
        seen = correlation * external + np.sqrt(1 - correlation**2) * rng.normal(size=cases)
        chance = stats.norm.cdf((1 + correlation * seen) / np.sqrt(noises**2 + 1 - correlation**2))
        held_out = bernoulli_log_likelihood(correct, chance).ravel()
        models.append(ScoredModel(Merit(name, "", 1, 0, 0, held_out.sum(), 1, True), held_out))
    models.sort(key=lambda model: -model.held_out.sum())
    return judge_observers(models, np.tile(np.arange(cases), len(noises)))


def test_far_rivals_are_beaten_and_close_ones_are_not():
    # Two readers of unlike noise: a test over readers finds no great lead clear, since it differs so between them.
    rng = np.random.default_rng(0)
    correlations = {"true": 1.0, "near": 0.999, "far": 0.7, "farther": 0.4}
    verdicts = [verdict_on(correlations, [0.6, 1.5], 1000, rng) for _ in range(50)]
    assert all(verdict.beaten[-2:] == ("far", "farther") for verdict in verdicts)
    assert np.mean([len(verdict.close) == 1 for verdict in verdicts]) > 0.8
    assert not any("true" in verdict.beaten for verdict in verdicts)
    assert "clearly beats far, farther" in str(next(verdict for verdict in verdicts if verdict.close))


def test_equally_good_models_are_told_apart_one_time_in_twenty_however_many_readers_share_the_cases():
    rng = np.random.default_rng(1)
    verdicts = [verdict_on({"a": 0.9, "b": 0.9}, [0.7] * 10, 200, rng) for _ in range(400)]
    assert 0.02 < np.mean([bool(verdict.beaten) for verdict in verdicts]) < 0.08


def test_a_mean_over_trials_is_students_over_cases():
    values = np.random.default_rng(0).normal(0.2, size=(3, 30))
    mean = MeanOverTrials.of(values.ravel(), np.tile(np.arange(30), 3))
    test = stats.ttest_1samp(values.mean(axis=0), 0)
    assert (mean.low, mean.high, mean.p) == pytest.approx((*test.confidence_interval(), test.pvalue))


def agreement_of(ratings, correct):
    trials = as_trials(correct)
    choices = trials.seen_through(Features.from_ratings([ratings], np.ones(1)))
    return agreement(choices, NEUTRAL | {"internal_noise": 1.0}, trials, trials.all_rows)


def test_agreement_with_other_images_is_standard_normal_though_readers_agree_with_each_other():
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(200):
        seen, other = rng.normal(size=(2, 150, 2)) + np.array([1.2, 0])
        correct = seen[:, 0] - seen[:, 1] > rng.normal(size=(4, 150))
        scores.append(agreement_of(other, correct).observed)
    assert np.mean(scores) == pytest.approx(0, abs=0.2)
    assert np.std(scores) == pytest.approx(1, abs=0.15)
    assert agreement_of(seen, correct).beats_chance
    assert agreement_of(other, correct).refutes_fit
    assert not agreement_of(other[:8], correct[:, :8]).refutes_fit
    assert not agreement_of(seen, np.ones((1, 150))).beats_chance


def test_ring_weights_are_the_maximum_likelihood_ones_for_four_alternatives():
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(3000, 4, 2))
    outputs[:, 0] += [1, 0.5]
    correct = (outputs @ [1.0, -0.4] + rng.normal(size=(3000, 4))).argmax(axis=1) == 0
    weights = fit_weights(outputs, correct.astype(float), np.zeros(3000), Fitting(lapse=False))
    assert weights == pytest.approx([1.0, -0.4], abs=0.08)


def test_ring_weights_match_a_plain_probit_fit_with_lapses_and_bias():
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(4000, 2, 3)) + np.array([[1, 1, 0], [0, 0, 0]])
    sides = rng.choice([-1.0, 1.0], 4000)

    def chance(values):
        probit = (outputs[:, 0] - outputs[:, 1]) @ values[:3] / np.sqrt(2) + values[3] * sides
        return values[4] / 2 + (1 - values[4]) * stats.norm.cdf(probit)

    truth = np.array([1, 0.5, -0.3, 0.3, 0.1])
    correct = rng.random(4000) < chance(truth)
    plain = optimize.minimize(
        lambda values: -stats.bernoulli.logpmf(correct, chance(values)).sum(),
        truth,
        bounds=[(-2, 2)] * 4 + [(0.01, 0.5)],
    )
    assert fit_weights(outputs, correct.astype(float), sides, Fitting()) == pytest.approx(plain.x[:3], abs=0.01)


@pytest.mark.parametrize("alternatives", [2, 4])
def test_counting_like_choices_gives_the_weights_of_listing_them(alternatives):
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(200, alternatives, 3))
    trials = as_trials(outputs[:, 0, 0] - outputs[:, 1, 0] + rng.normal(size=(5, 200)) > 0)
    counted = RingOutputs(np.eye(3), outputs).weights(trials, trials.all_rows, Fitting())
    listed = fit_weights(outputs[trials.cases], trials.correct, trials.sides, Fitting())
    assert counted == pytest.approx(listed, abs=1e-5)


@pytest.mark.parametrize("cases", [10, 60, 400])
def test_the_free_template_finds_nothing_in_guesses(cases):
    rng = np.random.default_rng(cases)
    trials = as_trials(rng.random((1, cases)) < 0.5)
    count = ring_count(trials.correct, trials.cases)
    rings = RingOutputs(np.eye(count), rng.normal(size=(cases, 2, count)))
    template = FreeTemplate({"c": rings}, trials, Fitting())
    held_out = bernoulli_log_likelihood(trials.correct, template.held_out_chances()).sum()
    assert count <= max(2, cases / 20)
    assert held_out < cases * np.log(0.5) + 2


def test_large_images_get_no_more_rings():
    rings = make_rings(Geometry((512, 512)), (200.0, 300.0), signal_radius=20, count=13)
    assert len(rings) == 13
    assert np.tensordot(rings, rings, ((1, 2), (1, 2))) == pytest.approx(np.eye(13))
    assert rings[-1][200, 300 + 6 * 20] > 0


def test_a_changing_contrast_stays_out_of_the_classification_image():
    rng = np.random.default_rng(0)
    levels = rng.lognormal(size=500)
    weights = classification_weights((levels > rng.random(500)).astype(float), np.arange(500), levels, 500)
    assert (weights.sum(), weights @ levels) == pytest.approx((0, 0), abs=1e-12)


def test_picking_the_best_of_several_equal_models_gives_no_more_false_verdicts():
    rng = np.random.default_rng(2)
    verdicts = [verdict_on(dict.fromkeys("abcd", 0.9), [0.7] * 4, 200, rng) for _ in range(300)]
    assert np.mean([bool(verdict.beaten) for verdict in verdicts]) < 0.07
    assert all(str(verdict).startswith("No observer is called best") for verdict in verdicts if verdict.close)


def held_out_chances(leads, correct, **options):
    trials = as_trials(correct)
    ratings = np.column_stack([leads, np.zeros(len(leads))])
    choices = trials.seen_through(Features.from_ratings([ratings], np.ones(1)))
    return ChoiceFits(choices, trials, Fitting(**options)).held_out_chances()


@pytest.mark.parametrize("lapse", [True, False])
@pytest.mark.parametrize("cases", [60, 2000])
def test_a_lone_error_on_easy_trials_costs_what_the_rule_of_succession_says(cases, lapse):
    correct = np.ones((1, cases))
    correct[0, 0] = 0
    chances = held_out_chances(np.full(cases, 30.0), correct, lapse=lapse)
    training = 0.8 * cases
    # Half of all lapses are right by luck, so a fitted rate learns from only half of the trials.
    assert 1 - chances[0] == pytest.approx(0.5 / ((training / 2 if lapse else training) + 20), rel=0.05)


def test_held_out_chances_score_as_the_posterior_predictive_ones_do():
    rng = np.random.default_rng(0)
    noises = np.exp(stats.norm.ppf((np.arange(60) + 0.5) / 60))[:, None, None]
    lapses = stats.beta.ppf((np.arange(60) + 0.5) / 60, 1, 19)[:, None]
    folds = np.arange(20) % 5
    shortfalls = []
    for _ in range(40):
        leads = rng.normal(2, np.sqrt(2), 20)
        correct = rng.random(20) < 0.01 + 0.98 * stats.norm.cdf(leads / np.sqrt(2))
        on_grid = (lapses / 2 + (1 - lapses) * stats.norm.cdf(leads / (np.sqrt(2) * noises))).reshape(-1, 20)
        on_grid = np.where(correct, on_grid, 1 - on_grid)
        exact = [np.average(on_grid[:, at], weights=on_grid[:, folds != folds[at]].prod(axis=1)) for at in range(20)]
        fitted = bernoulli_log_likelihood(correct, held_out_chances(leads, correct[None]))
        shortfalls.append(np.log(exact).mean() - fitted.mean())
    assert abs(np.mean(shortfalls)) < 0.01


def test_a_held_out_log_likelihood_stays_below_0_and_allows_for_errors_not_yet_seen():
    one_error = held_out_log_likelihood(np.array([1.0, 1, 1, 0]), np.full(4, 0.99), np.arange(4))
    assert one_error.low < one_error.estimate < one_error.high < 0
    no_error = held_out_log_likelihood(np.ones(100), np.full(100, 0.99), np.arange(100))
    assert no_error.low < -stats.bernoulli.entropy(0.99) < no_error.high


def test_a_held_out_log_likelihood_reaches_no_lower_than_wilsons_limit_on_surprises():
    result = held_out_log_likelihood(np.ones(10), np.full(10, 0.999), np.arange(10))
    share = np.log(0.999) / np.log(0.001)
    limit = optimize.brentq(lambda p: p - share - stats.norm.ppf(0.975) * np.sqrt(p * (1 - p) / 10), share, 1)
    assert result.low == pytest.approx(limit * np.log(0.001))


@pytest.mark.parametrize("cases", [200, 1200])
@pytest.mark.parametrize(("dprime", "noise"), [(6, 4), (10, 8), (25, 20)])
def test_the_noise_of_readers_far_below_their_model_is_not_taken_for_lapses(dprime, noise, cases):
    rng = np.random.default_rng(0)
    ratings = rng.normal([dprime, 0], size=(cases, 2))
    leads = (ratings[:, 0] - ratings[:, 1]) / np.sqrt(2)
    correct = rng.random(cases) < stats.norm.cdf(leads / noise)
    trials = as_trials(correct[None])
    fit = ChoiceFits(trials.seen_through(Features.from_ratings([ratings], np.ones(1))), trials, Fitting()).pooled
    lapses = np.linspace(0, 0.5, 26)[:, None, None]
    chances = lapses / 2 + (1 - lapses) * stats.norm.cdf(leads / np.geomspace(0.5, 50, 100)[:, None])
    assert fit.log_likelihood > bernoulli_log_likelihood(correct, chances).sum(axis=2).max() - 0.01


def test_one_lapse_among_easy_trials_does_not_refute_the_observer():
    ratings = np.column_stack([np.r_[-3, np.linspace(5, 9, 199)], np.zeros(200)])
    correct = np.arange(200) != 100
    result = agreement_of(ratings, correct[None])
    assert result.expected > 2.33 > result.observed
    assert not result.refutes_fit
