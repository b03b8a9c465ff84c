"""What a packed station is given in place of the protocol that it lacks: readers' plans, and what they are shown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.study.dataclass_files import load_dataclass, save_dataclass
from readerlab.study.record import damaged
from readerlab.study.response_tables import Planned
from readerlab.study.stored import StoredStudy

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class _PlanColumns:
    """A plan, with an entry in each array for each trial."""

    conditions: Array
    trials: Array
    repeats: Array
    shown: Array


def save_plan(station: Path, number: int, plan: Sequence[Planned]) -> None:
    """Give a station the main trials of the reader who takes place `number` there."""
    columns = _PlanColumns(
        conditions=np.array([trial.condition for trial in plan]),
        trials=np.array([trial.trial for trial in plan]),
        repeats=np.array([trial.repeat for trial in plan]),
        shown=np.array([trial.shown for trial in plan]),
    )
    save_dataclass(_plan_path(station, number), columns)


def issued_plan(station: StoredStudy, number: int) -> list[Planned]:
    """The main trials of the reader who takes place `number` at a station."""
    assert station.record.station
    if number >= station.record.station.places:
        raise InputError(
            f"{station.path} has no place for another reader. Merge it, and pack a new station with more --places."
        )
    columns = _load(_plan_path(station.store, number), _PlanColumns)
    rows = zip(columns.conditions.tolist(), columns.trials.tolist(), columns.repeats.tolist(), strict=True)
    return [
        Planned("main", position, condition, trial, repeat, tuple(columns.shown[position].tolist()))
        for position, (condition, trial, repeat) in enumerate(rows)
    ]


def save_aids(station: Path, condition: str, aids: object) -> None:
    """Give a station a dataclass of what readers are shown of a condition's signal."""
    save_dataclass(_aids_path(station, condition), aids)


def packed_aids(station: StoredStudy, condition: str, kind: type[Stored]) -> Stored:
    """What `save_aids` stored, as the dataclass `kind`."""
    return _load(_aids_path(station.store, condition), kind)


def _plan_path(station: Path, number: int) -> Path:
    return station / "station" / f"plan-{number + 1}.npz"


def _aids_path(station: Path, condition: str) -> Path:
    return station / "station" / f"aids-{condition}.npz"


def _load(path: Path, kind: type[Stored]) -> Stored:
    stored = load_dataclass(path, kind)
    if stored is None:
        raise damaged(path)
    return stored
