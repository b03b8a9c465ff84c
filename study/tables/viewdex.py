"""The logs of ViewDEX, which writes one for each reader.

Each case ends in a line such as `CaseNo:1; ImageDbPath:im0.dcm; PatID:X0; Result(not localized):1,4|2,3;`, where
`1,4` is the fourth answer to the first question. Any marks come before it, as `Result(localized):(120,80)1,4;`.
"""

import re
from pathlib import PureWindowsPath

import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.sheets import Sheet
from readerlab.core.text import counted, listed
from readerlab.study.tables.source import LongTable, TableSource

Cells = dict[str, object]

_SIGNS = ("**Logfile started on", "Result(not localized):")
_FIELD = re.compile(r"([\w/() ]+):([^;]*)")
_MARK = re.compile(r"\((-?\d+), ?(-?\d+)\)([^;]*)")


def is_viewdex_text(text: str) -> bool:
    """Whether some text begins as a ViewDEX log does."""
    return any(sign in text[:2000] for sign in _SIGNS)


def is_viewdex_log(source: TableSource) -> bool:
    """By its first lines."""
    return is_viewdex_text(source.text)


def read_viewdex_log(source: TableSource) -> LongTable:
    """Each case's rating, or else its marks. Questions are the columns `question_1` on, and `mark_1` on for marks."""
    cases, marks, answered_again = _parse(source.text)
    if not cases:
        raise InputError(f"{source.name} is a ViewDEX log in which no case was answered. Leave it out.")
    frame = pd.DataFrame(cases.values())
    notes = []
    if answered_again:
        again = counted(answered_again, "case")
        notes.append(f"{source.name}: the last answer stands for {again} that were answered again.")
    frame["case"] = _short_names(frame["case"].tolist())
    patients = frame.pop("patient")
    # Anonymised images often have one ID for all, or none.
    if 1 < patients.nunique() < len(frame) and (patients != "").all():
        frame["patient"] = patients

    chosen = source.columns.mapped.get("score", "")
    uses_marks = any(marks.values()) and (chosen.startswith("mark_") or not _starting_with("question_", frame))
    if uses_marks:
        rows = [
            case | mark
            for key, case in zip(cases, frame.to_dict("records"), strict=True)
            for mark in marks[key] or [{}]
        ]
        frame = pd.DataFrame(rows)
    if any(marks.values()) and not uses_marks:
        notes.append(
            f"The marks in the ViewDEX logs are not used. To score them, add --column score=mark_{_first(marks)}."
        )
    questions = _starting_with("mark_" if uses_marks else "question_", frame)
    if not chosen and len(questions) != 1:
        raise InputError(
            f"{source.name} has answers to {listed(questions) or 'no question'}. Say which question is the rating, "
            f"as in {source.columns.spell('score', questions[0] if questions else 'question_1')}."
        )
    if not chosen:
        frame = frame.rename(columns={questions[0]: "score"})
    sheet = Sheet(source.name, frame.set_index("row"))
    table = LongTable.of(sheet, source.columns.assign(sheet), notes)
    table.holds_marks = uses_marks
    return table


def _parse(text: str) -> tuple[dict[tuple[str, str], Cells], dict[tuple[str, str], list[Cells]], int]:
    """Each reader's last answers to each case, their marks on it, and how many answers replaced earlier ones."""
    cases: dict[tuple[str, str], Cells] = {}
    marks: dict[tuple[str, str], list[Cells]] = {}
    answered_again = 0
    reader = ""
    pending: list[Cells] = []
    for number, line in enumerate(text.split("\n"), 1):
        fields = {name.strip().lower(): value.strip() for name, value in _FIELD.findall(line)}
        if "logfile started on" in fields:
            reader, pending = fields.get("user", ""), []
        elif "result(localized)" in fields:
            for x, y, answers in _MARK.findall(line.partition("Result(localized):")[2]):
                place: Cells = {"x": int(x), "y": int(y)}
                if fields.get("imageno", "").isdecimal():
                    place["z"] = int(fields["imageno"]) - 1
                pending.append(place | _answers(answers, "mark_"))
        elif "result(not localized)" in fields:
            path = fields.get("imagedbpath") or fields.get("stackpath", "")
            answered_again += (reader, path) in cases
            case: Cells = {"row": number, "case": path, "patient": fields.get("patid", "")}
            if reader:
                case["reader"] = reader
            cases[reader, path] = case | _answers(fields["result(not localized)"], "question_")
            marks[reader, path], pending = pending, []
    return cases, marks, answered_again


def _answers(result: str, prefix: str) -> Cells:
    """The number of the answer to each question. A lone number answers the first."""
    answers: Cells = {}
    for answer in filter(None, re.sub(r"\([^)]*\)", "", result).split("|")):
        question, _, item = answer.strip().rpartition(",")
        answers[prefix + (question or "1")] = item
    return answers


def _first(marks: dict[tuple[str, str], list[Cells]]) -> str:
    """The number of the first question that was asked of a mark."""
    names = (name for of_case in marks.values() for mark in of_case for name in mark if name.startswith("mark_"))
    return min(names, default="mark_1").removeprefix("mark_")


def _starting_with(prefix: str, frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if name.startswith(prefix)]


def _short_names(paths: list[str]) -> list[str]:
    """The paths without the folders that all share, which differ between reading stations."""
    parts = [PureWindowsPath(path).parts for path in paths]  # It takes either kind of slash.
    while all(len(path) > 1 for path in parts) and len({path[0] for path in parts}) == 1:
        parts = [path[1:] for path in parts]
    return ["/".join(path) for path in parts]
