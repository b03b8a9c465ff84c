"""The `[procedure]` table: how a sitting goes."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, Self

from pydantic import model_validator

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.protocols.section import Positive, Section, about
from readerlab.protocols.tasks import Task

Part = Literal["main", "practice", "adaptive", "training"]
"""What a set of trials is for. Each part has random draws of its own."""

NOMINAL_REFRESH_HZ = 60.0
"""The rate at which frames are counted on a screen whose own rate can't be measured."""
_INTERVAL_FRAMES = 30
_GAP_MS = 500.0
_LONGEST_WASHOUT_DAYS = 3650


@dataclass(frozen=True)
class Duration:
    """How long something stays on screen."""

    amount: float
    unit: Literal["ms", "frames"]

    def __str__(self) -> str:
        return f"{self.amount:g} {self.unit}"

    def frames_at(self, refresh_hz: float) -> int:
        """The whole number of frames that comes nearest on a screen with this refresh rate."""
        frames = self.amount * refresh_hz / 1000 if self.unit == "ms" else self.amount
        return max(1, round(frames))


class Practice(Section):
    """Trials with feedback before the study, on images of their own. They are never scored."""

    trials: int = about("Length of a round.", 10, ge=1, le=1000)
    criterion: float = about("Proportion correct in one round that ends practice.", 0.0, ge=0, le=1)
    rounds: int = about("Most rounds, where there is a criterion.", 3, ge=1, le=20)

    @property
    def most_trials(self) -> int:
        """The number of trials if every round is needed."""
        return self.trials * (self.rounds if self.criterion else 1)


class Adaptive(Section):
    """A search for each reader's working contrast in each condition, after practice. It is never scored."""

    method: Literal["quest", "staircase"] = about("The staircase is 3-down 1-up, which seeks 79% correct.", "quest")
    trials: int = about("Trials per condition.", 40, ge=2, le=1000)
    start: Positive = about("First contrast, as a multiple of the signal's amplitude.", 2.0, ge=0.01, le=100)
    target: float = about("Proportion correct that QUEST seeks.", 0.8, ge=0.55, le=0.95)


class Procedure(Section):
    """How a sitting goes."""

    instructions: str | None = about(
        'Replaces the description of the task, and that of its costs if it has the word "cost".', None, max_length=3000
    )
    reference: bool = about("Show a picture of a typical signal beside the images.", False)
    cues: bool = about("Mark where the signal can be. It needs a fixed position or a `choice` of them.", False)
    feedback: Literal["none", "correct", "points"] = about(
        "Shown once a trial is confirmed and saved, unless the reader will see its case again.", "none"
    )
    confirm: bool = about("`false` lets a bare choice end the trial, without Return.", True)
    go_back: bool = about(
        "Let readers go back one trial, unless it showed the truth. Both answers are kept, and the later is scored.",
        False,
    )
    browser: bool = about("`false` refuses reading in a browser. A study that asks for calibration always does.", True)
    block: int = about("Trials between breaks.", 100, ge=1)
    duration_ms: Positive | None = about("Milliseconds that images stay for, in place of `frames`.", None, le=600_000)
    gap_ms: Positive | None = about(
        f"Blank milliseconds before each timed image, in place of `gap_frames`. With `duration_ms`, {_GAP_MS:g}.",
        None,
        le=600_000,
    )
    frames: int | None = about(
        f"Screen frames that images stay for. Default: unlimited, or {_INTERVAL_FRAMES} in intervals.", None, ge=1
    )
    gap_frames: int = about("Blank frames before each timed image.", 30, ge=1)
    order: Literal["counterbalanced", "interleaved"] = about(
        "`counterbalanced` reads one condition at a time, in a balanced Latin square over readers.", "counterbalanced"
    )
    split_plot: int = about("Groups of readers, each with its own share of the cases.", 1, ge=1, le=limits.READERS)
    repeats: float = about("Fraction of trials shown a second time, for double-pass consistency.", 0.0, ge=0, le=1)
    min_gap: int = about("Fewest other trials between two showings of one case.", 0, ge=0, le=limits.TRIALS)
    washout_hours: Positive | None = about(
        "Time that a reader must leave between conditions that share cases.", None, le=24 * _LONGEST_WASHOUT_DAYS
    )
    washout_days: Positive | None = about("The same, in days.", None, le=_LONGEST_WASHOUT_DAYS)
    readers: tuple[str, ...] = about(
        "The only IDs allowed. Their order fixes counterbalancing across stations.", (), max_length=limits.READERS
    )
    practice: Practice | None = about("See below.", None)
    adaptive: Adaptive | None = about("See below.", None)

    @model_validator(mode="after")
    def _one_unit_each(self) -> Self:
        if self.duration_ms and self.frames:
            raise InputError("give either 'duration_ms' or 'frames', not both.")
        if self.gap_ms and "gap_frames" in self.model_fields_set:
            raise InputError("give either 'gap_ms' or 'gap_frames', not both.")
        if self.washout_hours and self.washout_days:
            raise InputError("give either 'washout_hours' or 'washout_days', not both.")
        return self

    @model_validator(mode="after")
    def _washout_has_a_place(self) -> Self:
        if self.washout and self.order == "interleaved":
            raise InputError("a washout goes between conditions, so they can't be interleaved. Try 'min_gap'.")
        return self

    @property
    def washout(self) -> timedelta:
        """The time between conditions that share cases. It is zero without a washout."""
        return timedelta(days=self.washout_days or 0, hours=self.washout_hours or 0)

    def exposure(self, task: Task) -> Duration | None:
        """How long each image stays, or None for as long as the reader likes."""
        if self.duration_ms:
            return Duration(self.duration_ms, "ms")
        if self.frames or task.in_turn:
            return Duration(self.frames or _INTERVAL_FRAMES, "frames")
        return None

    @property
    def gap(self) -> Duration:
        """How long the screen is blank before each timed image."""
        if self.gap_ms or (self.duration_ms and "gap_frames" not in self.model_fields_set):
            return Duration(self.gap_ms or _GAP_MS, "ms")
        return Duration(self.gap_frames, "frames")
