"""jsPsych's data, as CSV or JSON. It has a row for every screen, and only some of those are trials."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.sheets import BLANKS, TRUTH_WORDS, Sheet
from readerlab.core.text import counted, listed
from readerlab.study.tables.source import LongTable, TableSource, numbered

_OWN_HEADERS = {"trial_type", "trial_index"}
_BOOKKEEPING = (*_OWN_HEADERS, "time_elapsed", "internal_node_id", "plugin_version")
_USUAL_HEADERS = {
    "case": ("stimulus",),
    "response": ("key_press", "button_pressed"),
    "answer": ("correct_response", "correct_key", "correct_answer"),
    "reader": ("prolific_pid", "worker_id", "workerid"),
}
_NO_VALUE = {*BLANKS, "undefined"} - {"-", "."}
"""jsPsych names a key by its character, so a hyphen or a full stop is a response."""


def is_jspsych_file(source: TableSource) -> bool:
    """By the two columns that jsPsych gives every row."""
    return _is_json(source) or _OWN_HEADERS.issubset(source.header.names)


def read_jspsych_file(source: TableSource) -> LongTable:
    """The rows that were scored, or that have a truth and a rating, without any practice."""
    if _is_json(source):
        source = source.holding(_rows_of_json(source))
    sheet, columns = source.sheet, source.columns
    headers = columns.assign(sheet)
    for role, usual in _USUAL_HEADERS.items():
        found = [header for header in usual if header in sheet and header not in columns.ignored]
        if found and role not in headers:
            headers[role] = found[0]
    # Cells are trimmed, which would leave nothing of the space bar.
    space_bar = {headers[role]: {" ": "space"} for role in ("response", "answer") if role in headers}
    sheet = replace(sheet, frame=sheet.frame.replace(space_bar))
    if "truth" in headers and "response" in headers and not headers.keys() & {"score", "correct", "answer"}:
        headers["score"] = headers.pop("response")
    marker = next((headers[role] for role in ("correct", "answer", "truth", "score") if role in headers), None)
    if marker is None:
        raise InputError(
            f"{source.name} is a jsPsych file in which nothing says who was right. Its columns are: "
            f"{listed(sheet.headers, 40)}. Name one of true and false with {columns.spell('correct', 'COLUMN')}, or "
            f"the right answer with {columns.spell('answer', 'COLUMN')}. For ratings, add --column score=response."
        )
    if "score" in headers and "truth" not in headers and "case" in headers:
        sheet = sheet.with_rows(~_is_blank(sheet.frame[headers["case"]]))
    trials, notes = _without_practice(sheet.with_rows(~_is_blank(sheet.frame[marker])), set(headers.values()), source)
    if trials.frame.empty:
        raise InputError(f"{source.name} has no trials with a value in '{marker}'. If it was abandoned, leave it out.")
    if headers.get("case") == "stimulus" and len(trials.frame) > 1 and trials.frame["stimulus"].nunique() <= 1:
        raise InputError(
            f"{source.name}: 'stimulus' is the same in every trial. Name the column that tells the images apart with "
            f"{columns.spell('case', 'COLUMN')}."
        )

    used = {*headers.values(), *columns.factors}
    kept = [header for header in trials.headers if header in used or header not in _BOOKKEEPING]
    table = LongTable.of(trials.with_columns({header: header for header in kept}), headers, notes)
    if "correct" in headers and "response" in headers:
        # A trial that timed out is saved as wrong.
        unanswered = _is_blank(trials.frame[headers["response"]])
        if not unanswered.all():
            table.fill("correct", np.where(unanswered, np.nan, table.sheet.numbers("correct", TRUTH_WORDS)))
    if "repeat" not in headers and "trial_index" in trials:
        table.fill("repeat", trials.frame["trial_index"])
    return table


def _is_json(source: TableSource) -> bool:
    return source.text[:100].lstrip().startswith(("[", "{")) and '"trial_type"' in source.text[:100_000]


def _rows_of_json(source: TableSource) -> pd.DataFrame:
    try:
        rows = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.name} can't be read as JSON ({error}). Save jsPsych's data as CSV.") from None
    if isinstance(rows, dict):
        rows = rows.get("trials")
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{source.name} is not a list of jsPsych's trials. Save its data as CSV.")
    return numbered(
        pd.DataFrame([{key: str(value) for key, value in row.items() if value is not None} for row in rows])
    )


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() | cells.astype(str).str.strip().str.lower().isin(_NO_VALUE)


def _without_practice(trials: Sheet, used: set[str], source: TableSource) -> tuple[Sheet, list[str]]:
    """Experiments mark practice in a column of their own, as `phase: practice` or as `practice: true`."""
    for header in trials.headers:
        if header in used or header in source.columns.ignored:
            continue
        cells = trials.frame[header].astype(str).str.lower()
        if "practice" in header:
            is_practice = cells.isin(["true", "1", "1.0", "yes"])
        else:
            is_practice = cells.str.fullmatch(r"(\w+[ _-])?(practi[cs]e|training)([ _-]\w+)?")
        if is_practice.any() and not is_practice.all():
            option = source.columns.spell(header, "ignore")
            note = f"{counted(is_practice.sum(), 'trial')} that '{header}' marks as practice are left out."
            return trials.with_rows(~is_practice), [f"{source.name}: {note} To keep them, add {option}."]
    return trials, []
