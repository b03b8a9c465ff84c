"""A third table beside marks and lesions, which lists the cases that each reader read, whether marked or not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from readerlab.core.sheets import TRUTH_WORDS
from readerlab.study.tables.layouts import holds_readings
from readerlab.study.tables.source import LongTable, TableSource

_NAMES = ("reader", "condition", "case", "repeat")
_FACTS = {"reader_kind": "reader", "patient": "case"}
"""What such a table may add, and of whom."""


def lists_cases_read(source: TableSource) -> bool:
    """Whether a table names readers and cases, but has no answers and no places."""
    only_names = {"reader", "case"} <= source.roles and source.roles.isdisjoint({"x", "lesion"})
    return only_names and not holds_readings(source)


def as_unrated_rows(source: TableSource, marks: Sequence[LongTable]) -> LongTable:
    """The list as more rows of marks, none with a rating. The marks gain its patients and kinds of reader."""
    headers = source.columns.assign(source.sheet)
    listed = source.sheet.with_columns(headers)
    for fact, whose in _FACTS.items():
        if fact not in listed:
            continue
        facts = dict(zip(listed.names(whose), listed.names(fact), strict=True))
        for table in marks:
            if fact not in table.sheet:
                table.fill(fact, [facts.get(name) for name in table.sheet.names(whose)])
    kept = {role: header for role, header in headers.items() if role in (*_NAMES, *_FACTS) and role in marks[0].sheet}
    # Any other column that both have may be a factor.
    shared = [header for header in source.sheet.headers if header in marks[0].original or header in kept.values()]
    table = LongTable.of(source.sheet.with_columns(dict(zip(shared, shared, strict=True))), kept)
    table.fill("score", np.nan)
    return table


def add_cases_without_lesions(source: TableSource, truth: LongTable) -> None:
    """Where the table of truth lists only lesions, take the other cases from the list's own `truth`."""
    listed = source.sheet.with_columns(source.columns.assign(source.sheet))
    keys = [name for name in ("condition", "case") if name in truth.sheet]
    if not all(name in listed for name in (*keys, "truth")):
        return
    has_none = listed.filled("truth", TRUTH_WORDS) == 0
    names = [name for name in (*keys, "truth", "patient") if name in listed and name in truth.sheet]
    cases = listed.frame.loc[has_none, names].drop_duplicates(keys)
    known = set(map(tuple, truth.sheet.frame[keys].astype(str).to_numpy()))
    if known.isdisjoint(map(tuple, cases[keys].astype(str).to_numpy())):
        truth.sheet = replace(truth.sheet, frame=_extended(truth.sheet.frame, cases))
        cases = cases.rename(columns=truth.headers)
        truth.original = replace(truth.original, frame=_extended(truth.original.frame, cases))


def _extended(frame: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The new rows are numbered on from the last."""
    return pd.concat([frame, rows.set_axis(frame.index.max() + 1 + np.arange(len(rows)))])
