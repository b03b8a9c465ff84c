"""The risk scores each case at a threshold that was chosen without it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from readerlab import api

ERRORS = {"costs": {"kind": "error"}}
QUADRATIC = {"task": {"estimate": ["a"]}, "costs": {"kind": "quadratic", "c01": 2}}


def ratings(seed, per_class, dprime=1.5):
    rng = np.random.default_rng(seed)
    truth = np.repeat([1, 0], per_class)
    table = pd.DataFrame({"reader": "R", "case": np.arange(len(truth)), "truth": truth})
    table["score"] = rng.normal(dprime * truth)
    table["true_a"] = np.where(truth, rng.normal(2, 0.5, len(truth)), np.nan)
    table["estimate_a"] = rng.normal(1.5, 0.7, len(truth))
    return table


def risk_of(table, protocol=ERRORS, prevalence=0.5):
    return api.score(table, protocol=protocol, measure="risk", prevalence=prevalence).get("risk")


def risk_by_brute_force(table, prevalence):
    """Leaves out each patient in turn, and tries both ends of every gap between the others' ratings."""
    score, truth, patient = (table[name].to_numpy() for name in ("score", "truth", "patient"))
    if_negative = np.where(truth, 2 * table.true_a**2, 0)
    if_positive = np.where(truth, (table.estimate_a - table.true_a) ** 2, table.estimate_a**2)
    shares = np.where(truth, prevalence, 1 - prevalence)
    total = 0
    for held in (patient == each for each in np.unique(patient)):
        others = np.unique(score[~held])
        thresholds = np.concatenate([[-np.inf, np.inf], others - 1e-9, others + 1e-9])
        costs = np.where(score > thresholds[:, None], if_positive, if_negative)
        weights = ~held * shares / np.bincount(truth[~held])[truth]
        risks = costs @ weights
        steps = [np.sqrt(np.mean(((if_positive - if_negative) * weights)[~held & (truth == t)] ** 2)) for t in (0, 1)]
        temperature = np.cbrt((risks.min() - np.minimum(if_negative, if_positive) @ weights) * np.prod(steps)) / 2
        chances = np.exp((risks.min() - risks) / temperature)
        total += chances @ costs @ (held * shares / np.bincount(truth)[truth]) / chances.sum()
    return total


@pytest.mark.parametrize(("per_class", "tolerance"), [(25, 1e-9), (100, 1e-9), (260, 5e-3)])
@pytest.mark.parametrize("images_per_patient", [1, 5])
@pytest.mark.parametrize("rounded", [False, True])
def test_the_risk_and_its_curve_leave_out_each_patient(per_class, tolerance, images_per_patient, rounded):
    table = ratings(0, per_class)
    table["patient"] = np.random.default_rng(1).permutation(len(table)) // images_per_patient
    if rounded:
        table["score"] = table.score.round()
    risk = risk_of(table, QUADRATIC, 0.3).estimate
    assert risk == pytest.approx(risk_by_brute_force(table, 0.3), rel=tolerance)
    curve = api.curves(table, protocol=QUADRATIC).query("curve == 'risk'")
    assert np.interp(0.3, curve.x, curve.y) == pytest.approx(risk)


@pytest.mark.parametrize("dprime", [0, 1.5])
def test_the_risk_does_not_flatter_on_few_cases(dprime):
    table = pd.concat(ratings(seed, 10, dprime).assign(reader=f"R{seed}") for seed in range(150))
    rows = api.score(table.drop(columns="true_a"), protocol=ERRORS, measure="risk").results.dropna(subset="reader")
    true_risk = stats.norm.cdf(-dprime / 2)
    # The best threshold of the same cases falls short by 0.11 and by 0.06.
    assert -0.02 < rows.estimate.mean() - true_risk < 0.05
    assert np.mean((rows.low < true_risk) & (true_risk < rows.high)) > 0.9


def test_the_names_and_the_order_of_many_cases_do_not_matter():
    table = ratings(0, 600)
    table["score"] = table.score.round(1)
    shuffled = table.sample(frac=1, random_state=0).assign(case=np.arange(1200))
    assert risk_of(shuffled).estimate == pytest.approx(risk_of(table).estimate, rel=1e-9)


def test_readers_who_are_perfect_or_who_rate_all_alike():
    table = ratings(0, 10)
    perfect = risk_of(table.assign(score=table.truth))
    assert perfect.low == perfect.estimate == 0 < perfect.high
    assert risk_of(table.assign(score=3)).estimate == pytest.approx(0.5)
    assert risk_of(table.assign(score=3), prevalence=0.1).estimate == pytest.approx(0.1, abs=1e-3)


def test_one_case_of_a_class_gives_no_risk():
    with pytest.raises(api.InputError, match="two cases or patients of each class"):
        risk_of(ratings(0, 10).iloc[9:])


def test_a_sample_with_no_false_alarm_does_not_make_a_rare_signals_risk_certain():
    # Half of the signals get the top rating and no other image does, though one in 50 of them well might.
    table = ratings(0, 30).assign(score=[5] * 15 + [3] * 15 + [3] * 10 + [1] * 20)
    row = risk_of(table, prevalence=0.1)
    assert row.estimate == pytest.approx(0.1 * 0.5, abs=0.005)
    half_a_false_alarm = 0.9 * np.sqrt(0.5) / 30
    assert row.se > half_a_false_alarm
