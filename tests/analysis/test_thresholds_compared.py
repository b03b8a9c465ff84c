"""Thresholds averaged over readers, compared between conditions, and put into words."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from readerlab import api

LEVELS = np.arange(8.0)


def counts(thresholds, trials=200):
    """`thresholds` maps each condition to each reader's true one."""
    rng = np.random.default_rng(0)
    tables = []
    for condition, own in thresholds.items():
        for reader, threshold in enumerate(own):
            right = rng.binomial(trials, 0.5 + 0.5 * stats.norm.cdf(LEVELS, threshold, 1.2))
            who = {"condition": condition, "reader": f"r{reader}"}
            tables.append(pd.DataFrame(who | {"level": LEVELS, "n_correct": right, "n_trials": trials}))
    return pd.concat(tables, ignore_index=True)


def trials_of(reader, seed):
    levels = LEVELS.repeat(100)
    correct = np.random.default_rng(seed).random(len(levels)) < 0.5 + 0.5 * stats.norm.cdf(levels, 3.5, 1.2)
    return pd.DataFrame({"reader": reader, "case": range(len(levels)), "level": levels, "correct": 1 * correct})


def own_thresholds(results, condition, readers):
    return [results.get("threshold", condition, f"r{reader}").estimate for reader in range(readers)]


def test_counts_are_compared_by_a_paired_t_test():
    results = api.score(counts({"fbp": [4.0, 4.4, 4.8], "dl": [2.8, 3.3, 3.4]}), reference="fbp")
    expected = stats.ttest_rel(own_thresholds(results, "dl", 3), own_thresholds(results, "fbp", 3))
    (row,) = results.differences.itertuples()
    assert (row.a, row.b) == ("dl", "fbp")
    assert (row.p, row.low, row.high) == pytest.approx((expected.pvalue, *expected.confidence_interval()))
    assert api.summary(results).startswith("For the 3 readers, by threshold, dl was better than fbp")


def test_one_readers_difference_has_the_errors_of_both_fits():
    results = api.score(counts({"a": [3.0], "b": [4.0]}), threshold_at=0.8)
    errors = [results.get("threshold_80", name).se for name in "ab"]
    assert results.differences.set_index("measure").se["threshold_80"] == pytest.approx(np.hypot(*errors))
    assert "by threshold at 80%" in api.summary(results).splitlines()[0]


def test_readers_who_answer_the_same_images_alike_are_worth_no_more_than_one():
    first, second = trials_of("A", 0), trials_of("B", 0)
    second.loc[400, "correct"] ^= 1
    results = api.score(pd.concat([first, second]), measure="threshold")
    assert results.get("threshold").se == pytest.approx(results.get("threshold", reader="A").se, rel=0.05)
    apart = api.score(pd.concat([first, second.assign(case=second["case"] + 1000)]), measure="threshold")
    mean, errors = apart.get("threshold"), [apart.get("threshold", reader=name).se for name in "AB"]
    assert mean.high - mean.estimate == pytest.approx(stats.norm.ppf(0.975) * np.hypot(*errors) / 2)


def test_readers_who_differ_have_students_interval_for_their_mean():
    results = api.score(counts({"a": [2.5, 3.5, 4.5]}))
    assert results.get("threshold").se == pytest.approx(stats.sem(own_thresholds(results, "a", 3)))


def test_one_threshold_beyond_the_levels_is_given_as_a_limit():
    row = api.score(counts({"a": [3.0, 12.0]})).get("threshold", reader="r1")
    assert np.isnan(row.estimate)
    assert (row.low, row.high) == (pytest.approx(LEVELS[-1], abs=1), np.inf)


def test_a_difference_from_a_limit_keeps_the_limits_doubt():
    results = api.score(counts({"hard": [7.4, 7.5, 7.6], "low": [3.0, 3.0, 3.0]}, trials=30))
    hard, low = (results.get("threshold", name) for name in ("hard", "low"))
    assert hard.high == np.inf
    assert results.differences.low[0] <= hard.low - low.estimate


def test_a_trials_share_of_the_error_is_how_far_it_moves_the_threshold():
    right = np.round(2000 * (0.5 + 0.5 * stats.norm.cdf(LEVELS, 3.5, 1.2)))
    fit = api.fit_psychometric(LEVELS, right, 2000)
    middle = np.arange(2, 6)
    moved = [
        api.fit_psychometric(LEVELS, right + 20 * (level == LEVELS), 2000).estimates["threshold"] for level in middle
    ]
    moves = np.array(moved) - fit.estimates["threshold"]
    shares = fit.error_shares(fit.estimates["threshold"], LEVELS, 2000 * fit.predict(LEVELS) + 20, np.full(8, 2000))
    assert shares[middle] / np.linalg.norm(shares[middle]) == pytest.approx(moves / np.linalg.norm(moves), abs=0.1)


@pytest.mark.parametrize(("threshold", "advice"), [(12.0, "above the levels tried"), (-4.0, "below the levels tried")])
def test_a_blank_threshold_says_which_way_to_move_the_levels(threshold, advice):
    results = api.score(counts({"a": [threshold]}))
    assert api.summary(results).startswith(f"For the reader, the threshold was {advice.split()[0]} ")
    assert np.isnan(results.get("threshold").estimate)
    assert any(advice in note for note in results.notes)


