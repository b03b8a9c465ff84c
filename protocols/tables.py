"""A protocol's raw tables: spelling their keys one way, and laying one table over another."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.protocols.priors import PRIOR_KINDS
from readerlab.protocols.section import spelled

FILE_KEYS = ("file", "files", "present", "absent", "manifest", "photometer")
"""The keys whose values are the names of files."""

_NAMED_TABLES = {"conditions": 1, "observers": 1, "parameters": 1, "factors": 2, "select": 1}
"""The tables whose keys are names that the user chose, and how deep such names go: a factor's levels are names too."""
_SYNONYMS = {"discrete": "choice", "loguniform": "log_uniform", "center": "centre", "localization": "localisation"}
_KEPT_BY_ANOTHER_SHAPE = ("amplitude", "x", "y", "z", "insertion", "count", "separation")
_KEPT_BY_ANOTHER_KIND = ("level",)
_DEFAULT_KIND = "gaussian"
"""Of a signal or a noise that names none."""
_KEYS_OF_ANY_STEP = ("kind", "name", "each-slice")
_DEEPEST = 12


def check_name(what: str, name: str) -> None:
    """Refuse a name for a condition, an observer or a reader that couldn't be shown or typed."""
    if not name or name != name.strip() or not name.isprintable() or len(name) > limits.NAME_CHARACTERS:
        raise InputError(
            f"{name[:40]!r} can't name a {what}: use 1 to {limits.NAME_CHARACTERS} printable characters, "
            "with no space at either end."
        )


def respelled(value: Any, levels_of_names: int = 0, depth: int = 0) -> Any:
    """A copy with keys in lower case, underscores for hyphens, and dotted keys opened out into tables.

    The user's own names, such as those of conditions, are left as they are. NumPy's values become Python's.

    >>> respelled({"Conditions": {"Half-Dose": {"Noise.Sigma": 28}}})
    {'conditions': {'Half-Dose': {'noise': {'sigma': 28}}}}
    """
    if depth > _DEEPEST:
        raise InputError(f"tables nest past the limit of {_DEEPEST}.")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [respelled(item, depth=depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return str(value)
    if not isinstance(value, Mapping):
        return value

    table: dict[str, Any] = {}
    for written_key, item in value.items():
        key = str(written_key)
        if levels_of_names:
            item = respelled(item, levels_of_names - 1, depth + 1)
        else:
            key, item = _opened_out(key, item)
            if key == "process":
                item = _respelled_steps(item, depth + 1)
            else:
                item = respelled(item, _NAMED_TABLES.get(key, 0), depth + 1)
            if key in ("factors", "same_scans") and isinstance(item, str) and depth:
                item = [item]
            if key == "kind" and isinstance(item, str):
                item = _SYNONYMS.get(spelled(item), item)
        if key in table and not (isinstance(item, dict) and isinstance(table[key], dict)):
            raise InputError(f"'{key}' is given twice.")
        table[key] = merged(table.get(key), item, key)
    return table


def _respelled_steps(steps: Any, depth: int) -> Any:
    """Processing steps, in which a plug-in's keyword arguments stay as its function spells them."""
    if isinstance(steps, list | tuple) and depth <= _DEEPEST:
        return [_respelled_steps(step, depth + 1) for step in steps]
    if not isinstance(steps, Mapping):
        return respelled(steps, depth=depth)
    own_keys = {key: value for key, value in steps.items() if spelled(key) in _KEYS_OF_ANY_STEP}
    step = respelled(own_keys, depth=depth)
    if spelled(step.get("kind", "plugin")) != "plugin":
        return respelled(steps, depth=depth)
    arguments = {key: value for key, value in steps.items() if key not in own_keys}
    return step | respelled(arguments, levels_of_names=_DEEPEST, depth=depth)


def _opened_out(dotted_key: str, value: Any) -> tuple[str, Any]:
    """The first part of a key in its one spelling, and the value nested under the other parts."""
    first, _, rest = dotted_key.partition(".")
    if rest:
        # The second part may be a user's name, whose table is not searched for dots.
        second, _, others = rest.partition(".")
        if others:
            value = {others: value}
        value = {second: value}
    key = first.lower().replace("-", "_")
    return _SYNONYMS.get(key, key), value


def merged(base: Any, change: Any, key: str = "") -> Any:
    """`change` laid over `base`, as values of `key`. A prior replaces the old one, and another kind drops its keys."""
    if not isinstance(change, dict):
        return change
    if key in ("factors", "select") and isinstance(base, dict):
        return base | change
    if key == "process":
        return _merged_into_steps(base, change)
    if isinstance(base, list) and base and all(isinstance(part, dict) for part in base):
        return _merged_into_mixture(base, change)
    if not isinstance(base, dict) or any(inner in PRIOR_KINDS for inner in change):
        return change
    if _changes_kind(base, change):
        kept = _KEPT_BY_ANOTHER_SHAPE if "shape" in change else _KEPT_BY_ANOTHER_KIND
        return {inner: base[inner] for inner in kept if inner in base} | change
    return base | {inner: merged(base.get(inner), value, inner) for inner, value in change.items()}


def _merged_into_steps(base: Any, change: dict[str, Any]) -> Any:
    """A whole step replaces the processing. Settings alone go to its only step, or to the one that states them."""
    if "kind" in change or base is None:
        return change
    steps = base if isinstance(base, list) else [base]
    steps = [{"kind": step} if isinstance(step, str) else step for step in steps]
    matching = [step for step in steps if isinstance(step, dict) and (len(steps) == 1 or change.keys() <= step.keys())]
    if len(matching) != 1:
        raise InputError(
            f"process: {len(matching)} steps state {', '.join(change)}, so the change fits no one step. "
            "Give all of them, as process = [{ ... }, { ... }]."
        )
    changed = [step | change if step is matching[0] else step for step in steps]
    return changed if isinstance(base, list) else changed[0]


def _changes_kind(base: dict[str, Any], change: dict[str, Any]) -> bool:
    tags = [tag for tag in ("kind", "shape") if tag in change]
    return any(spelled(base.get(tag, _DEFAULT_KIND)) != spelled(change[tag]) for tag in tags)


def _merged_into_mixture(parts: list[dict[str, Any]], change: dict[str, Any]) -> list[dict[str, Any]]:
    """A change to `[[noise]]` goes to the one part of its kind, and leaves the others."""
    implied_kind = "poisson" if "gain" in change else _DEFAULT_KIND
    kind = spelled(change.get("kind", implied_kind))
    matching = [part for part in parts if spelled(part.get("kind", _DEFAULT_KIND)) == kind]
    if len(matching) != 1:
        raise InputError(
            f"the noise has {len(matching)} {kind} parts. Give all of it, as noise = [{{ ... }}, {{ ... }}]."
        )
    return [merged(part, change) if part is matching[0] else part for part in parts]
