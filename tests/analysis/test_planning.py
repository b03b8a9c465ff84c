"""Sample sizes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scored_tables import QUADRATIC, has_note, rated_trials, ratings, trials

from readerlab import api


def test_a_plan_counts_cases_not_patients():
    table = trials(conditions="ab").assign(patient=lambda rows: rows.case)
    doubled = pd.concat([table, table.assign(case=table.case + 100)])
    assert api.plan(doubled, effect=0.1).cases(9) == pytest.approx(2 * api.plan(table, effect=0.1).cases(9), abs=1)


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
    ("pilot", "measure"),
    [
        (trials(cases=9, conditions="ab"), "pc"),
        (trials(conditions="ab").assign(patient=lambda rows: rows.case % 4), "pc"),
        (ratings(0, cases=9), "auc"),
        (ratings(0, cases=4), "icc"),
    ],
)
def test_a_pilot_of_few_cases_is_refused(pilot, measure):
    with pytest.raises(api.InputError, match="too small to size a study"):
        api.plan(pilot, measure=measure, effect=0.1)


def test_a_pilot_of_one_reader_sizes_no_panel():
    plan = api.plan(trials(readers=1, conditions="ab"), effect=0.1)
    assert plan.table.readers.tolist() == [1]
    assert has_note(plan, "one reader", "no larger panel")


def test_one_readers_limits_are_those_of_the_chi_square():
    table = trials(readers=1, cases=20, pc=0.5)
    plan = api.plan(table, effect=0.1, readers=1)
    most_variance = table.correct.var() * 19 / stats.chi2.ppf(0.1, 19)

    def power(cases):
        return stats.ncf.sf(stats.f.ppf(0.95, 1, cases - 1), 1, cases - 1, 0.1**2 * cases / most_variance)

    row = plan.table.iloc[0]
    assert [row.power_low, power(row.cases_high)] == pytest.approx([power(row.cases), 0.8], abs=0.005)


def test_a_smaller_pilot_gives_a_less_certain_size():
    small, large = (api.plan(trials(1, *size, "ab"), effect=0.1, readers=10) for size in ((3, 15), (30, 500)))
    assert small.table.power_low[0] < 0.5 < 0.75 < large.table.power_low[0] < 0.8
    assert small.cases_high(10) is None
    assert large.cases(10) < large.cases_high(10) < 1.2 * large.cases(10)


def test_the_pilots_own_effect_comes_with_its_interval():
    table = pd.concat([trials(1, conditions="a", pc=0.9), trials(2, conditions="b", pc=0.6)])
    difference = api.score(table, measure="pc").differences.iloc[0]
    assert has_note(api.plan(table, readers=5), f"{difference.low:.2g} to {difference.high:.2g}")
    assert not has_note(api.plan(table, readers=5, effect=0.1), "pilot's own")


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


def test_no_plan_is_too_small_for_its_method():
    plan = api.plan(trials(conditions="ab", pc=0.6), effect=0.35, readers=20)
    assert plan.power(20, 10) > 0.8
    assert plan.cases(20) == 20
    assert has_note(plan, "below 20 cases")


def test_a_plan_that_nothing_can_meet_is_one_sentence():
    table = trials(conditions="ab").assign(correct=lambda rows: rows.correct.mask(rows.index < 50, 0))
    plan = api.plan(table, effect=0.01)
    assert api.summary(plan).endswith("readers.")
    assert has_note(plan, "larger effect")
    assert not has_note(plan, "power_low")


def test_a_pilot_with_no_room_for_the_effect_is_said_to_be_too_easy():
    table = trials(conditions="ab", pc=0.97, cases=200)
    room = 1 - table.groupby("condition").correct.mean().min()
    assert has_note(api.plan(table, effect=0.1), f"only {room:.2g}")
    assert not has_note(api.plan(table, effect=0.01), "room")
    assert not has_note(api.plan(table), "room")


@pytest.mark.parametrize("ask", [lambda plan: plan.cases(5), lambda plan: plan.power_low(5, 100)])
def test_one_readers_pilot_answers_no_question_about_a_panel(ask):
    with pytest.raises(api.InputError, match="more than 1 reader"):
        ask(api.plan(trials(readers=1), effect=0.1))


def test_what_cannot_be_planned_says_why():
    counts = pd.DataFrame({"level": [1, 2, 3], "n_correct": [5, 7, 9], "n_trials": 10})
    with pytest.raises(api.InputError, match="can't be sized for thresholds"):
        api.plan(counts, measure="threshold")
    one = pd.DataFrame({"case": range(30), "correct": [1, 1, 0] * 10})
    with pytest.raises(api.InputError, match="the same answers"):
        api.plan(pd.concat([one.assign(condition="a"), one.assign(condition="b")]), effect=0.1)
    with pytest.raises(api.InputError, match="two or more cases"):
        api.plan(one, effect=0.1).power(1, 0)
