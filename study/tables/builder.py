"""Raw PsychoPy Builder files.

They mix trials with instruction rows, and write "no answer" as a wrong one. What the reader did is in columns named
`component.attribute`, such as `key_resp.corr`. Columns with no dot come from a conditions file, a dialog or code.
"""

import re

import numpy as np
import pandas as pd

from readerlab.core.columns import IGNORE, Columns, determines, names_a_person
from readerlab.core.errors import InputError
from readerlab.core.sheets import TRUTH_WORDS, Sheet
from readerlab.study.tables.choices import matches_answer
from readerlab.study.tables.source import LongTable, TableSource

_LOOP_INDEX = ".thisindex"
_RESPONSES = (".keys", ".clicked_name")
_RATINGS = (".response", ".rating")
_RIGHT_ANSWER = r"corr(ect)?_?(ans|answer|key|resp|response|target)"
_DATES = ("date", "datestr")
_COUNTERS = ("thisn", "thistrialn", "thisrepn")
_BOOKKEEPING = {*_COUNTERS, "notes", "piloting", "framerate", "psychopyversion", *_DATES}
_BOOKKEEPING |= {"expname", "expversion", "expstart"}
"""The columns that Builder adds of its own accord."""
_READERS_OWN = ("score", "present_rating", "absent_rating", "chosen_side", "localized", "utility", "seconds")
"""Roles for what a reader did, which a conditions file can't know."""
_FEW_ROWS = 10
"""A conditions file as short as this lists kinds of trial rather than images, and so repeats its values by design."""


def is_builder_file(source: TableSource) -> bool:
    """Builder gives each loop a `thisIndex`, which is the row of its conditions file."""
    return any(header.endswith(_LOOP_INDEX) for header in source.header.names)


def read_builder_file(source: TableSource) -> LongTable:
    """One loop's trials, scored by what the reader pressed or clicked."""
    columns, whole = source.columns, source.sheet
    loops = [header for header in whole.headers if header.endswith(_LOOP_INDEX)]
    in_a_loop = whole.frame[loops].notna().any(axis=1)
    if columns.mapped.get("case") in loops:
        in_a_loop = whole.frame[columns.mapped["case"]].notna()
    if not in_a_loop.any():
        raise InputError(f"{source.name} has no trials. If the run was abandoned, leave the file out.")
    sheet = whole.with_rows(in_a_loop.to_numpy())
    users = users_columns(sheet)
    kept = {header: header for header in (*users, *columns.mapped.values(), *columns.factors)}

    headers = _assign_roles(sheet, kept, loops, columns)
    notes = _find_responses(sheet, headers, columns)
    sheet = _trials_of_one_loop(sheet, headers, loops)

    kept |= {header: header for header in headers.values()}
    table = LongTable.of(sheet.with_columns(kept), headers)
    table.notes = notes
    table.harmless = {"session"}
    if len(sheet.frame[loops].drop_duplicates()) <= _FEW_ROWS:
        table.harmless |= {header for header in users if sheet.frame[header].nunique() > 1}
    table.sheet.frame = table.sheet.frame.assign(**_implied_columns(sheet, table.sheet, loops))
    return table


def users_columns(sheet: Sheet) -> list[str]:
    """The headers that came from a conditions file, a dialog or code, and not from Builder or its components."""
    return [header for header in sheet.headers if "." not in header and header not in _BOOKKEEPING]


def _assign_roles(sheet: Sheet, kept: dict[str, str], loops: list[str], columns: Columns) -> dict[str, str]:
    """The header for each role. Unless it is mapped, no column of a conditions file is the reader or what they did."""
    unmapped = [header for header in kept if header not in columns.mapped.values() and header not in columns.ignored]
    named_as_readers = [header for header in unmapped if columns.role_of(header) == "reader"]
    of_cases = [header for header in named_as_readers if _describes_cases(sheet, header, loops)]
    headers = columns.assign(sheet.with_columns({header: header for header in kept if header not in of_cases}))
    for header in filter(names_a_person, of_cases):
        headers.setdefault("patient", header)
    for role, header in list(headers.items()):
        is_readers_own = role in _READERS_OWN or role.startswith("estimate_")
        # In a conditions file, `position` is a place on the screen and not the order of reading.
        if role not in columns.mapped and (role == "position" or (is_readers_own and _precedes_loops(sheet, header))):
            del headers[role]
    return headers


