"""Everything there is to score, from a study or from tables."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import pandas as pd

from ..protocols.costs import CostMatrix, ErrorCosts
from ..protocols.errors import InputError
from ..protocols.priors import Range
from ..study.disk import PathLike
from ..study.tables import NAMES, Table, TableLike, read_table
from .measures.readings import Readings, split_readings

if TYPE_CHECKING:
    from ..protocols.loading import ProtocolLike
    from ..study.folder import Study
    from ..study.observations import Observation

    Source: TypeAlias = Study | TableLike


@dataclass
class Evidence:
    table: Table
    costs: CostMatrix | None
    ranges: Mapping[str, Range] | None = None
    study: Study | None = None
    observations: dict[tuple[str, str], Observation] = field(default_factory=dict)

    @cached_property
    def cells(self) -> list[Readings]:
        if self.table.shape == "counts":
            raise InputError(
                "This table holds counts, not trials. It can give a psychometric function: use --measure threshold."
            )
        if not {"correct", "score"} & set(self.table.frame):
            raise InputError("This table has no column 'correct', so there is nothing to score.")
        cells = split_readings(self.table)
        for cell in cells:
            if cell.kind == "observer" and (observation := self.observations.get((cell.condition, cell.reader))):
                cell.traced = observation.group("traced")
        order = {name: at for at, name in enumerate(self.study.conditions if self.study else ())}
        return sorted(cells, key=lambda cell: order.get(cell.condition, 0))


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
    from ..protocols.loading import load_protocol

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


def study_evidence(study: Study, readers: bool = True) -> Evidence:
    from ..study.observations import current_observations
    from ..study.responses import readers_of
    from ..study.rows import response_table

    observations, notes = current_observations(study)
    frames = [observation.rows(study, condition) for (condition, _), observation in observations.items()]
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
    return Evidence(
        Table(frame, notes), study.protocol.costs, study.supports | study.response_ranges, study, observations
    )


def gather(source: Source, protocol: ProtocolLike | None = None, columns: Mapping[str, str] | None = None) -> Evidence:
    source = single(source)
    if is_study(source):
        from ..study.folder import open_study

        if columns:
            raise InputError("--column renames a table's columns, but this is a study.")
        return study_evidence(under_protocol(open_study(source), protocol))
    if isinstance(source, list | tuple) and any(map(is_study, source)):
        raise InputError("Give one study at a time. `readerlab merge` brings in the readers of its copies.")
    table = read_table(source, columns)
    if protocol is None:
        has_estimates = any(name.startswith("true_") for name in table.frame) or {"utility", "localized"} & set(
            table.frame
        )
        return Evidence(table, None if has_estimates else ErrorCosts().matrix())
    from ..protocols.loading import load_protocol

    loaded = load_protocol(protocol)
    return Evidence(table, loaded.costs, loaded.supports() | loaded.response_ranges(loaded.supports()))
