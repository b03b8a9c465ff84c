"""Readers' and model observers' answers as the table that the study's task gives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from readerlab.core.types import Array, Values
from readerlab.protocols.answers import GivenAnswers
from readerlab.study.exclusions import counted_readers, kept_rows
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.response_arrays import ResponseArrays, part_of
from readerlab.study.response_tables import Response, StoredRows

_RECORDED = {
    "repeat": int,
    "position": int,
    "seconds": float,
    "total_seconds": float,
    "dropped_frames": int,
    "earlier_showings": int,
    "sitting": int,
    "saved": object,
}
"""The fields of a response that go into the table as they are."""


def _sampling_units(study: Study, condition: str) -> Array | None:
    """Names for the two images of each pair, where the case number alone would mislead about what is independent."""
    patients = study.patients(condition)
    # One patient says nothing about other patients, so the result then speaks for that patient's images.
    if patients is not None and all(len(np.unique(patients[:, side])) > 1 for side in (0, 1)):
        return np.char.add("patient-", patients[:, :2].astype(str))
    image_numbers = study.image_numbers(condition)
    if image_numbers is not None:
        return np.char.add("image-", image_numbers[:, :2].astype(str))
    if study.protocol.common.share and not any(other.uses_files for other in study.protocol.conditions.values()):
        return None
    # This condition's images are unrelated to those of the same case in another.
    number = study.conditions.index(condition) + 1
    cases = np.arange(1, study.trials(condition) + 1).astype(str)
    return np.stack([np.char.add(f"{number}p", cases), np.char.add(f"{number}a", cases)], axis=1)


def _truth(study: Study, condition: str) -> Values:
    counts = study.signal_counts(condition)
    return study.truth(condition) if counts is None else {"count": counts}


def _columns(study: Study, reader: str, kind: str, condition: str, answers: GivenAnswers) -> dict[str, Any]:
    columns = study.protocol.task.columns(answers, _truth(study, condition), _sampling_units(study, condition))
    return {"reader": reader, "reader_kind": kind, "condition": condition, **columns}


def observer_rows(
    study: Study, observer: str, condition: str, ratings: Array, estimates: Values, correct: Array
) -> pd.DataFrame:
    """A model observer's rows for every case of a condition.

    `ratings` and `estimates` are (case, alternative), with the signal-present image first, and `correct` is (case,).
    """
    answers = study.protocol.task.model_answers(ratings, estimates, correct)
    return pd.DataFrame(_columns(study, observer, "observer", condition, answers))


def case_columns(study: Study, condition: str, cases: Array) -> dict[str, Any]:
    """The trial table's columns that depend only on the case: its number, its sampling units and its truth."""
    shown = np.tile(np.arange(study.protocol.task.alternatives), (len(cases), 1))
    unanswered = GivenAnswers(cases, shown, ratings=np.full(shown.shape, np.nan), estimates={})
    columns = study.protocol.task.columns(unanswered, _truth(study, condition), _sampling_units(study, condition))
    return {name: values for name, values in columns.items() if name != "correct"}


def _how_it_was_read(study: Study, responses: ResponseArrays) -> dict[str, Array]:
    """Columns that follow a task's own. Those that can't apply to this study are left out."""
    protocol = study.protocol
    columns = {}
    if protocol.task.has_free_marks:
        columns["marks"] = responses.mark_counts
    for name, dtype in _RECORDED.items():
        columns[name] = responses.column(name, dtype)
    if protocol.common.procedure.go_back:
        columns["revision"] = responses.column("revision", int)
    if any(condition.geometry.has_depth for condition in protocol.conditions.values()):
        columns["unscrolled"] = responses.detail("unscrolled")
    return columns


def response_rows(study: Study, reader: str, kind: str, responses: Sequence[Response]) -> pd.DataFrame:
    """The main trials among one reader's responses, in the order read."""
    return _table_of(study, reader, kind, StoredRows.of([each for each in responses if each.part == "main"]))


def _table_of(study: Study, reader: str, kind: str, rows: StoredRows) -> pd.DataFrame:
    if not rows.responses:
        return pd.DataFrame()
    responses = ResponseArrays(rows)
    answers, recorded = responses.answers(study.protocol.task), _how_it_was_read(study, responses)
    codes, conditions = pd.factorize(responses.column("condition", object), sort=True)
    frames = []
    for code, condition in enumerate(conditions):
        chosen = codes == code
        columns = _columns(study, reader, kind, condition, part_of(answers, chosen))
        frames.append(pd.DataFrame(columns | {name: values[chosen] for name, values in recorded.items()}))
    return pd.concat(frames).sort_values("position", kind="stable", ignore_index=True)


def response_table(study: StudyLike) -> pd.DataFrame:
    """Gather every reader's main trials in one table.

    Parameters
    ----------
    study : Study or path
        The study, or its folder.

    Returns
    -------
    pandas.DataFrame
        A row for each trial read: the trial table for forced choices, or the ratings table for single images.
        In free response a row has the number of `marks`, which may be 0. Practice, adaptive and pilot trials are never
        in it, nor are excluded readers and cases, or answers that a reader went back and replaced.
        It is empty if nobody has read.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 1}, "signal": {"sigma": 2}, "task": {"trials": 20}}
    >>> study = api.stimuli(protocol, "tabled-study")
    >>> readers = api.simulate(study, 2)
    >>> api.response_table(study).groupby("reader").size().tolist()
    [20, 20]
    """
    study = open_study(study)
    files = counted_readers(study)
    frames = [_table_of(study, name, file.kind, file.scored_rows()) for name, file in files.items()]
    frames = [frame for frame in frames if len(frame)]
    return kept_rows(study, pd.concat(frames, ignore_index=True)).reset_index(drop=True) if frames else pd.DataFrame()
