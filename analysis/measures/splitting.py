"""A table, split into what each reader did in each condition."""

from __future__ import annotations

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from readerlab.analysis.grouping import rows_by_number
from readerlab.analysis.measures.readings import Answers, ClassReadings, Readings
from readerlab.analysis.table import Table, combined_codes
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values

QUESTION = "question_"
"""Goes before the name of an ordinal question, in its column's name."""

_EXTRA_COLUMNS = ("localized", "utility", "present_side", "chosen_side", "position", "seconds")


def split_readings(table: Table) -> list[Readings]:
    """Split a table of trials or ratings, in the order in which conditions, and within them readers, first appear."""
    columns = ColumnArrays(table.frame)
    read_cell = columns.trials if table.holds_choices else columns.ratings
    cells = cell_numbers(table.frame)
    return [read_cell(rows) for rows in rows_by_number(cells, cells.max() + 1)]


def cell_numbers(frame: pd.DataFrame) -> Array:
    """Each row's cell. Cells are numbered as conditions, and within them readers, first appear."""
    cells, _ = pd.factorize(combined_codes(frame, ["condition", "reader_kind", "reader"]))
    condition_of_cell = np.empty(cells.max() + 1, int)
    condition_of_cell[cells] = frame["condition"].array.codes
    order = np.argsort(pd.factorize(condition_of_cell)[0], kind="stable")
    return np.argsort(order)[cells]


class ColumnArrays:
    """A table's columns as plain arrays, from which one cell's rows are picked."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.numbers = {name: frame[name].to_numpy() for name in frame.select_dtypes("number")}
        self.names = {name: frame[name].array for name in ("reader", "reader_kind", "condition") if name in frame}
        self.cases = frame["case"].array.codes.astype(np.int64)
        self.named_units = _named_units(frame)

    def trials(self, rows: Array) -> Readings:
        """One cell's forced choices."""
        truth = self._starting_with("true_", rows)
        classes = []
        for label in ("present", "absent"):
            answers = self._starting_with(f"{label}_", rows)
            answers.pop("side", None)
            rating = answers.pop("rating", None)
            if rating is not None and np.isnan(rating).any():
                rating = None
            estimate = {name: values for name, values in answers.items() if not name.startswith(QUESTION)}
            images = self.images(label, rows, rating, estimate, truth)
            images.grades = self._starting_with(f"{label}_{QUESTION}", rows)
            classes.append(images)
        # A question on the whole trial has one answer, which is kept with the first image.
        classes[0].grades |= self._starting_with(QUESTION, rows)
        return self._cell(rows, rows, classes, self.numbers["correct"][rows])

    def ratings(self, rows: Array) -> Readings:
        """One cell's rated images. Without a truth, all of them are kept as one class."""
        truth = self.numbers["truth"][rows] if "truth" in self.numbers else np.ones(len(rows))
        rows_of = {"present": rows[truth == 1], "absent": rows[truth == 0]}
        classes = []
        for label, chosen in rows_of.items():
            estimate = self._starting_with("estimate_", chosen)
            true_values = self._starting_with("true_", chosen)
            images = self.images(label, chosen, self.numbers["score"][chosen], estimate, true_values)
            images.grades = self._starting_with(QUESTION, chosen)
            classes.append(images)
        cell = self._cell(rows, rows_of["present"], classes, None)
        if "truth" not in self.numbers:
            cell.answers = Answers.GRADES
        return cell

    def images(self, label: str, rows: Array, rating: Array | None, estimate: Values, truth: Values) -> ClassReadings:
        """Readings with the cases and patients of these rows. `label` says which image of a pair they are."""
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
