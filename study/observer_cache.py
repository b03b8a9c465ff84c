"""Model observers' answers on disk. A file is named by a hash of all that it depends on, so none is ever stale."""

from __future__ import annotations

import json
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd

from readerlab.analysis.observations import Observation, Outcome
from readerlab.core.arrays import grouped, prefixed
from readerlab.core.disk import replacing
from readerlab.core.types import Values
from readerlab.protocols.observers import IdealSettings
from readerlab.protocols.protocol import digest
from readerlab.study.folder import Study
from readerlab.study.rows import image_rows, pair_rows


def outcome_path(study: Study, condition: str, observer: str) -> Path:
    own = study.protocol.conditions[condition]
    settings = own.observers[observer]
    costs = [cost.formula.text for cost in study.protocol.costs]
    key = digest(
        metadata.version("readerlab"),
        study.record.id,
        condition,
        observer,
        settings,
        own.pixels_per_degree,
        study.protocol.task.estimate,
        costs if isinstance(settings, IdealSettings) or settings.kind == "fitted" else None,  # type: ignore[attr-defined]
    )
    return study.path / "observers" / f"{key}.npz"


def save_arrays(path: Path, arrays: Values) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load_arrays(path: Path) -> Values | None:
    """None for a file that is missing or damaged, which can simply be worked out again."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def save_outcome(path: Path, outcome: Outcome) -> None:
    about = [{key: value for key, value in vars(one).items() if key != "arrays"} for one in outcome.observations]
    arrays = {"about": np.array(json.dumps([about, outcome.notes]))}
    for number, observation in enumerate(outcome.observations):
        arrays |= prefixed(str(number), observation.arrays)
    save_arrays(path, arrays)


def load_outcome(path: Path) -> Outcome | None:
    if (arrays := load_arrays(path)) is None:
        return None
    about, notes = json.loads(arrays["about"].item())
    return Outcome([Observation(arrays=grouped(arrays, str(at)), **one) for at, one in enumerate(about)], notes)


def current_observations(study: Study) -> tuple[dict[tuple[str, str], Observation], list[str]]:
    """The results that match the protocol, by condition and name, and notes on them and on any that are missing."""
    found, missing, notes = dict[tuple[str, str], Observation](), dict[str, None](), dict[str, list[str]]()
    for condition, own in study.protocol.conditions.items():
        for observer in own.observers:
            if outcome := load_outcome(outcome_path(study, condition, observer)):
                found |= {(condition, observation.name): observation for observation in outcome.observations}
                for note in outcome.notes:
                    notes.setdefault(note, []).append(condition)
            else:
                missing[observer] = None
    said = [
        note if len(where) == len(study.conditions) else f"In {', '.join(where)}: {note}"
        for note, where in notes.items()
    ]
    if missing:
        said.append(
            f"Not shown, as they have no results for these settings: {', '.join(missing)}. Run `readerlab observe`."
        )
    return found, said


def observation_rows(observation: Observation, study: Study, condition: str) -> pd.DataFrame:
    ratings, estimates = observation.arrays["rating"], observation.group("estimate")
    trials, who = np.arange(len(ratings)), (study, observation.name, "observer", condition)
    if study.protocol.task.kind == "rating":
        flat = {name: values.ravel() for name, values in estimates.items()}
        return image_rows(*who, trials.repeat(2), np.tile([0, 1], len(trials)), flat, ratings.ravel())
    return pair_rows(*who, trials, observation.arrays["correct"], estimates, ratings)
