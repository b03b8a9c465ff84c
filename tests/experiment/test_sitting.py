"""The sitting through JSON alone, with no front end."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from readerlab import api
from readerlab.experiment.concerns import reading_concerns, viewing_sentences
from readerlab.experiment.sitting import open_sitting
from readerlab.study.responses import ReaderFile, readers_of
from support import act, answer, at_first_trial, give, lineup, read, stored, watch

MOVING = {"amplitude": 30, "sigma": {"uniform": [1, 3]}, "x": {"uniform": [4, 28]}, "y": {"uniform": [4, 20]}}


def test_screens_are_json_and_tell_nothing_of_the_truth(make):
    task = {"trials": 4, "estimate": ["x", "y", "sigma"], "ratings": True}
    study = make(signal=MOVING, task=task, conditions={"full-dose": {}, "half-dose": {"noise.sigma": 14}})
    screens = read(study, "R1")
    assert json.loads(json.dumps(screens)) == screens
    assert "dose" not in json.dumps(screens)
    trials = [screen for screen in screens if screen["kind"] == "trial"]
    anonymous = {json.dumps(screen | {"progress": ""}).replace(screen["id"], "") for screen in trials}
    assert (len(trials), len(anonymous)) == (8, 1)


def test_pictures_are_the_stored_images_and_only_the_current_ones(make):
    study = make()
    with at_first_trial(study) as sitting:
        pictures, planned = sitting.current()["pictures"], readers_of(study)["R1"].plan()[0]
        for picture, alternative in zip(pictures, planned.shown, strict=True):
            wanted = study.images()[planned.trial, alternative]
            assert picture["window"] == [study.window().low, study.window().high]
            np.testing.assert_array_equal(sitting.pixels(picture["id"]), wanted)
        answer(sitting)
        with pytest.raises(api.InputError, match="not on the current screen"):
            sitting.pixels(pictures[0]["id"])


def test_a_repeated_or_stale_action_does_nothing(make):
    study = make(procedure={"confirm": False})
    with at_first_trial(study) as sitting:
        action = {"kind": "choose", "image": 1, "screen": sitting.current()["id"], "step": 0, "seconds": 1}
        second_trial = sitting.submit(action)
        assert sitting.submit(action) == sitting.current() == second_trial
        unsent = action | {"screen": second_trial["id"]}
    with at_first_trial(study) as sitting:
        sitting.submit(action)
        sitting.submit(unsent)
    assert [response.choice for response in stored(study)] == [1]


def test_a_repeated_nudge_moves_once(make):
    with at_first_trial(make(task={"kind": "rating", "trials": 2, "rating_steps": 9})) as sitting:
        action = {"kind": "nudge", "field": 0, "name": "rating", "steps": 1, "seconds": 1}
        action |= {"screen": sitting.current()["id"], "step": 0}
        sitting.submit(action)
        assert sitting.submit(action)["fields"][0]["values"] == {"rating": 6}


def test_an_answer_that_could_not_be_saved_can_be_sent_again(make, monkeypatch):
    study = make()
    with at_first_trial(study) as sitting:
        before = act(sitting, "choose", image=0)
        with monkeypatch.context() as patch:
            patch.setattr(ReaderFile, "save", lambda *_: open("/"))  # noqa: SIM115
            with pytest.raises(IsADirectoryError):
                act(sitting, "confirm")
        assert sitting.current() == before
        act(sitting, "confirm")
    assert len(stored(study)) == 1


@pytest.mark.parametrize(
    "details",
    [{"kind": "jump"}, {"kind": "choose", "image": -1}, {"kind": "set", "field": 0, "values": {"x": float("nan")}}],
)
def test_a_malformed_action_is_refused(make, details):
    with at_first_trial(make()) as sitting, pytest.raises(api.InputError, match="not an action"):
        act(sitting, **details)


def test_a_second_sitting_of_one_reader_is_refused(make):
    study = make()
    with open_sitting(study, "R1"), pytest.raises(api.InputError, match="already reading"), open_sitting(study, "R1"):
        pass


def test_a_choice_too_quick_to_have_been_seen_answers_nothing(make):
    study = make(procedure={"confirm": False})
    with at_first_trial(study) as sitting:
        act(sitting, "choose", image=0, seconds=0.9)
        assert act(sitting, "choose", image=0, seconds=0.12)["choice"] is None
        act(sitting, "choose", image=1, seconds=0.4)
    assert [(response.choice, response.seconds) for response in stored(study)] == [(0, 0.9), (1, 0.4)]


def test_ratings_may_not_contradict_the_choice(make):
    study = make(task={"trials": 2, "ratings": True})
    with at_first_trial(study) as sitting:
        act(sitting, "choose", image=0)
        give(sitting, 0, {"rating": 12})
        give(sitting, 1, {"rating": 90})
        assert "disagree" in act(sitting, "confirm")["notice"]
        assert not stored(study)
        act(sitting, "choose", image=1)
        act(sitting, "confirm")
    assert (stored(study)[0].choice, stored(study)[0].ratings) == (1, [12, 90])


def test_a_size_past_its_limit_is_pointed_out_and_recorded(make):
    study = make(signal=MOVING, task={"trials": 2, "estimate": ["x", "y", "sigma"], "estimate_on": "chosen"})
    with at_first_trial(study) as sitting:
        act(sitting, "choose", image=0)
        assert "can't go past 4.5" in give(sitting, 0, {"x": 3, "y": 3, "sigma": 9})["notice"]
        act(sitting, "confirm")
        act(sitting, "choose", image=0)
        give(sitting, 0, {"x": 3, "y": 3, "sigma": 9})
        assert not give(sitting, 0, {"sigma": 2})["notice"]
        act(sitting, "confirm")
    assert [response.details for response in stored(study)] == [{"at_limit": ["sigma"]}, {}]
    assert "size past the limit of task.ranges in 1 of 2" in reading_concerns(study)[0]


def test_stepped_estimates_start_anywhere_in_their_range(make):
    task = {"trials": 40, "estimate": ["amplitude"], "ranges": {"amplitude": [0, 1]}}
    study = make(task=task, signal={"amplitude": 0.5, "sigma": 2})
    with at_first_trial(study) as sitting:
        for _ in range(40):
            act(sitting, "choose", image=0)
            for image in (0, 1):
                act(sitting, "nudge", field=image, name="amplitude", steps=1)
            act(sitting, "confirm")
    starts = np.sort([estimate["amplitude"] for response in stored(study) for estimate in response.estimates])
    # The 0.1% point of Kolmogorov's statistic for 80 uniform draws.
    assert np.abs(starts - (np.arange(80) + 0.5) / 80).max() < 0.215


def test_timed_images_are_given_once_and_take_no_early_answer(make):
    study = make(task={"trials": 2, "presentation": "intervals"}, procedure={"duration_ms": 200})
    with at_first_trial(study) as sitting:
        screen = act(sitting, "choose", image=0)
        assert (screen["pictures"], screen["choice"]) == ([], None)
        assert screen["timing"] == {"gap": {"amount": 500, "unit": "ms"}, "exposure": {"amount": 200, "unit": "ms"}}
        watch(sitting, frames=12, ms=200.1)
        assert act(sitting, "begin")["pictures"] == []
        answer(sitting)
    assert stored(study)[0].details == {"exposures": [{"frames": 12, "ms": 200.1}] * 2}
    assert reading_concerns(study) == []
    assert "200 ms (measured: median 200 ms" in viewing_sentences(study)[0]


def test_replays_dropped_frames_and_different_screens_are_reported(make):
    study = make(task={"trials": 2}, procedure={"frames": 30})
    with at_first_trial(study) as sitting:
        watch(sitting)
    with at_first_trial(study) as sitting:
        answer(sitting)
        watch(sitting, dropped_frames=165)
        answer(sitting)
    with open_sitting(study, "R2") as sitting:
        sitting.station = {"refresh_hz": 143.9}
        act(sitting, "continue")
    assert api.response_table(study).earlier_showings.tolist() == [1, 0]
    replayed, dropped, rates = reading_concerns(study)
    assert "R1 saw 1 of 2 timed trials more than once" in replayed
    assert "1 of 2 timed trials, 165 in all" in dropped
    assert "500 ms for R1 at 60 Hz, and 208 ms for R2 at 144 Hz" in rates
    assert reading_concerns(study, "R2") == [rates]


@pytest.mark.parametrize(("right", "practised"), [(True, 4), (False, 12)])
def test_practice_runs_to_its_criterion_on_other_images(make, right, practised):
    study = make(procedure={"practice": {"trials": 4, "criterion": 0.75}})
    screens = read(study, "R1", trials=1, right=right) + read(study, "R1", right=right)
    assert sum(screen["kind"] == "feedback" for screen in screens) == len(stored(study, "practice")) == practised
    assert len(api.response_table(study)) == 12
    assert not np.isin(study.images(part="practice")[:, :, 0, 0], study.images()[:, :, 0, 0]).any()
    assert any("never reached the practice criterion" in concern for concern in reading_concerns(study)) != right


def test_breaks_come_between_blocks_and_conditions(make):
    kinds = [screen["kind"] for screen in read(make(procedure={"block": 5}, conditions={"a": {}, "b": {}}), "R1")]
    assert [len(list(run)) for kind, run in itertools.groupby(kinds) if kind == "trial"] == [5, 5, 2, 5, 5, 2]


def test_reader_ids_are_guarded(make):
    study = make()
    read(study, "Zoé-01", trials=2)
    for mistyped in ("zoé-01", "Zoe 1", "Zoé-01.", "simulated-9", "Pooled", ""):
        with pytest.raises(api.InputError):
            read(study, mistyped)
    with open_sitting(study, "Zoa-01") as sitting:
        assert sitting.current()["title"] == "New reader: Zoa-01"
        assert "Zoé-01" in sitting.current()["body"]
    assert "has read 2 of 12" in read(study, "Zoe\u0301-01\u00a0", trials=3)[0]["body"]
    assert list(readers_of(study)) == ["Zoé-01"]


def test_a_pilot_is_kept_apart_and_gets_images_and_truth_of_its_own(make):
    study = make(signal=MOVING | {"amplitude": 300}, procedure={"feedback": "correct"})
    study_images = {image.tobytes() for image in study.images().reshape(24, -1)}
    with at_first_trial(study, "try-out", pilot=True) as sitting:
        for _ in range(12):
            feedback = answer(sitting)
            greys = [sitting.pixels(picture["id"]) for picture in feedback["pictures"]]
            assert not study_images & {grey.tobytes() for grey in greys}
            (truth,) = feedback["truth"]
            place = truth["outline"]["position"]
            assert greys[truth["image"]][round(place["y"]), round(place["x"])] > 200
            act(sitting, "continue")
    assert api.response_table(study).empty
    assert reading_concerns(study) == []


def test_one_answer_serves_both_classes(make):
    task = {"trials": 2, "estimate": ["amplitude", "phi_amplitude"], "one_answer": True}
    study = make(absent_signal={"sigma": 4}, task=task, costs={"kind": "quadratic"})
    read(study, "R1")
    table = api.response_table(study)
    assert table.absent_phi_amplitude.tolist() == table.absent_amplitude.tolist() == pytest.approx([7.5 * 0.52] * 2)


@pytest.mark.parametrize(("amplitude", "label", "peak"), [(10, "real contrast", 25.5), (0.5, "7× stronger", 8.925)])
def test_the_reference_has_its_real_contrast_or_says_otherwise(make, amplitude, label, peak):
    display = {"window": 100, "level": 0}
    study = make(signal={"amplitude": amplitude, "sigma": 2}, display=display, procedure={"reference": True})
    with at_first_trial(study) as sitting:
        reference = sitting.current()["reference"]
        assert label in reference["label"]
        assert sitting.pixels(reference["picture"]["id"]).max() == pytest.approx(128 + peak, abs=0.5)


def test_a_mark_as_costly_as_a_miss_is_not_called_correct(make):
    task = {"trials": 2, "estimate": ["x", "y"], "estimate_on": "chosen"}
    costs = {"kind": "localisation", "radius": 2}
    study = make(signal={"sigma": 2, "x": 5, "y": 5}, task=task, costs=costs, procedure={"feedback": "correct"})
    verdicts = []
    with at_first_trial(study) as sitting:
        for x in (6, 25):
            image = lineup(sitting).index(0)
            act(sitting, "choose", image=image)
            give(sitting, image, {"x": x, "y": 5})
            verdicts.append(act(sitting, "confirm")["verdict"])
            act(sitting, "continue")
    assert verdicts == ["Correct", "You chose the image with the signal, but your error costs as much as a miss"]


def test_instructions_give_the_costs_even_in_the_study_s_own_words(make):
    study = make(costs={"c01": 7}, procedure={"instructions": "Find the nodule. Look at the costophrenic angle."})
    body = read(study, "R1", trials=1)[0]["body"]
    assert "Find the nodule." in body
    assert "costs 7" in body


def test_only_the_view_needs_psychopy():
    script = (
        "import sys, readerlab.api.commands.run;"
        "sys.exit(any(name.startswith(('psychopy', 'pyglet')) for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
