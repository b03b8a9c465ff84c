"""A reader's main responses as arrays. Tables are made from these, since an object for each trial would be slow."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any

import numpy as np

from readerlab.core.types import Array
from readerlab.protocols.answers import GivenAnswers
from readerlab.protocols.extra_questions import QUESTION_PREFIX
from readerlab.protocols.tasks import Task
from readerlab.study.response_tables import RATING, RESPONSE_COLUMNS, StoredRows, decode_shown


class ResponseArrays:
    """The stored rows of one or more responses, with an entry in each array for each response.

    Parameters
    ----------
    rows : StoredRows
        The responses in the order of their numbers, with their marks and answers and no others.
    """

    def __init__(self, rows: StoredRows) -> None:
        self._columns = dict(zip(RESPONSE_COLUMNS, np.array(rows.responses, object).T, strict=True))
        self._numbers = self.column("number", int)
        self._shown = np.array(list(map(decode_shown, self._columns["shown"])))
        self.mark_counts = np.zeros(len(self._numbers), int)
        """The number of free marks."""
        self._estimates: dict[str, list[tuple[int, int, Any]]] = defaultdict(list)
        self._answers: dict[str, list[tuple[int, int, Any]]] = defaultdict(list)
        last_marks = {}
        for number, image, mark, parameter, value in rows.marks:
            if mark:
                last_marks[number] = mark
            else:
                self._estimates[parameter].append((number, image, value))
        self.mark_counts[np.searchsorted(self._numbers, list(last_marks))] = list(last_marks.values())
        for number, place, question, reply in rows.answers:
            self._answers[question].append((number, place or 0, reply))

    def column(self, name: str, dtype: type) -> Array:
        """A column of the table `responses`. As floats, its blanks are NaN."""
        return self._columns[name].astype(dtype)

    def detail(self, name: str) -> Array:
        """1 where a response's details say yes to something, and otherwise 0."""
        return np.array([bool(text and json.loads(text).get(name)) for text in self._columns["details"]], int)

    def answers(self, task: Task) -> GivenAnswers:
        """What was answered."""
        image_replies, trial_replies = {}, {}
        for name, question in task.questions.items():
            key = QUESTION_PREFIX + name
            if question.is_ordinal and question.per == "image":
                image_replies[key] = self._by_place(self._answers[key])
            elif question.is_ordinal:
                trial_replies[key] = self._by_place(self._answers[key])[:, 0]
        choices = correct = None
        if task.asks_choice:
            choices = self.column("choice", int)
            correct = (self._shown[np.arange(len(choices)), choices] == 0).astype(int)
        return GivenAnswers(
            cases=self.column("trial", int),
            shown=self._shown,
            ratings=self._by_place(self._answers[RATING]),
            estimates={name: self._by_place(self._estimates[name]) for name in task.estimate},
            correct=correct,
            choices=choices,
            image_replies=image_replies,
            trial_replies=trial_replies,
        )

    def _by_place(self, given: list[tuple[int, int, Any]]) -> Array:
        """(response, place), from the response's number, the place and the value of each that was given."""
        table = np.full(self._shown.shape, np.nan)
        if given:
            numbers, places, values = zip(*given, strict=True)
            table[np.searchsorted(self._numbers, numbers), places] = values
        return table


def part_of(answers: GivenAnswers, chosen: Array) -> GivenAnswers:
    """The answers to some of the trials."""
    fields: dict[str, Any] = {}
    for name, given in vars(answers).items():
        if isinstance(given, dict):
            fields[name] = {key: values[chosen] for key, values in given.items()}
        else:
            fields[name] = None if given is None else given[chosen]
    return GivenAnswers(**fields)
