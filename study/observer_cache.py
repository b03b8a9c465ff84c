"""Model observers' results on disk. A file is named by a hash of all that it depends on, so none is ever stale."""

from __future__ import annotations

import json
import zipfile
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from readerlab.analysis.observations import Observation, ObserverResult
from readerlab.core.disk import replacing
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.types import Array
from readerlab.study.folder import Study
from readerlab.study.observer_key import result_key

Record = TypeVar("Record")


def result_path(study: Study, condition: str, observer: str) -> Path:
    """Where an observer's result belongs. It raises `InputError` if a file that the observer names can't be read."""
    return study.store / "observers" / f"{result_key(study, condition, observer)}.npz"


def save_record(path: Path, record: Any) -> None:
    """Store a dataclass, such as an `ObserverResult`, as JSON with its arrays beside it. Nothing is pickled."""
    arrays: dict[str, Any] = {}

    def set_aside(array: Array) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = array
        return {"$array": name}

    text = json.dumps(asdict(record), default=set_aside)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, record=text, **arrays)


def load_record(path: Path, kind: type[Record]) -> Record | None:
    """What `save_record` stored. None for a file that is missing or damaged, which can be worked out again."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:

            def put_back(fields: dict[str, Any]) -> Any:
                return stored[fields["$array"]][()] if "$array" in fields else fields

            fields = json.loads(stored["record"].item(), object_hook=put_back)
        optional: Any = kind | None
        return _validator(optional).validate_python(fields)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


@cache
def _validator(kind: Any) -> TypeAdapter[Any]:
    """`kind` is a union, since Pydantic takes no configuration for a bare dataclass."""
    return TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))


def stored_result(study: Study, condition: str, observer: str) -> ObserverResult | None:
    """An observer's result for the study's present settings, if it has one."""
    try:
        path = result_path(study, condition, observer)
    except DamagedStudy:
        raise
    except InputError as error:
        return failure(observer, error)
    return load_record(path, ObserverResult)


def failure(observer: str, error: Exception) -> ObserverResult:
    """The result of an observer that couldn't run."""
    reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return ObserverResult([], [f"Observer '{observer}' could not run: {reason}"], failed=True)


def current_observations(study: Study) -> tuple[dict[tuple[str, str], Observation], list[str]]:
    """The results that match the protocol, by condition and name, and notes on them and on any that are missing."""
    observations = {}
    conditions_by_note: dict[str, dict[str, None]] = {}
    missing = []
    for name, condition in study.protocol.conditions.items():
        for observer in condition.observers:
            result = stored_result(study, name, observer)
            if result is None:
                missing.append(observer)
                continue
            for observation in result.observations:
                observations[name, observation.name] = replace(observation, protocol_name=observer)
            for note in result.notes:
                conditions_by_note.setdefault(note, {})[name] = None

    notes = []
    for note, conditions in conditions_by_note.items():
        everywhere = len(conditions) == len(study.conditions)
        notes.append(note if everywhere else f"In {', '.join(conditions)}: {note}")
    if missing:
        names = ", ".join(dict.fromkeys(missing))
        notes.append(f"Not shown, as they have no results for these settings: {names}. Run `readerlab observe`.")
    return observations, notes
