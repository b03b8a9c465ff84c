"""Measures against brute force and closed forms."""

import itertools

import numpy as np
import pytest
from scipy import integrate, stats
from scored_tables import QUADRATIC, has_note, rated_trials, ratings, trials

from readerlab import api
from readerlab.analysis.measures import catalogue
from readerlab.analysis.measures.cost_paths import GroupedCosts
from readerlab.analysis.measures.detectability import dprime_from_pc, pc_from_dprime
from readerlab.analysis.measures.kernel import Kernel, Term, bounds_of
from readerlab.analysis.measures.measure import LOWER, Measure, ScoringRules
from readerlab.analysis.measures.readings import ClassReadings, Readings, TracedCosts
from readerlab.analysis.measures.traced import TracedPath

LOCALISATION = {"task": {"estimate": ["x", "y"]}, "costs": {"kind": "localisation", "radius": 2}}


def pair_scores(table, measure):
    """(present, absent): what each pair would score as a 2AFC trial."""
    present, absent = table[table.truth == 1], table[table.truth == 0]
    wrong = (1 - np.sign(np.subtract.outer(present.score.to_numpy(), absent.score.to_numpy()))) / 2
    hit = ((present.estimate_a - present.true_a) ** 2).to_numpy()[:, None]
    alpha = absent.estimate_a.to_numpy() ** 2
    penalty = wrong * alpha * (2 * present.true_a.to_numpy()[:, None] ** 2 - hit)
    scores = {"auc": 1 - wrong, "penalty": penalty, "area": penalty + alpha * hit, "common_area": penalty + 30 * hit}
    return scores[measure]


def area_under(curves, curve):
    points = curves[curves.curve == curve]
    return np.trapezoid(points.y, points.x)


@pytest.mark.parametrize(("seed", "measure"), list(enumerate(["auc", "penalty", "area", "common_area"])))
def test_sorting_gives_what_all_pairs_give(seed, measure):
    table = ratings(seed)
    first = table[table.reader == 0]
    left_out = np.array([pair_scores(first[first.case != case], measure).mean() for case in first.case])
    row = api.score(table, protocol=QUADRATIC, measure=measure).get(measure, reader="0")
    assert [row.estimate, row.se**2] == pytest.approx([pair_scores(first, measure).mean(), 13 * left_out.var()])

    scores = np.array([pair_scores(rows, measure) for _, rows in table.groupby("reader")])
    different = [1 - np.eye(count) for count in scores.shape]
    unrelated = np.einsum("rij,skl,rs,ik,jl", scores, scores, *different, optimize=True)
    variance = scores.mean() ** 2 - unrelated / np.prod([pairs.sum() for pairs in different])
    se = api.score(table, protocol=QUADRATIC, measure=measure, method="ustat").get(measure).se
    assert se**2 == pytest.approx(variance if variance >= 0 else np.nan, nan_ok=True)


def test_the_area_is_the_area_under_the_curve():
    table = ratings(1, readers=1, cases=40)
    results = api.score(table, protocol=QUADRATIC, prevalence=0.3)
    curves = api.curves(table, protocol=QUADRATIC)
    assert area_under(curves, "rb_eroc") == pytest.approx(results.get("area").estimate)
    assert area_under(curves, "roc") == pytest.approx(results.get("auc").estimate)

    present = table[table.truth == 1]
    errors = present.estimate_a - present.true_a

    rms = np.sqrt(np.mean(errors**2))
    assert [results.get("bias_a").estimate, results.get("rmse_a").estimate] == pytest.approx([errors.mean(), rms])
    # The jackknife's N counts the 40 absent cases too.
    se = (errors**2).std(ddof=0) * np.sqrt(40 * 79 / 80) / 39
    assert results.get("rmse_a").se == pytest.approx(se / (2 * rms))


