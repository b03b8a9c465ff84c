"""`score` on whole studies, under other protocols, and where there is little to score."""

import json
import typing

import numpy as np
import pandas as pd
import pytest
from scored_tables import QUADRATIC, has_note, ratings, trials

from readerlab import api
from readerlab.api.other_protocol import under_protocol
from support import read, small

OBSERVERS = {"ideal": {"kind": "ideal"}, "hotelling": {"kind": "hotelling"}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A known signal in white noise, for which the Hotelling observer is ideal."""
    protocol = small(task={"trials": 150}, signal={"amplitude": 4, "sigma": 2}, observers=OBSERVERS)
    protocol |= {"costs": {"c01": 0.3, "c10": 1.7, "c11": 0.1}, "fit": {"observers": ["hotelling"]}}
    study = api.stimuli(protocol, tmp_path_factory.mktemp("scoring") / "study")
    api.simulate(study, readers=3)
    api.observe(study)
    return study


@pytest.mark.parametrize("method", ["jackknife", "delong"])
def test_the_ideal_and_an_identical_hotelling_get_identical_results(study, method):
    results = api.score(study, method=method)
    differences = results.differences.set_index(["measure", "b"])
    for measure in ("pc", "auc", "dprime", "area", "common_area", "risk"):
        ideal, hotelling = (results.get(measure, reader=name)[["estimate", "low", "high"]] for name in OBSERVERS)
        assert ideal.tolist() == pytest.approx(hotelling.tolist(), rel=1e-9)
    for measure in ("dprime", "area", "common_area"):
        ideal, hotelling = (differences.loc[(measure, name), ["estimate", "se"]] for name in OBSERVERS)
        assert ideal.tolist() == pytest.approx(hotelling.tolist(), rel=1e-9)
    assert results.get("efficiency", reader="hotelling").estimate == pytest.approx(1)
    assert results.notes[0] == "Scored 3 simulated readers and 2 model observers on 150 cases, in 1 condition."


def test_the_notes_say_what_the_models_read_and_which_have_no_formula(tmp_path):
    observers = {"hotelling": "hotelling", "trained": {"kind": "cho", "channels": "pls", "training": 50}}
    study = api.stimuli(small(task={"trials": 12}, observers=observers), tmp_path / "study")
    read(study, "A", trials=3)
    api.observe(study)
    assert has_note(api.score(study), "on 3 cases", "own scores are from 12 cases")
    assert has_note(api.observe(study, measure="snr"), "No snr for trained:")


def test_the_ideals_area_is_that_of_its_curve_where_its_estimates_vary(tmp_path):
    protocol = small(task={"trials": 40, "estimate": ["amplitude"]}, costs={"kind": "quadratic", "c01": 2})
    protocol |= {"signal": {"amplitude": {"uniform": [2, 6]}, "sigma": 2}, "observers": OBSERVERS}
    study = api.stimuli(protocol, tmp_path / "study")
    results = api.observe(study)
    curves = api.curves(study).query("curve == 'rb_eroc'")
    risks = api.curves(study).query("curve == 'risk'")
    assert curves.reader.nunique() == 3
    for name, curve in curves.groupby("reader"):
        assert results.get("area", reader=name).estimate == pytest.approx(np.trapezoid(curve.y, curve.x))
        plotted = risks[risks.reader == name]
        assert results.get("risk", reader=name).estimate == pytest.approx(np.interp(0.5, plotted.x, plotted.y))
        assert results.get("risk", reader=name).estimate > (curve.x + curve.y).min() / 2


def test_a_protocol_overrides_only_the_tables_that_it_states(study):
    only_observers = {"observers": {"npw": {"kind": "npw"}}}
    own = api.score(study, measure="common_area").get("common_area").estimate
    assert api.score(study, protocol=only_observers, measure="common_area").get("common_area").estimate == own
    changed = under_protocol(study, only_observers).protocol
    assert changed.common == study.protocol.common
    assert list(changed.condition(None)[1].observers) == ["npw"]

    results = api.score(study, protocol={"costs": {"kind": "error"}})
    assert results.get("common_area").estimate == pytest.approx(1 - results.get("pc").estimate)
    assert results.get("pc", reader="hotelling").estimate > 0.5
    assert under_protocol(study, {"costs": "error"}).protocol.common.fit == study.protocol.common.fit


def test_a_protocol_cannot_change_the_kind_of_costs_unawares(study, tmp_path):
    own = api.score(study, measure="common_area").get("common_area")
    moved = api.score(study, protocol={"costs": {"x_max": own.x_max}}, measure="common_area").get("common_area")
    assert moved.estimate == own.estimate
    wider = api.score(study, protocol={"costs": {"x_max": 2 * own.x_max}}, measure="common_area").get("common_area")
    assert wider.estimate > own.estimate
    quadratic = api.stimuli(small(task={"estimate": ["amplitude"]}, costs="quadratic"), tmp_path / "quadratic")
    assert under_protocol(quadratic, {"costs": {"x_max": 2000}}).protocol.common.costs.kind == "quadratic"
    with pytest.raises(api.InputError, match="names no kind"):
        under_protocol(quadratic, {"costs": {"c01": 2}})


def test_a_protocol_without_costs_gives_a_table_none():
    results = api.score(ratings(0), protocol={"observers": OBSERVERS})
    pd.testing.assert_frame_equal(results.results, api.score(ratings(0)).results)
    assert has_note(results, "Without costs", "--protocol")


def test_a_study_scores_while_people_are_part_way(tmp_path):
    study = api.stimuli(small(), tmp_path / "study")
    read(study, "A", trials=6)
    read(study, "B", trials=4)
    assert api.score(study).get("pc").readers == 2
    read(study, "C", trials=1, right=False)
    results = api.score(study)
    assert [results.get("pc").estimate, results.get("pc", reader="C").estimate] == [1, 0]
    assert has_note(results, "C is left out")
    assert has_note(results, "C has read 1 of 12")


def test_a_reversed_scale_is_pointed_out():
    table = ratings(0, cases=30)
    assert not has_note(api.score(table), "below chance")
    assert has_note(api.score(table.assign(score=-table.score)), "Every mean of auc", "may be reversed")
    one_reversed = table.assign(score=table.score.where(table.reader > 0, -table.score))
    assert has_note(api.score(one_reversed), "auc of 0 is clearly below chance")
    assert not has_note(api.score(trials(pc=0.4).assign(alternatives=4)), "below chance")


def test_guessing_is_not_taken_for_a_reversed_scale():
    table = ratings(0, cases=30)
    # Of the 30 cases with a signal, one is rated above all those without, and two below.
    guessed = api.score(table.assign(score=table.case.map({1: 1, 3: -1, 5: -1}).fillna(0)))
    assert guessed.get("auc").estimate == pytest.approx(0.5 - 0.5 / 30)
    assert not has_note(guessed, "below chance")


def test_a_reader_who_has_barely_begun_gets_one_note():
    table = ratings(0, cases=30)
    results = api.score(table[(table.reader > 0) | (table.case == 0)])
    assert has_note(results, "0 is left out")
    assert not has_note(results, "No auc")
    assert not has_note(results, "over the readers who have one")


def test_a_table_that_gives_no_measure_is_an_error():
    with pytest.raises(api.InputError, match="both signal-present and signal-absent"):
        api.score(ratings(0).query("truth == 1"), measure="auc")
    with pytest.raises(api.InputError, match=r"nothing to score.*--cutoff"):
        api.score(ratings(0).query("truth == 1"))


def test_the_curves_file_is_claimed_before_anything_is_read(tmp_path):
    table = tmp_path / "ratings.csv"
    table.write_text("not a table")
    with pytest.raises(api.InputError, match="is an input"):
        api.score(table, curves=table)
    ratings(0).to_csv(table, index=False)
    api.score(table, protocol=QUADRATIC, curves=tmp_path / "curves.csv")
    assert pd.read_csv(tmp_path / "curves.csv").y.tolist() == pytest.approx(api.curves(table, protocol=QUADRATIC).y)


def test_results_as_json_and_in_a_notebook():
    results = api.score(trials(conditions=["<b>a", "b"], readers=2))
    written = json.loads(results.to_json())
    assert list(written) == ["results", "differences"]
    assert list(written["results"][0])[:8] == ["measure", "condition", "reader", "estimate", "se", "df", "low", "high"]
    assert written["results"][0]["reader"] is None
    assert "&lt;b&gt;a" in results._repr_html_()
    assert "<b>" not in results._repr_html_()
    assert len(repr(results)) < 100
    for function in (api.score, api.curves, api.plan, api.rating_area):
        assert "return" in typing.get_type_hints(function)


@pytest.mark.parametrize("arrays", [([1], [1, 2]), ([1, np.nan], [1, 2]), (["a", "b"], [1, 2]), ([1, 2], [1, 2], [1])])
def test_rating_area_refuses_what_it_cannot_score(arrays):
    with pytest.raises(api.InputError):
        api.rating_area(*arrays)
