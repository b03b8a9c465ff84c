"""The `.lrc` files of OR-DBM MRMC.

A title is followed by a block for each reader: their name, a row for each normal case, `*`, a row for each abnormal
case, and `*`. A row has a score for each condition, and then any remark. Below the first reader's name stand the
conditions in quotation marks, and for each an L or an S, as large or small scores mean disease.
"""

import re

import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import listed
from readerlab.study.tables.source import LongTable, TableSource

_HEAD = re.compile(
    r'^[ \t]*(?P<conditions>(?:"[^"\n]*"[ \t]*)+)\s*\n[ \t]*(?P<directions>(?:(?:large|small|l|s)\b[ \t]*)+)\r?$',
    re.IGNORECASE | re.MULTILINE,
)


def is_lrc(source: TableSource) -> bool:
    """By its suffix, or by its lines of conditions and directions."""
    return source.name.lower().endswith(".lrc") or _HEAD.search(source.text[:2000]) is not None


def read_lrc(source: TableSource) -> LongTable:
    """Every reader's scores. Cases have no names, so they are known by their order."""
    head = _HEAD.search(source.text[:2000])
    above = source.text[: head.start()].strip().splitlines() if head else []
    if head is None or not above:
        raise InputError(
            f"{source.name} doesn't begin as an OR-DBM MRMC file does: with a title, the first reader's name, "
            "the conditions in quotation marks, and a line with an L or an S for each."
        )
    conditions = re.findall(r'"([^"]*)"', head["conditions"])
    directions = head["directions"].upper().split()
    if len(directions) != len(conditions):
        raise InputError(f"{source.name} has {len(conditions)} conditions, but {len(directions)} letters L or S.")
    first_row = source.text.count("\n", 0, head.end()) + 1
    rows = _rows(source.name, source.text[head.end() :], first_row, above[-1].strip(), conditions)
    sheet = Sheet(source.name, rows)
    _require_same_cases(sheet)

    table = LongTable.of(sheet, source.columns.assign(sheet))
    falling = [name for name, direction in zip(conditions, directions, strict=True) if direction.startswith("S")]
    if falling:
        table.fill("score", sheet.numbers("score") * rows["condition"].isin(falling).map({True: -1, False: 1}))
        table.notes.append(f"The file says that small scores mean disease in {listed(falling)}, so those are negated.")
    return table


def _rows(name: str, body: str, first_row: int, first_reader: str, conditions: list[str]) -> pd.DataFrame:
    rows = []
    reader: str | None = first_reader
    truth = count = 0
    for number, line in enumerate(map(str.strip, body.split("\n")), first_row):
        if not line:
            continue
        if line.startswith("#") and reader is None:
            break
        if reader is None:
            reader = line
        elif line.startswith("*"):
            reader, truth, count = (None, 0, 0) if truth else (reader, 1, 0)
        else:
            scores = line.split()[: len(conditions)]
            if len(scores) < len(conditions):
                raise InputError(f"{name}, row {number}: it needs a score for each of {len(conditions)} conditions.")
            count += 1
            case = f"{'abnormal' if truth else 'normal'} {count}"
            for condition, score in zip(conditions, scores, strict=True):
                rows.append((number, reader.strip('"'), condition, case, truth, score))
    if reader is not None or not rows:
        raise InputError(f"{name} ends early. Each reader needs normal cases, a line *, abnormal cases and a line *.")
    return pd.DataFrame(rows, columns=["row", "reader", "condition", "case", "truth", "score"]).set_index("row")


def _require_same_cases(sheet: Sheet) -> None:
    counts = pd.crosstab(sheet.frame["reader"].to_numpy(), sheet.frame["truth"].to_numpy())
    differs = (counts != counts.iloc[0]).any(axis=1)
    if differs.any():
        raise InputError(
            f"{sheet.source}: the readers {counts.index[0]} and {differs.idxmax()} have different numbers of cases. "
            "Cases are known only by their order here, so every reader needs a row for each."
        )
