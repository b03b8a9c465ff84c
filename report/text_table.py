"""A table as lines of text, with its numbers lined up at their decimal points."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator, Sequence

import pandas as pd

from readerlab.report.wording import BLANK, ShownEstimate

_GAP = "   "
_NARROWEST_HEADING = 18
_NARROWEST_HEADING_IN_GROUPS = 10
_NARROWEST_LABEL = 15


def table_lines(table: pd.DataFrame, indent: str = "", heading_width: int = _NARROWEST_HEADING) -> list[str]:
    """The headings, wrapped to their columns, and then the rows. A blank is a dash."""
    columns = [_column_texts(table.iloc[:, number].to_list()) for number in range(table.shape[1])]
    headings = []
    for heading, texts in zip(table.columns, columns, strict=True):
        width = max([heading_width, *map(len, texts)])
        headings.append(textwrap.wrap(str(heading), width, break_long_words=False))
    depth = max(map(len, headings), default=0)
    columns = [
        [""] * (depth - len(heading)) + heading + texts for heading, texts in zip(headings, columns, strict=True)
    ]
    widths = [max(map(len, column), default=0) for column in columns]
    return [(indent + _GAP.join(map(str.ljust, row, widths))).rstrip() for row in zip(*columns, strict=True)]


def grouped_lines(table: pd.DataFrame, indent: str, width: int) -> list[str]:
    """Each run of one label in the first column is named once, in the first layout that is no wider than `width`."""
    narrowest: list[str] = []
    for lines in _layouts(table, indent, width):
        if max(map(len, lines)) <= width:
            return lines
        narrowest = lines
    return narrowest


def _layouts(table: pd.DataFrame, indent: str, width: int) -> Iterator[list[str]]:
    """The first column beside the others, and then on lines of its own, with ever narrower labels in the second."""
    named_once = _long_labels_wrapped(table, width // 2)
    named_once.iloc[:, 0] = [text for label, length in _runs(named_once) for text in [label, *[""] * (length - 1)]]
    yield table_lines(named_once, indent, _NARROWEST_HEADING_IN_GROUPS)
    for label_width in range(width // 2, _NARROWEST_LABEL - 1, -5):
        yield _under_labels(_long_labels_wrapped(table, label_width), indent)


def _runs(table: pd.DataFrame) -> list[tuple[str, int]]:
    return [(label, len(list(run))) for label, run in itertools.groupby(table.iloc[:, 0])]


def _under_labels(table: pd.DataFrame, indent: str) -> list[str]:
    lines = table_lines(table.iloc[:, 1:], indent * 2, _NARROWEST_HEADING_IN_GROUPS)
    grouped, rows = lines[: -len(table)], iter(lines[-len(table) :])
    for label, length in _runs(table):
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
