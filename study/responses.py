"""One SQLite file for each reader. A response is on disk when `save` returns, and is never changed afterwards."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from readerlab.core.disk import replacing
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.names import file_name, natural_key
from readerlab.study.log import add_to_log
from readerlab.study.record import FORMAT, now, require_known_format
from readerlab.study.stored import StoredStudy

Kind = Literal["human", "simulated", "pilot"]
SIMULATED = "simulated"
"""How the ID of every simulated reader starts."""
_RATING = "rating"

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
"""The columns of each table. `marks` and `answers` are long: a row holds one value."""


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

    @property
    def correct(self) -> bool | None:
        """Whether the chosen image held the signal. None in a task without a choice."""
        return None if self.choice is None else self.shown[self.choice] == 0


@dataclass(frozen=True)
class ConditionProgress:
    """How far a reader is through one condition's main trials."""

    done: int
    planned: int
    last_saved: str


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


class ReaderFile:
    """One reader's plan, sittings and responses.

    Parameters
    ----------
    path : Path
        An existing file in the current format.
    read_only : bool
        Whether to refuse anything new, as for a temporary copy.

    Attributes
    ----------
    study_id, reader, kind : str
        The study that was read, the reader's ID, and whether they are human, simulated or a pilot.
    number : int
        The reader's place in the counterbalancing, from 0.
    """

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.path = path
        self._read_only = read_only
        if stored_format(path) < FORMAT:
            raise InputError(
                f"{path} is from an earlier release. Move it out of the study, then bring it in with `readerlab merge`."
            )
        with self._transaction() as database:
            row = database.execute("SELECT study, reader, kind, number FROM reader").fetchone()
        self.study_id, self.reader, self.kind, self.number = row

    @classmethod
    def create(
        cls,
        study: StoredStudy,
        reader: str,
        kind: Kind,
        number: int,
        plan: Sequence[Planned],
        done: Sequence[Response] = (),
        details: dict[str, Any] | None = None,
    ) -> ReaderFile:
        """Add a reader to a study, in one step with any responses and the `details` of the sitting that gave them."""
        study.require_writable()
        path = reader_path(study, reader, pilot=kind == "pilot")
        if path.exists():
            raise InputError(f"{path} already exists.")
        planned = [(t.position, t.condition, t.trial, t.repeat, json.dumps(t.shown)) for t in plan]
        with replacing(path) as scratch, transaction(scratch) as database:
            for name, columns in TABLES.items():
                database.execute(f"CREATE TABLE {name} ({columns})")
            identity = (FORMAT, study.record.id, reader, kind, number)
            database.execute("INSERT INTO reader VALUES (?, ?, ?, ?, ?)", identity)
            database.executemany("INSERT INTO plan VALUES (?, ?, ?, ?, ?)", planned)
            if details is not None:
                insert_sitting(database, details)
            insert_responses(database, done)
        return cls(path)

    def plan(self) -> list[Planned]:
        """The reader's main trials, in order."""
        with self._transaction() as database:
            rows = database.execute("SELECT position, condition, trial, repeat, shown FROM plan ORDER BY position")
            return [
                Planned("main", position, condition, trial, repeat, _decode_shown(shown))
                for position, condition, trial, repeat, shown in rows
            ]

    def responses(self, part: str | None = None) -> list[Response]:
        """The responses of one part, or of all, in the order given."""
        with self._transaction() as database:
            return _select_responses(database, part)

    def progress(self) -> dict[str, ConditionProgress]:
        """How far the reader is through each condition."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT plan.condition, count(saved), count(*), coalesce(max(saved), '') FROM plan LEFT JOIN responses "
                "ON part = 'main' AND responses.position = plan.position AND revision = 0 GROUP BY plan.condition"
            )
            return {condition: ConditionProgress(*counts) for condition, *counts in rows}

    def totals(self) -> tuple[int, int]:
        """Main trials done and planned."""
        conditions = self.progress().values()
        return sum(progress.done for progress in conditions), sum(progress.planned for progress in conditions)

    def sittings(self) -> list[dict[str, Any]]:
        """The details of each sitting, in order."""
        with self._transaction() as database:
            rows = database.execute("SELECT details FROM sittings ORDER BY number")
            return [json.loads(details) for (details,) in rows]

    def begin_sitting(self, details: dict[str, Any]) -> int:
        """Record a new sitting, and return its number."""
        with self._transaction() as database:
            return insert_sitting(database, details)

    def begin_trial(self, planned: Planned, sitting: int) -> int:
        """Record that a trial is about to be shown, and return how often it was shown before."""
        trial = (planned.part, planned.position)
        with self._transaction() as database:
            query = "SELECT count(*) FROM showings WHERE part = ? AND position = ?"
            (earlier,) = database.execute(query, trial).fetchone()
            database.execute("INSERT INTO showings VALUES (?, ?, ?, ?)", (*trial, sitting, now()))
        return earlier

    def save(self, response: Response) -> None:
        """Store a response. A second one to the same trial is refused."""
        with self._transaction() as database:
            insert_responses(database, [response])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with transaction(self.path, self._read_only) as database:
            yield database


def insert_sitting(database: sqlite3.Connection, details: dict[str, Any]) -> int:
    """Add a sitting within a transaction, and return its number."""
    added = database.execute("INSERT INTO sittings (details) VALUES (?)", (json.dumps({"started": now(), **details}),))
    assert added.lastrowid is not None
    return added.lastrowid


def insert_responses(database: sqlite3.Connection, responses: Sequence[Response]) -> None:
    """Add responses within a transaction."""
    (last,) = database.execute("SELECT coalesce(max(number), 0) FROM responses").fetchone()
    rows = []
    marks = []
    answers = []
    for number, response in enumerate(responses, last + 1):
        details = json.dumps(response.details) if response.details else None
        rows.append(vars(response) | {"number": number, "shown": _encode_shown(response.shown), "details": details})
        for image, estimates in enumerate(response.estimates):
            marks += [(number, image, parameter, value) for parameter, value in estimates.items()]
        for image, rating in enumerate(response.ratings):
            if rating is not None:
                answers.append((number, image, _RATING, rating))
    database.executemany(
        "INSERT INTO responses VALUES (:number, :part, :position, 0, :condition, :trial, :repeat, :shown, :choice, "
        ":seconds, :total_seconds, :contrast, :dropped_frames, :earlier_showings, :details, :sitting, :saved)",
        rows,
    )
    database.executemany("INSERT INTO marks (response, image, parameter, value) VALUES (?, ?, ?, ?)", marks)
    database.executemany("INSERT INTO answers VALUES (?, ?, ?, ?)", answers)


def _select_responses(database: sqlite3.Connection, part: str | None) -> list[Response]:
    rows = database.execute(
        "SELECT number, part, position, condition, trial, repeat, shown, choice, seconds, total_seconds, contrast, "
        "dropped_frames, earlier_showings, details, sitting, saved "
        "FROM responses WHERE part = coalesce(?, part) ORDER BY number",
        (part,),
    )
    responses = {}
    for row in rows:
        number, stored_part, position, condition, trial, repeat, encoded, choice = row[:8]
        seconds, total_seconds, contrast, dropped_frames, earlier_showings, details, sitting, saved = row[8:]
        shown = _decode_shown(encoded)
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
        )
    for number, image, parameter, value in database.execute("SELECT response, image, parameter, value FROM marks"):
        if number in responses:
            responses[number].estimates[image][parameter] = value
    for number, image, value in database.execute(
        "SELECT response, image, value FROM answers WHERE question = ?", (_RATING,)
    ):
        if number in responses:
            responses[number].ratings[image] = value
    return list(responses.values())


# Trials are many and their arrangements few, so each arrangement is converted once.
@cache
def _encode_shown(shown: tuple[int, ...]) -> str:
    return json.dumps(shown)


@cache
def _decode_shown(encoded: str) -> tuple[int, ...]:
    return tuple(json.loads(encoded))


def reader_path(study: StoredStudy, reader: str, pilot: bool = False) -> Path:
    """Where a new reader's file goes."""
    return study.store / _folder_name(pilot) / f"reader-{file_name(reader)}.sqlite"


