"""iMRMC's text format: a free header, then rows of reader, case, modality and score, with truth under reader -1."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from readerlab.analysis.table import averaged_kind
from readerlab.core.delimited import Header, read_rows
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet, csv_text
from readerlab.core.types import Array
from readerlab.study.tables.source import LongTable, TableSource

_NAMES = ["reader", "case", "condition"]
_COLUMNS = [*_NAMES, "score"]
_TRUTH_READERS = ("-1", "truth")
_PLACEHOLDERS = 5
_BEGIN_DATA = re.compile(r"^[^\w\n]*BEGIN\s+DATA.*$", re.IGNORECASE | re.MULTILINE)


def is_imrmc(source: TableSource) -> bool:
    """By its suffix, or by the line that ends its header. iMRMC itself also takes such files as `.csv`."""
    return source.name.lower().endswith(".imrmc") or _BEGIN_DATA.search(source.text[:20_000]) is not None


def read_imrmc(source: TableSource) -> LongTable:
    """The readers' rows, each with its case's truth."""
    text = source.text
    marker = _BEGIN_DATA.search(text)
    if marker is None:
        raise InputError(f"{source.name} has no line 'BEGIN DATA:', which must stand above an iMRMC file's rows.")
    first_rows = text[marker.end() : marker.end() + 200]
    separator = next((mark for mark in ";\t" if mark in first_rows), ",")
    header = Header(text.count("\n", 0, marker.start()), separator, _COLUMNS, len(_COLUMNS))
    rows = read_rows(source.name, text, header, _COLUMNS.__contains__, _NAMES.__contains__)
    return _with_truth(Sheet(source.name, rows, separator), source)


def has_truth_rows(source: TableSource) -> bool:
    """Whether a table has iMRMC's rows of truth under an ordinary header, as its R package's data frames do."""
    if "truth" in source.roles or not {"reader", "case", "score"} <= source.roles:
        return False
    return bool(_states_truth(source.sheet.with_columns(source.columns.assign(source.sheet))).any())


def read_truth_rows(source: TableSource) -> LongTable:
    """The readers' rows, each with its case's truth."""
    sheet = source.sheet
    roles = {header: role for role, header in source.columns.assign(sheet).items() if role in _COLUMNS}
    columns = replace(source.columns, chosen={k: v for k, v in source.columns.chosen.items() if k not in _COLUMNS})
    return _with_truth(replace(sheet, frame=sheet.frame.rename(columns=roles)), replace(source, columns=columns))


def _states_truth(sheet: Sheet) -> Array:
    readers = sheet.text("reader")
    return np.asarray(readers.isin([reader for reader in readers.categories if reader.lower() in _TRUTH_READERS]))


def _with_truth(sheet: Sheet, source: TableSource) -> LongTable:
    states_truth = _states_truth(sheet)
    cases = sheet.names("case")
    scores = sheet.numbers("score")
    truth_of_case = np.full(len(cases.categories), np.nan)
    truth_of_case[cases.codes[states_truth][::-1]] = scores[states_truth][::-1]  # Backwards, so that the first stands.
    truth = truth_of_case[cases.codes]
    sheet.refuse(np.isnan(truth), "which has no truth row. Add one, with -1 as its reader.", "case")
    sheet.refuse(states_truth & (truth != scores), "this contradicts the case's earlier truth.")
    sheet.frame = sheet.frame.assign(case=cases, score=scores, truth=truth)[~states_truth]
    if sheet.frame.empty:
        raise InputError(f"{source.name} has the cases' truth, but no reader's scores.")
    return LongTable.of(sheet, source.columns.assign(sheet))


def imrmc_text(table: pd.DataFrame) -> str:
    """A ratings table as it is. Forced choices become positives rated 0 or 1 beside negatives all rated ½.

    That makes iMRMC's AUC the proportion correct. Only the readers in the mean, and their first readings, are written.
    """
    _require_expressible(table)
    if "reader_kind" in table:
        table = table[table["reader_kind"] == averaged_kind(table["reader_kind"])]
    table = table.astype(dict.fromkeys(_NAMES, str)).drop_duplicates(_NAMES)
    if "correct" in table:
        table = _choices_as_ratings(table)
    table = table.assign(**{name: _plain_names(table, name) for name in _NAMES})
    cases = table.drop_duplicates("case")
    truth_rows = cases.assign(reader=-1, condition=0, score=cases["truth"].astype(int))
    header = (
        "Exported by readerlab\n\n"
        f"NR: {table['reader'].nunique()}\n"
        f"N0: {(cases['truth'] == 0).sum()}\n"
        f"N1: {(cases['truth'] == 1).sum()}\n"
        f"NM: {table['condition'].nunique()}\n\n"
        "BEGIN DATA:\n"
    )
    return header + csv_text(truth_rows[_COLUMNS], header=False) + csv_text(table[_COLUMNS], header=False)


def _require_expressible(table: pd.DataFrame) -> None:
    has_readings = "correct" in table or "score" in table
    if not has_readings or ("alternatives" in table and (table["alternatives"] > 2).any()):
        raise InputError("Only ratings, and choices between two images, can be written for iMRMC.")
    cases = table.drop_duplicates(["condition", "case"])
    for name in ("patient", "present_case", "absent_case"):
        if name in table and cases.duplicated(["condition", name]).any():
            raise InputError(
                f"iMRMC takes cases to be independent, but several here have the same '{name}'. Export csv."
            )


def _choices_as_ratings(table: pd.DataFrame) -> pd.DataFrame:
    names = [f"placeholder-{number + 1}" for number in range(_PLACEHOLDERS)]
    placeholders = pd.DataFrame({"case": names, "truth": 0, "score": 0.5})
    negatives = table[["reader", "condition"]].drop_duplicates().merge(placeholders, how="cross")
    return pd.concat([table.assign(truth=1, score=table["correct"]), negatives], ignore_index=True)


def _plain_names(table: pd.DataFrame, name: str) -> pd.Series:
    """iMRMC splits lines at commas and knows no quoting."""
    plain = table[name].str.replace(r'[,"]', "_", regex=True)
    taken_for_truth = name == "reader" and plain.str.lower().isin(_TRUTH_READERS).any()
    if taken_for_truth or plain.nunique() < table[name].nunique():
        raise InputError(f"Rename a {name}: iMRMC's names have no commas, and no reader is '-1' or 'truth'.")
    return plain
