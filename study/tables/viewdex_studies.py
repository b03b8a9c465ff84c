"""What only all of a ViewDEX study's logs together can show: which are readers' own, and whether patients recur."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from readerlab.core.errors import InputError
from readerlab.core.sheets import is_blank
from readerlab.core.text import listed
from readerlab.study.tables.source import LongTable, TableSource
from readerlab.study.tables.viewdex import is_viewdex_log
from readerlab.study.tables.viewdex_entries import DEMO, EDIT

_USER = re.compile(r"Logfile started on:[^;]*; *User:([^;]*)")


def readers_logs(sources: Sequence[TableSource], notes: list[str]) -> list[TableSource]:
    """The sources without logs of training, and with each log of corrections added to its reader's. Adds to `notes`."""
    users = {source: _only_user(source) for source in sources if is_viewdex_log(source)}
    demos = [log for log, user in users.items() if user.endswith(DEMO)]
    edits = [log for log, user in users.items() if user.endswith(EDIT)]
    if len(demos) == len(users):
        return list(sources)  # Given alone, it is the training that is to be scored.
    if demos:
        notes.append(f"The logs of ViewDEX's demo mode are left out: {listed(log.name for log in demos)}.")
    kept = {source: source for source in sources if source not in (*demos, *edits)}
    for edit in edits:
        own = _corrected_log(edit, users)
        kept[own] = replace(own, name=f"{kept[own].name} with {edit.name}", text=f"{kept[own].text}\n{edit.text}")
    return list(kept.values())


def _only_user(log: TableSource) -> str:
    """Empty if several users' logs were joined into one file."""
    users = {user.strip() for user in _USER.findall(log.text)}
    return users.pop() if len(users) == 1 else ""


def _corrected_log(edit: TableSource, users: dict[TableSource, str]) -> TableSource:
    """ViewDEX writes the corrections to `ted-liver.txt` into `tededit-liver.txt`."""
    reader = users[edit].removesuffix(EDIT)
    folder, _, file = edit.origin.file.rpartition("/")
    own_file = file.replace(users[edit], reader, 1)
    logs = [log for log, user in users.items() if user == reader and log.origin.file.endswith(f"/{own_file}")]
    logs = [log for log in logs if log.origin.file == f"{folder}/{own_file}"] or logs
    if len(logs) != 1:
        raise InputError(
            f"{edit.name} holds corrections to the answers of {reader}, made in ViewDEX's edit mode. "
            f"Also give the log that it corrects, {own_file}.txt, from the same folder. Or leave this one out."
        )
    return logs[0]


def settle_patients(logs: Sequence[LongTable], given_elsewhere: bool) -> None:
    """Keep the logs' PatID only if it groups the cases. Anonymised images often have one ID for all, or none."""
    logs = [log for log in logs if log.headers.get("patient") == "patient"]
    if not logs:
        return
    cases = pd.concat([log.original.frame[["case", "patient"]] for log in logs]).drop_duplicates()
    known = cases["patient"][~cases["patient"].map(is_blank)]
    are_used = 1 < known.nunique() < len(known) and not given_elsewhere
    for log in logs:
        frame = log.original.frame
        if are_used:
            log.fill("patient", frame["patient"].where(frame["patient"].isin(known), "case " + frame["case"]).array)
        else:
            del log.headers["patient"]
            log.sheet.frame = log.sheet.frame.drop(columns="patient")
            log.original = replace(log.original, frame=frame.drop(columns="patient"))
