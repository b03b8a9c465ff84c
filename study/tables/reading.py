"""Anyone's table of trials, ratings or counts, checked and brought to one form.

`files` finds the files, `layouts` turns each into a long table, `standard` reads its cells, and `checks` looks at all
the rows together.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from readerlab.analysis.table import Table
from readerlab.core.columns import Columns
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import column_key, listed
from readerlab.core.types import PathLike
from readerlab.study.tables import checks, choices, roles
from readerlab.study.tables.factors import make_conditions
from readerlab.study.tables.files import table_paths
from readerlab.study.tables.layouts import read_layout
from readerlab.study.tables.options import as_list
from readerlab.study.tables.source import TableSource
from readerlab.study.tables.standard import StandardTable, standardise

TableLike: TypeAlias = pd.DataFrame | PathLike | Sequence[PathLike]


def read_table(
    source: TableLike,
    columns: Mapping[str, str] | None = None,
    *,
    factors: str | Sequence[str] | None = None,
    algorithms: str | Sequence[str] | None = None,
) -> Table:
    """Read one table or many. The first of its notes is its summary. `TableOptions` describes the options."""
    chosen = {str(ours): str(theirs) for ours, theirs in (columns or {}).items()}
    alternatives = None
    if chosen.get("alternatives", "").strip().isdecimal():
        alternatives = int(chosen.pop("alternatives"))
    vocabulary = Columns(roles.ROLES, chosen, prefixes=roles.PREFIXES, factors=list(map(column_key, as_list(factors))))

    given = [source] if isinstance(source, pd.DataFrame) else table_paths(source)
    parts = _read_parts(given, vocabulary, alternatives)
    joined = checks.join(parts)
    joined.frame, levels = make_conditions(joined.frame, parts[0].headers.get("condition", "condition"))
    checks.check_leading_zeros(joined)
    checks.check_structure(joined, vocabulary)

    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    unused = list(dict.fromkeys(header for part in parts for header in part.unused))
    table = Table(joined.frame, notes, unused, factors=levels)
    if not table.holds_totals:
        checks.check_agreement(joined)
        _set_aside_unanswered(table)
    if table.holds_choices:
        _settle_choices(table, compared=any(part.compared for part in parts))
    if table.lacks_truth:
        table.notes.append(
            "The table has no truth, so it can't show who was right. Name the column that has it with "
            f"{vocabulary.spell('truth', 'COLUMN')}, or also give a file with the columns case and truth."
        )
    if algorithms:
        table = table.with_algorithms(as_list(algorithms))
    table.notes.insert(0, table.summary)
    return table


def _read_parts(
    given: Sequence[Path | pd.DataFrame], columns: Columns, alternatives: int | None
) -> list[StandardTable]:
    parts = []
    headers: dict[str, None] = {}
    for file_or_frame in given:
        long_table = read_layout(TableSource(file_or_frame, columns))
        if alternatives is not None:
            long_table.headers.pop("alternatives", None)
            long_table.sheet.frame = long_table.sheet.frame.assign(alternatives=alternatives)
        headers |= dict.fromkeys(long_table.original.headers)
        parts.append(standardise(long_table, columns))
    # A misspelt name would leave the real column in use. Builder's dotted columns are never listed.
    misspelt = sorted(header for header in columns.ignored if header not in headers and "." not in header)
    if misspelt:
        raise unknown("column to ignore", misspelt[0], headers)
    return parts


def _set_aside_unanswered(table: Table) -> None:
    frame = table.frame
    answer = next(name for name in ("correct", "score", "chosen_side") if name in frame)
    blank = frame[answer].isna()
    if blank.all():
        raise InputError(f"All {len(frame)} trials are unanswered, so there is nothing to score.")
    if blank.any():
        counts = frame.loc[blank, "reader"].value_counts()
        by_reader = listed((f"{reader}: {count}" for reader, count in counts.items() if count), 20)
        table.notes.append(f"{blank.sum()} of {len(frame)} trials are unanswered, and are not scored ({by_reader}).")
        cells = frame.loc[blank, ["condition", "reader"]].drop_duplicates()
        table.blanks = set(cells.itertuples(index=False, name=None))
        table.frame = frame[~blank]


def _settle_choices(table: Table, compared: bool) -> None:
    """Take what `response` and `answer` show, and then drop them, since analyses use only `correct`."""
    frame = table.frame
    if "correct" in frame:
        table.notes += choices.check_spelling(frame, compared)
    if "alternatives" not in frame:
        alternatives, notes = choices.infer_alternatives(frame, compared)
        if alternatives is not None:
            frame = frame.assign(alternatives=alternatives)
            table.notes += notes
    table.frame = frame.drop(columns=["response", "answer"], errors="ignore")
