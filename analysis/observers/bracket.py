"""How much more training could give, from an observer's scores on images that it has and hasn't seen."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone

from readerlab.analysis.held_out import patient_folds
from readerlab.analysis.observers.areas import area_under_curve
from readerlab.analysis.observers.base import LabelledImages, Observer
from readerlab.core.errors import InputError
from readerlab.core.types import Range

_FOLDS = 5
_ENOUGH_HELD_OUT = 400


def auc_bracket(observer: Observer, sample: LabelledImages) -> Range:
    """The AUC of copies that were trained without some of the sample, and its own on those same images.

    `observer` is a linear one or a search, and was fitted to the whole sample. Internal noise is left out of both.
    """
    folds = patient_folds(sample.has_signal, sample.patients, _FOLDS)
    rng = np.random.default_rng(0)
    held_out, training = [], []
    for fold in range(folds.max() + 1):
        held, rest = sample.subset(folds == fold), sample.subset(folds != fold)
        if min(rest.has_signal.sum(), (~rest.has_signal).sum()) < 2 or len(set(held.has_signal)) < 2:
            continue
        copy: Any = clone(observer)
        copy.set_params(**{name: 0.0 for name in copy.get_params() if name.endswith("internal_noise")})
        copy.fit(rest.images, rest.has_signal, rest.patients)
        held_out.append(area_under_curve(copy.answer(held.images, rng).ratings, held.has_signal))
        training.append(area_under_curve(observer.answer(held.images, rng).ratings, held.has_signal))
        if np.sum(folds <= fold) >= _ENOUGH_HELD_OUT:
            break
    if not held_out:
        raise InputError("Holding images out needs at least three images of each class, from different patients.")
    return float(np.mean(held_out)), float(np.mean(training))
