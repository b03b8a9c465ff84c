"""The window's controls, layout and timing, without opening a window."""

import itertools
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from readerlab import api
from readerlab.experiment.sitting import open_sitting
from readerlab.experiment.window.controls import Controls
from readerlab.experiment.window.drawing import Painter
from readerlab.experiment.window.events import Key, Listener, Mouse
from readerlab.experiment.window.layout import Layout
from readerlab.experiment.window.timing import Presenter
from support import act, small

SIZE = (1366, 768)
SEARCH = small(
    signal={"sigma": {"uniform": [1, 3]}, "x": {"uniform": [4, 28]}, "amplitude": {"uniform": [3, 9]}},
    task={"trials": 70, "estimate": ["x", "y", "sigma", "amplitude"], "ratings": True},
)


class Hands:
    """Sends events to a sitting through the window's controls."""

    def __init__(self, sitting):
        self.sitting, self.controls = sitting, Controls(SIZE)
        self.images = Layout(SIZE, act(sitting, "continue")["arrangement"]).images

    def do(self, *events):
        for event in events:
            self.controls.enter(self.sitting.current())
            if action := self.controls.action_for(event, self.sitting.current()):
                act(self.sitting, **action)
        return self.sitting.current()


@pytest.fixture
def hands_on(tmp_path):
    with ExitStack() as stack:
        yield lambda protocol: Hands(stack.enter_context(open_sitting(api.stimuli(protocol, tmp_path / "s"), "R1")))


def test_any_input_leaves_a_valid_answer_that_can_be_undone(hands_on):
    hands = hands_on(SEARCH)
    painter = Painter(SIZE, hands.sitting.pixels, np.arange(256, dtype=np.uint8))
    names = ["left", "right", "return", "tab", "backspace", "h", "w", "d", "up", "minus", "0", "1", "7", "space"]
    keys = st.builds(Key, st.sampled_from(names), st.booleans())
    kinds = st.sampled_from(["press", "press", "drag", "wheel", "right-press"])
    mice = st.builds(Mouse, kinds, st.integers(380, 1000), st.integers(200, 600), st.integers(-3, 3))

    @settings(max_examples=40, derandomize=True, deadline=None)
    @given(st.lists(keys | mice, max_size=40))
    def check(events):
        screen = hands.do(*events)
        assert painter.sprites(screen)
        for field in screen["fields"]:
            for name, value in field["values"].items():
                assert field["ranges"][name][0] <= value <= field["ranges"][name][1]
        assert hands.do(*[Key("backspace")] * len(events))["choice"] is None

    check()


def test_the_first_press_and_drag_both_chooses_and_marks(hands_on):
    hands = hands_on(SEARCH)
    x, y = hands.images[1].left + 83, hands.images[1].top + 43
    screen = hands.do(Mouse("press", x, y), Mouse("drag", x + 10, y), Mouse("drag", x + 32, y))
    assert screen["choice"] == 1
    assert screen["fields"][0]["values"] == {"x": 83.5 / 8 - 0.5, "y": 43.5 / 8 - 0.5, "sigma": 2}
    assert hands.do(Key("backspace"))["fields"][0]["values"] == {}


def test_a_shaky_click_sets_no_size_and_the_wheel_does(hands_on):
    hands = hands_on(SEARCH)
    x, y = hands.images[0].left + 50, hands.images[0].top + 50
    screen = hands.do(Key("left"), Mouse("press", x, y), Mouse("drag", x + 2, y + 1))
    assert set(screen["fields"][0]["values"]) == {"x", "y"}
    screen = hands.do(Mouse("drag", x + 32, y), Mouse("wheel", x, y, -5))
    assert screen["fields"][0]["values"]["sigma"] == pytest.approx(2 - 5 * 4.5 / 50)


