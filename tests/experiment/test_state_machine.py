"""Reading without a window."""

import collections
import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readerlab import api
from readerlab.api.commands.run import check_reader
from readerlab.experiment.adaptive import Track
from readerlab.experiment.schedule import latin_row, main_plan
from readerlab.experiment.screen import Key, Mouse
from readerlab.experiment.sitting import Sitting
from readerlab.experiment.sprites import compose
from readerlab.experiment.trial import Trial
from readerlab.experiment.trial_drawing import Feedback
from readerlab.protocols.procedure import Adaptive
from readerlab.study.responses import readers_of
from support import SCREEN, read, small

SEARCH = small(
    signal={"sigma": {"uniform": [1, 3]}, "x": {"uniform": [4, 28]}, "amplitude": {"uniform": [3, 9]}},
    task={"trials": 4, "estimate": ["x", "y", "sigma", "amplitude"], "ratings": True},
)


def sitting_of(study, reader="R1", **options):
    return Sitting(study, reader, SCREEN, np.arange(256, dtype=np.uint8), **options)


@pytest.fixture(scope="module")
def staging(tmp_path_factory):
    sitting = sitting_of(api.stimuli(SEARCH, tmp_path_factory.mktemp("search") / "study"))
    return sitting.stagings["default"], sitting.plan


def fresh_trial(staging, at=0):
    trial = Trial(staging[0].stage, staging[0].pictures(staging[1][at]))
    trial.shown(0.0)
    return trial


keys = st.builds(
    Key,
    st.sampled_from(["left", "right", "return", "tab", "backspace", "h", "w", "d", "up", "minus", "1", "7", "space"]),
    st.booleans(),
)
mice = st.builds(
    Mouse,
    st.sampled_from(["press", "press", "drag", "wheel", "undo"]),
    st.integers(380, 1000),
    st.integers(200, 600),
    st.integers(-3, 3),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(keys | mice, max_size=60))
def test_any_input_leaves_a_valid_answer_that_can_be_undone(staging, events):
    trial = fresh_trial(staging)
    for event in events:
        trial.handle(event, 1.0)
    assert trial.sprites()
    for (_, name), value in trial.answer.values.items():
        assert trial.answer.ranges[name][0] <= value <= trial.answer.ranges[name][1]
    assert not trial.done or len(trial.answer.values) == 10
    for _ in events:
        trial.answer.undo()
    assert (trial.answer.choice, trial.answer.values) == (None, {})


def test_nothing_but_the_images_differs_with_the_truth(staging):
    screens = []
    for at in range(4):
        trial = fresh_trial(staging, at)
        trial.pictures = fresh_trial(staging).pictures
        for name in ("left", "d", "up", "tab", "up", "return"):
            trial.handle(Key(name), 1.0)
        assert not trial.done
        screens.append(compose(trial.sprites(), SCREEN).tobytes())
    assert len(set(screens)) == 1


def test_a_shaky_click_sets_no_size_and_the_wheel_does(staging):
    trial = fresh_trial(staging)
    panel = trial.stage.layout.panels[0]
    x, y = panel.left + 50, panel.top + 50
    for event in (Key("left"), Mouse("press", x, y), Mouse("drag", x + 2, y + 1)):
        trial.handle(event, 1.0)
    assert (0, "sigma") not in trial.answer.values
    trial.handle(Mouse("wheel", x, y, -5), 1.0)
    assert trial.answer.values[0, "sigma"] == pytest.approx(4.5 * 0.4)


def test_timed_images_last_their_frames_and_take_no_early_answer(tmp_path):
    study = api.stimuli(
        small(task={"presentation": "intervals"}, procedure={"frames": 3, "gap_frames": 2}), tmp_path / "s"
    )
    sitting = sitting_of(study)
    trial, frames = Trial(sitting.stagings["default"].stage, sitting.stagings["default"].pictures(sitting.plan[0])), []
    while trial.timed:
        frames.append(trial.visible)
        trial.shown(0.0)
        trial.handle(Key("left"), 0.0)
    assert frames == [[], [], [0], [0], [0], [], [], [1], [1], [1]]
    assert trial.visible == []
    assert trial.answer.choice is None


