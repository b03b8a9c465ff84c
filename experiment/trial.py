"""The rules of one trial: its timed images, the choice, the estimates and marks, and confirming."""

from __future__ import annotations

from typing import Any

from readerlab.experiment import actions
from readerlab.experiment.answer import Answer, Item
from readerlab.experiment.viewing import ViewLog
from readerlab.protocols.procedure import Procedure
from readerlab.protocols.signals import bare_name, is_position

QUICKEST_CHOICE = 0.25
"""Seconds. Nobody sees two images and picks one sooner, so an earlier press was meant for the screen before."""
MOST_MARKS = 100
LONGEST_COMMENT = 2000


class Trial:
    """Takes a reader's actions until the answer is confirmed. It is told nothing about which image has the signal."""

    def __init__(self, answer: Answer, procedure: Procedure, view: ViewLog) -> None:
        self.answer, self.view = answer, view
        self.is_timed = procedure.exposure(answer.task) is not None
        self.needs_confirming = procedure.confirm or not answer.task.asks_only_a_choice
        self.begun = False
        """Whether the front end has been given the timed images."""
        self.showing: actions.Shown | None = None
        """The front end's account of how they were shown."""
        self.notice = ""
        self.seconds = 0.0
        """From when an answer was first possible to the last action, less any time spent on another trial."""
        self.choice_seconds: float | None = None
        """Likewise, to the choice that stood."""
        self._earlier_seconds = 0.0
        self._focus: Item | None = None
        self._mark_in_hand: int | None = None
        self._cut_short: set[tuple[Item, str]] = set()
        self._warned_of_no_marks = False

    @property
    def awaits_showing(self) -> bool:
        """Whether timed images must be shown before any answer is taken."""
        return self.is_timed and self.showing is None

    @property
    def focus(self) -> Item | None:
        """The item that the prompt speaks of, and that keys change."""
        items = self.answer.items
        if self._focus in items:
            return self._focus
        # A comment takes every key that is typed, and a flag takes Space, which the reader has just used to go on.
        # So neither gets the focus by itself unless it must be answered.
        for item in items:
            if item.question.kind not in ("text", "flag") or self.answer.required(item):
                return item
        return None

    @property
    def items_shown(self) -> list[Item]:
        """The screen's fields. Every free mark is drawn, but only the one last in focus shows its rating."""
        focus = self.focus
        in_hand = focus.mark if focus and focus.mark else self._mark_in_hand
        return [item for item in self.answer.items if item.mark in (None, in_hand) or item.question.is_mark]

    def reappear(self) -> None:
        """Note that the trial is on a new screen, whose clock starts again."""
        self._earlier_seconds = self.seconds
        self.notice, self._warned_of_no_marks = "", False

    def take(self, action: actions.Action) -> bool:
        """Act on what the reader did, and say whether that ends the trial. What doesn't apply is ignored."""
        if self.awaits_showing:
            if self.begun and isinstance(action, actions.Shown):
                self.showing = action
            return False
        self.seconds = self._earlier_seconds + action.seconds
        self.view.add(action, self._earlier_seconds)
        if isinstance(action, actions.Look):
            return False
        self.notice = ""
        if isinstance(action, actions.Confirm):
            return self._confirm()
        self._warned_of_no_marks = False
        if isinstance(action, actions.Choose):
            return self._choose(action)
        self._edit(action)
        return False

    def _edit(self, action: actions.Action) -> None:
        shown = self.items_shown
        match action:
            case actions.AddMark():
                self._add_mark(action.values)
            case actions.MoveFocus():
                self._move_focus(action.by)
            case actions.Undo():
                self._undo()
            case actions.Set() if action.field < len(shown):
                self._set(shown[action.field], action)
            case actions.Nudge() if action.field < len(shown):
                self._nudge(shown[action.field], action)
            case actions.Write() if action.field < len(shown):
                self._write(shown[action.field], action.text)
            case actions.DeleteMark() if action.field < len(shown):
                self._delete_mark(shown[action.field])
            case actions.Select() if action.field < len(shown):
                self._focus_on(shown[action.field])

    def _choose(self, action: actions.Choose) -> bool:
        task = self.answer.task
        if not task.asks_choice or action.image >= task.images_shown:
            return False
        if not self.needs_confirming and not self.is_timed and action.seconds < QUICKEST_CHOICE:
            return False
        if action.image != self.answer.choice:
            self.answer.checkpoint()
            self.answer.choose(action.image)
            self.choice_seconds = self.seconds
            self._focus_on_unanswered()
        return not self.needs_confirming

    def _confirm(self) -> bool:
        answer, unanswered = self.answer, self.answer.unanswered()
        if answer.needs_choice:
            self.notice = "Choose an image first."
        elif unanswered:
            self.notice = "Not yet: an answer is still missing."
            self._focus_on(unanswered[0])
        elif answer.ratings_contradict_choice:
            self.notice = "Not yet: your choice and your ratings disagree."
        elif answer.task.has_free_marks and not answer.marks() and not self._warned_of_no_marks:
            # Otherwise a Return meant for the last trial would pass this one unseen.
            self.notice = "Nothing is marked. Press Return again to say that you see nothing."
            self._warned_of_no_marks = True
        return not self.notice

    def _set(self, item: Item, action: actions.Set) -> None:
        if item.question.kind == "text" or not set(action.values) <= set(item.question.names):
            return
        if not action.dragging:
            self.answer.checkpoint()
        self._give(item, action.values)
        if not action.move_on or self.answer.missing(item):
            return
        # A drag may still be going on, and must not pass to another free mark or lose its own.
        if item.mark is None or any(other.mark == item.mark for other in self.answer.unanswered()):
            self._focus_on_unanswered()

    def _nudge(self, item: Item, action: actions.Nudge) -> None:
        if item.question.kind == "text" or action.name not in item.question.names:
            return
        steps = {action.name: action.steps}
        if is_position(action.name):
            # A mark needs a place along every axis, even if it was moved along only one.
            steps = {name: 0.0 for name in item.question.names if is_position(name)} | steps
        values = {name: self.answer.nudged(item, name, count) for name, count in steps.items()}
        for name in values:
            if bare_name(name) == "z" and name not in self.answer.given(item):
                values[name] = self.view.slice
        self.answer.checkpoint()
        self._give(item, values)

    def _write(self, item: Item, text: str) -> None:
        if item.question.kind != "text":
            return
        if len(text) > LONGEST_COMMENT:
            self.notice = f"A comment can't be longer than {LONGEST_COMMENT:,} characters."
        if not self.answer.text(item) or self._focus != item:
            self.answer.checkpoint()
        self.answer.write(item, text[:LONGEST_COMMENT])
        self._focus_on(item)

    def _add_mark(self, values: dict[str, float]) -> None:
        if not self.answer.task.has_free_marks:
            return
        names = self.answer.task.mark_questions[0].names
        if not {name for name in names if is_position(name)} <= set(values) <= set(names):
            return
        if len(self.answer.marks()) >= MOST_MARKS:
            self.notice = f"An image can't have more than {MOST_MARKS} marks."
            return
        self.answer.checkpoint()
        self._give(self.answer.add_mark(), values)

    def _delete_mark(self, item: Item) -> None:
        if item.mark is not None:
            self.answer.checkpoint()
            self.answer.delete_mark(item.mark)
            self._focus_on_unanswered()

    def _give(self, item: Item, values: dict[str, float]) -> None:
        self._focus_on(item)
        task = self.answer.task
        for name, value in values.items():
            self._cut_short.discard((item, name))
            if not self.answer.set(item, name, value) and name in task.estimate:
                self._cut_short.add((item, name))
                limit = self.answer.given(item)[name]
                self.notice = f"The {task.word_for(name)} can't go past {limit:.3g} in this study, so it stays there."

    def _move_focus(self, by: int) -> None:
        items = self.answer.items
        if self.focus:
            self._focus_on(items[(items.index(self.focus) + by) % len(items)])
        elif items:
            self._focus_on(items[0])

    def _undo(self) -> None:
        choice = self.answer.choice
        self.answer.undo()
        if self.answer.choice != choice:
            self.choice_seconds = self.seconds
        self._focus_on_unanswered()

    def _focus_on(self, item: Item) -> None:
        self._focus = item
        if item.mark is not None:
            self._mark_in_hand = item.mark

    def _focus_on_unanswered(self) -> None:
        """The mark in hand is finished before anything else."""
        unanswered = sorted(self.answer.unanswered(), key=lambda item: item.mark != self._mark_in_hand)
        if unanswered:
            self._focus_on(unanswered[0])

    def details(self) -> dict[str, Any]:
        """What is stored beside the answer: how it was viewed, and estimates that a limit held back."""
        details = self.view.details(self.seconds)
        if self.showing:
            details["exposures"] = [exposure.model_dump() for exposure in self.showing.exposures]
        at_limit = {
            name
            for item in self.answer.items
            for name, value in self.answer.given(item).items()
            if (item, name) in self._cut_short and value in self.answer.range_of(item, name)
        }
        if at_limit:
            details["at_limit"] = sorted(at_limit)
        return details
