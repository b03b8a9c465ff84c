"""Refusing a signal that was described as bright where the training images show a dark one, or the reverse.

A template for it would score far below chance, and a search would look for the wrong thing.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from readerlab.analysis.held_out import patient_folds
from readerlab.analysis.observers.base import LabelledImages, Observer
from readerlab.analysis.observers.gaussian import class_residuals
from readerlab.analysis.observers.spectrum import learn_spectrum
from readerlab.analysis.observers.statistics import project
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance, Stationary

_P_TO_LOOK_CLOSER = 0.1
_P_TO_REFUSE = 1e-4
"""Small, because a study fits an observer many times, and images with no effect must still get their score."""
_FIRST_LOOK = 25
_CLOSER_LOOK = 200
"""The images of each class that a search rates."""
_WRONG_SIGN = (
    "The images show the opposite of the signal that is described: dark for bright, or bright for dark. Change the "
    "sign of `amplitude` in [signal], where a dark signal needs a negative one, or of `signal` in Python. If that is "
    "right, check the signal's place, and that the classes aren't swapped."
)


def require_sign_of_template(template: Array, signal: Array, sample: LabelledImages) -> None:
    """Refuse a signal whose template clearly rates the images that hold it lower than the others."""
    if _p_of_lower_with_signal(project(sample.images, template[None])[:, 0], sample) > _P_TO_LOOK_CLOSER:
        return
    # A template varies too little on the images that it was fitted to. A stationary one is hardly fitted at all.
    residuals = class_residuals(sample.images, sample.has_signal)
    if residuals.any():
        power = learn_spectrum(residuals, patient_folds(sample.has_signal, sample.patients))
        template = Covariance(Geometry(signal.shape), terms=(Stationary(power),)).solve(signal)
    if _p_of_lower_with_signal(project(sample.images, template[None])[:, 0], sample) < _P_TO_REFUSE:
        raise InputError(_WRONG_SIGN)


def require_sign_of_search(search: Observer, sample: LabelledImages) -> None:
    """Refuse a fitted search that clearly finds its signal better in the images' negatives."""
    if not sample.has_signal.any():
        return
    if _p_of_better_in_negatives(search, sample, _FIRST_LOOK) > 0.5:
        return
    if _p_of_better_in_negatives(search, sample, _CLOSER_LOOK) < _P_TO_REFUSE:
        raise InputError(_WRONG_SIGN)


def _p_of_better_in_negatives(search: Observer, sample: LabelledImages, class_size: int) -> float:
    chosen = sample.first_of_each_class(class_size)
    negatives = 2 * sample.images[~sample.has_signal].mean(axis=0) - chosen.images
    rng = np.random.default_rng(0)
    lead_over_negatives = search.answer(chosen.images, rng).ratings - search.answer(negatives, rng).ratings
    return _p_of_lower_with_signal(lead_over_negatives, chosen)


def _p_of_lower_with_signal(values: Array, sample: LabelledImages) -> float:
    """The one-sided p-value of a t-test between the classes, in which it is the patients that are independent."""
    has_signal = sample.has_signal
    patients = np.arange(len(values)) if sample.patients is None else sample.patients
    degrees_of_freedom = min(len(np.unique(patients[members])) for members in (has_signal, ~has_signal)) - 1
    if degrees_of_freedom < 1:
        return 1.0
    weights = np.where(has_signal, 1 / has_signal.sum(), -1 / (~has_signal).sum())
    errors = np.bincount(patients, weights * class_residuals(values, has_signal))
    standard_error = max(float(np.linalg.norm(errors)), 1e-100)
    return float(special.stdtr(degrees_of_freedom, weights @ values / standard_error))
