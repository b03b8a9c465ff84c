"""Feedback never gives away a case that is still to come."""

import numpy as np
import pytest

from readerlab import api
from readerlab.experiment.concerns import reading_concerns, viewing_sentences
from readerlab.experiment.feedback import without_feedback
from readerlab.experiment.schedule import main_plan
from readerlab.study.responses import readers_of
from support import read, small

TWO = {"a": {}, "b": {"noise.sigma": 20}}
LUMPY = {"kind": "lumpy", "count": 5, "amplitude": 10, "sigma": 3}


def with_feedback(study):
    """Read a study, and return its trials that were followed by feedback, and its screens."""
    screens = read(study, "R1")
    following = [screens[index + 1]["kind"] for index, screen in enumerate(screens) if screen["kind"] == "trial"]
    plan = readers_of(study)["R1"].plan()
    return [trial for trial, kind in zip(plan, following, strict=True) if kind == "feedback"], screens


def test_a_repeated_case_has_feedback_only_the_second_time(tmp_path):
    study = api.stimuli(small(conditions=TWO, procedure={"feedback": "points", "repeats": 0.25}), tmp_path / "s")
    told, _ = with_feedback(study)
    plan = readers_of(study)["R1"].plan()
    for trial in told:
        assert (trial.condition, trial.trial) not in [(t.condition, t.trial) for t in plan[trial.position + 1 :]]
    assert [sum(trial.condition == name for trial in told) for name in "ab"] == [12, 12]
    assert "after 24 of the 30 trials" in viewing_sentences(study)[1]
    assert reading_concerns(study) == []


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"background": LUMPY}, 0),
        ({"signal": {"sigma": 2, "x": {"uniform": [4, 28]}}}, 0),
        ({"share": ["noise"]}, 0),
        ({"background": LUMPY, "share": []}, 24),
    ],
)
def test_conditions_that_share_draws_all_go_without(tmp_path, changes, told):
    study = api.stimuli(small(conditions=TWO, procedure={"feedback": "correct"}, **changes), tmp_path / "s")
    trials, screens = with_feedback(study)
    assert len(trials) == told
    block_scores = [screen for screen in screens if "last 12 trials you got 12 right" in screen.get("body", "")]
    assert len(block_scores) == (0 if told else 2)


def test_the_first_image_of_a_rated_pair_from_files_goes_without(tmp_path):
    for name in ("present", "absent"):
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(len(name)).normal(size=(6, 8, 8)))
    images = {"present": tmp_path / "present.npy", "absent": tmp_path / "absent.npy", "pairing": "order"}
    protocol = {"images": images, "task": {"kind": "rating"}, "procedure": {"feedback": "correct"}}
    study = api.stimuli(protocol, tmp_path / "s")
    told, _ = with_feedback(study)
    last_showings = {trial.trial: trial for trial in readers_of(study)["R1"].plan()}
    assert set(told) == set(last_showings.values())
    read(study, "try-out", trials=2, pilot=True)
    assert "saw 2 of the study's own trials" in reading_concerns(study)[0]


def test_a_reused_image_has_feedback_only_the_last_time(tmp_path, monkeypatch):
    study = api.stimuli(small(task={"trials": 4}), tmp_path / "s")
    monkeypatch.setattr(study, "image_numbers", lambda _: np.array([[0, 4], [1, 4], [2, 4], [3, 5]]))
    plan = main_plan(study, "R1", 0)
    sharing = [trial.position for trial in plan if trial.trial < 3]
    assert without_feedback(study, plan) == set(sharing[:2])
    read(study, "R1")
    assert api.response_table(study).sort_values("case").absent_case.tolist() == ["image-4"] * 3 + ["image-5"]
