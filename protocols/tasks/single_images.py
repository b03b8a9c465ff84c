"""What the paradigms that show one image at a time share."""

from collections.abc import Sequence

import numpy as np

from readerlab.core.types import Array, Values
from readerlab.protocols.answers import GivenAnswers
from readerlab.protocols.tasks.task import Lineup, Task


class SingleImages(Task):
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

    def _reply_columns(self, answers: GivenAnswers) -> Values:
        """A column for each ordinal extra question, whether it is about the image or about the trial."""
        return {name: values[:, 0] for name, values in answers.image_replies.items()} | answers.trial_replies


def image_names(cases: Array, alternatives: Array) -> Array:
    """What tables call images that are read one at a time: "p7" and "a7" are the two of the seventh case."""
    return np.char.add(np.where(alternatives == 0, "p", "a"), (cases + 1).astype(str))
