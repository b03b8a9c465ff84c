"""What a model observer gave on a study's trials."""

from dataclasses import dataclass, field
from typing import Any

from readerlab.core.arrays import grouped
from readerlab.core.types import Values


@dataclass
class Observation:
    """One observer in one condition."""

    name: str
    arrays: Values
    """`correct` for each trial; `rating` and `estimate/P` as (trial, alternative); anything else that it gives."""
    ideal: bool = False
    figures: list[dict[str, Any]] = field(default_factory=list)
    """Results that come from a formula rather than from scoring its answers."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What it settled on where the protocol was silent."""

    def group(self, prefix: str) -> Values:
        return grouped(self.arrays, prefix)


@dataclass
class Outcome:
    """All that one `[observers.NAME]` table gave in one condition."""

    observations: list[Observation]
    notes: list[str]
