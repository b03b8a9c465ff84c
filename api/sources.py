"""Everything there is to score, from a study or from tables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard, Unpack

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.table import Table
from readerlab.api.other_protocol import load_other_protocol, under_protocol
from readerlab.api.study_dataset import study_dataset, unmarked_up_to
from readerlab.core.errors import InputError
from readerlab.core.outputs import is_study_folder
from readerlab.core.types import PathLike
from readerlab.protocols.costs import CostMatrix, ErrorCosts
from readerlab.protocols.loading import ProtocolLike
from readerlab.protocols.protocol import Protocol
from readerlab.study.folder import Study, open_study
from readerlab.study.tables.files import table_paths, tables_in
from readerlab.study.tables.options import TableOptions, refuse_table_options
from readerlab.study.tables.reading import TableLike, read_table

Source: TypeAlias = Study | TableLike


def single(source: Any) -> Any:
    """The one item of a list that has only one, as the command line gives. Anything else as it is."""
    if isinstance(source, list | tuple) and len(source) == 1:
        return source[0]
    return source


def is_study(source: object) -> TypeGuard[PathLike]:
    """Whether a source is a study's folder. So is a folder with no tables, whose error then says what it lacks."""
    if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
        return False
    folder = Path(source)
    return is_study_folder(folder) or not tables_in(folder)


def input_paths(source: Source | ProtocolLike, protocol: ProtocolLike | None) -> list[object]:
    """What a command reads, which none of its outputs may replace."""
    source = single(source)
    if isinstance(source, str | os.PathLike | list | tuple) and not is_study(source):
        return [*table_paths(source), protocol]
    return [protocol]


def named_study(source: Source, protocol: ProtocolLike | None = None) -> Study | None:
    """The study that `source` names, under any other `protocol`. None if it names tables."""
    source = single(source)
    return under_protocol(open_study(source), protocol) if is_study(source) else None


def load_dataset(
    source: Source, protocol: ProtocolLike | None = None, **table_options: Unpack[TableOptions]
) -> Dataset:
    """Read a study or tables, with the costs and observers that `protocol` states in place of their own."""
    source = single(source)
    if is_study(source):
        refuse_table_options(table_options)
        return study_dataset(under_protocol(open_study(source), protocol))
    if isinstance(source, list | tuple) and any(is_study(item) for item in source):
        raise InputError("Give one study at a time. `readerlab merge` brings in the readers of its copies.")
    return _table_dataset(
        read_table(source, **table_options), None if protocol is None else load_other_protocol(protocol)
    )


def _table_dataset(table: Table, protocol: Protocol | None) -> Dataset:
    dataset = Dataset(table, _assumed_costs(table), factors=table.factors)
    if protocol is None:
        return dataset
    _, first_condition = protocol.condition(None)
    dataset.geometries = {
        name: protocol.conditions.get(name, first_condition).geometry for name in table.frame["condition"].unique()
    }
    dataset.unmarked_up_to = unmarked_up_to(protocol)
    if "costs" in protocol.table:
        supports = protocol.supports()
        dataset.costs, dataset.ranges = protocol.costs, supports | protocol.response_ranges(supports)
    return dataset


def _assumed_costs(table: Table) -> CostMatrix | None:
    # Costs of 1 for each error would ignore a table's estimates, and so are assumed only where it has none.
    has_estimates = any(name.startswith("true_") or name in ("utility", "localized") for name in table.frame)
    return None if has_estimates else ErrorCosts().matrix()
