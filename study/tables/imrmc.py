"""iMRMC's text format: a free header, then rows of reader, case, modality and score, with truth under reader -1."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.analysis.table import averaged_kind
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet, csv_text, parse_sheet
from readerlab.core.text import read_text

_COLUMNS = ["reader", "case", "condition", "score"]
_TRUTH_READERS = ("-1", "truth")
_PLACEHOLDERS = 5


def read_imrmc(path: Path) -> Sheet:
    text = read_text(path, limits.TABLE_BYTES)
    marker = re.search(r"^\W*BEGIN DATA.*$", text, re.IGNORECASE | re.MULTILINE)
    if not marker:
        raise InputError(f"{path} has no line 'BEGIN DATA:'.")
    body = text[marker.end() :]
    separator = next((mark for mark in ";\t" if mark in body[:200]), ",")
    blank_header = "\n" * min(text.count("\n", 0, marker.start()), 90)
    sheet = parse_sheet(str(path), blank_header + separator.join(_COLUMNS) + body, _COLUMNS, _COLUMNS[:3])
    states_truth = np.asarray(sheet.text("reader").isin(_TRUTH_READERS))
    cases, scores = pd.Series(sheet.text("case").astype(object)), pd.Series(sheet.numbers("score"))
    truth = scores[states_truth].groupby(cases[states_truth].to_numpy()).first()
    sheet.refuse(states_truth & (cases.map(truth) != scores).to_numpy(), "this contradicts the case's earlier truth.")
    sheet.refuse(cases.map(truth).isna().to_numpy(), "which has no truth row.", "case")
    sheet.frame = sheet.frame.assign(truth=cases.map(truth).to_numpy())[~states_truth]
    return sheet


def _require_expressible(table: pd.DataFrame) -> None:
    if not {"correct", "score"} & set(table) or ("alternatives" in table and (table["alternatives"] > 2).any()):
        raise InputError("Only ratings, and choices between two images, can be written for iMRMC.")
    cases = table.drop_duplicates(["condition", "case"])
    for name in {"patient", "present_case", "absent_case"} & set(table):
        if cases.duplicated(["condition", name]).any():
            raise InputError(
                f"iMRMC takes cases to be independent, but several here have the same '{name}'. Export csv."
            )


def imrmc_text(table: pd.DataFrame) -> str:
    """A ratings table as it is. Forced choices become positives rated 0 or 1 beside negatives all rated ½.

    That makes iMRMC's AUC the proportion correct. Only the readers in the mean, and their first readings, are written.
    """
    _require_expressible(table)
    if "reader_kind" in table:
        table = table[table["reader_kind"] == averaged_kind(table["reader_kind"])]
    table = table.astype(dict.fromkeys(_COLUMNS[:3], str)).drop_duplicates(_COLUMNS[:3])
    if "correct" in table:
        negatives = pd.DataFrame(
            {"case": [f"placeholder-{n + 1}" for n in range(_PLACEHOLDERS)], "truth": 0, "score": 0.5}
        )
        cells = table[["reader", "condition"]].drop_duplicates()
        table = pd.concat([table.assign(truth=1, score=table["correct"]), cells.merge(negatives, how="cross")])
    for name in _COLUMNS[:3]:
        # iMRMC splits lines at commas and knows no quoting.
        plain = table[name].str.replace(r'[,"]', "_", regex=True)
        if plain.nunique() < table[name].nunique() or (name == "reader" and plain.isin(_TRUTH_READERS).any()):
            raise InputError(f"Rename a {name}: iMRMC's names have no commas, and no reader is '-1' or 'truth'.")
        table[name] = plain
    truth = table.drop_duplicates("case").assign(reader=-1, condition=0, score=lambda rows: rows["truth"].astype(int))
    counts = {
        "NR": table["reader"].nunique(),
        "N0": (truth["truth"] == 0).sum(),
        "N1": (truth["truth"] == 1).sum(),
        "NM": table["condition"].nunique(),
    }
    header = "".join(f"{name}: {count}\n" for name, count in counts.items())
    rows = "".join(csv_text(part[_COLUMNS], header=False) for part in (truth, table))
    return f"Exported by readerlab\n\n{header}\nBEGIN DATA:\n{rows}"
