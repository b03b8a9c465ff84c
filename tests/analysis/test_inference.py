"""Intervals and tests against closed forms, on the designs that no other program covers."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scored_tables import QUADRATIC, has_note, rated_trials, ratings, trials

from readerlab import api
from readerlab.analysis.inference.intervals import holm
from readerlab.analysis.inference.means import with_reader_means
from readerlab.analysis.inference.methods import INTERVAL_METHODS, METHODS, VARIANCE_METHODS

Z = stats.norm.ppf(0.975)


def score_interval(p, trials_worth, critical):
    """Wilson's interval by its definition: the proportions from which p is `critical` of their own errors away."""

    def excess(true):
        return abs(p - true) - critical * np.sqrt(true * (1 - true) / trials_worth)

    return optimize.brentq(excess, 0, p), optimize.brentq(excess, p, 1)


def degenerate_table(seed):
    """A tiny design, with readers who may be perfect, always wrong, constant or missing some of their trials."""
    rng = np.random.default_rng(seed)
    cases = rng.choice([2, 3, 5, 12])
    true_a = rng.normal(2, 0.5, cases)
    frames = []
    for condition in "ab":
        for reader in range(rng.choice([1, 2, 4])):
            kind = "observer" if reader == 1 and seed % 2 else "human"
            frame = rated_trials(rng, cases, str(reader), kind, rng.choice([-9, 0, 1, 3, 9, 9]))
            frame = frame.assign(condition=condition, true_a=true_a, localized=rng.random(cases) < rng.choice([0, 0.7]))
            if rng.random() < 0.3:
                frame = frame.assign(present_a=true_a, absent_a=rng.choice([0, 1]))
            if rng.random() < 0.2:
                frame = frame.assign(present_rating=1.0, absent_rating=1.0)
            if kind == "human" and seed % 3 == 0:
                frame = frame.assign(present_rating=np.nan)
            frames.append(frame[(frame.case == 0) | (rng.random(cases) < rng.choice([1, 1, 0.7]))])
    table = pd.concat(frames).assign(utility=lambda rows: 1 - (rows.present_a - rows.true_a) ** 2)
    if seed % 5 == 0:
        table = table.assign(present_case=table.case // 2, absent_case=100 + table.case % 3)
    return table


@pytest.mark.parametrize("method", METHODS)
def test_an_estimate_lies_in_its_interval(method):
    intervals = 0
    for seed in range(8 if method == "ustat" else 15):
        results = api.score(degenerate_table(seed), protocol=QUADRATIC, method=method, margin=0.1)
        rows = pd.concat([results.results, results.differences])
        assert np.isfinite(rows.estimate).all(), seed
        assert rows.low.isna().equals(rows.se.isna()), seed
        rows = rows.dropna(subset="se")
        assert ((rows.low <= rows.estimate) & (rows.estimate <= rows.high)).all(), seed
        assert np.isfinite(rows.high - rows.low)[rows.measure != "dprime"].all(), seed
        assert set(rows.interval) <= set(INTERVAL_METHODS)
        assert set(rows.variance) <= set(VARIANCE_METHODS)
        assert rows.p.dropna().between(0, 1).all(), seed
        proportions = rows[rows.measure.isin(["pc", "auc", "lroc"])]
        assert (proportions.low < proportions.high).all(), seed
        assert (proportions.high <= 1).all(), seed
        assert (proportions.low >= np.where(proportions.a.isna(), 0, -1)).all(), seed
        intervals += len(rows)
    assert intervals > 100


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("readers", [1, 3])
def test_perfect_readers_get_wilsons_interval(method, readers):
    results = api.score(trials(readers=readers, conditions="ab").assign(correct=1), method=method, margin=0.05)
    wilson = stats.binomtest(50, 50).proportion_ci(method="wilson")
    assert [results.get("pc").low, results.get("pc").high] == pytest.approx([wilson.low, 1])
    row = results.differences.iloc[0]
    unseen = stats.binomtest(0, 50).proportion_ci(method="exact").high
    assert [row.low, row.high, row.p] == pytest.approx([-unseen, unseen, 1])
    assert 0.05 < row.p_a_noninferior < 0.5


def test_one_readers_interval_is_wilsons_and_dprime_follows_it():
    table = trials(readers=1, cases=30)
    results = api.score(table)
    p = table.correct.mean()
    pc, dprime = results.get("pc"), results.get("dprime")
    assert [pc.se, pc.df] == pytest.approx([table.correct.sem(), 29])
    ends = score_interval(p, 29, stats.t.ppf(0.975, 29))
    assert [pc.low, pc.high] == pytest.approx(ends)
    assert [dprime.low, dprime.high] == pytest.approx(2**0.5 * stats.norm.ppf(ends))
    assert dprime.se == pytest.approx(2**0.5 * pc.se / stats.norm.pdf(stats.norm.ppf(p)))
    assert api.score(table, method="ustat").get("dprime").se == pytest.approx(dprime.se)


def test_an_area_near_one_has_the_degrees_of_freedom_of_its_few_errors():
    present = np.append(np.full(39, 50.0), 19.5)
    area = api.rating_area(present, np.arange(40), method="delong")
    right = present[:, None] > np.arange(40)
    components = np.concatenate([right.mean(axis=1), right.mean(axis=0)]) - right.mean()
    df = 2 * np.sum(components**2) ** 2 / np.sum(components**4)
    assert df < 3
    trials_worth = area.estimate * (1 - area.estimate) / area.se**2
    assert [area.low, area.high] == pytest.approx(score_interval(area.estimate, trials_worth, stats.t.ppf(0.975, df)))


def test_a_mean_dprime_has_a_t_interval_that_widens_if_a_reader_is_perfect():
    table = trials(cases=12, pc=0.7)
    row = api.score(table).get("dprime")
    assert [row.low, row.high] == pytest.approx(stats.t.interval(0.95, row.df, row.estimate, row.se))

    table.loc[table.reader < 3, "correct"] = 1
    results = api.score(table)
    pc, row = results.get("pc"), results.get("dprime")
    ends = score_interval(pc.estimate, pc.estimate * (1 - pc.estimate) / pc.se**2, stats.t.ppf(0.975, pc.df))
    both = [*(2**0.5 * stats.norm.ppf(ends)), *stats.t.interval(0.95, row.df, row.estimate, row.se)]
    assert [row.low, row.high] == pytest.approx([min(both), max(both)])


def test_a_costs_interval_leans_towards_its_long_tail():
    """An end is at the offset d for which d² = t² se² + c² slope d, with c = t on the long side and z on the short."""
    costs = np.random.default_rng(0).exponential(1, 60)
    table = trials(readers=1, cases=60).assign(correct=1, true_a=9.0, present_a=9 + costs**0.5, absent_a=1.0)
    row = api.score(table, protocol=QUADRATIC, measure="area").get("area")
    influences = (costs - costs.mean()) / np.sqrt(60 * 59)
    variance = np.sum(influences**2)
    t = stats.t.ppf(0.975, 1 / (1 / 59 + np.sum(influences**4) / (2 * variance**2)))
    slope = np.sum(influences**3) / variance
    low = np.roots([1, -(Z**2) * slope, -(t**2) * variance]).min()
    high = np.roots([1, -(t**2) * slope, -(t**2) * variance]).max()
    assert [row.low, row.high] == pytest.approx([costs.mean() + low, costs.mean() + high])
    assert row.high - row.estimate > 1.2 * (row.estimate - row.low)


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.6])
    assert holm([0.7, 0.8]) == pytest.approx([1, 1])


