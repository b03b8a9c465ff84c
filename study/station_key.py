"""The key to a packed station, which stays in the study: what each of the station's conditions and images really is."""

from __future__ import annotations

import json
import secrets
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.study.dataclass_files import load_dataclass, save_dataclass
from readerlab.study.record import PACKS, damaged
from readerlab.study.response_tables import Planned, decode_shown, transaction
from readerlab.study.stored import StoredStudy

STATION_PREFIX = "station-"
"""Starts the `id` of every station."""
_LEFT_BEHIND = json.dumps({"left_in_study": True})
"""The details of a response or a sitting that a station knows to have happened, but not what it held."""
_TABLES_OF_ANSWERS = ("marks", "answers")


@dataclass(frozen=True)
class StationKey:
    """What a station is not told.

    Attributes
    ----------
    id : str
        The station's, which its readers' files carry.
    aliases : dict of str to str
        What the station calls each condition.
    sources : dict of ndarray
        For each condition, (trial, alternative) at the station: which of the study's images it is, counted through
        the study's own (trial, alternative).
    places : list of int
        For each reader's place at the station, their place in the study's counterbalancing.
    first_new_place : int or None
        The place in the counterbalancing of the first new reader there. None if it has no place for one.
    """

    id: str
    aliases: dict[str, str]
    sources: dict[str, Array]
    places: list[int]
    first_new_place: int | None = None

    @classmethod
    def draw(cls, study: StoredStudy, places: list[int], first_new_place: int | None, shuffled: bool) -> StationKey:
        """A new key. Its draws come from the system, so that no seed gives them away."""
        rng = np.random.default_rng(secrets.randbits(128))
        task = study.protocol.task
        sources = {}
        for name in study.conditions:
            images = np.arange(study.trials(name) * task.alternatives).reshape(-1, task.alternatives)
            if shuffled and task.images_shown == 1:
                # Otherwise it would be known that just one of each two has a signal.
                images = rng.permuted(images)
            elif shuffled:
                images = rng.permuted(rng.permutation(images), axis=1)
            sources[name] = images
        aliases = {name: f"set-{secrets.token_hex(6)}" for name in study.conditions}
        return cls(STATION_PREFIX + secrets.token_hex(10), aliases, sources, places, first_new_place)

    def save(self, study: StoredStudy) -> None:
        """Keep it in the study."""
        save_dataclass(study.store / PACKS / f"{self.id}.npz", self)

    @classmethod
    def find(cls, study: StoredStudy, station_id: str) -> StationKey | None:
        """The key to a station, if it was packed from this study."""
        for path in (study.store / PACKS).glob("*.npz"):
            if path.stem == station_id:
                key = load_dataclass(path, cls)
                if key is None:
                    raise damaged(path)
                return key
        return None

    @classmethod
    def all_of(cls, study: StoredStudy) -> list[StationKey]:
        """The keys to all the stations that were packed from a study, but for any that is damaged."""
        keys = (load_dataclass(path, cls) for path in (study.store / PACKS).glob("*.npz"))
        return [key for key in keys if key]

    @cached_property
    def destinations(self) -> dict[str, Array]:
        """The inverse of `sources`: for each of the study's images, which of the station's it is."""
        return {name: np.argsort(images, axis=None).reshape(images.shape) for name, images in self.sources.items()}

    def at_station(self, trial: Planned) -> Planned:
        """One of the study's trials, as the station knows it."""
        return _moved(trial, self.aliases[trial.condition], self.destinations[trial.condition])

    def in_study(self, trial: Planned) -> Planned:
        """One of the station's trials, as the study knows it."""
        name = self._names[trial.condition]
        return _moved(trial, name, self.sources[name])

    @cached_property
    def _names(self) -> dict[str, str]:
        return {alias: name for name, alias in self.aliases.items()}

    def pack_reader(self, path: Path, place: int) -> None:
        """Change a copy of a reader's file into the station's. It keeps which trials they answered, but not how."""
        with transaction(path) as database:
            database.execute("UPDATE reader SET study = ?, number = ?", (self.id, place))
            _translate(database, self.at_station)
            for table in _TABLES_OF_ANSWERS:
                database.execute(
                    f"DELETE FROM {table} WHERE response IN (SELECT number FROM responses WHERE part = 'main')"
                )
            database.execute(
                "UPDATE responses SET choice = NULL, seconds = NULL, details = ? WHERE part = 'main'", (_LEFT_BEHIND,)
            )
            database.execute("UPDATE sittings SET details = ?", (_LEFT_BEHIND,))
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")  # SQLite's free pages would still hold what was deleted.

    def unpack_reader(self, path: Path, study_id: str, own: Path | None) -> None:
        """Change a copy of a station's reader's file into the study's, given the study's `own` file of that reader."""
        with transaction(path) as database:
            (place,) = database.execute("SELECT number FROM reader").fetchone()
            try:
                database.execute("UPDATE reader SET study = ?, number = ?", (study_id, self.places[place]))
                _translate(database, self.in_study)
            except LookupError:
                raise InputError(f"{path} is damaged: it has trials that its station was never given.") from None
            for alias, name in self._names.items():
                renamed = (json.dumps(alias), json.dumps(name))
                database.execute("UPDATE sittings SET details = replace(details, ?, ?)", renamed)
            if own:
                with transaction(own) as own_database:
                    _restore_left_behind(database, own_database)
            if database.execute("SELECT 1 FROM responses WHERE details = ?", (_LEFT_BEHIND,)).fetchone():
                raise InputError(
                    f"{path} goes on from responses that the study had when it was packed, and no longer has. "
                    "Restore that reader's file from a copy of the study."
                )


