"""A table as the page lays it out, and as its CSV file holds it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import pandas as pd

from readerlab.report.wording import BLANK, ShownEstimate, ShownNumber

_MOST_COLUMNS = 8
"""As many as fit across A4 or Letter paper."""
_MOST_LABEL_COLUMNS = 3


@dataclass(frozen=True)
class TableBlock:
    """Some of a table's columns, after those that label its rows."""

    headings: list[str]
    rows: list[list[object]]
    is_numeric: list[bool]
    labels: int
    """How many columns label the rows."""


def blocks_of(shown: pd.DataFrame) -> list[TableBlock]:
    """The table, cut into as few blocks of equal width as fit a printed page."""
    is_numeric = [_is_numeric(shown.iloc[:, column]) for column in range(shown.shape[1])]
    labels = min(is_numeric.index(True), _MOST_LABEL_COLUMNS) if any(is_numeric) else 1
    others = list(range(labels, shown.shape[1]))
    count = math.ceil(len(others) / (_MOST_COLUMNS - labels)) or 1
    width = math.ceil(len(others) / count)
    blocks = []
    for block in range(count):
        columns = [*range(labels), *others[block * width : (block + 1) * width]]
        part = shown.iloc[:, columns]
        rows = part.to_numpy(dtype=object).tolist()
        blocks.append(TableBlock(list(part.columns), rows, [is_numeric[column] for column in columns], labels))
    return blocks


def _is_numeric(column: pd.Series) -> bool:
    return any(isinstance(cell, ShownEstimate) for cell in column)


def with_plain_numbers(shown: pd.DataFrame) -> pd.DataFrame:
    """The same rows and columns for a spreadsheet: each number unrounded, and any interval in two more columns."""
    columns = []
    for heading, cells in shown.items():
        if _is_numeric(cells):
            for field, name in (("estimate", heading), ("low", f"{heading}, low"), ("high", f"{heading}, high")):
                columns.append(pd.Series([getattr(cell, field, math.nan) for cell in cells], name=name))
        else:
            columns.append(pd.Series(list(map(_plain, cells)), name=heading or "observer"))
    return pd.concat(columns, axis=1)


def _plain(cell: object) -> object:
    if isinstance(cell, ShownNumber):
        return cell.number
    return None if cell == BLANK else cell
