"""Tables as people save them: any separator, a title above the header, blank rows, decimal commas, or Excel."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import clean_name, read_text
from readerlab.core.types import Array

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
BLANKS = ("", "na", "n/a", "#n/a", "nan", "none", "null", "-", ".", "[]")
_SEPARATORS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN = 100
_THOUSANDS = re.compile(r"(?<=\d)(?:[\s'](?=\d{3}\b)|,(?=\d{3}(?:,\d{3})*\.\d)|\.(?=\d{3}(?:\.\d{3})*,\d))")
_FORMULA_START = r"[=+\-@\t\r]"
_YES = ("true", "yes", "y", "t", "correct", "present", "positive", "signal", "abnormal", "wahr", "vrai", "verdadero")
_NO = (
    "false",
    "no",
    "n",
    "f",
    "incorrect",
    "wrong",
    "absent",
    "negative",
    "noise",
    "normal",
    "falsch",
    "faux",
    "falso",
)
TRUTH_WORDS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)


def column_key(name: str) -> str:
    """A header in lower case, with underscores in place of spaces and punctuation, so that it is easy to type."""
    spelled = clean_name(name).lower().replace("%", " percent ")
    return re.sub(r"[^\w.]+", "_", spelled).strip("_").rstrip(".")


@dataclass
class Sheet:
    """A table whose index is the row number that a spreadsheet shows, for errors to name."""

    source: str
    frame: pd.DataFrame
    separator: str = ""

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    @property
    def headers(self) -> list[str]:
        """The names of the columns that have one."""
        return [name for name in self.frame if not name.startswith("_")]

    def with_columns(self, headers: Mapping[str, str]) -> Sheet:
        """Only some of the columns, under new names. `headers` maps each new name to the present one."""
        columns = {name: self.column(header) for name, header in headers.items()}
        return Sheet(self.source, pd.DataFrame(columns, self.frame.index, copy=False), self.separator)

    def column(self, name: str) -> pd.Series:
        if name not in self.frame:
            raise InputError(f"{self.source} lacks a column: {unknown('column', name, map(str, self.frame.columns))}")
        return self.frame[name]

    def refuse(self, rows: Array, cause: str, column: str | None = None) -> None:
        """Raise for the first marked row, if any."""
        if rows.any():
            first = int(np.argmax(rows))
            value = f"{column} is '{self.frame[column].iloc[first]}', " if column else ""
            raise InputError(f"{self.source}, row {self.frame.index[first]}: {value}{cause}")

    def text(self, name: str) -> pd.Categorical:
        """A column of names. Blank cells are missing."""
        codes, labels = pd.factorize(self.column(name))
        if pd.api.types.is_numeric_dtype(labels):
            whole = pd.api.types.is_float_dtype(labels) and (labels % 1 == 0).all()
            names = (labels.astype("int64") if whole else labels).astype(str)
        else:
            cleaned = pd.Index(np.asarray(labels)).astype(str).str.strip()
            cleaned = cleaned.str.replace(f"^'({_FORMULA_START})", r"\1", regex=True)
            merged, names = pd.factorize(cleaned.where(cleaned != ""))
            codes = np.append(merged, -1)[codes]
        return pd.Categorical.from_codes(codes, names, validate=False)

    def numbers(self, name: str, words: Mapping[str, float] | None = None) -> Array:
        """A column of finite numbers, with NaN for blanks."""
        column = self.column(name)
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float, na_value=np.nan)
        else:
            codes, cells = pd.factorize(column)
            cells = pd.Series(cells.astype(str)).str.strip().str.lower().str.replace("−", "-")
            cells = cells.str.replace(r"^\[([^,]+)\]$", r"\1", regex=True)  # PsychoPy's list of one value.
            # A mark can only group thousands if it is a space, or if the other mark follows it.
            cells = cells.str.replace(_THOUSANDS, "", regex=True)
            self._check_commas(name, cells, codes)
            parsed = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").fillna(cells.map(words or {}))
            self.refuse(np.append(parsed.isna() & ~cells.isin(BLANKS), False)[codes], "which is not a number.", name)
            values = np.append(parsed.to_numpy(float, na_value=np.nan), np.nan)[codes]
        self.refuse(np.isinf(values), "which is not finite.", name)
        return values

    def _check_commas(self, name: str, cells: pd.Series, codes: Array) -> None:
        commas = cells.str.contains(",", regex=False)
        if not commas.any():
            return
        grouped = cells[commas].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all() and self.separator != ";"
        if grouped or cells.str.contains(r"\d\.\d").any():
            cause = "and its comma could mark decimals or thousands. Save the column with decimal points only."
            self.refuse(np.append(commas, False)[codes], cause, name)

    def filled(self, name: str, words: Mapping[str, float] | None = None) -> Array:
        values = self.numbers(name, words)
        self.refuse(np.isnan(values), f"{name} is blank.")
        return values


Headers = Collection[str] | Callable[[str], bool]
"""Some headers, or a test that picks them out."""


def _among(name: str, headers: Headers) -> bool:
    return headers(name) if callable(headers) else name in headers


def read_sheet(path: Path, expected: Headers, text_columns: Headers = ()) -> Sheet:
    """Read a table whose header is the row with the most `expected` names. Column names become lower case."""
    text = _workbook_text(path, expected) if path.suffix.lower() in WORKBOOKS else read_text(path, limits.TABLE_BYTES)
    return parse_sheet(str(path), text, expected, text_columns)


def parse_sheet(source: str, text: str, expected: Headers, text_columns: Headers = ()) -> Sheet:
    if "\0" in text:
        raise InputError(f"{source} is not a text table. Save it as CSV or as an Excel workbook.")
    _, line, separator, header = _find_header(text, expected)
    if not any(header):
        raise InputError(f"{source} is empty.")
    if len(header) > limits.TABLE_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns, past the limit of {limits.TABLE_COLUMNS:,}.")
    for name in {name for name in header if _among(name, expected) and header.count(name) > 1}:
        raise InputError(f"{source} has two columns named '{name}'.")
    # One more column than the header has catches rows that are too long.
    names = [name if name and name not in header[:at] else f"_ {at}" for at, name in enumerate([*header, ""])]
    *above, body = text.split("\n", line + 1)
    kinds: dict[Any, Any] = {name: object for name in names if _among(name, text_columns)}
    try:
        frame = pd.read_csv(
            io.BytesIO((separator * len(header) + "\n" + body * (len(above) > line)).encode()),
            sep=separator,
            names=names,
            dtype=kinds,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        found = re.search(r"(line|row) (\d+)", str(error))
        place = f", row {int(found[2]) + line + (found[1] == 'row')}" if found else ""
        raise InputError(f"{source}{place}: more cells than the header has, or a quotation mark left open.") from None
    frame.index = frame.index + line + 1
    sheet = Sheet(source, frame, separator)
    sheet.refuse(
        frame.pop(names[-1]).notna().to_numpy(), "more cells than the header has. Is a decimal comma unquoted?"
    )
    sheet.frame = _without_padding(frame, [name for name in names[:-1] if _among(name, expected)])
    if sheet.frame.empty:
        raise InputError(f"{source} has no rows below its header.")
    return sheet


def _without_padding(frame: pd.DataFrame, known: list[str]) -> pd.DataFrame:
    """Drop blank rows, and the header where it recurs in files that were joined."""
    numeric = set(frame.select_dtypes("number"))
    blank = np.arange(len(frame))
    for name in sorted(frame, key=lambda name: name not in numeric):  # Numbers are the quickest to rule rows out.
        cells = frame[name].iloc[blank] if len(blank) < len(frame) else frame[name]
        blank = blank[cells.isna() if name in numeric else cells.isna() | (cells.astype(str).str.strip() == "")]
    repeated = np.arange(len(frame) if known and not numeric & set(known) else 0)
    for name in known:
        repeated = repeated[frame[name].iloc[repeated].astype(str).map(column_key, na_action="ignore") == name]
    return frame.drop(frame.index[np.union1d(blank, repeated)]) if len(blank) or len(repeated) else frame


def _find_header(text: str, expected: Headers) -> tuple[int, int, str, list[str]]:
    """How many expected names the best header has, its line, its separator and its names."""
    best: tuple[tuple[int, ...], int, str, list[str]] = ((-1,), 0, ",", [])
    lines = text[: 2**20].split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    for (number, line), separator in itertools.product(enumerate(lines), _SEPARATORS):
        try:
            cells = next(csv.reader([line.strip("\r")], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            continue
        names = [column_key(cell) for cell in cells]
        matches = sum(_among(name, expected) for name in set(names))
        # Words of a title, split at spaces, must not pass for a header.
        rank = (matches * (separator != " " or 2 * matches > len(names)), separator != " ", sum(map(bool, names)))
        if rank > best[0]:
            best = rank, number, separator, names
    return best[0][0], *best[1:]


def _workbook_text(path: Path, expected: Headers) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    limits.require_file(path, limits.TABLE_BYTES // 10)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} can't be read as a workbook: {error}") from None
    texts = {}
    for name, rows in sheets.items():
        out = io.StringIO()
        cells = ([int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows)
        csv.writer(out, delimiter="\t", lineterminator="\n").writerows(cells)
        texts[name] = out.getvalue()
    matches = {name: _find_header(text, expected)[0] for name, text in texts.items() if text.strip()}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(best)} all look like the table. Keep one, or save each as CSV."
        )
    return texts[best[0]] if best else ""


def csv_text(frame: pd.DataFrame, header: bool = True) -> str:
    """CSV in which no name can become a spreadsheet formula. `Sheet.text` takes the guard off again."""
    guarded = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        cells = frame[name].astype("string")
        guarded[name] = cells.str.replace(f"^({_FORMULA_START})", r"'\1", regex=True)
    return guarded.to_csv(index=False, header=header, lineterminator="\n")
