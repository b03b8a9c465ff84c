"""The training images that an observer sets aside, to see how it does on new ones."""

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array

_CLASS_SIZE_COUNTED_IN_FULL = 5
_REVERSED_FROM = 3
"""The share lost at which the held-out separation is reversed and twice that in training."""
_MOST_REVERSAL = 4


def held_out_sets(has_signal: Array, patients: Array | None = None) -> list[Array]:
    """Every fourth image of each class or, where that would be fewer than two, each pair of images in turn.

    Where a patient has several images in a class, each quarter of the patients is held out in turn instead.
    """
    if patients is not None and len(np.unique(2 * patients + has_signal)) < len(patients):
        return _quarters_of_patients(has_signal, patients)
    place_in_class = np.where(has_signal, np.cumsum(has_signal), np.cumsum(~has_signal))
    smaller_class = min(has_signal.sum(), (~has_signal).sum())
    if smaller_class < 3:
        raise InputError("with internal noise, this observer needs at least three training images of each class.")
    if smaller_class >= 8:
        return [_with_same_patients(place_in_class % 4 == 0, patients)]
    return [_with_same_patients(place_in_class == place, patients) for place in range(1, smaller_class + 1)]


def _with_same_patients(held: Array, patients: Array | None) -> Array:
    return held if patients is None else np.isin(patients, patients[held])


def _quarters_of_patients(has_signal: Array, patients: Array) -> list[Array]:
    folds = patient_folds(has_signal, patients, 4)
    quarters = [folds == fold for fold in range(folds.max() + 1)]
    if any(np.bincount(has_signal[~held], minlength=2).min() < 2 for held in quarters):
        raise InputError("with internal noise, this observer needs more patients in each class to train on.")
    return quarters


def patient_folds(has_signal: Array, patients: Array | None, count: int = 3) -> Array:
    """A fold for each image, numbered from 0: the same for all of one patient, and with the classes spread evenly.

    Without `patients`, each image is its own. There are fewer than `count` folds only if there are fewer patients.
    """
    numbers = np.arange(len(has_signal)) if patients is None else np.unique(patients, return_inverse=True)[1]
    share_with_signal = np.bincount(numbers, has_signal) / np.bincount(numbers)
    turn = np.argsort(np.argsort(share_with_signal, kind="stable"))
    return turn[numbers] % count


def clearly_lower(losses: Array, rival_losses: Array, patients: Array | None, standard_errors: float = 2) -> bool:
    """Whether one method's losses on held-out images are below another's by some standard errors, over patients."""
    gains = rival_losses - losses
    if patients is not None:
        gains = np.bincount(np.unique(patients, return_inverse=True)[1], gains)
    return len(gains) > 1 and bool(gains.mean() > standard_errors * gains.std(ddof=1) / np.sqrt(len(gains)))


def variance_factor(held_out_separation: float, training_separation: float, class_size: float = np.inf) -> float:
    """What learning the signal multiplies a cross-fitted score's variance by, which is seldom more than 2.

    A separation is the mean rating with the signal less that without. The share of it that is lost on held-out images
    is the share of the template that is noise from the training images. That noise acts twice, as image i's moves j's
    rating just as j's moves i's, and a variance that takes the ratings as fixed counts it only once.

    A template that is little more than one shape, with a sign that is in doubt, turns against whichever fold is held
    out. The held-out separation is then reversed, and can be far larger than the one in training. The excess is added.

    With few images in a class, the jackknife already counts some of it twice. Both allowances were set by simulation.
    """
    noise_share = 1 - held_out_separation / training_separation if training_separation > 0 else 1.0
    not_yet_counted = max(1 - _CLASS_SIZE_COUNTED_IN_FULL / class_size, 0)
    reversal = np.clip(noise_share - _REVERSED_FROM, 0, _MOST_REVERSAL)
    return 1 + not_yet_counted * float(np.clip(noise_share, 0, 1) + reversal)
