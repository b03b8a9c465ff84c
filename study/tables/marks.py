"""Free response: a table of marks, with a second table of each case's lesions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from readerlab.analysis.free_response import FreeResponse, shared_keys
from readerlab.analysis.grouping import matching_rows
from readerlab.analysis.table import combined_codes
from readerlab.core.columns import IGNORE, Columns, surely_names_patients
from readerlab.core.errors import InputError
from readerlab.core.sheets import TRUTH_WORDS, Sheet, is_blank
from readerlab.core.text import clean_name, counted
from readerlab.core.types import Array
from readerlab.study.tables.checks import JoinedTable, refuse_rows
from readerlab.study.tables.roles import OF_MARKS, PIXEL_UNITS
from readerlab.study.tables.source import LongTable
from readerlab.study.tables.truth_files import LESION_HEADERS

_PLACE = ("x", "y", "z")
_PARAMETERS = ("radius", "diameter", "sigma", "amplitude")
_LENGTHS = ("z", "radius", "diameter", "sigma")
"""Beside x and y, what decides whether a mark has found a lesion."""
_READING = ("reader", "reader_kind", "condition", "repeat")
_FEWEST_BLANK_ROWS = 3
_MOST_READINGS = 20_000_000


def _find_lesions(table: LongTable, columns: Columns) -> None:
    found = [header for header in LESION_HEADERS if header in table.original and header not in columns.ignored]
    if found and "lesion" not in table.sheet:
        table.headers["lesion"] = found[0]
        table.fill("lesion", table.original.frame[found[0]])


def are_marks(tables: Sequence[LongTable], truth: LongTable | None, columns: Columns) -> bool:
    """Whether readings and truth both name lesions, or both give places."""
    if truth is not None:
        for table in (*tables, truth):
            _find_lesions(table, columns)
        for needed in ({"lesion"}, {"x", "y"}):
            if all(needed <= set(table.sheet.frame) for table in (*tables, truth)):
                _refuse_millimetres([*tables, truth], columns, _LENGTHS if "x" in needed else ())
                return True
        if all("x" in table.sheet or "x_mm" in table.original for table in (*tables, truth)):
            _refuse_millimetres([*tables, truth], columns, ("x", "y"))
    if truth is not None and "truth" not in truth.sheet and "answer" not in truth.sheet:
        raise InputError(
            f"{truth.sheet.source} has no column 'truth'. If it lists lesions, then it and the marks both need a "
            "column 'lesion', or both need 'x' and 'y'."
        )
    for table in tables:
        if table.holds_marks:
            raise InputError(
                f"{table.sheet.source} holds marks. Also give a file with the columns case, x and y, which has a row "
                "for each lesion, and one with x and y blank for each case that has none."
            )
    return False


def _refuse_millimetres(tables: Sequence[LongTable], columns: Columns, lengths: Sequence[str]) -> None:
    """Refuse a length that is given only in mm. Without it, marks would be matched otherwise than the user meant."""
    for table in tables:
        for name in lengths:
            header = f"{name}_mm"
            in_pixels = name in table.sheet or _size_header(table, name)
            if header in table.original and header not in columns.ignored and not in_pixels:
                raise InputError(
                    f"{table.sheet.source}: '{header}' is in mm, but marks and lesions are matched in pixels, and a "
                    f"table doesn't give their size. Convert it to pixels and name it '{name}', or leave it out with "
                    f"{columns.spell(header, IGNORE)}."
                )


def _size_header(table: LongTable, name: str) -> str | None:
    """The header of a parameter such as `radius`, which may state pixels as its unit."""
    return next((header for header in _spellings(name) if header in table.original), None)


def _spellings(name: str) -> list[str]:
    return [name, *(f"{name}_{unit}" for unit in PIXEL_UNITS)]


def free_response(
    joined: JoinedTable, tables: Sequence[LongTable], truth: LongTable, notes: list[str]
) -> tuple[pd.DataFrame, FreeResponse]:
    """A row for each case that a reader read, and the marks and lesions. `joined` has the rows of `tables`."""
    by_name = "lesion" in truth.sheet and all("lesion" in table.sheet for table in _with_ratings(tables))
    # JAFROC numbers a case's lesions from 1, and writes 0 for none.
    zero_is_none = "lesion" not in truth.sheet or not truth.sheet.text("lesion").isna().any()
    cases, lesions = _cases_and_lesions(truth, zero_is_none, by_name)
    rows = joined.frame
    marks = rows[[name for name in ("reader", "condition", "case", "repeat") if name in rows]].assign(
        rating=rows["score"]
    )
    parts = [_details(table, zero_is_none) for table in tables]
    # pandas 2 warns of categories that are all blank, as a reader's lesions are if they found none.
    details = pd.concat([part.astype({"lesion": object}) if "lesion" in part else part for part in parts])
    if "lesion" in details:
        details["lesion"] = details["lesion"].astype("category")
    if not by_name:
        details = details.drop(columns="lesion", errors="ignore")
    if "z" in details and "z" not in lesions:
        if not by_name and details["z"].nunique() > 1:
            raise InputError(f"The marks lie on several slices, so {truth.sheet.source} needs a column 'z', from 0.")
        if details["z"].nunique() <= 1:
            details = details.drop(columns="z")
    marks = marks.assign(**{name: details[name].array for name in details})
    _check_marks(joined, marks, cases, lesions)

    is_mark = marks["rating"].notna().to_numpy()
    readings = rows[[name for name in (*_READING, "case") if name in rows]].drop_duplicates()
    if is_mark.all():
        readings = _all_cases(readings, cases)
        notes.append(f"Each reader is taken to have read every case in {truth.sheet.source}, marked or not.")
    elif len(readings) < len(_all_cases(readings, cases)):
        _require_listed_readings(joined, ~is_mark)
        notes.append("Rows with no rating list the cases with nothing marked, so a case with no row was not read.")
    keys = [name for name in ("condition", "case") if name in cases]
    _, case_rows = matching_rows(*shared_keys(readings, cases, keys))
    readings = readings.assign(**{name: cases[name].to_numpy()[case_rows] for name in cases if name not in keys})
    readings = readings.reset_index(drop=True)
    if "patient" in rows and "patient" not in readings:
        readings["patient"] = readings["case"].astype(str).map(dict(zip(rows["case"], rows["patient"], strict=True)))
    if "patient" in readings:
        readings["patient"] = readings["patient"].fillna("case " + readings["case"].astype(str))
    notes.append(f"Free response, with {counted(is_mark.sum(), 'mark')} and {counted(len(lesions), 'lesion')}.")
    frame = readings.astype({name: "category" for name in ("case", "patient") if name in readings})
    return frame, FreeResponse(marks[is_mark].reset_index(drop=True), lesions.reset_index(drop=True))


def _with_ratings(tables: Sequence[LongTable]) -> list[LongTable]:
    """Those that aren't only a list of the cases read."""
    return [table for table in tables if "score" in table.headers or table.sheet.frame["score"].notna().any()]


