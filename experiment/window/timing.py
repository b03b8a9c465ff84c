"""Showing timed images for as long as was asked, and measuring how long they really stayed."""

from __future__ import annotations

import time
from typing import Any

from readerlab.experiment.screens import Length, Timing
from readerlab.experiment.window.sprites import Sprite
from readerlab.experiment.window.view import View
from readerlab.protocols.procedure import NOMINAL_REFRESH_HZ, Duration


class Presenter:
    """Counts the monitor's frames. Where flips don't wait for a monitor, `refresh_hz` is None and it uses the clock."""

    def __init__(self, view: View, refresh_hz: float | None) -> None:
        self._view = view
        self._follows_monitor = refresh_hz is not None
        self._rate = refresh_hz or NOMINAL_REFRESH_HZ

    def present(self, timing: Timing, blank: list[Sprite], intervals: list[list[Sprite]]) -> dict[str, Any] | None:
        """Show each interval after a blank gap, and return the `shown` action. None if the reader stopped."""
        exposures, dropped = [], 0
        onset = self._view.show(blank)
        for images in intervals:
            onset, _ = self._hold(blank, onset, timing["gap"], then=images)
            offset, dropped_now = self._hold(images, onset, timing["exposure"], then=blank)
            if self._view.stopped:
                return None
            exposures.append({"frames": self._frames(offset - onset), "ms": round(1000 * (offset - onset), 1)})
            dropped += dropped_now
            onset = offset
        return {"kind": "shown", "exposures": exposures, "dropped_frames": dropped}

    def _frames(self, seconds: float) -> int:
        return round(seconds * self._rate)

    def _hold(self, sprites: list[Sprite], onset: float, length: Length, then: list[Sprite]) -> tuple[float, int]:
        """Keep what appeared at `onset`, then replace it. Return when it went, and how many frames were dropped."""
        duration = Duration(length["amount"], length["unit"])
        wanted = duration.frames_at(self._rate)
        if self._follows_monitor:
            drawn, latest = 1, onset
            # Going by the time that has passed, a dropped frame doesn't lengthen the exposure unless it is the last.
            while self._frames(latest - onset) + 1 < wanted and not self._view.stopped:
                latest = self._view.show(sprites)
                drawn += 1
        else:
            drawn = wanted
            seconds = duration.amount / 1000 if duration.unit == "ms" else wanted / self._rate
            self._sleep_until_drawing(onset + seconds)
        offset = self._view.show([] if self._view.stopped else then)
        return offset, max(0, self._frames(offset - onset) - drawn)

    def _sleep_until_drawing(self, due: float) -> None:
        """Wait until a frame that is started now will appear when it is due."""
        wake = due - self._view.drawing_seconds
        while time.perf_counter() < wake and not self._view.stopped:
            time.sleep(0.001)
            self._view.poll()
