"""A second file or sheet that gives each case's truth, and perhaps its patient, its condition or its lesions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from readerlab.core.columns import Columns, names_a_person
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import clean_name, counted, listed
from readerlab.core.types import Array
from readerlab.study.tables.codes import decode_truth
from readerlab.study.tables.layouts import holds_readings
from readerlab.study.tables.long import CASE_STAND_IN
from readerlab.study.tables.source import LongTable, TableSource

LESION_HEADERS = ("lesion", "lesion_id", "lesionid", "lesion_no", "lesion_number")


def holds_truth(source: TableSource) -> bool:
    """Whether a table says what is in the cases, and has no readers or answers."""
    names = source.header.names
    lists_lesions = any(name in (*LESION_HEADERS, "x_mm") for name in names)
    has_truth = bool(source.roles & {"truth", "answer", "lesion", "x"}) or lists_lesions
    has_readers = "reader" in source.roles and not any(map(names_a_person, names))
    return has_truth and not has_readers and not holds_readings(source)


def own_columns(source: TableSource, elsewhere: Sequence[str]) -> TableSource:
    """The source without the user's choices of columns that it lacks and that another file has."""
    columns = source.columns
    lacking = set(elsewhere) - set(source.header.names)
    if not lacking:
        return source
    roles_elsewhere = {role for role, header in columns.mapped.items() if header in lacking}
    chosen = {ours: theirs for ours, theirs in columns.chosen.items() if columns.role_of(ours) not in roles_elsewhere}
    return replace(source, columns=replace(columns, chosen=chosen))


def read_truth(sources: Sequence[TableSource]) -> LongTable:
    """The rows of all the files of truth, as one table."""
    first, *others = sources
    sheet = first.sheet
    for other in others:
        if other.sheet.headers != sheet.headers:
            raise InputError(f"Both {first.name} and {other.name} give the cases' truth. Give one, or make them alike.")
    if others:
        frame = pd.concat([source.sheet.frame for source in sources])
        sheet = Sheet(" or ".join(source.name for source in sources), frame, sheet.separator)
    headers = first.columns.assign(sheet)
    if "reader" in headers:
        headers.setdefault("patient", headers.pop("reader"))
    if "case" not in headers:
        found = [header for header in sheet.headers if CASE_STAND_IN.fullmatch(header)]
        if not found and "patient" not in headers:
            raise InputError(
                f"{sheet.source} gives the truth, but has no column 'case'. Its columns are: {listed(sheet.headers)}. "
                f"Name yours with {first.columns.spell('case', 'COLUMN')}."
            )
        headers["case"] = found[0] if found else headers["patient"]
    return LongTable.of(sheet, headers)


def add_truth(tables: Sequence[LongTable], truth: LongTable, columns: Columns, positive: Sequence[str]) -> list[str]:
    """Give each reading the columns of its case. `positive` are the codes for a signal. Returns any notes."""
    is_read = np.zeros(len(truth.sheet.frame), bool)
    adds_something = bool(set(columns.factors) & set(truth.original.headers))
    for table in tables:
        if "case" not in table.sheet:
            return []  # The table's own error says more.
        rows, header = _rows_of_cases(table.sheet, truth)
        is_read[rows] = True
        for role in truth.sheet.frame:
            cells = truth.sheet.frame[role].to_numpy()[rows]
            # Readers may have seen coded names, for which the file gives the true case.
            if role not in table.sheet or (role == "case" and header != truth.headers["case"]):
                table.fill(role, cells)
                table.headers[role] = truth.headers[role]
                adds_something = True
            elif role == "truth":
                differs = _text(table.sheet, role) != _text(truth.sheet, role)[rows]
                table.sheet.refuse(differs, f"but {truth.sheet.source} says otherwise.", role)
        for name in truth.original.headers:
            if name not in table.original and name != header:
                table.add_column(name, truth.original.frame[name].to_numpy()[rows])
    if not adds_something:
        raise InputError(
            f"{truth.sheet.source} has no column 'score', and the other files have their own truth. "
            "Leave it out, or if it holds a reader's ratings, name that column as the others do."
        )
    _check_truth(replace(truth, sheet=truth.sheet.with_rows(is_read)), positive)
    cases = _text(truth.sheet, "case")
    unread = len(set(cases) - set(cases[is_read]))
    note = f"The truth is from {truth.sheet.source}."
    if unread:
        note += f" No one read {counted(unread, 'case')} in it."
    return [note]


def _check_truth(truth: LongTable, positive: Sequence[str]) -> None:
    """Done before the readings' copies of it are read, so that an error names the file that must be mended."""
    if "truth" in truth.sheet:
        decode_truth([truth], positive)
        truth.sheet.filled("truth")


def _text(sheet: Sheet, name: str) -> Array:
    """A column as cleaned text, which is empty where a cell is."""
    cells = sheet.text(name)
    return np.array([*map(clean_name, cells.categories.tolist()), ""], object)[cells.codes]


def _rows_of_cases(readings: Sheet, truth: LongTable) -> tuple[Array, str]:
    """The row of `truth` for each reading, and the header under which it lists the readings' cases."""
    cases = readings.names("case")
    header, names, listed_names = _matching_column(cases.categories, truth)
    wanted, keys = pd.DataFrame({"case": names[cases.codes]}), pd.DataFrame({"case": listed_names})
    if "condition" in truth.sheet and "condition" in readings and keys["case"].duplicated().any():
        wanted["condition"], keys["condition"] = _text(readings, "condition"), _text(truth.sheet, "condition")
    is_repeated = keys.duplicated().to_numpy()
    facts = keys.assign(**{f"its {role}": _text(truth.sheet, role) for role in truth.sheet.frame})
    cause = "this case is listed earlier, with other values."
    truth.sheet.refuse(is_repeated & ~facts.duplicated().to_numpy(), cause)
    places = pd.MultiIndex.from_frame(keys[~is_repeated]).get_indexer(pd.MultiIndex.from_frame(wanted))
    examples = listed(pd.unique(listed_names), 3)
    readings.refuse(places < 0, f"which is not in {truth.sheet.source}. Its cases are {examples}.", "case")
    return np.flatnonzero(~is_repeated)[places], header


def _matching_column(cases: pd.Index, truth: LongTable) -> tuple[str, Array, Array]:
    """The column that lists the cases, and both sides' names for them. A file's name may lack its folder."""
    own = truth.headers["case"]
    headers = [own, *(header for header in truth.original.headers if header != own and CASE_STAND_IN.fullmatch(header))]
    names = np.asarray(cases, object)
    for header in headers:
        listed_names = _text(truth.original, header)
        if set(names) <= set(listed_names):
            return header, names, listed_names
    for header in headers:
        listed_names = _text(truth.original, header)
        bare, listed_bare = _bare(names), _bare(listed_names)
        stay_distinct = len(set(bare)) == len(names) and len(set(listed_bare)) == len(set(listed_names))
        if stay_distinct and set(bare) <= set(listed_bare):
            return header, bare, listed_bare
    return own, names, _text(truth.original, own)


def _bare(names: Array) -> Array:
    """File names without their folders and suffixes. The end of a number, as in `1.2`, is no suffix."""
    paths = [PureWindowsPath(name) for name in names]
    return np.array([path.stem if path.suffix[1:2].isalpha() else path.name for path in paths], object)
