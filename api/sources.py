"""Everything there is to score, from a study or from tables."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.table import NAMES, Table
from readerlab.core.errors import InputError
from readerlab.core.types import PathLike
from readerlab.protocols.costs import ErrorCosts
from readerlab.study.tables.reading import TableLike, read_table

if TYPE_CHECKING:
    from readerlab.protocols.loading import ProtocolLike
    from readerlab.study.folder import Study

    Source: TypeAlias = Study | TableLike


def single(source: Any) -> Any:
    return source[0] if isinstance(source, list | tuple) and len(source) == 1 else source


def is_study(source: object) -> TypeGuard[PathLike]:
    if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
        return False
    return any((Path(source) / name).exists() for name in ("study.json", "images.h5")) or not any(
        Path(source).glob("*.[ct]sv")
    )


def under_protocol(study: Study, protocol: ProtocolLike | None) -> Study:
    """The study with another protocol's costs and, if it names any, observers. Nothing on disk changes."""
    if protocol is None:
        return study
    from readerlab.protocols.loading import load_protocol

    other, own = load_protocol(protocol), study.protocol
    if lacking := set(other.task.estimate) - set(own.task.estimate):
        raise InputError(f"The readers of {study.path} were not asked for {', '.join(sorted(lacking))}.")
    study = copy.copy(study)
    conditions = {}
    for name, condition in own.conditions.items():
        observers = other.conditions.get(name, other.condition(None)[1]).observers or condition.observers
        conditions[name] = condition.model_copy(update={"observers": observers})
    costed = own.common.model_copy(update={"costs": other.common.costs, "fit": other.common.fit})
    study.protocol = replace(own, common=costed, conditions=conditions, costed=other.task.estimate or own.task.estimate)
    study.protocol.costs.check_names(study.supports)
    return study


def study_dataset(study: Study, readers: bool = True) -> Dataset:
    from readerlab.study.observer_cache import current_observations, observation_rows
    from readerlab.study.responses import readers_of
    from readerlab.study.rows import response_table

    observations, notes = current_observations(study)
    frames = [observation_rows(observation, study, condition) for (condition, _), observation in observations.items()]
    if readers and len(responses := response_table(study)):
        if clash := set(responses["reader"]) & {name for _, name in observations}:
            raise InputError(f"'{clash.pop()}' names both a reader and an observer. Rename the observer.")
        frames.insert(0, responses)
        totals = {name: file.totals() for name, file in readers_of(study).items()}
        notes += [f"{name} has read {done} of {of} trials so far." for name, (done, of) in totals.items() if done < of]
    if not frames:
        hint = "Use `readerlab run`, `readerlab simulate` or `readerlab observe`."
        raise InputError(" ".join([*notes, f"{study.path} has nothing to score yet. {hint}" * readers]).strip())
    frame = pd.concat(frames, ignore_index=True)
    frame = frame.astype({name: "category" for name in NAMES if name in frame and name != "repeat"})
    return Dataset(
        Table(frame, notes),
        study.protocol.costs,
        study.supports | study.response_ranges,
        study.conditions,
        observations,
    )


def load_dataset(
    source: Source, protocol: ProtocolLike | None = None, columns: Mapping[str, str] | None = None
) -> Dataset:
    source = single(source)
    if is_study(source):
        from readerlab.study.folder import open_study

        if columns:
            raise InputError("--column renames a table's columns, but this is a study.")
        return study_dataset(under_protocol(open_study(source), protocol))
    if isinstance(source, list | tuple) and any(map(is_study, source)):
        raise InputError("Give one study at a time. `readerlab merge` brings in the readers of its copies.")
    table = read_table(source, columns)
    if protocol is None:
        has_estimates = any(name.startswith("true_") for name in table.frame) or {"utility", "localized"} & set(
            table.frame
        )
        return Dataset(table, None if has_estimates else ErrorCosts().matrix())
    from readerlab.protocols.loading import load_protocol

    loaded = load_protocol(protocol)
    return Dataset(table, loaded.costs, loaded.supports() | loaded.response_ranges(loaded.supports()))


def named_study(source: Source, protocol: ProtocolLike | None = None) -> Study | None:
    """The study that `source` names, under any other `protocol`. None if it names tables."""
    source = single(source)
    if not is_study(source):
        return None
    from readerlab.study.folder import open_study

    return under_protocol(open_study(source), protocol)
