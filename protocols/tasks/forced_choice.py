"""The forced choice among two or more images."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from readerlab.core.types import Array, Values
from readerlab.protocols.answers import GivenAnswers
from readerlab.protocols.questions import (
    RATING,
)
from readerlab.protocols.tasks.task import Lineup, Task


class ForcedChoice(Task):
    """The reader sees several images, and picks the one with the signal."""

    kind: Literal["forced-choice"] = "forced-choice"
    asks_choice = True

    @property
    def images_shown(self) -> int:
        return self.alternatives

    @property
    def in_turn(self) -> bool:
        return self.presentation == "intervals"

    @property
    def rated(self) -> bool:
        return self.ratings

    @property
    def estimates_every_image(self) -> bool:
        return self.estimate_on == "both" and self.alternatives == 2

    def trials_of(self, cases: Sequence[int], rng: np.random.Generator) -> list[tuple[int, Lineup]]:
        return list(zip(cases, self.balanced_lineups(len(cases), rng), strict=True))

    def choose(self, decision_variables: Sequence[float]) -> int:
        return max(range(len(decision_variables)), key=decision_variables.__getitem__)

    def calls(self, choice: int | None, ratings: Sequence[float | None]) -> list[bool]:
        return [place == choice for place in range(self.alternatives)]

    def introduction(self) -> str:
        count = "two" if self.alternatives == 2 else self.alternatives
        when = "one after the other" if self.in_turn else "at a time"
        return (
            f"You will see {count} images {when}. "
            f"Exactly one contains the {self.signal_word}. Choose it, and guess if you must."
        )

    def how_to_answer(self) -> str:
        if self.in_turn and self.alternatives == 2:
            return "Press Left for the first image and Right for the second, or click its frame."
        keys = "the Left or Right key" if self.alternatives == 2 else "a number key"
        return f"Choose with {keys}, or click the image."

    def describe(self, cases: str) -> str:
        how = "one after the other" if self.in_turn else "side by side"
        return f"made {cases} forced choices among {self.alternatives} images shown {how}"

    def model_answers(self, ratings: Array, estimates: Values, correct: Array) -> GivenAnswers:
        shown = np.broadcast_to(np.arange(ratings.shape[1]), ratings.shape)
        return GivenAnswers(np.arange(len(ratings)), shown, ratings, estimates, correct)

    def columns(self, answers: GivenAnswers, truth: Values, units: Array | None) -> dict[str, Any]:
        cases, is_pair = answers.cases, self.alternatives == 2
        columns: dict[str, Any] = {"case": self.case_names(cases, answers.shown), "correct": answers.correct}
        if not is_pair:
            columns["alternatives"] = self.alternatives
        if units is not None:
            columns["present_case"] = units[cases, 0]
            columns["absent_case"] = units[cases, 1]
        for name, values in truth.items():
            columns[f"true_{name}"] = values[cases]

        given = answers.estimates | answers.image_replies
        if is_pair and not np.isnan(answers.ratings).all():
            given[RATING] = answers.ratings
        rows = np.arange(len(cases))
        present_place = answers.shown.argmin(axis=1)
        for name, values in given.items():
            columns[f"present_{name}"] = values[rows, present_place]
            if is_pair:
                columns[f"absent_{name}"] = values[rows, 1 - present_place]
        if answers.choices is not None:
            columns["present_side"] = present_place
            columns["chosen_side"] = answers.choices
        return columns | answers.trial_replies
