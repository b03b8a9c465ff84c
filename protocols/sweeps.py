"""The conditions that a protocol asks for: `[conditions]`, crossed with `[factors]`, `[sweep]` and its regions."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import AXES
from readerlab.protocols.factors import NAMED_CONDITIONS, Level, check_factor_name, stated_levels
from readerlab.protocols.section import millimetres_in
from readerlab.protocols.signals import Signal
from readerlab.protocols.tables import FILE_KEYS, check_name, merged


@dataclass(frozen=True)
class _Choice:
    """One of the values that a sweep gives to a key, or one level of a factor."""

    key: str
    label: Level
    """How the condition's name shows it."""
    levels: dict[str, Level]
    change: Any


@dataclass(frozen=True)
class ConditionRecipe:
    """How to make one condition from the protocol's base tables."""

    name: str
    """Empty for the only condition of a protocol that names none."""
    changes: list[Any]
    """Tables to lay over the base, in order."""
    swept: dict[str, Any] = field(default_factory=dict)
    """The value of each swept key. Empty without a sweep."""
    levels: dict[str, Level] = field(default_factory=dict)
    """The level of each factor."""

    def with_choice(self, choice: _Choice) -> "ConditionRecipe":
        """The recipe of one of the conditions into which a sweep divides this one."""
        swept = self.swept or ({NAMED_CONDITIONS: self.name} if self.name else {})
        label = f"{choice.key}={choice.label}"
        name = f"{self.name}, {label}" if self.name else label
        change, stated = _without_factors(choice.change, name)
        levels = self.levels | choice.levels | stated
        return ConditionRecipe(name, [*self.changes, change], swept | {choice.key: choice.label}, levels)


def condition_recipes(table: dict[str, Any]) -> list[ConditionRecipe]:
    """A recipe for every combination of factors' levels, swept values and regions, within each named condition."""
    defaults, crossed = _top_level_factors(table.get("factors", {}))
    crossed += _swept_keys(table.get("sweep", {}), path=())
    named = _named_recipes(table.get("conditions") or {}, defaults)
    _check_count(len(named) * math.prod(len(choices) for choices in crossed))

    recipes = []
    for recipe, choices in itertools.product(named, itertools.product(*crossed)):
        for choice in choices:
            recipe = recipe.with_choice(choice)
        recipes += [recipe.with_choice(region) for region in _regions(table, recipe)] or [recipe]
        _check_count(len(recipes))
    if len({repr(sorted(recipe.levels.items())) for recipe in named}) < len(named):
        recipes = [_with_its_name_as_a_level(recipe) for recipe in recipes]
    return recipes if table.get("conditions") else [replace(one, name=one.name or "default") for one in recipes]


def _check_count(count: int) -> None:
    if count > limits.CONDITIONS:
        raise InputError(f"{count:,} conditions are past the limit of {limits.CONDITIONS:,}.")


def _with_its_name_as_a_level(recipe: ConditionRecipe) -> ConditionRecipe:
    """Named conditions that no factor tells apart are themselves a factor of the sweep."""
    if not recipe.swept:
        return recipe
    return replace(recipe, levels={NAMED_CONDITIONS: recipe.swept[NAMED_CONDITIONS]} | recipe.levels)


def _named_recipes(named: Any, defaults: dict[str, Level]) -> list[ConditionRecipe]:
    if not isinstance(named, dict):
        raise InputError("conditions: write each as [conditions.NAME].")
    recipes = []
    for name, written in named.items():
        check_name("condition", name)
        change, levels = _without_factors(written, name)
        recipes.append(ConditionRecipe(name, [change], levels=defaults | levels))
    return recipes or [ConditionRecipe("", [], levels=defaults)]


def _without_factors(change: Any, condition: str) -> tuple[Any, dict[str, Level]]:
    """A table of changes, and apart from it the levels that it states. They are labels, and change no image."""
    if not isinstance(change, dict):
        return change, {}
    try:
        levels = stated_levels(change.get("factors", {}))
    except InputError as error:
        raise InputError(f"in condition '{condition}', {error}") from None
    return {key: value for key, value in change.items() if key != "factors"}, levels


def _top_level_factors(factors: Any) -> tuple[dict[str, Level], list[list[_Choice]]]:
    """The default levels, and each `[factors.NAME]` table, which gives the changes that make each of its levels."""
    if not isinstance(factors, dict):
        return stated_levels(factors), []
    defaults = stated_levels({name: level for name, level in factors.items() if not isinstance(level, dict)})
    crossed = []
    for name, levels in factors.items():
        if name in defaults:
            continue
        if not levels or not all(isinstance(change, dict) for change in levels.values()):
            raise InputError(f"factors.{name}: give each level its changes, as in `50 = {{ noise.sigma = 14 }}`.")
        if any(key.isdecimal() for change in levels.values() for key in change):
            raise InputError(f'factors.{name}: put a level that has a decimal point in quotes, as in "12.5".')
        crossed.append([_Choice(name, level, stated_levels({name: level}), change) for level, change in levels.items()])
    return defaults, crossed


