"""A reader's answer to one trial while it is being given, with undo."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from readerlab.core.geometry import AXES
from readerlab.core.seeds import stream
from readerlab.core.types import Range
from readerlab.protocols.questions import RATING, Question
from readerlab.protocols.signals import bare_name
from readerlab.protocols.tasks import Task

_WHOLE_NUMBERS = (RATING, "index")
_STEPS_IN_RANGE = 50


class Item(NamedTuple):
    """One question on one image."""

    image: int
    question: Question


class Answer:
    """The choice and the values given so far. Nothing has a value until the reader gives it one.

    `seed` fixes where estimates start when the reader steps them with a key or the wheel.
    """

    def __init__(self, task: Task, ranges: Mapping[str, Range], seed: str) -> None:
        self.task = task
        self.ranges = {**ranges, RATING: (1, task.rating_steps)}
        self.choice: int | None = None
        self.values: dict[tuple[int, str], float] = {}
        """By image and parameter."""
        self._seed = seed
        self._history: list[tuple[int | None, dict[tuple[int, str], float]]] = []

    @property
    def needs_choice(self) -> bool:
        """Whether the reader has yet to pick an image."""
        return self.task.asks_choice and self.choice is None

    @property
    def items(self) -> list[Item]:
        """What must be set on which image, starting with the chosen one."""
        if self.needs_choice:
            return []
        images = sorted(range(self.task.images_shown), key=lambda image: image != self.choice)
        return [Item(image, question) for image in images for question in self.task.questions_on(image == self.choice)]

    def item_for(self, image: int, name: str) -> Item | None:
        """The item that asks for a parameter on an image, if one does."""
        return next((item for item in self.items if item.image == image and name in item.question.names), None)

    def given(self, item: Item) -> dict[str, float]:
        """The values that an item has so far."""
        return {
            name: self.values[item.image, name] for name in item.question.names if (item.image, name) in self.values
        }

    def unanswered(self) -> list[Item]:
        """The items that still lack a value."""
        return [item for item in self.items if len(self.given(item)) < len(item.question.names)]

    @property
    def ratings_contradict_choice(self) -> bool:
        """Whether the reader rated another image higher than the one that they chose."""
        ratings = [rating for rating in self.ratings() if rating is not None]
        if self.choice is None or len(ratings) < self.task.images_shown:
            return False
        return ratings[self.choice] < max(ratings)

    def checkpoint(self) -> None:
        """Remember the answer as it is, for `undo`."""
        self._history.append((self.choice, dict(self.values)))

    def undo(self) -> None:
        """Go back to the last checkpoint that differs from the present answer."""
        while self._history and self._history[-1] == (self.choice, self.values):
            self._history.pop()
        if self._history:
            self.choice, self.values = self._history.pop()

    def set(self, image: int, name: str, value: float) -> bool:
        """Set a value, or the nearest that is allowed, and say whether it was within its range."""
        low, high = self.ranges[name]
        allowed = min(max(value, low), high)
        self.values[image, name] = float(round(allowed) if bare_name(name) in _WHOLE_NUMBERS else allowed)
        return allowed == value

    def nudged(self, image: int, name: str, steps: float) -> float:
        """A value after some steps. One that is unset steps from its starting point."""
        low, high = self.ranges[name]
        step = 1.0 if bare_name(name) in (*AXES, *_WHOLE_NUMBERS) else (high - low) / _STEPS_IN_RANGE
        if (image, name) in self.values:
            return self.values[image, name] + steps * step
        if name == RATING:
            return (low + high) / 2 + steps * step
        # Readers stop short when they adjust a value, so a fixed start would pull every estimate towards it.
        return float(stream(self._seed, image, name).uniform(low, high))

    def estimates(self) -> list[dict[str, float]]:
        """For each image, with `one_answer` copied to the absent class's parameters."""
        estimates: list[dict[str, float]] = [{} for _ in range(self.task.images_shown)]
        for item in self.items:
            estimates[item.image] |= self.given(item)
        copied = [name for name in self.task.estimate if name not in self.task.asked]
        for estimate in estimates:
            estimate.pop(RATING, None)
            if estimate:
                estimate.update({name: estimate[bare_name(name)] for name in copied})
        return estimates

    def ratings(self) -> list[float | None]:
        """For each image, or None where it has no rating."""
        return [self.values.get((image, RATING)) for image in range(self.task.images_shown)]
