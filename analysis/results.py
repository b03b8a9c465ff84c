"""What `score`, `observe` and `fit` return."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from readerlab.core.sheets import csv_text

_NUMBERS = ["estimate", "se", "df", "low", "high"]
RESULT_COLUMNS = ["measure", "condition", "reader", *_NUMBERS]
DIFFERENCE_COLUMNS = ["measure", "a", "b", *_NUMBERS, "p"]


def _frame(rows: Sequence[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    names = dict.fromkeys([*columns, *(key for row in rows for key in row if key != "peak")])
    values = {name: [row.get(name) for row in rows] for name in names}
    return pd.DataFrame(values | {name: np.array(values[name], float) for name in _NUMBERS})


def _records(frame: pd.DataFrame, always: list[str]) -> list[dict[str, Any]]:
    plain = frame.replace([np.inf, -np.inf], np.nan).astype(object)
    rows = plain.where(plain.notna(), None).to_dict("records")
    return [{key: value for key, value in row.items() if value is not None or key in always} for row in rows]


@dataclass
class Results:
    """Estimates with 95% intervals. In `results`, a missing `reader` marks the mean over readers."""

    results: pd.DataFrame
    differences: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, results: Sequence[dict[str, Any]], differences: Sequence[dict[str, Any]], notes: Sequence[str]
    ) -> Results:
        return cls(_frame(results, RESULT_COLUMNS), _frame(differences, DIFFERENCE_COLUMNS), list(dict.fromkeys(notes)))

    def get(self, measure: str, condition: str | None = None, reader: str | None = None) -> pd.Series:
        """One row of `results`: by default the mean over readers, in the first condition."""
        rows = self.results[self.results["measure"] == measure]
        rows = rows[rows["reader"].isna() if reader is None else rows["reader"] == reader]
        rows = rows if condition is None else rows[rows["condition"] == condition]
        if rows.empty:
            raise KeyError((measure, condition, reader))
        return rows.iloc[0]

    def to_json(self) -> str:
        tables = {"results": (self.results, RESULT_COLUMNS), "differences": (self.differences, DIFFERENCE_COLUMNS)}
        return json.dumps({name: _records(*table) for name, table in tables.items()}, allow_nan=False)

    def to_csv(self) -> str:
        """Both tables in one: differences are the rows that have `a` and `b`."""
        return csv_text(
            pd.concat([table for table in (self.results, self.differences) if len(table)] or [self.results])
        )
