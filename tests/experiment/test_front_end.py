"""The window's controls, layout and timing, without opening a window."""

import itertools
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from desk import assert_drawn_along, coloured, long_axis
from readerlab import api
from readerlab.experiment.events import Key, Mouse, Typed
from readerlab.experiment.places import Rectangle
from readerlab.experiment.sitting import open_sitting
from readerlab.experiment.window.controls import Controls
from readerlab.experiment.window.drawing import Painter
from readerlab.experiment.window.layout import choose_layout
from readerlab.experiment.window.listener import Listener
from readerlab.experiment.window.sprites import MARK, TRUTH, Marker, compose
from readerlab.experiment.window.stage import Stages
from readerlab.experiment.window.timing import Presenter
from support import act, lineup, small, turned_ellipse

SIZE = (1366, 768)
SEARCH = small(
    signal={"sigma": {"uniform": [1, 3]}, "x": {"uniform": [4, 28]}, "amplitude": {"uniform": [3, 9]}},
    task={"trials": 70, "estimate": ["x", "y", "sigma", "amplitude"], "ratings": True},
)
FREE_MARKS = small(
    image={"size": [6, 24, 32]},
    signal={"sigma": 1, "x": {"uniform": [4, 28]}, "count": {"choice": [1, 2]}},
    task={"kind": "free-response", "trials": 2, "rating_steps": 5},
    display={"tools": ["window", "zoom", "pan"], "presets": ["lung"], "fit": True, "cine": 5},
)
FOUR = small(task={"trials": 2, "alternatives": 4}, procedure={"reference": True})
QUESTIONS = {
    "questions": {
        "quality": {"per": "trial", "options": ["unusable", "poor", "adequate", "good", "better than it need be"]},
        "note": {"kind": "comment"},
        "flag": {"kind": "flag"},
    }
}


class Hands:
    """Sends events to a sitting through the window's controls."""

    def __init__(self, sitting):
        self.sitting, self.controls, self.stages = sitting, Controls(SIZE), Stages(sitting, SIZE)
        self.painter = Painter(SIZE, sitting.pixels, np.arange(256, dtype=np.uint8))
        self._screen_id = None
        act(sitting, "continue")
        self.look()
        self.images = self.stage.layout.panes

    def look(self):
        screen = self.sitting.current()
        if screen["id"] != self._screen_id:
            self._screen_id = screen["id"]
            self.stage = None if screen["kind"] == "message" else self.stages.set_for(screen)
            self.controls.enter(self.stage)
        return screen

    def do(self, *events):
        for event in events:
            for action in self.controls.actions_for(event, self.look(), self.stage):
                act(self.sitting, **action)
        return self.look()

    def drag(self, start, end):
        return self.do(Mouse("press", *start), Mouse("drag", *end), Mouse("release", *end))

    def at(self, x, y, image=0):
        """The screen pixel of a place in an image."""
        return tuple(map(round, self.stage.placement(image).to_screen({"x": x, "y": y})))

    def cards(self):
        return list(self.stage.layout.panel(self.look()["fields"]).cards.values())


@pytest.fixture
def hands_on(tmp_path):
    with ExitStack() as stack:
        folders = (tmp_path / str(number) for number in itertools.count())
        yield lambda protocol: Hands(stack.enter_context(open_sitting(api.stimuli(protocol, next(folders)), "R1")))


@pytest.mark.parametrize(
    "protocol", [SEARCH, FREE_MARKS | {"task": FREE_MARKS["task"] | QUESTIONS}], ids=["pair", "free marks in a volume"]
)
def test_any_input_leaves_a_valid_answer_that_can_be_undone(hands_on, protocol):
    hands = hands_on(protocol)
    names = [
        "left",
        "right",
        "tab",
        "backspace",
        "delete",
        "h",
        "w",
        "d",
        "n",
        "x",
        "i",
        "o",
        "f",
        "r",
        "p",
        "c",
        "up",
        "pagedown",
        "minus",
        "0",
        "1",
        "7",
        "space",
    ]
    keys = st.builds(Key, st.sampled_from(names), st.booleans())
    kinds = st.sampled_from(["press", "press", "drag", "drag", "release", "wheel"])
    buttons = st.sampled_from(["left", "left", "left", "middle", "right"])
    mice = st.builds(Mouse, kinds, st.integers(200, 1300), st.integers(0, 690), st.integers(-3, 3), button=buttons)

    @settings(max_examples=30, derandomize=True, deadline=None)
    @given(st.lists(keys | mice | st.builds(Typed, st.sampled_from("aé ")), max_size=40))
    def check(events):
        screen = hands.do(*events)
        assert hands.painter.sprites(screen, hands.stage)
        for field in screen["fields"]:
            for name, value in field["values"].items():
                assert field["ranges"][name][0] <= value <= field["ranges"][name][1]
        for _ in range(2 * len(events)):
            screen = act(hands.sitting, "undo")
        assert screen["choice"] is None
        assert not any(field["values"] for field in screen["fields"])

    check()


