"""How a reader viewed one trial's images: each change of window, zoom, place and slice."""

from __future__ import annotations

import itertools
from typing import Any

from readerlab.experiment.actions import Action, ViewChange
from readerlab.experiment.screens import Arrangement


class ViewLog:
    """Gathers the changes of view that come with a trial's actions."""

    def __init__(self, arrangement: Arrangement) -> None:
        self._arrangement = arrangement
        self._slices = arrangement["shape"][0] if len(arrangement["shape"]) == 3 else 1
        self._by_action: dict[tuple[str, int], list[ViewChange]] = {}
        """An action that is sent again, after its answer couldn't be saved, replaces its own entry."""
        self.latest: ViewChange | None = None

    def add(self, action: Action, earlier_seconds: float) -> None:
        """Note an action's changes. `earlier_seconds` is how long the trial was on screen before it last appeared."""
        changes = [
            change.model_copy(update={"seconds": earlier_seconds + change.seconds})
            for change in action.viewing
            if change.slice < self._slices
        ]
        if changes:
            self._by_action[action.screen, action.step] = changes
            self.latest = changes[-1]

    @property
    def slice(self) -> int:
        """The slice that was last on screen."""
        return self.latest.slice if self.latest else self._arrangement["start_slice"]

    def details(self, total_seconds: float) -> dict[str, Any]:
        """What is stored with the answer. A view that can't change leaves nothing."""
        changes = list(itertools.chain.from_iterable(self._by_action.values()))
        arrangement = self._arrangement
        details: dict[str, Any] = {}
        if changes and (arrangement["tools"] or arrangement["presets"] or arrangement["fit"] or self._slices > 1):
            # A list for each column is far smaller, and quicker to read, than a record for each change.
            details["viewing"] = {
                name: [getattr(change, name) for change in changes] for name in ViewChange.model_fields
            }
        if self._slices > 1:
            details["slice_seconds"] = self._seconds_on_slices(changes, total_seconds)
            details["unscrolled"] = all(change.slice == arrangement["start_slice"] for change in changes)
        return details

    def _seconds_on_slices(self, changes: list[ViewChange], total_seconds: float) -> list[float]:
        seconds = [0.0] * self._slices
        shown, since = self._arrangement["start_slice"], 0.0
        for change in changes:
            until = min(max(change.seconds, since), total_seconds)
            seconds[shown] += until - since
            shown, since = change.slice, until
        seconds[shown] += total_seconds - since
        return [round(time, 4) for time in seconds]
