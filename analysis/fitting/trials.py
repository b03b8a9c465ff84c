"""A table of forced choices about a study's images, as the arrays that fitting needs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr

from readerlab.analysis.fitting.choices import Choices, side_signs
from readerlab.analysis.fitting.features import Features
from readerlab.core.errors import InputError
from readerlab.core.types import Array

_HARDLY_BY_CHANCE = 1e-5

POOLED = "pooled"
"""The reader who stands for all readers together."""
ALL_CONDITIONS = "all conditions"


def condition_label(conditions: Sequence[str]) -> str:
    """The `condition` of a result that is fitted to all of these."""
    return conditions[0] if len(set(conditions)) == 1 else ALL_CONDITIONS


def is_far_below_chance(right: float, trials: float, alternatives: int) -> bool:
    """Whether a guesser would hardly ever be right so seldom."""
    return bool(bdtr(np.ceil(right), round(trials), 1 / alternatives) < _HARDLY_BY_CHANCE)


@dataclass(frozen=True)
class ChoiceTrials:
    """Every array has one entry for each row of the table."""

    table: pd.DataFrame
    correct: Array
    sides: Array
    """-1 where the signal was on the left or first, 1 on the right or second, and 0 if that is unknown."""
    conditions: Array
    """The condition's number in the study, from 0."""
    cases: Array
    """From 0."""
    reader_rows: dict[str, Array]
    condition_rows: dict[str, Array]
    """Of the conditions that were read."""
    recorded_by_study: bool
    """Whether these are the study's own responses, whose case numbers can't be mistaken."""
    blanks: Collection[tuple[str, str]] = ()
    """The conditions and readers that had rows with no answer."""

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        conditions: Sequence[str],
        alternatives: int,
        recorded_by_study: bool,
        blanks: Collection[tuple[str, str]] = (),
    ) -> ChoiceTrials:
        """From a table whose conditions are among `conditions`, and whose cases are categories "1", "2" and so on."""
        present_side = table.get("present_side") if alternatives == 2 else None
        return cls(
            table=table,
            correct=table["correct"].to_numpy(float),
            sides=side_signs(present_side, len(table)),
            conditions=pd.Index(conditions).get_indexer(pd.Index(table["condition"])),
            cases=table["case"].astype(int).to_numpy() - 1,
            reader_rows=_rows_by(table, "reader"),
            condition_rows=_rows_by(table, "condition"),
            recorded_by_study=recorded_by_study,
            blanks=blanks,
        )

    def __len__(self) -> int:
        return len(self.correct)

    @property
    def all_rows(self) -> Array:
        """The number of every row."""
        return np.arange(len(self))

    @property
    def simulated(self) -> bool:
        """Whether the readers are simulated."""
        return "reader_kind" in self.table and bool((self.table["reader_kind"] == "simulated").any())

    @property
    def condition_label(self) -> str:
        """The `condition` of a result that is fitted to all the trials."""
        return condition_label(list(self.condition_rows))

    def refuse_readers_below_chance(self, alternatives: int) -> None:
        """No observer with noise and lapses is wrong more often than a guesser, so they would spoil the pooled fit."""
        for reader, rows in self.reader_rows.items():
            right = self.correct[rows].sum()
            if is_far_below_chance(right, len(rows), alternatives):
                raise InputError(
                    f"{reader} was right on {right / len(rows):.0%} of {len(rows):,} trials, which is far below "
                    "chance, as when two keys or codes are swapped. Correct their answers, or leave that reader out."
                )

    def split_by_condition(self, rows: Array) -> dict[str, Array]:
        """Those of `rows` that are in each condition, for the conditions that have any."""
        parts = {}
        for name, condition_rows in self.condition_rows.items():
            part = rows[self.conditions[rows] == self.conditions[condition_rows[0]]]
            if len(part):
                parts[name] = part
        return parts

    def seen_through(self, features: Features) -> Choices:
        """The choices, with an observer's joined features of the images that each was about."""
        return Choices(features.of_cases(self.conditions, self.cases), self.correct, self.sides)

    def estimates(self, name: str, rows: Array) -> Array:
        """(trial, 2): the estimates of a parameter in the signal-present and the signal-absent image, or NaN."""
        return self.table.reindex(columns=[f"present_{name}", f"absent_{name}"]).to_numpy(float)[rows]


def _rows_by(table: pd.DataFrame, column: str) -> dict[str, Array]:
    """In the order of first appearance."""
    codes, names = pd.factorize(table[column])
    return {str(name): np.flatnonzero(codes == code) for code, name in enumerate(names)}


def signal_levels(table: pd.DataFrame) -> Array | None:
    """The signal's strength in each row, where the table gives it for all."""
    for column in ("level", "true_amplitude"):
        if column in table and table[column].notna().all():
            return table[column].to_numpy(float)
    return None
