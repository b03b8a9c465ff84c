"""The keys and drags that change the view, where the protocol allows them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from readerlab.experiment.events import Key, Mouse
from readerlab.experiment.places import Rectangle
from readerlab.experiment.screens import can_scroll
from readerlab.experiment.window.layout import Layout
from readerlab.experiment.window.viewport import Viewport
from readerlab.stimuli.display import Window

_SLICE_KEYS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}
_ZOOM_KEYS = {"i": 1, "o": -1}
# Lengths of a drag, before scaling.
_TO_DOUBLE_WIDTH, _TO_MOVE_LEVEL_BY_WIDTH, _TO_TURN_SLICE = 150, 300, 4
_SLICE_LABEL_WIDTH = 140
_MOST_DOUBLINGS = 16
"""Either way from the starting width, so that no number of drags can leave a window of no width."""

Gesture = Literal["window", "pan", "scroll", "slice bar"]


def slice_track(layout: Layout) -> Rectangle | None:
    """The part of the slice bar that stands for the slices, beside their number."""
    bar = layout.slice_bar
    if not bar:
        return None
    label = min(layout.scale(_SLICE_LABEL_WIDTH), bar.width // 2)
    return Rectangle(bar.left + label, bar.top, bar.width - label - layout.scale(6), bar.height)


@dataclass
class _Drag:
    gesture: Gesture
    press: Mouse
    latest: Mouse
    window: Window
    slice: int
    """The window and the slice when the button went down."""


class ViewControls:
    """Changes a viewport. Each method says whether the event was one of its own."""

    def __init__(self, layout: Layout, viewport: Viewport) -> None:
        self._layout, self._viewport, self._arrangement = layout, viewport, layout.arrangement
        self._tools = self._arrangement["tools"]
        self._start_width = viewport.window.width
        self._drag: _Drag | None = None
        self._wheel = 0.0
        """A touchpad turns the wheel by fractions of a step."""

    @property
    def dragging(self) -> bool:
        """Whether a drag of the view is going on."""
        return self._drag is not None

    def key(self, key: Key) -> bool:
        """Act on a key."""
        viewport, presets = self._viewport, self._arrangement["presets"]
        windows = {f"f{number}": Window(preset["low"], preset["high"]) for number, preset in enumerate(presets, 1)}
        if key.name in _SLICE_KEYS and can_scroll(self._arrangement):
            viewport.turn_to(viewport.slice + _SLICE_KEYS[key.name])
        elif key.name == "c" and can_scroll(self._arrangement):
            viewport.play_or_pause()
        elif key.name in _ZOOM_KEYS and "zoom" in self._tools:
            viewport.step_zoom(_ZOOM_KEYS[key.name])
        elif key.name == "f" and "zoom" in self._tools:
            viewport.fit()
        elif key.name == "r" and (self._tools or presets):
            viewport.reset()
        elif key.name in windows:
            viewport.set_window(windows[key.name], "preset")
        elif key.name == "p" and presets:
            cycle = list(windows.values())
            following = cycle.index(viewport.window) + 1 if viewport.window in cycle else 0
            viewport.set_window(cycle[following % len(cycle)], "preset")
        else:
            return False
        return True

    def mouse(self, mouse: Mouse) -> bool:
        """Act on a button, a drag or the wheel."""
        if mouse.kind == "wheel":
            return self._turn_wheel(mouse)
        if mouse.kind == "press":
            gesture = self._gesture(mouse)
            self._drag = _Drag(gesture, mouse, mouse, self._viewport.window, self._viewport.slice) if gesture else None
        drag = self._drag
        if not drag:
            return False
        if mouse.kind == "release":
            self._drag = None
        elif mouse.kind == "drag" or drag.gesture == "slice bar":
            self._follow(drag, mouse)
            drag.latest = mouse
        return True

    def _gesture(self, press: Mouse) -> Gesture | None:
        scrolls = can_scroll(self._arrangement)
        track = slice_track(self._layout)
        if scrolls and track and track.grown(self._layout.scale(6)).holds(press.x, press.y):
            return "slice bar"
        if self._layout.pane_under(press.x, press.y) is None:
            return None
        if press.button == "right":
            return "window" if "window" in self._tools else None
        if (press.button == "middle" or press.shift) and "pan" in self._tools:
            return "pan"
        return "scroll" if scrolls and (press.button == "middle" or press.control) else None

    def _follow(self, drag: _Drag, mouse: Mouse) -> None:
        viewport, scale, track = self._viewport, self._layout.scale, slice_track(self._layout)
        right, down = mouse.x - drag.press.x, mouse.y - drag.press.y
        if drag.gesture == "pan":
            viewport.pan(mouse.x - drag.latest.x, mouse.y - drag.latest.y)
        elif drag.gesture == "window":
            doublings = math.log2(drag.window.width / self._start_width) + right / scale(_TO_DOUBLE_WIDTH)
            width = self._start_width * 2 ** min(max(doublings, -_MOST_DOUBLINGS), _MOST_DOUBLINGS)
            level = drag.window.level + drag.window.width * down / scale(_TO_MOVE_LEVEL_BY_WIDTH)
            viewport.set_window(Window(level - width / 2, level + width / 2), "window")
        elif drag.gesture == "scroll":
            viewport.turn_to(drag.slice + round(down / scale(_TO_TURN_SLICE)))
        elif track:
            viewport.turn_to(round((mouse.x - track.left) / (track.width - 1) * (viewport.slices - 1)))

    def _turn_wheel(self, mouse: Mouse) -> bool:
        """It turns slices if it can, and zooms otherwise or with Control. Over the questions it is theirs."""
        layout, viewport = self._layout, self._viewport
        zooms = "zoom" in self._tools and (mouse.control or not can_scroll(self._arrangement))
        if not (zooms or can_scroll(self._arrangement)) or layout.panel_room.holds(mouse.x, mouse.y):
            return False
        self._wheel += mouse.steps
        steps = int(self._wheel)
        self._wheel -= steps
        if zooms:
            image = layout.pane_under(mouse.x, mouse.y)
            about = None if image is None else (mouse.x - layout.panes[image].left, mouse.y - layout.panes[image].top)
            viewport.step_zoom(steps, about)
        else:
            viewport.turn_to(viewport.slice - steps)
        return True