def test_repeats_and_named_images_are_not_new_cases():
    table = trials()
    once = api.score(table).get("pc")
    twice = api.score(pd.concat([table.assign(repeat=1), table.assign(repeat=2)])).get("pc")
    named = api.score(table.assign(present_case=table.case, absent_case=table.case + 100)).get("pc")
    assert [twice.se, twice.df, named.se, named.df] == pytest.approx([once.se, once.df] * 2)


def test_reused_images_are_clustered_both_ways_and_cost_degrees_of_freedom():
    rng = np.random.default_rng(0)
    present, absent = np.divmod(np.arange(120), 12)
    leads = rng.normal(1, 1, 10)[present] - rng.normal(0, 1, 12)[absent] + rng.normal(0, 0.7, (4, 120))
    correct = (leads > 0).astype(float)
    table = trials(cases=120).assign(correct=correct.ravel(), present_case=np.tile(present, 4))
    table["absent_case"] = 100 + np.tile(absent, 4)
    results = api.score(table, measure="pc", method="delong")

    deviations = correct - correct.mean(axis=1, keepdims=True)
    share_an_image = (present[:, None] == present) | (absent[:, None] == absent)
    covariances = deviations @ share_an_image @ deviations.T / (120 * 119)
    assert results.get("pc", reader="0").se ** 2 == pytest.approx(covariances[0, 0])
    between = correct.mean(axis=1).var(ddof=1) / 4
    shared = covariances[~np.eye(4, dtype=bool)].mean()
    df = (between + shared) ** 2 / (between**2 / 3 + shared**2 / 9)
    assert [results.get("pc").se ** 2, results.get("pc").df] == pytest.approx([between + shared, df])


