"""Sensitivity, specificity, partial areas and binormal fits, against MRMCaov and against brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import ndtr, ndtri
from scored_tables import has_note

from readerlab import api
from readerlab.core.errors import InputError
from support import shared


def rated(absent, present, reader="A", **columns):
    scores = [*absent, *present]
    truth = [0] * len(absent) + [1] * len(present)
    return pd.DataFrame({"reader": reader, "case": range(len(scores)), "truth": truth, "score": scores, **columns})


def panel(seed=0, readers=4, cases=30, conditions="ab", decimals=0):
    rng = np.random.default_rng(seed)
    difficulty = rng.normal(size=2 * cases)
    tables = []
    for condition in conditions:
        for reader in range(readers):
            scores = difficulty + rng.normal(size=2 * cases) + np.repeat([0, 2], cases)
            tables.append(rated(*np.split(scores.round(decimals), 2), reader, condition=condition))
    return pd.concat(tables, ignore_index=True)


def jackknife_se(table, figure):
    values = np.array([figure(table[table.case != case]) for case in table.case.unique()])
    return np.sqrt((len(values) - 1) * values.var())


def roc_points(table):
    thresholds = np.append(np.inf, np.unique(table.score)[::-1])
    return [np.mean(table.score[table.truth == truth].to_numpy()[:, None] >= thresholds, axis=0) for truth in (0, 1)]


def area_up_to(x, y, limit):
    inside = x < limit
    last = np.flatnonzero(inside)[-1]
    height = np.interp(limit, x[last : last + 2], y[last : last + 2])
    return np.trapezoid(np.append(y[inside], height), np.append(x[inside], limit))


@pytest.mark.parametrize(
    ("key", "measure", "options", "tolerance"),
    [
        ("sensitivity", "sensitivity", {"cutoff": 3}, 1e-9),
        ("specificity", "specificity", {"cutoff": 3}, 1e-9),
        ("sensitivity_fixed_readers", "sensitivity", {"cutoff": 3, "fixed_readers": True}, 1e-9),
        ("specificity_fixed_readers", "specificity", {"cutoff": 3, "fixed_readers": True}, 1e-9),
        ("empirical_partial_auc_spec_0.8_1", "partial_auc", {}, 1e-9),
        ("empirical_sens_at_spec_0.9", "sensitivity_at_specificity", {"specificity": 0.9}, 1e-9),
        ("binormal_auc", "binormal_auc", {}, 1e-4),
        ("binormal_partial_auc_spec_0.8_1", "binormal_partial_auc", {}, 1e-4),
    ],
)
def test_van_dyke_agrees_with_mrmcaov(key, measure, options, tolerance):
    expected = json.loads(shared("reference/mrmc/vandyke.binary.expected.json").read_text())[key]
    results = api.score(shared("reference/mrmc/vandyke.csv"), measure=measure, **options)
    for row in expected["per_reader"]:
        value = next(iter(row.values()))
        assert results.get(measure, row["modality"], row["reader"]).estimate == pytest.approx(value, abs=tolerance)
    for condition, row in zip("12", expected["each_modality"], strict=True):
        mean = results.get(measure, condition)
        assert [mean.estimate, mean.se] == pytest.approx([row["Estimate"], row["StdErr"]], abs=tolerance)
    ours, theirs = results.differences.iloc[0], expected["difference"][0]
    columns = {"estimate": "Estimate", "se": "StdErr", "low": "CI_Lower", "high": "CI_Upper", "p": "p-value"}
    assert list(ours[list(columns)]) == pytest.approx([theirs[name] for name in columns.values()], abs=tolerance)
    assert ours.df == pytest.approx(theirs.get("df", np.inf), rel=10 * tolerance)


def test_van_dyke_over_a_range_of_sensitivity_agrees_with_mrmcaov_but_for_its_last_segment():
    """Where a curve reaches a sensitivity of 1 early, MRMCaov skips that point and joins the one before to (1, 1)."""
    reference = json.loads(shared("reference/mrmc/vandyke.binary.expected.json").read_text())
    table = pd.read_csv(shared("reference/mrmc/vandyke.csv"))
    results = api.score(table, measure="partial_auc", sensitivity=0.8)
    for row in reference["empirical_partial_auc_sens_0.8_1"]["per_reader"]:
        x, y = roc_points(table.query(f"reader == {row['reader']} and modality == {row['modality']}"))
        top = np.argmax(y == 1)
        skipped_triangle = (1 - x[top]) * (1 - y[top - 1]) / 2
        ours = results.get("partial_auc", row["modality"], row["reader"]).estimate
        assert ours - skipped_triangle == pytest.approx(next(iter(row.values())), abs=1e-9)


@pytest.mark.parametrize("method", ["jackknife", "delong", "ustat"])
def test_sensitivity_is_the_proportion_correct_of_one_class(method):
    table = panel()
    with_signal = table[table.truth == 1]
    calls = with_signal.assign(score=(with_signal.score >= 1).astype(int))
    as_trials = calls.rename(columns={"score": "correct"}).drop(columns="truth")
    numbers = ["estimate", "se", "df"]
    expected = api.score(as_trials, measure="pc", method=method).results[numbers].to_numpy()
    at_cutoff = api.score(table, measure="sensitivity", cutoff=1, method=method)
    of_calls = api.score(calls, method=method)
    assert at_cutoff.results[numbers].to_numpy() == pytest.approx(expected)
    assert of_calls.results[numbers].to_numpy() == pytest.approx(expected)
    assert set(of_calls.results.measure) == {"sensitivity"}
    assert not has_note(of_calls, "No ")


@pytest.mark.parametrize(("measure", "most"), [("sensitivity", 1), ("specificity", 1), ("partial_auc", 0.2)])
def test_the_interval_of_a_mean_holds_the_values_that_a_score_test_accepts(measure, most):
    results = api.score(panel(), measure=measure, cutoff=1)
    mean = results.get(measure, "a")
    of_readers = np.var([results.get(measure, "a", str(reader)).estimate for reader in range(4)], ddof=1) / 4
    df = mean.se**4 / (of_readers**2 / 3 + (mean.se**2 - of_readers) ** 2 / 29)
    for end in (mean.low, mean.high):
        se_there = mean.se * np.sqrt(end * (most - end) / (mean.estimate * (most - mean.estimate)))
        assert abs(end - mean.estimate) / se_there == pytest.approx(stats.t.ppf(0.975, df))


def test_a_sensitivity_from_continuous_ratings_has_a_steady_standard_error():
    rng = np.random.default_rng(0)
    tables = [rated(rng.normal(size=200), rng.normal(1.5, size=200)) for _ in range(30)]
    measure = "sensitivity_at_specificity"
    errors = np.array([api.score(table, measure=measure, specificity=0.8).get(measure).se for table in tables])
    # Linnet's variance for large samples, from the true curve's height and slope.
    threshold = ndtri(0.8)
    height, slope = ndtr(1.5 - threshold), stats.norm.pdf(threshold - 1.5) / stats.norm.pdf(threshold)
    expected = np.sqrt((height * (1 - height) + slope**2 * 0.8 * 0.2) / 200)
    assert errors.mean() == pytest.approx(expected, rel=0.1)
    assert errors.std() < 0.25 * expected


def test_ratings_need_a_cutoff():
    table = panel()
    assert "sensitivity" not in set(api.score(table).results.measure)
    assert {"sensitivity", "specificity", "auc"} <= set(api.score(table, cutoff="1").results.measure)
    for source, measure in ((table, "specificity"), (table[table.truth == 0], ())):
        with pytest.raises(InputError, match="--cutoff"):
            api.score(source, measure=measure)
    assert has_note(api.score(table, cutoff=50), "one side of the cut-off")


def test_an_algorithm_on_another_scale_gets_no_sensitivity():
    algorithm = rated([0.1, 0.6], [0.4, 0.9], "AI")
    calls = pd.concat([rated([0, 0], [0, 1]), algorithm])
    results = api.score(calls, reference="AI")
    assert set(results.results.query("reader == 'AI'").measure) == {"auc", "dprime"}
    assert has_note(results, "No sensitivity for AI")
    assert api.score(calls, reference="AI", cutoff=0.5).get("sensitivity", reader="AI").estimate == 0.5


@pytest.mark.parametrize("decimals", [0, 3])
@pytest.mark.parametrize("specificity", [0.7, 0.83])
def test_a_partial_area_and_its_jackknife_match_brute_force(decimals, specificity):
    table = panel(1, readers=1, cases=20, conditions="a", decimals=decimals)

    def by_specificity(rows):
        return area_up_to(*roc_points(rows), 1 - specificity) - area_up_to(*roc_points(rows), 0.04)

    def by_sensitivity(rows):
        x, y = roc_points(rows)
        return area_up_to(1 - y[::-1], 1 - x[::-1], 1 - specificity)

    for figure, options in (
        (by_specificity, {"specificity": (specificity, 0.96)}),
        (by_sensitivity, {"sensitivity": specificity}),
    ):
        row = api.score(table, measure="partial_auc", **options).get("partial_auc")
        assert [row.estimate, row.se] == pytest.approx([figure(table), jackknife_se(table, figure)], abs=1e-10)


def test_the_whole_range_gives_the_roc_area():
    results = api.score(panel(), measure="auc,partial_auc", specificity=0).differences
    assert results.se[0] == pytest.approx(results.se[1])
    assert results.estimate[0] == pytest.approx(results.estimate[1])


def test_a_vertical_step_gives_its_highest_sensitivity():
    table = rated(range(10), [7.5, 8.5, 8.6, 20])
    assert api.score(table, measure="sensitivity", specificity=0.9).results.estimate[0] == 0.75
    assert api.score(table, measure="specificity", sensitivity=0.75).results.estimate[0] == pytest.approx(0.9)


def binormal_area_by_search(table):
    counts = pd.crosstab(table.truth, table.score).to_numpy()

    def loss(parameters):
        a, b, first, *log_gaps = parameters
        edges = np.r_[-np.inf, first + np.cumsum([0, *np.exp(log_gaps)]), np.inf]
        chances = np.diff([ndtr(edges), ndtr(abs(b) * edges - a)])
        return -np.sum(counts * np.log(np.maximum(chances, 1e-300)))

    a, b = optimize.minimize(loss, [1, 1, -1] + [-1] * (counts.shape[1] - 2)).x[:2]
    return ndtr(a / np.hypot(1, b))


def test_a_binormal_area_and_its_jackknife_match_a_general_optimiser():
    table = rated([1, 1, 1, 2, 2, 3, 4], [1, 2, 3, 3, 4, 4, 5, 6])
    row = api.score(table, measure="binormal_auc").get("binormal_auc")
    expected = [binormal_area_by_search(table), jackknife_se(table, binormal_area_by_search)]
    assert [row.estimate, row.se] == pytest.approx(expected, abs=1e-4)


def test_a_binormal_fit_recovers_a_curve_from_continuous_ratings():
    deviates = ndtri((np.arange(2000) + 0.5) / 2000)
    table = rated(np.exp(deviates), np.exp(1.5 + 2 * deviates))
    results = api.score(table, measure="binormal_auc,binormal_partial_auc,auc", sensitivity=0.5)
    assert results.get("binormal_auc").estimate == pytest.approx(ndtr(1.5 / 5**0.5), abs=5e-4)
    assert results.get("binormal_auc").se == pytest.approx(results.get("auc").se, rel=0.05)
    partial = stats.norm(1.5, 2).expect(ndtr, ub=1.5)
    assert results.get("binormal_partial_auc").estimate == pytest.approx(partial, abs=5e-4)
    curve = api.curves(table).query("curve == 'binormal_roc'")
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(results.get("binormal_auc").estimate, abs=1e-3)


@pytest.mark.parametrize(
    ("absent", "present", "area"),
    [
        ([1, 1, 2, 2], [2, 3, 3, 3], 1.0),
        ([2, 3, 3, 3], [1, 1, 2, 2], 0.0),
        ([1, 1, 2, 2], [1, 2, 3, 3], 0.75),
        ([1, 1, 2, 3, 1], [2, 2, 3, 3], 0.8),
    ],
)
def test_a_degenerate_reader_gets_the_limiting_curve_and_a_note(absent, present, area):
    table = rated(absent, present)
    results = api.score(table, measure="binormal_auc")
    assert results.get("binormal_auc").estimate == pytest.approx(area)
    assert has_note(results, "A in default", "degenerate")
    curve = api.curves(table).query("curve == 'binormal_roc'")
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(area, abs=1e-6)


def test_every_small_table_has_a_binormal_area_or_a_reason():
    rng = np.random.default_rng(0)
    readers = [rated(rng.integers(0, 5, 4), rng.integers(1, 7, 5), reader) for reader in range(60)]
    results = api.score(pd.concat([*readers, rated([0, 0, 0, 1], [0, 1, 1, 1, 1], "yes/no")]), measure="binormal_auc")
    assert results.results.estimate.between(0, 1).all()
    assert results.results.se.notna().all()
    assert has_note(results, "yes/no", "three different ratings")


@pytest.mark.parametrize("method", ["jackknife", "delong", "ustat"])
def test_fixed_readers_leave_only_the_variance_of_cases(method):
    table = panel(conditions="a")
    mean_calls = (table.score >= 1)[table.truth == 1].groupby(table.case).mean()
    results = api.score(table, measure="sensitivity", cutoff=1, method=method, fixed_readers=True)
    assert results.get("sensitivity").se == pytest.approx(mean_calls.sem())
    assert results.get("sensitivity").variance == f"fixed-{method}"


def test_fixed_readers_have_an_overall_test_and_a_plan():
    table = panel(conditions="abc")
    differences = api.score(table, measure="auc", fixed_readers=True).differences
    assert differences.p_overall[0] == pytest.approx(stats.chi2.sf(2 * differences.f_overall[0], 2))
    plan = api.plan(table, effect=0.05, fixed_readers=True)
    power = ndtr(0.05 / differences.se[0] - 1.96) + ndtr(-0.05 / differences.se[0] - 1.96)
    assert plan.power(4, 60) == pytest.approx(power, abs=1e-3)


def test_a_plan_for_sensitivity_counts_both_classes():
    table = panel()
    both = api.plan(table, measure="sensitivity", cutoff=1, effect=0.1)
    one = api.plan(table[table.truth == 1], cutoff=1, effect=0.1)
    assert both.power(6, 200) == pytest.approx(one.power(6, 100))
    assert has_note(both, "50% enter sensitivity")
    assert not has_note(both, "recur")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"specificity": 90}, "Write 90% as 0.9"),
        ({"specificity": [0.1, 0.2, 0.3]}, "once, or twice"),
        ({"cutoff": "high"}, "must be a number"),
        ({"cutoff": float("nan")}, "must be a number"),
        ({"measure": "sensitivity_at_specificity"}, "needs one --specificity"),
        ({"measure": "partial_auc", "specificity": 1}, "is empty"),
        ({"measure": "partial_auc", "specificity": 0.9, "sensitivity": 0.9}, "not of both"),
        ({"measure": "binormal_auc", "method": "ustat"}, "use --method jackknife"),
        ({"measure": "wafroc"}, "for free-response marks"),
        ({"rating": "birads"}, "there is none here"),
    ],
)
def test_a_faulty_request_says_what_to_do(options, message):
    with pytest.raises(InputError, match=message):
        api.score(panel(), **options)