def _swept_keys(sweep: Any, path: tuple[str, ...]) -> list[list[_Choice]]:
    """The values of each key under `path` in the `[sweep]` table."""
    if isinstance(sweep, dict):
        swept_keys = []
        for key, inner in sweep.items():
            swept_keys.extend(_swept_keys(inner, (*path, key)))
        return swept_keys
    # Values may be tables, which can't go in a set as they are.
    if not path or not isinstance(sweep, list) or not sweep or len({repr(value) for value in sweep}) < len(sweep):
        raise InputError(f"{'.'.join(('sweep', *path))}: expected a list of different values.")
    _check_count(len(sweep))
    key = ".".join(path).removeprefix("factors.")
    numbered = [f"#{number}" for number in range(1, len(sweep) + 1)]
    # A file's name may identify a patient, so it never names a condition.
    short_names = numbered if path[-1] in FILE_KEYS else _short_names(sweep) or numbered
    factor, levels = _in_millimetres(key, short_names)
    choices = []
    for value, short_name, number, level in zip(sweep, short_names, numbered, levels, strict=True):
        # Stored studies know their conditions by name, and there any table but a processing step has its number.
        is_plain = isinstance(value, int | float | str) and path[-1] not in FILE_KEYS
        label = short_name if key == "process" else number
        if is_plain:
            label = value
        choices.append(_Choice(key, label, {factor: _as_word(level)}, _nested(path, value)))
    return [choices]


def _as_word(level: Any) -> Any:
    return level if isinstance(level, int | float | str) and not isinstance(level, bool) else str(level).lower()


def _nested(path: tuple[str, ...], value: Any) -> Any:
    for key in reversed(path):
        value = {key: value}
    return value


def _short_names(values: list[Any]) -> list[Any]:
    """Names that tell swept values apart: their kinds, or else their settings too. There may be none."""
    for with_settings in (False, True):
        names = [_short_name(value, with_settings) for value in values]
        if all(name != "" and len(str(name)) <= 40 for name in names) and len(set(map(repr, names))) == len(names):
            return names
    return []


def _short_name(value: Any, with_settings: bool) -> Any:
    """A number or word as it is, a table by its kind, and a list of tables by all of theirs."""
    if isinstance(value, list):
        return "+".join(str(_short_name(item, with_settings)) for item in value) or "none"
    if not isinstance(value, dict):
        return value
    kinds = [value[key] for key in ("name", "kind", "shape") if key in value]
    words = [str(kind) for kind in kinds[:1]]
    if with_settings:
        words += [f"{key} {setting}" for key, setting in value.items() if isinstance(setting, int | float)]
    return " ".join(words)


def _in_millimetres(factor: str, levels: Sequence[Any]) -> tuple[str, list[Any]]:
    """Lengths such as "2 mm" as numbers, of a factor whose name gives the unit. Anything else stays as it is."""
    lengths = [millimetres_in(level) for level in levels]
    if None not in lengths:
        return f"{factor}_mm", lengths
    return factor, list(levels)


def _regions(table: dict[str, Any], recipe: ConditionRecipe) -> list[_Choice]:
    """A choice for each of a condition's regions, if they are a factor. Other mistakes are left for validation."""
    images: Any = {}
    changes = [change for change in (table, *recipe.changes) if isinstance(change, dict)]
    for change in changes:
        images = merged(images, change.get("images", {}))
    factor = images.get("region_factor") if isinstance(images, dict) else None
    if not isinstance(factor, str):
        return []
    regions = images.get("regions")
    if not isinstance(regions, list) or not regions or not all(isinstance(region, dict) for region in regions):
        raise InputError("images.region_factor needs a list of regions, such as [{ x = 160, y = 94 }].")
    names = [region.get("name", number) for number, region in enumerate(regions, 1)]
    if len({str(name) for name in names}) < len(names):
        raise InputError("images.regions: two regions have the same name.")
    has_signal = any("signal" in change for change in changes)
    return [_region(factor, name, region, has_signal) for name, region in zip(names, regions, strict=True)]


def _region(factor: str, name: Any, region: dict[str, Any], has_signal: bool) -> _Choice:
    """One region as a condition. Its signal's parameters go to `[signal]`, and its tables are further changes."""
    signal_keys = {key for shape in Signal.kinds().values() for key in shape.model_fields}
    levels = stated_levels({check_factor_name(factor): name})
    change: dict[str, Any] = {"images": {"regions": [{}]}}
    for key, value in region.items():
        if key == "name":
            continue
        if isinstance(value, dict | list):
            change = merged(change, {key: value})
            continue
        if key in signal_keys and key not in AXES and has_signal:
            change.setdefault("signal", {})[key] = value
        else:
            change["images"]["regions"][0][key] = value
        if key not in AXES:
            attribute, [level] = _in_millimetres(f"signal.{key}" if key in signal_keys else key, [value])
            levels |= stated_levels({attribute: level})
    return _Choice(factor, levels[factor], levels, change)
