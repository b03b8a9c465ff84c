"""What every paradigm shares: the keys of the `[task]` table, and the methods that each must give."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny, StringConstraints, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.answers import GivenAnswers
from readerlab.protocols.extra_questions import AnyExtraQuestion
from readerlab.protocols.questions import (
    MOST_OPTIONS,
    RATING,
    Label,
    Question,
    Words,
    plain_word,
    questions_about,
    require_different,
    usual_unit,
)
from readerlab.protocols.section import Family, about
from readerlab.protocols.signals import ABSENT_PREFIX

ParameterName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
Lineup = tuple[int, ...]
"""A trial's alternatives from left to right, or first to last. Alternative 0 holds the signal."""
_MOST_QUESTIONS = 8


class Task(Family):
    """What a reader is asked on each trial."""

    default_kind: ClassVar[str] = "forced-choice"
    asks_choice: ClassVar[bool]
    """Whether the reader picks one of the images shown together."""
    has_free_marks: ClassVar[bool] = False
    """Whether an image has any number of signals, and the reader gives it any number of marks."""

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
    rating_labels: tuple[Words, ...] = about(
        "A word for each step of the rating, least sure first, in place of `rating_steps`.", (), max_length=MOST_OPTIONS
    )
    labels: dict[ParameterName, Label] = about(
        'The study\'s own words for an estimate, the `rating` or the `signal`, as `signal = "nodule"` or '
        '`amplitude = { text = "density", unit = "HU", ends = ["faint", "dense"] }`.',
        {},
    )
    questions: dict[ParameterName, AnyExtraQuestion] = about(
        "Extra questions, each by a name. See below.", {}, max_length=_MOST_QUESTIONS
    )

    @model_validator(mode="before")
    @classmethod
    def _a_step_for_each_label(cls, table: Any) -> Any:
        if isinstance(table, dict) and isinstance(table.get("rating_labels"), list) and len(table["rating_labels"]) > 1:
            return {"rating_steps": len(table["rating_labels"])} | table
        return table

    @model_validator(mode="after")
    def _words_fit(self) -> Self:
        require_different(self.rating_labels, "rating_labels")
        if self.rating_labels and len(self.rating_labels) != self.rating_steps:
            raise InputError(
                "'rating_labels' needs a word for each step of the rating. For the two ends of a longer scale, "
                'write labels.rating = { ends = ["no", "yes"] }.'
            )
        if self.rating_labels and not self.rated:
            raise InputError("'rating_labels' needs ratings. Set ratings = true, or leave it out.")
        known = [*self.estimate, RATING, "signal"]
        strays = [name for name in self.labels if name not in known]
        if strays:
            raise unknown("name in labels", strays[0], known)
        return self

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

    def on_axes(self, axes: Sequence[str]) -> Self:
        """The task as it is read on images with these axes."""
        return self

    @property
    def signal_word(self) -> str:
        """What readers are told that they are looking for."""
        return self.labels.get("signal", Label()).text or "signal"

    def word_for(self, parameter: str) -> str:
        """What readers are told that a parameter is."""
        return self.labels.get(parameter, Label()).text or plain_word(parameter)

    def unit_for(self, parameter: str) -> str:
        """What readers are told that a parameter is measured in, if anything."""
        return self.labels.get(parameter, Label()).unit or usual_unit(parameter)

    @property
    def estimate_questions(self) -> list[Question]:
        """The marks and sliders that give an image's estimates, in the order asked."""
        return questions_about(self.asked, self.labels)

    @property
    def rating_question(self) -> Question:
        """The rating, as a slider or as a list of its labelled steps."""
        label = self.labels.get(RATING, Label())
        if self.rating_labels:
            return Question((RATING,), "options", label.text or RATING, options=self.rating_labels)
        return Question(
            (RATING,), "slider", label.text or RATING, label.unit or "", label.ends or ("absent", "present")
        )

    @property
    def rating_scale(self) -> str:
        """The rating's steps, for a paper's methods."""
        if self.rating_labels:
            return f"a scale of {self.rating_steps} steps from “{self.rating_labels[0]}” to “{self.rating_labels[-1]}”"
        return f"a scale of 1 to {self.rating_steps}"

    def questions_on(self, chosen: bool) -> list[Question]:
        """What the task itself asks of the image that the reader chose, or of one that they didn't."""
        questions = self.estimate_questions if chosen or self.estimates_every_image else []
        if self.rated:
            questions.append(self.rating_question)
        return questions

    def extra_questions(self, per: str) -> list[Question]:
        """The extra questions about each "image", or about the "trial"."""
        return [extra.question(name) for name, extra in self.questions.items() if extra.per == per]

    @property
    def mark_questions(self) -> list[Question]:
        """What is asked of each free mark, starting with its place."""
        return []

    def needs_estimates(self, rating: float | None) -> bool:
        """Whether an image with this rating, or with none yet, must have its estimates."""
        return True

    @property
    def asks_only_a_choice(self) -> bool:
        """Whether picking an image is all that there is to a trial."""
        return not (self.asked or self.rated or self.questions)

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

    def case_names(self, cases: Array, shown: Array) -> Array:
        """What tables call each trial's case, given its number from 0 and its lineup."""
        return (cases + 1).astype(str)

    def model_answers(self, ratings: Array, estimates: Values, correct: Array) -> GivenAnswers:
        """A model observer's results as answers to this task. Its arrays are (case, alternative)."""
        raise NotImplementedError

    def columns(self, answers: GivenAnswers, truth: Values, units: Array | None) -> dict[str, Any]:
        """The columns of this task's table, with a row for each trial.

        `truth` has a value for each case. `units` is (case, 2), and names the independent source, such as the
        patient, of each case's signal-present and signal-absent image. It is None where cases are independent.
        """
        raise NotImplementedError


AnyTask = Annotated[SerializeAsAny[Task], BeforeValidator(Task.pick)]
