"""The `[task]` table: a class for each paradigm."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, StringConstraints, model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.types import Range
from readerlab.protocols.section import Family, about
from readerlab.protocols.signals import ABSENT_PREFIX

ParameterName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]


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
        copied = {ABSENT_PREFIX + name for name in self.estimate if self.one_answer}
        return tuple(name for name in self.estimate if name not in copied)

    @property
    def images_shown(self) -> int:
        """The number of images in one trial."""
        raise NotImplementedError

    @property
    def in_turn(self) -> bool:
        """Whether a trial's images appear one after the other."""
        raise NotImplementedError

    @property
    def rated(self) -> bool:
        """Whether the reader rates each image."""
        raise NotImplementedError

    @property
    def estimates_every_image(self) -> bool:
        """Whether estimates are asked for on every image, rather than on the chosen one."""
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


class Rating(Task):
    """The reader sees each image alone, and rates how likely it is to have the signal."""

    kind: Literal["rating"] = "rating"
    asks_choice = False

    @property
    def images_shown(self) -> int:
        return 1

    @property
    def in_turn(self) -> bool:
        return False

    @property
    def rated(self) -> bool:
        return True

    @property
    def estimates_every_image(self) -> bool:
        return True


AnyTask = Annotated[SerializeAsAny[Task], BeforeValidator(Task.pick)]