def test_counts_take_every_name_that_they_print_and_refuse_other_comparisons():
    table = counts({"a": [3.0], "b": [4.0]})
    for name in ("all", "width"):
        assert api.score(table, measure=name).get("width").estimate == pytest.approx(1.2 * 3.29, rel=0.3)
    with pytest.raises(api.InputError, match="take no --compare"):
        api.score(table, margin=0.5)
    with pytest.raises(api.InputError, match="condition 'c'"):
        api.score(table, reference="c")


def test_readers_beyond_the_levels_still_count_against_their_condition():
    results = api.score(counts({"fbp": [4.0, 4.1, 4.2, 4.3], "dl": [2.0, 2.1, 12.0, 12.0]}), reference="fbp")
    at_limits = [*own_thresholds(results, "dl", 2), LEVELS[-1], LEVELS[-1]]
    mean = results.get("threshold", "dl")
    assert [mean.estimate, mean.high] == pytest.approx([np.mean(at_limits), np.inf])
    expected = stats.ttest_rel(at_limits, own_thresholds(results, "fbp", 4))
    (row,) = results.differences.itertuples()
    assert (row.p, row.low, row.high) == pytest.approx((expected.pvalue, expected.confidence_interval().low, np.inf))


def test_a_condition_cannot_win_while_one_of_its_readers_may_be_any_amount_worse():
    results = api.score(counts({"fbp": [6.0] * 8, "dl": [2.0] * 7 + [12.0]}), reference="fbp")
    (row,) = results.differences.itertuples()
    assert row.estimate < -3
    assert (row.p, row.high) == (1, np.inf)


def test_a_reader_beyond_the_levels_in_both_conditions_is_left_out_of_their_difference():
    results = api.score(counts({"fbp": [4.0, 4.4, 4.8, 12.0], "dl": [2.8, 3.3, 3.4, 12.0]}), reference="fbp")
    expected = stats.ttest_rel(own_thresholds(results, "dl", 3), own_thresholds(results, "fbp", 3))
    assert results.differences.p[0] == pytest.approx(expected.pvalue)
    assert api.summary(results).startswith("For 3 of the 4 readers")
    assert any("1 reader in dl − fbp" in note for note in results.notes)


def test_the_one_reader_who_is_left_does_not_speak_for_the_panel():
    results = api.score(counts({"a": [3.0, 12.0, 12.0], "b": [6.0, 12.0, 12.0]}))
    assert results.differences[["p", "low", "high"]].isna().all(axis=None)
    assert "too few to test" in " ".join(api.summary(results).split())


def test_a_condition_in_which_every_reader_is_out_of_range_is_still_compared(tmp_path):
    table = counts({"a": [3.0, 3.3, 3.7], "b": [12.0] * 3})
    results = api.score(table)
    expected = stats.ttest_1samp(own_thresholds(results, "a", 3), LEVELS[-1])
    (row,) = results.differences.itertuples()
    assert (row.low, row.p) == pytest.approx((-np.inf, expected.pvalue))
    assert api.summary(results).startswith("For the 3 readers, by threshold, a was better than b, by at least")
    assert "by at least" in api.report(table, out=tmp_path / "report.html").read_text("utf-8")


def test_no_condition_is_called_best_beside_one_that_is_below_the_levels():
    results = api.score(counts({"a": [-4.0] * 3, "b": [3.0, 3.2, 3.4], "c": [5.0, 5.1, 5.3]}))
    assert "can't be ranked: the data give only a limit for a" in " ".join(api.summary(results).split())


def test_a_threshold_just_past_the_levels_is_not_taken_as_certain():
    rejected = []
    for seed in range(60):
        right = np.random.default_rng(seed).binomial(100, 0.5 + 0.5 * stats.norm.cdf(LEVELS, 6.8, 1.2), (2, 8))
        rows = {"condition": np.repeat(["a", "b"], 8), "level": np.tile(LEVELS, 2), "n_correct": right.ravel()}
        rejected += list(api.score(pd.DataFrame(rows).assign(n_trials=100)).differences["p"] < 0.05)
    assert np.mean(rejected) < 0.1


def test_a_reference_readers_threshold_is_compared_with_the_mean():
    results = api.score(counts({"a": [5.0, 3.0, 3.3, 3.7]}), reference="r0")
    own, *others = own_thresholds(results, "a", 4)
    (row,) = results.differences.itertuples()
    assert (row.b, row.estimate) == ("r0", pytest.approx(np.mean(others) - own))


def test_the_mean_width_is_no_surer_than_the_readers_own():
    one = counts({"a": [3.5]}, trials=10)
    results = api.score(pd.concat([one, one.assign(reader="r1")]))
    mean, own = results.get("width"), results.get("width", reader="r0")
    assert mean.high - mean.estimate == pytest.approx((own.high - own.estimate) / np.sqrt(2))


def test_a_proportion_above_the_ceiling_is_blamed_on_lapses():
    table = counts({"a": [2.0]}, trials=2000)
    results = api.score(table.assign(n_correct=(0.95 * table.n_correct).round()), threshold_at=0.97)
    assert any("lapses keep" in note for note in results.notes)


def test_a_report_shows_open_ended_means(tmp_path):
    table = counts({"fbp": [4.0, 4.1, 4.2], "dl": [2.0, 2.1, 12.0]})
    page = api.report(table, out=tmp_path / "report.html").read_text("utf-8")
    assert "above" in page
    assert "nearest level tried" in page
