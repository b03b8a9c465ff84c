"""Sample sizes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scored_tables import QUADRATIC, rated_trials, ratings, trials

from readerlab import api


def test_a_plan_counts_cases_not_patients():
    table = trials(conditions="ab").assign(patient=lambda rows: rows.case)
    doubled = pd.concat([table, table.assign(case=table.case + 100)])
    assert api.plan(doubled, effect=0.2).cases(9) == pytest.approx(2 * api.plan(table, effect=0.2).cases(9), abs=1)


def test_one_reader_against_chance_has_the_power_of_a_t_test():
    table = trials(readers=1, pc=0.65)
    plan = api.plan(table, readers=np.int64(1), cases=80)
    assert plan.effect == pytest.approx(table.correct.mean() - 0.5)
    shift = plan.effect / table.correct.std() * 80**0.5
    assert plan.table.power_at_80[0] == pytest.approx(stats.ncf.sf(stats.f.ppf(0.95, 1, 79), 1, 79, shift**2))
    assert plan.power(1, plan.cases(1) - 1) < 0.8 <= plan.power(1, plan.cases(1))


def test_a_plan_against_a_model_takes_the_difference_that_score_gives():
    table = pd.concat([trials(cases=30).assign(reader_kind="human"), rated_trials().assign(condition="a")])
    plan = api.plan(table, measure="dprime", compare=["a", "model"])
    assert plan.effect == pytest.approx(abs(api.score(table, measure="dprime").differences.estimate[0]))


def test_a_plan_has_the_power_that_it_promises():
    def study(seed, readers, cases):
        return pd.concat([trials(2 * seed, readers, cases, "a", 0.8), trials(2 * seed + 1, readers, cases, "b", 0.7)])

    cases = api.plan(study(999, 12, 3000), effect=0.1, readers=5).cases(5)
    rejected = sum(api.score(study(seed, 5, cases), measure="pc").differences.p[0] < 0.05 for seed in range(200))
    assert stats.binomtest(rejected, 200, 0.8).pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effect": 5}, "5 points as"),
        ({"measure": "area", "protocol": QUADRATIC}, "with --effect"),
        ({"compare": ["nowhere"]}, "unknown condition"),
        ({"readers": 0}, "at least one reader"),
        ({"cases": 0}, "two or more cases"),
    ],
)
def test_impossible_plans_are_refused(options, message):
    with pytest.raises(api.InputError, match=message):
        api.plan(ratings(0), **options)


def test_the_plot_is_drawn_but_never_over_an_input(tmp_path):
    plan = api.plan(trials(conditions="ab"), effect=0.1, plot=tmp_path / "power.svg")
    assert "power" in (tmp_path / "power.svg").read_text()
    assert plan.summary in plan._repr_html_()
    with pytest.raises(api.InputError, match="is an input"):
        api.plan(tmp_path / "power.svg", plot=tmp_path / "power.svg")
