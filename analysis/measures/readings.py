"""What one reader did in one condition, as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from readerlab.analysis.measures.levels import ExactLevels, Levels, noisy_levels
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array, Values
from readerlab.protocols.outcome_cost import Cost


class Answers(Enum):
    """What a reader gave, which decides the measures that apply."""

    DECISIONS = "one choice or rating for each case"
    MARKS = "free-response marks"
    GRADES = "ratings with no truth"


@dataclass(eq=False)
class TracedCosts:
    """What one class's images cost the ideal observer, whose estimates change with its threshold."""

    costs: Array
    """(image, threshold), as the threshold falls."""
    statistic: Array
    """Between two thresholds, images are called positive in falling order of this."""

    @cached_property
    def changes(self) -> Array:
        """(image, step): the change in cost from each threshold to the next."""
        return np.diff(self.costs, axis=1)

    @cached_property
    def midpoints(self) -> Array:
        """(image, step): the cost halfway from each threshold to the next."""
        return self.costs[:, :-1] + self.changes / 2

    @cached_property
    def switch_steps(self) -> Array:
        """The step of each image's largest change in cost, which is where it is first called positive."""
        return np.abs(self.changes).argmax(axis=1)

    @cached_property
    def jumps(self) -> Array:
        """Each image's change in cost in that step."""
        return self.changes[np.arange(len(self.costs)), self.switch_steps]


@dataclass(eq=False)
class ClassReadings:
    """One reader's readings of the signal-present images, or of the signal-absent ones."""

    units: Array
    """Readings that share a number share an image or a patient, and are not independent."""
    rating: Array | None
    estimate: Values
    truth: Values
    cases: Array | None = None
    """Each reading's case, where `units` are patients or named images."""
    traced: TracedCosts | None = None
    noise_sd: Array | None = None
    """Of the normal noise that a model adds to each `rating`. Measures are averaged over it."""
    grades: Values = field(default_factory=dict)
    """The step chosen on each of the study's extra ordinal questions."""
    _costs: dict[Cost, Array] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.units)

    @property
    def case_numbers(self) -> Array:
        """Each reading's case, numbered alike for every reader."""
        return self.units if self.cases is None else self.cases

    def cost_of_each(self, cost: Cost) -> Array:
        """What each reading would cost under one outcome. Several measures ask, so it is worked out once."""
        if cost not in self._costs:
            self._costs[cost] = np.broadcast_to(cost(self.estimate, self.truth), len(self))
        return self._costs[cost]

    def only(self, keep: Array) -> ClassReadings:
        """The readings that a mask or a list of rows picks."""
        return ClassReadings(
            self.units[keep],
            None if self.rating is None else self.rating[keep],
            {name: values[keep] for name, values in self.estimate.items()},
            {name: values[keep] for name, values in self.truth.items()},
            None if self.cases is None else self.cases[keep],
            None if self.traced is None else TracedCosts(self.traced.costs[keep], self.traced.statistic[keep]),
            None if self.noise_sd is None else self.noise_sd[keep],
            {name: values[keep] for name, values in self.grades.items()},
        )


@dataclass(eq=False)
class MatchedMarks:
    """One reader's marks in a free-response study, matched to the lesions of the cases that they read."""

    cases: ClassReadings
    """A row for each reading, rated as its highest false mark. Whatever is unmarked has a rating of -inf."""
    has_lesions: Array
    lesions: ClassReadings
    """A row for each lesion of each reading, with the rating and the estimates of its highest mark."""
    weights: Array
    """Of the lesions. They sum to 1 in each reading."""
    false_marks: ClassReadings
    reading_of_lesion: Array
    """A row of `cases`."""
    reading_of_false_mark: Array

    def on_cases(self, case_numbers: Array) -> MatchedMarks:
        """Those of some of the cases."""
        keep = np.isin(self.cases.case_numbers, case_numbers)
        lesions, false_marks = keep[self.reading_of_lesion], keep[self.reading_of_false_mark]
        new_rows = np.cumsum(keep) - 1
        return MatchedMarks(
            cases=self.cases.only(keep),
            has_lesions=self.has_lesions[keep],
            lesions=self.lesions.only(lesions),
            weights=self.weights[lesions],
            false_marks=self.false_marks.only(false_marks),
            reading_of_lesion=new_rows[self.reading_of_lesion[lesions]],
            reading_of_false_mark=new_rows[self.reading_of_false_mark[false_marks]],
        )


class Ranks(NamedTuple):
    """Ratings as whole numbers from 0 in the same order, and the number of different ratings."""

    present: Array
    absent: Array
    levels: int


def rank_together(present: Array, absent: Array) -> Ranks:
    """Rank two classes' ratings on one scale."""
    levels, ranks = np.unique(np.concatenate([present, absent]), return_inverse=True)
    return Ranks(ranks[: len(present)], ranks[len(present) :], len(levels))


