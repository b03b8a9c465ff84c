"""A model's measures are averaged over its internal noise, and its d' has no ceiling where its ratings are normal."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scored_tables import QUADRATIC, has_note, rated_trials

from readerlab import api
from readerlab.analysis.dataset import Dataset
from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.measures.detectability import dprime_from_pc
from readerlab.analysis.observations import Method, Observation
from readerlab.analysis.scoring import score_dataset
from readerlab.protocols.costs import ErrorCosts
from readerlab.study.tables.reading import read_table

COSTS = api.load_protocol(QUADRATIC).costs


def dataset(table, noise_sd=0.0, costs=None, scanning=False):
    ratings = table[["present_rating", "absent_rating"]].to_numpy()
    observation = Observation(
        "model",
        ratings,
        table.correct.to_numpy(),
        method=Method(scanning=scanning),
        noise_sd=np.broadcast_to(noise_sd, len(table)),
    )
    table = table if costs else table.filter(regex="reader|case|correct|rating")
    return Dataset(read_table(table), costs, {}, observations={("default", "model"): observation})


def model_row(data, measure, method="jackknife"):
    return score_dataset(data, [measure], method).get(measure, reader="model")


def chances_right(table, noise_sd):
    sds = np.broadcast_to(noise_sd, len(table))
    leads = np.subtract.outer(table.present_rating.to_numpy(), table.absent_rating.to_numpy())
    return stats.norm.cdf(leads / np.hypot.outer(sds, sds))


@pytest.mark.parametrize("noise_sd", [0.01, 0.1, 1.0, 20.0, np.tile([0.5, 1.0, 2.0], 10)])
def test_areas_are_means_over_all_pairs_and_all_noise(noise_sd):
    table = rated_trials()
    data, right = dataset(table, noise_sd, COSTS), chances_right(table, noise_sd)
    auc = model_row(data, "auc", "delong")
    variance = np.var(right.mean(axis=0) + right.mean(axis=1), ddof=1) / 30
    assert [auc.estimate, auc.se] == pytest.approx([right.mean(), variance**0.5], abs=5e-5)
    assert model_row(data, "dprime").estimate == pytest.approx(dprime_from_pc(right.mean()), abs=3e-4)
    beta = 2 * table.true_a**2 - (table.present_a - table.true_a) ** 2
    penalty = np.mean((1 - right) * np.outer(beta, table.absent_a**2))
    assert model_row(data, "penalty").estimate == pytest.approx(penalty, rel=3e-4)


def test_ustats_variance_is_of_the_averaged_scores():
    table = rated_trials()
    right = chances_right(table, 1.0)
    unrelated = right.sum() ** 2 - np.sum(right.sum(axis=0) ** 2) - np.sum(right.sum(axis=1) ** 2) + np.sum(right**2)
    variance = right.mean() ** 2 - unrelated / (30 * 29) ** 2
    assert model_row(dataset(table, 1.0), "auc", "ustat").se == pytest.approx(variance**0.5, rel=1e-3)


def test_the_curves_enclose_the_tables_areas():
    data = dataset(rated_trials(), 1.0, COSTS)
    curves = curve_table(data.cells, data.rules())
    for name, measure in [("roc", "auc"), ("rb_eroc", "area")]:
        curve = curves[curves.curve == name]
        assert np.trapezoid(curve.y, curve.x) == pytest.approx(model_row(data, measure).estimate)
    at_even_odds = curves.query("curve == 'risk' and x == 0.5").y.item()
    assert at_even_odds == pytest.approx(model_row(data, "risk").estimate)


def test_risk_includes_the_noise():
    quantiles = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    table = rated_trials(cases=1000).assign(present_rating=quantiles + 2, absent_rating=quantiles[::-1])
    data = dataset(table, 1.0)
    data.costs = ErrorCosts().matrix()
    assert model_row(data, "risk").estimate == pytest.approx(stats.norm.cdf(-1 / 2**0.5), abs=0.003)


def test_dprime_among_four_alternatives_includes_the_noise():
    quantiles = stats.norm.ppf((np.arange(500) + 0.5) / 500)
    ratings = np.column_stack([quantiles + 2, quantiles, quantiles, quantiles])
    table = pd.DataFrame({"reader": "model", "reader_kind": "observer", "case": range(500), "correct": 1})
    observation = Observation("model", ratings, np.ones(500), noise_sd=np.ones(500))
    data = Dataset(read_table(table.assign(alternatives=4)), None, observations={("default", "model"): observation})
    assert model_row(data, "dprime").estimate == pytest.approx(2 / 2**0.5, abs=0.003)


def test_a_noisy_models_scores_do_not_move_with_the_seed(tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "present.npy", rng.normal(0.2, 1, (30, 16, 16)))
    np.save(tmp_path / "absent.npy", rng.normal(0, 1, (30, 16, 16)))
    images = {name: str(tmp_path / f"{name}.npy") for name in ("present", "absent")} | {"pairing": "order"}
    observers = {"noisy": {"kind": "npw", "internal_noise": 1.0}}
    estimates = []
    for seed in (1, 2):
        protocol = {"seed": seed, "images": images, "signal": {"sigma": 2, "amplitude": 0.5}, "observers": observers}
        study = api.stimuli(protocol, tmp_path / str(seed))
        api.observe(study, workers=1)
        estimates.append(api.score(study, measure=["auc", "dprime", "common_area"]).results.estimate.tolist())
    assert estimates[0] == pytest.approx(estimates[1])


@pytest.mark.parametrize("noise_sd", [0.0, 1.0])
def test_a_linear_models_dprime_has_no_ceiling(noise_sd):
    table = rated_trials(cases=2000, dprime=15.0)
    present, absent = table.present_rating, table.absent_rating
    dprime = (present.mean() - absent.mean()) / np.sqrt((present.var() + absent.var()) / 2 + noise_sd**2)
    results = score_dataset(dataset(table, noise_sd), ["dprime"])
    row = results.get("dprime", reader="model")
    assert row.estimate == pytest.approx(dprime)
    total = 1 + noise_sd**2
    assert row.se == pytest.approx(np.sqrt((2 / total + dprime**2 / 4 / total**2) / 2000), rel=0.06)
    assert row.low < 15 / total**0.5 < row.high
    assert has_note(results, "mean ratings")


def test_a_searching_models_perfect_score_is_only_a_limit():
    assert model_row(dataset(rated_trials(dprime=15.0), scanning=True), "dprime").high == np.inf
