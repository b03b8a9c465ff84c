"""One log of ViewDEX, which writes one for each reader, as a table."""

from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from readerlab.core.columns import IGNORE
from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import counted, listed
from readerlab.study.tables.source import LongTable, TableSource
from readerlab.study.tables.viewdex_entries import DEMO, EDIT, Cells, LogEntry, parse_entries

_SIGNS = ("**Logfile started on", "Result(not localized):")
_FEW_ANSWERS = 10


def is_viewdex_text(text: str) -> bool:
    """Whether some text begins as a ViewDEX log does."""
    return any(sign in text[:2000] for sign in _SIGNS)


def is_viewdex_log(source: TableSource) -> bool:
    """By its first lines."""
    return is_viewdex_text(source.text)


def read_viewdex_log(source: TableSource) -> LongTable:
    """Each case's rating, or else its marks. Questions are the columns `question_1` on, and `mark_1` on for marks."""
    notes: list[str] = []
    entries = _final_entries(source.name, parse_entries(source.text), notes)
    cases = _cases(entries)
    marks = [mark for entry in entries for mark in entry.marks]
    of_marks = sorted({name for mark in marks for name in mark if name.startswith("mark_")})
    chosen = source.columns.mapped.get("score", "")
    of_marks = of_marks or [chosen if chosen.startswith("mark_") else "mark_1"]
    uses_marks = chosen.startswith("mark_") or not any(entry.answers for entry in entries)
    if uses_marks:
        # A reader who has only begun may have marked nothing yet.
        unmarked: Cells = dict.fromkeys(["x", "y", *of_marks], np.nan)
        cases = [case | mark for case, entry in zip(cases, entries, strict=True) for mark in entry.marks or [unmarked]]
    elif marks:
        notes.append(f"The marks in the ViewDEX logs are not used. To score them, add --column score={of_marks[0]}.")
    frame = _with_folders(source, pd.DataFrame(cases))
    questions = of_marks if uses_marks else [name for name in frame if name.startswith("question_")]
    if not chosen and len(questions) > 1:
        raise InputError(
            f"{source.name} has answers to {listed(questions)}. Say which question is the rating, "
            f"as in {source.columns.spell('score', questions[0])}."
        )
    if not chosen:
        frame = frame.rename(columns={questions[0]: "score"})
    sheet = Sheet(source.name, frame.set_index("row"))
    table = LongTable.of(sheet, source.columns.assign(sheet), notes)
    table.holds_marks = uses_marks
    return table


def _with_folders(source: TableSource, frame: pd.DataFrame) -> pd.DataFrame:
    """Where images of one name are in several folders, the columns `folder` and `name`, whose meaning must be given.

    They may be the same cases in several conditions, or different cases that were numbered alike.
    """
    parts = frame["case"].str.rpartition("/")
    places = pd.DataFrame({"folder": parts[0], "name": parts[2]})
    if (places.drop_duplicates()["name"].value_counts() > 1).sum() < 2:
        return frame
    columns = source.columns
    named = [part for part in places if part in (*columns.mapped.values(), *columns.ignored, *columns.factors)]
    if not named:
        condition, case = sorted(places, key=lambda part: places[part].nunique())
        raise InputError(
            f"{source.name} has images of the same names in several folders. If the {condition}s "
            f"({listed(places[condition].unique(), 4)}) are conditions, add {columns.spell('condition', condition)} "
            f"and {columns.spell('case', case)}. "
            f"If every image is a case of its own, add {columns.spell('folder', IGNORE)}."
        )
    return frame.assign(**places[named])


def _final_entries(name: str, entries: list[LogEntry], notes: list[str]) -> list[LogEntry]:
    """Each reader's last answers on each case, or the corrections that were made to them. Adds to `notes`."""
    in_earnest = [entry for entry in entries if not entry.user.endswith(DEMO)] or entries
    if len(in_earnest) < len(entries):
        notes.append(f"{name}: the answers given in ViewDEX's demo mode are left out.")
    given = [entry for entry in in_earnest if not entry.user.endswith(EDIT)]
    final = {(entry.user, entry.path): entry for entry in given}
    if not final:
        raise InputError(f"{name} is a ViewDEX log in which no case was answered. Leave it out.")
    replaced = len(given) - len(final)
    if replaced > max(len(final), _FEW_ANSWERS):
        raise InputError(
            f"{name} has {counted(len(given), 'answer')} on only {counted(len(final), 'case')}, so most would be lost "
            "if the last stood for each. If the study was read several times, save each reading as a log of its own. "
            "If these are different images, the log lacks the lines that begin with ImageName."
        )
    if replaced:
        notes.append(f"{name}: a case's last answer stands, which leaves out {counted(replaced, 'earlier answer')}.")

    edits = {(entry.user.removesuffix(EDIT), entry.path): entry for entry in in_earnest if entry.user.endswith(EDIT)}
    if edits:
        # ViewDEX logs every case that the editor passes, whether or not it was changed.
        changed = sum(
            key not in final or (edit.answers, edit.marks) != (final[key].answers, final[key].marks)
            for key, edit in edits.items()
        )
        notes.append(
            f"{name}: corrections made in ViewDEX's edit mode change {counted(changed, 'reading')}. "
            "To score the answers as they were first given, leave the edit log out."
        )
    return list((final | edits).values())


def _cases(entries: list[LogEntry]) -> list[Cells]:
    """A row for each entry, without its marks."""
    cases = []
    for entry, name in zip(entries, _short_names([entry.path for entry in entries]), strict=True):
        case: Cells = {"row": entry.row, "case": name, "patient": entry.patient}
        if entry.user:
            case["reader"] = entry.user.removesuffix(EDIT)
        cases.append(case | entry.answers)
    return cases


def _short_names(paths: list[str]) -> list[str]:
    """The paths without the folders that all share, which differ between reading stations."""
    parts = [PureWindowsPath(path).parts for path in paths]  # It takes either kind of slash.
    while all(len(path) > 1 for path in parts) and len({path[0] for path in parts}) == 1:
        parts = [path[1:] for path in parts]
    return ["/".join(path) for path in parts]
