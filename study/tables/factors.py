"""Conditions made from a table's factor columns, such as a reconstruction and a dose."""

import re

import numpy as np
import pandas as pd

from readerlab.analysis.table import Factors, combined_codes
from readerlab.core import limits
from readerlab.core.columns import determines
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet

FACTOR_PREFIX = "factor "
"""Begins the name of each factor's column until the conditions are made. No header has a space, so none can clash."""

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


def read_levels(sheet: Sheet, header: str) -> pd.Categorical:
    """A factor's level in each row. Numbers are spelled one way, so that `25` and `25.0` are one level."""
    try:
        numbers = sheet.numbers(header)
    except InputError:
        return sheet.names(header)
    if np.isnan(numbers).any():
        return sheet.names(header)  # `none` is then a level, and an empty cell is refused.
    codes, levels = pd.factorize(numbers)
    return pd.Categorical.from_codes(codes, [np.format_float_positional(level, trim="-") for level in levels])


def make_conditions(frame: pd.DataFrame, condition_header: str) -> tuple[pd.DataFrame, Factors]:
    """The table with a condition for each combination of its factors, and each condition's levels.

    Conditions that the table names already keep their names, if the factors only describe them. If they differ in
    more than the factors say, the table's own condition is one more factor.
    """
    columns = {name.removeprefix(FACTOR_PREFIX): name for name in frame if name.startswith(FACTOR_PREFIX)}
    if not columns:
        return frame, {}
    combinations = pd.Series(combined_codes(frame, list(columns.values())), frame.index)
    are_named = frame["condition"].nunique() > 1 and determines(frame["condition"], combinations)
    if not determines(combinations, frame["condition"]):
        columns = {condition_header: "condition"} | columns
    codes, distinct = pd.factorize(combined_codes(frame, list(columns.values())))
    if len(distinct) > limits.CONDITIONS:
        raise InputError(
            f"The factors make {len(distinct):,} conditions, past the limit of {limits.CONDITIONS:,}. "
            "A factor is a setting that many cases share, such as a dose."
        )
    first_rows = frame.iloc[np.unique(codes, return_index=True)[1]]
    levels = pd.DataFrame({factor: first_rows[column].astype(str) for factor, column in columns.items()})
    if are_named:
        names = first_rows["condition"].astype(str).tolist()
    else:
        names = [", ".join(f"{factor}={level}" for factor, level in row.items()) for row in levels.to_dict("records")]
    values = pd.DataFrame({factor: _as_numbers_if_all_are(levels[factor].tolist()) for factor in levels}, dtype=object)
    frame = frame.drop(columns=[name for name in frame if name.startswith(FACTOR_PREFIX)])
    frame["condition"] = pd.Categorical.from_codes(codes, names)
    return frame, dict(zip(names, values.to_dict("records"), strict=True))


def _as_numbers_if_all_are(levels: list[str]) -> list[str] | list[float]:
    if not all(_NUMBER.fullmatch(level) for level in levels):
        return levels
    return [int(level) if level.lstrip("-").isdecimal() else float(level) for level in levels]
