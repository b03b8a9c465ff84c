"""The `[task]` table: a class for each paradigm, which knows its trials, questions, answers and table."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny, StringConstraints, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.answers import GivenAnswers
from readerlab.protocols.questions import RATING, Question, questions_about
from readerlab.protocols.section import Family, about
from readerlab.protocols.signals import ABSENT_PREFIX, is_absent

ParameterName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
Lineup = tuple[int, ...]
"""A trial's alternatives from left to right, or first to last. Alternative 0 holds the signal."""


class Task(Family):
    """What a reader is asked on each trial."""

    default_kind: ClassVar[str] = "forced-choice"
    asks_choice: ClassVar[bool]
    """Whether the reader picks one of the images shown together."""

    trials: int | None = about(
        "Pairs per condition. Default: 200, or as many as imported images allow.", None, ge=1, le=limits.TRIALS
    )
    alternatives: int = about("Images in a forced-choice trial.", 2, ge=2, le=limits.ALTERNATIVES)
    presentation: Literal["side-by-side", "intervals"] = about("`intervals` shows them in turn.", "side-by-side")
    estimate: tuple[ParameterName, ...] = about(
        "Signal parameters to estimate. `phi_P` is parameter P of `[absent_signal]`.", (), max_length=12
    )
    estimate_on: Literal["both", "chosen"] = about("With more than two alternatives it is always `chosen`.", "both")
    one_answer: bool = about("Ask once for P and `phi_P`, and use the answer for both.", False)
    ranges: dict[str, Range] = about(
        "Limits of the answers, as `sigma = [1, 8]`. Default: the image for x and y, the prior for angles, "
        "and 0 to 1.5 times the prior's top for the rest.",
        {},
    )
    ratings: bool = about("Also rate both images of a pair, which gives the reader an RB-EROC curve.", False)
    rating_steps: int = about("Ratings run from 1 to this.", 100, ge=2, le=1000)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.estimate)) < len(self.estimate):
            raise InputError("a parameter is listed twice in 'estimate'.")
        if self.alternatives > 2 and self.rated:
            raise InputError("ratings go with single images or pairs, not with more alternatives.")
        for name, (low, high) in self.ranges.items():
            if name not in self.estimate or low >= high:
                raise InputError(f"ranges.{name} must belong to a parameter in 'estimate', and have low < high.")
        return self

    @property
    def asked(self) -> tuple[str, ...]:
        """The estimates that a reader gives, without those that `one_answer` copies."""
        if not self.one_answer:
            return self.estimate
        copied = {ABSENT_PREFIX + name for name in self.estimate}
        return tuple(name for name in self.estimate if name not in copied)

    @property
    def questions(self) -> list[Question]:
        """What a reader sets on an image, in the order asked."""
        questions = questions_about(self.asked)
        if self.rated:
            questions.append(Question((RATING,)))
        return questions

    def questions_on(self, chosen: bool) -> list[Question]:
        """What a reader sets on the image that they chose, or on one that they didn't."""
        if chosen or self.estimates_every_image:
            return self.questions
        return [Question((RATING,))] if self.rated else []

    def balanced_lineups(self, count: int, rng: np.random.Generator) -> list[Lineup]:
        """Lineups for `count` trials in random order, with the signal equally often in each place."""
        places = rng.permutation(np.resize(rng.permutation(self.alternatives), count))
        lineups = (np.arange(self.alternatives) - places[:, None]) % self.alternatives
        return [tuple(lineup) for lineup in lineups[:, : self.images_shown].tolist()]

    @property
    def images_shown(self) -> int:
        """The number of images in one trial."""
        raise NotImplementedError

    @property
    def in_turn(self) -> bool:
        """Whether a trial's images appear one after the other."""
        return False

    @property
    def rated(self) -> bool:
        """Whether the reader rates each image."""
        raise NotImplementedError

    @property
    def estimates_every_image(self) -> bool:
        """Whether estimates are asked for on every image, rather than on the chosen one."""
        return True

    def trials_of(self, cases: Sequence[int], rng: np.random.Generator) -> list[tuple[int, Lineup]]:
        """The case and the lineup of each trial that it takes to read these cases once."""
        raise NotImplementedError

    def choose(self, decision_variables: Sequence[float]) -> int | None:
        """The place that a simulated reader picks, given its response to each image shown. None without a choice."""
        return None

    def calls(self, choice: int | None, ratings: Sequence[float | None]) -> list[bool]:
        """For each image shown, whether an answer says that it has the signal."""
        raise NotImplementedError

    def introduction(self) -> str:
        """The task in words, for readers."""
        raise NotImplementedError

    def how_to_answer(self) -> str:
        """The keys and clicks that give the task's main answer, for readers."""
        raise NotImplementedError

    def describe(self, cases: str) -> str:
        """What readers did with a number of cases, to follow "The readers" in a paper's methods."""
        raise NotImplementedError

    def model_answers(self, ratings: Array, estimates: Values, correct: Array) -> GivenAnswers:
        """A model observer's results as answers to this task. Its arrays are (case, alternative)."""
        raise NotImplementedError

    def columns(self, answers: GivenAnswers, truth: Values, units: Array | None) -> dict[str, Any]:
        """The columns of this task's table, with a row for each trial.

        `truth` has a value for each case. `units` is (case, 2), and names the independent source, such as the
        patient, of each case's signal-present and signal-absent image. It is None where cases are independent.
        """
        raise NotImplementedError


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
        return f"You will see {count} images {when}. Exactly one contains a signal. Choose it, and guess if you must."

    def how_to_answer(self) -> str:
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
        columns: dict[str, Any] = {"case": (cases + 1).astype(str), "correct": answers.correct}
        if not is_pair:
            columns["alternatives"] = self.alternatives
        if units is not None:
            columns["present_case"] = units[cases, 0]
            columns["absent_case"] = units[cases, 1]
        for name, values in truth.items():
            columns[f"true_{name}"] = values[cases]

        given = dict(answers.estimates)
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
        return columns


