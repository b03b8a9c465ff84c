"""A study's responses as the trial table, or as the ratings table where images were read one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from readerlab.core.types import Array, Values
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.responses import Response, readers_of


def _sampling_units(study: Study, condition: str) -> Array | None:
    """Names for the two images of each pair, where the case number alone would mislead about what is independent."""
    if study.protocol.conditions[condition].uses_files:
        patients = study.image_file(condition).patients()
        assert patients is not None
        # One patient says nothing about other patients, so the result then speaks for that patient's images.
        if min(len(np.unique(patients[:, side])) for side in (0, 1)) > 1:
            return np.char.add("patient-", patients[:, :2].astype(str))
    elif study.protocol.common.share and not any(other.uses_files for other in study.protocol.conditions.values()):
        return None
    numbers = np.arange(1, study.trials(condition) + 1).astype(str)
    return np.stack([np.char.add(f"{study.conditions.index(condition) + 1}{side}", numbers) for side in "pa"], axis=1)


def _identity(study: Study, reader: str, kind: str, condition: str, trials: Array) -> dict[str, Any]:
    return {"reader": reader, "reader_kind": kind, "condition": condition, "case": (trials + 1).astype(str)}


def pair_rows(
    study: Study,
    reader: str,
    kind: str,
    condition: str,
    trials: Array,
    correct: Array,
    estimates: Values,
    ratings: Array,
) -> pd.DataFrame:
    """`estimates` and `ratings` are (trial, alternative), with the signal-present image first."""
    columns = _identity(study, reader, kind, condition, trials) | {"correct": correct}
    if (alternatives := study.protocol.task.alternatives) > 2:
        columns["alternatives"] = alternatives
    if (units := _sampling_units(study, condition)) is not None:
        columns |= {"present_case": units[trials, 0], "absent_case": units[trials, 1]}
    columns |= {f"true_{name}": values[trials] for name, values in study.truth(condition).items()}
    answers = estimates | ({} if np.isnan(ratings).all() or alternatives > 2 else {"rating": ratings})
    for name, values in answers.items():
        columns |= {f"present_{name}": values[:, 0]} | ({f"absent_{name}": values[:, 1]} if alternatives == 2 else {})
    return pd.DataFrame(columns)


def image_rows(
    study: Study, reader: str, kind: str, condition: str, trials: Array, sides: Array, estimates: Values, ratings: Array
) -> pd.DataFrame:
    """One row for each image read. `sides` is 0 for a signal-present image."""
    columns = _identity(study, reader, kind, condition, trials) | {"truth": 1 - sides, "score": ratings}
    columns["case"] = np.char.add(np.where(sides == 0, "p", "a"), columns["case"])
    if (units := _sampling_units(study, condition)) is not None:
        columns["patient"] = units[trials, sides]
    for name, values in study.truth(condition).items():
        columns[f"true_{name}"] = np.where(sides == name.startswith(ABSENT_PREFIX), values[trials], np.nan)
    return pd.DataFrame(columns | {f"estimate_{name}": values for name, values in estimates.items()})


def response_rows(study: Study, reader: str, kind: str, responses: Sequence[Response]) -> pd.DataFrame:
    """The main trials among one reader's responses, in the order read."""
    task, frames = study.protocol.task, []
    main = sorted((response for response in responses if response.part == "main"), key=lambda r: r.condition)
    for condition, group in groupby(main, key=lambda r: r.condition):
        own = list(group)
        trials, shown = np.array([r.trial for r in own]), np.array([r.shown for r in own])
        estimates = {name: np.array([[e.get(name) for e in r.estimates] for r in own], float) for name in task.estimate}
        ratings = np.array([r.ratings for r in own], float)
        if task.kind == "rating":
            single = {name: values[:, 0] for name, values in estimates.items()}
            frame = image_rows(study, reader, kind, condition, trials, shown[:, 0], single, ratings[:, 0])
        else:
            places = np.argsort(shown, axis=1)
            ordered = {name: np.take_along_axis(values, places, 1) for name, values in estimates.items()}
            correct, rated = np.array([r.correct for r in own], int), np.take_along_axis(ratings, places, 1)
            frame = pair_rows(study, reader, kind, condition, trials, correct, ordered, rated)
            frame = frame.assign(present_side=places[:, 0], chosen_side=[r.choice for r in own])
        extras = ("repeat", "position", "seconds", "total_seconds", "dropped_frames", "sitting", "saved")
        frames.append(frame.assign(**{name: [getattr(r, name) for r in own] for name in extras}))
    return pd.concat(frames).sort_values("position", ignore_index=True) if frames else pd.DataFrame()


def response_table(study: StudyLike) -> pd.DataFrame:
    """Every reader's main trials. Practice, adaptive and pilot trials are never in it."""
    study = open_study(study)
    frames = [response_rows(study, name, file.kind, file.responses("main")) for name, file in readers_of(study).items()]
    return pd.concat([frame for frame in frames if len(frame)] or [pd.DataFrame()], ignore_index=True)
