"""Trials and responses, and the SQLite tables that hold them."""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from readerlab.core.errors import DamagedStudy, InputError
from readerlab.protocols.extra_questions import QUESTION_PREFIX, Reply
from readerlab.study.record import now, require_known_format

RATING = "rating"
"""The question under which `answers` holds an image's rating."""

TABLES = {
    "reader": "format INTEGER, study TEXT, reader TEXT, kind TEXT, number INTEGER",
    "plan": "position INTEGER PRIMARY KEY, condition TEXT, trial INTEGER, repeat INTEGER, shown TEXT",
    "sittings": "number INTEGER PRIMARY KEY, details TEXT",
    "showings": "part TEXT, position INTEGER, sitting INTEGER, began TEXT",
    "responses": """
        number INTEGER PRIMARY KEY, part TEXT, position INTEGER, revision INTEGER DEFAULT 0, condition TEXT,
        trial INTEGER, repeat INTEGER, shown TEXT, choice INTEGER, seconds REAL, total_seconds REAL, contrast REAL,
        dropped_frames INTEGER, earlier_showings INTEGER, details TEXT, sitting INTEGER, saved TEXT,
        UNIQUE (part, position, revision)
    """,
    "marks": "response INTEGER, image INTEGER, mark INTEGER DEFAULT 0, parameter TEXT, value REAL",
    "answers": "response INTEGER, image INTEGER, question TEXT, value",
}
"""The columns of each table. `marks` and `answers` are long: a row holds one value.

Free marks are numbered from 1. Mark 0 holds an image's estimates in the other tasks.
"""
RESPONSE_COLUMNS = re.findall(r"(\w+) (?:INTEGER|REAL|TEXT)", TABLES["responses"])


@dataclass(frozen=True)
class Planned:
    """A trial to show."""

    part: str
    position: int
    """Its place among this reader's trials of that part, from 0."""
    condition: str
    trial: int
    repeat: int
    shown: tuple[int, ...]
    """The alternatives from left to right, or first to last. Alternative 0 holds the signal."""


@dataclass(frozen=True)
class Response(Planned):
    """What a reader did. `choice` counts along `shown`, as do the two lists."""

    choice: int | None
    estimates: list[dict[str, float]]
    ratings: list[float | None]
    seconds: float | None = None
    total_seconds: float | None = None
    contrast: float | None = None
    """The factor on the signal's amplitude in an adaptive trial."""
    dropped_frames: int = 0
    earlier_showings: int = 0
    """How often this trial had been shown without an answer."""
    details: dict[str, Any] = field(default_factory=dict)
    """Anything else that the front end measured on this trial."""
    sitting: int = 0
    saved: str = field(default_factory=now)
    marks: list[dict[str, float]] = field(default_factory=list)
    """In free response, each mark's position, other estimates and `rating`. None at all says "nothing marked"."""
    replies: dict[tuple[int | None, str], Reply] = field(default_factory=dict)
    """The answers to extra questions, by the image's place, or None for the whole trial, and the question's name."""
    revision: int = 0
    """How many answers to this trial came before, because the reader went back to it."""

    @property
    def correct(self) -> bool | None:
        """Whether the chosen image held the signal. None in a task without a choice."""
        return None if self.choice is None else self.shown[self.choice] == 0


@contextmanager
def transaction(path: Path, read_only: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction on a reader's file. The rollback journal keeps the file whole, so copying it loses nothing."""
    try:
        with closing(sqlite3.connect(path, timeout=10)) as database, database:
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;")
            if read_only:
                database.execute("PRAGMA query_only = ON")
            database.execute("BEGIN")
            yield database
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} can't be used: {error}. Responses saved earlier are not affected.") from None
    except sqlite3.IntegrityError:
        raise InputError(f"{path} already holds an answer to this trial, which stands.") from None
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise DamagedStudy(f"{path} is damaged ({error}). Restore it from a copy.") from None


def stored_format(path: Path) -> int:
    """The format of a reader's file. It raises unless this release can open it."""
    with transaction(path) as database:
        row = None
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'reader'").fetchone():
            row = database.execute("SELECT format FROM reader").fetchone()
    if not row:
        raise DamagedStudy(f"{path} is damaged, or is not a reader's file.")
    require_known_format(path, row[0])
    return row[0]


def insert_sitting(database: sqlite3.Connection, details: dict[str, Any]) -> int:
    """Add a sitting within a transaction, and return its number."""
    added = database.execute("INSERT INTO sittings (details) VALUES (?)", (json.dumps({"started": now(), **details}),))
    assert added.lastrowid is not None
    return added.lastrowid


