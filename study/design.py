"""The settings that decide what readers are shown and asked. Observers, costs and instructions are not among them."""

from __future__ import annotations

from typing import Any

from readerlab.protocols.condition import Condition
from readerlab.protocols.protocol import Protocol, digest
from readerlab.stimuli.sources import DEFAULT_TRIALS
from readerlab.study.freezing import WITHHELD
from readerlab.study.record import Design, Record

_FREE_IN_PROCEDURE = {"instructions", "browser", "readers", "block", "washout_hours", "washout_days"}
_FREE_IN_DISPLAY = {"photometer", "pixel_pitch_mm", "viewing_distance_mm"}
_TRIALS = "task.trials"
_NOT_COMPARED = (_TRIALS, "images.z_order", "background.z_order")
"""The number of trials changes no trial, and how slices are counted is judged by the images that it gives."""
DIFFICULTY = "difficulty."
"""Starts the keys that act only through the amplitude that they solve for."""


def common_design(protocol: Protocol) -> Design:
    """The part of a frozen protocol's design that all conditions share."""
    common = protocol.common
    procedure = common.procedure.model_dump(mode="json", exclude_defaults=True, exclude=_FREE_IN_PROCEDURE)
    return _flattened({"seed": common.seed, "share": sorted(common.share), "procedure": procedure})


def condition_design(condition: Condition) -> Design:
    """One condition's part of a frozen protocol's design.

    Defaults are left out, so that a key added by a later release changes no design.
    """
    free: Any = {"observers": True, "display": _FREE_IN_DISPLAY}
    tables = condition.model_dump(mode="json", exclude_defaults=True, exclude=free)
    design = _flattened(tables)
    design["task.kind"] = condition.task.model_dump()["kind"]
    if not condition.uses_files:
        design["image.size"] = list(condition.geometry.shape)
    if condition.difficulty:
        observer = condition.observers[condition.difficulty.observer]
        design[DIFFICULTY + "settings"] = observer.model_dump(mode="json", exclude_defaults=True)
        design[DIFFICULTY + "pixels_per_degree"] = condition.pixels_per_degree
    return design


def amendable_settings(protocol: Protocol) -> dict[str, str]:
    """Hashes of the settings outside the design that readers would notice, since they may change during a study."""
    common = protocol.common
    return {
        "instructions": digest(common.procedure.instructions),
        "costs": digest(type(common.costs).__name__, common.costs),
        "washout": digest(common.procedure.washout.total_seconds()),
    }


def design_changes(record: Record, protocol: Protocol) -> list[str]:
    """The keys in which a frozen protocol differs from a study, in what that has already. See also `resized`."""
    missing = [name for name in record.conditions if name not in protocol.conditions]
    if missing:
        return [f"the conditions (it has none named '{missing[0]}')"]
    if [name for name in protocol.conditions if name in record.conditions] != list(record.conditions):
        return ["the order of the conditions"]
    changed = changed_keys(record.design, common_design(protocol))
    for name, stored in record.conditions.items():
        changed += changed_keys(stored.design, condition_design(protocol.conditions[name]))
    return list(dict.fromkeys(changed))


def resized(record: Record, protocol: Protocol) -> list[str]:
    """The keys by which a frozen protocol asks for more conditions than a study has, or another number of trials."""
    if list(protocol.conditions) != list(record.conditions):
        return ["the conditions"]
    for name, stored in record.conditions.items():
        condition = protocol.conditions[name]
        # Where files decide the number, only reading them can tell.
        trials = condition.task.trials or (stored.trials if condition.uses_files else DEFAULT_TRIALS)
        if trials != stored.trials or condition.task.trials != stored.design.get(_TRIALS):
            return [_TRIALS]
    return []


def changed_keys(old: Design, new: Design) -> list[str]:
    """Those in which two designs differ, and that change what readers see."""
    return [key for key in old | new if key not in _NOT_COMPARED and old.get(key) != new.get(key)]


def _flattened(table: dict[str, Any], prefix: str = "") -> Design:
    flat: Design = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and any(str(item).startswith(WITHHELD) for item in value):
            # Patients' files are compared by the images that they give, not by their names.
            flat[prefix + key] = WITHHELD
        else:
            flat[prefix + key] = value
    return flat
