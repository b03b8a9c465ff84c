"""A table, split into what each reader did in each condition."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from readerlab.analysis.table import Table, combined_codes
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values

_EXTRAS = ("alternatives", "localized", "utility", "present_side", "chosen_side", "position", "seconds")


@dataclass
class Side:
    """The readings of one class's images."""

    units: Array
    """Readings that share a number share an image or a patient, and are not independent."""
    rating: Array | None
    estimate: Values
    truth: Values

    def __len__(self) -> int:
        return len(self.units)

    def only(self, keep: Array) -> Side:
        estimate, truth = ({name: v[keep] for name, v in values.items()} for values in (self.estimate, self.truth))
        return Side(self.units[keep], None if self.rating is None else self.rating[keep], estimate, truth)


@dataclass
class Readings:
    reader: str
    kind: str
    condition: str
    present: Side
    absent: Side
    correct: Array | None
    """For forced choices, in which the two sides are paired row by row."""
    extras: Values = field(default_factory=dict)
    """Other columns, on the signal-present rows."""
    traced: Values = field(default_factory=dict)
    """The ideal observer's curve and each image's part in it, since it has no fixed estimate to score."""

    @property
    def alternatives(self) -> int:
        return int(self.extras["alternatives"][0]) if "alternatives" in self.extras else 2

    @property
    def rated(self) -> bool:
        return self.present.rating is not None and self.absent.rating is not None

    @cached_property
    def ranks(self) -> tuple[Array, Array, int]:
        """Each side's ratings as whole numbers in the same order, and how many different ratings there are."""
        assert self.present.rating is not None
        assert self.absent.rating is not None
        levels, ranks = np.unique(np.concatenate([self.present.rating, self.absent.rating]), return_inverse=True)
        return ranks[: len(self.present)], ranks[len(self.present) :], len(levels)

    def unpaired(self) -> Readings:
        """The same readings as ratings, to compare every signal-present image with every signal-absent one."""
        return self if self.correct is None else replace(self, correct=None)

    def only(self, keep: Array) -> Readings:
        """Some of the signal-present readings, with their partners if they are paired."""
        if self.correct is None:
            return replace(self, present=self.present.only(keep), extras={})
        extras = {name: values[keep] for name, values in self.extras.items()}
        present, absent = self.present.only(keep), self.absent.only(keep)
        return replace(self, present=present, absent=absent, correct=self.correct[keep], extras=extras)


def _units(frame: pd.DataFrame) -> tuple[Array, Array]:
    names = [
        next(name for name in ("patient", f"{side}_case", "case") if name in frame) for side in ("present", "absent")
    ]
    if names[0] == names[1]:
        return (codes := frame[names[0]].array.codes.astype(np.int64)), codes
    both = union_categoricals([frame[name].array for name in names]).codes.astype(np.int64)
    return both[: len(frame)], both[len(frame) :]


def split_readings(table: Table) -> list[Readings]:
    """In the order in which conditions, and within them readers, first appear."""
    frame = table.frame
    units = _units(frame)
    numbers = {name: frame[name].to_numpy() for name in frame.select_dtypes("number")}
    cell, _ = pd.factorize(combined_codes(frame, ["condition", "reader_kind", "reader"]))
    order = np.argsort(cell.astype(np.min_scalar_type(cell.max())), kind="stable")
    labels = {name: frame[name].array for name in ("reader", "reader_kind", "condition") if name in frame}

    def columns(prefix: str, rows: Array) -> Values:
        found = {name.removeprefix(prefix): values[rows] for name, values in numbers.items() if name.startswith(prefix)}
        return {name: values for name, values in found.items() if name != "side" and not np.isnan(values).all()}

    cells = []
    for rows in np.split(order, np.cumsum(np.bincount(cell))[:-1]):
        name = {key: str(values[rows[0]]) for key, values in labels.items()}
        if table.shape == "trials":
            truth, sides, shown = columns("true_", rows), [], rows
            for side, own in zip(("present_", "absent_"), units, strict=True):
                estimate = columns(side, rows)
                rating = estimate.pop("rating", None)
                sides.append(
                    Side(own[rows], None if rating is None or np.isnan(rating).any() else rating, estimate, truth)
                )
        else:
            shown, others = rows[numbers["truth"][rows] == 1], rows[numbers["truth"][rows] == 0]
            sides = [
                Side(units[0][r], numbers["score"][r], columns("estimate_", r), columns("true_", r))
                for r in (shown, others)
            ]
        extras = {key: values[shown] for key, values in numbers.items() if key in _EXTRAS}
        if len(np.unique(extras.get("alternatives", []))) > 1:
            raise InputError(
                f"{name['reader']}'s trials in {name['condition']} differ in their number of alternatives."
            )
        correct = numbers["correct"][rows] if table.shape == "trials" else None
        kind = name.get("reader_kind", "human")
        cells.append(Readings(name["reader"], kind, name["condition"], sides[0], sides[1], correct, extras))
    conditions = list(dict.fromkeys(cell.condition for cell in cells))
    place = {condition: at for at, condition in enumerate(conditions)}
    return sorted(cells, key=lambda cell: place[cell.condition])
