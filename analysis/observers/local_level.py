"""Tuning Hotelling's search for textures whose false peaks are higher where the image is brighter.

No mean and covariance describe that, so templates of the highest SNR don't make the best search. A few broad channels
are added to every template, with the weights that best tell the classes apart. The templates stay linear.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage, optimize, special

from readerlab.analysis.held_out import patient_folds
from readerlab.analysis.observers.areas import HeldOutScore
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.corrected import CorrectedLikelihood
from readerlab.analysis.observers.departure import signal_radius
from readerlab.analysis.observers.likelihoods import Likelihood, batches
from readerlab.core.types import Array
from readerlab.stimuli.signals import SignalModel

_WIDTHS = (1.5, 3.0)
"""The SDs of the Gaussian channels, in units of the signal's radius. One more channel is the whole image's mean."""
_CANDIDATES = 64
"""Of each image's places, the best so many are taken as those that could win once it is tuned."""
_FEWEST_IN_A_CLASS = 50


class _LevelChannels:
    """Called on images, it gives the channels' outputs at each place searched, as (image, *position, channel)."""

    def __init__(self, likelihood: Likelihood, signal: SignalModel, mean: Array) -> None:
        self._geometry = signal.geometry
        self._mean = np.asarray(mean, np.float32)
        self._radius = signal_radius(signal.render({"amplitude": 1.0}))
        nearest = []
        for positions, length in zip(likelihood.grid.positions, self._geometry.shape, strict=True):
            nearest.append(np.clip(np.rint(positions), 0, length - 1).astype(int))
        self._at_places: tuple[Any, ...] = (slice(None), *np.ix_(*nearest))

    def __call__(self, images: Array) -> Array:
        residuals, axes = images - self._mean, self._geometry.array_axes
        maps = [np.broadcast_to(residuals.mean(axis=axes, keepdims=True), residuals.shape)]
        for width in _WIDTHS:
            maps.append(ndimage.gaussian_filter(residuals, self._geometry.spread(width * self._radius), axes=axes))
        return np.stack([levels[self._at_places] for levels in maps], axis=-1)


class LevelTuned(CorrectedLikelihood):
    """A Gaussian likelihood, plus weighted channels that measure the level around each place."""

    def __init__(self, gaussian: Likelihood, channels: _LevelChannels, weights: Array) -> None:
        super().__init__(gaussian)
        self._channels = channels
        self._weights = weights

    def _correction(self, images: Array, log_joints: Array) -> Array:
        return (self._channels(images) @ self._weights)[:, None]


def level_tuned(gaussian: Likelihood, signal: SignalModel, mean: Array, sample: LabelledImages) -> LevelTuned | None:
    """The tuned likelihood, or None unless tuning clearly raises the AUC on held-out patients."""
    has_signal = sample.has_signal
    folds = patient_folds(has_signal, sample.patients)
    if np.bincount(has_signal, minlength=2).min() < _FEWEST_IN_A_CLASS or not folds.any():
        return None
    channels = _LevelChannels(gaussian, signal, mean)
    candidates = np.concatenate(
        [_best_places(gaussian(batch), channels(batch)) for batch in batches(sample.images, gaussian.grid.size)]
    )
    ratings = np.empty(len(candidates))
    for fold in range(folds.max() + 1):
        held = folds == fold
        weights = _fitted_weights(candidates[~held], has_signal[~held])
        ratings[held] = (candidates[held] @ np.append(1, weights)).max(axis=1)
    untuned = HeldOutScore(candidates[..., 0].max(axis=1), has_signal)
    if not HeldOutScore(ratings, has_signal).clearly_beats(untuned):
        return None
    return LevelTuned(gaussian, channels, _fitted_weights(candidates, has_signal))


def _best_places(log_joints: Array, levels: Array) -> Array:
    """(image, candidate, feature). The first feature is the place's best log joint, and the rest are its levels."""
    features = np.concatenate([log_joints.max(axis=1)[..., None], levels], axis=-1).astype(float)
    features = features.reshape(len(features), -1, features.shape[-1])
    best = np.argsort(-features[..., 0], axis=1)[:, :_CANDIDATES]
    return np.take_along_axis(features, best[..., None], axis=1)


def _fitted_weights(candidates: Array, has_signal: Array) -> Array:
    """Logistic regression on each image's best candidate. The weights are for a log joint that has a weight of 1."""
    centred = candidates - candidates.mean(axis=(0, 1))
    units = np.maximum(centred.std(axis=(0, 1)), 1e-12)
    features = centred / units
    signs = np.where(has_signal, 1.0, -1.0)

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        weights, offset = parameters[:-1], parameters[-1]
        winners = features[np.arange(len(features)), (features @ weights).argmax(axis=1)]
        margins = signs * (winners @ weights + offset)
        slopes = -signs * special.expit(-margins)
        return float(np.logaddexp(0, -margins).mean()), np.append(slopes @ winners / len(slopes), slopes.mean())

    start = np.zeros(len(units) + 1)
    start[0] = 1
    weights = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x[:-1] / units
    return weights[1:] / weights[0] if weights[0] > 0 else np.zeros(len(units) - 1)