@dataclass(eq=False)
class Readings:
    """What one reader or model did in one condition: a cell of the study's design."""

    reader: str
    kind: str
    """One of human, simulated and observer."""
    condition: str
    present: ClassReadings
    absent: ClassReadings
    correct: Array | None
    """For forced choices, in which the two classes are paired row by row."""
    extras: Values = field(default_factory=dict)
    """Other columns, on the signal-present rows."""
    alternatives: int = 2
    alternative_ratings: Array | None = None
    """(trial, alternative): a model's ratings where a trial has more than two images, the signal's first."""
    variance_factor: float = 1.0
    """Above 1 for a model that was trained on the other cases, whose scores vary more than its ratings show."""
    normal_ratings: bool = False
    """Whether each class's ratings can be taken as normal, as those of one template for one signal can."""
    answers: Answers = Answers.DECISIONS
    marks: MatchedMarks | None = None
    """In free response, where a case's rating is its highest mark."""
    on_own_scale: bool = False
    """Whether these are a model's ratings, to which the readers' cut-off doesn't apply."""
    geometry: Geometry | None = None
    match_radius: float | None = None
    """How near to a signal a mark must be, in pixel widths, where that is stated."""
    unmarked_up_to: float = -np.inf
    """An image that is rated no higher than this needed no estimates."""
    is_one_sample: bool = False
    """Whether each reading is scored alone, as `one_sample` arranges."""

    @property
    def is_model(self) -> bool:
        """Whether this is a model observer, which is fixed and is never averaged with readers."""
        return self.kind == "observer"

    @property
    def rated(self) -> bool:
        """Whether every image has a rating."""
        return self.present.rating is not None and self.absent.rating is not None

    @property
    def ratings(self) -> Array:
        """Those of both classes, where every image has one."""
        return np.append(np.asarray(self.present.rating), np.asarray(self.absent.rating))

    @property
    def paired(self) -> bool:
        """Whether only the pairs shown are compared, and not every present image with every absent one."""
        return self.correct is not None

    @property
    def pairs_within_patients(self) -> bool:
        """Whether both images of most pairs are one patient's, so that the pairs are no random sample of all pairs."""
        if not self.paired or self.present.cases is None:
            return False
        return bool(np.mean(self.present.units == self.absent.units) > 0.5)

    @property
    def traced(self) -> bool:
        """Whether this is the ideal observer, which has costs at each threshold and no fixed estimate."""
        return self.present.traced is not None

    @cached_property
    def distinct_cases(self) -> Array:
        """The cases read, each once and in order."""
        return np.union1d(self.present.case_numbers, self.absent.case_numbers)

    @cached_property
    def ranks(self) -> Ranks:
        """The ranks of the ratings, without any internal noise."""
        assert self.present.rating is not None
        assert self.absent.rating is not None
        return rank_together(self.present.rating, self.absent.rating)

    @cached_property
    def levels(self) -> Levels:
        """The ratings, with any internal noise."""
        present, absent = self.present, self.absent
        if present.noise_sd is None or absent.noise_sd is None:
            ranks = self.ranks
            return Levels(ExactLevels(ranks.present, ranks.levels), ExactLevels(ranks.absent, ranks.levels))
        assert present.rating is not None
        assert absent.rating is not None
        return noisy_levels(present.rating, present.noise_sd, absent.rating, absent.noise_sd)

    @cached_property
    def _as_ratings(self) -> Readings:
        if self.alternative_ratings is None:
            return replace(self, correct=None)
        trial_of_each = np.arange(len(self.absent)).repeat(self.alternatives - 1)
        present = replace(self.present, rating=self.alternative_ratings[:, 0])
        absent = replace(self.absent.only(trial_of_each), rating=self.alternative_ratings[:, 1:].ravel())
        return replace(self, present=present, absent=absent, correct=None, alternative_ratings=None)

    def unpaired(self) -> Readings:
        """The same readings as ratings, to compare every signal-present image with every signal-absent one."""
        return self._as_ratings if self.paired else self

    def one_sample(self, images: ClassReadings) -> Readings:
        """For a measure that scores each of these readings alone. Each is its own partner, so no other case counts."""
        return replace(self.two_samples(images, images), correct=np.ones(len(images)), is_one_sample=True)

    def two_samples(self, higher: ClassReadings, lower: ClassReadings) -> Readings:
        """For a measure that ranks other things than the two classes' images, such as lesions and false marks."""
        return Readings(
            self.reader, self.kind, self.condition, higher, lower, None, variance_factor=self.variance_factor
        )

    def only(self, keep: Array) -> Readings:
        """Some of the signal-present readings, with their partners if they are paired."""
        extras = {name: values[keep] for name, values in self.extras.items()}
        kept = replace(self, present=self.present.only(keep), extras=extras)
        if self.correct is not None:
            kept.absent = self.absent.only(keep)
            kept.correct = self.correct[keep]
        if self.alternative_ratings is not None:
            kept.alternative_ratings = self.alternative_ratings[keep]
        return kept

    def only_absent(self, keep: Array) -> Readings:
        """Some of the signal-absent readings, with their partners if they are paired."""
        return self.only(keep) if self.paired else replace(self, absent=self.absent.only(keep))

    def on_cases_of(self, others: Sequence[Readings]) -> Readings:
        """The readings of the cases that any of `others` read. All of them, if that would leave a class empty."""
        if np.array_equal(self.distinct_cases, others[0].distinct_cases):
            return self
        present = np.isin(self.present.case_numbers, np.concatenate([cell.present.case_numbers for cell in others]))
        absent = np.isin(self.absent.case_numbers, np.concatenate([cell.absent.case_numbers for cell in others]))
        would_be_empty = any(len(kept) and not kept.any() for kept in (present, absent))
        if (present.all() and absent.all()) or would_be_empty:
            return self
        kept = self.only(present) if self.paired else self.only(present).only_absent(absent)
        if self.marks:
            kept.marks = self.marks.on_cases(kept.distinct_cases)
        return kept
