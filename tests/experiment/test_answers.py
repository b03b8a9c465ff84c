"""Extra questions, going back, free marks, viewing logs and the costs in feedback, through the sitting alone."""

import pytest

from readerlab import api
from readerlab.experiment.concerns import reading_concerns
from readerlab.study.responses import readers_of
from support import act, answer, at_first_trial, give, lesions, lineup, read, stored

QUESTIONS = {
    "birads": {"options": ["1", "2", "3", "4a", "4b", "5"]},
    "finding": {"kind": "choice", "options": ["mass", "none"], "required": False},
    "note": {"kind": "comment"},
    "flag": {"kind": "flag"},
}
FREE = {
    "image": {"size": 48},
    "signal": {"shape": "disk", "radius": 3, "count": 2, "x": {"uniform": [6, 41]}, "y": {"uniform": [6, 41]}},
    "task": {"kind": "free-response", "trials": 2, "rating_steps": 5},
}


def view(seconds, tool, **changes):
    return {"seconds": seconds, "tool": tool, "low": -40, "high": 40, "zoom": 8, "x": 15.5, "y": 11.5} | changes


def skip_to_signal(sitting):
    while lineup(sitting) != (0,):
        if answer(sitting)["kind"] == "feedback":
            act(sitting, "continue")


def test_a_scale_stays_with_its_image_and_only_required_questions_hold_a_trial_up(make):
    study = make(task={"trials": 4, "questions": QUESTIONS})
    with at_first_trial(study) as sitting:
        for _ in range(4):
            present = lineup(sitting).index(0)
            act(sitting, "choose", image=0)
            give(sitting, present, {"question_birads": 5})
            assert "missing" in act(sitting, "confirm")["notice"]
            give(sitting, 1 - present, {"question_birads": 2})
            act(sitting, "confirm")
    table = api.response_table(study)
    assert (set(table.present_question_birads), set(table.absent_question_birads)) == ({5}, {2})
    assert [reply for reply in stored(study)[0].replies.items() if reply[0][0] is None] == [((None, "flag"), 0)]


def test_a_flag_never_starts_in_focus_and_a_raised_one_is_reported_with_its_comment(make):
    study = make(task={"trials": 2, "questions": {name: QUESTIONS[name] for name in ("note", "flag")}})
    with at_first_trial(study) as sitting:
        assert act(sitting, "choose", image=0)["focus"] is None
        assert "2,000 characters" in act(sitting, "write", field=0, text="x" * 2001)["notice"]
        act(sitting, "write", field=0, text=" Clip in view ")
        give(sitting, None, {"question_flag": 1})
        act(sitting, "confirm")
    assert f'case {stored(study)[0].trial + 1} (R1: "Clip in view")' in reading_concerns(study)[0]


def test_only_a_rating_of_absent_needs_no_mark(make):
    study = make(task={"kind": "rating", "trials": 2, "rating_steps": 5, "estimate": ["x", "y"]})
    with at_first_trial(study) as sitting:
        assert not give(sitting, 0, {"rating": 2})["complete"]
        assert give(sitting, 0, {"rating": 1})["complete"]
        act(sitting, "confirm")
    assert (stored(study)[0].ratings, stored(study)[0].estimates) == ([1], [{}])


def test_going_back_keeps_both_answers_and_the_unfinished_one_that_was_left(make):
    study = make(task={"trials": 3}, procedure={"go_back": True})
    with at_first_trial(study) as sitting:
        assert not sitting.current()["can_go_back"]
        wrong = answer(sitting, right=False) and stored(study)[0].choice
        act(sitting, "choose", image=1, seconds=3)
        again = act(sitting, "back", seconds=4)
        assert (again["choice"], again["progress"], again["can_go_back"]) == (wrong, "back at 1 / 3", False)
        act(sitting, "choose", image=1 - wrong, seconds=5)
        resumed = act(sitting, "confirm", seconds=6)
        assert (resumed["choice"], resumed["progress"]) == (1, "2 / 3")
        act(sitting, "confirm", seconds=7)
    first, revised, second = readers_of(study)["R1"].every_response("main")
    assert [(each.position, each.revision) for each in (first, revised, second)] == [(0, 0), (0, 1), (1, 0)]
    assert (first.correct, revised.correct) == (False, True)
    assert (revised.total_seconds, second.total_seconds) == (2 + 6, 4 + 7)
    assert api.response_table(study).correct[0] == 1
    assert [screen["progress"] for screen in read(study, "R1") if screen["kind"] == "trial"] == ["3 / 3"]


@pytest.mark.parametrize("procedure", [{}, {"go_back": True, "feedback": "correct"}])
def test_nobody_goes_back_unless_allowed_or_once_they_know_the_truth(make, procedure):
    with at_first_trial(make(procedure=procedure)) as sitting:
        answer(sitting)
        second = act(sitting, "continue")
        assert act(sitting, "back")["id"] == second["id"]


