"""A user's table, whose cells are read as names or numbers, with errors that name the row."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.core.delimited import Header, HeaderTest, find_header, read_delimited, read_rows
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import clean_name, name_key, two_spellings
from readerlab.core.types import Array
from readerlab.core.workbooks import UNCALCULATED, WORKBOOK_SUFFIXES, choose_worksheet, read_worksheets

BLANKS = ("", "na", "n/a", "#n/a", "nan", "none", "null", "-", ".", "[]")
"""How programs and people write that there is no number, as `name_key` spells it."""

# Excel writes TRUE and FALSE in its user's language.
_YES = ("true", "wahr", "vrai", "verdadero", "yes", "y", "t", "correct", "present", "positive", "signal", "abnormal")
_NO = (
    "false",
    "falsch",
    "faux",
    "falso",
    "no",
    "n",
    "f",
    "incorrect",
    "wrong",
    "absent",
    "negative",
    "noise",
    "normal",
)
TRUTH_WORDS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)

# A mark can only group thousands if it is a space or an apostrophe, or if the other mark follows it.
_THOUSANDS = re.compile(r"(?<=\d)(?:[\s'’](?=\d{3}\b)|,(?=\d{3}(?:,\d{3})*\.\d)|\.(?=\d{3}(?:\.\d{3})*,\d))")
# The typeset minus sign, and the full-width characters of East Asian keyboards.
_AS_ASCII = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_FORMULA_ERROR = re.compile(r"#[¡¿]?[A-ZÀ-Þ][A-ZÀ-Þ/0]*[!?]|#GETTING_DATA")
"""Such as #REF! or, from a German Excel, #BEZUG!. #N/A is not among them, since it also says that there is no value."""
_FORMULA_FAILED = "which a spreadsheet writes where a formula fails. Correct the formula, or type the value."
_NOT_CALCULATED = (
    "is a formula that has not been calculated, as when a program writes a workbook. "
    "Open the workbook in a spreadsheet and save it, or type the value."
)
_FORMULA_START = r"[=+\-@\t\r]"


def is_blank(cell: str) -> bool:
    """Whether a cell says that there is no value, as `NA`, `n.a.` and a dash do."""
    return name_key(cell) in BLANKS


class NotANumber(InputError):
    """A column that was read as numbers holds other text, which may yet have a meaning as words."""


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

    def column(self, name: str) -> pd.Series:
        """A column's cells as they are."""
        if name not in self.frame:
            raise InputError(f"{self.source} lacks a column: {unknown('column', name, self.headers)}")
        return self.frame[name]

    def with_columns(self, headers: Mapping[str, str]) -> Sheet:
        """Only some of the columns, under new names. `headers` maps each new name to the present one."""
        columns = {name: self.column(header) for name, header in headers.items()}
        return Sheet(self.source, pd.DataFrame(columns, self.frame.index, copy=False), self.separator)

    def with_rows(self, rows: Array) -> Sheet:
        """Only the marked rows."""
        return Sheet(self.source, self.frame[rows], self.separator)

    def refuse(self, rows: Array, cause: str, column: str | None = None, error: type[InputError] = InputError) -> None:
        """Raise for the first marked row, if any. With `column`, the message quotes that cell before the cause."""
        if rows.any():
            first = int(np.argmax(rows))
            value = f"{column} is '{self.frame[column].iloc[first]}', " if column else ""
            raise error(f"{self.source}, row {self.frame.index[first]}: {value}{cause}")

    def text(self, name: str) -> pd.Categorical:
        """A column's text, trimmed but otherwise exact, as a path must be. Blank cells are missing."""
        text = self.unchecked_text(name)
        if not pd.api.types.is_numeric_dtype(self.frame[name]):
            self._refuse_formula_errors(name, np.asarray(text.categories).tolist())
        return text

    def unchecked_text(self, name: str) -> pd.Categorical:
        """The same for a column that no result rests on, in which a formula may have failed."""
        codes, cells = pd.factorize(self.column(name))
        if pd.api.types.is_float_dtype(cells) and (cells % 1 == 0).all():
            cells = cells.astype("int64")
        if pd.api.types.is_numeric_dtype(cells):
            return pd.Categorical.from_codes(codes, cells.astype(str), validate=False)
        distinct = np.asarray(cells, object)
        if pd.api.types.infer_dtype(distinct) == "string" and "" not in distinct and _are_plain(distinct.tolist()):
            return pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=str), validate=False)
        return _merged(codes, [_without_guard(str(cell).strip()) for cell in distinct])

    def _refuse_formula_errors(self, name: str, texts: list[str]) -> None:
        """`texts` are the column's different cells."""
        if errors := set(_FORMULA_ERROR.findall("\n".join(texts))):
            cells = self.frame[name].astype(str).str.strip()
            self.refuse((cells == UNCALCULATED).to_numpy(), f"{name} {_NOT_CALCULATED}")
            self.refuse(cells.isin(errors).to_numpy(), _FORMULA_FAILED, name)

    def names(self, name: str) -> pd.Categorical:
        """A column of names, none of them blank. Those that look alike are one, and near misses are refused."""
        names = self.text(name)
        spellings = np.asarray(names.categories).tolist()
        if not _are_plain(spellings):
            names = _merged(names.codes, [clean_name(spelling) for spelling in spellings])
            spellings = names.categories.tolist()
        self.refuse(names.isna(), f"{name} is blank. Fill it in, or remove the row.")
        if "#N/A" in spellings:
            self.refuse(np.asarray(names == "#N/A"), _FORMULA_FAILED, name)
        if clash := two_spellings(spellings):
            first, second = clash
            self.refuse(np.asarray(names == second), f"but elsewhere '{first}'. Spell one {name} one way.", name)
        return names

    def numbers(self, name: str, words: Mapping[str, float] | None = None) -> Array:
        """A column of finite numbers, with NaN for blanks. `words` may stand for numbers."""
        column = self.column(name)
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float, na_value=np.nan)
        else:
            values = self._parse_numbers(name, words or {})
        self.refuse(np.isinf(values), "which is not finite.", name)
        return values

    def filled(self, name: str, words: Mapping[str, float] | None = None) -> Array:
        """A column of numbers with no blanks."""
        values = self.numbers(name, words)
        self.refuse(np.isnan(values), f"{name} is blank.")
        return values

    def _parse_numbers(self, name: str, words: Mapping[str, float]) -> Array:
        # Each different cell is parsed once. An empty cell has the code -1, and so takes the value appended last.
        codes, distinct = pd.factorize(self.frame[name])
        self._refuse_formula_errors(name, distinct.astype(str).tolist())
        cells = pd.Series(distinct.astype(str)).str.translate(_AS_ASCII).str.strip().str.lower()
        cells = cells.str.replace(r"^\[([^,]+)\]$", r"\1", regex=True)  # PsychoPy's list of one value.
        cells = cells.str.replace(_THOUSANDS, "", regex=True)
        if self._commas_are_ambiguous(cells):
            cause = "and the commas in this column could mark decimals or thousands. Use decimal points only."
            self.refuse(np.append(cells.str.contains(","), False)[codes], cause, name)
        parsed = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").fillna(cells.str.rstrip(".").map(words))
        remedy = "Write it as 1 or 0, or as yes or no." if "yes" in words else "Write it as one."
        unreadable = np.array(parsed.isna())
        unreadable[unreadable] = [not is_blank(cell) for cell in cells[unreadable]]
        self.refuse(np.append(unreadable, False)[codes], f"which is not a number. {remedy}", name, NotANumber)
        return np.append(parsed.to_numpy(float, na_value=np.nan), np.nan)[codes]

    def _commas_are_ambiguous(self, cells: pd.Series) -> bool:
        with_commas = cells[cells.str.contains(",")]
        if with_commas.empty:
            return False
        if cells.str.contains(r"\d\.\d").any():
            return True
        # Spreadsheets separate by semicolons only where the comma marks decimals.
        return self.separator != ";" and with_commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()