def test_keys_change_what_the_prompt_speaks_of(hands_on):
    hands = hands_on(small(task={"trials": 2, "estimate": ["amplitude"], "ratings": True}))
    screen = hands.do(Key("left"), Key("up"))
    assert "contrast for the left image" in screen["prompt"]
    track = Layout(SIZE, screen["arrangement"]).sliders(screen["fields"])[0]
    screen = hands.do(Mouse("press", track.left, track.top + 5))
    assert screen["prompt"] == "How sure are you that the left image has the signal?"
    contrast, rating = hands.do(Key("up"))["fields"][:2]
    assert (contrast["values"], list(rating["values"])) == ({"amplitude": 0}, ["rating"])


def test_a_slow_double_click_answers_one_trial(hands_on):
    hands = hands_on(small(procedure={"confirm": False}))
    x, y = hands.images[0].left + 9, hands.images[0].top + 9
    hands.do(Mouse("press", x, y, time=5.0), Mouse("press", x + 1, y, time=5.4))
    assert hands.sitting.progress[0] == 1
    hands.do(Mouse("press", x, y, time=5.8))
    assert hands.sitting.progress[0] == 2


def test_images_stay_put_whatever_the_size_of_the_reference(hands_on):
    hands = hands_on(small(procedure={"reference": True}, sweep={"signal.sigma": [0.5, 3]}))
    small_signal, large_signal = (Layout(SIZE, arrangement) for arrangement in hands.sitting.arrangements())
    assert small_signal.images == large_signal.images


@pytest.fixture
def pyglet_window(monkeypatch):
    pyglet = pytest.importorskip("pyglet")
    monkeypatch.setitem(pyglet.options, "shadow_window", False)
    return pytest.importorskip("pyglet.window")


@pytest.mark.parametrize(
    ("platform", "scale", "press", "drag"),
    [
        # What pyglet 1.4.11 reports for column 100 and row 201 of 768.
        ("win32", 1, (100, 567), (100, 567)),
        ("linux", 1, (100, 567), (100, 566)),
        ("darwin", 2, (50, 283), (50, 283)),
    ],
)
def test_each_system_s_mouse_positions_give_the_pixel_under_the_pointer(pyglet_window, platform, scale, press, drag):
    listener = Listener(768, scale, platform)
    listener.on_mouse_press(*press, pyglet_window.mouse.LEFT, 0)
    listener.on_mouse_drag(*drag, 0, 0, pyglet_window.mouse.LEFT, 0)
    assert [(event.x, event.y) for event in listener.take()] == [(100, 201)] * 2


class Monitor:
    """A view whose flips wait for a simulated monitor, and miss the refreshes in `missed`."""

    stopped = False

    def __init__(self, hz, missed=()):
        self.hz, self.missed, self.refreshes = hz, missed, []

    def show(self, sprites):
        while len(self.refreshes) in self.missed:
            self.refreshes.append(self.refreshes[-1])
        self.refreshes.append(sprites)
        return len(self.refreshes) / self.hz

    def runs(self):
        return [(sprites, len(list(run))) for sprites, run in itertools.groupby(self.refreshes)]


def timing(gap, exposure, unit):
    return {"gap": {"amount": gap, "unit": unit}, "exposure": {"amount": exposure, "unit": unit}}


@pytest.mark.parametrize(("hz", "gap", "frames"), [(60, 6, 15), (75, 8, 19), (144, 14, 36)])
def test_milliseconds_are_met_at_any_refresh_rate(hz, gap, frames):
    monitor = Monitor(hz)
    shown = Presenter(monitor, hz).present(timing(100, 250, "ms"), "blank", ["first", "second"])
    assert monitor.runs() == [("blank", gap), ("first", frames), ("blank", gap), ("second", frames), ("blank", 1)]
    assert shown["exposures"] == [{"frames": frames, "ms": pytest.approx(250, abs=500 / hz)}] * 2
    assert shown["dropped_frames"] == 0


@pytest.mark.parametrize(("missed", "frames"), [({4, 5}, 10), ({12, 13}, 12)])
def test_dropped_frames_and_the_frames_really_shown_are_counted(missed, frames):
    monitor = Monitor(60, missed)
    shown = Presenter(monitor, 60).present(timing(2, 10, "frames"), "blank", ["pair"])
    assert monitor.runs()[1] == ("pair", frames)
    assert (shown["exposures"][0]["frames"], shown["dropped_frames"]) == (frames, 2)
