"""A reader's answer to one trial while it is being given, with undo."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from readerlab.core.types import Range
from readerlab.protocols.protocol import Condition
from readerlab.protocols.signals import ABSENT_PREFIX

RATING = "rating"
OUTLINE_IN_SIGMAS = 2.0
"""A Gaussian has no edge, so its outline is drawn where it has all but faded."""


@dataclass(frozen=True)
class Question:
    """One thing to set on an image: a marker, with or without a size, or a slider for one value."""

    names: tuple[str, ...]
    is_marker: bool = False
    size: str | None = None

    @property
    def prefix(self) -> str:
        return ABSENT_PREFIX * self.names[0].startswith(ABSENT_PREFIX)


def outline_factor(size: str) -> float:
    return OUTLINE_IN_SIGMAS if size.endswith("sigma") else 1.0


def questions_for(condition: Condition) -> list[Question]:
    asked, questions = condition.task.asked, []
    for prefix in ("", ABSENT_PREFIX):
        if axes := tuple(name for name in (f"{prefix}x", f"{prefix}y") if name in asked):
            size = next((name for name in (f"{prefix}sigma", f"{prefix}radius") if name in asked), None)
            questions.append(Question((*axes, size) if size else axes, True, size))
    marked = {name for question in questions for name in question.names}
    return questions + [Question((name,)) for name in asked if name not in marked]


class Answer:
    def __init__(self, condition: Condition, images: int, ranges: Mapping[str, Range]) -> None:
        self.task, self.images, self.questions = condition.task, images, questions_for(condition)
        self.ranges = {**ranges, RATING: (1, self.task.rating_steps)}
        self.choice: int | None = None
        self.values: dict[tuple[int, str], float] = {}
        """By image and name. Nothing has a value until the reader gives it one."""
        self._history: list[tuple[int | None, dict[tuple[int, str], float]]] = []

    @property
    def needs_choice(self) -> bool:
        return self.choice is None and self.images > 1

    @property
    def fields(self) -> list[tuple[int, Question]]:
        """What must be set on which image, starting with the chosen one."""
        fields = []
        for image in (
            sorted(range(self.images), key=lambda image: image != self.choice) if not self.needs_choice else ()
        ):
            questions = self.questions if self.task.estimates_every_image or image == self.choice else []
            fields += [(image, question) for question in [*questions, *[Question((RATING,))] * self.task.rated]]
        return fields

    def missing(self) -> list[tuple[int, Question, str]]:
        return [(image, q, name) for image, q in self.fields for name in q.names if (image, name) not in self.values]

    @property
    def complete(self) -> bool:
        return not self.needs_choice and not self.missing()

    def checkpoint(self) -> None:
        self._history.append((self.choice, dict(self.values)))

    def undo(self) -> None:
        while self._history and self._history[-1] == (self.choice, self.values):
            self._history.pop()
        if self._history:
            self.choice, self.values = self._history.pop()

    def set(self, image: int, name: str, value: float) -> None:
        low, high = self.ranges[name]
        whole = name == RATING or name.endswith("index")
        self.values[image, name] = float(min(max(round(value) if whole else value, low), high))

    def nudge(self, image: int, name: str, steps: float) -> None:
        """An unset value starts from the middle of its range, which is the same whatever the truth."""
        low, high = self.ranges[name]
        step = 1.0 if name.removeprefix(ABSENT_PREFIX) in ("x", "y", RATING, "index") else (high - low) / 50
        self.set(image, name, self.values.get((image, name), (low + high) / 2) + steps * step)

    def estimates(self) -> list[dict[str, float]]:
        """For each image, with `one_answer` copied to the absent class's parameters."""
        given: list[dict[str, float]] = [{} for _ in range(self.images)]
        for image, question in self.fields:
            given[image] |= {name: self.values[image, name] for name in question.names if name != RATING}
        copied = [name for name in self.task.estimate if name not in self.task.asked]
        return [own | {name: own[name.removeprefix(ABSENT_PREFIX)] for name in copied if own} for own in given]

    def ratings(self) -> list[float | None]:
        return [self.values.get((image, RATING)) for image in range(self.images)]
