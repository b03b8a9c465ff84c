"""Free-response figures and curves, against RJafroc and against brute force."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scored_tables import has_note

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.free_response import FreeResponse
from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.options import ScoringOptions
from readerlab.analysis.planning import plan_from_pilot
from readerlab.analysis.scoring import score_dataset
from readerlab.analysis.table import NAMES, Table
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.protocols.costs import ErrorCosts, ExpressionCosts
from support import shared

RJAFROC_NAMES = {
    "wAFROC": "wafroc",
    "AFROC": "afroc",
    "wAFROC1": "wafroc1",
    "AFROC1": "afroc1",
    "HrAuc": "auc",
    "HrSe": "sensitivity",
    "HrSp": "specificity",
    "MaxLLF": "llf",
    "MaxNLF": "nlf",
    "MaxNLFAllCases": "nlf_all",
}


def dataset(marks, truth, costs=None, geometry=None, read=None, **options):
    """Every reader has read every case of `truth`, unless `read` lists the readings."""
    if read is None:
        cases = truth.filter(["case", "patient"]).drop_duplicates()
        read = marks.filter(["reader", "reader_kind", "condition"]).drop_duplicates().merge(cases, how="cross")
    frame = read.assign(truth=0.0).astype({name: str for name in NAMES if name in read})
    frame = frame.astype({name: "category" for name in NAMES if name in read})
    table = Table(frame, free_response=FreeResponse(marks, truth.dropna(subset="lesion")))
    geometries = dict.fromkeys(frame.condition, geometry) if geometry else {}
    return Dataset(table, costs or ErrorCosts().matrix(), geometries=geometries).with_options(ScoringOptions(**options))


def public(name):
    return [pd.read_csv(shared(f"reference/froc/{name}_{part}.csv")) for part in ("marks", "truth")]


def simulated(seed=0, readers=1, conditions="a", cases=14, most_lesions=3):
    rng = np.random.default_rng(seed)
    truth = []
    for case in range(cases):
        lesions = range(rng.integers(1, most_lesions + 1)) if case % 3 else [None]
        truth += [(case, case // 2, lesion, rng.random()) for lesion in lesions]
    truth = pd.DataFrame(truth, columns=["case", "patient", "lesion", "weight"])
    marks = []
    for reader, condition in itertools.product(range(readers), conditions):
        found = truth.dropna().sample(frac=0.75, random_state=rng)
        marks += [(reader, condition, row.case, row.lesion, rng.integers(2, 7)) for row in found.itertuples()]
        marks += [(reader, condition, case, None, rng.integers(-1, 5)) for case in rng.integers(0, cases, cases)]
    return pd.DataFrame(marks, columns=["reader", "condition", "case", "lesion", "rating"]), truth


def by_definition(marks, truth, measure):
    lesions = truth.dropna()
    cases = [case for case in truth.case.unique() if measure.endswith("1") or case not in set(lesions.case)]
    highest = marks.fillna({"lesion": -1}).groupby(["case", "lesion"]).rating.max().to_dict()
    false = np.array([highest.get((case, -1), -np.inf) for case in cases])
    ratings = np.array([highest.get(key, -np.inf) for key in zip(lesions.case, lesions.lesion, strict=True)])[:, None]
    weights = lesions.weight / lesions.groupby("case").weight.transform("sum") if measure.startswith("w") else None
    return np.average(np.mean((ratings > false) + 0.5 * (ratings == false), axis=1), weights=weights)


@pytest.mark.parametrize("name", ["synthetic", "thompson", "zanca"])
def test_figures_and_their_inference_agree_with_rjafroc(name):
    reference = json.loads(shared(f"reference/froc/{name}.expected.json").read_text())
    conditions, readers = reference["n"]["conditions"], reference["n"]["readers"]
    data = dataset(*public(name))
    results = score_dataset(data, list(RJAFROC_NAMES.values()), reference=conditions[1])
    for theirs, measure in RJAFROC_NAMES.items():
        expected = reference["fom"][theirs]
        rows = results.results[results.results.measure == measure].set_index(["condition", "reader"])
        values = rows.estimate[list(itertools.product(conditions, readers))]
        assert values.to_numpy() == pytest.approx(np.ravel(expected["condition_by_reader"]), abs=1e-9)
        for condition, mean in zip(conditions, expected["or_jackknife"]["each_condition"].values(), strict=True):
            row = results.get(measure, condition)
            assert [row.se, row.df] == pytest.approx([mean["StdErr"], mean["DF"]], rel=1e-9), measure
        if len(conditions) == 2:
            (difference,) = expected["or_jackknife"]["differences"].values()
            row = results.differences.set_index("measure").loc[measure]
            assert [row.se, row.p] == pytest.approx([difference["StdErr"], difference["PrGTt"]], abs=1e-9), measure
    curves = curve_table(data.cells, data.rules()).set_index(["curve", "condition", "reader"]).sort_index(kind="stable")
    for theirs in ("FROC", "wAFROC", "AFROC1"):
        points = curves.loc[theirs.lower(), conditions[0], readers[0]]
        expected = reference["fom"][theirs]["condition_by_reader"][0][0]
        assert np.trapezoid(points.y, points.x) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ["synthetic", "thompson"])
def test_fixed_readers_agree_with_rjafroc(name):
    reference = json.loads(shared(f"reference/froc/{name}.expected.json").read_text())
    (expected,) = reference["fom"]["wAFROC"]["or_jackknife_fixed_readers"]["differences"].values()
    row = score_dataset(dataset(*public(name), fixed_readers=True), ["wafroc"]).differences.iloc[0]
    assert [row.se, row.p] == pytest.approx([expected["StdErr"], expected["PrGTz"]], abs=1e-9)


def test_regions_agree_with_rjafroc():
    expected = json.loads(shared("reference/froc/roi.expected.json").read_text())["fom"]["ROI"]
    results = score_dataset(dataset(*public("roi")), ["roi_auc"], "delong")
    each = results.results.dropna(subset="reader")
    assert each.estimate.to_numpy() == pytest.approx(np.ravel(expected["condition_by_reader"]), abs=1e-9)
    # RJafroc scales the covariance between a case's two kinds of region by its own small-sample factor.
    assert results.differences.se[0] == pytest.approx(
        expected["or_clustered_delong"]["differences"]["trt1-trt2"]["StdErr"], rel=1e-3
    )


@pytest.mark.parametrize("unit", ["case", "patient"])
@pytest.mark.parametrize("measure", ["wafroc", "afroc", "wafroc1", "afroc1"])
def test_an_area_and_its_jackknife_match_the_definition(measure, unit):
    marks, truth = simulated()
    given = truth if unit == "patient" else truth.drop(columns="patient")
    row = score_dataset(dataset(marks, given), [measure]).get(measure)
    without = [by_definition(marks, truth[truth[unit] != name], measure) for name in truth[unit].unique()]
    assert row.estimate == pytest.approx(by_definition(marks, truth, measure))
    assert row.se == pytest.approx(np.sqrt((len(without) - 1) * np.var(without)))


def test_every_method_gives_about_the_same_error():
    marks, truth = simulated(readers=3, conditions="ab", cases=150)
    data = dataset(marks, truth.drop(columns="patient"))
    errors = {}
    for method in ("jackknife", "delong", "ustat"):
        rows = score_dataset(data, ["wafroc", "afroc", "llf"], method).results
        errors[method] = rows.dropna(subset="reader").se.to_numpy()
    assert errors["delong"] == pytest.approx(errors["jackknife"], rel=0.02)
    assert errors["ustat"] == pytest.approx(errors["jackknife"], rel=0.03)
    with pytest.raises(InputError, match="jackknife or delong"):
        score_dataset(data, ["wafroc1"], "ustat")


def test_only_the_measures_of_free_response_are_given():
    data = dataset(*simulated(readers=3, conditions="ab", cases=30))
    results = score_dataset(data)
    assert list(results.results.measure.unique()) == ["wafroc", "afroc", "wafroc1", "afroc1", "llf", "nlf", "auc"]
    assert not has_note(results, "No ")
    assert plan_from_pilot(data, None, 0.1, (), [5], 0.8, 0.05).measure == "wafroc"
    with pytest.raises(InputError, match="not for free-response marks"):
        score_dataset(data, ["common_area"])


def test_a_study_with_lesions_in_every_case_has_the_1_forms():
    marks, truth = simulated(readers=2)
    results = score_dataset(dataset(marks, truth.dropna()))
    assert list(results.results.measure.unique())[:2] == ["wafroc1", "afroc1"]


def test_nothing_marked_is_an_answer_and_not_read_is_none():
    marks = pd.DataFrame({"reader": "A", "condition": "c", "case": [1], "lesion": [1], "rating": [3]})
    truth = pd.DataFrame({"case": [1, 2, 3], "lesion": [1, 1, None]})
    read = pd.DataFrame({"reader": list("AAABB"), "condition": "c", "case": [1, 2, 3, 2, 3]})
    results = score_dataset(dataset(marks, truth, read=read))
    assert [results.get("wafroc", reader=reader).estimate for reader in "AB"] == [0.75, 0.5]
    assert score_dataset(dataset(marks, truth, read=read.drop(1))).get("wafroc", reader="A").estimate == 1
    assert score_dataset(dataset(marks[:0], truth, read=read)).get("wafroc").estimate == 0.5


def test_an_algorithm_is_compared_on_the_cases_that_readers_read():
    marks, truth = simulated(readers=2)
    truth = truth.drop(columns="patient")
    read = pd.DataFrame([(0, "human", case) for case in range(9)] + [(1, "observer", case) for case in range(14)])
    read = read.set_axis(["reader", "reader_kind", "case"], axis=1).assign(condition="a")
    difference = score_dataset(dataset(marks, truth, read=read), ["wafroc"]).differences.estimate[0]
    reader, algorithm = (by_definition(marks[marks.reader == each], truth[truth.case < 9], "wafroc") for each in (0, 1))
    assert difference == pytest.approx(reader - algorithm)


def placed(*marks):
    return pd.DataFrame(marks, columns=["case", "x", "y", "rating"]).assign(reader="A", condition="c")


TWO_LESIONS = pd.DataFrame(
    {"case": [1, 1, 2], "lesion": ["near", "far", None], "x": [10, 20, None], "y": 10.0, "sigma": [4, 1, None]}
)


def test_a_mark_belongs_to_the_nearest_lesion_that_reaches_it():
    marks = placed((1, 3, 10, 5), (1, 16, 10, 4), (1, 20, 16, 3), (1, 11, 10, 2), (2, 10, 10, 1))
    data = dataset(marks, TWO_LESIONS)
    assert data.matched_marks.lesion.fillna("-").tolist() == ["near", "far", "-", "near", "-"]
    results = score_dataset(data, ["llf", "nlf_all"])
    assert (results.get("llf").estimate, results.get("nlf_all").estimate) == (1, 1)
    assert has_note(results, "own radius")
    narrow = dataset(marks, TWO_LESIONS, match_radius=2)
    assert narrow.matched_marks.lesion.fillna("-").tolist() == ["-", "-", "-", "near", "-"]


def test_distances_between_slices_are_physical():
    marks = placed((1, 10, 10, 5), (1, 26, 10, 4)).assign(z=[4, 2])
    geometry = Geometry((8, 32, 32), (2.0, 0.5, 0.5))

    def matched(radius):
        data = dataset(marks, TWO_LESIONS.assign(z=2.0), geometry=geometry, match_radius=radius)
        return data.matched_marks.lesion.notna().tolist()

    assert [matched(radius) for radius in ("2.9 mm", "3mm", 7.9, "4 mm")] == [
        [False, False],
        [False, True],
        [False, True],
        [True, True],
    ]


def test_a_lesion_between_two_thick_slices_can_be_found():
    marks = placed((1, 23, 10, 5)).assign(z=2)
    data = dataset(marks, TWO_LESIONS.assign(z=2.5), geometry=Geometry((8, 32, 32), (8.0, 0.5, 0.5)))
    assert data.matched_marks.lesion.tolist() == ["far"]


def test_the_cost_of_a_case_follows_the_threshold():
    marks = placed((1, 10, 10, 5), (1, 10, 11, 4), (1, 50, 50, 3), (2, 10, 10, 2), (1, 20, 10, 1))
    marks["sigma"] = [3, 9, 2, 5, 1.5]
    costs = ExpressionCosts(
        true_negative=0.25,
        false_negative="2 * true_sigma",
        false_positive="estimate_sigma",
        true_positive="abs(estimate_sigma - true_sigma)",
    ).matrix(["sigma"])
    expected = {1: 1 + 0.5 + 2 + 5, 2: 1 + 2 + 2 + 5, 3: 1 + 2 + 2 + 0.25, 5: 1 + 2 + 0.25}
    data = dataset(marks, TWO_LESIONS, costs)
    curve = curve_table(data.cells, data.rules()).query("curve == 'cost'")
    assert dict(zip(curve.x, 2 * curve.y, strict=True)) == expected | {np.inf: 8 + 2 + 0.25}
    for cutoff, total in expected.items():
        results = score_dataset(dataset(marks, TWO_LESIONS, costs, cutoff=cutoff), ["mean_cost"])
        assert results.get("mean_cost").estimate == total / 2
    assert score_dataset(data).get("hit_bias_sigma").estimate == -0.25


@pytest.mark.parametrize(
    ("marks", "options", "message"),
    [
        (placed((1, 1, 1, 1)).assign(lesion="other"), {}, "names lesion other of case 1"),
        (placed((1, 1, 1, 1)).assign(lesion="near").drop(columns="x"), {"match_radius": 3}, "every mark needs its x"),
        (placed((1, 1, 1, 1)), {"match_radius": "3 mm"}, "pixel size is not known"),
        (placed((1, 1, 1, 1)), {"match_radius": 0}, "above 0"),
    ],
)
def test_marks_that_cannot_be_matched_are_refused(marks, options, message):
    with pytest.raises(InputError, match=message):
        score_dataset(dataset(marks, TWO_LESIONS, **options))