@pytest.mark.parametrize("kind", ["human", "observer"])
def test_rated_pairs_have_the_areas_of_their_curves_however_they_are_paired(kind):
    """Each pair is one patient's, and patients differ much, so the pairs shown are easier than all pairs."""
    table = rated_trials(kind=kind).assign(patient=np.arange(30) // 3, utility=np.linspace(0, 1, 30))
    table[["present_rating", "absent_rating"]] += table[["patient"]].to_numpy()
    results = api.score(table, protocol=QUADRATIC)
    curves = api.curves(table, protocol=QUADRATIC)
    for curve, measure in (("rb_eroc", "area"), ("roc", "auc"), ("eroc", "eroc")):
        assert results.get(measure, reader="model").estimate == pytest.approx(area_under(curves, curve))
    assert results.get("pc", reader="model").estimate == table.correct.mean()

    within_patients = np.arange(30).reshape(10, 3)[:, ::-1].ravel()  # The risk leaves out whole patients.
    table[["absent_rating", "absent_a"]] = table[["absent_rating", "absent_a"]].to_numpy()[within_patients]
    same_patients = api.score(table, protocol=QUADRATIC).get("risk", reader="model")
    assert same_patients.estimate == pytest.approx(results.get("risk", reader="model").estimate)

    table[["absent_rating", "absent_a"]] = table[["absent_rating", "absent_a"]].to_numpy()[::-1]
    table["correct"] = table.present_rating > table.absent_rating
    repaired = api.score(table, protocol=QUADRATIC)
    for measure in ("penalty", "area", "common_area"):
        row = repaired.get(measure, reader="model")
        assert row.estimate == pytest.approx(results.get(measure, reader="model").estimate)
        assert row.pairs == "all"
    proportion = repaired.get("auc" if kind == "observer" else "pc", reader="model").estimate
    assert repaired.get("dprime", reader="model").estimate == pytest.approx(2**0.5 * stats.norm.ppf(proportion))


def test_peoples_areas_come_from_their_choices_where_pairs_are_independent():
    table = rated_trials(kind="human").assign(correct=[0, 1, 1] * 10)
    named = table.assign(present_case=table.case, absent_case=table.case + 100)
    unrated = api.score(table.drop(columns=["present_rating", "absent_rating"]), protocol=QUADRATIC)
    for results in (api.score(table, protocol=QUADRATIC), api.score(named, protocol=QUADRATIC)):
        for measure in ("dprime", "penalty", "area", "common_area"):
            assert results.get(measure).estimate == unrated.get(measure).estimate
        assert not has_note(results, "one patient's")
    assert has_note(api.score(table.assign(patient=table.case), protocol=QUADRATIC), "one patient's")


@pytest.mark.parametrize("alternatives", [3, 4])
def test_a_models_dprime_among_many_alternatives_is_that_of_every_possible_trial(alternatives):
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 5, (5, alternatives)) + np.eye(alternatives)[0]
    images = ClassReadings(np.arange(5), None, {}, {})
    cell = Readings("m", "observer", "c", images, images, np.ones(5), {}, alternatives, scores)
    wins = []
    for signal in scores[:, 0]:
        for rivals in itertools.combinations(scores[:, 1:].ravel(), alternatives - 1):
            wins.append((signal >= max(rivals)) / (1 + rivals.count(signal)))
    margins = catalogue.DPRIME.kernel(cell, ScoringRules()).margins
    assert [margins.present.mean(), margins.absent.mean()] == pytest.approx([np.mean(wins)] * 2)


def traced_readings(rng, drift, paired):
    """Twelve pairs, with a grid so coarse that many images switch between the same two thresholds."""
    grid = np.array([np.inf, 1.0, 0.0, -np.inf])
    classes = []
    for mean, uncalled, called in ((1.0, 3.0, 1.0), (0.0, 0.5, 2.0)):
        statistic = rng.normal(mean, 1, 12).round(1)
        costs = np.where(statistic[:, None] > grid, called, uncalled) * rng.uniform(0.5, 1.5, (12, 1))
        costs += drift * rng.random(costs.shape)
        classes.append(ClassReadings(np.arange(12), statistic, {}, {}, traced=TracedCosts(costs, statistic)))
    return Readings("ideal", "observer", "c", *classes, np.ones(12) if paired else None)


@pytest.mark.parametrize("paired", [True, False])
def test_a_traced_area_is_exact_where_estimates_are_fixed(paired):
    readings = traced_readings(np.random.default_rng(0), 0.0, paired)
    present, absent = readings.present.traced, readings.absent.traced
    wrong = (1 - np.sign(np.subtract.outer(present.statistic, absent.statistic))) / 2
    heights = wrong * present.costs[:, :1] + (1 - wrong) * present.costs[:, -1:]
    areas = heights * (absent.costs[:, -1] - absent.costs[:, 0])
    margins = Kernel(readings, TracedPath(readings).area_terms()).margins
    assert margins.present == pytest.approx(np.diag(areas) if paired else areas.mean(axis=1))
    assert margins.absent == pytest.approx(np.diag(areas) if paired else areas.mean(axis=0))


