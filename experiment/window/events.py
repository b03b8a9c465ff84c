"""Keys and clicks, and how pyglet reports them on each system."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, Literal

WindowSize = tuple[int, int]
"""Width and height in the screen's own pixels."""
MouseKind = Literal["press", "drag", "wheel", "right-press"]

X11_TAB_KEYCODE = 23
_KEY_NAMES = {
    "enter": "return",
    "equal": "plus",
    "add": "plus",
    "subtract": "minus",
    "underscore": "minus",  # X11 names a key by what Shift makes of it.
}


@dataclass(frozen=True)
class Key:
    """One press. Holding a key down gives no more."""

    name: str
    shift: bool = False
    time: float = 0.0


@dataclass(frozen=True)
class Mouse:
    """At a screen pixel, counted from the top left."""

    kind: MouseKind
    x: int
    y: int
    steps: float = 0
    time: float = 0.0


Event = Key | Mouse


class Listener:
    """pyglet's event handlers. They see every event, where polling misses quick clicks and counts held ones many times.

    `scale` is the number of pixels to one unit of pyglet's positions, which is 2 on a Retina screen. Each handler
    returns True, so that PsychoPy's own handlers don't keep the event for ever.
    """

    def __init__(self, height: int, scale: float, platform: str) -> None:
        # Importing pyglet's window needs a display.
        from pyglet.window import key, mouse

        self._keys: Any = key
        self._buttons: Any = mouse
        self.height, self.scale, self.platform = height, scale, platform
        self.stopped = False
        """Whether the reader has pressed Escape or closed the window."""
        self.uncovered = False
        """Whether the window needs drawing again, having been hidden."""
        self._events: list[Event] = []

    def take(self) -> list[Event]:
        """The events since the last call, up to any that stopped the reading."""
        events, self._events = self._events, []
        return events

    def _add(self, event: Event) -> bool:
        if not self.stopped:
            self._events.append(event)
        return True

    def _add_mouse(self, kind: MouseKind, x: int, y: int, steps: float = 0) -> bool:
        # pyglet counts y upwards. The bottom row is 1 on Windows and for X11's buttons, and 0 everywhere else.
        counts_from_one = self.platform == "win32" or (self.platform == "linux" and kind != "drag")
        row = self.height - round(y * self.scale) - (0 if counts_from_one else 1)
        return self._add(Mouse(kind, round(x * self.scale), row, steps, time.perf_counter()))

    def on_key_press(self, symbol: int, modifiers: int) -> bool:
        # X11 turns Shift+Tab into a key that pyglet knows only by its place on the keyboard.
        if self.platform == "linux" and symbol == self._keys.user_key(X11_TAB_KEYCODE):
            symbol = self._keys.TAB
        name = self._keys.symbol_string(symbol).lower().removeprefix("num_").lstrip("_")
        if name == "escape":
            self.stopped = True
        return self._add(Key(_KEY_NAMES.get(name, name), bool(modifiers & self._keys.MOD_SHIFT), time.perf_counter()))

    def on_mouse_press(self, x: int, y: int, button: int, modifiers: int) -> bool:
        if button == self._buttons.LEFT:
            self._add_mouse("press", x, y)
        elif button == self._buttons.RIGHT:
            self._add_mouse("right-press", x, y)
        return True

    def on_mouse_drag(self, x: int, y: int, dx: int, dy: int, buttons: int, modifiers: int) -> bool:
        if buttons & self._buttons.LEFT:
            self._add_mouse("drag", x, y)
        return True

    def on_mouse_scroll(self, x: int, y: int, sideways: float, steps: float) -> bool:
        return self._add_mouse("wheel", x, y, steps) if steps else True

    def on_text(self, text: str) -> bool:
        return True

    def on_expose(self) -> None:
        self.uncovered = True

    def on_close(self) -> bool:
        self.stopped = True
        return True
