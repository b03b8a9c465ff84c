"""What a layout's reader is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from readerlab.core.columns import Columns
from readerlab.core.delimited import Header, distinct_names, find_header
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet, parse_sheet
from readerlab.core.text import column_key

# A PsychoPy or jsPsych file may have no header that we know but its program's own.
_PROGRAMS_HEADERS = (".thisindex", ".intensity", "all_intensities", "trial_index")


@dataclass(frozen=True)
class Origin:
    """Where a table came from. Its reader or its condition may be named only here."""

    file: str = ""
    """The path with forward slashes, and without its suffix. A DataFrame has none."""
    sheet: str = ""
    """Only where several sheets of the file are read."""


@dataclass(eq=False)
class TableSource:
    """One text file, worksheet or data frame, with what the user has said about its columns.

    Attributes
    ----------
    name : str
        What messages call it.
    origin : Origin
        Its file and sheet.
    columns : Columns
        The user's choices of columns.
    text : str
        The content of a file or a worksheet.
    frame : DataFrame or None
        In place of text, cells under their own headers. The index is each row's number, for errors to name.
    score_columns, algorithms : sequence of str
        The options of these names, which a table with a column for each reader needs.
    is_one_readers : bool
        Whether the name of its file or sheet is the reader, so that several columns of scores are conditions.
    """

    name: str
    origin: Origin
    columns: Columns
    text: str = ""
    frame: pd.DataFrame | None = None
    score_columns: Sequence[str] = ()
    algorithms: Sequence[str] = ()
    is_one_readers: bool = False

    def holding(self, frame: pd.DataFrame, name: str | None = None) -> TableSource:
        """The same source, with these cells in place of its own."""
        return replace(self, name=name or self.name, text="", frame=frame)

    @cached_property
    def header(self) -> Header:
        """The row of headers, found without reading the rows below it."""
        if self.frame is None:
            return find_header(self.text, self._marks_header)
        titles = [" ".join(map(str, title)) if isinstance(title, tuple) else str(title) for title in self.frame]
        names = [column_key(title) for title in titles]
        return Header(0, "", names, sum(map(self._marks_header, set(names))), titles)

    @cached_property
    def roles(self) -> set[str]:
        """The roles that its headers name, or that the user has mapped to them."""
        names = [name for name in self.header.names if name and name not in self.columns.ignored]
        named = {self.columns.role_of(name) for name in names if name not in self.columns.mapped.values()}
        mapped = {role for role, header in self.columns.mapped.items() if header in names}
        return {role for role in named | mapped if role}

    @cached_property
    def sheet(self) -> Sheet:
        """Its rows under its own headers."""
        if self.frame is None:
            return parse_sheet(self.name, self.text, self._marks_header, self.columns.holds_names, self.header)
        if self.frame.empty:
            raise InputError(f"{self.name} is empty.")
        names = distinct_names(self.name, self.header.names, self.columns.recognises)
        return Sheet(self.name, self.frame.set_axis(names, axis="columns"))

    def _marks_header(self, name: str) -> bool:
        return self.columns.recognises(name) or name.endswith(_PROGRAMS_HEADERS)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """A data frame whose rows are numbered from 1, as errors name them."""
    return frame.set_axis(np.arange(len(frame)) + 1)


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
    holds_marks : bool
        Whether the layout shows that each row is a free-response mark, and not a case's one rating.
    staircase : bool
        Whether each trial's level followed from the answers before it.
    """

    sheet: Sheet
    headers: dict[str, str]
    original: Sheet
    notes: list[str] = field(default_factory=list)
    harmless: set[str] = field(default_factory=set)
    holds_marks: bool = False
    staircase: bool = False

    @classmethod
    def of(cls, sheet: Sheet, headers: dict[str, str], notes: Sequence[str] = ()) -> LongTable:
        """The long table of a sheet whose rows are readings already. `headers` gives each role's column."""
        return cls(sheet.with_columns(headers), headers, sheet, list(notes))

    def fill(self, role: str, cells: object) -> None:
        """Set a role's column. One text stands for every row."""
        if isinstance(cells, str):
            cells = pd.Categorical.from_codes(np.zeros(len(self.sheet.frame), np.int8), [cells])
        self.sheet.frame = self.sheet.frame.assign(**{role: cells})

    def add_column(self, header: str, cells: object) -> None:
        """Add a column that fills no role, as if the file had had it."""
        self.original = replace(self.original, frame=self.original.frame.assign(**{header: cells}))
