"""The methods text says how people read: their tools, questions, revisions and pauses."""

import pandas as pd

from readerlab import api
from readerlab.experiment.sitting import open_sitting
from support import act, answer, let_time_pass, read, small


def view(tool, **changes):
    return {"seconds": 0.5, "tool": tool, "low": -40, "high": 40, "zoom": 3, "x": 15.5, "y": 11.5} | changes


def test_tools_slices_questions_and_revisions(tmp_path, text_of):
    protocol = small(
        image={"size": [4, 24, 32]},
        signal={"sigma": 1, "z": 1},
        task={"trials": 4, "questions": {"quality": {"text": "Image quality", "options": ["poor", "fair", "good"]}}},
        display={"tools": ["window", "zoom"], "presets": ["lung"]},
        procedure={"go_back": True},
    )
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    with open_sitting(study, "R1") as sitting:
        sitting.station = {"window": [1920, 1080], "zoom": {"default": 2.5}, "browser": "Chrome 156"}
        act(sitting, "continue")
        for tools in (["zoom", "fit"], ["window"], ["preset", "zoom"]):
            act(sitting, "look", viewing=[view("scroll", slice=2), *(view(tool, slice=2) for tool in tools)])
            answer(sitting)
        act(sitting, "back")
        act(sitting, "confirm")
        answer(sitting)
    text = text_of(study, "Methods")
    for words in (
        "For each image they were also given “Image quality” (a scale of 3 steps from “poor” to “good”).",
        "answered 1 of the 4 trials again",
        "an image pixel taking 2.5 screen pixels",
        "Readers could set the window and level, zoom and pick among 2 preset windows.",
        "Of the 4 trials, they changed the window in 2 and zoomed in 2.",
        "50% of the slices were shown, and in 1 of 4 trials only the first",
        "a web browser (Chrome 156) with a window of 1920 by 1080",
    ):
        assert words in text
    assert "pixels per degree at" not in text


def test_oblong_pixels_are_said_to_be_drawn_in_proportion(tmp_path, text_of):
    study = api.stimuli(small(image={"size": [24, 32], "pixel_mm": [1, 0.5]}, task={"trials": 4}), tmp_path / "study")
    read(study, "R1")
    text = text_of(study, "Methods")
    assert "took 8 screen pixels across" in text
    assert "drawn 2 times as tall as wide" in text


def test_the_washout_and_the_gap_are_those_that_readers_really_had(tmp_path, text_of):
    protocol = small(
        task={"trials": 4},
        conditions={"full": {}, "half": {"noise.sigma": 14}},
        share=["noise"],
        procedure={"washout_days": 7, "min_gap": 3},
    )
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    read(study, "R1")
    let_time_pass(study, hours=36)
    read(study, "R2")
    let_time_pass(study, hours=8 * 24)
    read(study, "R1")
    read(study, "R2")
    text = text_of(study, "Methods")
    assert "a washout of 7 days between conditions that shared cases, and readers left 8.0 to 9.5 days" in text
    assert "at least 3 other trials apart" in text
    assert "The window, level and zoom were fixed." in text


def test_a_pause_is_given_without_a_washout_and_excluded_cases_are_not_left_to_read(tmp_path, text_of):
    protocol = small(task={"trials": 4}, conditions={"full": {}, "half": {"noise.sigma": 14}}, share=["noise"])
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    read(study, "R1", trials=4)
    let_time_pass(study, hours=36)
    api.exclude(study, case=2, reason="motion")
    read(api.Study(study.path), "R1")
    text = text_of(study.path, "Methods")
    assert "Between conditions that shared cases, readers left 1.5 days." in text
    assert "had read" not in text


def test_free_response_counts_every_image_and_claims_no_estimate_that_was_not_asked_for(tmp_path, text_of):
    signal = {"shape": "disk", "radius": 2, "count": {"choice": [0, 1, 2]}, "x": {"uniform": [4, 27]}}
    protocol = small(signal=signal, task={"kind": "free-response", "trials": 6})
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    read(study, "R1")
    text = text_of(study, "Methods")
    assert "One reader searched 12 images" in text
    assert "They estimated" not in text


def test_feedback_on_estimates_and_the_aids_are_stated(tmp_path, text_of):
    procedure = {"feedback": "points", "reference": True, "cues": True}
    protocol = small(
        signal={"sigma": {"uniform": [1, 2]}}, task={"trials": 3, "estimate": ["sigma"]}, procedure=procedure
    )
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    read(study, "R1")
    text = text_of(study, "Methods", "Estimates")
    assert "shown the answer and their points after each trial. That feedback gave the true values" in text
    assert "A picture of a typical signal was shown" in text
    assert "where the signal could be were marked" in text
    assert "not found" not in text


def test_an_angle_is_drawn_in_the_turn_nearest_to_the_truth(text_of, figures):
    table = pd.DataFrame({"case": [1, 2], "correct": 1, "true_angle": [179, 90], "present_angle": [2, 80]})
    text_of(table, "Estimates")
    points = figures[0].axes[0].lines[-1].get_xydata()
    assert sorted(points.tolist()) == [[90, 80], [179, 182]]
