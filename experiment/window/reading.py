"""A sitting in the window: draw its screen, wait for the reader, and pass on what they did."""

from __future__ import annotations

import math
import platform
import time
from typing import Any

from readerlab.core.types import Array
from readerlab.experiment.frames import frame_summary
from readerlab.experiment.marking import Action
from readerlab.experiment.screens import Screen, TrialScreen
from readerlab.experiment.sitting import Sitting
from readerlab.experiment.window.controls import Controls
from readerlab.experiment.window.drawing import Painter
from readerlab.experiment.window.stage import Stage, Stages
from readerlab.experiment.window.timing import Presenter
from readerlab.experiment.window.view import View
from readerlab.study.record import package_versions


class WindowReading:
    """Runs a sitting in a view. `lookup` gives the level that this display needs for each grey."""

    def __init__(self, sitting: Sitting, view: View, lookup: Array) -> None:
        self.sitting, self.view = sitting, view
        self._stages = Stages(sitting, view.size)
        view.check_pixels()
        self._frame_ms = view.measure_frames()
        self._refresh_hz = view.refresh_rate(self._frame_ms)
        self._painter = Painter(view.size, sitting.pixels, lookup)
        self._presenter = Presenter(view, self._refresh_hz)
        self._controls = Controls(view.size)

    def station(self) -> dict[str, Any]:
        """What is recorded about this window."""
        zooms = [layout.zoom for layout in self._stages.layouts]
        return {
            "front_end": "window",
            "window": self.view.size,
            "zoom": dict(zip(self.sitting.study.conditions, zooms, strict=True)),
            "refresh_hz": self._refresh_hz,
            "frame_ms": frame_summary(self._frame_ms),
            "renderer": self.view.renderer,
            "system": platform.platform(),
            "python": platform.python_version(),
            "versions": package_versions("psychopy", "pyglet"),
        }

    def run(self) -> None:
        """Read until the end, or until the reader stops."""
        screen: Screen | None = self.sitting.current()
        with self._stages:
            while screen and not self.view.stopped:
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
        shown = self._presenter.present(screen["timing"], *self._painter.timed_sprites(self._stages.set_for(screen)))
        return self._submit(screen, shown) if shown else screen

    def _interact(self, screen: Screen) -> Screen | None:
        """Pass on events until the sitting has another screen. None if the reader stops, or closes the last."""
        first_id, is_last = screen["id"], screen["kind"] == "message" and screen["last"]
        stage = None if screen["kind"] == "message" else self._stages.set_for(screen)
        self._controls.enter(stage)
        onset = shown = self.view.show_afresh(self._painter.sprites(screen, stage))
        if screen["kind"] == "trial":
            self._stages.load_ahead()
        while True:
            if stage:
                stage.viewport.log(shown - onset, self._controls.dragging_view)
            for event in self.view.wait(stage.viewport.next_slice_due(shown) if stage else math.inf):
                for action in self._controls.actions_for(event, screen, stage):
                    if is_last:
                        return None
                    screen = self._act(screen, stage, action, max(event.time - onset, 0.0))
                if screen["id"] != first_id:
                    return screen
            if self.view.stopped:
                return None
            if stage:
                screen = self._follow_view(screen, stage, onset)
            shown = self.view.show(self._painter.sprites(screen, stage))

    def _act(self, screen: Screen, stage: Stage | None, action: Action, seconds: float) -> Screen:
        """Submit an action, with the changes of view that came before it."""
        if stage and stage.images:
            stage.viewport.log(seconds)
            action = action | {"viewing": stage.viewport.take_log()}
        return self._submit(screen, action, seconds)

    def _follow_view(self, screen: Screen, stage: Stage, onset: float) -> Screen:
        """Move the cine on, and report a new window at once if a picture of the signal must follow it."""
        now = time.perf_counter()
        stage.viewport.play(now)
        shows_signal = stage.layout.arrangement["sample_width"] or stage.layout.arrangement["reference_width"]
        if shows_signal and stage.viewport.has_new_window and not self._controls.dragging_view:
            return self._act(screen, stage, {"kind": "look"}, now - onset)
        return screen
