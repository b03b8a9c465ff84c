"""Washouts and gaps between two showings of a case, also in studies that have grown or been packed."""

import pytest

from readerlab import api
from readerlab.experiment.concerns import reading_concerns
from readerlab.experiment.schedule import main_plan
from readerlab.study.responses import readers_of
from support import let_time_pass, read, stored

TWO = {"conditions": {"full": {}, "half": {"noise.sigma": 14}}, "share": ["noise"]}


def trials_in(screens):
    return sum(screen["kind"] == "trial" for screen in screens)


def gaps(trials):
    """The number of trials between each two showings of one case, by brute force."""
    cases = [trial.trial for trial in trials]
    return [
        later - earlier - 1 for later, case in enumerate(cases) for earlier in range(later) if cases[earlier] == case
    ]


@pytest.mark.parametrize("packed", [False, True])
def test_a_washout_stops_a_reader_until_it_is_over(make, tmp_path, packed):
    study = make(**TWO, task={"trials": 3}, procedure={"washout_days": 2})
    if packed:
        study = api.Study(api.pack(study, tmp_path / "station"))
    screens = read(study, "R1")
    assert (trials_in(screens), screens[-1]["title"]) == (3, "That is all for now")
    let_time_pass(study, hours=47.9)
    (refusal,) = read(study, "R1")
    assert "You can go on from" in refusal["body"]
    assert len(readers_of(study)["R1"].sittings()) == 1
    let_time_pass(study, hours=0.2)
    assert trials_in(read(study, "R1")) == 3


@pytest.mark.parametrize(("share", "pilot"), [({"share": []}, False), ({}, True)], ids=["no shared cases", "a pilot"])
def test_who_needs_no_washout(make, share, pilot):
    study = make(**TWO | share, task={"trials": 3}, procedure={"washout_days": 2})
    assert trials_in(read(study, "R1", pilot=pilot)) == 6


def test_added_trials_come_after_the_rest_with_washouts_of_their_own(make):
    settings = TWO | {"procedure": {"washout_days": 2}}
    study = make(task={"trials": 3}, **settings)
    read(study, "R1")
    let_time_pass(study, hours=49)
    read(study, "R1")
    let_time_pass(study, hours=49)
    before = stored(study)
    study = make(task={"trials": 5}, **settings)
    assert trials_in(read(study, "R1")) == 2
    let_time_pass(study, hours=49)
    assert trials_in(read(study, "R1")) == 2
    assert [(each.condition, each.trial, each.choice) for each in stored(study)[:6]] == [
        (each.condition, each.trial, each.choice) for each in before
    ]
    assert sorted((each.condition, each.trial) for each in stored(study)) == [
        (name, n) for name in ("full", "half") for n in range(5)
    ]


@pytest.mark.parametrize(
    ("conditions", "procedure", "least"),
    [
        (TWO, {}, 8),
        (TWO, {}, 19),
        (TWO, {"order": "interleaved"}, 19),
        (TWO, {"order": "interleaved", "repeats": 0.5}, 8),
        ({}, {"repeats": 1}, 19),
    ],
)
def test_showings_of_one_case_are_kept_apart(make, conditions, procedure, least):
    study = make(**conditions, task={"trials": 20}, procedure=procedure | {"min_gap": least})
    cases = len(study.conditions) * 20
    for number in range(4):
        plan = main_plan(study, f"R{number}", number)
        assert len({(trial.condition, trial.trial, trial.repeat) for trial in plan}) == len(plan)
        assert len(plan) == cases * (1 + procedure.get("repeats", 0))
        assert min(gaps(plan)) >= least


def test_a_gap_that_exclusions_have_closed_is_reported(make):
    study = make(**TWO, task={"trials": 4}, procedure={"min_gap": 3})
    api.exclude(study, case="2", reason="artefact")
    read(study, "R1")
    assert reading_concerns(study) == ["R1 saw a case again after only 2 trials, though min_gap is 3."]


def test_a_station_gives_the_screens_and_the_scores_that_its_study_would(make, tmp_path):
    task = {"trials": 6, "estimate": ["amplitude"], "questions": {"quality": {"options": ["poor", "good"]}}}
    procedure = {"reference": True, "cues": True, "practice": {"trials": 2}, "min_gap": 3}
    study = make(**TWO, task=task, procedure=procedure, display={"tools": ["window"], "presets": ["brain"]})
    station = api.Study(api.pack(study, tmp_path / "station"))
    away, here = read(station, "R1"), read(study, "R2")
    for key in ("kind", "arrangement", "prompt", "progress"):
        assert [screen.get(key) for screen in away] == [screen.get(key) for screen in here]
    api.merge(study, station.path)
    assert min(gaps(stored(study))) >= 3
    assert {reply for response in stored(study) for reply in response.replies.values()} == {2}
