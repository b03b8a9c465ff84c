"""A table as lines of text, with its numbers lined up at their decimal points."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Sequence

import pandas as pd

from readerlab.report.wording import BLANK, ShownEstimate

_GAP = "   "
_NARROWEST_HEADING = 18


def table_lines(table: pd.DataFrame, indent: str = "") -> list[str]:
    """The headings, wrapped to their columns, and then the rows. A blank is a dash."""
    columns = [_column_texts(table.iloc[:, number].to_list()) for number in range(table.shape[1])]
    headings = []
    for heading, texts in zip(table.columns, columns, strict=True):
        headings.append(textwrap.wrap(str(heading), max(_NARROWEST_HEADING, *map(len, texts))))
    depth = max(map(len, headings), default=0)
    columns = [
        [""] * (depth - len(heading)) + heading + texts for heading, texts in zip(headings, columns, strict=True)
    ]
    widths = [max(map(len, column), default=0) for column in columns]
    return [(indent + _GAP.join(map(str.ljust, row, widths))).rstrip() for row in zip(*columns, strict=True)]


def grouped_lines(table: pd.DataFrame, indent: str, width: int) -> list[str]:
    """Each run of one label in the first column is named once: on a line of its own, if that saves a wide table."""
    table = _long_labels_wrapped(table, width // 2)
    runs = [(label, len(list(run))) for label, run in itertools.groupby(table.iloc[:, 0])]
    named_once = table.copy()
    named_once.iloc[:, 0] = [text for label, length in runs for text in [label, *[""] * (length - 1)]]
    lines = table_lines(named_once, indent)
    if max(map(len, lines)) <= width or len(runs) == len(table):
        return lines
    lines = table_lines(table.iloc[:, 1:], indent * 2)
    grouped, rows = lines[: -len(table)], iter(lines[-len(table) :])
    for label, length in runs:
        grouped += [f"{indent}{label}", *itertools.islice(rows, length)]
    return grouped


def _long_labels_wrapped(table: pd.DataFrame, width: int) -> pd.DataFrame:
    """A long label in the second column, such as a comparison of two long names, goes on in rows of its own."""
    wrapper = textwrap.TextWrapper(width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    rows = []
    for group, label, *cells in table.itertuples(index=False):
        first, *rest = wrapper.wrap(label) if isinstance(label, str) and len(label) > width else [label]
        rows.append([group, first, *cells])
        rows += [[group, line, *[""] * len(cells)] for line in rest]
    return pd.DataFrame(rows, columns=table.columns, dtype=object)


def _column_texts(cells: Sequence[object]) -> list[str]:
    values = [cell.value.partition(".") for cell in cells if isinstance(cell, ShownEstimate) and cell.is_number]
    whole_width = max((len(whole) for whole, _, _ in values), default=0)
    width = whole_width + max((len(point + decimals) for _, point, decimals in values), default=0)
    texts = []
    for cell in cells:
        if isinstance(cell, ShownEstimate) and cell.is_number:
            whole, point, decimals = cell.value.partition(".")
            value = (whole.rjust(whole_width) + point + decimals).ljust(width)
            texts.append(f"{value} ({cell.interval})" if cell.interval else value)
        else:
            texts.append(BLANK if pd.isna(cell) else str(cell))
    return texts
