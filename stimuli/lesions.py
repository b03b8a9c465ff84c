"""Any number of signals in an image, each with its own parameters, and kept apart from the others."""

from collections.abc import Callable

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.stimuli.signals import SignalModel

Uniforms = Callable[..., Array]
"""Gives one uniform number for each trial, which depends only on that trial and the names passed to it."""

_MOST_ATTEMPTS = 2000
_SIZES_APART = 2
"""By default, two centres are at least this many times the sum of the two signals' sizes apart."""


def draw_lesions(signal: SignalModel, counts: Array, uniforms: Uniforms) -> Values:
    """The long table of some trials' signals: each one's `trial` among them, its `image`, and its parameters.

    An image's signals are drawn in turn. One that falls too near an earlier one keeps its other parameters and draws
    its position again, so that crowding favours no size.
    """
    slots: list[Values] = []
    for number in range(max(int(counts.max(initial=0)), 1)):
        slot = {name: prior.quantile(uniforms(name, number)) for name, prior in signal.priors.items()}
        crowded = np.flatnonzero(counts > number)
        for attempt in range(_MOST_ATTEMPTS):
            crowded = crowded[_too_near(signal, slot, slots, crowded)]
            if not len(crowded):
                break
            for axis in signal.geometry.axes:
                slot[axis][crowded] = signal.priors[axis].quantile(uniforms(axis, number, attempt)[crowded])
        else:
            raise InputError(
                f"signal: there is no room for {number + 1} signals that are kept apart. Give their positions wider "
                "priors, such as x = { uniform = [10, 117] }, or lower signal.count or signal.separation."
            )
        slots.append(slot)

    trials, numbers = np.nonzero(np.arange(len(slots)) < counts[:, None])
    lesions = {"trial": trials, "image": np.zeros_like(trials)}
    for name in signal.priors:
        lesions[name] = np.array([slot[name] for slot in slots])[numbers, trials]
    return lesions


def _too_near(signal: SignalModel, slot: Values, earlier_slots: list[Values], trials: Array) -> Array:
    """For each of some trials, whether its newest signal is too near any earlier one."""
    geometry, separation = signal.geometry, signal.shape.separation
    too_near = np.zeros(len(trials), bool)
    if separation == 0:
        return too_near
    newest = {name: values[trials] for name, values in slot.items()}
    for earlier_slot in earlier_slots:
        earlier = {name: values[trials] for name, values in earlier_slot.items()}
        offsets = np.array([newest[axis] - earlier[axis] for axis in geometry.axes]).T
        if separation is None:
            least_offsets = _SIZES_APART * (signal.sizes(newest) + signal.sizes(earlier))
        else:
            least_offsets = separation / np.array(geometry.pixel_sides)
        too_near |= np.linalg.norm(offsets / least_offsets, axis=1) < 1
    return too_near


def lesions_of_trials(lesions: Values | None, start: int, stop: int) -> Values | None:
    """The rows of a long table, if there is one, for some consecutive trials. They are numbered from 0 again."""
    if lesions is None:
        return None
    rows = (start <= lesions["trial"]) & (lesions["trial"] < stop)
    chosen = {name: values[rows] for name, values in lesions.items()}
    return chosen | {"trial": chosen["trial"] - start}
