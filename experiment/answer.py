"""A reader's answer to one trial while it is being given, with undo."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

from readerlab.core.geometry import AXES, Geometry
from readerlab.core.seeds import stream
from readerlab.core.types import Range
from readerlab.protocols.extra_questions import QUESTION_PREFIX, Reply
from readerlab.protocols.questions import RATING, Question
from readerlab.protocols.signals import bare_name
from readerlab.protocols.tasks import MARK_RADIUS, Task

_WHOLE_NUMBERS = (RATING, "index", "z")
_STEPS_IN_RANGE = 50


class Item(NamedTuple):
    """One question about an image, about one of its free marks, or with no image about the whole trial."""

    image: int | None
    question: Question
    mark: int | None = None


@dataclass
class _Given:
    """All that `undo` takes back."""

    choice: int | None = None
    marks: list[int] = field(default_factory=list)
    """A number for each free mark, in the order placed."""
    values: dict[Item, dict[str, float]] = field(default_factory=dict)
    texts: dict[Item, str] = field(default_factory=dict)


class Answer:
    """The choice and the values given so far. Nothing has a value until the reader gives it one.

    `ranges` has the limits of the estimates. `seed` fixes where they start when the reader steps them with a key.
    """

    def __init__(self, task: Task, geometry: Geometry, ranges: Mapping[str, Range], seed: str) -> None:
        self.task = task
        self._ranges = _ranges_in(geometry, task, ranges)
        self._seed = seed
        self._given = _Given()
        self._history: list[_Given] = []

    @property
    def choice(self) -> int | None:
        """The image that the reader has picked."""
        return self._given.choice

    def choose(self, image: int) -> None:
        """Pick an image."""
        self._given.choice = image

    @property
    def needs_choice(self) -> bool:
        """Whether the reader has yet to pick an image."""
        return self.task.asks_choice and self.choice is None

    @property
    def items(self) -> list[Item]:
        """All that is asked, in order: any free marks, then each image from the chosen one, then extra questions."""
        if self.needs_choice:
            return []
        items = [Item(0, question, mark) for mark in self._given.marks for question in self.task.mark_questions]
        images = sorted(range(self.task.images_shown), key=lambda image: image != self.choice)
        for image in images:
            items += [Item(image, question) for question in self.task.questions_on(image == self.choice)]
            items += [Item(image, question) for question in self.task.extra_questions("image")]
        return items + [Item(None, question) for question in self.task.extra_questions("trial")]

    def given(self, item: Item) -> dict[str, float]:
        """The values that an item has so far."""
        return dict(self._given.values.get(item, {}))

    def text(self, item: Item) -> str:
        """What has been written in a comment."""
        return self._given.texts.get(item, "")

    def range_of(self, item: Item, name: str) -> Range:
        """The least and the most that a value can be."""
        if item.question.options:
            return 1, len(item.question.options)
        return (0, 1) if item.question.kind == "flag" else self._ranges[name]

    def is_whole(self, item: Item, name: str) -> bool:
        """Whether a value is always a whole number."""
        return item.question.kind in ("options", "flag") or bare_name(name) in _WHOLE_NUMBERS

    def required(self, item: Item) -> list[str]:
        """Those of an item's names that need an answer before the trial can be confirmed."""
        names = [name for name in item.question.names if name not in item.question.optional]
        is_estimate = item.mark is None and item.question.names[0] in self.task.estimate
        if is_estimate and item.image is not None and not self.task.needs_estimates(self.ratings()[item.image]):
            return []
        return names

    def missing(self, item: Item) -> list[str]:
        """Those of them that have none yet."""
        if self.text(item).strip():
            return []
        return [name for name in self.required(item) if name not in self.given(item)]

    def unanswered(self) -> list[Item]:
        """The items that still lack something."""
        return [item for item in self.items if self.missing(item)]

    @property
    def ratings_contradict_choice(self) -> bool:
        """Whether the reader rated another image higher than the one that they chose."""
        ratings = [rating for rating in self.ratings() if rating is not None]
        if self.choice is None or len(ratings) < self.task.images_shown:
            return False
        return ratings[self.choice] < max(ratings)

    @property
    def is_complete(self) -> bool:
        """Whether it could be confirmed as it is."""
        return not (self.needs_choice or self.unanswered() or self.ratings_contradict_choice)

    def checkpoint(self) -> None:
        """Remember the answer as it is, for `undo`."""
        self._history.append(deepcopy(self._given))

    def undo(self) -> None:
        """Go back to the last checkpoint that differs from the present answer."""
        while self._history and self._history[-1] == self._given:
            self._history.pop()
        if self._history:
            self._given = self._history.pop()

    def set(self, item: Item, name: str, value: float) -> bool:
        """Set a value, or the nearest that is allowed, and say whether it was within its range."""
        low, high = self.range_of(item, name)
        allowed = min(max(value, low), high)
        self._given.values.setdefault(item, {})[name] = float(round(allowed) if self.is_whole(item, name) else allowed)
        return allowed == value

    def write(self, item: Item, text: str) -> None:
        """Replace a comment."""
        self._given.texts[item] = text

    def add_mark(self) -> Item:
        """Start a free mark, and return the item that takes its place in the image."""
        mark = max(self._given.marks, default=0) + 1
        self._given.marks.append(mark)
        return Item(0, self.task.mark_questions[0], mark)

    def delete_mark(self, mark: int) -> None:
        """Remove a free mark, with its rating."""
        self._given.marks.remove(mark)
        self._given.values = {item: values for item, values in self._given.values.items() if item.mark != mark}

    def nudged(self, item: Item, name: str, steps: float) -> float:
        """A value after some steps. One that is unset steps from its starting point."""
        low, high = self.range_of(item, name)
        step = 1.0 if bare_name(name) in AXES or self.is_whole(item, name) else (high - low) / _STEPS_IN_RANGE
        if name in self.given(item):
            return self.given(item)[name] + steps * step
        if name not in self.task.estimate:
            return (low + high) / 2 + steps * step if name == RATING else low + max(steps - 1, 0) * step
        # Readers stop short when they adjust a value, so a fixed start would pull every estimate towards it.
        return float(stream(self._seed, item.image, item.mark, name).uniform(low, high))

    def estimates(self) -> list[dict[str, float]]:
        """For each image, with `one_answer` copied to the absent class's parameters."""
        estimates: list[dict[str, float]] = [{} for _ in range(self.task.images_shown)]
        for item in self.items:
            if item.image is not None and item.mark is None and item.question.names[0] in self.task.estimate:
                estimates[item.image] |= self.given(item)
        copied = [name for name in self.task.estimate if name not in self.task.asked]
        for estimate in estimates:
            if estimate:
                estimate.update({name: estimate[bare_name(name)] for name in copied})
        return estimates

    def ratings(self) -> list[float | None]:
        """For each image, or None where it has no rating."""
        rating = self.task.rating_question
        return [self.given(Item(image, rating)).get(RATING) for image in range(self.task.images_shown)]

    def marks(self) -> list[dict[str, float]]:
        """The values of each free mark, in the order placed."""
        marks: dict[int, dict[str, float]] = {mark: {} for mark in self._given.marks}
        for item, values in self._given.values.items():
            if item.mark is not None:
                marks[item.mark] |= values
        return list(marks.values())

    def replies(self) -> dict[tuple[int | None, str], Reply]:
        """The answers to extra questions, by image and by the question's name. An untouched flag is a "no"."""
        replies: dict[tuple[int | None, str], Reply] = {}
        for item in self.items:
            name = item.question.names[0]
            if not name.startswith(QUESTION_PREFIX):
                continue
            untouched = 0.0 if item.question.kind == "flag" else None
            reply = self.text(item).strip() or self.given(item).get(name, untouched)
            if reply is not None:
                replies[item.image, name.removeprefix(QUESTION_PREFIX)] = reply
        return replies


def _ranges_in(geometry: Geometry, task: Task, estimates: Mapping[str, Range]) -> dict[str, Range]:
    ranges: dict[str, Range] = {axis: (-0.5, geometry.length(axis) - 0.5) for axis in geometry.axes}
    ranges[MARK_RADIUS] = (0.5, max(geometry.plane.shape) / 2)
    ranges |= estimates
    ranges[RATING] = (1, task.rating_steps)
    for name, (low, high) in ranges.items():
        if bare_name(name) == "z":
            # A mark is on a slice that this volume has.
            ranges[name] = max(low, 0), min(high, geometry.length("z") - 1)
    return ranges