def reader_paths(folder: Path, pilot: bool = False) -> list[Path]:
    """The readers' files in a study's folder."""
    return sorted((folder / _folder_name(pilot)).glob("[!.]*.sqlite"))


def _folder_name(pilot: bool) -> str:
    return "pilot" if pilot else "responses"


def readers_of(study: StoredStudy, pilot: bool = False) -> dict[str, ReaderFile]:
    """A study's readers or its pilots, by ID, each checked to have read this study's images."""
    files = [ReaderFile(path, study.read_only) for path in reader_paths(study.store, pilot)]
    readers: dict[str, ReaderFile] = {}
    for file in sorted(files, key=lambda file: natural_key(file.reader)):
        if file.study_id != study.record.id:
            raise of_another_study(file.path, study)
        if (file.kind == "pilot") != pilot:
            raise InputError(f"{file.path} is a {file.kind} reader's file, and is in the wrong folder.")
        if file.reader in readers:
            raise InputError(
                f"{readers[file.reader].path} and {file.path} both belong to reader '{file.reader}'. "
                "Move one out of the study, then bring it in with `readerlab merge`."
            )
        readers[file.reader] = file
    return readers


def of_another_study(path: Path, study: StoredStudy) -> InputError:
    """The error for a reader's file that doesn't go with a study's images."""
    return InputError(f"{path} belongs to another study: its reader saw other images than those of {study.path}.")


def discard_simulated(study: StoredStudy) -> list[str]:
    """Delete a study's simulated readers, and return their IDs."""
    study.require_writable()
    simulated = {reader: file for reader, file in readers_of(study).items() if file.kind == "simulated"}
    for file in simulated.values():
        file.path.unlink()
    if simulated:
        add_to_log(study.store, "simulated readers discarded", readers=list(simulated))
    return list(simulated)


def reader_lock(path: Path) -> FileLock:
    """The lock that a process holds while it adds to a reader's file. The system drops it if the process dies."""
    return FileLock(path.with_name(f".{path.stem}.lock"), timeout=0)


@contextmanager
def sole_use(study: StoredStudy, reader: str, pilot: bool = False) -> Iterator[None]:
    """Keep a second process off this reader."""
    study.require_writable()
    path = reader_path(study, reader, pilot)
    path.parent.mkdir(exist_ok=True)
    lock = reader_lock(path)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Reader '{reader}' is already reading this study in another process.") from None
    try:
        yield
    finally:
        lock.release()
