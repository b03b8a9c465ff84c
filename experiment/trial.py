"""The rules of one trial: its timed images, the choice, the estimates, and confirming."""

from __future__ import annotations

from typing import Any

from readerlab.experiment import actions
from readerlab.experiment.answer import Answer, Item
from readerlab.protocols.procedure import Procedure
from readerlab.protocols.questions import RATING, plain_word

QUICKEST_CHOICE = 0.25
"""Seconds. Nobody sees two images and picks one sooner, so an earlier press was meant for the screen before."""


class Trial:
    """Takes a reader's actions until the answer is confirmed. It is told nothing about which image has the signal."""

    def __init__(self, answer: Answer, procedure: Procedure) -> None:
        self.answer = answer
        self.is_timed = procedure.exposure(answer.task) is not None
        self.needs_confirming = procedure.confirm or bool(answer.task.questions)
        self.begun = False
        """Whether the front end has been given the timed images."""
        self.showing: actions.Shown | None = None
        """The front end's account of how they were shown."""
        self.notice = ""
        self.choice_seconds: float | None = None
        """From when an answer was first possible to the choice that stood."""
        self._focus: Item | None = None
        self._cut_short: set[tuple[int, str]] = set()

    @property
    def awaits_showing(self) -> bool:
        """Whether timed images must be shown before any answer is taken."""
        return self.is_timed and self.showing is None

    @property
    def focus(self) -> Item | None:
        """The item that the prompt speaks of, and that keys change."""
        items = self.answer.items
        return self._focus if self._focus in items else next(iter(items), None)

    def take(self, action: actions.Action) -> bool:
        """Act on what the reader did, and say whether that ends the trial. What doesn't apply is ignored."""
        if self.awaits_showing:
            if self.begun and isinstance(action, actions.Shown):
                self.showing = action
            return False
        self.notice = ""
        match action:
            case actions.Choose():
                return self._choose(action)
            case actions.Confirm():
                return self._confirm()
            case actions.Set():
                self._set(action)
            case actions.Nudge():
                self._nudge(action)
            case actions.MoveFocus():
                self._move_focus(action.by)
            case actions.Undo():
                self._undo(action.seconds)
        return False

    def _choose(self, action: actions.Choose) -> bool:
        task = self.answer.task
        if not task.asks_choice or action.image >= task.images_shown:
            return False
        if not self.needs_confirming and not self.is_timed and action.seconds < QUICKEST_CHOICE:
            return False
        if action.image != self.answer.choice:
            self.answer.checkpoint()
            self.answer.choice = action.image
            self.choice_seconds = action.seconds
            self._focus_on_unanswered()
        return not self.needs_confirming

    def _confirm(self) -> bool:
        unanswered = self.answer.unanswered()
        if self.answer.needs_choice:
            self.notice = "Choose an image first."
        elif unanswered:
            self.notice = "Not yet: an answer is still missing."
            self._focus = unanswered[0]
        elif self.answer.ratings_contradict_choice:
            self.notice = "Not yet: your choice and your ratings disagree."
        return not self.notice

    def _set(self, action: actions.Set) -> None:
        item = self.answer.item_for(action.image, next(iter(action.values)))
        if not item or not set(action.values) <= set(item.question.names):
            return
        if not action.dragging:
            self.answer.checkpoint()
        self._give(item, action.values)
        if action.move_on and item not in self.answer.unanswered():
            self._focus_on_unanswered()

    def _nudge(self, action: actions.Nudge) -> None:
        item = self.answer.item_for(action.image, action.name)
        if not item:
            return
        steps = {action.name: action.steps}
        if action.name != item.question.size:
            # A mark needs a place along every axis, even if it was moved along only one.
            steps = {name: 0.0 for name in item.question.names if name != item.question.size} | steps
        self.answer.checkpoint()
        self._give(item, {name: self.answer.nudged(item.image, name, count) for name, count in steps.items()})

    def _give(self, item: Item, values: dict[str, float]) -> None:
        self._focus = item
        for name, value in values.items():
            self._cut_short.discard((item.image, name))
            if not self.answer.set(item.image, name, value) and name != RATING:
                self._cut_short.add((item.image, name))
                limit = self.answer.values[item.image, name]
                self.notice = f"The {plain_word(name)} can't go past {limit:.3g} in this study, so it stays there."

    def _move_focus(self, by: int) -> None:
        items = self.answer.items
        if self.focus:
            self._focus = items[(items.index(self.focus) + by) % len(items)]

    def _undo(self, seconds: float) -> None:
        choice = self.answer.choice
        self.answer.undo()
        if self.answer.choice != choice:
            self.choice_seconds = seconds
        self._focus_on_unanswered()

    def _focus_on_unanswered(self) -> None:
        self._focus = next(iter(self.answer.unanswered()), self._focus)

    def details(self) -> dict[str, Any]:
        """What is stored beside the answer: the exposures really given, and estimates that a limit held back."""
        details: dict[str, Any] = {}
        if self.showing:
            details["exposures"] = [exposure.model_dump() for exposure in self.showing.exposures]
        at_limit = {
            name
            for item in self.answer.items
            for name, value in self.answer.given(item).items()
            if (item.image, name) in self._cut_short and value in self.answer.ranges[name]
        }
        if at_limit:
            details["at_limit"] = sorted(at_limit)
        return details
