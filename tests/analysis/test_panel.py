"""Who is in the mean over readers."""

import numpy as np
import pandas as pd
import pytest
from scored_tables import has_note, ratings, trials

from readerlab import api
from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.measures.readings import ClassReadings, Readings
from support import read, small

NUMBERS = ["estimate", "se", "df", "low", "high"]


def test_people_and_simulated_readers_are_never_averaged():
    table = trials().assign(reader_kind=lambda rows: np.where(rows.reader < 2, "human", "simulated"))
    results = api.score(table)
    assert results.get("pc").estimate == pytest.approx(table[table.reader < 2].correct.mean())
    assert has_note(results, "Simulated readers are left out")


@pytest.mark.parametrize("method", ["jackknife", "ustat"])
@pytest.mark.parametrize("answered", ["condition == 'b' and case == 0", "condition == 'a' or case < 4"])
def test_an_unfinished_reader_changes_no_mean_or_difference(answered, method):
    finished = trials(conditions="ab", readers=3)
    late = trials(conditions="ab", readers=1).assign(reader="late", correct=0).query(answered)
    without = api.score(finished, method=method)
    results = api.score(pd.concat([finished, late]), method=method)
    pd.testing.assert_frame_equal(results.differences, without.differences)
    for condition in "ab":
        assert results.get("pc", condition)[NUMBERS].tolist() == without.get("pc", condition)[NUMBERS].tolist()
    row = results.get("pc", "b", "late")
    assert (row.estimate, row.in_mean) == (0, False)
    assert has_note(results, "late is left out", "in b where another reader answered 50")
    assert api.plan(pd.concat([finished, late]), effect=0.1).cases(8) == api.plan(finished, effect=0.1).cases(8)


@pytest.mark.parametrize(("cases", "answered"), [(50, 0), (50, 2), (200, 60)])
def test_blank_rows_show_that_a_reader_is_unfinished(cases, answered):
    finished = trials(conditions="ab", readers=3, cases=cases)
    late = trials(1, conditions="ab", readers=1, cases=cases, pc=0.5).assign(reader="late")
    late["correct"] = late.correct.where((late.condition == "a") | (late.case < answered))
    results = api.score(pd.concat([finished, late]))
    pd.testing.assert_frame_equal(results.differences, api.score(finished).differences)
    assert has_note(results, "late is left out", f"answered {answered} cases in b")


@pytest.mark.parametrize(
    "rows", ["(reader < 2) == (condition == 'a')", "(reader < 2) == (case < 35)", "case != reader"]
)
def test_blank_rows_that_are_few_or_by_design_leave_no_one_out(rows):
    table = trials(conditions="ab")
    results = api.score(table.assign(correct=table.correct.where(table.eval(rows))))
    pd.testing.assert_frame_equal(results.results, api.score(table.query(rows)).results)


def test_a_reader_with_no_rows_in_a_condition_counts_and_is_named():
    results = api.score(trials(conditions="ab").query("reader != 3 or condition == 'a'"))
    assert results.get("pc", "a").readers == 4
    assert has_note(results, "3 read only some conditions")
    nested = trials(conditions="ab").query("(reader < 2) == (condition == 'a')")
    assert not has_note(api.score(nested), "only some conditions")


def test_a_condition_not_begun_in_a_study_changes_no_difference(tmp_path):
    conditions = {"a": {}, "b": {"noise": {"sigma": 20}}}
    study = api.stimuli(small(task={"trials": 6}, conditions=conditions), tmp_path / "study", workers=1)
    for reader in ("Ann", "Bob"):
        read(study, reader)
    read(study, "Cy", trials=6, right=False)
    assert api.response_table(study).query("reader == 'Cy'").condition.nunique() == 1
    results = api.score(study, measure="pc")
    assert [results.get("pc", name).estimate for name in conditions] == [1, 1]
    assert has_note(results, "Cy is left out", "answered 0 cases")


def test_a_reader_with_few_cases_of_one_class_is_unfinished():
    table = ratings(0, cases=20).query("reader > 0 or truth == 0 or case < 4")
    assert api.score(table).get("auc").readers == 2


def left_out(cases_by_cell, unfinished=None):
    """Cells are named by condition and reader, as in "aX"."""
    cells = []
    for (condition, reader), cases in cases_by_cell.items():
        images = ClassReadings(np.array(cases), None, {}, {})
        cells.append(Readings(reader, "human", condition, images, images, np.ones(len(cases))))
    return {"".join(cell) for cell in ReaderPanel.of(cells, unfinished).left_out}


@pytest.mark.parametrize(
    ("cases_by_cell", "wanted"),
    [
        ({"aX": range(20), "aY": range(10)}, set()),
        ({"aX": range(21), "aY": range(10)}, {"aY"}),
        ({"aX": range(20), "aY": [0], "aZ": [0]}, {"aY", "aZ"}),
        ({"aX": range(20), "aY": [99]}, {"aY"}),
        ({"aX": range(900), "aY": range(50), "aZ": range(49)}, {"aZ"}),
        ({"aW": range(40), "aX": range(40), "aY": range(40, 50), "aZ": range(40, 50)}, set()),
        ({"aX": range(20), "aY": range(20), "bX": range(20)}, set()),
        ({"aX": range(20), "aY": range(2), "bX": range(2), "bY": range(20)}, {"aY", "bX"}),
    ],
)
def test_who_is_left_out_of_a_table(cases_by_cell, wanted):
    assert left_out(cases_by_cell) == wanted


@pytest.mark.parametrize(
    ("cases_by_cell", "unfinished", "wanted"),
    [
        ({"aX": range(900), "aY": range(60)}, "Y", {"aY"}),
        ({"aX": range(20), "aY": range(5)}, "", set()),
        ({"aX": range(20), "aY": range(20), "bX": range(20)}, "Y", {"aY"}),
        ({"aX": range(9), "aY": range(7)}, "XY", set()),
        ({"aX": range(9), "bY": range(7)}, "XY", set()),
    ],
)
def test_who_is_left_out_of_a_study(cases_by_cell, unfinished, wanted):
    assert left_out(cases_by_cell, set(unfinished)) == wanted
