"""The one form of table that every analysis takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from readerlab.core.types import Array

Shape = Literal["trials", "ratings", "counts"]

NAMES = ("reader", "reader_kind", "condition", "case", "present_case", "absent_case", "patient", "repeat")


@dataclass
class Table:
    """Names are categories and all else is floats. The index is each row's number in its file."""

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    @property
    def shape(self) -> Shape:
        return shape_of(set(self.frame))


def shape_of(columns: set[str]) -> Shape:
    if "correct" in columns or "chosen_side" in columns:
        return "trials"
    return (
        "ratings" if {"truth", "score"} & columns else "counts" if {"n_correct", "pc", "dprime"} & columns else "trials"
    )


def combined_codes(frame: pd.DataFrame, names: Sequence[str]) -> Array:
    """One integer for each combination of some name columns."""
    codes, count = np.zeros(len(frame), np.int64), 1
    for column in (frame[name].array for name in names if name in frame):
        if count * len(column.categories) > 2**62:
            codes, count = pd.factorize(codes)[0], len(frame)
        codes, count = codes * len(column.categories) + column.codes, count * len(column.categories)
    return codes


def averaged_kind(kinds: Iterable[str]) -> str:
    """People if there are any. They are never averaged with simulated readers, and a model is not a reader."""
    return "human" if "human" in set(kinds) else "simulated"
