"""One open sitting, as a browser's tab sees it: inputs in, and states out."""

from __future__ import annotations

import threading
from typing import Any

from readerlab.experiment.browser import images, messages
from readerlab.experiment.browser.interpreting import Interpreter
from readerlab.experiment.browser.states import distinct_arrangements, page_arrangement, page_screen
from readerlab.experiment.browser.station import station_details
from readerlab.experiment.marking import Action
from readerlab.experiment.screens import Screen
from readerlab.experiment.sitting import Sitting

_LONGEST_JOURNAL = 20_000
_beginning = threading.Lock()
"""Readers who begin at the same moment would otherwise take the same place in the counterbalancing."""


class Visit:
    """Belongs to one tab at a time. Only one thread may use it.

    The page keeps a journal of the current screen's inputs. If the sitting is cut off, and the next one opens on the
    same trial, the page sends them all again, so that even an unconfirmed answer survives.
    """

    def __init__(self, sitting: Sitting, salt: str) -> None:
        self.tab = ""
        self._sitting, self._salt = sitting, salt
        self._user_agent = ""
        self._interpreter = Interpreter()
        self._taken = 0
        """The number of the tab's last input that has been acted on."""
        self._screen = sitting.current()
        self._first_screen = self._screen["id"]
        self._journal: list[messages.Input] = []
        self._trial: str | None = None
        """The trial that the journal would rebuild, if it holds all that was done to one."""
        self._trials_seen: set[str] = set()
        self._downloads: dict[str, images.Download] = {}

    def admit(self, opening: messages.Opening, user_agent: str) -> dict[str, Any]:
        """Give the sitting to a tab, and return its first state."""
        if opening.tab != self.tab:
            self.tab, self._taken = opening.tab, 0
        self._user_agent = user_agent
        if opening.resume and self._screen["id"] == self._first_screen:
            self._note_station(opening.station)
            while self._screen["kind"] == "message" and not self.is_over:
                self._submit({"kind": "continue", "seconds": 0})
        arrangements = distinct_arrangements(self._sitting)
        return self._state() | {
            "arrangements": [page_arrangement(self._sitting, arrangement) for arrangement in arrangements],
            "journal": [given.model_dump() for given in self._journal],
        }

    def take(self, inputs: list[messages.Input]) -> dict[str, Any]:
        """Act on each input once, and return the state that follows. If this raises, they can be sent again."""
        try:
            for given in inputs:
                if given.number > self._taken and given.screen == self._screen["id"]:
                    self._act(given)
                self._taken = max(self._taken, given.number)
        finally:
            self._follow(self._sitting.current())
        return self._state()

    @property
    def is_over(self) -> bool:
        """Whether there is nothing more to read for now."""
        return self._screen["kind"] == "message" and self._screen["last"]

    def download(self, name: str) -> images.Download | None:
        """An image that the latest state named."""
        return self._downloads.get(name)

    def _act(self, given: messages.Input) -> None:
        if isinstance(given, messages.Continue):
            self._note_station(given.station)
        viewing = [change.model_dump() for change in given.viewing]
        for action in self._interpreter.actions_for(given, self._screen) or [{"kind": "look"}]:
            self._submit(action | {"seconds": given.seconds, "viewing": viewing})
            if self._screen["id"] != given.screen:
                return
            viewing = []
        self._journal.append(given)
        if len(self._journal) > _LONGEST_JOURNAL:
            self._journal, self._trial = [given], None

    def _note_station(self, station: messages.Station) -> None:
        if self._screen["id"] == self._first_screen:
            self._sitting.station = station_details(station, self._user_agent, self._sitting)

    def _submit(self, action: Action) -> None:
        action = action | {"screen": self._screen["id"], "step": self._screen["step"]}
        if self._screen["id"] == self._first_screen:
            with _beginning:
                self._follow(self._sitting.submit(action))
        else:
            self._follow(self._sitting.submit(action))

    def _follow(self, screen: Screen) -> None:
        if screen["id"] != self._screen["id"]:
            self._journal, self._trial = [], None
            planned = self._sitting.shown_trial
            if screen["kind"] == "trial" and planned:
                key = images.trial_key(planned, self._salt)
                # After going back, a trial comes again with part of its answer already given.
                self._trial = None if key in self._trials_seen else key
                self._trials_seen.add(key)
        self._screen = screen

    def _state(self) -> dict[str, Any]:
        shown = images.on_screen(self._sitting, self._screen, self._salt)
        upcoming = images.coming_next(self._sitting, self._screen, self._salt)
        self._downloads = {download.name: download for download in [*upcoming, *shown]}
        return {
            "trial": self._trial,
            "taken": self._taken,
            "screen": page_screen(self._sitting, self._screen),
            "images": [download.description() for download in shown],
            "upcoming": [download.description() for download in upcoming],
        }
