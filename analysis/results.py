"""What `score`, `observe` and `fit` return."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError, unknown
from readerlab.core.sheets import csv_text
from readerlab.core.text import column_key, listed

Row = dict[str, Any]
"""One row of a table of results or differences, by column."""

_NUMBERS = ["estimate", "se", "df", "low", "high"]
RESULT_COLUMNS = ["measure", "condition", "reader", *_NUMBERS]
DIFFERENCE_COLUMNS = ["measure", "a", "b", *_NUMBERS, "p"]

ALL_MEASURES = "all"
"""Where measures are named, this stands for all that would be given unasked."""

_WORKING_COLUMNS = ("peak",)
"""Used in averaging fitted values, and of no interest afterwards."""
_MOST_ROWS_SHOWN = 60


@dataclass(repr=False)
class Results:
    """Estimates with 95% intervals.

    Attributes
    ----------
    results : DataFrame
        A row for each `measure`, `condition` and `reader`, with its `estimate`, standard error `se`, degrees of
        freedom `df`, and interval from `low` to `high`. A missing `reader` marks the mean over readers.
    differences : DataFrame
        A row for each difference `a` − `b`, with the same numbers and a two-sided `p`.
    notes : list of str
        What was understood, who was left out, and whatever else a user should know before quoting the numbers.
    headline : list of str
        The measures that suit the task best. The last is the one to rank by.
    has_own_costs : bool
        Whether the task has costs of its own. Without them, the measures of cost only restate the accuracy.

    Examples
    --------
    >>> from readerlab import api
    >>> results = api.score(pd.DataFrame({"reader": "A", "case": range(4), "correct": [1, 1, 0, 1]}))
    >>> results.results.measure.unique().tolist()
    ['pc', 'dprime']
    """

    results: pd.DataFrame
    differences: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    headline: list[str] = field(default_factory=list)
    has_own_costs: bool = field(default=False, kw_only=True)

    @classmethod
    def of(cls, results: Sequence[Row], differences: Sequence[Row], notes: Sequence[str]) -> Results:
        """Make the tables from their rows, and say each note once."""
        return cls(_frame(results, RESULT_COLUMNS), _frame(differences, DIFFERENCE_COLUMNS), list(dict.fromkeys(notes)))

    def get(self, measure: str, condition: str | None = None, reader: str | None = None) -> pd.Series:
        """Pick one row of `results`.

        Parameters
        ----------
        measure : str
            Such as "pc" or "common_area".
        condition : str, optional
            By default, the first.
        reader : str, optional
            A reader's or a model's name. By default, the mean over readers.

        Returns
        -------
        Series
            The row, with `estimate`, `se`, `df`, `low` and `high`.

        Raises
        ------
        KeyError
            If there is no such row.

        Examples
        --------
        >>> from readerlab import api
        >>> results = api.score(pd.DataFrame({"reader": "A", "case": range(4), "correct": [1, 1, 0, 1]}))
        >>> float(results.get("pc", reader="A").estimate)
        0.75
        """
        table = self.results
        wanted = table["measure"] == measure
        wanted &= table["reader"].isna() if reader is None else table["reader"] == reader
        if condition is not None:
            wanted &= table["condition"] == condition
        if not wanted.any():
            raise KeyError(self._why_no_row(measure, condition, reader))
        return table[wanted].iloc[0]

    def _why_no_row(self, measure: str, condition: str | None, reader: str | None) -> str:
        rows = self.results
        for column, name in {"measure": measure, "condition": condition, "reader": reader}.items():
            if name is None:
                continue
            if not (rows[column] == name).any():
                return str(unknown(column, name, rows[column].dropna().unique()))
            rows = rows[rows[column] == name]
        return f"No mean over readers has {measure}. Give `reader` as one of: {listed(rows['reader'].unique())}."

    def measures_named(self, name: str) -> list[str]:
        """The measures among these results that a name stands for: itself, or else all that start with it and "_"."""
        available = self.results["measure"].unique().tolist()
        keys = {measure: column_key(measure) for measure in available}
        name = column_key(name)
        exact = [measure for measure in available if keys[measure] == name]
        return exact or [measure for measure in available if keys[measure].startswith(f"{name}_")]

    def only(self, measures: str | Sequence[str]) -> Self:
        """Keep the rows of some measures.

        Parameters
        ----------
        measures : str or sequence of str
            Their names. One such as "bias" stands for its whole family. None, or "all", keeps every row.

        Returns
        -------
        Results
            A copy, with the same notes.

        Raises
        ------
        InputError
            If there is no such measure.
        """
        names = measure_names(measures)
        if not names or ALL_MEASURES in names:
            return self
        kept = []
        for name in names:
            found = self.measures_named(name)
            if not found:
                if reasons := [note for note in self.notes if f"`{name}`" in note]:
                    raise InputError(reasons[0])
                raise unknown("measure", name, self.results["measure"].unique())
            kept += found
        return replace(
            self,
            results=self.results[self.results["measure"].isin(kept)],
            differences=self.differences[self.differences["measure"].isin(kept)],
            headline=[measure for measure in self.headline if measure in kept],
        )

    def to_json(self) -> str:
        """Write both tables as `--json` prints them.

        Returns
        -------
        str
            An object with the lists "results" and "differences". A number that is missing or infinite is null.
        """
        tables = {
            "results": _records(self.results, RESULT_COLUMNS),
            "differences": _records(self.differences, DIFFERENCE_COLUMNS),
        }
        return json.dumps(tables, allow_nan=False)

    def to_csv(self) -> str:
        """Write both tables as one, as `--csv` prints them.

        Returns
        -------
        str
            The differences are the rows that have `a` and `b`.
        """
        tables = [table for table in (self.results, self.differences) if len(table)]
        return csv_text(pd.concat(tables or [self.results]))

    def __repr__(self) -> str:
        measures = ", ".join(self.results["measure"].unique())
        counts = f"{len(self.results)} results, {len(self.differences)} differences, {len(self.notes)} notes"
        return f"<{type(self).__name__} of {measures}: {counts}>"

    def _repr_html_(self) -> str:
        results = self.results[RESULT_COLUMNS].assign(reader=self.results["reader"].fillna("(mean)"))
        parts = [html_table("Estimates, with 95% intervals", results)]
        if len(self.differences):
            parts.append(html_table("Differences, a − b", self.differences[DIFFERENCE_COLUMNS]))
        return "".join(parts) + html_notes(self.notes)


def measure_names(given: str | Sequence[str]) -> list[str]:
    """The names in a `measure` option, which may be repeated, or may list them between commas."""
    listed = given if isinstance(given, str) else ",".join(given or ())
    return [name.strip().lower() for name in listed.split(",") if name.strip()]


def html_table(heading: str, table: pd.DataFrame) -> str:
    """A headed table for a notebook, with all text escaped."""
    body = table.to_html(index=False, na_rep="", float_format="{:.4g}".format, max_rows=_MOST_ROWS_SHOWN, border=0)
    return f"<p><strong>{html.escape(heading)}</strong></p>{body}"


def html_notes(notes: Iterable[str]) -> str:
    """A list of notes for a notebook, with all text escaped."""
    items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
    return f"<ul>{items}</ul>" if items else ""


def _frame(rows: Sequence[Row], first_columns: list[str]) -> pd.DataFrame:
    names = dict.fromkeys(first_columns)
    for row in rows:
        names.update(dict.fromkeys(row))
    columns: dict[str, Any] = {name: [row.get(name) for row in rows] for name in names if name not in _WORKING_COLUMNS}
    for name in _NUMBERS:
        columns[name] = np.array(columns[name], float)
    return pd.DataFrame(columns)


def _records(frame: pd.DataFrame, always: list[str]) -> list[Row]:
    """Rows of plain values. Other columns than `always` are there only where they apply."""
    plain = frame.replace([np.inf, -np.inf], np.nan).astype(object)
    rows = plain.where(plain.notna(), None).to_dict("records")
    return [{key: value for key, value in row.items() if value is not None or key in always} for row in rows]