def test_a_patients_cases_are_left_out_together():
    table = trials(readers=1, cases=20).assign(patient=np.repeat(range(6), [1, 2, 3, 4, 5, 5]))
    left_out = np.array([table.correct[table.patient != patient].mean() for patient in range(6)])
    row = api.score(table).get("pc")
    assert [row.se**2, row.df] == pytest.approx([5 * np.mean((left_out - table.correct.mean()) ** 2), 5])
    with pytest.raises(api.InputError, match="use the jackknife"):
        api.score(ratings(0).assign(patient=lambda rows: rows.case // 2), method="ustat")


def test_conditions_with_no_reader_or_case_in_common():
    a, b = trials(1), trials(2, readers=3, cases=40, conditions="b")
    results = api.score(pd.concat([a, b.assign(reader=b.reader + 10, case=b.case + 100)]), measure="pc")
    alone = [api.score(table).get("pc").se for table in (a, b)]
    assert results.differences.se[0] == pytest.approx(np.hypot(*alone))
    assert [results.get("pc", condition).se for condition in "ab"] == pytest.approx(alone)


def test_readers_with_their_own_cases_get_welchs_test():
    table = trials(3, readers=7, conditions="a").assign(case=lambda rows: rows.case + 100 * rows.reader)
    table["condition"] = np.where(table.reader < 4, "a", "b")
    means = table.groupby("reader").correct.mean()
    welch = stats.ttest_ind(means[:4], means[4:], equal_var=False)
    row = api.score(table, measure="pc").differences.iloc[0]
    assert [row.df, row.p] == pytest.approx([welch.df, welch.pvalue])


def test_readers_of_both_conditions_are_paired_and_the_others_are_not():
    table = trials(4, readers=5, conditions="ab").query("condition == 'a' or reader < 3")
    table = table.assign(case=table.case + 100 * table.reader + 1000 * (table.condition == "b"))
    a, b = (table[table.condition == name].groupby("reader").correct.mean() for name in "ab")
    paired, unpaired = 3 * (a[:3] / 5 - b / 3).var(), 2 * a.var() / 25
    row = api.score(table, measure="pc").differences.iloc[0]
    df = (paired + unpaired) ** 2 / (paired**2 / 2 + unpaired**2 / 4)
    assert [row.se**2, row.df] == pytest.approx([paired + unpaired, df])


def test_adjusted_p_values_non_inferiority_and_a_reference():
    table = trials(5, conditions="abc")
    table.loc[(table.condition == "c") & (table.case < 25), "correct"] = 1
    rows = api.score(table, measure="pc", margin=0.1).differences
    assert rows.p_adjusted.tolist() == pytest.approx(holm(rows.p.tolist()))
    assert rows.p_a_noninferior.tolist() == pytest.approx(stats.t.sf((rows.estimate + 0.1) / rows.se, rows.df))
    assert rows.p_b_noninferior.tolist() == pytest.approx(stats.t.sf((0.1 - rows.estimate) / rows.se, rows.df))
    against_c = api.score(table, measure="pc", reference="c").differences
    assert (against_c.a + against_c.b).tolist() == ["ac", "bc"]
    many = api.score(trials(readers=2, cases=8, conditions="abcdefghijklm"), measure="pc").differences
    assert many.b.tolist() == ["a"] * 12
    assert "p_overall" not in many


def test_where_every_case_differs_the_p_value_is_the_sign_tests():
    table = trials(readers=1, cases=6, conditions="ab").assign(correct=[1] * 6 + [0] * 6)
    row = api.score(table, measure="pc").differences.iloc[0]
    assert [row.p, row.high] == pytest.approx([stats.binomtest(6, 6).pvalue, 1])


def test_a_few_lucky_trials_are_not_a_significant_difference():
    table = trials(conditions="ab", cases=100).query("condition == 'a' or case < 3")
    table.loc[table.condition == "b", "correct"] = 1
    row = api.score(table, measure="pc").differences.iloc[0]
    assert row.se == pytest.approx((1 - stats.binomtest(3, 3).proportion_ci(method="wilson").low) / Z)
    assert row.p > 0.2


def test_readers_who_copy_a_models_choices_do_not_differ_from_it():
    model = rated_trials(cases=40)
    copies = model[model.case < 30].drop(columns=["present_rating", "absent_rating"]).assign(reader_kind="human")
    results = api.score(pd.concat([copies.assign(reader="A"), copies.assign(reader="B"), model]), protocol=QUADRATIC)
    differences = results.differences.set_index("measure").estimate
    assert differences[["pc", "dprime", "penalty", "area", "common_area"]].tolist() == pytest.approx([0] * 5)
    assert results.get("area", reader="model").estimate != pytest.approx(results.get("area").estimate)
    assert has_note(results, "pairs that they were shown")


def test_a_model_is_compared_on_the_rated_cases_that_readers_read():
    model = ratings(0, readers=1, cases=20).assign(reader="model", reader_kind="observer")
    reader = model[model.case < 25].assign(reader="A", reader_kind="human")
    assert api.score(pd.concat([reader, model]), measure="auc").differences.estimate[0] == pytest.approx(0)


def fitted(measure, values, **columns):
    rows = []
    for reader, value in enumerate(values):
        numbers = {"estimate": value, "peak": value, "low": value, "high": value}
        rows.append({"measure": measure, "condition": "a", "reader": str(reader)} | numbers | columns)
    return rows


def test_fitted_values_are_averaged_with_students_interval_over_those_who_count():
    values = [4.0, 5.0, 7.0]
    others = fitted("threshold", [50.0], kind="observer") + fitted("threshold", [60.0], in_mean=False)
    notes = []
    mean = with_reader_means(fitted("threshold", [*values, np.nan]) + others, notes)[0]
    assert [mean["estimate"], mean["se"], mean["readers"]] == pytest.approx([np.mean(values), stats.sem(values), 3])
    assert [mean["low"], mean["high"]] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert len(notes) == 2
    accuracy = with_reader_means(fitted("heldout_accuracy", [0.2, 0.9]), [])[0]
    assert [accuracy["low"], accuracy["high"]] == [0, 1]


def test_double_pass_noise_is_averaged_as_the_external_share_of_the_variance():
    shares = np.array([0.5, 0.45, 0.6, 0.55])
    mean = with_reader_means(fitted("double_pass_noise", np.sqrt(1 / shares - 1)), [])[0]
    low, high = stats.ttest_1samp(shares, 0).confidence_interval()
    wanted = np.sqrt(1 / np.array([shares.mean(), high, low]) - 1)
    assert [mean["estimate"], mean["low"], mean["high"]] == pytest.approx(wanted)
    assert mean["se"] == pytest.approx(stats.sem(shares) / (2 * wanted[0] * shares.mean() ** 2), rel=1e-4)


def test_a_mean_rate_is_no_surer_than_the_readers_own_rates():
    at_zero = fitted("lapse", [0.0] * 4, low=0.0, high=0.1)
    mean = with_reader_means(at_zero, [])[0]
    assert [mean["low"], mean["high"]] == pytest.approx([0, 0.1 / np.sqrt(4)])
    alike = with_reader_means(fitted("stray", [0.2] * 4, low=0.1, high=0.4), [])[0]
    assert [alike["low"], alike["high"]] == pytest.approx([0.15, 0.3])
    open_ended = with_reader_means(fitted("double_pass_noise", [1.0] * 4, low=np.nan, high=2.0), [])[0]
    assert [open_ended["low"], open_ended["high"]] == pytest.approx(np.sqrt(1 / np.array([0.75, 0.35]) - 1))


def test_readers_who_never_lapsed_may_still_have_a_lapse_rate():
    counts = pd.DataFrame({"level": range(5), "n_correct": [10, 12, 16, 20, 20], "n_trials": 20})
    results = api.score(pd.concat(counts.assign(reader=name) for name in "ABCD"))
    assert results.get("lapse").high == pytest.approx(results.get("lapse", reader="A").high / 2)


def test_readers_who_agree_by_chance_are_no_surer_than_their_cases_allow():
    correct = np.array([[1] * 10 + [0] * 10, [1] * 6 + [0] * 10 + [1] * 4, [0] * 9 + [1] * 11])
    table = pd.DataFrame({"reader": np.repeat(range(3), 20), "case": [*range(20)] * 3, "correct": correct.ravel()})
    mean = api.score(table, measure="pc").get("pc")
    assert mean.se == pytest.approx(stats.sem(correct.mean(axis=1)))
    assert [mean.low, mean.high] == pytest.approx(stats.ttest_1samp(correct.mean(axis=0), 0).confidence_interval())
    assert mean.interval == "t-cases"


def test_two_readers_in_both_conditions_get_the_paired_t_test():
    table = trials(1, readers=2, conditions="ab").assign(case=lambda rows: rows.case + 100 * rows.reader)
    means = table.groupby(["condition", "reader"]).correct.mean()
    row = api.score(table, measure="pc").differences.iloc[0]
    assert [row.df, row.p] == pytest.approx([1, stats.ttest_rel(means["a"], means["b"]).pvalue])
    assert api.score(table, measure="pc").get("pc").se == pytest.approx(means["a"].sem())


def test_conditions_that_share_some_cases_are_jackknifed_as_one_study():
    a = trials(0, cases=20, pc=0.6)
    b = trials(2, cases=20, conditions="b").assign(case=lambda rows: rows.case + 10)
    scores = a.correct.to_numpy(float).reshape(4, 20)
    covariance = np.cov(scores)[~np.eye(4, dtype=bool)].mean() / 19 * (29 / 30)
    assert covariance > 0
    row = api.score(pd.concat([a, b]), measure="pc").get("pc", "a")
    assert row.se**2 == pytest.approx(scores.mean(axis=1).var(ddof=1) / 4 + covariance)


def test_wilsons_interval_follows_the_scale_of_the_scores():
    present, absent = np.arange(20) + 3.5, np.arange(20)
    area = api.rating_area(present, absent)
    assert list(api.rating_area(present, absent, utility=3)) == pytest.approx(3 * np.array(area))
    negative = api.rating_area(present, absent, utility=-2)
    assert [negative.low, negative.high] == pytest.approx([-2 * area.high, -2 * area.low])


def test_ustat_gives_the_dprime_of_the_pooled_proportion():
    results = api.score(trials(conditions="ab"), method="ustat")
    a, b = (2**0.5 * stats.norm.ppf(results.get("pc", name).estimate) for name in "ab")
    difference = results.differences.set_index("measure").estimate["dprime"]
    assert [results.get("dprime").estimate, difference] == pytest.approx([a, a - b])


def test_imrmc_takes_the_normal_distribution_past_50_degrees_of_freedom():
    row = api.score(trials(readers=1, cases=80, conditions="ab"), measure="pc", method="ustat").differences.iloc[0]
    assert row.high - row.estimate == pytest.approx(Z * row.se)


def test_a_perfect_score_gives_only_a_lower_limit_on_dprime():
    results = api.score(trials(cases=50).assign(correct=1))
    for reader in (None, "0"):
        row = results.get("dprime", reader=reader)
        wilson = stats.binomtest(50, 50).proportion_ci(method="wilson")
        assert [row.low, row.high] == pytest.approx([2**0.5 * stats.norm.ppf(wilson.low), np.inf])


def test_a_capped_dprime_is_never_found_lower_than_another():
    few = trials(readers=1, cases=10, conditions=("few",)).assign(correct=1)
    many = trials(readers=1, cases=5000, conditions=("many",)).assign(correct=lambda rows: rows.case >= 5)
    row = api.score(pd.concat([few, many]), measure="dprime", margin=3).differences.iloc[0]
    assert row.estimate < -2
    assert [row.high, row.p, row.p_b_noninferior] == [np.inf, 1, 1]


def with_repeats(readers):
    table = trials(readers=readers, cases=20, pc=0.85).assign(repeat=0)
    return pd.concat([table, table[table.case < 2].assign(repeat=1, correct=0)])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("table", [with_repeats(1), with_repeats(4), rated_trials(cases=12, dprime=2.0)])
def test_all_or_nothing_costs_have_the_proportions_interval(table, method):
    proportion = "auc" if "present_rating" in table else "pc"
    table = table.drop(columns=["true_a", "present_a", "absent_a"], errors="ignore")
    rows = api.score(table, measure=[proportion, "common_area"], method=method).results
    right, cost = rows[rows.measure == proportion], rows[rows.measure == "common_area"]
    assert cost[["low", "high"]].to_numpy() == pytest.approx(1 - right[["high", "low"]].to_numpy())


def test_nearly_all_or_nothing_costs_have_nearly_that_interval():
    table = with_repeats(1).assign(true_a=lambda rows: 1 - rows.case / 1000, present_a=1.0, absent_a=1.0)
    costs = {"kind": "expression", "false_negative": "true_a", "false_positive": 1, "true_positive": 0}
    results = api.score(table, protocol={"task": {"estimate": ["a"]}, "costs": costs})
    pc, cost = results.get("pc"), results.get("common_area")
    assert cost.interval == "skew"
    assert [cost.low, cost.high] == pytest.approx([1 - pc.high, 1 - pc.low], abs=0.01)


def beside_a_perfect_condition(cases_of_perfect):
    perfect = trials(cases=cases_of_perfect, conditions="a").assign(correct=1)
    return pd.concat([perfect, trials(cases=300, conditions="b", pc=0.99)])


@pytest.mark.parametrize("reference", ["a", "b"])
def test_a_perfect_condition_on_the_same_cases_differs_as_the_other_falls_short(reference):
    results = api.score(beside_a_perfect_condition(300), measure="pc", reference=reference)
    other, row = results.get("pc", "b"), results.differences.iloc[0]
    assert row.p == pytest.approx(2 * stats.t.sf((1 - other.estimate) / other.se, other.df))
    near, far = sorted([abs(row.low), abs(row.high)])
    assert near == pytest.approx(abs(1 - other.estimate - stats.t.ppf(0.975, other.df) * other.se))
    assert far >= 1 - other.low - 1e-12


def test_one_error_in_a_perfect_condition_does_not_make_it_better():
    table = trials(cases=60, conditions="ab", pc=0.93).assign(
        correct=lambda rows: rows.correct.mask(rows.condition == "a", 1)
    )
    perfect = api.score(table, measure="pc").differences.p[0]
    table.loc[0, "correct"] = 0
    assert perfect < 0.05
    assert perfect < api.score(table, measure="pc").differences.p[0]


def test_a_margin_at_the_end_of_a_widened_interval_is_just_significant():
    table = pd.concat([trials(readers=1, conditions="a").assign(correct=1), trials(readers=1, conditions="b", pc=0.9)])
    row = api.score(table, measure="pc").differences.iloc[0]
    assert row.interval == "t-and-other"
    assert api.score(table, measure="pc", margin=row.high).differences.p_b_noninferior[0] == pytest.approx(0.025)


def test_a_perfect_score_on_fewer_cases_keeps_the_doubt_of_its_own_interval():
    row = api.score(beside_a_perfect_condition(10), measure="pc").differences.iloc[0]
    wilson = stats.binomtest(10, 10).proportion_ci(method="wilson")
    assert row.estimate - row.low == pytest.approx(1 - wilson.low, rel=1e-3)


def test_one_tie_is_no_perfect_score():
    table = pd.DataFrame({"case": range(6), "truth": [0, 0, 0, 1, 1, 1], "score": [1, 1, 3, 3, 4, 5]})
    row = api.score(table.assign(reader="A")).get("dprime")
    assert row.estimate == pytest.approx(2**0.5 * stats.norm.ppf(8.5 / 9))
    assert np.isfinite(row.high)


def test_one_right_answer_gives_no_dprime():
    results = api.score(trials(readers=1, cases=1).assign(correct=1))
    assert "dprime" not in set(results.results.measure)
    assert has_note(results, "more than one pair")


@pytest.mark.parametrize("seed", range(5))
def test_a_perfect_models_penalty_is_exactly_zero(seed):
    table = pd.concat([rated_trials(seed + 9 * number, dprime=20).assign(condition=number) for number in range(2)])
    results = api.score(table, protocol=QUADRATIC, measure="penalty")
    assert list(results.results.estimate) == [0, 0]
    assert (results.results.high > 0).all()
    assert results.differences.p[0] == 1


def test_estimates_that_never_erred_have_no_interval():
    table = rated_trials().assign(present_a=lambda rows: rows.true_a)
    row = api.score(table, measure="rmse_a").get("rmse_a", reader="model")
    assert row.estimate == 0
    assert np.isnan([row.low, row.high]).all()


def test_one_readers_rms_error_has_an_interval_that_holds_on_ten_cases():
    readers, cases = np.indices((600, 10)).reshape(2, -1)
    errors = np.random.default_rng(0).normal(size=len(cases))
    table = pd.DataFrame({"reader": readers, "case": cases + 10 * readers, "correct": 1, "true_sigma": 9.0})
    rows = api.score(table.assign(present_sigma=9 + errors), measure="rmse").results.dropna(subset="reader")
    assert 0.93 < ((rows["low"] < 1) & (rows["high"] > 1)).mean() < 0.97
