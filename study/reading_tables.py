"""What readers gave and did beside a trial's main answer, as long tables. Every one honours exclusions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from readerlab.analysis.observations import ObserverMarks
from readerlab.protocols.questions import RATING
from readerlab.protocols.tasks import Task, image_names
from readerlab.study.exclusions import counted_readers, kept_rows
from readerlab.study.folder import Study
from readerlab.study.response_tables import Response
from readerlab.study.rows import response_rows

Row = dict[str, Any]
_TRIAL_COLUMNS = ["reader", "condition", "case", "repeat"]
_LABEL_COLUMNS = {
    "score": "rating_label",
    RATING: "rating_label",
    # A column that began with `present_` would be read back as an estimate.
    "present_rating": "rating_label_present",
    "absent_rating": "rating_label_absent",
}


def reading_tables(study: Study) -> dict[str, pd.DataFrame]:
    """All the tables of this module that have any rows, by name."""
    tables = {
        "marks": mark_table(study),
        "lesions": lesion_table(study),
        "questions": question_table(study),
        "viewing": viewing_table(study),
        "slices": slice_table(study),
        "revisions": revision_table(study),
    }
    return {name: table for name, table in tables.items() if len(table)}


def with_rating_labels(table: pd.DataFrame, task: Task) -> pd.DataFrame:
    """A table with the label that the reader saw beside each rating's step, if the task has labels."""
    if not task.rating_labels:
        return table
    labels = dict(enumerate(task.rating_labels, 1))
    labelled = table.copy()
    for steps, header in _LABEL_COLUMNS.items():
        if steps in table:
            labelled.insert(list(labelled).index(steps) + 1, header, table[steps].map(labels))
    return labelled


def _long_table(study: Study, columns: list[str], rows_of: Callable[[Response], Iterable[Row]]) -> pd.DataFrame:
    """The rows of each main response that counts, beside the columns that name it in the table of responses."""
    task = study.protocol.task
    rows = []
    for reader, file in counted_readers(study).items():
        responses = file.responses("main")
        if not responses:
            continue
        names = task.case_names(
            np.array([each.trial for each in responses]), np.array([each.shown for each in responses])
        )
        for response, case in zip(responses, names.tolist(), strict=True):
            trial = {"reader": reader, "condition": response.condition, "case": case, "repeat": response.repeat}
            rows += [trial | row for row in rows_of(response)]
    return kept_rows(study, pd.DataFrame(rows, columns=[*_TRIAL_COLUMNS, *columns])).reset_index(drop=True)


def mark_table(study: Study) -> pd.DataFrame:
    """A row for each free mark: its number in the image, its position in pixels, other estimates and its rating.

    An image that was read and has no marks is only in the table of responses.
    """
    names = [name for question in study.protocol.task.mark_questions for name in question.names]
    if not names:
        return pd.DataFrame()

    def rows_of(response: Response) -> list[Row]:
        return [{"mark": number, **mark} for number, mark in enumerate(response.marks, 1)]

    return _long_table(study, ["mark", *names], rows_of).astype(dict.fromkeys(names, float))


def observer_marks(observer: str, condition: str, marks: ObserverMarks) -> pd.DataFrame:
    """A model observer's marks, as rows like those of `mark_table`."""
    case = image_names(marks.cases, marks.alternatives)
    table = pd.DataFrame({"reader": observer, "condition": condition, "case": case, "repeat": 0})
    return table.assign(mark=table.groupby("case").cumcount() + 1, **marks.parameters, **{RATING: marks.ratings})


def lesion_table(study: Study) -> pd.DataFrame:
    """A row for each signal of a free-response study: its image, its number there, and its true parameters."""
    if not study.protocol.task.has_free_marks:
        return pd.DataFrame()
    tables = []
    for condition in study.conditions:
        parameters = dict(study.lesions(condition))
        case = image_names(parameters.pop("trial"), parameters.pop("image"))
        table = pd.DataFrame({"condition": condition, "case": case})
        tables.append(table.assign(lesion=table.groupby("case").cumcount() + 1, **parameters))
    return kept_rows(study, pd.concat(tables)).reset_index(drop=True)


def question_table(study: Study) -> pd.DataFrame:
    """A row for each answer to an extra question, in words, and for an ordinal one also as its `step` from 1.

    `image` is "present" or "absent", or "trial" for a question about the whole trial, and `side` counts from 0.
    """
    questions = study.protocol.task.questions
    if not questions:
        return pd.DataFrame()

    def rows_of(response: Response) -> Iterable[Row]:
        for (side, name), reply in response.replies.items():
            question = questions[name]
            yield {
                "image": "trial" if side is None else _image_word(study, response, side),
                "side": side,
                "question": name,
                "kind": question.kind_name,
                "answer": question.in_words(reply),
                "step": reply if question.is_ordinal else None,
            }

    table = _long_table(study, ["image", "side", "question", "kind", "answer", "step"], rows_of)
    return table.astype({"side": "Int64", "step": "Int64"})


def _image_word(study: Study, response: Response, side: int) -> str:
    counts, image = study.signal_counts(response.condition), response.shown[side]
    has_signal = image == 0 if counts is None else counts[response.trial, image] > 0
    return "present" if has_signal else "absent"


def viewing_table(study: Study) -> pd.DataFrame:
    """A row for each change of view: when, by which tool, and the window, level, zoom, centre and slice after it."""

    def rows_of(response: Response) -> Iterable[Row]:
        log = response.details.get("viewing", {})
        for values in zip(*log.values(), strict=True):
            change = dict(zip(log, values, strict=True))
            yield change | {"window": change["high"] - change["low"], "level": (change["high"] + change["low"]) / 2}

    return _long_table(study, ["seconds", "tool", "window", "level", "zoom", "x", "y", "slice"], rows_of)


def slice_table(study: Study) -> pd.DataFrame:
    """A row for each slice that was on screen in a trial, counted from 0 as `z` is, with its seconds in all."""

    def rows_of(response: Response) -> list[Row]:
        times = response.details.get("slice_seconds", [])
        return [{"slice": number, "seconds": seconds} for number, seconds in enumerate(times) if seconds]

    return _long_table(study, ["slice", "seconds"], rows_of)


def revision_table(study: Study) -> pd.DataFrame:
    """The answers that readers went back and replaced, which are not scored, laid out as the table of responses.

    Their free marks and their answers to extra questions are written out in the last two columns.
    """
    if not study.protocol.common.procedure.go_back:
        return pd.DataFrame()
    tables = []
    for reader, file in counted_readers(study).items():
        responses = file.every_response("main")
        last = {response.position: response.revision for response in responses}
        replaced = [response for response in responses if response.revision < last[response.position]]
        if replaced:
            tables.append(
                response_rows(study, reader, file.kind, replaced).assign(
                    marks_given=["; ".join(map(_mark_in_words, response.marks)) for response in replaced],
                    answers_given=[_replies_in_words(study, response) for response in replaced],
                )
            )
    return kept_rows(study, pd.concat(tables, ignore_index=True)) if tables else pd.DataFrame()


def _mark_in_words(mark: dict[str, float]) -> str:
    return " ".join(f"{name}={value:g}" for name, value in mark.items())


def _replies_in_words(study: Study, response: Response) -> str:
    words = []
    for (side, name), reply in response.replies.items():
        subject = name if side is None else f"{name} ({_image_word(study, response, side)})"
        words.append(f"{subject}: {study.protocol.task.questions[name].in_words(reply)}")
    return "; ".join(words)
