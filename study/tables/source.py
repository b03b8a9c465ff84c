"""What a layout's reader is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.core import limits
from readerlab.core.columns import Columns
from readerlab.core.delimited import distinct_names
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet, parse_sheet
from readerlab.core.text import column_key, read_text
from readerlab.core.workbooks import WORKBOOK_SUFFIXES, choose_worksheet, read_worksheets


@dataclass
class TableSource:
    """One file or DataFrame, with the user's choices of columns. Each view of it is read once, when first asked for."""

    given: Path | pd.DataFrame
    columns: Columns

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.given) if isinstance(self.given, Path) else "The table"

    @property
    def suffix(self) -> str:
        """A file's suffix, in lower case."""
        return self.given.suffix.lower() if isinstance(self.given, Path) else ""

    @cached_property
    def worksheets(self) -> dict[str, str]:
        """The text of a workbook's sheets, by name. Anything else has none."""
        return read_worksheets(self.given) if self.suffix in WORKBOOK_SUFFIXES else {}

    @cached_property
    def text(self) -> str:
        """A text file's content, or that of a workbook's one table. A DataFrame has none."""
        if not isinstance(self.given, Path):
            return ""
        if self.suffix in WORKBOOK_SUFFIXES:
            return choose_worksheet(self.given, self.worksheets, self.columns.recognises)
        return read_text(self.given, limits.TABLE_BYTES)

    @cached_property
    def sheet(self) -> Sheet:
        """Its rows under its own headers."""
        if isinstance(self.given, Path):
            return parse_sheet(self.name, self.text, self._marks_header, self.columns.holds_names)
        if self.given.empty:
            raise InputError("The table is empty.")
        keys = [column_key(str(header)) for header in self.given.columns]
        frame = self.given.set_axis(distinct_names(self.name, keys, self.columns.recognises), axis="columns")
        return Sheet(self.name, frame.set_axis(np.arange(len(frame)) + 1))

    def _marks_header(self, name: str) -> bool:
        # A PsychoPy file may have no header that we know but its loop's.
        return self.columns.recognises(name) or name.endswith(".thisindex")


@dataclass
class LongTable:
    """One row for each reading, with each column named for its role. Cells are still as the file has them.

    Attributes
    ----------
    sheet : Sheet
        The columns that fill a role.
    headers : dict of str to str
        The file's own header for each role that it had a column for.
    original : Sheet
        All the user's columns under their own headers, in the same rows.
    notes : list of str
        What the user should know about how it was read.
    harmless : set of str
        The headers whose values the layout accounts for, so that they are no sign of patients or conditions.
    """

    sheet: Sheet
    headers: dict[str, str]
    original: Sheet
    notes: list[str] = field(default_factory=list)
    harmless: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, sheet: Sheet, headers: dict[str, str]) -> LongTable:
        """The long table of a sheet whose rows are readings already. `headers` gives each role's column."""
        return cls(sheet.with_columns(headers), headers, sheet)
