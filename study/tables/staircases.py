"""PsychoPy's staircases: in a Builder file, or as a staircase saves itself in a workbook or as text.

Each trial has an `intensity`, which is its level, and a `response` of 1 or 0. No trial names its images, so each is a
case of its own.
"""

import re

import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import listed
from readerlab.study.tables.builder import users_columns
from readerlab.study.tables.source import LongTable, TableSource, numbered

_SAVED_HEADERS = {"level": "all_intensities", "correct": "all_responses"}
_SAVED_LINE = re.compile(r"^(intensities|responses)=(.*)$", re.MULTILINE)


def _staircase_loops(source: TableSource) -> list[str]:
    names = source.header.names
    loops = [name.removesuffix(".intensity") for name in names if name.endswith(".intensity")]
    return [loop for loop in loops if f"{loop}.response" in names]


def _other_loops(source: TableSource) -> list[str]:
    """The loops that are no staircases."""
    loops = [name.removesuffix(".thisindex") for name in source.header.names if name.endswith(".thisindex")]
    return [loop for loop in loops if loop not in _staircase_loops(source)]


def is_builder_staircase(source: TableSource) -> bool:
    """Whether a Builder file has a staircase, unless the user has picked another loop's trials."""
    picked = [source.columns.mapped.get(role, "") for role in ("case", "correct", "response", "score")]
    picks_another = any(header.partition(".")[0] in _other_loops(source) for header in picked)
    return bool(_staircase_loops(source)) and not picks_another


def read_builder_staircase(source: TableSource) -> LongTable:
    """One staircase loop's trials. Interleaved staircases are conditions, by their labels."""
    columns, loops = source.columns, _staircase_loops(source)
    picked = [loop for loop in loops if columns.mapped.get("level") == f"{loop}.intensity"]
    if len(picked or loops) > 1:
        raise InputError(
            f"{source.name} has several staircases ({listed(loops)}), and one may be practice. "
            f"Pick one, as in {columns.spell('level', f'{loops[-1]}.intensity')}."
        )
    loop = (picked or loops)[0]
    own = {"level": f"{loop}.intensity", "correct": f"{loop}.response"}
    sheet = source.sheet.with_rows(source.sheet.frame[own["correct"]].notna())
    if sheet.frame.empty:
        raise InputError(f"{source.name} has no trials. If the run was abandoned, leave the file out.")
    users = users_columns(sheet)
    kept = {header: header for header in (*users, *columns.mapped.values(), *columns.factors)}
    named = columns.assign(sheet.with_columns(kept))
    headers = own | {role: header for role, header in named.items() if role in ("reader", "condition", *columns.mapped)}
    notes = []
    label = f"{loop}.label"
    if "condition" not in headers and label in sheet and label not in columns.ignored:
        headers["condition"] = label
        notes.append(f"Each staircase's label is a condition. To pool them, add {columns.spell(label, 'ignore')}.")
    table = _staircase(source, sheet.with_columns(kept | {header: header for header in headers.values()}), headers)
    table.notes += notes
    table.harmless = set(users)
    if other_loops := _other_loops(source):
        option = columns.spell("case", f"{other_loops[-1]}.thisindex")
        table.notes.append(f"Only the staircase '{loop}' is scored. For another loop's trials, add {option}.")
    return table


def is_saved_staircase(source: TableSource) -> bool:
    """Whether a staircase wrote this with `saveAsExcel` or `saveAsText`."""
    return _SAVED_HEADERS["level"] in source.header.names or "reversalIntensities=" in source.text[:1000]


def read_saved_staircase(source: TableSource) -> LongTable:
    """The trials of the staircase. A workbook has a sheet for each staircase, which is then a condition."""
    if _SAVED_HEADERS["level"] not in source.header.names:
        source = source.holding(_rows_of_text(source))
    sheet = source.sheet.with_columns({header: header for header in _SAVED_HEADERS.values()})
    table = _staircase(source, sheet.with_rows(sheet.frame[_SAVED_HEADERS["correct"]].notna()), dict(_SAVED_HEADERS))
    if source.origin.sheet:
        table.fill("reader", source.origin.file.rpartition("/")[2])
        table.fill("condition", source.origin.sheet)
    return table


def _rows_of_text(source: TableSource) -> pd.DataFrame:
    lines = _SAVED_LINE.findall(source.text)
    values = {name: re.findall(r"[^\s,\[\]]+", re.sub(r"np\.\w+|[()]", "", cells)) for name, cells in lines}
    levels, responses = values.get("intensities", []), values.get("responses", [])
    # A staircase that was stopped has a last intensity with no response.
    if len(lines) != 2 or len(levels) - len(responses) not in (0, 1):
        raise InputError(f"{source.name} needs one line of intensities, and one with a response to each.")
    return numbered(pd.DataFrame(zip(levels, responses, strict=False), columns=list(_SAVED_HEADERS.values())))


def _staircase(source: TableSource, sheet: Sheet, headers: dict[str, str]) -> LongTable:
    table = LongTable.of(sheet, headers)
    table.staircase = True
    places = [f"{source.name}, row {row}" for row in sheet.frame.index]
    if "case" not in headers:
        table.fill("case", places)
    elif "repeat" not in headers:
        table.fill("repeat", places)
    return table
