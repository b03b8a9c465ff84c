"""One SQLite file per reader. A response is on disk when `save` returns, and is never changed afterwards."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from readerlab.core.disk import replacing
from readerlab.core.errors import InputError
from readerlab.core.names import file_name, natural_key
from readerlab.study.folder import FORMAT, Study

Kind = Literal["human", "simulated", "pilot"]
SIMULATED = "simulated"
"""How the ID of every simulated reader starts."""

_SCHEMA = """
CREATE TABLE reader (format INTEGER, study TEXT, reader TEXT, kind TEXT, number INTEGER);
CREATE TABLE plan (position INTEGER PRIMARY KEY, condition TEXT, trial INTEGER, repeat INTEGER, shown TEXT);
CREATE TABLE sittings (number INTEGER PRIMARY KEY, details TEXT);
CREATE TABLE responses (
    part TEXT, position INTEGER, condition TEXT, trial INTEGER, repeat INTEGER, shown TEXT, choice INTEGER,
    estimates TEXT, ratings TEXT, seconds REAL, total_seconds REAL, contrast REAL, dropped_frames INTEGER,
    sitting INTEGER, saved TEXT, PRIMARY KEY (part, position)
);
"""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Planned:
    """A trial to show."""

    part: str
    position: int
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
    dropped_frames: int = 0
    sitting: int = 0
    saved: str = field(default_factory=now)

    @property
    def correct(self) -> bool | None:
        return None if self.choice is None else self.shown[self.choice] == 0


def _to_row(values: Iterable[Any]) -> list[Any]:
    return [json.dumps(value) if isinstance(value, list | tuple) else value for value in values]


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. The rollback journal keeps the file whole on its own, so copying it loses nothing."""
    try:
        with closing(sqlite3.connect(path, timeout=10)) as database, database:
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;")
            yield database
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} can't be used: {error}. Responses saved earlier are not affected.") from None
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from None


class ReaderFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with _connected(path) as database:
            tables = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'reader'").fetchall()
            row = tables and database.execute("SELECT format, study, reader, kind, number FROM reader").fetchone()
        if not row:
            raise InputError(f"{path} is damaged, or is not a reader's file.")
        version, self.study_id, self.reader, self.kind, self.number = row
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, newer than this readerlab's {FORMAT}. Upgrade readerlab.")

    @classmethod
    def create(
        cls, study: Study, reader: str, kind: Kind, number: int, plan: Sequence[Planned], done: Sequence[Response] = ()
    ) -> ReaderFile:
        path = reader_path(study, reader, kind == "pilot")
        if path.exists():
            raise InputError(f"{path} already exists.")
        with replacing(path) as scratch, _connected(scratch) as database:
            database.executescript(f"BEGIN; {_SCHEMA}")
            database.execute(
                "INSERT INTO reader VALUES (?, ?, ?, ?, ?)", (FORMAT, study.record.id, reader, kind, number)
            )
            database.executemany(
                "INSERT INTO plan VALUES (?, ?, ?, ?, ?)",
                (_to_row([t.position, t.condition, t.trial, t.repeat, t.shown]) for t in plan),
            )
            _insert(database, done)
        return cls(path)

    def plan(self) -> list[Planned]:
        with _connected(self.path) as database:
            rows = database.execute("SELECT * FROM plan ORDER BY position")
            return [Planned("main", *row[:-1], tuple(json.loads(row[-1]))) for row in rows]  # type: ignore[call-arg]

    def responses(self, part: str | None = None) -> list[Response]:
        decode = cache(json.loads)  # Few different values recur in a task without estimates.
        with _connected(self.path) as database:
            rows = database.execute("SELECT * FROM responses WHERE part = coalesce(?, part) ORDER BY rowid", (part,))
            decoded: Any = ((*row[:5], tuple(decode(row[5])), row[6], *map(decode, row[7:9]), *row[9:]) for row in rows)
            return [Response(*row) for row in decoded]

    def progress(self) -> dict[str, tuple[int, int, str]]:
        """For each condition: main trials done and planned, and when the last was saved."""
        with _connected(self.path) as database:
            rows = database.execute(
                "SELECT plan.condition, count(saved), count(*), coalesce(max(saved), '') FROM plan LEFT JOIN responses "
                "ON part = 'main' AND responses.position = plan.position GROUP BY plan.condition"
            )
            return {condition: (done, planned, last) for condition, done, planned, last in rows}

    def totals(self) -> tuple[int, int]:
        """Main trials done and planned."""
        done, planned, _ = zip(*self.progress().values(), strict=True)
        return sum(done), sum(planned)

    def save(self, response: Response) -> None:
        with _connected(self.path) as database:
            _insert(database, [response])

    def sittings(self) -> list[dict[str, Any]]:
        with _connected(self.path) as database:
            return [
                json.loads(details) for (details,) in database.execute("SELECT details FROM sittings ORDER BY number")
            ]

    def begin_sitting(self, details: dict[str, Any]) -> int:
        with _connected(self.path) as database:
            added = database.execute(
                "INSERT INTO sittings (details) VALUES (?)", (json.dumps({"started": now(), **details}),)
            )
            return added.lastrowid or 0


def _insert(database: sqlite3.Connection, responses: Sequence[Response]) -> None:
    names = [column.name for column in fields(Response)]
    rows = (_to_row(getattr(response, name) for name in names) for response in responses)
    database.executemany(f"INSERT INTO responses VALUES ({', '.join('?' * len(names))})", rows)


def reader_path(study: Study, reader: str, pilot: bool = False) -> Path:
    return study.path / ("pilot" if pilot else "responses") / f"reader-{file_name(reader)}.sqlite"


def reader_files(folder: Path, pilot: bool = False) -> list[ReaderFile]:
    paths = (folder / ("pilot" if pilot else "responses")).glob("[!.]*.sqlite")
    return sorted(map(ReaderFile, paths), key=lambda file: natural_key(file.reader))


def readers_of(study: Study, pilot: bool = False) -> dict[str, ReaderFile]:
    """The study's readers, each checked to have read this study's images."""
    readers: dict[str, ReaderFile] = {}
    for file in reader_files(study.path, pilot):
        require_same_study(study, file)
        if (file.kind == "pilot") != pilot:
            raise InputError(f"{file.path} is a {file.kind} reader's file, and is in the wrong folder.")
        if (first := readers.setdefault(file.reader, file)) is not file:
            raise InputError(
                f"{first.path} and {file.path} both belong to reader '{file.reader}'. "
                "Move one out of the study, then bring it in with `readerlab merge`."
            )
    return readers


def require_same_study(study: Study, file: ReaderFile) -> None:
    if file.study_id != study.record.id:
        raise InputError(
            f"{file.path} belongs to another study: its reader saw other images than those of {study.path}."
        )


@contextmanager
def sole_use(study: Study, reader: str, pilot: bool = False) -> Iterator[None]:
    """Keeps a second process off this reader. The system drops the lock if the process dies."""
    path = reader_path(study, reader, pilot)
    path.parent.mkdir(exist_ok=True)
    lock = FileLock(path.with_name(f".{path.stem}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Reader '{reader}' is already reading this study in another process.") from None
    try:
        yield
    finally:
        lock.release()
