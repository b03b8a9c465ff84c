"""The factors of a study's conditions: their levels, and which conditions differ in just the ones named."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from readerlab.analysis.inference.comparisons import ALL_PAIRS_UP_TO, ConditionPair
from readerlab.analysis.results import Row
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import column_key, listed
from readerlab.protocols.factors import Level

Item = TypeVar("Item")
_WITH_UNIT = re.compile(r"(?P<number>\d+(?:\.\d+)?)[ _]?(?P<unit>[^\d\s.,_]\D*)")


def level_text(level: Level) -> str:
    """A level as it is shown and typed."""
    return level if isinstance(level, str) else f"{level:g}"


@dataclass(frozen=True)
class Setting:
    """Conditions that agree in the factors that are held fixed."""

    levels: dict[str, Level]
    conditions: list[str]

    def __str__(self) -> str:
        return ", ".join(f"{factor}={level_text(level)}" for factor, level in self.levels.items())

    @property
    def columns(self) -> Row:
        """How a row of results says which setting it is for."""
        if not self.levels:
            return {}
        return {"at": str(self)} | {f"factor_{factor}": level for factor, level in self.levels.items()}


@dataclass(frozen=True)
class FactorDesign:
    """Each condition's level of each factor."""

    factors: Mapping[str, Mapping[str, Level]]

    @property
    def varying(self) -> list[str]:
        """The factors that have several levels."""
        return [factor for factor in self._names if len(self.levels(factor)) > 1]

    @property
    def _names(self) -> list[str]:
        return list(next(iter(self.factors.values()), {}))

    def levels(self, factor: str) -> list[Level]:
        """A factor's levels, in the order of the conditions."""
        return list(dict.fromkeys(levels[factor] for levels in self.factors.values()))

    def is_number(self, factor: str) -> bool:
        """Whether a factor's levels are numbers, rather than names."""
        return not any(isinstance(level, str) for level in self.levels(factor))

    def is_quantity(self, factor: str) -> bool:
        """Whether a factor's levels are all numbers above 0, so that they have ratios."""
        return all(not isinstance(level, str) and level > 0 for level in self.levels(factor))

    def without_unit(self, factor: str) -> FactorDesign:
        """The design with levels such as "25 mAs" and "50 mAs" as numbers, if all of a factor's have one unit."""
        parts = {level: _WITH_UNIT.fullmatch(str(level)) for level in self.levels(factor)}
        numbers = {level: float(part["number"]) for level, part in parts.items() if part}
        units = {part["unit"] for part in parts.values() if part}
        if len(set(numbers.values())) < len(parts) or len(units) != 1:
            return self
        return FactorDesign({name: {**own, factor: numbers[own[factor]]} for name, own in self.factors.items()})

    def factor_named(self, name: str) -> str:
        """The factor that a user means, which must have levels to compare."""
        if not self._names:
            raise InputError(
                f"There is no factor '{name}', since the conditions have none. Give each condition `factors` in the "
                "protocol, or name a table's column with --factor."
            )
        factor = _matching(name, {factor: factor for factor in self._names}, "factor")
        if factor not in self.varying:
            raise InputError(f"The factor '{factor}' has only one level among the conditions that have results.")
        return factor

    def level_pairs(self, factor: str, reference: str | None = None) -> list[tuple[Level, Level]]:
        """Every two levels, or each other level with a reference. With many levels, that is by default the first."""
        levels = self.levels(factor)
        if reference is None and len(levels) <= ALL_PAIRS_UP_TO:
            return list(itertools.combinations(levels, 2))
        base = levels[0]
        if reference is not None:
            base = _matching(str(reference), {level_text(level): level for level in levels}, f"level of {factor}")
        return [(level, base) for level in levels if level != base]

    def settings(self, varied: Sequence[str]) -> list[Setting]:
        """The conditions, grouped by their levels of all but the `varied` factors. Numbers are in rising order."""
        held = self._held_factors(varied)
        # An insert's size and contrast add nothing to its name.
        naming = [factor for place, factor in enumerate(held) if not self._follows(factor, held[:place])]
        settings: dict[tuple[Level, ...], Setting] = {}
        for condition, levels in self.factors.items():
            own = {factor: levels[factor] for factor in naming}
            settings.setdefault(tuple(own.values()), Setting(own, [])).conditions.append(condition)
        return [settings[key] for key in sorted(settings, key=lambda key: list(map(self._rank, naming, key)))]

    def _rank(self, factor: str, level: Level) -> float:
        return float(level) if self.is_number(factor) else self.levels(factor).index(level)

    def pairs(self, factor: str, reference: str | None = None) -> list[ConditionPair]:
        """The conditions that compare a factor's levels, at each setting of the others."""
        pairs = []
        for setting in self.settings([factor]):
            for first, second in self.level_pairs(factor, reference):
                columns = {"factor": factor, "level_a": level_text(first), "level_b": level_text(second)}
                for a in self.with_level(setting, factor, first):
                    for b in self.with_level(setting, factor, second):
                        pairs.append(ConditionPair(a, b, columns | setting.columns))
        return pairs

    def describes(self, factor: str) -> list[str]:
        """A factor, and those whose levels go one to one with its own, as an insert's name goes with its size."""
        return [other for other in self.varying if self._follows(other, [factor]) and self._follows(factor, [other])]

    def with_level(self, setting: Setting, factor: str, level: Level) -> list[str]:
        """Those of a setting's conditions that have one level of a factor."""
        return [condition for condition in setting.conditions if self.factors[condition][factor] == level]

    def confounding_notes(self, varied: Sequence[str]) -> list[str]:
        """A caution where another factor can't be held fixed, because it changes with those compared."""
        held = self._held_factors(varied)
        tied = [factor for factor in self.varying if factor not in varied and factor not in held]
        if not tied:
            return []
        return [f"The levels of {listed(tied)} change with those of {listed(varied)}, so the comparison includes that."]

    def _held_factors(self, varied: Sequence[str]) -> list[str]:
        """The others, without any that only follow from the varied ones, as the noise follows from the dose."""
        held = [factor for factor in self.varying if factor not in varied]
        for factor in reversed(held.copy()):
            others = [other for other in held if other != factor]
            if self._follows(factor, [*varied, *others]) and not self._follows(factor, others):
                held.remove(factor)
        return held

    def _follows(self, factor: str, others: Iterable[str]) -> bool:
        """Whether conditions that agree in the others always agree in this factor."""
        seen: dict[tuple[Level, ...], Level] = {}
        for levels in self.factors.values():
            key = tuple(levels[other] for other in others)
            if seen.setdefault(key, levels[factor]) != levels[factor]:
                return False
        return True


def _matching(given: str, choices: Mapping[str, Item], what: str) -> Item:
    """The choice of this name, however it is spelled if that leaves no doubt."""
    if given in choices:
        return choices[given]
    alike = [name for name in choices if column_key(name) == column_key(given)]
    if len(alike) != 1:
        raise unknown(what, given, choices)
    return choices[alike[0]]
