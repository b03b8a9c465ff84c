"""From a TOML file or a dictionary to a validated protocol."""

from __future__ import annotations

import itertools
import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from readerlab.core import limits
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import read_text
from readerlab.protocols.priors import Choice
from readerlab.protocols.protocol import Common, Condition, Protocol
from readerlab.protocols.section import Context, Section, spelled

ProtocolLike = Protocol | Mapping[str, Any] | str | os.PathLike[str]
AnySection = TypeVar("AnySection", bound=Section)

_NAMED_TABLES = ("conditions", "observers", "parameters")
_PRIOR_KEYS = {"uniform", "normal", "log_uniform", "choice"}
FILE_KEYS = ("file", "files", "present", "absent", "manifest", "photometer")
_SYNONYMS = {"discrete": "choice", "loguniform": "log_uniform", "center": "centre", "localization": "localisation"}
_SIGNAL_KEYS = ("amplitude", "x", "y", "insertion")
_DEEPEST = 12


def load_protocol(source: ProtocolLike, folder: Path | None = None) -> Protocol:
    """Read a protocol from a TOML file, or from a dictionary whose file names start at `folder`."""
    if isinstance(source, Protocol):
        return source
    if isinstance(source, Mapping):
        return _build(dict(source), None, (folder or Path()).absolute())
    path = Path(source)
    text = read_text(path, limits.PROTOCOL_BYTES)
    try:
        return _build(tomllib.loads(text), text, path.absolute().parent)
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, InputError) else f"this is not valid TOML. {error}"
        raise InputError(f"{path}: {cause}") from None


def validate(section: type[AnySection], table: Any, context: Context | None = None) -> AnySection:
    try:
        return section.model_validate(table, context=context)
    except ValidationError as error:
        raise InputError(_explain(error)) from None


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"] if isinstance(part, str))
    if first["type"] == "value_error":
        cause = str(first["ctx"]["error"])
    elif first["type"] == "missing":
        cause = "a value is missing."
    elif first["type"] in ("model_type", "dict_type"):
        cause = f"expected a table, not {str(first['input'])[:60]!r}."
    else:
        past = " That is past the limit." * (first["type"] in ("less_than_equal", "too_long", "string_too_long"))
        cause = f"{first['msg'].replace('Input should', 'should').replace('tuple', 'list')}, "
        cause += f"not {repr(first['input'])[:60]}.{past}"
    return f"{place}: {cause}" if place else cause


def _build(raw: dict[str, Any], text: str | None, folder: Path) -> Protocol:
    if not (table := _respelled(raw)):
        raise InputError("the protocol is empty.")
    known = [*Common.model_fields, *Condition.model_fields, "conditions", "sweep"]
    for key in set(table) - set(known):
        raise unknown("key", key, known)
    context = Context(folder)
    base = {key: value for key, value in table.items() if key in Condition.model_fields}
    conditions, swept = {}, {}
    for name, changes, point in _variants(table):
        check_name("condition", name)
        merged = base
        try:
            for change in changes:
                _check_change(change)
                merged = _merged(merged, change)
            context.pixel_mm = merged["image"].get("pixel_mm") if isinstance(merged.get("image"), dict) else None
            conditions[name] = validate(Condition, merged, context)
        except InputError as error:
            raise InputError(f"in condition '{name}', {error}" if any(changes) else str(error)) from None
        if point:
            swept[name] = point
    if len({condition.image.pixel_mm for condition in conditions.values()}) > 1:
        context.pixel_mm = None  # A cost in mm would differ between conditions.
    common = validate(Common, {key: value for key, value in table.items() if key in Common.model_fields}, context)
    protocol = Protocol(common, conditions, swept, table, text, folder, context.files)
    _check_references(protocol)
    return protocol


def check_name(what: str, name: str) -> None:
    if not name.strip() or name != name.strip() or not name.isprintable() or len(name) > limits.NAME_CHARACTERS:
        raise InputError(
            f"{name[:40]!r} can't name a {what}: use 1 to {limits.NAME_CHARACTERS} printable characters, "
            "with no space at either end."
        )