def _are_plain(texts: list[str]) -> bool:
    """Whether no text needs trimming or cleaning. Asking this of all at once halves the time for a million names."""
    joined = "".join(texts)
    return joined.isascii() and joined.isprintable() and " " not in joined and "'" not in joined


def _merged(codes: Array, texts: list[str]) -> pd.Categorical:
    """Categories from codes into some texts, where equal texts become one and an empty one is missing."""
    new_codes, distinct = pd.factorize(np.array([text or None for text in texts], object))
    return pd.Categorical.from_codes(np.append(new_codes, -1)[codes], pd.Index(distinct, dtype=str), validate=False)


def _without_guard(cell: str) -> str:
    """Undo what `csv_text` does to a name that looks like a formula."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA_START, cell[1:]) else cell


def read_sheet(
    path: Path, expected: Collection[str] | HeaderTest, text_columns: Collection[str] | HeaderTest = ()
) -> Sheet:
    """Read delimited text or a workbook. Headers are spelled as `column_key` gives them.

    The header is the row with the most `expected` names, and `text_columns` are never taken for numbers. Each of the
    two is some headers, or a test that picks them out.
    """
    is_expected = expected if callable(expected) else expected.__contains__
    holds_text = text_columns if callable(text_columns) else text_columns.__contains__
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        text = choose_worksheet(path, read_worksheets(path), is_expected)
    else:
        text = read_delimited(path)
    return parse_sheet(str(path), text, is_expected, holds_text)


def parse_sheet(
    source: str, text: str, expected: HeaderTest, holds_text: HeaderTest, header: Header | None = None
) -> Sheet:
    """The table in some delimited text. `source` names it in errors. Give its `header` if that is known."""
    if "\0" in text:
        raise InputError(f"{source} is not a text table. Save it as CSV or as an Excel workbook.")
    header = header or find_header(text, expected)
    return Sheet(source, read_rows(source, text, header, expected, holds_text), header.separator)


def csv_text(frame: pd.DataFrame, header: bool = True) -> str:
    """CSV in which no name can become a spreadsheet formula. `Sheet.text` takes the guard off again."""
    guarded = frame.copy(deep=False)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        cells = frame[name]
        # Looking first is far quicker than replacing, and a reader waits for this after every answer.
        if any(re.match(_FORMULA_START, cell) for cell in set(map(str, cells.tolist()))):
            guarded[name] = cells.astype("string").str.replace(f"^({_FORMULA_START})", r"'\1", regex=True)
    return guarded.to_csv(index=False, header=header, lineterminator="\n")
