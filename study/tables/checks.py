"""Checks that need every file's rows together: names, contradictions and duplicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from readerlab.analysis.table import NAMES, combined_codes
from readerlab.core.columns import Columns, determines, names_a_person
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import two_spellings
from readerlab.core.types import Array
from readerlab.study.tables.roles import RATINGS, TableShape, shape_of
from readerlab.study.tables.standard import StandardTable


@dataclass
class JoinedTable:
    """Several files' rows in one frame. `origin` gives each row's place in `parts`."""

    frame: pd.DataFrame
    parts: list[StandardTable]
    origin: Array

    @property
    def shape(self) -> TableShape:
        """What each row is."""
        return shape_of(self.frame.columns)

    @cached_property
    def spare(self) -> pd.DataFrame:
        """The unused columns that may hold patients or conditions, with rows numbered from 0."""
        return pd.concat([part.spare for part in self.parts], ignore_index=True)

    def spare_sheet(self, headers: list[str]) -> Sheet:
        """Some of the spare columns, in which a blank cell is a value like any other."""
        cells = self.spare[headers].set_axis(self.frame.index)
        return Sheet(
            self.parts[0].source, cells.astype(object).fillna("blank") if cells.isna().any(axis=None) else cells
        )

    def place(self, row: int) -> str:
        """A row's file, and its number there."""
        return f"{self.parts[self.origin[row]].source}, row {self.frame.index[row]}"


def join(parts: list[StandardTable]) -> JoinedTable:
    """Put files together, provided that they hold the same kind of table and spell names alike."""
    origin = np.repeat(np.arange(len(parts)), [len(part.frame) for part in parts])
    if len(parts) == 1:
        return JoinedTable(parts[0].frame, parts, origin)
    shapes = {shape_of(part.frame.columns): part.source for part in parts}
    if len(shapes) > 1:
        holdings = ", and ".join(f"{source} holds {shape.name}" for shape, source in shapes.items())
        raise InputError(f"{holdings}. Score them separately.")
    joined = JoinedTable(pd.concat([part.frame for part in parts]), parts, origin)
    names = dict.fromkeys(name for part in parts for name in part.frame.select_dtypes("category"))
    for name in (*names, "alternatives", "truth"):
        if name in joined.frame and name not in ("response", "answer"):
            _require_in_every_file(parts, name)
    for name in names:
        if all(name in part.frame for part in parts):
            joined.frame[name] = union_categoricals([part.frame[name].array for part in parts])
        if name not in ("response", "answer", "repeat"):
            _check_spelling(joined, name)
    return joined


def _require_in_every_file(parts: list[StandardTable], name: str) -> None:
    for part in parts:
        if name not in part.frame:
            raise InputError(f"{part.source} has no column '{name}', which other files have. Add it there.")


def _check_spelling(table: JoinedTable, name: str) -> None:
    column = table.frame[name]
    if clash := two_spellings(column.cat.categories.tolist()):
        first, second = clash
        first_place = table.place(int(np.argmax(column == first)))
        second_place = table.place(int(np.argmax(column == second)))
        raise InputError(f"{second_place}: {name} is '{second}', but '{first}' in {first_place}. Spell it one way.")


def check_leading_zeros(table: JoinedTable) -> None:
    """Refuse `001` beside `1`, since a spreadsheet drops the zeros of any file that it saves."""
    frame = table.frame
    for name in NAMES:
        if name not in frame or name == "repeat":
            continue
        for first, second in _same_numbers(frame[name].cat.categories):
            is_first, is_second = frame[name] == first, frame[name] == second
            if name == "case":
                # A reader who read both as different cases shows that the zeros are meant.
                readings = combined_codes(frame, ["reader", "condition", "repeat"])
                if np.isin(readings[is_first], readings[is_second]).any():
                    break
            raise InputError(
                f"{table.place(int(np.argmax(is_second)))}: {name} is '{second}', but '{first}' in "
                f"{table.place(int(np.argmax(is_first)))}. A spreadsheet may have dropped the leading zeros. "
                f"Spell one {name} one way, or give different ones names that differ in more than zeros."
            )


def _same_numbers(names: pd.Index) -> Iterator[tuple[str, str]]:
    """The pairs of names that are one whole number with more or fewer leading zeros."""
    spellings = np.asarray(names).tolist()
    if "\n0" not in "\n" + "\n".join(spellings) or len(set(map(len, spellings))) == 1:
        return  # A table may have a million names, and this is several times quicker than the loop.
    seen: dict[str, str] = {}
    for spelling in filter(str.isdecimal, spellings):
        first = seen.setdefault(spelling.lstrip("0"), spelling)
        if first != spelling:
            yield first, spelling


