"""The view that a trial's images share: window, zoom, pan and slice, with a log of how the reader changed it."""

from __future__ import annotations

import math
from typing import Any

from readerlab.experiment.places import Placement, Rectangle, Size
from readerlab.experiment.screens import Arrangement, Raster
from readerlab.stimuli.display import Window

_ZOOM_STEPS = (1 / 16, 1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_WHOLE_FROM = 3
"""A fitted zoom of this or more is rounded down, since exact pixels then cost little of the room."""
_DRAGGED_TOOLS = ("window", "pan")


def fitted_zoom(image: Raster, room: Size) -> float:
    """The zoom at which an image just fits."""
    rows, columns = image["shape"][-2:]
    zoom = min(room[0] / columns, room[1] / (rows * image["row_height"]))
    return math.floor(zoom) if zoom >= _WHOLE_FROM else zoom


def size_at(image: Raster, zoom: float) -> Size:
    """The screen pixels that an image takes."""
    rows, columns = image["shape"][-2:]
    return max(round(columns * zoom), 1), max(round(rows * image["row_height"] * zoom), 1)


class Viewport:
    """Starts as the arrangement asks, in panes of size `pane`. It doesn't check which tools the reader may use."""

    def __init__(self, arrangement: Arrangement, pane: Size, zoom: float, window: Window) -> None:
        self._arrangement, self._pane = arrangement, Rectangle(0, 0, *pane)
        self._start_zoom, self._start_window = zoom, window
        self.window, self.zoom = window, zoom
        self._whole = self._centred()
        """The image, from its pane's top left."""
        self.slices = math.prod(arrangement["shape"][:-2])
        self.slice = arrangement["start_slice"]
        self._cine_hz = arrangement["cine_hz"] if self.slices > 1 else None
        self.playing = self._cine_hz is not None
        self._cine_step = 1
        self._cine_due: float | None = None
        self._unlogged = ["start"]
        self._log: list[dict[str, Any]] = []
        self._logged_seconds = 0.0
        self._reported_window = window

    def placement(self, pane: Rectangle) -> Placement:
        """Where the image of one pane is on screen."""
        whole = self._whole
        on_screen = Rectangle(pane.left + whole.left, pane.top + whole.top, whole.width, whole.height)
        return Placement(on_screen, pane, *self._arrangement["shape"][-2:])

    @property
    def middle(self) -> dict[str, float]:
        """The place in the image that is in the middle of the view."""
        place = self.placement(self._pane).to_image((self._pane.width - 1) / 2, (self._pane.height - 1) / 2)
        return place | {"z": self.slice}

    def set_window(self, window: Window, tool: str) -> None:
        """Show other values as black and white."""
        self.window = window
        self._note(tool)

    def pan(self, right: int, down: int) -> None:
        """Move the images by screen pixels."""
        self._place(self._whole.left + right, self._whole.top + down)
        self._note("pan")

    def step_zoom(self, steps: int, about: tuple[int, int] | None = None) -> None:
        """Go up or down the usual zooms. What is at `about`, from a pane's top left, stays there."""
        fitted = self._fitted()
        least = min(fitted, self._start_zoom)
        zooms = sorted({fitted, self._start_zoom, *(zoom for zoom in _ZOOM_STEPS if zoom > 1.1 * least)})
        zoom = zooms[min(max(zooms.index(self.zoom) + steps, 0), len(zooms) - 1)]
        if zoom == self.zoom:
            return
        x, y = about or (self._pane.centre_x, self._pane.centre_y)
        before, self.zoom = self._whole, zoom
        self._whole = after = self._centred()
        if zoom > fitted:
            left = x + 0.5 - (x + 0.5 - before.left) * after.width / before.width
            top = y + 0.5 - (y + 0.5 - before.top) * after.height / before.height
            self._place(round(left), round(top))
        self._note("zoom")

    def fit(self) -> None:
        """Show the whole image, as large as there is room for."""
        self.zoom = self._fitted()
        self._whole = self._centred()
        self._note("fit")

    def reset(self) -> None:
        """Go back to the window, zoom and place that the trial started with. The slice stays."""
        self.window, self.zoom = self._start_window, self._start_zoom
        self._whole = self._centred()
        self._note("reset")

    def turn_to(self, slice_index: int) -> None:
        """Stop any cine, and show the nearest slice that there is."""
        self.playing = False
        nearest = min(max(slice_index, 0), self.slices - 1)
        if nearest != self.slice:
            self.slice = nearest
            self._note("scroll")

    def play_or_pause(self) -> None:
        """Start or stop the cine, if there is one."""
        self.playing = self._cine_hz is not None and not self.playing
        self._cine_due = None

    def next_slice_due(self, now: float) -> float:
        """When the cine should move on, which is never if it isn't playing."""
        if not self.playing or not self._cine_hz:
            return math.inf
        if self._cine_due is None:
            self._cine_due = now + 1 / self._cine_hz
        return self._cine_due

    def play(self, now: float) -> None:
        """Go to the cine's next slice if it is due. No slice is ever skipped."""
        due = self.next_slice_due(now)
        if now < due or not self._cine_hz:
            return
        if not 0 <= self.slice + self._cine_step < self.slices:
            self._cine_step = -self._cine_step
        self.slice += self._cine_step
        self._note("cine")
        # After a stall, the slices that follow are not hurried to catch up.
        self._cine_due = max(due, now - 0.5 / self._cine_hz) + 1 / self._cine_hz

    def log(self, seconds: float, dragging: bool = False) -> None:
        """Log the changes that are now on screen. A drag of the window or the place is logged once, when it ends."""
        view = {"low": self.window.low, "high": self.window.high, "zoom": self.zoom, "slice": self.slice}
        view |= {axis: self.middle[axis] for axis in ("x", "y")}
        # An event can be older than the last frame.
        self._logged_seconds = seconds = max(seconds, self._logged_seconds)
        unfinished = [tool for tool in self._unlogged if dragging and tool in _DRAGGED_TOOLS]
        self._log += [{"seconds": seconds, "tool": tool, **view} for tool in self._unlogged if tool not in unfinished]
        self._unlogged = unfinished

    def take_log(self) -> list[dict[str, Any]]:
        """What has been logged since the last call, as an action's `viewing`."""
        log, self._log, self._reported_window = self._log, [], self.window
        return log

    @property
    def has_new_window(self) -> bool:
        """Whether the window has changed since the log was last taken."""
        return self.window != self._reported_window

    def _note(self, tool: str) -> None:
        if tool not in self._unlogged:
            self._unlogged.append(tool)

    def _fitted(self) -> float:
        return fitted_zoom(self._arrangement, (self._pane.width, self._pane.height))

    def _centred(self) -> Rectangle:
        width, height = size_at(self._arrangement, self.zoom)
        return Rectangle((self._pane.width - width) // 2, (self._pane.height - height) // 2, width, height)

    def _place(self, left: int, top: int) -> None:
        """Any part of the image can be brought to the pane's middle, but the image can't be lost beyond it."""
        width, height, pane = self._whole.width, self._whole.height, self._pane
        left = min(max(left, pane.centre_x - width + 1), pane.centre_x)
        top = min(max(top, pane.centre_y - height + 1), pane.centre_y)
        self._whole = Rectangle(left, top, width, height)