def _describes_cases(sheet: Sheet, header: str, loops: list[str]) -> bool:
    """Whether a column such as `subject` came from a conditions file, and not from the dialog that names the reader."""
    if header == "participant":
        return False
    column = sheet.frame[header].dropna()
    if "participant" in sheet:
        # In a file whose columns were sorted, the dialog's precede the loop's too.
        is_listed = _precedes_loops(sheet, header) and not _precedes_loops(sheet, "participant")
        varies = not determines(sheet.frame["participant"][column.index], column)
        return varies or (is_listed and names_a_person(header))
    rows = sheet.frame.groupby(loops, dropna=False).ngroup()
    return column.nunique() > 1 and determines(rows[column.index], column)


def _precedes_loops(sheet: Sheet, header: str) -> bool:
    """A conditions file's columns come before the loop's own, except online."""
    first_of_loop = min(place for place, name in enumerate(sheet.headers) if ".this" in name or name in _COUNTERS)
    return header in sheet.headers[:first_of_loop]


def _only(sheet: Sheet, pattern: str, role: str, columns: Columns) -> str | None:
    """The one column that fits a pattern and has any value in the loops."""
    found = [header for header in sheet.headers if re.fullmatch(pattern, header) and header not in columns.ignored]
    found = [header for header in found if sheet.frame[header].notna().any()]
    # Builder writes most columns twice, the second time under the loop's name.
    found = [header for header in found if not any(header.endswith(f".{other}") for other in found)]
    if len(found) > 1:
        raise InputError(f"{sheet.source} has {' and '.join(found)}. Pick one, as in {columns.spell(role, found[-1])}.")
    return found[0] if found else None


def _find_responses(sheet: Sheet, headers: dict[str, str], columns: Columns) -> list[str]:
    """Add the columns that say what the reader did to `headers`, and return any notes.

    What a component recorded comes before a column that is merely named `correct` or `response`, since a conditions
    file may use those names for the right answer.
    """
    if "score" in columns.mapped:
        return []
    if "score" in headers and "truth" in headers and not columns.mapped.keys() & {"correct", "response"}:
        _require_readers_rating(sheet, headers["score"], columns)
        return []
    if "answer" not in columns.mapped and (answer := _only(sheet, _RIGHT_ANSWER, "answer", columns)):
        headers["answer"] = answer
    if "correct" not in columns.mapped and "response" in columns.mapped and "answer" in headers:
        headers.pop("correct", None)
        return []
    scored = columns.mapped.get("correct") or _only(sheet, r"(.+\.)?corr", "correct", columns)
    if scored:
        return _use_component_score(sheet, headers, scored, columns)
    _use_component_response(sheet, headers, columns)
    return []


def _require_readers_rating(sheet: Sheet, header: str, columns: Columns) -> None:
    """Online, a `rating` may be a conditions file's. It is the reader's if it mirrors what a component recorded."""
    rated = sheet.frame[sheet.frame[header].notna()]
    recorded = [name for name in sheet.headers if name.endswith((*_RESPONSES, *_RATINGS)) and rated[name].nunique() > 1]
    for name in recorded:
        if determines(rated[name], rated[header]) and determines(rated[header], rated[name]):
            return
    if recorded:
        raise InputError(
            f"{sheet.source}: '{header}' is not what {recorded[0]} recorded, so it may come from the conditions file. "
            f"If it is the reader's rating, add {columns.spell('score', header)}. "
            f"If not, add {columns.spell(header, IGNORE)}."
        )


def _use_component_score(sheet: Sheet, headers: dict[str, str], scored: str, columns: Columns) -> list[str]:
    notes = []
    if headers.get("correct", scored) != scored:
        option = columns.spell("correct", headers["correct"])
        notes.append(f"The score is {scored}. To use the column '{headers['correct']}' instead, add {option}.")
    headers["correct"] = scored
    if "response" not in columns.mapped:
        headers.pop("response", None)
        keys = scored.removesuffix("corr") + "keys"
        for header in ("resp", keys):
            if header in sheet:
                headers["response"] = header
    return notes


def _use_component_response(sheet: Sheet, headers: dict[str, str], columns: Columns) -> None:
    """Without a `.corr` column, the score comes from what the user's code recorded, or from keys and right answers."""
    for role in ("correct", "response"):
        if role in headers and role not in columns.mapped and _is_from_conditions(sheet, headers[role], headers):
            del headers[role]
    if "correct" in headers:
        if "answer" in headers:
            _require_same_score(sheet, headers, columns)
        return
    if "response" not in headers:
        pressed = _only(sheet, r".+\.clicked_name", "response", columns)
        if pressed := pressed or _only(sheet, r".+\.keys", "response", columns):
            headers["response"] = pressed
    if "response" not in headers or "answer" not in headers:
        raise InputError(
            f"{sheet.source} is a PsychoPy file in which no component scored the trials. Name a column of 1 and 0 with "
            "--column correct=COLUMN, or use --column response=COLUMN,answer=COLUMN. "
            "For ratings, use --column score=COLUMN,truth=COLUMN."
        )