class Rating(Task):
    """The reader sees each image alone, and rates how likely it is to have the signal."""

    kind: Literal["rating"] = "rating"
    asks_choice = False

    @property
    def images_shown(self) -> int:
        return 1

    @property
    def rated(self) -> bool:
        return True

    def trials_of(self, cases: Sequence[int], rng: np.random.Generator) -> list[tuple[int, Lineup]]:
        return [(case, (alternative,)) for alternative in (0, 1) for case in cases]

    def calls(self, choice: int | None, ratings: Sequence[float | None]) -> list[bool]:
        middle = (1 + self.rating_steps) / 2
        return [rating is not None and rating > middle for rating in ratings]

    def introduction(self) -> str:
        return "You will see one image at a time. Some contain a signal and some don't. Rate how sure you are."

    def how_to_answer(self) -> str:
        return "Click the rating scale, or move along it with the Left and Right keys."

    def describe(self, cases: str) -> str:
        return f"rated {cases} images of each class, one at a time, on a scale of 1 to {self.rating_steps}"

    def model_answers(self, ratings: Array, estimates: Values, correct: Array) -> GivenAnswers:
        cases = np.arange(len(ratings))
        return GivenAnswers(
            cases=cases.repeat(2),
            shown=np.tile([0, 1], len(cases)).reshape(-1, 1),
            ratings=ratings.reshape(-1, 1),
            estimates={name: values.reshape(-1, 1) for name, values in estimates.items()},
        )

    def columns(self, answers: GivenAnswers, truth: Values, units: Array | None) -> dict[str, Any]:
        cases, alternatives = answers.cases, answers.shown[:, 0]
        has_signal = alternatives == 0
        columns: dict[str, Any] = {
            "case": np.char.add(np.where(has_signal, "p", "a"), (cases + 1).astype(str)),
            "truth": has_signal.astype(int),
            "score": answers.ratings[:, 0],
        }
        if units is not None:
            columns["patient"] = units[cases, alternatives]
        for name, values in truth.items():
            in_image = ~has_signal if is_absent(name) else has_signal
            columns[f"true_{name}"] = np.where(in_image, values[cases], np.nan)
        for name, values in answers.estimates.items():
            columns[f"estimate_{name}"] = values[:, 0]
        return columns


AnyTask = Annotated[SerializeAsAny[Task], BeforeValidator(Task.pick)]
