"""Keys and clicks as pyglet reports them on each system, turned into events."""

from __future__ import annotations

import time
from typing import Any

from readerlab.experiment.events import Button, Event, Key, Mouse, MouseKind, Typed

X11_TAB_KEYCODE = 23
_KEY_NAMES = {
    "enter": "return",
    "equal": "plus",
    "add": "plus",
    "subtract": "minus",
    "underscore": "minus",  # X11 names a key by what Shift makes of it.
}
_CONTROL_KEYS = ("lctrl", "rctrl", "lcommand", "rcommand")
_REPEATING_KEYS = ("up", "down", "pageup", "pagedown", "backspace")


class Listener:
    """pyglet's event handlers. They see every event, where polling misses quick clicks and counts held ones many times.

    `scale` is the number of pixels to one unit of pyglet's positions, which is 2 on a Retina screen. Each handler
    returns True, so that PsychoPy's own handlers don't keep the event for ever.
    """

    def __init__(self, height: int, scale: float, platform: str) -> None:
        # Importing pyglet's window needs a display.
        from pyglet.window import key, mouse

        self._keys: Any = key
        self._buttons: dict[int, Button] = {mouse.LEFT: "left", mouse.MIDDLE: "middle", mouse.RIGHT: "right"}
        self.height, self.scale, self.platform = height, scale, platform
        self.stopped = False
        """Whether the reader has pressed Escape or closed the window."""
        self.uncovered = False
        """Whether the window needs drawing again, having been hidden."""
        self._events: list[Event] = []
        self._control_held = False
        """pyglet doesn't say so when the wheel turns."""
        self._just_pressed = ""

    def take(self) -> list[Event]:
        """The events since the last call, up to any that stopped the reading."""
        events, self._events = self._events, []
        return events

    def _add(self, event: Event) -> bool:
        if not self.stopped:
            self._events.append(event)
        return True

    def _pixel(self, kind: MouseKind, x: int, y: int) -> tuple[int, int]:
        # pyglet counts y upwards. The bottom row is 1 on Windows and for X11's buttons, and 0 everywhere else.
        counts_from_one = self.platform == "win32" or (self.platform == "linux" and kind != "drag")
        return round(x * self.scale), self.height - round(y * self.scale) - (0 if counts_from_one else 1)

    def _add_button(self, kind: MouseKind, x: int, y: int, buttons: int, modifiers: int) -> bool:
        button = next((name for bit, name in self._buttons.items() if buttons & bit), None)
        if button:
            shift = bool(modifiers & self._keys.MOD_SHIFT)
            control = bool(modifiers & (self._keys.MOD_CTRL | self._keys.MOD_COMMAND))
            self._add(Mouse(kind, *self._pixel(kind, x, y), 0, time.perf_counter(), button, shift, control))
        return True

    def _name(self, symbol: int) -> str:
        # X11 turns Shift+Tab into a key that pyglet knows only by its place on the keyboard.
        if self.platform == "linux" and symbol == self._keys.user_key(X11_TAB_KEYCODE):
            symbol = self._keys.TAB
        name = self._keys.symbol_string(symbol).lower().removeprefix("num_").lstrip("_")
        return _KEY_NAMES.get(name, name)

    def on_key_press(self, symbol: int, modifiers: int) -> bool:
        name = self._just_pressed = self._name(symbol)
        if name == "escape":
            self.stopped = True
        if name in _CONTROL_KEYS:
            self._control_held = True
        return self._add(Key(name, bool(modifiers & self._keys.MOD_SHIFT), time.perf_counter()))

    def on_key_release(self, symbol: int, modifiers: int) -> bool:
        if self._name(symbol) in _CONTROL_KEYS:
            self._control_held = False
        return True

    def on_text_motion(self, motion: int) -> bool:
        """This follows a key's press, and comes again while the key is held. A motion has its key's number."""
        name, just_pressed, self._just_pressed = self._name(motion), self._just_pressed, ""
        if name in _REPEATING_KEYS and name != just_pressed:
            self._add(Key(name, time=time.perf_counter(), repeated=True))
        return True

    def on_text(self, text: str) -> bool:
        return self._add(Typed(text, time.perf_counter())) if text.isprintable() else True

    def on_mouse_press(self, x: int, y: int, button: int, modifiers: int) -> bool:
        return self._add_button("press", x, y, button, modifiers)

    def on_mouse_drag(self, x: int, y: int, dx: int, dy: int, buttons: int, modifiers: int) -> bool:
        return self._add_button("drag", x, y, buttons, modifiers)

    def on_mouse_release(self, x: int, y: int, button: int, modifiers: int) -> bool:
        return self._add_button("release", x, y, button, modifiers)

    def on_mouse_scroll(self, x: int, y: int, sideways: float, steps: float) -> bool:
        if steps:
            self._add(
                Mouse("wheel", *self._pixel("wheel", x, y), steps, time.perf_counter(), control=self._control_held)
            )
        return True

    def on_deactivate(self) -> None:
        self._control_held = False

    def on_expose(self) -> None:
        self.uncovered = True

    def on_close(self) -> bool:
        self.stopped = True
        return True