def test_time_on_each_slice_is_stored_and_an_unscrolled_volume_is_flagged(make):
    study = make(image={"size": [5, 24, 32]}, signal={"sigma": 1, "z": 2}, task={"trials": 2})
    with at_first_trial(study) as sitting:
        changes = [view(0, "start", slice=2), view(1.5, "scroll", slice=3), view(1.75, "scroll", slice=4)]
        act(sitting, "choose", image=0, seconds=2, viewing=changes)
        act(sitting, "confirm", seconds=4, viewing=[view(3, "scroll", slice=3)])
        answer(sitting)
    scrolled, unscrolled = stored(study)
    assert scrolled.details["slice_seconds"] == [0, 0, 1.5, 1.25, 1.25]
    assert scrolled.details["viewing"]["slice"] == [2, 3, 4, 3]
    assert unscrolled.details["slice_seconds"] == [0, 0, 2, 0, 0]
    assert api.response_table(study).unscrolled.tolist() == [0, 1]
    assert "1 of 2 trials without scrolling" in reading_concerns(study)[0]


def test_pictures_of_the_signal_follow_the_estimate_and_the_window(make):
    task = {"kind": "rating", "trials": 2, "estimate": ["amplitude"], "ranges": {"amplitude": [0, 20]}}
    display = {"window": 255, "level": 0, "tools": ["window"]}
    with at_first_trial(
        make(task=task, display=display, signal={"amplitude": 10, "sigma": 2}, procedure={"reference": True})
    ) as sitting:

        def peaks(screen):
            examples = screen["reference"], screen["fields"][0]["sample"]
            return [int(sitting.pixels(example["picture"]["id"]).max()) - 128 for example in examples]

        assert peaks(sitting.current()) == [10, 0]
        assert peaks(give(sitting, 0, {"amplitude": 17})) == [10, 17]
        assert peaks(act(sitting, "look", viewing=[view(1, "window", low=0, high=85)])) == [30, 51]


def test_feedback_gives_the_cost_of_the_choice_and_of_each_estimate(make):
    task = {"trials": 2, "estimate": ["amplitude", "sigma"], "labels": {"amplitude": {"text": "density", "unit": "HU"}}}
    study = make(
        task=task, costs={"kind": "quadratic", "c01": 2, "c10": 1, "c11": 1}, procedure={"feedback": "correct"}
    )
    told = []
    with at_first_trial(study) as sitting:
        for right in (True, False):
            present = lineup(sitting).index(0)
            act(sitting, "choose", image=present if right else 1 - present)
            for image in (0, 1):
                give(sitting, image, {"amplitude": 7})
                give(sitting, image, {"sigma": 3})
            told.append({row["label"]: row["words"] for row in act(sitting, "confirm")["rows"]})
            act(sitting, "continue")
    assert told[0] == {
        "Your choice": "correct: costs nothing",
        "Density": "you gave 7 HU, and it was 5: costs 4",
        "Size": "you gave 3 pixels, and it was 2: costs 1",
        "This trial": "costs 5",
    }
    assert told[1]["Your choice"] == f"a miss and a false alarm: costs {2 * (5**2 + 2**2) + 7**2 + 3**2}"


def test_feedback_says_when_its_costs_do_not_add_up(make):
    capped = "min(1, (estimate_amplitude - true_amplitude)^2 + (estimate_sigma - true_sigma)^2)"
    costs = {"kind": "expression", "true_positive": capped, "false_negative": "1", "false_positive": "1"}
    task = {"trials": 2, "estimate": ["amplitude", "sigma"], "estimate_on": "chosen"}
    with at_first_trial(make(task=task, costs=costs, procedure={"feedback": "correct"})) as sitting:
        present = lineup(sitting).index(0)
        act(sitting, "choose", image=present)
        give(sitting, present, {"amplitude": 7})
        give(sitting, present, {"sigma": 2.5})
        _, contrast, size, total = (row["words"] for row in act(sitting, "confirm")["rows"])
    assert (contrast.endswith("costs 1"), size.endswith("costs 0.25")) == (True, True)
    assert total == "costs 1. Each error above is costed as if it were the only one"


def test_nothing_marked_takes_two_returns_and_is_an_answer(make):
    study = make(**FREE)
    with at_first_trial(study) as sitting:
        assert "Nothing is marked" in act(sitting, "confirm")["notice"]
        act(sitting, "add", values={"x": 3, "y": 4})
        act(sitting, "delete", field=0)
        assert "Nothing is marked" in act(sitting, "confirm")["notice"]
        assert not stored(study)
        act(sitting, "confirm")
    assert api.response_table(study).marks.tolist() == [0]


def test_each_free_mark_keeps_its_own_rating_and_feedback_charges_each(make):
    study = make(**FREE, costs={"c01": 3, "c10": 0.5}, procedure={"feedback": "correct"})
    with at_first_trial(study) as sitting:
        skip_to_signal(sitting)
        found = {axis: lesions(sitting)[0][axis] for axis in "xy"}
        for place, rating in (({"x": 47, "y": 0}, 1), (found, 5), ({"x": 0, "y": 0}, 2)):
            assert not act(sitting, "add", values=place)["complete"]
            give(sitting, 0, {"rating": rating})
        act(sitting, "delete", field=0)
        feedback = act(sitting, "confirm")
    assert stored(study)[-1].marks == [found | {"rating": 5}, {"x": 0, "y": 0, "rating": 2}]
    assert feedback["verdict"] == "You found 1 of 2, and made 1 false mark"
    assert [row["words"] for row in feedback["rows"]] == ["1: costs nothing", "1: costs 3", "1: costs 0.5", "costs 3.5"]
    assert [truth["label"] for truth in feedback["truth"]] == ["missed", "found"]
