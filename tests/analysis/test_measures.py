"""Measures and their errors against brute force, and the edge cases that other programs get wrong."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from readerlab import api
from readerlab.analysis.measures.detectability import dprime_from_pc
from readerlab.analysis.measures.psychometric import psychometric
from support import expected, shared

QUADRATIC = {"task": {"estimate": ["a"]}, "costs": {"kind": "quadratic", "c01": 2, "x_max": 30}}


def ratings(seed, readers=3, cases=7):
    """Few distinct ratings, so that there are many ties."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(itertools.product(range(readers), range(2 * cases)), columns=["reader", "case"])
    table["truth"] = table.case % 2
    table["true_a"] = np.where(table.truth, rng.normal(2, 1, 2 * cases)[table.case], np.nan)
    return table.assign(score=rng.integers(0, 4, len(table)) + table.truth, estimate_a=rng.normal(2, 1, len(table)))


def pair_scores(own, measure):
    """(present, absent): what each pair would score as a 2AFC trial."""
    present, absent = (own[own.truth == truth] for truth in (1, 0))
    wrong = (1 - np.sign(np.subtract.outer(present.score.to_numpy(), absent.score.to_numpy()))) / 2
    hit, alpha = ((present.estimate_a - present.true_a) ** 2).to_numpy()[:, None], absent.estimate_a.to_numpy() ** 2
    penalty = wrong * alpha * (2 * present.true_a.to_numpy()[:, None] ** 2 - hit)
    return {"auc": 1 - wrong, "penalty": penalty, "area": penalty + alpha * hit, "common_area": penalty + 30 * hit}[
        measure
    ]


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(["auc", "penalty", "area", "common_area"]))
def test_sorting_gives_what_all_pairs_give(seed, measure):
    table = ratings(seed)
    own = table[table.reader == 0]
    left_out = np.array([pair_scores(own[own.case != case], measure).mean() for case in own.case])
    row = api.score(table, protocol=QUADRATIC, measure=measure).get(measure, reader="0")
    assert [row.estimate, row.se**2] == pytest.approx([pair_scores(own, measure).mean(), 13 * left_out.var()])

    scores = np.array([pair_scores(own, measure) for _, own in table.groupby("reader")])
    apart = [1 - np.eye(count) for count in scores.shape]
    unrelated = np.einsum("rij,skl,rs,ik,jl", scores, scores, *apart, optimize=True) / np.prod(
        [each.sum() for each in apart]
    )
    se, variance = (
        api.score(table, protocol=QUADRATIC, measure=measure, method="ustat").get(measure).se,
        scores.mean() ** 2 - unrelated,
    )
    assert np.isnan(se) if variance < 0 else se**2 == pytest.approx(variance)


def test_the_area_is_the_area_under_the_curve_and_the_risk_its_best_point():
    table = ratings(1, readers=1, cases=40)
    results, curves = api.score(table, protocol=QUADRATIC, prevalence=0.3), api.curves(table, protocol=QUADRATIC)
    for curve, measure in (("rb_eroc", "area"), ("roc", "auc")):
        points = curves[curves.curve == curve]
        assert np.trapezoid(points.y, points.x) == pytest.approx(results.get(measure).estimate)
    present, absent = table[table.truth == 1], table[table.truth == 0]
    risks = [
        0.7 * np.mean((absent.score >= t) * absent.estimate_a**2)
        + 0.3 * np.where(present.score >= t, (present.estimate_a - present.true_a) ** 2, 2 * present.true_a**2).mean()
        for t in range(6)
    ]
    assert results.get("risk").estimate == pytest.approx(min(risks))
    errors = present.estimate_a - present.true_a
    assert [results.get(name).estimate for name in ("bias_a", "rmse_a")] == pytest.approx(
        [errors.mean(), np.sqrt(np.mean(errors**2))]
    )


def trials(seed=0, readers=4, cases=50, conditions=("a",), pc=0.75):
    table = pd.DataFrame(
        itertools.product(conditions, range(readers), range(cases)), columns=["condition", "reader", "case"]
    )
    rng = np.random.default_rng(seed)
    felt = rng.normal(size=cases)[table.case] + rng.normal(size=len(table))
    return table.assign(correct=(felt < 2**0.5 * stats.norm.ppf(pc)).astype(int))


def test_application_two_from_trials():
    rng = np.random.default_rng(0)
    table = trials(readers=1)
    table = table.assign(
        **{
            f"{role}_{name}": rng.normal(1, 0.4, 50)
            for role in ("true", "present", "absent")
            for name in ("a", "phi_a")
        }
    )
    costs = {"kind": "quadratic", "c01": 2, "c10": 2, "x_max": 12, "y_max": 14}
    results = api.score(table, protocol={"task": {"estimate": ["a", "phi_a"]}, "costs": costs})
    c00, hit = (table.absent_phi_a - table.true_phi_a) ** 2, (table.present_a - table.true_a) ** 2
    penalty = (
        (1 - table.correct)
        * (2 * (table.absent_a**2 + table.true_phi_a**2) - c00)
        * (2 * (table.present_phi_a**2 + table.true_a**2) - hit)
    )
    assert results.get("penalty").estimate == pytest.approx(penalty.mean())
    assert results.get("common_area").estimate == pytest.approx((penalty + (12 - c00) * hit + c00 * 14).mean())


