"""Psychometric functions against psignifit, and against the parameters that made the data."""

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.analysis.measures.psychometric import psychometric
from support import expected, shared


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
