"""Model observers' results on disk. A file is named by a hash of all that it depends on, so none is ever stale.

The exception is a plug-in, without which a result must still be found. A result holds its plug-in's fingerprint.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from readerlab.analysis.observations import Observation, ObserverResult
from readerlab.core.errors import DamagedStudy, InputError
from readerlab.core.plugins import find, is_loaded
from readerlab.protocols.condition import Condition
from readerlab.protocols.observers import IdealSettings
from readerlab.study.dataclass_files import load_dataclass
from readerlab.study.folder import Study
from readerlab.study.observer_key import result_key

NOT_OBSERVED = "Not shown, as they have no results for these settings"
"""Starts the note on observers that have yet to be run."""


def result_path(study: Study, condition: str, observer: str, is_bound: bool = False) -> Path:
    """Where an observer's result belongs. It raises `InputError` if a file that the observer names can't be read."""
    suffix = "-unprocessed" if is_bound else ""
    return study.store / "observers" / f"{result_key(study, condition, observer)}{suffix}.npz"


def results_of(condition: Condition) -> list[tuple[str, bool]]:
    """Each observer's name, and whether the result is the bound that an ideal one adds where images are processed."""
    results = []
    for name, settings in condition.observers.items():
        results.append((name, False))
        if condition.process and isinstance(settings, IdealSettings) and settings.background != "known":
            results.append((name, True))
    return results


def stored_result(study: Study, condition: str, observer: str, is_bound: bool = False) -> ObserverResult | None:
    """An observer's result for the study's present settings, if it has one."""
    try:
        path = result_path(study, condition, observer, is_bound)
    except DamagedStudy:
        raise
    except InputError as error:
        return failure(observer, error)
    return current_result(path)


def current_result(path: Path) -> ObserverResult | None:
    """The result at a `result_path`, unless a plug-in that is loaded has been edited since it gave that."""
    result = load_dataclass(path, ObserverResult)
    if result is None:
        return None
    edited = [name for name, then in result.fingerprints.items() if is_loaded(name) and find(name).fingerprint != then]
    return None if edited else result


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
        for observer, is_bound in results_of(condition):
            result = stored_result(study, name, observer, is_bound)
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
        notes.append(f"{NOT_OBSERVED}: {names}. Run `readerlab observe`.")
    return observations, notes
