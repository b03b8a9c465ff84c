"""Keys and clicks as a sitting's actions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from readerlab.experiment.screens import Field, Screen, TrialScreen
from readerlab.experiment.window.events import Event, Key, Mouse, WindowSize
from readerlab.experiment.window.layout import Layout
from readerlab.protocols.questions import RATING

Action = dict[str, Any]

_MOVES = {"a": ("x", -1), "d": ("x", 1), "w": ("y", -1), "s": ("y", 1)}
_STEPS = {"up": 1, "plus": 1, "down": -1, "minus": -1}
_ARROWS = {"left": -1, "right": 1}
_SHIFT_FACTOR = 10
_DRAG_PIXELS = 4
"""A hand moves less than this in a plain click."""
_DOUBLE_CLICK_SECONDS = 0.5


@dataclass
class _Grip:
    """What the left button went down on."""

    press: Mouse
    image: int
    name: str | None
    """A parameter of the field that it took hold of, or None if the press only chose the image."""


class Controls:
    """Remembers only what belongs to the window: a drag in progress, and whether marks are hidden."""

    def __init__(self, size: WindowSize) -> None:
        self._size = size
        self.marks_hidden = False
        self._screen_id = ""
        self._grip: _Grip | None = None
        self._last_choosing_click: Mouse | None = None

    def enter(self, screen: Screen) -> None:
        """Note that a screen is showing."""
        if screen["id"] != self._screen_id:
            self._screen_id, self._grip, self.marks_hidden = screen["id"], None, False

    def action_for(self, event: Event, screen: Screen) -> Action | None:
        """What an event means on a screen, if anything."""
        if screen["kind"] != "trial":
            return {"kind": "continue"} if isinstance(event, Key) and event.name == "space" else None
        action = self._key(event, screen) if isinstance(event, Key) else self._mouse(event, screen)
        if action and action["kind"] in ("set", "nudge"):
            self.marks_hidden = False
        return action

    def _key(self, key: Key, screen: TrialScreen) -> Action | None:
        if key.name == "h":
            self.marks_hidden = not self.marks_hidden
            return None
        if key.name in _ARROWS:
            return _arrow(key, screen)
        if key.name.isdecimal():
            return _digit(int(key.name), screen)
        if key.name in _MOVES or key.name in _STEPS:
            return _adjustment(key, screen)
        plain: dict[str, Action] = {
            "return": {"kind": "confirm"},
            "backspace": {"kind": "undo"},
            "tab": {"kind": "focus", "by": -1 if key.shift else 1},
        }
        return plain.get(key.name)

    def _mouse(self, mouse: Mouse, screen: TrialScreen) -> Action | None:
        layout = Layout(self._size, screen["arrangement"])
        if mouse.kind == "drag":
            return self._drag(mouse, screen, layout)
        if mouse.kind == "wheel":
            return _wheel(mouse, screen, layout)
        self._grip = None
        return self._press(mouse, screen, layout) if mouse.kind == "press" else {"kind": "undo"}

    def _press(self, mouse: Mouse, screen: TrialScreen, layout: Layout) -> Action | None:
        for index, track in layout.sliders(screen["fields"]).items():
            if track.holds(mouse.x, mouse.y):
                slider = screen["fields"][index]
                self._grip = _Grip(mouse, slider["image"], slider["names"][0])
                return _set(slider, _slider_value(index, mouse, screen, layout))
        image = layout.image_under(mouse.x, mouse.y)
        if image is None:
            return None
        mark = _mark_on(image, screen)
        self._grip = _Grip(mouse, image, mark["names"][0] if mark else None)
        if mark:
            return _set(mark, _position(mark, mouse, layout))
        if not screen["needs_confirming"]:
            if self._is_double_click(mouse):
                return None
            self._last_choosing_click = mouse
        return {"kind": "choose", "image": image}

    def _is_double_click(self, mouse: Mouse) -> bool:
        """Whether this press is the second half of the click that answered the last trial."""
        first = self._last_choosing_click
        if not first:
            return False
        return mouse.time - first.time < _DOUBLE_CLICK_SECONDS and _distance(first, mouse) < _DRAG_PIXELS

    def _drag(self, mouse: Mouse, screen: TrialScreen, layout: Layout) -> Action | None:
        grip = self._grip
        if not grip:
            return None
        distance = _distance(grip.press, mouse)
        if grip.name is None:
            # The press chose the image. Dragging on shows that it was meant as a mark too.
            mark = _mark_on(grip.image, screen)
            if not mark or distance < _DRAG_PIXELS:
                return None
            grip.name = mark["names"][0]
            return _set(mark, _position(mark, grip.press, layout) | _size(mark, distance, layout))
        for index, field in enumerate(screen["fields"]):
            if field["image"] == grip.image and grip.name in field["names"]:
                if field["is_mark"]:
                    values = _size(field, distance, layout)
                else:
                    values = _slider_value(index, mouse, screen, layout)
                return _set(field, values) | {"dragging": True} if values else None
        return None


def _distance(start: Mouse, end: Mouse) -> float:
    return math.hypot(end.x - start.x, end.y - start.y)


def _focused(screen: TrialScreen) -> Field | None:
    return None if screen["focus"] is None else screen["fields"][screen["focus"]]


def _set(field: Field, values: dict[str, float]) -> Action:
    return {"kind": "set", "image": field["image"], "values": values, "move_on": True}


def _nudge(image: int, name: str, steps: float) -> Action:
    return {"kind": "nudge", "image": image, "name": name, "steps": steps}


def _position(mark: Field, mouse: Mouse, layout: Layout) -> dict[str, float]:
    place = layout.images[mark["image"]].to_image(mouse.x, mouse.y)
    return {name: place[axis] for axis, name in mark["position_names"].items()}


def _size(mark: Field, distance: float, layout: Layout) -> dict[str, float]:
    if not mark["size_name"] or distance < _DRAG_PIXELS:
        return {}
    return {mark["size_name"]: distance / layout.centre.zoom / mark["radius_per_size"]}


def _slider_value(index: int, mouse: Mouse, screen: TrialScreen, layout: Layout) -> dict[str, float]:
    track, slider = layout.sliders(screen["fields"])[index], screen["fields"][index]
    name = slider["names"][0]
    low, high = slider["ranges"][name]
    value = low + (high - low) * (mouse.x - track.left) / (track.width - 1)
    return {name: min(max(value, low), high)}


def _mark_on(image: int, screen: TrialScreen) -> Field | None:
    """The mark that a click on an image places: the one in focus, else the first that is unfinished."""
    marks = [field for field in screen["fields"] if field["image"] == image and field["is_mark"]]
    if _focused(screen) in marks:
        return _focused(screen)
    unfinished = [mark for mark in marks if len(mark["values"]) < len(mark["names"])]
    return next(iter(unfinished + marks), None)


def _arrow(key: Key, screen: TrialScreen) -> Action:
    count, choice, step = screen["arrangement"]["images"], screen["choice"], _ARROWS[key.name]
    if count == 1:
        return _nudge(0, RATING, step * _SHIFT_FACTOR if key.shift else step)
    if choice is None:
        return {"kind": "choose", "image": 0 if step < 0 else count - 1}
    return {"kind": "choose", "image": min(max(choice + step, 0), count - 1)}


def _digit(digit: int, screen: TrialScreen) -> Action | None:
    """A rating, on a scale that has at most nine steps, and otherwise a choice."""
    focused = _focused(screen)
    top_rating = next((field["ranges"][RATING][1] for field in screen["fields"] if RATING in field["names"]), None)
    if focused and top_rating and top_rating <= 9:
        is_on_scale = 1 <= digit <= top_rating
        return {"kind": "set", "image": focused["image"], "values": {RATING: digit}} if is_on_scale else None
    return {"kind": "choose", "image": digit - 1} if digit else None


def _stepped_name(field: Field) -> str | None:
    """What Up, Down and the wheel change: a mark's size, or a slider's value."""
    return field["size_name"] if field["is_mark"] else field["names"][0]


def _adjustment(key: Key, screen: TrialScreen) -> Action | None:
    field = _focused(screen)
    if not field:
        return None
    # Most keyboards need Shift for +, so it can't mean a larger step there.
    factor = _SHIFT_FACTOR if key.shift and key.name not in ("plus", "minus") else 1
    if key.name in _STEPS:
        step = _STEPS[key.name]
        name = _stepped_name(field)
    else:
        axis, step = _MOVES[key.name]
        name = field["position_names"].get(axis)
    return _nudge(field["image"], name, step * factor) if name else None


def _wheel(mouse: Mouse, screen: TrialScreen, layout: Layout) -> Action | None:
    """It sizes the outline under the pointer, or else moves what is in focus."""
    image, field = layout.image_under(mouse.x, mouse.y), _focused(screen)
    outlined = [other for other in screen["fields"] if other["image"] == image and other["size_name"]]
    if outlined and field not in outlined:
        field = outlined[0]
    if not field:
        return None
    name = _stepped_name(field)
    return _nudge(field["image"], name, mouse.steps) if name else None