@pytest.mark.parametrize("protocol", [SEARCH, FREE_MARKS, FOUR], ids=["pair", "free marks in a volume", "four"])
def test_nothing_overlaps_or_leaves_the_screen_and_type_grows_with_it(tmp_path, protocol):
    protocol = protocol | {"task": protocol["task"] | QUESTIONS}
    with open_sitting(api.stimuli(protocol, tmp_path / "study"), "R1") as sitting:
        (arrangement,) = sitting.arrangements()
    scales = []
    for size in (SIZE, (1920, 1080), (2048, 2560)):
        layout, screen = choose_layout(size, arrangement), Rectangle(0, 0, *size)
        cards = [card.place for card in layout.panel(arrangement["questions"]).cards.values()]
        parts = [layout.top_bar, layout.prompt, *layout.panes, layout.slice_bar, *cards, layout.bottom_bar]
        parts = [part for part in parts if part] + [layout.reference] * bool(arrangement["reference_width"])
        assert all(part.overlap(screen) == part for part in parts)
        for first, second in itertools.combinations(parts, 2):
            assert 0 in (first.overlap(second).width, first.overlap(second).height)
        scales.append(layout.scale.factor)
    assert scales[0] < scales[1] < scales[2]


def test_tools_that_the_protocol_does_not_allow_do_nothing(hands_on):
    hands = hands_on(small())
    before = compose(hands.painter.sprites(hands.look(), hands.stage), SIZE)
    x, y = hands.at(9, 9)
    hands.do(*map(Key, ["i", "f", "p", "f1", "c", "pagedown"]), Mouse("wheel", x, y, 2, control=True))
    for button in ("middle", "right"):
        hands.do(Mouse("press", x, y, button=button), Mouse("drag", x + 50, y + 50, button=button))
    assert compose(hands.painter.sprites(hands.look(), hands.stage), SIZE) == before


def test_a_free_mark_is_moved_by_its_middle_and_sized_by_its_outline(hands_on):
    hands = hands_on(FREE_MARKS)

    def mark():
        (values,) = [field["values"] for field in hands.look()["fields"] if field["kind"] == "mark"]
        return [values[name] for name in ("x", "y", "z", "radius")]

    hands.do(Key("pageup"), Key("down"))
    hands.drag(hands.at(10, 10), hands.at(13, 10))
    assert mark() == pytest.approx([10, 10, 1, 3], abs=0.1)
    hands.do(Key("down"))
    hands.drag(hands.at(11, 10), hands.at(16, 12))
    assert mark() == pytest.approx([15, 12, 2, 3], abs=0.1)
    hands.drag(hands.at(15, 15), hands.at(15, 17))
    assert mark() == pytest.approx([15, 12, 2, 5], abs=0.1)
    hands.do(Key("backspace"), Key("backspace"))
    assert mark() == pytest.approx([10, 10, 1, 3], abs=0.1)


@pytest.mark.parametrize("edge", [(22, 12), (16, 15)], ids=["across", "down"])
def test_a_size_is_physical_where_pixels_are_not_square(hands_on, edge):
    hands = hands_on(
        small(
            image={"size": [24, 32], "pixel_mm": [1.0, 0.5]},
            signal={"shape": "disk", "radius": {"uniform": [3, 7]}, "x": {"uniform": [8, 24]}},
            task={"trials": 2, "estimate": ["x", "y", "radius"]},
        )
    )
    screen = hands.drag(hands.at(16, 12), hands.at(*edge))
    (outline,) = [field["outline"] for field in screen["fields"] if field["outline"]]
    # Either edge is 3 mm from the centre.
    assert outline["radius"] == pytest.approx(6, abs=0.15)


