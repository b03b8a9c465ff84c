"""Which observers a protocol fits and simulates, and the record that a simulated reader keeps of its making."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, get_args

from pydantic import BaseModel

from readerlab.core.errors import InputError, unknown
from readerlab.protocols.fitting import Simulation
from readerlab.protocols.observers import ChannelizedSettings, LinearSettings, ObserverSettings, VolumeForm
from readerlab.protocols.protocol import Protocol

ByCondition = dict[str, ObserverSettings]
"""One observer's settings in each condition."""

_DEFAULT_NAME = "cho"
_DETAILS_KEY = "simulated"


def linear_observers(protocol: Protocol) -> dict[str, ByCondition]:
    """The observers that are linear in every condition, by name."""
    return _in_every_condition(protocol, lambda settings: isinstance(settings, LinearSettings))


def _in_every_condition(protocol: Protocol, is_wanted: Callable[[ObserverSettings], bool]) -> dict[str, ByCondition]:
    found: dict[str, ByCondition] = {}
    for condition_name, condition in protocol.conditions.items():
        for name, settings in condition.observers.items():
            if is_wanted(settings):
                found.setdefault(name, {})[condition_name] = settings
    return {name: settings for name, settings in found.items() if len(settings) == len(protocol.conditions)}


def _default_observer(protocol: Protocol) -> ByCondition:
    return dict.fromkeys(protocol.conditions, ChannelizedSettings())


def _default_candidates(protocol: Protocol) -> dict[str, ByCondition]:
    """A Laguerre-Gauss CHO or, for volumes, one of each form."""
    if not any(condition.geometry.has_depth for condition in protocol.conditions.values()):
        return {_DEFAULT_NAME: _default_observer(protocol)}
    return {
        f"{_DEFAULT_NAME}-{form}": dict.fromkeys(protocol.conditions, ChannelizedSettings(slices=form))
        for form in get_args(VolumeForm)
    }


def observers_to_fit(protocol: Protocol, names: Sequence[str]) -> dict[str, ByCondition]:
    """The named observers. Without names, every linear one or else Laguerre-Gauss CHOs, and the user's own."""
    linear = linear_observers(protocol)
    own = _in_every_condition(protocol, lambda settings: settings.is_users_own)
    default = (linear or _default_candidates(protocol)) | own
    for name in names:
        if name not in default:
            raise unknown("linear observer", name, linear | own)
    return {name: default[name] for name in names} or default


def observer_to_simulate(protocol: Protocol) -> ByCondition:
    """The observer that simulated readers imitate."""
    name = protocol.common.simulation.observer
    if name is None:
        return _default_observer(protocol)
    linear = linear_observers(protocol)
    if name not in linear:
        raise InputError(
            f"simulation.observer must be a hotelling, npw or cho observer of every condition, and '{name}' is not. "
            f"Those that are: {', '.join(linear) or 'none'}."
        )
    if protocol.task.has_free_marks and not all(settings.gives_marks for settings in linear[name].values()):
        raise InputError(f"simulation.observer must scan, to give marks, and '{name}' has scan = false.")
    return linear[name]


def check_fitting(protocol: Protocol) -> None:
    """Raise now for a `[fit]` or a `[simulation]` table that `fit` or `simulate` would refuse later."""
    observer_to_simulate(protocol)
    try:
        observers_to_fit(protocol, protocol.common.fit.observers)
    except InputError as error:
        raise InputError(f"fit.observers: {error}") from None


class SimulationRecord(BaseModel):
    """The settings that made a simulated reader. Readers with equal records are of one kind.

    Attributes
    ----------
    simulation : Simulation
        The `[simulation]` table, but for the number of readers, which is left at its default.
    observers : dict
        For each condition, the imitated observer's `kind` and the settings that differ from their defaults.
    """

    simulation: Simulation
    observers: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, protocol: Protocol) -> SimulationRecord:
        """The record of a reader who is simulated under this protocol."""
        simulation = Simulation(**protocol.common.simulation.model_dump(exclude={"readers"}))
        observers = observer_to_simulate(protocol)
        return cls(simulation=simulation, observers={name: _recorded(observers[name]) for name in observers})

    @classmethod
    def from_sittings(cls, sittings: Sequence[dict[str, Any]]) -> SimulationRecord | None:
        """The record among a reader's sittings, if there is one."""
        for details in sittings:
            if _DETAILS_KEY in details:
                return cls.model_validate(details[_DETAILS_KEY])
        return None

    def details(self) -> dict[str, Any]:
        """The record as the details of a sitting."""
        return {_DETAILS_KEY: self.model_dump(mode="json")}


def _recorded(settings: ObserverSettings) -> dict[str, Any]:
    # A simulated reader's noise comes from [simulation], and the observer's own plays no part.
    unused = {"internal_noise", "channel_noise", "channel_noise_kind", "detectability_map"}
    recorded = settings.model_dump(mode="json", exclude_defaults=True, exclude=unused)
    if settings.channel_files:
        # By content, so that a study can be moved and an edited file is noticed.
        recorded["files"] = [hashlib.sha256(path.read_bytes()).hexdigest()[:20] for path in settings.channel_files]
    return recorded