def test_estimates_on_the_chosen_image_alone_give_areas_but_no_penalty():
    table = trials(readers=1).assign(true_x=5.0, true_y=5.0, present_y=5.0, present_x=np.tile([5.0, 9.0], 25))
    table.loc[table.correct == 0, ["present_x", "present_y"]] = np.nan
    protocol = {"task": {"estimate": ["x", "y"]}, "costs": {"kind": "localization", "radius": 2}}
    results, found = api.score(table, protocol=protocol), (table.present_x == 5).mean()
    assert [results.get(name).estimate for name in ("lroc", "area", "common_area")] == pytest.approx(
        [found, 1 - found, 1 - found]
    )
    assert any("No penalty" in note and "present_x" in note for note in results.notes)
    with pytest.raises(api.InputError, match="absent_x"):
        api.score(table, protocol=protocol | {"costs": {"kind": "quadratic"}}, measure="common_area")


def test_angles_wrap_and_areas_stay_above_zero():
    table = trials(readers=1, cases=4).assign(
        correct=[1, 1, 1, 0], true_angle=[1, 179, 90, 170], present_angle=[179, 1, 92, 168]
    )
    protocol = {"task": {"estimate": ["angle"]}, "costs": {"kind": "quadratic", "x_max": 9000}}
    results = api.score(table.assign(absent_angle=[0, 0, 0, 170]), protocol=protocol)
    assert results.get("rmse_angle").estimate == pytest.approx(2)
    assert results.get("common_area").low >= 0


def test_x_max_may_not_cut_a_curve_short():
    with pytest.raises(api.InputError, match=r"x_max is 1, but the curve .* reaches"):
        api.score(ratings(0), protocol=QUADRATIC | {"costs": {"kind": "quadratic", "x_max": 1}})


@pytest.mark.parametrize("alternatives", [2, 4, 9])
def test_dprime_inverts_the_integral(alternatives):
    pc = integrate.quad(lambda x: stats.norm.pdf(x - 1.3) * stats.norm.cdf(x) ** (alternatives - 1), -9, 11)[0]
    assert dprime_from_pc(pc, alternatives) == pytest.approx(1.3, abs=1e-7)
    table = trials(readers=1).assign(alternatives=alternatives)
    assert api.score(table).get("dprime").estimate == pytest.approx(dprime_from_pc(table.correct.mean(), alternatives))


@pytest.mark.parametrize("method", ["jackknife", "delong", "ustat"])
@pytest.mark.parametrize("readers", [1, 3])
def test_perfect_readers_get_wilsons_interval(method, readers):
    results = api.score(trials(readers=readers, conditions="ab").assign(correct=1), method=method)
    wilson = stats.binomtest(50, 50).proportion_ci(method="wilson")
    assert [results.get("pc").low, results.get("pc").high] == pytest.approx([wilson.low, 1])
    for table in (results.results, results.differences):
        assert (np.isfinite(table.high - table.low) & (table.high > table.low)).all()
    assert (results.differences.p == 1).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(0, 10**6),
    st.integers(1, 4),
    st.integers(2, 12),
    st.sampled_from([0.5, 0.9, 0.99]),
    st.sampled_from([1, 0.8]),
)
def test_intervals_are_always_sane(seed, readers, cases, pc, kept):
    table = trials(seed, readers, cases, "abc", pc)
    table = table[(table.case < 2) | (np.random.default_rng(seed).random(len(table)) < kept)]
    results = api.score(table, measure="pc")
    rows = results.results
    assert (
        (rows.low >= 0)
        & (rows.low <= rows.estimate)
        & (rows.estimate <= rows.high)
        & (rows.high <= 1)
        & (rows.low < rows.high)
    ).all()
    assert (results.differences.p.between(0, 1) & (results.differences.low < results.differences.high)).all()


def test_repeats_and_reused_images_are_not_new_cases():
    table = trials()
    once = api.score(table).get("pc")
    twice = api.score(pd.concat([table.assign(repeat=1), table.assign(repeat=2)])).get("pc")
    named = api.score(table.assign(present_case=table.case, absent_case=table.case + 100)).get("pc")
    assert [twice.se, twice.df, named.se, named.df] == pytest.approx([once.se, once.df] * 2)
    rng = np.random.default_rng(0)
    present, absent = np.divmod(np.arange(900), 30)
    first, second = rng.normal(1, 1, 30), rng.normal(0, 1, 30)
    pairs = pd.DataFrame(
        {
            "reader": "A",
            "case": range(900),
            "present_case": present,
            "absent_case": absent + 100,
            "correct": first[present] > second[absent],
        }
    )
    rated = pd.DataFrame(
        {"reader": "A", "case": range(60), "truth": np.repeat([1, 0], 30), "score": np.append(first, second)}
    )
    assert api.score(pairs).get("pc").se == pytest.approx(api.score(rated).get("auc").se, rel=0.05)