@pytest.mark.parametrize(("sides", "heights"), [([1.0, 0.5], {16}), ([0.5, 2.0], {2}), ([1.3, 0.7], {14, 15})])
def test_oblong_pixels_keep_their_proportions_and_their_values(hands_on, sides, heights):
    hands = hands_on(small(image={"size": [24, 32], "pixel_mm": sides}, procedure={"reference": True}))
    screen, pane = hands.look(), hands.images[0]
    assert pane.height / pane.width == pytest.approx(24 * sides[0] / (32 * sides[1]), rel=0.01)
    shot = np.asarray(compose(hands.painter.sprites(screen, hands.stage), SIZE).convert("L"))
    seen = shot[pane.top : pane.bottom, pane.left : pane.right : 8]
    firsts = [0, *(1 + np.flatnonzero((seen[1:] != seen[:-1]).any(axis=1)))]
    stimulus = hands.stage.viewport.window.grey(hands.stage.images[0].values)
    np.testing.assert_array_equal(seen[firsts], stimulus)
    assert set(np.diff(firsts)) == heights
    rows, columns = screen["reference"]["picture"]["shape"]
    assert rows * sides[0] == pytest.approx(columns * sides[1], rel=0.2)


def test_oblong_pixels_are_interpolated_only_where_the_size_is_free(hands_on, tmp_path):
    image = {"size": [24, 32], "pixel_mm": [0.8, 0.7]}
    with pytest.raises(api.InputError, match=r"a row would take 2\.29 .* display\.zoom to 3 or more"):
        hands_on(small(image=image, display={"zoom": 2}))
    with pytest.raises(api.InputError, match="aren't square"):
        api.pack(tmp_path / "0", tmp_path / "station")
    pane = hands_on(small(image=image, display={"fit": True})).images[0]
    assert pane.height / pane.width == pytest.approx(24 * 0.8 / (32 * 0.7), rel=0.01)
    nearly_square = hands_on(small(image=image | {"pixel_mm": [0.703, 0.7]}, display={"zoom": 2})).images[0]
    assert (nearly_square.height, nearly_square.width) == (48, 64)


@pytest.mark.parametrize("angle", [30, 141])
def test_an_angle_is_drawn_along_the_signal_that_has_it(hands_on, angle):
    hands = hands_on(turned_ellipse(angle))
    image = lineup(hands.sitting).index(0)

    def seen():
        """The pane's pixels with the marks, and those of the signal without them."""
        hands.stage.viewport.step_zoom(1)
        hands.stage.viewport.pan(23, -11)
        shots = []
        for hands.stage.marks_hidden in (True, False):
            shot = np.asarray(compose(hands.painter.sprites(hands.look(), hands.stage), SIZE))
            shots.append(shot[Rectangle(0, 0, *SIZE).slices_of(hands.stage.layout.panes[image])])
        return shots[1], shots[0][..., 0] > 127

    act(hands.sitting, "choose", image=image)
    act(hands.sitting, "set", field=0, values={"x": 44, "y": 17})
    act(hands.sitting, "set", field=1, values={"angle": angle})
    shot, signal = seen()
    assert_drawn_along(coloured(shot, MARK), signal)

    act(hands.sitting, "set", field=1, values={"angle": 90})
    act(hands.sitting, "confirm")
    hands.look()
    shot, signal = seen()
    assert long_axis(coloured(shot, MARK))[1] == pytest.approx(90, abs=1.5)
    assert_drawn_along(coloured(shot, TRUTH), signal)
    inside = ndimage.binary_fill_holes(coloured(shot, TRUTH))
    assert (inside & signal).sum() / (inside | signal).sum() > 0.85