def _moved(trial: Planned, condition: str, images: Array) -> Planned:
    """Only main trials are shuffled. Those of practice show their answers anyway."""
    if trial.part != "main":
        return replace(trial, condition=condition)
    cases, shown = np.divmod(images[trial.trial, list(trial.shown)], images.shape[1])
    return replace(trial, condition=condition, trial=int(cases[0]), shown=tuple(shown.tolist()))


def _translate(database: sqlite3.Connection, translated: Callable[[Planned], Planned]) -> None:
    """Answers name images by their place on the screen, so only the trials themselves need changing."""
    for table, part in (("plan", "'main'"), ("responses", "part")):
        changes = []
        rows = database.execute(f"SELECT rowid, {part}, position, condition, trial, repeat, shown FROM {table}")
        for row, part_name, position, condition, case, repeat, shown in rows.fetchall():
            trial = translated(Planned(part_name, position, condition, case, repeat, decode_shown(shown)))
            changes.append((trial.condition, trial.trial, json.dumps(trial.shown), row))
        database.executemany(f"UPDATE {table} SET condition = ?, trial = ?, shown = ? WHERE rowid = ?", changes)


def _restore_left_behind(database: sqlite3.Connection, own: sqlite3.Connection) -> None:
    """Put back what `pack_reader` took out. A response is known by its number and the time at which it was saved."""
    blank = set(database.execute("SELECT number, saved FROM responses WHERE details = ?", (_LEFT_BEHIND,)))
    rows = own.execute("SELECT choice, seconds, details, number, saved FROM responses")
    restored = [row for row in rows if row[-2:] in blank]
    database.executemany(
        "UPDATE responses SET choice = ?, seconds = ?, details = ? WHERE number = ? AND saved = ?", restored
    )
    numbers = {number for number, _ in blank}
    for table in _TABLES_OF_ANSWERS:
        for row in own.execute(f"SELECT * FROM {table} ORDER BY rowid"):
            if row[0] in numbers:
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    for number, details in own.execute("SELECT number, details FROM sittings"):
        database.execute(
            "UPDATE sittings SET details = ? WHERE number = ? AND details = ?", (details, number, _LEFT_BEHIND)
        )