def test_a_traced_curve_has_the_traced_area_and_the_mean_costs_at_each_point():
    readings = traced_readings(np.random.default_rng(1), 0.2, paired=False)
    path = TracedPath(readings)
    places, x, y = path.points()
    assert np.trapezoid(y, x) == pytest.approx(Kernel(readings, path.area_terms()).value)
    for paths, means in zip(path.cost_paths(), (y, x), strict=True):
        costs = GroupedCosts(paths, np.arange(len(paths.places)), len(paths.places))
        assert costs.sums_at(places).mean(axis=0) == pytest.approx(means)
    assert x[-1] == pytest.approx(readings.absent.traced.costs[:, -1].mean())


def test_a_kernels_bounds_are_its_best_and_worst_outcomes():
    terms = [Term("wrong", np.array([1.0, 4.0]), np.array([2.0, 3.0])), Term("right", np.array([-1.0, np.nan, 0.5]))]
    assert bounds_of([*terms, Term("either", 2.0, np.array([1.0, 5.0]))]) == (-1 + 2, 12 + 10)
    assert bounds_of([Term("either", 2.0), Term("either", 3.0)]) == (5, 5)


def test_application_two_from_trials():
    rng = np.random.default_rng(0)
    table = trials(readers=1)
    for role, name in itertools.product(("true", "present", "absent"), ("a", "phi_a")):
        table[f"{role}_{name}"] = rng.normal(1, 0.4, 50)
    protocol = {"task": {"estimate": ["a", "phi_a"]}, "costs": {"kind": "quadratic", "c01": 2, "c10": 2}}
    results = api.score(table, protocol=protocol | {"costs": protocol["costs"] | {"x_max": 12, "y_max": 14}})
    c00 = (table.absent_phi_a - table.true_phi_a) ** 2
    c01 = 2 * (table.present_phi_a**2 + table.true_a**2)
    c10 = 2 * (table.absent_a**2 + table.true_phi_a**2)
    hit = (table.present_a - table.true_a) ** 2
    penalty = (1 - table.correct) * (c10 - c00) * (c01 - hit)
    assert results.get("penalty").estimate == pytest.approx(penalty.mean())
    assert results.get("common_area").estimate == pytest.approx((penalty + (12 - c00) * hit + c00 * 14).mean())
    assert results.get("rmse_phi_a").estimate == pytest.approx(c00.mean() ** 0.5)
    assert has_note(results, "x_max = 12 and y_max = 14", "same width")
    unstated = api.score(table, protocol=protocol).get("common_area")
    assert [unstated.x_max, unstated.y_max] == pytest.approx([c10.max(), c01.max()])


def test_application_two_from_ratings_has_the_area_of_its_curve():
    rng = np.random.default_rng(0)
    table = ratings(0, readers=1, cases=20)
    table["true_phi_a"] = np.where(table.truth, np.nan, rng.normal(1, 0.4, 40))
    table["estimate_phi_a"] = rng.normal(1, 0.4, 40)
    protocol = {"task": {"estimate": ["a", "phi_a"]}, "costs": {"kind": "quadratic", "x_max": 20, "y_max": 30}}
    curve = api.curves(table, protocol=protocol).query("curve == 'rb_eroc'")
    strips = 30 * curve.x.iloc[0] + (20 - curve.x.iloc[-1]) * curve.y.iloc[-1]
    results = api.score(table, protocol=protocol)
    assert results.get("common_area").estimate == pytest.approx(np.trapezoid(curve.y, curve.x) + strips)
    risks = api.curves(table, protocol=protocol).query("curve == 'risk'")
    assert results.get("risk").estimate == pytest.approx(np.interp(0.5, risks.x, risks.y))
    assert results.get("bias_phi_a").estimate == pytest.approx((table.estimate_phi_a - table.true_phi_a).mean())


@pytest.mark.parametrize("rated", [False, True])
def test_estimates_on_the_chosen_image_alone_give_areas_but_no_penalty(rated):
    table = trials(readers=1).assign(true_x=5.0, true_y=5.0, present_y=5.0, present_x=np.tile([5.0, 9.0], 25))
    table.loc[table.correct == 0, ["present_x", "present_y"]] = np.nan
    if rated:
        table = table.assign(present_rating=table.correct, absent_rating=0.5, patient=table.case)
    results = api.score(table, protocol=LOCALISATION)
    found = (table.present_x == 5).mean()
    areas = [results.get(name).estimate for name in ("lroc", "area", "common_area")]
    assert areas == pytest.approx([found, 1 - found, 1 - found])
    assert results.get("bias_x").estimate == pytest.approx(table.present_x.mean() - 5)
    assert has_note(results, "No penalty", "it needs present_x, present_y on")
    with pytest.raises(api.InputError, match="absent_x"):
        api.score(table, protocol=LOCALISATION | {"costs": {"kind": "quadratic"}}, measure="common_area")


