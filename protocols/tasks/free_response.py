"""Free response: any number of rated marks on each image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import model_validator

from readerlab.core.errors import InputError
from readerlab.core.geometry import AXES
from readerlab.core.types import Array, Values
from readerlab.protocols.answers import GivenAnswers
from readerlab.protocols.questions import (
    RATING,
    Label,
    Question,
)
from readerlab.protocols.section import Length, about
from readerlab.protocols.signals import is_absent, is_position, is_size
from readerlab.protocols.tasks.single_images import SingleImages, image_names
from readerlab.protocols.tasks.task import ParameterName

MARK_RADIUS = "radius"
"""The size of a free mark, where the task doesn't ask for the signal's own size parameter."""


class FreeResponse(SingleImages):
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
        return columns | self._reply_columns(answers)
