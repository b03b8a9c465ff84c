"""The header that pandas writes for columns with several levels: a row for each level, and then the index's names.

reader      R1      R2
condition   CT  MR  CT  MR
case
"""

import csv
import io
from dataclasses import replace
from itertools import takewhile

from readerlab.core.delimited import split_cells
from readerlab.core.text import column_key
from readerlab.study.tables.source import TableSource

_MOST_LEVELS = 3
_Row = list[str]


def with_one_header_row(source: TableSource) -> TableSource:
    """The same table, with any such header joined into one row, as in `R1 CT`. Rows keep their numbers."""
    separator = source.header.separator
    lines = source.text.split("\n", _MOST_LEVELS + 1)
    rows = [split_cells(line, separator) for line in lines[: _MOST_LEVELS + 1]]
    for depth in range(2, len(rows)):
        levels = rows[:depth]
        if len(set(map(len, rows[: depth + 1]))) > 1:
            break
        if index_names := _index_names(source, rows[depth]):
            titles, below = [*index_names, *_joined(levels, len(index_names))], lines[depth + 1 :]
        elif {_role(source, row[0]) for row in levels if row} == {"reader", "condition"}:
            titles, below = ["", *_joined(levels, 1)], lines[depth:]  # The index has no name.
        else:
            continue
        header = io.StringIO()
        csv.writer(header, delimiter=separator, lineterminator="").writerow(titles)
        blanks = [""] * (len(lines) - len(below) - 1)
        return replace(source, text="\n".join([*blanks, header.getvalue(), *below]))
    return source


def _role(source: TableSource, cell: str) -> str | None:
    return source.columns.role_of(column_key(cell))


def _index_names(source: TableSource, row: _Row) -> _Row:
    """The first cells of a row that is otherwise blank, if they name the cases."""
    names = list(takewhile(bool, row))
    stand_alone = len(names) < len(row) and not any(row[len(names) :])
    return names if stand_alone and any(_role(source, name) in ("case", "patient") for name in names) else []


def _joined(levels: list[_Row], first: int) -> _Row:
    """Each column's names in one title. In a workbook, a name that spans several columns stands over the first only."""
    titles, previous = [], [""] * len(levels)
    for column in list(zip(*levels, strict=True))[first:]:
        spanned = len(list(takewhile(lambda name: not name, column)))
        previous = [*previous[:spanned], *column[spanned:]]
        titles.append(" ".join(filter(None, previous)))
    return titles