def test_lroc_and_eroc_come_from_costs_of_any_size():
    table = trials(readers=1).assign(true_x=5.0, true_y=5.0, present_y=5.0, present_x=np.tile([5.0, 9.0], 25))
    protocol = LOCALISATION | {"costs": LOCALISATION["costs"] | {"c01": 3, "c10": 2}}
    results = api.score(table, protocol=protocol, measure="lroc,eroc")
    found = (table.correct * (table.present_x == 5)).mean()
    assert [results.get("lroc").estimate, results.get("eroc").estimate] == pytest.approx([found, 1.5 * found])


def test_angles_wrap_and_areas_stay_above_zero():
    table = trials(readers=1, cases=4).assign(correct=[1, 1, 1, 0], true_angle=[1, 179, 90, 170])
    table = table.assign(present_angle=[179, 1, 92, 168], absent_angle=[0, 0, 0, 170])
    protocol = {"task": {"estimate": ["angle"]}, "costs": {"kind": "quadratic", "x_max": 9000}}
    results = api.score(table, protocol=protocol)
    assert results.get("rmse_angle").estimate == pytest.approx(2)
    assert results.get("common_area").low >= 0
    costs = api.load_protocol(protocol | {"signal": {"shape": "ellipse", "radius": 4}}).costs
    assert costs.true_positive({"angle": [179, 1, 92]}, {"angle": [1, 179, 90]}).tolist() == [4, 4, 4]
    assert costs.false_positive({"angle": [0, 180, 170, 80]}, {}).tolist() == [0, 0, 100, 6400]
    assert "the error in angle (taken within ±90°)" in costs.explanation()


def test_an_x_max_that_cuts_a_curve_short_stops_only_the_common_area():
    protocol = QUADRATIC | {"costs": {"kind": "quadratic", "x_max": 1}}
    with pytest.raises(api.InputError, match=r"x_max is 1, but the curve .* reaches"):
        api.score(ratings(0), protocol=protocol, measure="common_area")
    results = api.score(ratings(0), protocol=protocol)
    assert has_note(results, "No common_area", "x_max is 1", "Raise it")
    assert "common_area" not in set(results.results.measure)
    roomy = api.score(ratings(0), protocol=QUADRATIC | {"costs": {"kind": "quadratic", "x_max": 99}})
    assert results.get("area").estimate == roomy.get("area").estimate


@pytest.mark.parametrize("highest", [1, 5])
def test_x_max_is_the_costliest_answer_allowed_unless_a_curve_goes_further(highest):
    table = rated_trials()
    protocol = {"task": {"estimate": ["a"], "ranges": {"a": [0, highest]}}, "costs": {"kind": "quadratic"}}
    row = api.score(table, protocol=protocol).get("common_area", reader="model")
    assert row.x_max == pytest.approx(max(highest**2, (table.absent_a**2).mean()))


@pytest.mark.parametrize("alternatives", [2, 4, 9])
def test_dprime_inverts_the_integral(alternatives):
    pc = integrate.quad(lambda x: stats.norm.pdf(x - 1.3) * stats.norm.cdf(x) ** (alternatives - 1), -9, 11)[0]
    assert dprime_from_pc(pc, alternatives) == pytest.approx(1.3, abs=1e-7)
    table = trials(readers=1).assign(alternatives=alternatives)
    assert api.score(table).get("dprime").estimate == pytest.approx(dprime_from_pc(table.correct.mean(), alternatives))


def test_a_perfect_score_is_half_an_error_short_for_dprime():
    choices = api.score(trials(readers=1, cases=20).assign(correct=1))
    assert choices.get("dprime").estimate == pytest.approx(2**0.5 * stats.norm.ppf(1 - 1 / 40))
    assert has_note(choices, "half an error")
    rated = api.score(ratings(0, readers=1).assign(score=lambda rows: -rows.truth))
    assert rated.get("dprime").estimate == pytest.approx(2**0.5 * stats.norm.ppf(1 / 98))
    assert not has_note(api.score(trials()), "half an error")


