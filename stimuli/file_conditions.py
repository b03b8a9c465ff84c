"""The conditions that a protocol leaves to its files: those of a manifest, and of the placeholders in a pattern.

They are written into the protocol's table, so that a study has them without the files.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

from readerlab.core.errors import InputError
from readerlab.core.names import natural_key
from readerlab.protocols.factors import NAMED_CONDITIONS, Level, as_level
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.tables import merged
from readerlab.stimuli.io.frames import Frames, file_settings, manifest_of, named_patterns, settings_key, written_name
from readerlab.stimuli.io.patterns import factors_in, filled

Combination = dict[str, Level]
"""A level of each of some factors."""


def with_conditions_from_files(protocol: Protocol) -> Protocol:
    """A protocol with a condition for each set of images that its files hold."""
    protocol = _divided(protocol, _in_patterns)
    protocol = _with_manifest_conditions(protocol)
    return _divided(protocol, _in_manifest)


def _has_manifest(protocol: Protocol, name: str) -> bool:
    """A study's own copy of a protocol no longer names its manifest."""
    settings = file_settings(protocol.conditions[name])
    return bool(settings and settings.manifest and (settings.manifest[0].is_file() or factors_in(settings.manifest)))


def _with_manifest_conditions(protocol: Protocol) -> Protocol:
    """A protocol that names no conditions gets those of its manifest, if that has several."""
    name, first = protocol.condition(None)
    settings = file_settings(first)
    if protocol.table.get("conditions"):
        return _with_rows_stated(protocol)
    manifest = manifest_of(first) if settings and not settings.condition and _has_manifest(protocol, name) else None
    if not manifest or len(manifest.conditions) < 2:
        return protocol
    conditions = {name: {settings_key(first): {"condition": name}} for name in manifest.conditions}
    try:
        return protocol.with_table(protocol.table | {"conditions": conditions})
    except InputError as error:
        raise InputError(f"{manifest.path}: {error}") from None


def _with_rows_stated(protocol: Protocol) -> Protocol:
    """Conditions that take a manifest's rows by their own names say so, where their names alone won't do.

    Those with factors are about to be renamed, and a processed one would seem to differ from any other only in that.
    """
    table = copy.deepcopy(protocol.table)
    for name, condition in protocol.conditions.items():
        settings = file_settings(condition)
        if not settings or settings.condition or not (condition.process or settings.factors):
            continue
        manifest = manifest_of(condition) if _has_manifest(protocol, name) else None
        if manifest and len(manifest.conditions) > 1:
            written = written_name(protocol, name)
            table["conditions"][written].setdefault(settings_key(condition), {})["condition"] = written
    return protocol if table == protocol.table else protocol.with_table(table)


def _in_patterns(protocol: Protocol, name: str) -> list[Combination]:
    """The combinations of levels on the disk. Each must have files for every one of the condition's patterns."""
    settings = file_settings(protocol.conditions[name])
    assert settings
    patterns = named_patterns(settings)
    if set(factors_in(patterns)) <= set(settings.select):
        return []
    stated = protocol.factors.get(name, {}) | settings.select
    found = [[one.words for one in filled(pattern, stated)] for pattern in patterns]
    combinations: list[dict[str, str]] = [{}]
    for own in found:
        # One that no files of this pattern match is kept, to be reported.
        matches = [[words | more for more in own if _agree(words, more)] or [words] for words in combinations]
        unmatched = [more for more in own if not any(_agree(words, more) for words in combinations)]
        combinations = _distinct([*(words for joined in matches for words in joined), *unmatched])
    for words in combinations:
        for pattern, own in zip(patterns, found, strict=True):
            if not any(_agree(words, more) for more in own):
                described = ", ".join(f"{factor} = {word}" for factor, word in words.items())
                raise InputError(f"There are files with {described}, but none of them at {pattern}.")
    levels = {factor: _as_levels({words[factor] for words in combinations}) for factor in factors_in(patterns)}
    return [{factor: levels[factor][words[factor]] for factor in levels} for words in combinations]


def _agree(first: dict[str, str], second: dict[str, str]) -> bool:
    return all(as_level(first[name]) == as_level(second[name]) for name in first.keys() & second.keys())


def _as_levels(words: set[str]) -> dict[str, Level]:
    """Numbers, unless two words such as "1.1" and "1.10" would become one."""
    levels = {word: as_level(word) for word in words}
    return levels if len(set(levels.values())) == len(words) else {word: word for word in words}


def _in_manifest(protocol: Protocol, name: str) -> list[Combination]:
    """The combinations of levels among a condition's rows."""
    settings = file_settings(protocol.conditions[name])
    if not settings or not _has_manifest(protocol, name):
        return []
    combinations = _distinct(row.levels for row in Frames(protocol, name).rows)
    return [] if set(combinations[0]) <= set(settings.select) else combinations


def _distinct(combinations: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({frozenset(combination.items()): combination for combination in combinations}.values())


def _divided(protocol: Protocol, find: Callable[[Protocol, str], list[Combination]]) -> Protocol:
    """Each condition as written, divided into one for each combination of levels that `find` gives."""
    written = protocol.table.get("conditions") or {"": {}}
    combinations: dict[str, list[Combination]] = {name: [] for name in written}
    changes: dict[str, dict[str, Any]] = {name: {} for name in written}
    searched = set()
    for name, condition in protocol.conditions.items():
        settings = file_settings(condition)
        own = written_name(protocol, name) if protocol.table.get("conditions") else ""
        # Conditions that differ only in their regions or their processing have the same files.
        files = (own, repr(settings.model_copy(update={"regions": ()}))) if settings else None
        if not settings or files in searched:
            continue
        searched.add(files)
        found = find(protocol, name)
        if found:
            factors = [*settings.factors, *(factor for factor in found[0] if factor not in settings.select)]
            changes[own] = {settings_key(condition): {"factors": list(dict.fromkeys(factors))}}
            stated = protocol.factors.get(name, {}) | settings.select
            combinations[own] += [{key: level for key, level in one.items() if key not in stated} for one in found]
    if not any(changes.values()):
        return protocol
    if "" in written and not any(combinations[""]):  # The protocol states every level itself.
        return protocol.with_table(merged(protocol.table, changes[""]))
    conditions = _conditions({name: merged(change, changes[name]) for name, change in written.items()}, combinations)
    return protocol.with_table(protocol.table | {"conditions": conditions})


def _conditions(written: dict[str, Any], combinations: dict[str, list[Combination]]) -> dict[str, Any]:
    """The `[conditions]` table. Written names become a factor if nothing else tells their conditions apart."""
    conditions = {}
    origins = {}
    for name, change in written.items():
        own = sorted(_distinct(combinations[name]), key=_in_natural_order) or [{}]
        for combination in own:
            labels = [f"{factor}={level}" for factor, level in combination.items() if len(own) > 1 or not name]
            new_name = ", ".join([name, *labels] if name else labels)
            conditions[new_name] = merged(change, {"factors": combination})
            origins[new_name] = name
    are_told_apart = len(_distinct(change["factors"] for change in conditions.values())) == len(conditions)
    if len(conditions) > len(written) and not are_told_apart:
        for new_name, change in conditions.items():
            change["factors"] = {NAMED_CONDITIONS: origins[new_name]} | change["factors"]
    return conditions


def _in_natural_order(combination: Combination) -> list[tuple[float, list[int | str]]]:
    return [(0, natural_key(level)) if isinstance(level, str) else (level, []) for level in combination.values()]