@pytest.mark.parametrize(("right", "practised"), [(True, 4), (False, 12)])
def test_practice_runs_to_its_criterion_on_other_images(tmp_path, right, practised):
    study = api.stimuli(small(procedure={"practice": {"trials": 4, "criterion": 0.75}}), tmp_path / "s")
    screens = read(study, "R1", right=right)
    assert (
        sum(isinstance(screen, Feedback) for screen in screens)
        == len(readers_of(study)["R1"].responses("practice"))
        == practised
    )
    assert len(api.response_table(study)) == 12
    assert not np.isin(study.images(part="practice")[:, :, 0, 0], study.images()[:, :, 0, 0]).any()


def test_breaks_come_between_blocks_and_conditions(tmp_path):
    study = api.stimuli(small(procedure={"block": 5}, conditions={"a": {}, "b": {}}), tmp_path / "s")
    runs = [
        len(list(group))
        for is_trial, group in itertools.groupby(read(study, "R1"), lambda s: isinstance(s, Trial))
        if is_trial
    ]
    assert runs == [5, 5, 2, 5, 5, 2]


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_condition_orders_balance_place_and_carry_over(count):
    rows = [latin_row(count, number) for number in range(2 * count)]
    assert all(collections.Counter(place) == dict.fromkeys(range(count), 2) for place in zip(*rows, strict=True))
    followers = collections.Counter(pair for row in rows for pair in itertools.pairwise(row))
    assert followers == dict.fromkeys(itertools.permutations(range(count), 2), 2)


def test_split_plot_groups_and_repeats(tmp_path):
    procedure = {"split_plot": 2, "repeats": 0.5, "readers": ["A", "B", "C"]}
    study = api.stimuli(small(procedure=procedure, conditions={"a": {}, "b": {}}), tmp_path / "s")
    a, b, c = (sitting_of(study, reader).plan for reader in "ABC")
    assert {t.trial for t in a} == {t.trial for t in c} == set(range(12)) - {t.trial for t in b}
    assert a[0].condition == b[0].condition != c[0].condition
    firsts = {(t.condition, t.trial): t for t in a if not t.repeat}
    repeats = [t for t in a if t.repeat]
    assert len(repeats) == 6
    assert all(
        t.shown == firsts[t.condition, t.trial].shown and t.position > firsts[t.condition, t.trial].position
        for t in repeats
    )
    assert sum(t.shown[0] for t in firsts.values()) == 6
    assert main_plan(study, "A", 0) == a


def test_reader_ids_are_guarded_and_pilots_kept_apart(tmp_path):
    study = api.stimuli(small(), tmp_path / "s")
    read(study, "Ann-01", trials=2)
    read(study, "trial run", pilot=True)
    for mistyped in ("ann-01", "Ann 1", "simulated-9", " Ann", ""):
        with pytest.raises(api.InputError):
            check_reader(study, mistyped, pilot=False)
    welcome = next(sitting_of(study, "Anm-01").screens({}))
    assert (welcome.title, "Ann-01" in welcome.body) == ("New reader: Anm-01", True)
    assert "has read 2 of 12" in next(sitting_of(study, "Ann-01").screens({})).body
    assert list(readers_of(study)) == list(api.response_table(study).reader.unique()) == ["Ann-01"]
    assert api.status(study).set_index("reader").done.to_dict() == {"Ann-01": 2, "trial run": 12}


def test_one_answer_serves_both_classes(tmp_path):
    task = {"trials": 2, "estimate": ["amplitude", "phi_amplitude"], "one_answer": True}
    study = api.stimuli(small(absent_signal={"sigma": 4}, task=task, costs={"kind": "quadratic"}), tmp_path / "s")
    read(study, "R1")
    table = api.response_table(study)
    assert table.absent_phi_amplitude.tolist() == table.absent_amplitude.tolist() == pytest.approx([7.5 * 0.52] * 2)


@pytest.mark.parametrize(("method", "target"), [("quest", 0.8), ("staircase", 0.794)])
def test_adaptive_tracks_find_their_target_and_resume(method, target):
    rng, options = np.random.default_rng(0), Adaptive(method=method, trials=600)
    track, answers = Track(options, 2, []), []
    for _ in range(600):
        answers.append(bool(rng.standard_normal() < 3 * track.contrast))
        track.answered(answers[-1])
    assert np.mean(answers[100:]) == pytest.approx(target, abs=0.04)
    assert Track(options, 2, answers).contrast == track.contrast


def test_only_the_view_needs_psychopy():
    script = "import sys, readerlab.api; sys.exit(any(name.startswith(('psychopy', 'pyglet')) for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
