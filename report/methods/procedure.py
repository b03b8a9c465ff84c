"""The methods sentences on what people were asked beside the task, and on the order and pace of their trials."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from readerlab.core.text import counted
from readerlab.experiment.spacing import shortest_gap
from readerlab.protocols.tasks import Task
from readerlab.report.wording import listing, span
from readerlab.study.folder import Study
from readerlab.study.response_tables import Response
from readerlab.study.responses import ReaderFile

_ORDERS = {
    "counterbalanced": "Conditions were read one at a time, in orders taken from a balanced Latin square.",
    "interleaved": "Conditions were interleaved at random.",
}
_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


def procedure_sentences(study: Study, files: list[ReaderFile]) -> Iterator[str]:
    """What the protocol asked of these readers, and beside it what their responses show."""
    procedure = study.protocol.common.procedure
    readings = [file.responses("main") for file in files]
    yield from _extra_questions(study.protocol.task)
    if procedure.go_back:
        yield _going_back([response for responses in readings for response in responses])
    if len(study.conditions) > 1:
        yield _ORDERS[procedure.order]
    if procedure.order == "counterbalanced":
        yield from _washout(study, readings)
    if procedure.min_gap:
        shortest = min(shortest_gap(study, responses) for responses in readings)
        if math.isfinite(shortest):
            yield f"Two showings of one case were at least {counted(int(shortest), 'other trial')} apart."


def _extra_questions(task: Task) -> Iterator[str]:
    for per in ("image", "trial"):
        asked = [
            f"“{extra.question(name).label}” ({extra.describe()})"
            for name, extra in task.questions.items()
            if extra.per == per
        ]
        if asked:
            yield f"For each {per} they were also given {listing(asked)}."


def _going_back(responses: list[Response]) -> str:
    revised = sum(response.revision > 0 for response in responses)
    if not revised:
        return "Readers could go back one trial to answer it again, but nobody did."
    return (
        f"Readers could go back one trial, and answered {revised:,} of the {counted(len(responses), 'trial')} again. "
        "The last answer was analysed."
    )


def _washout(study: Study, readings: list[list[Response]]) -> Iterator[str]:
    """The setting can be changed while a study is read, so the pauses come from the times of the answers."""
    washout = study.protocol.common.procedure.washout
    pauses = [pause for responses in readings for pause in _pauses(study, responses)]
    if not pauses:
        return
    name = next((name for name, unit in _UNITS.items() if (washout or min(pauses)) >= unit), "minute")
    unit = _UNITS[name]
    left = f"readers left {span((pause / unit for pause in pauses), ',.1f')} {name}s"
    if washout:
        asked = f"{washout / unit:g} {name}" if washout == unit else f"{washout / unit:g} {name}s"
        yield f"The protocol set a washout of {asked} between conditions that shared cases, and {left}."
    else:
        yield f"Between conditions that shared cases, {left}."


def _pauses(study: Study, responses: list[Response]) -> Iterator[timedelta]:
    """From a reader's last answer in any condition with the same cases, to their first in each new condition."""
    last_saved: dict[str, datetime] = {}
    dated = [response for response in responses if response.saved]
    for condition, run in itertools.groupby(dated, key=lambda response: response.condition):
        times = [datetime.fromisoformat(response.saved) for response in run]
        earlier = [last_saved[name] for name in study.sharing_cases(condition) if name in last_saved]
        if earlier:
            yield times[0] - max(earlier)
        last_saved[condition] = times[-1]