def _is_from_conditions(sheet: Sheet, header: str, headers: dict[str, str]) -> bool:
    """Online, where its place doesn't show it, a conditions file's column may repeat the right answer."""
    repeats_answer = "answer" in headers and sheet.frame[header].equals(sheet.frame[headers["answer"]])
    has_component = any(name.endswith(_RESPONSES) for name in sheet.headers)
    return _precedes_loops(sheet, header) or (repeats_answer and has_component)


def _require_same_score(sheet: Sheet, headers: dict[str, str], columns: Columns) -> None:
    """Online, conditions are written after the loop's columns, so `correct` may still be one of them."""
    pressed = [header for header in sheet.headers if header.endswith(_RESPONSES)]
    trials = sheet.with_rows(sheet.frame[[headers["correct"], headers["answer"]]].notna().all(axis=1).to_numpy())
    pressed = [header for header in pressed if trials.frame[header].notna().any()]
    stated = trials.numbers(headers["correct"], TRUTH_WORDS)
    for header in pressed:
        implied = matches_answer(trials.with_columns({"response": header, "answer": headers["answer"]}))
        if np.array_equal(np.nan_to_num(implied), np.nan_to_num(stated)):
            return
    if pressed:
        raise InputError(
            f"{sheet.source}: '{headers['correct']}' disagrees with {pressed[0]} and {headers['answer']}. If it is the "
            f"score, add {columns.spell('correct', headers['correct'])}. "
            f"If not, add {columns.spell(headers['correct'], IGNORE)}."
        )


def _trials_of_one_loop(sheet: Sheet, headers: dict[str, str], loops: list[str]) -> Sheet:
    """The rows that are trials, which must all belong to the same loops."""
    if "correct" in headers:
        marker = headers["correct"]
    elif "response" in headers and "answer" in headers:
        marker = headers["answer"]
    else:
        marker = headers["score"]
    frame = sheet.frame[sheet.frame[marker].notna()]
    in_loop = frame[loops].notna()
    if "correct" not in headers and "response" in headers:
        # A loop that never uses the chosen component holds none of its trials.
        answered = frame[headers["response"]].notna().groupby([in_loop[loop] for loop in loops]).transform("any")
        frame, in_loop = frame[answered], in_loop[answered]
    if frame.empty:
        raise InputError(f"{sheet.source} has no answered trials. If the run was abandoned, leave the file out.")
    names = [loop.removesuffix(_LOOP_INDEX) for loop in loops if in_loop[loop].nunique() > 1]
    if names:
        loops_score = f"{names[-1]}.{headers.get('correct')}"
        choice = f"correct={loops_score}" if loops_score in sheet else f"case={names[-1]}.thisIndex"
        raise InputError(
            f"{sheet.source} has trials from several loops ({', '.join(names)}), and one may be practice. "
            f"Pick one loop's column, as in --column {choice}."
        )
    return Sheet(sheet.source, frame, sheet.separator)


def _implied_columns(sheet: Sheet, named: Sheet, loops: list[str]) -> dict[str, object]:
    """The columns of a trial table that Builder doesn't write as such."""
    frame = sheet.frame
    implied: dict[str, object] = {}
    if "correct" in named and "response" in named:
        no_answer = named.frame["response"].isna() | named.frame["response"].isin(["None", "[]"])
        implied["correct"] = np.where(no_answer, np.nan, named.numbers("correct", TRUTH_WORDS))
    if "case" not in named:
        indices = [sheet.text(loop).astype(str) for loop in loops if frame[loop].notna().all()]
        cases = ["/".join(parts) for parts in zip(*indices, strict=True)]
        implied["case"] = pd.Series(cases, frame.index, dtype=object)
    if "repeat" not in named:
        # Rows are in the order run, and the date tells a second run from a second copy of the same file.
        dates = [str(frame[header].iloc[0]) for header in _DATES if header in sheet]
        implied["repeat"] = [" ".join([*dates, str(row)]) for row in range(len(frame))]
    return implied
