"""Factors: the labels, such as a dose or a reconstruction, that say how conditions differ."""

import math
import re
from collections.abc import Mapping
from typing import Any

from readerlab.core.errors import InputError
from readerlab.protocols.tables import FILE_KEYS, check_name

Level = int | float | str
Factors = dict[str, dict[str, Level]]
"""For each condition, the level of each factor."""

NAMED_CONDITIONS = "conditions"
"""The factor whose levels are the names in `[conditions]`, where those are crossed with something else."""

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")


def as_level(text: str) -> Level:
    """A level that was written as text, such as the name of a folder.

    >>> as_level("010"), as_level("12.5"), as_level("fbp")
    (10, 12.5, 'fbp')
    """
    if not _NUMBER.fullmatch(text):
        return text
    return float(text) if "." in text else int(text)


def stated_levels(table: Any) -> dict[str, Level]:
    """The levels in a `factors` table, checked."""
    if not isinstance(table, dict):
        raise InputError('factors: expected a table, such as { recon = "fbp", dose = 25 }.')
    return {check_factor_name(name): _checked_level(name, level) for name, level in table.items()}


def check_factor_name(name: str) -> str:
    """Refuse a name that can't be a factor's, and give back any other."""
    check_name("factor", name)
    if name in FILE_KEYS:
        raise InputError(f"'{name}' can't name a factor, since it names files elsewhere. Choose another word.")
    return name


def _checked_level(name: str, level: Any) -> Level:
    if isinstance(level, bool):
        return "yes" if level else "no"
    if isinstance(level, str):
        check_name(f"level of '{name}'", level)
        return level
    if isinstance(level, int | float) and math.isfinite(level):
        return level
    raise InputError(
        f"factors.{name}: expected one number or word, not {str(level)[:60]}. "
        f"To make a condition for each of several levels, write them under [factors.{name}]."
    )


def factor_table(levels: Mapping[str, Mapping[str, Level]]) -> Factors:
    """Every condition's levels, with the factors in one order. A factor's levels are all numbers, or all text."""
    names = list(dict.fromkeys(factor for own in levels.values() for factor in own))
    if not names:
        return {}
    table: Factors = {condition: {} for condition in levels}
    for factor in names:
        lacking = [condition for condition, own in levels.items() if factor not in own]
        if lacking:
            raise InputError(
                f"condition '{lacking[0]}' has no level of the factor '{factor}'. Give it one, or put "
                f"factors.{factor} at the top of the protocol as the default."
            )
        written = {condition: own[factor] for condition, own in levels.items()}
        numbers = {
            condition: as_level(level) if isinstance(level, str) else level for condition, level in written.items()
        }
        are_numbers = not any(isinstance(number, str) for number in numbers.values())
        # "1.1" and "1.10" may be two versions of a program.
        are_numbers = are_numbers and len(set(numbers.values())) == len({_as_text(level) for level in written.values()})
        for condition in levels:
            table[condition][factor] = numbers[condition] if are_numbers else _as_text(written[condition])
    return table


def _as_text(level: Level) -> str:
    return level if isinstance(level, str) else f"{level:.15g}"
