"""`status`: who has read what."""

from typing import Any

import pandas as pd

from readerlab.core.errors import DamagedStudy
from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.experiment.adaptive import working_amplitude
from readerlab.experiment.concerns import reading_concerns
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.responses import ReaderFile, readers_of

_COLUMNS = ["reader", "kind", "condition", "done", "planned", "sittings", "last_utc", "working_amplitude"]


@takes_plugins
def status(study: StudyLike, *, plugins: Plugins | None = None) -> pd.DataFrame:
    """Show how far each reader has come.

    Parameters
    ----------
    study : Study or path
        The study.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    DataFrame
        A row for each reader and condition, with the reader's `kind`, the trials `done` and `planned`, the number of
        `sittings`, the time of the last answer as `last_utc`, and the `working_amplitude` that any adaptive track
        found. Those in `procedure.readers` who have not begun are listed too. Its `attrs["notes"]` say what went
        wrong in the reading, and name any images that are missing.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> study = api.stimuli(protocol, "study")
    >>> _ = api.simulate(study, readers=1)
    >>> api.status(study)[["reader", "done", "planned"]]
            reader  done  planned
    0  simulated-1     5        5
    """
    study = open_study(study)
    begun = readers_of(study)
    rows = []
    for file in [*begun.values(), *readers_of(study, pilot=True).values()]:
        rows += _rows_of(study, file)
    for reader in study.protocol.common.procedure.readers:
        if reader not in begun:
            waiting = {"reader": reader, "kind": "human", "done": 0, "sittings": 0, "last_utc": ""}
            rows += [waiting | {"condition": name} for name in study.conditions]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"planned": "Int64"})
    table.attrs["notes"] = [*study.record.cautions, *reading_concerns(study)]
    try:
        study.check_images()
    except DamagedStudy as damage:
        table.attrs["notes"].append(str(damage))
    return table


def _rows_of(study: Study, file: ReaderFile) -> list[dict[str, Any]]:
    progress = file.progress()
    sittings = len(file.sittings())
    adaptive = file.responses("adaptive")
    rows = []
    for name in study.conditions:
        rows.append(
            {
                "reader": file.reader,
                "kind": file.kind,
                "condition": name,
                "done": progress[name].done,
                "planned": progress[name].planned,
                "sittings": sittings,
                "last_utc": progress[name].last_saved[:16].replace("T", " "),
                "working_amplitude": working_amplitude(study.protocol, name, adaptive),
            }
        )
    return rows
