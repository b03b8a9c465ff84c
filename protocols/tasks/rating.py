"""The rating of single images, as in an ROC, LROC or EROC study."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.protocols.answers import GivenAnswers
from readerlab.protocols.section import about
from readerlab.protocols.signals import is_absent
from readerlab.protocols.tasks.single_images import SingleImages, image_names


class Rating(SingleImages):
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
        (is_above_middle,) = super().calls(choice, ratings)
        return [is_above_middle and self.needs_estimates(ratings[0])]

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
        return columns | self._reply_columns(answers)
