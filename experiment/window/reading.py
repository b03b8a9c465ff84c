"""A sitting in the window: draw its screen, wait for the reader, and pass on what they did."""

from __future__ import annotations

import platform
import time
from typing import Any

from readerlab.core.types import Array
from readerlab.experiment.screens import Screen, TrialScreen
from readerlab.experiment.sitting import Sitting
from readerlab.experiment.window.controls import Action, Controls
from readerlab.experiment.window.drawing import Painter
from readerlab.experiment.window.layout import Layout
from readerlab.experiment.window.timing import Presenter
from readerlab.experiment.window.view import View
from readerlab.study.record import package_versions

_LAST_SCREEN_SECONDS = 3.0


class WindowReading:
    """Runs a sitting in a view. `lookup` gives the level that this display needs for each grey."""

    def __init__(self, sitting: Sitting, view: View, lookup: Array) -> None:
        self.sitting, self.view = sitting, view
        arrangements = sitting.arrangements()
        for arrangement in arrangements:
            Layout(view.size, arrangement)  # This refuses a screen that is too small.
        view.check_pixels({arrangement["zoom"] for arrangement in arrangements})
        self._refresh_hz = view.measure_refresh()
        self._painter = Painter(view.size, sitting.pixels, lookup)
        self._presenter = Presenter(view, self._refresh_hz)
        self._controls = Controls(view.size)

    def station(self) -> dict[str, Any]:
        """What is recorded about this window."""
        return {
            "window": self.view.size,
            "refresh_hz": self._refresh_hz,
            "renderer": self.view.renderer,
            "system": platform.platform(),
            "python": platform.python_version(),
            "versions": package_versions("psychopy", "pyglet"),
        }

    def run(self) -> None:
        """Read until the end, or until the reader stops."""
        screen = self.sitting.current()
        while not self.view.stopped:
            if screen["kind"] == "message" and screen["last"]:
                self._say_goodbye(screen)
                return
            if screen["kind"] == "trial" and screen["timing"]:
                screen = self._present(screen)
            if not self.view.stopped:
                screen = self._interact(screen)

    def _submit(self, screen: Screen, action: Action, seconds: float = 0.0) -> Screen:
        return self.sitting.submit(action | {"screen": screen["id"], "step": screen["step"], "seconds": seconds})

    def _present(self, waiting: TrialScreen) -> Screen:
        screen = self._submit(waiting, {"kind": "begin"})
        assert screen["kind"] == "trial"
        assert screen["timing"]
        shown = self._presenter.present(screen["timing"], *self._painter.timed_sprites(screen))
        return self._submit(screen, shown) if shown else screen

    def _interact(self, screen: Screen) -> Screen:
        """Pass on events until the sitting has another screen, or the reader stops."""
        first_id = screen["id"]
        self._controls.enter(screen)
        onset = self.view.show_afresh(self._painter.sprites(screen))
        while True:
            for event in self.view.wait():
                action = self._controls.action_for(event, screen)
                if action:
                    screen = self._submit(screen, action, max(event.time - onset, 0.0))
                if screen["id"] != first_id:
                    return screen
            if self.view.stopped:
                return screen
            self.view.show(self._painter.sprites(screen, self._controls.marks_hidden))

    def _say_goodbye(self, screen: Screen) -> None:
        until = time.perf_counter() + _LAST_SCREEN_SECONDS
        while time.perf_counter() < until and not self.view.stopped:
            self.view.show(self._painter.sprites(screen))
            if any(self._controls.action_for(event, screen) for event in self.view.wait(until)):
                return
