"""Responses, with the costs and model observers that go with them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from readerlab.analysis.measures.readings import Readings, split_readings
from readerlab.analysis.observations import Observation
from readerlab.analysis.table import Table
from readerlab.core.errors import InputError
from readerlab.core.types import Range
from readerlab.protocols.costs import CostMatrix


@dataclass
class Dataset:
    """Everything there is to score, whether it came from a study or from tables."""

    table: Table
    costs: CostMatrix | None
    ranges: Mapping[str, Range] | None = None
    conditions: list[str] = field(default_factory=list)
    """A study's conditions, in its own order. Empty for a table."""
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
        order = {name: at for at, name in enumerate(self.conditions)}
        return sorted(cells, key=lambda cell: order.get(cell.condition, 0))
