"""The conditions that a protocol's `[conditions]` and `[sweep]` ask for."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.protocols.tables import FILE_KEYS


@dataclass(frozen=True)
class ConditionRecipe:
    """How to make one condition from the protocol's base tables."""

    name: str
    changes: list[Any]
    """Tables to lay over the base, in order."""
    swept: dict[str, Any]
    """The value of each swept key. Empty without a sweep."""


@dataclass(frozen=True)
class _SweptValue:
    """One of the values that a sweep gives to a key."""

    path: tuple[str, ...]
    value: Any
    number: int

    @property
    def key(self) -> str:
        return ".".join(self.path)

    @property
    def label(self) -> int | float | str:
        # A file's name may identify a patient, so it never names a condition.
        if isinstance(self.value, int | float | str) and self.path[-1] not in FILE_KEYS:
            return self.value
        return f"#{self.number}"

    @property
    def change(self) -> Any:
        change = self.value
        for key in reversed(self.path):
            change = {key: change}
        return change


def condition_recipes(table: dict[str, Any]) -> list[ConditionRecipe]:
    """A recipe for every combination of swept values, within each named condition."""
    named = table.get("conditions") or {"default": {}}
    if not isinstance(named, dict):
        raise InputError("conditions: write each as [conditions.NAME].")
    swept_keys = _swept_keys(table.get("sweep", {}), path=())
    count = len(named) * math.prod(len(values) for values in swept_keys)
    if count > limits.CONDITIONS:
        raise InputError(f"{count:,} conditions are past the limit of {limits.CONDITIONS:,}.")
    if not swept_keys:
        return [ConditionRecipe(name, [change], {}) for name, change in named.items()]

    recipes = []
    for name, change in named.items():
        for combination in itertools.product(*swept_keys):
            changes = [change] + [value.change for value in combination]
            swept = {value.key: value.label for value in combination}
            labels = [f"{key}={label}" for key, label in swept.items()]
            if table.get("conditions"):
                swept = {"conditions": name} | swept
                labels.insert(0, name)
            recipes.append(ConditionRecipe(", ".join(labels), changes, swept))
    return recipes


def _swept_keys(sweep: Any, path: tuple[str, ...]) -> list[list[_SweptValue]]:
    """The values of each key under `path` in the `[sweep]` table."""
    if isinstance(sweep, dict):
        swept_keys = []
        for key, inner in sweep.items():
            swept_keys.extend(_swept_keys(inner, (*path, key)))
        return swept_keys
    # Values may be tables, which can't go in a set as they are.
    if not path or not isinstance(sweep, list) or not sweep or len({repr(value) for value in sweep}) < len(sweep):
        raise InputError(f"{'.'.join(('sweep', *path))}: expected a list of different values.")
    return [[_SweptValue(path, value, number) for number, value in enumerate(sweep, 1)]]