def check_person_is_reader(table: JoinedTable, columns: Columns) -> None:
    """In ratings, subjects who share no case look more like one reader's patients than like readers."""
    frame, header = table.frame, table.parts[0].headers.get("reader", "")
    if table.shape is not RATINGS or "reader" in columns.mapped or not names_a_person(header):
        return
    if frame["reader"].nunique() > 1 and determines(frame["case"], frame["reader"]):
        raise InputError(
            f"{table.parts[0].source}: '{header}' could be the reader or the patient, since no two share a case. If it "
            f"is the reader, add {columns.spell('reader', header)}. If it is the patient, add a column 'reader'."
        )


def check_agreement(table: JoinedTable, columns: Columns) -> None:
    """Refuse rows that contradict or duplicate earlier ones."""
    frame = table.frame
    if "truth" in frame:
        truth = frame["truth"].to_numpy()
        earlier = _first_alike(frame, ["case"])
        _refuse(table, truth != truth[earlier], earlier, "its truth contradicts {}.")
    parameters = [name for name in frame if name.startswith("true_")]
    if parameters or "patient" in frame:
        earlier = _first_alike(frame, ["condition", "case"])
        if "patient" in frame:
            patients = frame["patient"].array.codes
            cause = "its patient contradicts {}. Give the cases of different patients different names."
            _refuse(table, patients != patients[earlier], earlier, cause)
        for name in parameters:
            values = frame[name].to_numpy()
            differs = abs(values - values[earlier]) > 1e-6 * abs(values)
            _refuse(table, differs, earlier, f"its {name} contradicts {{}}.")
    earlier = _first_alike(frame, ["reader", "condition", "case", "repeat"])
    is_duplicate = earlier != np.arange(len(frame))
    if is_duplicate.any():
        _refuse(table, is_duplicate, earlier, "it duplicates {}. " + _remedy_for_duplicates(table, earlier, columns))


def _remedy_for_duplicates(table: JoinedTable, earlier: Array, columns: Columns) -> str:
    """The options to add, for the spare column with the fewest values that tells the duplicates apart."""
    spare = table.spare
    telling = [name for name in spare if not pd.DataFrame({"row": earlier, "cell": spare[name]}).duplicated().any()]
    telling = sorted((name for name in telling if not spare[name].is_unique), key=lambda name: spare[name].nunique())
    if telling:
        name, spell = telling[0], columns.spell
        reader = "" if "reader" in table.parts[0].headers else f"{spell('reader', name)} if it names the readers, or "
        return (
            f"The column '{name}' tells them apart. Add {reader}--factor {name} if it names a condition, "
            f"or {spell('repeat', name)} if the case was only read again."
        )
    remedy = "If the case was read twice, or under two conditions, say so in a 'repeat' or a 'condition' column."
    if {"lesion", "x"} & table.parts[0].headers.keys():
        remedy += " If the rows are free-response marks, also give the file that lists each case's lesions."
    if any(", sheet " in part.source for part in table.parts):
        remedy += " To read only some of a workbook's sheets, name them with --sheet."
    return remedy


def _first_alike(frame: pd.DataFrame, names: Sequence[str]) -> Array:
    """For each row, the first row with the same names. A look-up table is several times quicker than `groupby`."""
    codes = combined_codes(frame, names)
    if codes.max() > 4 * len(codes):
        codes = pd.factorize(codes)[0]
    first = np.empty(codes.max() + 1, np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]  # Backwards, so that the first row is written last.
    return first[codes]


def _refuse(table: JoinedTable, wrong: Array, earlier: Array, cause: str) -> None:
    """Raise for the first wrong row, if any. `cause` has `{}` in place of the earlier row."""
    if not wrong.any():
        return
    row = int(wrong.argmax())
    other = earlier[row]
    other_place = f"row {table.frame.index[other]}"
    if table.origin[other] != table.origin[row]:
        other_place += f" of {table.parts[table.origin[other]].source}"
    refuse_rows(table, wrong, cause.replace("{}", other_place))


def refuse_rows(table: JoinedTable, wrong: Array, cause: str) -> None:
    """Raise for the first wrong row, if any, with its file, reader and case."""
    if wrong.any():
        row = int(wrong.argmax())
        reading = f"reader {table.frame['reader'].iloc[row]}, case {table.frame['case'].iloc[row]}"
        raise InputError(f"{table.place(row)} ({reading}): {cause}")