def test_conditions_with_no_reader_or_case_in_common():
    a, b = trials(1), trials(2, conditions="b")
    results = api.score(pd.concat([a, b.assign(reader=b.reader + 10, case=b.case + 100)]), measure="pc")
    alone = [api.score(table).get("pc").se for table in (a, b)]
    assert results.differences.se[0] == pytest.approx(np.hypot(*alone))


def test_three_conditions_overall_test_holm_and_non_inferiority():
    table = trials(5, conditions="abc")
    scores = table.correct.to_numpy(float).reshape(3, 4, 50)
    means, covariance = scores.mean(axis=2), np.cov(scores.reshape(12, 50)).reshape(3, 4, 3, 4) / 50
    same_condition, other_reader = np.eye(3, dtype=bool)[:, None, :, None], ~np.eye(4, dtype=bool)[None, :, None, :]
    excess = max(
        covariance[same_condition & other_reader].mean() - covariance[~same_condition & other_reader].mean(), 0
    )
    interaction = np.sum((means - means.mean(0) - means.mean(1, keepdims=True) + means.mean()) ** 2) / 6
    f, df = 4 * means.mean(axis=1).var(ddof=1) / (interaction + 4 * excess), 6 * (1 + 4 * excess / interaction) ** 2
    rows = api.score(table, measure="pc", margin=0.1).differences
    assert rows.p_overall[0] == pytest.approx(stats.f.sf(f, 2, df))
    assert rows.p_adjusted.min() == pytest.approx(min(1, 3 * rows.p.min()))
    assert rows.p_a_noninferior.tolist() == pytest.approx(stats.t.sf((rows.estimate + 0.1) / rows.se, rows.df))
    assert api.score(table, measure="pc", reference="c").differences[["a", "b"]].to_numpy().tolist() == [
        ["a", "c"],
        ["b", "c"],
    ]


def test_people_and_simulated_readers_are_never_averaged():
    table = trials().assign(reader_kind=lambda rows: np.where(rows.reader < 2, "human", "simulated"))
    assert api.score(table).get("pc").estimate == pytest.approx(table[table.reader < 2].correct.mean())


def test_psignifits_demo():
    results, answer = (
        api.score(shared("reference/psychometric/psignifit_demo.csv")),
        expected("reference/psychometric/psignifit_demo.expected.json")["norm"],
    )
    row, (low, high) = results.get("threshold"), answer["ci"]["threshold"]["0.95"]
    assert row.estimate == pytest.approx(answer["MAP"]["threshold"], rel=2e-3)
    assert low < row.low < row.estimate < row.high < high


def test_levels_may_be_logarithms():
    table = pd.DataFrame({"level": [-5, -4, -3, -2, -1], "n_correct": [50, 57, 75, 93, 99], "n_trials": 100})
    assert api.score(table).get("threshold").estimate == pytest.approx(-3, abs=0.05)


def test_a_plan_counts_cases_not_patients():
    table = trials(conditions="ab").assign(patient=lambda rows: rows.case)
    doubled = pd.concat([table, table.assign(case=table.case + 100)])
    assert api.plan(doubled, effect=0.2).cases(9) == pytest.approx(2 * api.plan(table, effect=0.2).cases(9), abs=1)
    with pytest.raises(api.InputError, match="5 points as"):
        api.plan(table, effect=5)


def test_threshold_intervals_cover():
    rng, levels = np.random.default_rng(0), np.linspace(1, 9, 7)
    fits = [
        api.fit_psychometric(levels, rng.binomial(60, psychometric(levels, 5, 4, 0.03, 4)), 60, 4) for _ in range(100)
    ]
    assert sum(fit.intervals["threshold"][0] < 5 < fit.intervals["threshold"][1] for fit in fits) >= 89
    assert not api.fit_psychometric(levels, 30, 60).bracketed


def test_van_dyke_needs_163_cases_for_10_readers(tmp_path):
    plan = api.plan(shared("reference/mrmc/vandyke.csv"), readers=10, plot=tmp_path / "power.svg")
    answer = expected("reference/mrmc/vandyke.sizing.expected.json")["size"][0]
    assert plan.table.iloc[0].tolist() == pytest.approx([10, answer["KRRRC"], answer["powerRRRC"]], rel=1e-9)
    assert "power" in (tmp_path / "power.svg").read_text()


def test_a_plan_has_the_power_that_it_promises():
    def study(seed, readers, cases):
        return pd.concat([trials(2 * seed, readers, cases, "a", 0.8), trials(2 * seed + 1, readers, cases, "b", 0.7)])

    cases = api.plan(study(999, 12, 3000), effect=0.1, readers=5).cases(5)
    rejected = sum(api.score(study(seed, 5, cases), measure="pc").differences.p[0] < 0.05 for seed in range(200))
    assert stats.binomtest(rejected, 200, 0.8).pvalue > 0.01
