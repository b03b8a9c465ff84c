"""The `[task]` table: a class for each paradigm, which knows its trials, questions, answers and table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny, StringConstraints, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import AXES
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
from readerlab.protocols.section import Family, Length, about
from readerlab.protocols.signals import ABSENT_PREFIX, is_absent, is_position, is_size

ParameterName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
Lineup = tuple[int, ...]
"""A trial's alternatives from left to right, or first to last. Alternative 0 holds the signal."""
MARK_RADIUS = "radius"
"""The size of a free mark, where the task doesn't ask for the signal's own size parameter."""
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


class _SingleImages(Task):
    """A task in which the two images of a case are read one at a time, each as a trial of its own."""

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

    def model_answers(self, ratings: Array, estimates: Values, correct: Array) -> GivenAnswers:
        cases = np.arange(len(ratings))
        return GivenAnswers(
            cases=cases.repeat(2),
            shown=np.tile([0, 1], len(cases)).reshape(-1, 1),
            ratings=ratings.reshape(-1, 1),
            estimates={name: values.reshape(-1, 1) for name, values in estimates.items()},
        )

    def case_names(self, cases: Array, shown: Array) -> Array:
        return image_names(cases, shown[:, 0])


class Rating(_SingleImages):
    """The reader sees each image alone, and rates how likely it is to have the signal."""

    kind: Literal["rating"] = "rating"

    unmarked_up_to: int = about(
        "An image rated this or lower needs no mark or other estimate. With 0, every image needs them.", 1, ge=0
    )

    @model_validator(mode="after")
    def _some_rating_needs_a_mark(self) -> Self:
        if self.unmarked_up_to >= self.rating_steps:
            raise InputError(f"'unmarked_up_to' must be below the top rating of {self.rating_steps}.")
        return self

    def calls(self, choice: int | None, ratings: Sequence[float | None]) -> list[bool]:
        (above_middle,), (rating,) = super().calls(choice, ratings), ratings
        return [above_middle and self.needs_estimates(rating)]

    def needs_estimates(self, rating: float | None) -> bool:
        # In application II, an image that is called absent has estimates of its own.
        return rating is None or rating > self.unmarked_up_to or any(map(is_absent, self.estimate))

    def introduction(self) -> str:
        return (
            f"You will see one image at a time. Some contain the {self.signal_word} and some don't. "
            "Rate how sure you are."
        )

    def how_to_answer(self) -> str:
        return "Click the rating scale, or move along it with the Left and Right keys."

    def describe(self, cases: str) -> str:
        return f"rated {cases} images of each class, one at a time, on {self.rating_scale}"

    def columns(self, answers: GivenAnswers, truth: Values, units: Array | None) -> dict[str, Any]:
        cases, alternatives = answers.cases, answers.shown[:, 0]
        has_signal = alternatives == 0
        columns: dict[str, Any] = {
            "case": image_names(cases, alternatives),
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
        return columns | {name: values[:, 0] for name, values in answers.image_replies.items()} | answers.trial_replies


class FreeResponse(_SingleImages):
    """The reader sees each image alone, and marks and rates any number of places in it."""

    kind: Literal["free-response"] = "free-response"
    has_free_marks = True

    estimate: tuple[ParameterName, ...] = about(
        "Signal parameters that each mark needs. Its position is always among them. Without a size here, "
        "readers may outline a mark or not.",
        ("x", "y"),
        max_length=12,
    )
    match_radius: Length | None = about(
        "How near to a signal a mark must be to find it. Default: within the signal's own outline, or 5 pixels.", None
    )

    @model_validator(mode="after")
    def _of_one_kind_of_signal(self) -> Self:
        if any(map(is_absent, self.estimate)):
            raise InputError("free response has no [absent_signal], so 'estimate' can't list its parameters.")
        return self

    def on_axes(self, axes: Sequence[str]) -> Self:
        position = [axis for axis in sorted(AXES) if axis in axes]
        others = [name for name in self.estimate if not is_position(name)]
        return self.model_copy(update={"estimate": (*position, *others)})

    def questions_on(self, chosen: bool) -> list[Question]:
        return []

    @property
    def mark_questions(self) -> list[Question]:
        place, *sliders = self.estimate_questions
        if not place.size:
            place = replace(place, names=(*place.names, MARK_RADIUS), optional=(MARK_RADIUS,))
        return [place, *sliders, self.rating_question]

    @property
    def rating_question(self) -> Question:
        question = super().rating_question
        if self.labels.get(RATING, Label()).ends or question.options:
            return question
        return replace(question, ends=("unlikely", "certain"))

    def introduction(self) -> str:
        return (
            f"You will see one image at a time. It may contain the {self.signal_word} once, several times or not at "
            "all. Mark each place that you suspect, and rate how sure you are of it."
        )

    def how_to_answer(self) -> str:
        sizing = ", drag out to its edge," if any(map(is_size, self.estimate)) else ""
        return f"Click to add a mark{sizing} and rate it. Click a mark again to move, rate or delete it."

    def describe(self, cases: str) -> str:
        marking = f"marking any number of places and rating each on {self.rating_scale}"
        return f"searched {cases} images, one at a time, {marking}"

    def columns(self, answers: GivenAnswers, truth: Values, units: Array | None) -> dict[str, Any]:
        """A row for each image read. A case's first image has one signal, unless `truth` has each image's count."""
        cases, alternatives = answers.cases, answers.shown[:, 0]
        has_signal = truth["count"][cases, alternatives] > 0 if "count" in truth else alternatives == 0
        columns: dict[str, Any] = {"case": image_names(cases, alternatives), "truth": has_signal.astype(int)}
        if units is not None:
            columns["patient"] = units[cases, alternatives]
        return columns | {name: values[:, 0] for name, values in answers.image_replies.items()} | answers.trial_replies


def image_names(cases: Array, alternatives: Array) -> Array:
    """What tables call images that are read one at a time: "p7" and "a7" are the two of the seventh case."""
    return np.char.add(np.where(alternatives == 0, "p", "a"), (cases + 1).astype(str))


AnyTask = Annotated[SerializeAsAny[Task], BeforeValidator(Task.pick)]
