"""The position in `[signal]`, which users give in a volume's own voxels and which moves when the volume is turned."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.protocols.condition import Condition
from readerlab.protocols.priors import fixed
from readerlab.stimuli.io.frames import file_settings, settings_key
from readerlab.stimuli.io.orientation import Orientation

Positions = dict[str, dict[str, Any]]
"""For `signal` and `absent_signal`, the number or prior along each axis, as a protocol writes it."""


def awaits_turning(condition: Condition) -> bool:
    """Whether a condition that uses files states a position, and doesn't say that it is as shown."""
    settings = file_settings(condition)
    return bool(settings and not settings.signal_as_shown and stated_positions(condition, condition.geometry))


def stated_positions(condition: Condition, geometry: Geometry) -> Positions:
    """The position of each signal that states one. An axis that it leaves out has the middle of `geometry`."""
    positions = {}
    for table, signal in {"signal": condition.signal, "absent_signal": condition.absent_signal}.items():
        stated = {axis: getattr(signal, axis, None) for axis in geometry.axes}
        if any(stated.values()):
            middles = zip(geometry.axes, geometry.centre, strict=True)
            positions[table] = {axis: (stated[axis] or fixed(middle)).as_toml() for axis, middle in middles}
    return positions


def turned_positions(condition: Condition, orientation: Orientation, shown: Geometry) -> Positions:
    """Where the stated positions are in slices or volumes that were turned, and now have the grid `shown`."""
    stored = Geometry(orientation.swapped(shown.shape))
    axes = list(zip(shown.axes, orientation.swapped(shown.axes), orientation.reversals(shown.ndim), strict=True))
    positions: Positions = {}
    for table, stated in stated_positions(condition, stored).items():
        positions[table] = {}
        for axis, stored_axis, reverse in axes:
            prior = stated[stored_axis]
            positions[table][axis] = _mirrored(prior, shown.length(axis) - 1, condition) if reverse else prior
    return positions


def _mirrored(prior: Any, last: int, condition: Condition) -> Any:
    """A position counted from the other end of an axis whose last pixel is `last`."""
    if not isinstance(prior, dict):
        return last - prior
    if "log_uniform" in prior:
        raise cannot_turn(condition, "its prior has no mirror image")
    mirrored = dict(prior)
    for key in prior.keys() & {"uniform", "limits"}:
        mirrored[key] = sorted(last - end for end in prior[key])
    if "choice" in prior:
        mirrored["choice"] = [last - value for value in prior["choice"]]
    if "normal" in prior:
        mean, sd = prior["normal"]
        mirrored["normal"] = [last - mean, sd]
    return mirrored


def refuse_unturned(condition: Condition, orientations: Collection[Orientation], was_cut: bool) -> None:
    """Stop where turning would move a stated position, but there was no one way to turn it."""
    # A signal that is inserted into a region has no place in the file's voxels.
    if not awaits_turning(condition) or (was_cut and not condition.images):
        return
    stated = stated_positions(condition, condition.geometry)
    if any(turned_positions(condition, orientation, condition.geometry) != stated for orientation in orientations):
        raise cannot_turn(condition, "regions are cut from them" if was_cut else "they differ in orientation")


def cannot_turn(condition: Condition, reason: str) -> InputError:
    """The error for a position that the user must give as it is shown."""
    return InputError(
        f"The volumes are turned to the radiological view, but the position in [signal] can't be, as {reason}. "
        f"Give it in the images as they are shown, and add {settings_key(condition)}.signal_as_shown = true. "
        "Positions in a manifest or in `regions` are turned file by file."
    )
