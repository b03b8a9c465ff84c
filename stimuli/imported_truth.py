"""The true parameters of signals that came with the user's images, from their files and from `[signal]`."""

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.protocols.condition import Condition
from readerlab.protocols.protocol import Protocol
from readerlab.protocols.signals import is_absent
from readerlab.stimuli.io.pool import Pool


def imported_truth(condition: Condition, pool: Pool, lineups: Array) -> Values:
    """Each parameter on each trial of these `lineups`. Where lesions are counted, it is the first image's `count`."""
    if pool.lesions is not None:
        counts = np.bincount(pool.lesions["image"], minlength=len(pool.images))
        return {"count": counts[lineups[:, 0]]}
    truth = {name: np.full(len(lineups), value) for name, value in _fixed_parameters(condition).items()}
    for name, by_image in pool.truth.items():
        alternative = 1 if is_absent(name) else 0
        values = by_image[lineups[:, alternative]]
        if not np.isnan(values).any():
            truth[name] = values
        elif not np.isnan(values).all():
            raise InputError(f"Some imported signals have a true '{name}' and others have none.")
    return truth


def imported_lesions(condition: Condition, pool: Pool, lineups: Array) -> Values | None:
    """The long table of the lesions in these `lineups`, where an image may have any number of them."""
    if pool.lesions is None:
        return None
    rows_of_image: list[list[int]] = [[] for _ in range(len(pool.images))]
    for row, image in enumerate(pool.lesions["image"]):
        rows_of_image[image].append(row)
    rows_of_shown = [rows_of_image[image] for image in lineups.ravel()]
    rows = [row for own_rows in rows_of_shown for row in own_rows]
    shown = np.repeat(np.arange(lineups.size), [len(own_rows) for own_rows in rows_of_shown])
    trials, images = np.divmod(shown, lineups.shape[1])

    lesions = {name: values[rows] for name, values in pool.lesions.items()}
    for name, value in _fixed_parameters(condition).items():
        listed = lesions.get(name, np.full(len(rows), np.nan))
        lesions[name] = np.where(np.isnan(listed), value, listed)
    return lesions | {"trial": trials, "image": images}


def _fixed_parameters(condition: Condition) -> dict[str, float]:
    return {name: prior.median for name, prior in condition.priors().items() if not prior.is_random}


def check_imported_truth(protocol: Protocol, name: str, truth: Values) -> None:
    """Refuse a condition whose signals' `truth` lacks what the task needs, or contradicts its `[signal]`."""
    known = {parameter for parameter, values in truth.items() if not np.isnan(values).any()}
    needed = {*protocol.task.estimate, *(parameter for cost in protocol.costs for parameter in cost.true)}
    missing = sorted(needed - known)
    if missing:
        raise InputError(
            f"The task or its costs need the true '{missing[0]}' of every imported signal. "
            "Give it in the manifest, in regions, or as a fixed number in [signal]."
        )

    # Observers look where [signal] says, so the imported positions must not all be elsewhere.
    condition = protocol.conditions[name]
    for axis in condition.geometry.axes:
        prior = getattr(condition.signal, axis, None)
        if prior is None or not len(truth.get(axis, ())):
            continue
        low, high = prior.support
        if not ((truth[axis] >= low - 1) & (truth[axis] <= high + 1)).any():
            raise InputError(
                f"In '{name}', no signal is where signal.{axis} says: in the images as they are cut and "
                f"shown, the first has {axis} = {truth[axis][0]:g}. Correct signal.{axis}, or leave it out."
            )
