"""One SQLite file for each reader. A response is on disk when `save` returns, and is never changed afterwards."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from readerlab.core.disk import replacing
from readerlab.core.errors import InputError
from readerlab.core.names import file_name, natural_key
from readerlab.study.log import add_to_log
from readerlab.study.record import FORMAT, now
from readerlab.study.response_tables import (
    TABLES,
    Planned,
    Response,
    StoredRows,
    decode_shown,
    encode_shown,
    insert_responses,
    insert_sitting,
    select_responses,
    select_scored_rows,
    stored_format,
    transaction,
)
from readerlab.study.stored import StoredStudy

Kind = Literal["human", "simulated", "pilot"]
SIMULATED = "simulated"
"""How the ID of every simulated reader starts."""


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
        with replacing(path) as scratch, transaction(scratch) as database:
            for name, columns in TABLES.items():
                database.execute(f"CREATE TABLE {name} ({columns})")
            identity = (FORMAT, study.record.id, reader, kind, number)
            database.execute("INSERT INTO reader VALUES (?, ?, ?, ?, ?)", identity)
            _insert_plan(database, plan)
            if details is not None:
                insert_sitting(database, details)
            insert_responses(database, done)
        return cls(path)

    def plan(self) -> list[Planned]:
        """The reader's main trials, in order."""
        with self._transaction() as database:
            rows = database.execute("SELECT position, condition, trial, repeat, shown FROM plan ORDER BY position")
            return [
                Planned("main", position, condition, trial, repeat, decode_shown(shown))
                for position, condition, trial, repeat, shown in rows
            ]

    def responses(self, part: str | None = None) -> list[Response]:
        """The responses that count, of one part or of all, in the order given: each trial's last."""
        latest = {(response.part, response.position): response for response in self.every_response(part)}
        return list(latest.values())

    def every_response(self, part: str | None = None) -> list[Response]:
        """Like `responses`, but with the answers that the reader went back and replaced. This list only ever grows."""
        with self._transaction() as database:
            return select_responses(database, part)

    def answered_positions(self) -> set[int]:
        """The places in the plan that have a response."""
        with self._transaction() as database:
            return {position for (position,) in database.execute("SELECT position FROM responses WHERE part = 'main'")}

    def scored_rows(self) -> StoredRows:
        """The same as `responses("main")`, as they are stored, which is much quicker to read."""
        with self._transaction() as database:
            return select_scored_rows(database)

    def extend_plan(self, trials: Sequence[Planned]) -> None:
        """Add main trials after those already planned."""
        with self._transaction() as database:
            _insert_plan(database, trials)

    def totals(self) -> tuple[int, int]:
        """Main trials done and planned."""
        return sum(self.done().values()), self.planned()

    def planned(self) -> int:
        """The number of main trials in the stored plan."""
        with self._transaction() as database:
            return database.execute("SELECT count(*) FROM plan").fetchone()[0]

    def done(self) -> dict[str, int]:
        """The number of main trials answered in each condition that has any."""
        return self._by_condition("count(DISTINCT position)")

    def last_saved(self) -> dict[str, str]:
        """The time of the last answer to a main trial, in each condition that has any."""
        return self._by_condition("max(saved)")

    def trial_seconds(self) -> list[float]:
        """How long the first answer to each main trial took, where that was timed."""
        with self._transaction() as database:
            query = "SELECT total_seconds FROM responses WHERE part = 'main' AND revision = 0 AND total_seconds > 0"
            return [seconds for (seconds,) in database.execute(query)]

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

    def save(self, *responses: Response) -> None:
        """Store all of the responses or none. A second one to a trial is refused, unless it is the next revision."""
        with self._transaction() as database:
            insert_responses(database, responses)

    def _by_condition(self, aggregate: str) -> dict[str, Any]:
        with self._transaction() as database:
            query = f"SELECT condition, {aggregate} FROM responses WHERE part = 'main' GROUP BY condition"
            return dict(database.execute(query))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with transaction(self.path, self._read_only) as database:
            yield database


def _insert_plan(database: sqlite3.Connection, plan: Sequence[Planned]) -> None:
    rows = [(trial.position, trial.condition, trial.trial, trial.repeat, encode_shown(trial.shown)) for trial in plan]
    database.executemany("INSERT INTO plan VALUES (?, ?, ?, ?, ?)", rows)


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
