"""Tests of non-inferiority hold their level, and a margin is never ignored."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scored_tables import least_se_of_areas

from readerlab import api


def pairs(both_right, only_a, only_b, neither=0):
    counts = [both_right, only_a, only_b, neither]
    correct = {"A": np.repeat([1, 1, 0, 0], counts), "B": np.repeat([1, 0, 1, 0], counts)}
    return pd.concat(
        pd.DataFrame({"condition": name, "case": range(sum(counts)), "correct": own}) for name, own in correct.items()
    )


def ratings():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"condition": np.repeat([1, 2], 60), "case": np.tile(range(60), 2), "truth": [0, 1] * 60})
    return table.assign(score=rng.normal(size=120) + table["truth"])


def test_a_loss_of_the_margin_near_the_ceiling_passes_at_most_one_time_in_forty():
    # A is worse by exactly 0.05. Every likely table of 100 pairs is weighed by its chance.
    shares = [0.942, 0.004, 0.054]
    passes = 0.0
    for only_a in range(4):
        for only_b in range(7):
            counts = [100 - only_a - only_b, only_a, only_b]
            row = api.score(pairs(*counts), measure="pc", margin=0.05).differences.iloc[0]
            passes += stats.multinomial.pmf(counts, 100, shares) * (row.p_a_noninferior < 0.025)
    assert 0.005 < passes < 0.025


def test_two_areas_near_one_on_few_cases_do_not_show_non_inferiority():
    # A's one slip is in the closest pair, which is likely enough on 15 + 15 cases if its true area is 0.95.
    table = pd.DataFrame({"condition": np.repeat(["A", "B"], 30), "case": np.tile(range(30), 2)})
    table = table.assign(truth=(table["case"] >= 15).astype(int), score=table["case"].astype(float))
    table.loc[14, "score"] = 15.5
    row = api.score(table, measure="auc", margin=0.05).differences.iloc[0]
    se = least_se_of_areas(1.0, 0.05, cases=15, readers=1)
    assert row.p_a_noninferior == pytest.approx(stats.t.sf((0.05 - 1 / 225) / se, row.df))
    assert row.p_a_noninferior > 0.05


@pytest.mark.parametrize("measure", ["auc", "sensitivity"])
def test_copies_of_a_patients_case_add_nothing_to_the_test(measure):
    table = ratings().assign(patient=lambda own: own["case"], score=lambda own: own["score"] + 2.5 * own["truth"])
    copies = pd.concat(table.assign(case=table["case"] + 100 * copy) for copy in range(5))
    once, five_times = (
        api.score(own, measure=measure, cutoff=1.5, margin=0.1).differences.iloc[0] for own in (table, copies)
    )
    assert once.p_a_noninferior > 1.5 * stats.t.sf((once.estimate + 0.1) / once.se, once.df)
    assert five_times.p_a_noninferior == pytest.approx(once.p_a_noninferior)


def test_the_usual_test_stands_where_enough_answers_differ():
    table = pairs(60, 15, 12, 13)
    row = api.score(table, measure="pc", margin=0.1).differences.iloc[0]
    a, b = table["correct"].to_numpy().reshape(2, -1)
    assert row.p_a_noninferior == pytest.approx(stats.ttest_1samp(a - b, -0.1, alternative="greater").pvalue)


@pytest.mark.parametrize("cases", [3, 5, 6, 20])
def test_a_difference_on_every_case_has_the_interval_of_its_sign_test(cases):
    row = api.score(pairs(0, cases, 0), measure="pc").differences.iloc[0]
    exact = stats.binomtest(cases, cases)
    assert (row.p, row.low) == pytest.approx((exact.pvalue, 2 * exact.proportion_ci().low - 1))


def test_a_margin_with_nothing_to_test_is_refused():
    with pytest.raises(api.InputError, match="nothing to test"):
        api.score(ratings().query("condition == 1"), margin=0.05)


def test_a_partial_area_takes_no_margin_or_effect_beyond_its_range():
    with pytest.raises(api.InputError, match=r"Its whole range is 0\.2"):
        api.score(ratings(), measure="partial_auc", margin=0.5)
    with pytest.raises(api.InputError, match=r"Its whole range is 0\.2"):
        api.plan(ratings(), measure="partial_auc", effect=0.3)


def test_a_numbered_condition_can_be_the_reference():
    assert api.score(ratings(), measure="auc", reference=1).differences[["a", "b"]].iloc[0].tolist() == ["2", "1"]


def test_a_bias_is_compared_between_conditions_but_has_no_better_side():
    errors = np.random.default_rng(0).normal([[0], [-1]], size=(2, 30))
    table = pairs(30, 0, 0).assign(true_sigma=5.0, present_sigma=5 + errors.ravel())
    assert api.score(table, measure="bias").differences.p[0] == pytest.approx(stats.ttest_rel(*errors).pvalue)
    with pytest.raises(api.InputError, match="nothing to test"):
        api.score(table, measure="bias", margin=0.2)