def _respelled(value: Any, holds_names: bool = False, depth: int = 0) -> Any:
    """Keys in lower case with underscores and dots opened out, except where they are the user's own names."""
    if depth > _DEEPEST:
        raise InputError(f"tables nest past the limit of {_DEEPEST}.")
    if isinstance(value, list | tuple):
        return [_respelled(item, depth=depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return str(value) if isinstance(value, os.PathLike) else value
    table: dict[str, Any] = {}
    for key, item in value.items():
        key = str(key)
        if not holds_names:
            key, _, rest = key.partition(".")
            key = key.lower().replace("-", "_")
            key = _SYNONYMS.get(key, key)
            if rest:
                name, _, inner = rest.partition(".")
                item = {name: {inner: item} if inner else item}
        item = _respelled(item, key in _NAMED_TABLES and not holds_names, depth + 1)
        if key == "kind" and isinstance(item, str):
            item = _SYNONYMS.get(spelled(item), item)
        if key in table and not (isinstance(item, dict) and isinstance(table[key], dict)):
            raise InputError(f"'{key}' is given twice.")
        table[key] = _merged(table.get(key), item)
    return table


def _merged(base: Any, change: Any) -> Any:
    """`change` laid over `base`. A prior replaces the old one, and another kind drops the old kind's own keys."""
    if isinstance(base, list) and isinstance(change, dict) and base and all(isinstance(part, dict) for part in base):
        return _merged_into_mixture(base, change)
    if not (isinstance(base, dict) and isinstance(change, dict)) or _PRIOR_KEYS & set(change):
        return change
    # Signals and noise are Gaussian unless they say otherwise.
    if any(tag in change and spelled(base.get(tag, "gaussian")) != spelled(change[tag]) for tag in ("kind", "shape")):
        return {key: base[key] for key in (_SIGNAL_KEYS if "shape" in change else ("level",)) if key in base} | change
    return base | {key: _merged(base.get(key), value) for key, value in change.items()}


def _merged_into_mixture(parts: list[dict[str, Any]], change: dict[str, Any]) -> list[dict[str, Any]]:
    """A change to `[[noise]]` goes to the one part of its kind, and leaves the others."""
    kind = spelled(change.get("kind", "poisson" if "gain" in change else "gaussian"))
    fitting = [part for part in parts if spelled(part.get("kind", "gaussian")) == kind]
    if len(fitting) != 1:
        raise InputError(
            f"the noise has {len(fitting)} {kind} parts. Give all of it, as noise = [{{ ... }}, {{ ... }}]."
        )
    return [_merged(part, change) if part is fitting[0] else part for part in parts]


def _check_change(change: Any) -> None:
    if not isinstance(change, dict):
        raise InputError("expected a table of changes.")
    if not isinstance(task := change.get("task", {}), dict):
        raise InputError("task: expected a table.")
    for key in [*(key for key in change if key in Common.model_fields), *(set(task) - {"trials"})]:
        raise InputError(f"'{key}' holds for the whole study, so that its conditions can be compared.")


def _variants(table: dict[str, Any]) -> Iterator[tuple[str, list[Any], dict[str, Any]]]:
    """Each condition's name, its changes to the base tables, and its place in the sweep."""
    named = table.get("conditions") or {"default": {}}
    if not isinstance(named, dict):
        raise InputError("conditions: write each as [conditions.NAME].")
    axes = dict(_sweep_axes(table.get("sweep", {}), ()))
    if (count := len(named) * math.prod(len(values) for values in axes.values())) > limits.CONDITIONS:
        raise InputError(f"{count:,} conditions are past the limit of {limits.CONDITIONS:,}.")
    for name, change in named.items():
        for picks in itertools.product(*(enumerate(values, 1) for values in axes.values())):
            changes, point = [change], {"conditions": name} if axes and table.get("conditions") else {}
            for path, (number, value) in zip(axes, picks, strict=True):
                # A file's name may identify a patient, so it never names a condition.
                plain = isinstance(value, int | float | str) and path[-1] not in FILE_KEYS
                point[".".join(path)] = value if plain else f"#{number}"
                for key in reversed(path):
                    value = {key: value}
                changes.append(value)
            labels = [str(value) if key == "conditions" else f"{key}={value}" for key, value in point.items()]
            yield ", ".join(labels) or name, changes, point


def _sweep_axes(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    if isinstance(node, dict):
        for key, item in node.items():
            yield from _sweep_axes(item, (*path, key))
    elif path and isinstance(node, list) and node and len(set(map(repr, node))) == len(node):
        yield path, node
    else:
        raise InputError(f"{'.'.join(('sweep', *path))}: expected a list of different values.")


def _check_references(protocol: Protocol) -> None:
    """Names that one table takes from another."""
    common, task = protocol.common, protocol.task
    for condition in protocol.conditions.values():
        priors = condition.priors()
        # Imported images bring true parameters of their own, which are checked once they are read.
        generated = condition.signal is not None and condition.images is None
        for name in set(task.estimate) - set(priors) - {"index"} if generated else ():
            raise unknown("parameter in task.estimate", name, priors)
        protocol.costs.check_names([*priors, "index"] if generated else None)
        for name in condition.observers:
            check_name("observer", name)
        for wanted in {*common.fit.observers, common.simulation.observer} - {None, *condition.observers}:
            raise unknown("observer", wanted, condition.observers)
        if common.procedure.cues and not all(isinstance(priors.get(axis), Choice | None) for axis in "xy"):
            raise InputError("procedure.cues needs a signal at a fixed position, or at a choice of positions.")
        if common.procedure.adaptive and (condition.images or not task.asks_choice):
            raise InputError("procedure.adaptive needs forced choices and a signal that readerlab inserts.")