@pytest.mark.parametrize(
    ("table", "protocol", "measures"),
    [
        (trials(), None, "pc dprime"),
        (trials().assign(alternatives=4), {"costs": {"c01": 2}}, "pc dprime"),
        (ratings(0).drop(columns="true_a"), None, "auc dprime"),
        (ratings(0), QUADRATIC, "auc dprime penalty area common_area risk bias_a rmse_a"),
        (
            rated_trials().assign(localized=1, utility=0.5),
            None,
            "pc auc dprime lroc eroc bias_a rmse_a hit_bias_a hit_rmse_a",
        ),
    ],
)
def test_the_default_measures_suit_the_table(table, protocol, measures):
    results = api.score(table, protocol=protocol)
    assert results.results.measure.unique().tolist() == measures.split()
    assert not any(note.startswith("No ") for note in results.notes)


def test_every_measure_is_described():
    for name in [*catalogue.MEASURES, "efficiency", "bias_phi_a", "rmse_x"]:
        assert catalogue.describe(name).name == name
        assert catalogue.describe(name).definition.endswith(".")
    assert catalogue.describe("penalty").title == "weighted 2AFC RB-EROC area"
    assert catalogue.describe("snr") is None


def test_a_new_measure_is_one_definition(monkeypatch):
    error_rate = Measure(
        name="error_rate",
        title="error rate",
        definition="The fraction of wrong choices.",
        define=lambda readings, rules: Kernel(readings, [Term("wrong")]),
        better=LOWER,
        bounds=(0.0, 1.0),
    )
    monkeypatch.setitem(catalogue.MEASURES, "error_rate", error_rate)
    table = trials(conditions="ab")
    results = api.score(table, margin=0.1)
    assert results.get("error_rate").high == pytest.approx(1 - results.get("pc").low)
    differences = results.differences.set_index("measure")
    assert differences.p_a_noninferior["error_rate"] == pytest.approx(differences.p_a_noninferior["pc"])
    sizes = [api.plan(table, measure=name, effect=0.1).cases(8) for name in ("error_rate", "pc")]
    assert sizes[0] == sizes[1]


def test_some_of_the_ideals_pairs_keep_their_own_areas():
    readings = traced_readings(np.random.default_rng(2), 0.2, paired=True)
    areas = Kernel(readings, TracedPath(readings).area_terms()).margins.present
    some = readings.on_cases_of([readings.only(np.arange(5))])
    assert Kernel(some, TracedPath(some).area_terms()).margins.present == pytest.approx(areas[:5])


def test_a_signal_below_every_absent_image_never_wins_among_many_alternatives():
    images = ClassReadings(np.arange(2), None, {}, {})
    cell = Readings("m", "observer", "c", images, images, np.ones(2), {}, 3, np.array([[0, 1, 2], [9, 3, 4]]))
    assert catalogue.DPRIME.kernel(cell, ScoringRules()).value == pytest.approx(0.5)


def test_a_model_without_ratings_has_the_dprime_of_its_choices():
    table = trials(readers=1).assign(reader_kind="observer")
    dprime = api.score(table).get("dprime", reader="0").estimate
    assert stats.norm.cdf(dprime / 2**0.5) == pytest.approx(table.correct.mean())
    assert pc_from_dprime(dprime) == pytest.approx(table.correct.mean())


def test_a_family_stands_for_its_members_and_wrong_input_is_refused():
    assert set(api.score(ratings(0), measure="rmse").results.measure) == {"rmse_a"}
    with pytest.raises(api.InputError, match="unknown measure 'auk'"):
        api.score(ratings(0), measure="auk")
    with pytest.raises(api.InputError, match="unknown method 'bootstrap'"):
        api.score(ratings(0), method="bootstrap")
    with pytest.raises(api.InputError, match="number of alternatives"):
        api.score(trials(readers=1).assign(alternatives=[2, 4] * 25))


def test_a_small_rms_error_has_the_delta_methods_standard_error():
    table = rated_trials(kind="human")
    squares = (table.present_a - table.true_a) ** 2
    assert squares.mean() < 1
    assert api.score(table).get("rmse_a").se == pytest.approx(squares.sem() / (2 * squares.mean() ** 0.5))


def test_an_area_may_go_below_zero_where_a_hit_is_a_gain():
    table = trials(readers=1, cases=10).assign(correct=[1, 0] * 5)
    row = api.score(table, protocol={"costs": {"c11": -0.9}}).get("common_area")
    assert row.estimate == pytest.approx(0.05)
    assert row.low < 0
    assert "y_max" not in row


def test_ustat_takes_two_readers_as_random():
    table = trials(readers=2, cases=20, pc=0.6)
    first, second = table.correct.to_numpy(float).reshape(2, 20)
    unrelated = (first.sum() * second.sum() - first @ second) / (20 * 19)
    se = api.score(table, method="ustat").get("pc").se
    assert se**2 == pytest.approx(table.correct.mean() ** 2 - unrelated)
