"""A table, split into what each reader did in each condition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from readerlab.analysis.measures.levels import ExactLevels, Levels, noisy_levels
from readerlab.analysis.table import Table, combined_codes
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.protocols.outcome_cost import Cost

_EXTRA_COLUMNS = ("localized", "utility", "present_side", "chosen_side", "position", "seconds")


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

    @property
    def is_model(self) -> bool:
        """Whether this is a model observer, which is fixed and is never averaged with readers."""
        return self.kind == "observer"

    @property
    def rated(self) -> bool:
        """Whether every image has a rating."""
        return self.present.rating is not None and self.absent.rating is not None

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
        if (present.all() and absent.all()) or not (present.any() and absent.any()):
            return self
        return self.only(present) if self.paired else self.only(present).only_absent(absent)


def split_readings(table: Table) -> list[Readings]:
    """Split a table of trials or ratings, in the order in which conditions, and within them readers, first appear."""
    frame = table.frame
    columns = _Columns(frame)
    cell_of_row, _ = pd.factorize(combined_codes(frame, ["condition", "reader_kind", "reader"]))
    # NumPy sorts small integer types by radix, which is several times faster.
    order = np.argsort(cell_of_row.astype(np.min_scalar_type(cell_of_row.max())), kind="stable")
    read_cell = columns.trials if table.shape == "trials" else columns.ratings
    by_condition: dict[str, list[Readings]] = {}
    for rows in np.split(order, np.cumsum(np.bincount(cell_of_row))[:-1]):
        cell = read_cell(rows)
        by_condition.setdefault(cell.condition, []).append(cell)
    return [cell for cells in by_condition.values() for cell in cells]


class _Columns:
    """A table's columns as plain arrays, from which one cell's rows are picked."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.numbers = {name: frame[name].to_numpy() for name in frame.select_dtypes("number")}
        self.names = {name: frame[name].array for name in ("reader", "reader_kind", "condition") if name in frame}
        self.cases = frame["case"].array.codes.astype(np.int64)
        self.named_units = _named_units(frame)

    def trials(self, rows: Array) -> Readings:
        truth = self._starting_with("true_", rows)
        classes = []
        for label in ("present", "absent"):
            estimate = self._starting_with(f"{label}_", rows)
            estimate.pop("side", None)
            rating = estimate.pop("rating", None)
            if rating is not None and np.isnan(rating).any():
                rating = None
            classes.append(self._class(label, rows, rating, estimate, truth))
        return self._cell(rows, rows, classes, self.numbers["correct"][rows])

    def ratings(self, rows: Array) -> Readings:
        truth = self.numbers["truth"][rows]
        rows_of = {"present": rows[truth == 1], "absent": rows[truth == 0]}
        classes = []
        for label, chosen in rows_of.items():
            estimate = self._starting_with("estimate_", chosen)
            true_values = self._starting_with("true_", chosen)
            classes.append(self._class(label, chosen, self.numbers["score"][chosen], estimate, true_values))
        return self._cell(rows, rows_of["present"], classes, None)

    def _class(self, label: str, rows: Array, rating: Array | None, estimate: Values, truth: Values) -> ClassReadings:
        if self.named_units is None:
            return ClassReadings(self.cases[rows], rating, estimate, truth)
        return ClassReadings(self.named_units[label][rows], rating, estimate, truth, self.cases[rows])

    def _cell(self, rows: Array, present_rows: Array, classes: list[ClassReadings], correct: Array | None) -> Readings:
        names = {column: str(values[rows[0]]) for column, values in self.names.items()}
        extras = {name: self.numbers[name][present_rows] for name in _EXTRA_COLUMNS if name in self.numbers}
        kind = names.get("reader_kind", "human")
        cell = Readings(names["reader"], kind, names["condition"], classes[0], classes[1], correct, extras)
        if "alternatives" in self.numbers:
            stated = np.unique(np.nan_to_num(self.numbers["alternatives"][rows], nan=2))
            if len(stated) > 1:
                raise InputError(
                    f"{cell.reader}'s trials in {cell.condition} differ in their number of alternatives. "
                    "Give each number a condition of its own."
                )
            cell.alternatives = int(stated[0])
        return cell

    def _starting_with(self, prefix: str, rows: Array) -> Values:
        """The columns with this prefix that aren't blank in these rows, named without it."""
        found = {}
        for name, column in self.numbers.items():
            if name.startswith(prefix):
                values = column[rows]
                if not np.isnan(values).all():
                    found[name.removeprefix(prefix)] = values
        return found


def _named_units(frame: pd.DataFrame) -> Values | None:
    """Each row's patient or image in each class, numbered together. None if the table names only cases."""
    if "patient" in frame:
        patients = frame["patient"].array.codes.astype(np.int64)
        return {"present": patients, "absent": patients}
    if "present_case" not in frame and "absent_case" not in frame:
        return None
    names = [frame.get(column, frame["case"]).array for column in ("present_case", "absent_case")]
    codes = union_categoricals(names).codes.astype(np.int64)
    return {"present": codes[: len(frame)], "absent": codes[len(frame) :]}
