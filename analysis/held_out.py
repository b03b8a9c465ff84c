"""The training images that an observer sets aside, to see how it does on new ones."""

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array


def held_out_sets(has_signal: Array) -> list[Array]:
    """Every fourth image of each class or, where that would be fewer than two, each pair of images in turn."""
    place_in_class = np.where(has_signal, np.cumsum(has_signal), np.cumsum(~has_signal))
    smaller_class = min(has_signal.sum(), (~has_signal).sum())
    if smaller_class < 3:
        raise InputError("with internal noise, this observer needs at least three training images of each class.")
    if smaller_class >= 8:
        return [place_in_class % 4 == 0]
    return [place_in_class == place for place in range(1, smaller_class + 1)]


def patient_folds(has_signal: Array, patients: Array | None, count: int = 3) -> Array:
    """A fold for each image, numbered from 0: the same for all of one patient, and with the classes spread evenly.

    Without `patients`, each image is its own. There are fewer than `count` folds only if there are fewer patients.
    """
    numbers = np.arange(len(has_signal)) if patients is None else np.unique(patients, return_inverse=True)[1]
    share_with_signal = np.bincount(numbers, has_signal) / np.bincount(numbers)
    turn = np.argsort(np.argsort(share_with_signal, kind="stable"))
    return turn[numbers] % count


def clearly_lower(losses: Array, rival_losses: Array, patients: Array | None) -> bool:
    """Whether one method's losses on held-out images are below another's by two standard errors, over patients."""
    gains = rival_losses - losses
    if patients is not None:
        gains = np.bincount(np.unique(patients, return_inverse=True)[1], gains)
    return len(gains) > 1 and bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))
