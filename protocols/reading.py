"""The `[task]`, `[procedure]` and `[display]` tables: what readers do and see."""

from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from . import limits
from .errors import InputError
from .priors import Range
from .section import DataFile, Positive, Section, about
from .signals import ABSENT_PREFIX

ParameterName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
_INTERVAL_FRAMES = 30


class Task(Section):
    """What a reader is asked on each trial."""

    kind: Literal["forced-choice", "rating"] = about("`rating` shows each image alone.", "forced-choice")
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
        if self.alternatives > 2 and (self.kind == "rating" or self.ratings):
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
    def in_turn(self) -> bool:
        return self.presentation == "intervals" and self.kind != "rating"

    @property
    def rated(self) -> bool:
        return self.ratings or self.kind == "rating"

    @property
    def estimates_every_image(self) -> bool:
        return self.kind == "rating" or (self.estimate_on == "both" and self.alternatives == 2)


class Practice(Section):
    """Trials with feedback before the study, on images of their own. They are never scored."""

    trials: int = about("Length of a round.", 10, ge=1, le=1000)
    criterion: float = about("Proportion correct in one round that ends practice.", 0.0, ge=0, le=1)
    rounds: int = about("Most rounds, where there is a criterion.", 3, ge=1, le=20)

    @property
    def most_trials(self) -> int:
        return self.trials * (self.rounds if self.criterion else 1)


class Adaptive(Section):
    """A search for each reader's working contrast in each condition, after practice. It is never scored."""

    method: Literal["quest", "staircase"] = about("The staircase is 3-down 1-up, which seeks 79% correct.", "quest")
    trials: int = about("Trials per condition.", 40, ge=2, le=1000)
    start: Positive = about("First contrast, as a multiple of the signal's amplitude.", 2.0, ge=0.01, le=100)
    target: float = about("Proportion correct that QUEST seeks.", 0.8, ge=0.55, le=0.95)


class Procedure(Section):
    """How a sitting goes."""

    instructions: str | None = about("Replaces the description of the task and its costs.", None, max_length=3000)
    reference: bool = about("Show a picture of a typical signal above the images.", False)
    cues: bool = about("Mark where the signal can be. It needs a fixed position or a `choice` of them.", False)
    feedback: Literal["none", "correct", "points"] = about("Shown once a trial is confirmed and saved.", "none")
    confirm: bool = about("`false` lets a bare choice end the trial, without Return.", True)
    block: int = about("Trials between breaks.", 100, ge=1)
    frames: int | None = about(
        f"Screen frames that images stay for. Default: unlimited, or {_INTERVAL_FRAMES} in intervals.", None, ge=1
    )
    gap_frames: int = about("Blank frames before each timed image.", 30, ge=1)
    order: Literal["counterbalanced", "interleaved"] = about(
        "`counterbalanced` reads one condition at a time, in a balanced Latin square over readers.", "counterbalanced"
    )
    split_plot: int = about("Groups of readers, each with its own share of the cases.", 1, ge=1, le=limits.READERS)
    repeats: float = about("Fraction of trials shown a second time, for double-pass consistency.", 0.0, ge=0, le=1)
    readers: tuple[str, ...] = about(
        "The only IDs allowed. Their order fixes counterbalancing across stations.", (), max_length=limits.READERS
    )
    practice: Practice | None = about("See below.", None)
    adaptive: Adaptive | None = about("See below.", None)

    def frames_in(self, task: Task) -> int:
        """How long each image stays, or 0 for as long as the reader likes."""
        return self.frames or _INTERVAL_FRAMES * task.in_turn


class Display(Section):
    """How pixel values become light. One window serves a whole condition."""

    window: Positive | None = about("Width of the values shown. Default: from a sample of the images.", None)
    level: float | None = about("Value shown as mid-grey. Default: from the same sample.", None)
    zoom: int | None = about(
        "Screen pixels per image pixel. Default: the most within 384 pixels, up to 8.", None, ge=1, le=64
    )
    pixel_pitch_mm: Positive = about("Size of a screen pixel.", 0.25)
    viewing_distance_mm: Positive = about("From eye to screen.", 500.0)
    calibration: Literal["none", "gsdf", "linear"] = about("Needs the station's photometer readings.", "none")
    photometer: DataFile | None = about("Table with `level` (0-255) and `luminance` (cd/m²).", None)
