"""Free response and ordinal questions, from a study or from files through `score`."""

import json

import pytest

from readerlab import api
from readerlab.api.sources import load_dataset
from support import command, expected, read, shared, small


def test_marks_and_truth_files_give_rjafrocs_figure_on_the_command_line():
    files = [shared(f"reference/froc/thompson_{part}.csv") for part in ("marks", "truth")]
    found = json.loads(command("score", *files, "--measure", "wafroc", "--json").stdout)
    answers = expected("reference/froc/thompson.expected.json")
    assert found["differences"][0]["p"] == pytest.approx(answers["fom"]["wAFROC"]["or_jackknife"]["p"], abs=1e-9)


def test_a_read_study_is_scored_and_can_be_matched_again(tmp_path):
    signal = {"amplitude": 30, "sigma": 1.5, "count": {"choice": [1, 2]}}
    signal |= {"x": {"uniform": [8, 28]}, "y": {"uniform": [8, 20]}}
    image = {"size": [24, 32], "pixel_mm": 0.5}
    study = api.stimuli(small(image=image, signal=signal, task={"kind": "free-response", "trials": 4}), tmp_path / "s")
    read(study, "right")
    read(study, "corner", right=False)
    results = api.score(study)
    assert results.get("wafroc", reader="right").estimate == 1
    assert results.get("wafroc", reader="corner").estimate == 0
    assert results.get("nlf", reader="corner").estimate == 1
    assert results.get("hit_rmse_x_mm", reader="right").estimate == 0
    anywhere = api.score(study, measure="llf", match_radius="50 mm")
    lesions = len(load_dataset(study).table.free_response.lesions)
    assert anywhere.get("llf", reader="corner").estimate == pytest.approx(4 / lesions)


def test_an_ordinal_question_is_graded_and_can_stand_for_the_rating(tmp_path):
    task = {"kind": "rating", "trials": 6, "questions": {"birads": {"options": ["1", "2", "3", "4", "5"]}}}
    study = api.stimuli(small(task=task), tmp_path / "s")
    read(study, "A")
    results = api.score(study)
    assert results.get("auc").estimate == 1
    assert results.get("grade_birads").estimate == 3
    as_rating = api.score(study, rating="BIRADS", cutoff=3)
    assert as_rating.get("auc").estimate == 0.5
    assert (as_rating.get("sensitivity").estimate, as_rating.get("specificity").estimate) == (1, 0)
