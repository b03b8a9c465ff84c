"""The answers on which readers can agree, taken from a dataset."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.measures.coefficients import Coefficient
from readerlab.analysis.measures.pair_sums import unequal
from readerlab.analysis.table import combined_codes
from readerlab.core.errors import InputError

MOST_CATEGORIES = 20
"""Ratings with more values than this are measurements, which seldom tie."""


@dataclass(frozen=True)
class AgreementReadings:
    """Each reader's first answer to each case.

    Attributes
    ----------
    frame : DataFrame
        `condition`, `reader`, `case`, `unit`, `value`, and `in_panel` for the readers who are in the mean.
    notes : list of str
        What the values are.
    """

    frame: pd.DataFrame
    notes: list[str]

    def panels(self) -> dict[str, pd.DataFrame]:
        """The rows of the readers in the mean, by condition."""
        rows = self.frame[self.frame["in_panel"]]
        return {str(name): group for name, group in rows.groupby("condition", observed=True, sort=False)}


def agreement_readings(dataset: Dataset, coefficient: Coefficient) -> AgreementReadings:
    """Ratings, calls at the user's cut-off, or whether forced choices were right."""
    if dataset.table.free_response:
        raise InputError(f"No {coefficient.name}: it needs one choice or rating for each case, and these are marks.")
    cells, table = dataset.cells, dataset.table.frame
    notes = []
    is_again = pd.Series(combined_codes(table, ["condition", "reader", "case"])).duplicated().to_numpy()
    if is_again.any():
        notes.append("Agreement uses each reader's first reading of a case.")
    if dataset.table.holds_choices:
        values = table["correct"]
        notes.append("In forced choices, two readers agree where both are right or both are wrong.")
    elif dataset.options.cutoff is not None:
        values = (table["score"] >= dataset.cutoff).astype(float)
        notes.append(f"Agreement is on whether a rating is {dataset.options.cutoff} or more.")
    else:
        values = table["score"]

    unit = next(name for name in ("patient", "present_case", "case") if name in table)
    if unit != "patient" and "absent_case" in table and table["absent_case"].nunique() < table["case"].nunique():
        notes.append("The intervals of agreement don't allow for the signal-absent images that recur in other pairs.")
    frame = table[["condition", "reader"]].assign(case=table["case"].array.codes, unit=table[unit].array.codes)
    cell_of_row = pd.MultiIndex.from_frame(frame[["condition", "reader"]])
    in_panel = cell_of_row.isin([(cell.condition, cell.reader) for cell in cells if dataset.panel.in_mean(cell)])
    # A table's algorithm can be set beside each reader, if it rates on their scale.
    algorithms = [cell for cell in cells if cell.is_model and not cell.on_own_scale and not dataset.observations]
    is_algorithm = cell_of_row.isin([(cell.condition, cell.reader) for cell in algorithms])
    frame = frame.assign(value=values.to_numpy(), in_panel=in_panel)[(in_panel | is_algorithm) & ~is_again]

    if coefficient.distance is unequal:
        frame = _in_categories(frame, coefficient)
    return AgreementReadings(frame, notes)


def _in_categories(frame: pd.DataFrame, coefficient: Coefficient) -> pd.DataFrame:
    """The rows of those who gave few enough different ratings, which all of the panel must have."""
    categories = np.unique(frame.loc[frame["in_panel"], "value"])
    if len(categories) > MOST_CATEGORIES:
        raise InputError(
            f"No {coefficient.name}: it counts equal ratings, and these take {len(categories):,} values. "
            "Make them calls with --cutoff, or use --measure icc."
        )
    return frame[frame.groupby("reader", observed=True)["value"].transform("nunique") <= MOST_CATEGORIES]
