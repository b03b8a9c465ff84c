"""`status`: who has read what, how long the rest will take, and what needs attention."""

import statistics
from collections import Counter
from typing import Any

import pandas as pd

from readerlab.core.errors import DamagedStudy
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.text import counted
from readerlab.experiment.adaptive import working_amplitude
from readerlab.experiment.concerns import reading_concerns
from readerlab.experiment.schedule import main_plan, still_to_read, without_excluded
from readerlab.experiment.washout import may_go_on_at
from readerlab.study.changes import standing_notes
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.response_tables import Planned
from readerlab.study.responses import ReaderFile, readers_of
from readerlab.study.withdrawals import is_withdrawn

_COLUMNS = [
    "reader",
    "kind",
    "condition",
    "done",
    "planned",
    "minutes_left",
    "sittings",
    "last_utc",
    "state",
    "may_go_on_utc",
    "working_amplitude",
]
_LONGEST_TRIAL = 10
"""As a multiple of a reader's median. A trial that took longer is taken to include a break."""


@takes_plugins
def status(study: StudyLike, *, plugins: Plugins | None = None) -> pd.DataFrame:
    """Show how far each reader has come, and what needs attention.

    Parameters
    ----------
    study : Study or path
        The study, or a packed station.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    DataFrame
        A row for each reader and condition. Those in `procedure.readers` who have not begun are listed too. It has:

        - the reader's `kind`, and the trials `done` and `planned`;
        - `minutes_left`, at the reader's own pace, or at that of the others until they have one;
        - the number of `sittings`, and the time of the last answer as `last_utc`;
        - the reader's `state`: "not begun", "may go on", "in washout", "finished" or "excluded";
        - when their washout ends, as `may_go_on_utc`;
        - the `working_amplitude` that any adaptive track found.

        Its `attrs["notes"]` say what needs attention, such as flagged cases, faults in the reading and missing images.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> study = api.stimuli(protocol, "study")
    >>> _ = api.simulate(study, readers=1)
    >>> api.status(study)[["reader", "done", "planned", "state"]]
            reader  done  planned     state
    0  simulated-1     5        5  finished
    """
    study = open_study(study, or_station=True)
    files = [*readers_of(study).values(), *readers_of(study, pilot=True).values()]
    present = [file for file in files if not is_withdrawn(study.store, file.reader)]
    usual_pace = _pace([seconds for file in present for seconds in file.trial_seconds()])
    rows = [row for file in present for row in _rows_of_begun(study, file, usual_pace)]
    begun = [file.reader for file in files if file.kind != "pilot"]
    for number, reader in enumerate(study.protocol.common.procedure.readers):
        if reader not in begun and not is_withdrawn(study.store, reader):
            to_read = without_excluded(study, main_plan(study, reader, number))
            state = "excluded" if _is_excluded(study, reader) else "not begun"
            waiting = {"reader": reader, "kind": "human", "sittings": 0, "state": state}
            rows += [waiting | row for row in _progress(study, None, to_read, usual_pace)]

    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"minutes_left": float})
    table.loc[table["state"] == "excluded", "minutes_left"] = None
    table.attrs["notes"] = [*study.cautions, *reading_concerns(study), *standing_notes(study), *_unread(study, table)]
    try:
        study.check_images()
    except DamagedStudy as damage:
        table.attrs["notes"].append(str(damage))
    return table


def _rows_of_begun(study: Study, file: ReaderFile, usual_pace: float | None) -> list[dict[str, Any]]:
    to_read = still_to_read(study, file)
    washout_end = may_go_on_at(study, file)
    if file.kind != "pilot" and _is_excluded(study, file.reader):
        state = "excluded"
    elif not to_read:
        state = "finished"
    else:
        state = "in washout" if washout_end else "may go on"
    reader = {"reader": file.reader, "kind": file.kind, "sittings": len(file.sittings()), "state": state}
    if washout_end:
        # Rounded up, so that nobody comes a few seconds too early.
        reader["may_go_on_utc"] = f"{pd.Timestamp(washout_end).ceil('min'):%Y-%m-%d %H:%M}"

    pace = (_pace(file.trial_seconds()) or usual_pace) if file.kind == "human" else None
    adaptive = file.responses("adaptive")
    return [
        reader | row | {"working_amplitude": working_amplitude(study.protocol, row["condition"], adaptive)}
        for row in _progress(study, file, to_read, pace)
    ]


def _is_excluded(study: Study, reader: str) -> bool:
    return any(exclusion.reader == reader for exclusion in study.exclusions)


def _progress(
    study: Study, file: ReaderFile | None, to_read: list[Planned], pace: float | None
) -> list[dict[str, Any]]:
    """A reader's counts and times in each condition. One who has not begun has no `file`."""
    done = Counter(file.done() if file else {})
    left = Counter(trial.condition for trial in to_read)
    last_saved = file.last_saved() if file else {}
    return [
        {
            "condition": name,
            "done": done[name],
            "planned": done[name] + left[name],
            "minutes_left": None if pace is None else left[name] * pace / 60,
            "last_utc": last_saved[name][:16].replace("T", " ") if name in last_saved else None,
        }
        for name in study.conditions
    ]


def _pace(seconds: list[float]) -> float | None:
    """The mean seconds for a trial."""
    if not seconds:
        return None
    longest = _LONGEST_TRIAL * statistics.median(seconds)
    return statistics.fmean(min(time, longest) for time in seconds)


def _unread(study: Study, table: pd.DataFrame) -> list[str]:
    """Exclusions and withdrawals can leave a share of a split plot with no reader."""
    groups = study.protocol.common.procedure.split_plot
    listed = study.protocol.common.procedure.readers
    counting = set(table.loc[table["state"] != "excluded", "reader"])
    read = {number % groups for number, reader in enumerate(listed) if reader in counting}
    if not listed or groups == 1 or len(read) == groups:
        return []
    return [
        f"{counted(groups - len(read), 'group')} of the split plot's {groups} has no reader left, so its cases count "
        "for nobody. Add readers to the end of procedure.readers."
    ]