@pytest.mark.parametrize(
    "task",
    [
        {"estimate": ["angle"]},
        {"estimate": ["angle", "radius", "aspect"]},
        {"estimate": ["x", "y", "radius", "angle"], "kind": "free-response"},
    ],
    ids=["alone", "with a shape", "free marks"],
)
def test_an_angle_is_drawn_once_and_tells_nothing_of_the_trial(hands_on, task):
    spans = {"x": [9, 22], "radius": [3, 6], "aspect": [0.3, 0.8], "angle": [0, 180]}
    signal = {"shape": "ellipse"} | {name: {"uniform": span} for name, span in spans.items()}
    given = {"x": 12, "y": 10, "radius": 5, "aspect": 0.5, "angle": 90}
    drawn = []
    for seed in (1, 2):
        sitting = hands_on(small(seed=seed, signal=signal, task=task | {"trials": 2})).sitting
        screen = act(sitting, "add", values={"x": 1, "y": 1}) if "kind" in task else act(sitting, "choose", image=0)
        assert not any(field["outline"] and field["outline"]["lines"] for field in screen["fields"])
        for index, field in enumerate(screen["fields"]):
            if field["image"] == 0 and field["names"] != ["rating"]:
                screen = act(sitting, "set", field=index, values={name: given[name] for name in field["names"]})
        drawn += [field["outline"] for field in screen["fields"] if field["outline"]]
    first, second = drawn
    assert first == second
    assert {place["x"] for line in first["lines"][:2] for place in line} == {first["position"]["x"]}
    assert first["is_round"] == ("aspect" not in task["estimate"])
    if "aspect" in task["estimate"]:
        assert [np.ptp([place[axis] for place in first["lines"][2]]) for axis in "xy"] == pytest.approx([5, 10])


def test_an_outline_is_a_ring_with_an_even_line():
    ring = Marker(40, 0, (255, 255, 0)).at(50, 50, Rectangle(0, 0, 100, 100))
    opacity = np.asarray(compose([ring], (100, 100), (0, 0, 0)))[..., 0] / 255
    assert np.flatnonzero(opacity[50] > 0.9).tolist() == [10, 90]
    assert np.flatnonzero(opacity[:, 50] > 0.9).tolist() == [10, 90]
    assert opacity[50].sum() == pytest.approx(opacity[:, 50].sum(), abs=0.02)


def test_a_drag_stays_with_its_own_mark_while_another_is_unrated(hands_on):
    hands = hands_on(FREE_MARKS)
    for place in ((5, 5), (20, 15)):
        hands.do(Mouse("press", *hands.at(*place)), Mouse("release", *hands.at(*place)))
    (track,) = hands.cards()[0].targets
    hands.drag((track.left, track.centre_y), (track.right, track.centre_y))
    steps = [Mouse("drag", *hands.at(x, 15)) for x in (22, 24, 26)]
    screen = hands.do(Mouse("press", *hands.at(20, 15)), *steps, Mouse("release", *hands.at(26, 15)))
    marks = [(round(field["values"]["x"]), field["caption"]) for field in screen["fields"] if field["kind"] == "mark"]
    assert marks == [(5, "?"), (26, "5")]
    assert "Another mark" in screen["prompt"]


def test_undoing_in_the_middle_of_a_drag_ends_the_drag(hands_on):
    hands = hands_on(FREE_MARKS | {"display": {}})
    hands.do(Mouse("press", *hands.at(5, 5)), Mouse("release", *hands.at(5, 5)))
    (track,) = hands.cards()[0].targets
    place, undo = (track.left, track.centre_y), Mouse("press", track.left, track.centre_y, button="right")
    assert hands.do(Mouse("press", *place), undo, undo, Mouse("drag", *place))["fields"] == []


def test_a_press_of_the_right_button_undoes_only_where_it_does_not_window(hands_on):
    for tools, choice in (([], None), (["window"], 0)):
        hands = hands_on(small(display={"tools": tools}))
        assert hands.do(Key("left"), Mouse("press", 5, 300, button="right"))["choice"] == choice


def test_the_digit_that_chooses_an_image_is_not_typed_into_a_comment(hands_on):
    comment = {"note": {"kind": "comment", "required": True}}
    hands = hands_on(small(task={"trials": 2, "alternatives": 4, "questions": comment}))
    screen = hands.do(Key("3"), Typed("3"), Key("2"), Typed("2"))
    assert (screen["choice"], screen["fields"][0]["text"]) == (2, "2")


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
    (track,) = hands.cards()[0].targets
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
    small_signal, large_signal = hands.stages.layouts
    assert small_signal.panes == large_signal.panes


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
