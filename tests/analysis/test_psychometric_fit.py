"""Psychometric functions against psignifit, and against the parameters that made the data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from readerlab import api
from readerlab.analysis.measures.psychometric import psychometric
from support import expected, shared

SAVED = Path(__file__).parents[1] / "study" / "saved-tables"


def test_psignifits_demo():
    row = api.score(shared("reference/psychometric/psignifit_demo.csv")).get("threshold")
    answer = expected("reference/psychometric/psignifit_demo.expected.json")["norm"]
    low, high = answer["ci"]["threshold"]["0.95"]
    assert row.estimate == pytest.approx(answer["MAP"]["threshold"], rel=2e-3)
    assert low < row.low < row.estimate < row.high < high


def test_levels_may_be_logarithms():
    table = pd.DataFrame({"level": [-5, -4, -3, -2, -1], "n_correct": [50, 57, 75, 93, 99], "n_trials": 100})
    assert api.score(table).get("threshold").estimate == pytest.approx(-3, abs=0.05)


def test_threshold_intervals_cover():
    rng = np.random.default_rng(0)
    levels = np.linspace(1, 9, 7)
    covered = 0
    for _ in range(100):
        n_correct = rng.binomial(60, psychometric(levels, 5, 4, 0.03, 4))
        low, high = api.fit_psychometric(levels, n_correct, 60, 4).intervals["threshold"]
        covered += low < 5 < high
    assert covered >= 89
    assert not api.fit_psychometric(levels, 30, 60).bracketed


def test_a_threshold_at_any_proportion():
    path = SAVED / "threshold-at-80" / "data.csv"
    results = api.score(path, threshold_at=[0.75, 0.8])
    assert results.get("threshold_75").estimate == pytest.approx(3.970, abs=0.005)
    assert results.get("threshold_80").estimate == pytest.approx(4.322, abs=0.005)
    with pytest.raises(api.InputError, match=r"Write 80% as 0\.8"):
        api.score(path, threshold_at=80)


def test_a_proportion_that_is_never_reached_has_no_threshold():
    table = pd.DataFrame({"level": range(1, 7), "n_correct": [250, 300, 400, 450, 450, 450], "n_trials": 500})
    results = api.score(table, threshold_at=[0.8, 0.97])
    assert results.get("threshold_80").estimate == pytest.approx(3, abs=0.15)
    assert np.isnan(results.get("threshold_97").estimate)


def test_yes_no_answers_have_a_fitted_lower_limit():
    levels = np.arange(10.0)
    yes = 2000 * (0.2 + 0.75 * stats.norm.cdf(levels, 5, 1.2))
    fit = api.fit_psychometric(levels, yes, 2000, yes_no=True)
    wanted = {"threshold": 5, "width": 1.2 * 2 * 1.64485, "lapse": 0.05, "guess": 0.2}
    assert fit.estimates == pytest.approx(wanted, rel=0.01)
    half = fit.threshold_at(0.5)
    assert half.low < stats.norm.ppf(0.3 / 0.75, 5, 1.2) < half.high < half.low + 0.2


def test_yes_no_trials_are_totalled():
    rng, levels = np.random.default_rng(0), np.repeat(np.arange(8.0), 50)
    said_yes = rng.random(400) < 0.1 + 0.9 * stats.norm.cdf(levels, 4)
    trials = pd.DataFrame(
        {"reader": "A", "case": range(400), "level": levels, "score": np.where(said_yes, "yes", "no")}
    )
    wanted = api.fit_psychometric(levels, said_yes, yes_no=True).estimates["threshold"]
    assert api.score(trials, yes_no=True).get("threshold").estimate == pytest.approx(wanted)


def test_a_staircase_gives_its_threshold_unasked():
    results = api.score(SAVED / "psychopy-staircase" / "data.csv")
    assert results.get("pc").estimate == pytest.approx(0.85)
    assert results.get("threshold").estimate == pytest.approx(0.262, abs=0.01)