def used_headers(tables: Sequence[LongTable]) -> set[str]:
    """The headers of the columns that only marks use."""
    sizes = {header for name in _PARAMETERS for header in _spellings(name)}
    return {header for table in tables for role, header in table.headers.items() if role in OF_MARKS} | sizes


def _names(sheet: Sheet, role: str) -> Array:
    return np.asarray(sheet.names(role), object)


def _details(table: LongTable, zero_is_none: bool) -> pd.DataFrame:
    """Each row's lesion, place and size, as far as the table gives them."""
    sheet = table.sheet
    details = pd.DataFrame({name: sheet.numbers(name) for name in _PLACE if name in sheet}, sheet.frame.index)
    for name in _PARAMETERS:
        if header := _size_header(table, name):
            details[name] = table.original.numbers(header)
    if "lesion" in sheet:
        cells = sheet.text("lesion")
        zeros = ["0"] if zero_is_none else []
        names = [None if is_blank(name) or name in zeros else clean_name(name) for name in cells.categories]
        codes, distinct = pd.factorize(np.array([*names, None], object))
        details["lesion"] = pd.Categorical.from_codes(codes[cells.codes], distinct)
    return details


def _cases_and_lesions(truth: LongTable, zero_is_none: bool, by_name: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each case with its truth and any patient, and each lesion. Unless marks name them, lesions need places."""
    sheet = truth.sheet
    keys = [name for name in ("condition", "case") if name in sheet]
    rows = _details(truth, zero_is_none).assign(**{name: _names(sheet, name) for name in keys}).reset_index(drop=True)
    is_lesion = rows[["lesion"] if "lesion" in rows else ["x", "y"]].notna().any(axis=1).to_numpy()
    if "truth" in sheet:
        has_lesions = sheet.filled("truth", TRUTH_WORDS) == 1
        sheet.refuse(has_lesions & ~is_lesion, "this case has a signal, but the row names no lesion.")
        is_lesion = is_lesion & has_lesions
    if "lesion" not in rows:
        rows["lesion"] = (rows.groupby(keys).cumcount() + 1).astype(str)
    if not by_name:
        places = rows[[name for name in _PLACE if name in rows]]
        sheet.refuse(is_lesion & places.isna().any(axis=1), "this lesion's place is blank.")
    if "weight" in sheet:
        rows["weight"] = sheet.numbers("weight")
        sheet.refuse(is_lesion & (rows["weight"] < 0), "but can't be negative.", "weight")
        has_weights = rows.groupby(keys)["weight"].transform("count") > 0
        sheet.refuse(is_lesion & has_weights & rows["weight"].isna(), "weight is blank, unlike the case's others.")
    sheet.refuse(is_lesion & rows.duplicated([*keys, "lesion"]), "this lesion of this case is listed earlier.")
    rows["truth"] = is_lesion.astype(float)
    has_any = rows.groupby(keys, sort=False)["truth"].transform("max").to_numpy() > 0
    sheet.refuse(has_any & ~is_lesion, "this row says that the case has no lesion, but another lists one.")

    cases = rows[[*keys, "truth"]]
    unused = [header for header in truth.original.headers if header not in truth.headers.values()]
    if patient := truth.headers.get("patient") or next(filter(surely_names_patients, unused), None):
        cases = cases.assign(patient=_names(truth.original, patient))
    return cases.drop_duplicates(keys), rows[is_lesion].drop(columns="truth")


def _is_in(rows: pd.DataFrame, known: pd.DataFrame, names: list[str]) -> Array:
    return np.isin(*shared_keys(rows, known, names))


def _check_marks(joined: JoinedTable, marks: pd.DataFrame, cases: pd.DataFrame, lesions: pd.DataFrame) -> None:
    keys = [name for name in ("condition", "case") if name in cases]
    unlisted = "the file of truth doesn't list this case. A case with no lesion needs a row there, with just its name."
    refuse_rows(joined, ~_is_in(marks, cases, keys), unlisted)
    is_rated = marks["rating"].notna().to_numpy()
    if "lesion" not in marks:
        places = marks[[name for name in _PLACE if name in marks]].notna()
        refuse_rows(joined, is_rated & ~places.all(axis=1).to_numpy(), "this mark's place is blank.")
        refuse_rows(joined, ~is_rated & places["x"].to_numpy(), "this mark's rating is blank.")
        return
    is_true = marks["lesion"].notna().to_numpy()
    refuse_rows(joined, is_true & ~_is_in(marks, lesions, [*keys, "lesion"]), "this case has no such lesion.")
    is_again = marks.duplicated([name for name in marks if name in (*_READING, "case", "lesion")]).to_numpy()
    cause = "this lesion was rated earlier. If that was in another condition, name it with --column condition=COLUMN."
    refuse_rows(joined, is_true & is_again, cause)


def _require_listed_readings(joined: JoinedTable, is_blank: Array) -> None:
    """A rating that was left out by mistake must not turn every case with no mark into one that wasn't read."""
    cells = combined_codes(joined.frame, ["reader", "condition"])
    if is_blank.sum() < _FEWEST_BLANK_ROWS or 2 * len(np.unique(cells[is_blank])) <= len(np.unique(cells)):
        cause = (
            "the rating is blank. Fill it in, or remove the row. To say who read which cases, give every reader a "
            "row with no rating for each case that they read."
        )
        refuse_rows(joined, is_blank, cause)


def _all_cases(readings: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    """Every case, for each reader in each condition in which they marked anything."""
    cells = readings.drop(columns="case").drop_duplicates()
    if "condition" in cases:
        cell_rows, case_rows = matching_rows(*shared_keys(cells, cases, ["condition"]))
    elif len(cells) * len(cases) > _MOST_READINGS:
        raise InputError(f"Every reader and case would make more than the limit of {_MOST_READINGS:,} readings.")
    else:
        cell_rows, case_rows = np.indices((len(cells), len(cases))).reshape(2, -1)
    return cells.iloc[cell_rows].assign(case=pd.Categorical(cases["case"])[case_rows])
