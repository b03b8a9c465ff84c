"""What a measure is: its kernel, and all that inference and reports need to know of it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from readerlab.analysis.measures.kernel import Kernel
from readerlab.analysis.measures.outcomes import Box, Unavailable, missing_responses
from readerlab.analysis.measures.readings import Answers, Readings
from readerlab.analysis.measures.scales import Scale
from readerlab.core.errors import InputError
from readerlab.core.types import Range
from readerlab.protocols.costs import CostMatrix, ErrorCosts

HIGHER = 1
LOWER = -1
NEITHER = 0


@dataclass(frozen=True)
class ScoringRules:
    """What measures need beside the responses. It is the same for everyone who is compared."""

    costs: CostMatrix | None = None
    box: Box = field(default_factory=lambda: Box(1.0, 0.0))
    prevalence: float = 0.5
    cutoff: float | None = None
    """The lowest rating that is a positive call."""
    specificity: tuple[float, ...] = ()
    """Where the ROC curve is read, or the two ends of a part of it, if the user says."""
    sensitivity: tuple[float, ...] = ()
    fixed_readers: bool = False
    """Whether results are about these readers alone, so that only the cases are a sample."""

    @property
    def has_own_costs(self) -> bool:
        """Whether the task has costs of its own. Under the default ones, every cost measure restates the accuracy."""
        return self.costs is not None and self.costs.settings != ErrorCosts()

    def meant_by(self, name: str) -> str:
        """A measure's full name. With a specificity and no cut-off, sensitivity is read at that specificity."""
        if self.cutoff is None and name == "sensitivity" and self.specificity:
            return "sensitivity_at_specificity"
        if self.cutoff is None and name == "specificity" and self.sensitivity:
            return "specificity_at_sensitivity"
        return name


@dataclass(frozen=True)
class StudyDesign:
    """What was asked of the readers, which decides the measures that are given unasked."""

    cells: Sequence[Readings]
    costs: CostMatrix | None
    """Those that a protocol states."""
    rules: ScoringRules

    @property
    def readings(self) -> Readings:
        """The first reader's."""
        return self.cells[0]

    @property
    def has_present(self) -> bool:
        """Whether anyone read a case with a signal."""
        return any(len(cell.present) for cell in self.cells)

    @property
    def has_absent(self) -> bool:
        """Whether anyone read a case without one."""
        return any(len(cell.absent) for cell in self.cells)


class Default(Enum):
    """Whether a measure is given when the user names none."""

    EXPECTED = auto()
    """It is, and a note explains any reader who has none."""
    IF_POSSIBLE = auto()
    ON_REQUEST = auto()


class IntervalKind(Enum):
    """Which family of intervals suits a measure's sampling distribution."""

    BOUNDED = auto()
    """Each case's score has a narrow range, as in a proportion."""
    WILSON = auto()
    """The same, but with Wilson's interval for a mean over readers too, since a lucky sample has a small variance."""
    SKEWED = auto()
    """Scores are mostly small and now and then large, as costs are."""
    TRANSFORMED = auto()
    """The interval is made for the kernel's mean, and carried over to the measure's scale."""


def rated(readings: Readings) -> Readings:
    """The readings as ratings, for a measure that choices alone can't give."""
    if not readings.rated:
        raise Unavailable("it needs a rating of each image")
    return readings.unpaired()


def never(readings: Readings) -> bool:
    """For a measure that is always scored on the images as they were shown."""
    return False


def on_request(design: StudyDesign) -> Default:
    """For a measure that is given only when it is named."""
    return Default.ON_REQUEST


def ratings_replace_choices(readings: Readings) -> bool:
    """A model's choices only restate its ratings. People's choices stand, unless the pairs are a biased sample."""
    return readings.rated and (readings.is_model or readings.pairs_within_patients)


@dataclass(frozen=True, kw_only=True)
class Description:
    """A measure in words."""

    name: str
    title: str
    definition: str
    """One sentence."""
    better: int
    """HIGHER, LOWER or NEITHER."""
    source: str = ""
    """The paper that a methods text cites for it."""

    @property
    def span(self) -> float:
        """The most that two of its values can differ by, whatever the study."""
        return np.inf

    def span_under(self, rules: ScoringRules) -> float:
        """The same, in a study with these rules."""
        return self.span

    def require_possible(self, what: str, difference: float, rules: ScoringRules) -> None:
        """Refuse a difference that is wider than the measure's range, such as a proportion given in percent."""
        span = self.span_under(rules)
        if abs(difference) >= span:
            hint = "Write 5 points as 0.05." if abs(difference) >= 1 else f"Its whole range is {span:g}."
            raise InputError(f"{what} of {difference:g} is more than {self.name} can differ. {hint}")


@dataclass(frozen=True, kw_only=True)
class Measure(Description):
    """A figure of merit that is the mean of a kernel."""

    define: Callable[[Readings, ScoringRules], Kernel]
    """Raises `Unavailable` if the responses can't give the measure."""
    all_pairs: Callable[[Readings], bool] = ratings_replace_choices
    """Whether a reader of forced choices is scored on every pair that their ratings allow."""
    scale: Scale = field(default_factory=Scale)
    bounds: Range | None = None
    """Of the kernel's mean, where they don't depend on the costs or the answers."""
    ceiling: Callable[[ScoringRules], float] | None = None
    """In place of `bounds`, for a measure that runs from 0 to a value that the options decide."""
    interval: IntervalKind = IntervalKind.BOUNDED
    chance: Callable[[Readings], float] | None = None
    """What guessing scores."""
    below_chance: str = ""
    """What may have gone wrong if readers do worse than that."""
    default: Callable[[StudyDesign], Default] = lambda design: Default.IF_POSSIBLE
    settings: Callable[[ScoringRules], dict[str, float]] = lambda rules: {}
    """The numbers on which its value depends, which are shown with it."""
    note: Callable[[ScoringRules], str] = lambda rules: ""
    """Said whenever it is given."""
    takes: Sequence[Answers] = (Answers.DECISIONS,)
    needs_both_classes: bool = True
    methods: Collection[str] | None = None
    """The methods of inference that apply, if not all do."""

    def kernel(self, readings: Readings, rules: ScoringRules, all_pairs: bool = True) -> Kernel:
        """One reader's kernel. With `all_pairs` false, forced choices are scored on the pairs shown even if rated."""
        if readings.answers not in self.takes:
            raise Unavailable(f"it is for {self.takes[0].value}, not for {readings.answers.value}")
        if self.needs_both_classes and not (len(readings.present) and len(readings.absent)):
            raise Unavailable("it needs both signal-present and signal-absent cases")
        if all_pairs and readings.paired and self.all_pairs(readings):
            kernel = self.define(readings.unpaired(), rules)
            # Estimates on the chosen images alone are enough only for the pairs shown.
            if not np.isnan(kernel.value):
                return self.scale.uncapped(kernel)
        kernel = self.define(readings, rules)
        if np.isnan(kernel.value):
            raise Unavailable(missing_responses(readings, rules.costs))
        return self.scale.uncapped(kernel)

    @property
    def span(self) -> float:
        return self.bounds[1] - self.bounds[0] if self.bounds and self.scale.bounded else np.inf

    def span_under(self, rules: ScoringRules) -> float:
        return self.ceiling(rules) if self.ceiling else self.span