class StoredRows(NamedTuple):
    """Some responses as the rows of three tables."""

    responses: list[tuple[Any, ...]]
    marks: list[tuple[int, int, int, str, float]]
    answers: list[tuple[int, int | None, str, Reply]]

    @classmethod
    def of(cls, responses: Sequence[Response], first_number: int = 1) -> StoredRows:
        """The rows that store these responses."""
        rows = cls([], [], [])
        in_order = itemgetter(*RESPONSE_COLUMNS)
        for number, response in enumerate(responses, first_number):
            details = json.dumps(response.details) if response.details else None
            encoded = {"number": number, "shown": encode_shown(response.shown), "details": details}
            rows.responses.append(in_order(vars(response) | encoded))
            for image, estimates in enumerate(response.estimates):
                rows.marks.extend((number, image, 0, parameter, value) for parameter, value in estimates.items())
            for mark, values in enumerate(response.marks, 1):
                rows.marks.extend((number, 0, mark, parameter, value) for parameter, value in values.items())
            for (place, question), reply in response.replies.items():
                rows.answers.append((number, place, QUESTION_PREFIX + question, reply))
            for image, rating in enumerate(response.ratings):
                if rating is not None:
                    rows.answers.append((number, image, RATING, rating))
        return rows


def insert_responses(database: sqlite3.Connection, responses: Sequence[Response]) -> None:
    """Add responses within a transaction."""
    (last,) = database.execute("SELECT coalesce(max(number), 0) FROM responses").fetchone()
    rows = StoredRows.of(responses, last + 1)
    database.executemany(f"INSERT INTO responses VALUES ({', '.join('?' * len(RESPONSE_COLUMNS))})", rows.responses)
    database.executemany("INSERT INTO marks VALUES (?, ?, ?, ?, ?)", rows.marks)
    database.executemany("INSERT INTO answers VALUES (?, ?, ?, ?)", rows.answers)


def select_scored_rows(database: sqlite3.Connection) -> StoredRows:
    """The rows of the last answer to each main trial."""
    scored = "IN (SELECT max(number) FROM responses WHERE part = 'main' GROUP BY position)"
    return StoredRows(
        database.execute(f"SELECT * FROM responses WHERE number {scored} ORDER BY number").fetchall(),
        database.execute(f"SELECT * FROM marks WHERE response {scored} ORDER BY rowid").fetchall(),
        database.execute(f"SELECT * FROM answers WHERE response {scored} ORDER BY rowid").fetchall(),
    )


def select_responses(database: sqlite3.Connection, part: str | None) -> list[Response]:
    """The responses of one part, or of all, in the order given, with those that were later revised."""
    rows = database.execute(
        "SELECT number, part, position, condition, trial, repeat, shown, choice, seconds, total_seconds, contrast, "
        "dropped_frames, earlier_showings, details, sitting, saved, revision "
        "FROM responses WHERE part = coalesce(?, part) ORDER BY number",
        (part,),
    )
    responses = {}
    for row in rows:
        number, stored_part, position, condition, trial, repeat, encoded, choice = row[:8]
        seconds, total_seconds, contrast, dropped_frames, earlier_showings, details, sitting, saved, revision = row[8:]
        shown = decode_shown(encoded)
        responses[number] = Response(
            part=stored_part,
            position=position,
            condition=condition,
            trial=trial,
            repeat=repeat,
            shown=shown,
            choice=choice,
            estimates=[{} for _ in shown],
            ratings=[None] * len(shown),
            seconds=seconds,
            total_seconds=total_seconds,
            contrast=contrast,
            dropped_frames=dropped_frames,
            earlier_showings=earlier_showings,
            details=json.loads(details) if details else {},
            sitting=sitting,
            saved=saved,
            revision=revision,
        )
    _add_marks(database, responses)
    _add_answers(database, responses)
    return list(responses.values())


def _add_marks(database: sqlite3.Connection, responses: dict[int, Response]) -> None:
    for number, image, mark, parameter, value in database.execute("SELECT * FROM marks ORDER BY rowid"):
        if number not in responses:
            continue
        response = responses[number]
        if mark > len(response.marks):
            response.marks.append({})
        values = response.marks[mark - 1] if mark else response.estimates[image]
        values[parameter] = value


def _add_answers(database: sqlite3.Connection, responses: dict[int, Response]) -> None:
    for number, image, question, value in database.execute("SELECT * FROM answers ORDER BY rowid"):
        if number not in responses:
            continue
        if question == RATING:
            responses[number].ratings[image] = value
        else:
            responses[number].replies[image, question.removeprefix(QUESTION_PREFIX)] = value


# Trials are many and their arrangements few, so each arrangement is converted once.
@cache
def encode_shown(shown: tuple[int, ...]) -> str:
    """The stored form of an arrangement of alternatives."""
    return json.dumps(shown)


@cache
def decode_shown(encoded: str) -> tuple[int, ...]:
    """An arrangement of alternatives, from its stored form."""
    return tuple(json.loads(encoded))
