"""Numbers and names, in the report and the terminal."""

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.analysis.inference.means import with_reader_means
from readerlab.api.commands import report as report_command
from readerlab.cli.printing import print_results
from readerlab.report.tables import READER_COLUMN, results_table
from readerlab.report.terms import with_titles
from readerlab.report.wording import ShownEstimate, in_each_condition
from support import small


@pytest.mark.parametrize(
    ("estimate", "low", "high", "text"),
    [
        (0.85512, 0.8141, 0.8962, "0.86 (0.81 to 0.90)"),
        (0.85512, 0.8441, 0.8662, "0.855 (0.844 to 0.866)"),
        (1.1, 0.0, np.inf, "1.1 (unbounded)"),
        (-1340.004, np.nan, np.nan, "-1340"),
        (25360.0, 13318.0, 54752.0, "25,000 (13,000 to 55,000)"),
        (1.1034e7, 6075739.0, 1.98e7, "11,000,000 (6,000,000 to 20,000,000)"),
        (2.0, 2.0, 2.0, "2.00"),
        (0.369, 0.02, 98.0, "0.37 (0.02 to 98.00)"),
        (np.nan, 0.0, 0.31, "below 0.31"),
        (np.nan, 4.2, np.nan, "above 4.2"),
        (5.0, 1.5, np.inf, "5.0 (above 1.5)"),
        (np.nan, np.nan, np.nan, "-"),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_supports(estimate, low, high, text):
    assert str(ShownEstimate.of({"estimate": estimate, "low": low, "high": high})) == text


def test_equation_28_is_named_and_defined(tmp_path, text_of, figures, capsys):
    protocol = small(
        signal={"amplitude": {"uniform": [3, 6]}, "sigma": 2},
        task={"trials": 20, "estimate": ["amplitude"]},
        costs={"kind": "quadratic"},
    )
    study = api.stimuli(protocol, tmp_path / "s")
    api.simulate(study, 2)
    scores = api.score(study)
    print_results(scores, as_json=False, everything=True)
    printed = capsys.readouterr()
    opening = text_of(study, "")

    assert f"weighted 2AFC RB-EROC area was {ShownEstimate.of(scores.get('penalty'))}" in opening
    assert "penalty: weighted 2AFC RB-EROC area" in printed.out
    for words in (opening, printed.out + printed.err):
        words = " ".join(words.split())
        assert "wrong·α·β" in words
        assert "timid" in words
        assert words.count("RB-EROC area") == words.count("weighted 2AFC RB-EROC area")


def test_a_task_without_costs_opens_with_its_accuracy_alone(tmp_path, text_of, figures):
    study = api.stimuli(small(observers={"npw": "npw"}), tmp_path / "s")
    assert "cost" not in text_of(study, "", "Scores")


def test_a_mean_is_hidden_only_where_it_repeats_the_one_reader():
    trials = pd.DataFrame({"case": range(10), "correct": 1, "reader_kind": "human"})
    model = trials.assign(reader="model", reader_kind="observer")

    def labels(*tables, without=()):
        rows = api.score(pd.concat(tables), measure="pc").results
        return results_table(rows[~rows.reader.isin(without)], "measure")[READER_COLUMN].tolist()

    assert labels(trials.assign(reader="A"), model) == ["A", "model"]
    assert labels(trials.assign(reader="A"), model, without=["A"]) == ["readers' mean", "model"]
    assert labels(trials.assign(reader="A"), trials.assign(reader="B")) == ["readers' mean", "A", "B"]


@pytest.fixture(scope="module")
def rated_study(tmp_path_factory):
    protocol = small(
        signal={"amplitude": {"uniform": [4, 7]}, "sigma": 2},
        task={"trials": 40, "estimate": ["amplitude"], "ratings": True},
        conditions={"a": {}, "b": {"noise": {"sigma": 12}}},
        observers={"ideal": "ideal"},
    )
    study = api.stimuli(protocol, tmp_path_factory.mktemp("rated") / "s", workers=1)
    api.simulate(study, 2)
    return study


@pytest.mark.parametrize(
    ("measure", "said"),
    [
        ("efficiency", "Its lead was not tested."),
        ("dprime", "by d′,"),
        ("bias", "mean bias of amplitude was"),
        ("icc", "by intraclass correlation"),
        ("vgc", "VGC area of a against b was"),
    ],
)
def test_any_measure_can_open_a_report_and_no_term_is_defined_twice(
    rated_study, text_of, figures, monkeypatch, measure, said
):
    monkeypatch.setattr(report_command, "_has_enough_choices", lambda dataset: False)  # Fitting is slow.
    text = text_of(rated_study, "", "Scores", "Reader checks", measure=measure)
    assert said in text
    assert "The cases that cost readers most" in text
    assert "could not be drawn" not in text
    assert text.count("d′: The separation") == text.count("efficiency: The square") == 1


def test_a_rounding_error_beside_large_areas_is_shown_as_zero():
    areas = [(367306, 96030, 637637), (108149, 3582, 487435), (8.9e-10, 2.9e-10, 1.3e-9)]
    rows = [{"measure": "penalty", "estimate": area, "low": low, "high": high} for area, low, high in areas]
    assert [shown.value for shown in ShownEstimate.of_each(rows)] == ["370,000", "110,000", "0"]


def test_a_note_on_the_page_names_a_fitted_parameter_in_words():
    rows = [{"measure": "stray", "condition": "a", "reader": reader, "estimate": np.nan} for reader in "AB"]
    notes = []
    with_reader_means(rows, notes)
    assert with_titles(notes[0], ["stray"]).startswith("Some estimates of the rate of random estimates are blank")


def test_a_condition_with_only_a_limit_is_given_with_the_others():
    rows = pd.DataFrame({"measure": "threshold", "condition": list("ABCD"), "estimate": [2, np.nan, np.nan, 3]})
    rows = rows.assign(low=[1, 8, -np.inf, 2], high=[3, np.inf, np.inf, 4], capped=[None, True, True, None])
    assert in_each_condition(rows[:3]) == "2.0 (1.0 to 3.0) in A, above 8 in B and unknown in C"
    assert in_each_condition(rows) == "known only as a limit in 2 of the 4 conditions, as in B"


def test_efficiency_names_its_condition_and_those_that_have_none(tmp_path):
    conditions = {"hard": {}, "easy": {"signal": {"amplitude": 200}}}
    protocol = small(signal={"sigma": 2, "amplitude": 5}, task={"trials": 60}, observers={"ideal": "ideal"})
    study = api.stimuli(protocol | {"conditions": conditions}, tmp_path / "s")
    api.observe(study)
    cases = pd.DataFrame({"reader": "A", "condition": np.repeat(["hard", "easy"], 60), "case": [*range(1, 61)] * 2})
    trials = cases.assign(correct=(cases["condition"] == "easy") | (cases["case"] % 3 > 0))
    page = api.report(study, tmp_path / "page.html", trials=trials, measure="efficiency", workers=1)
    assert "That is in hard, and leaves out easy, where" in page.read_text("utf-8")
