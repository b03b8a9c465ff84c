"""The best Gaussian description of some images: from a formula, or learned from a sample of them.

A learned covariance is a stationary one, blended with as much of the sample covariance as held-out images favour. The
first needs few images, and the second can describe anything.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from readerlab.analysis.held_out import clearly_lower, patient_folds
from readerlab.analysis.observers.spectrum import learn_spectrum
from readerlab.analysis.observers.statistics import project
from readerlab.analysis.observers.validation import finite
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.seeds import stream
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance, LowRank, Stationary
from readerlab.stimuli.model import ImageModel

_SAMPLE_WEIGHTS = (0.1, 0.4, 0.8, 0.97, 0.999)
_ROUGH_RESIDUAL = 0.01
"""Enough to compare templates, since the error of an SNR is the square of the solver's."""
_ENOUGH_HELD_OUT = 400
_GENERATED_PIXELS = 2**22


@dataclass(frozen=True)
class GaussianModel:
    """The mean and the covariance of an image with no signal."""

    mean: Array
    covariance: Covariance
    training_images: int | None = None
    """How many images it was learned from, or None if it is exact."""


def gaussian_model(model: ImageModel, seed: int) -> GaussianModel:
    """Of generated images: exact where there is a formula, and otherwise learned from images that no reader sees."""
    if model.mean is not None and model.covariance is not None:
        return GaussianModel(model.mean, model.covariance)
    assert model.background is not None
    rng = stream(seed, "gaussian model")
    count = int(np.clip(_GENERATED_PIXELS // model.geometry.pixels, 100, 2000))
    images = [model.unprocessed.compose(model.background.draw(rng), None, {}, rng) for _ in range(count)]
    return learn_gaussian(model.process(np.stack(images)))


def learn_gaussian(images: Array, patients: Array | None = None) -> GaussianModel:
    """From a stack of images with no signal. Those of one patient are held out together."""
    if len(images) < 2:
        raise InputError("Training needs more than one sample: give at least two images of each class.")
    covariance = learn_covariance(images, np.zeros(len(images), bool), patients)
    return GaussianModel(learn_mean(images, patients), covariance, len(images))


def learn_mean(images: Array, patients: Array | None = None) -> Array:
    """The mean image, without the part of it that is only what is left of their noise: a Wiener filter."""
    mean = finite(images.mean(axis=0, dtype=float))
    folds = patient_folds(np.zeros(len(images), bool), patients, count=10)
    shares = np.bincount(folds) / len(images)
    if len(shares) < 2:
        return mean
    noise = np.zeros(mean.shape)
    for fold, share in enumerate(shares):
        deviation = images[folds == fold].mean(axis=0, dtype=float) - mean
        noise += share * fft.dctn(deviation) ** 2 / (len(shares) - 1)
    coefficients = fft.dctn(mean - mean.mean())
    power = ndimage.gaussian_filter(coefficients**2, 1.5)
    gain = 1 - ndimage.gaussian_filter(noise, 1.5) / np.maximum(power, 1e-300)
    return mean.mean() + fft.idctn(coefficients * np.maximum(gain, 0))


def learn_covariance(
    images: Array, has_signal: Array, patients: Array | None = None, signal: Array | None = None
) -> Covariance:
    """The covariance within the classes. It is judged by how well it finds `signal`, or else blobs of a few sizes."""
    geometry = Geometry(images.shape[1:])
    residuals = class_residuals(images, has_signal)
    if not residuals.any():
        raise InputError("The training images hold no noise.")
    folds = patient_folds(has_signal, patients)
    power = learn_spectrum(residuals, folds)
    stationary = Covariance(geometry, terms=(Stationary(power),))
    if not folds.any():
        return stationary

    trial = _HeldOutTrial(residuals, has_signal, folds, _blobs(geometry) if signal is None else signal[None])
    stationary_errors, _ = trial.errors(power, 0.0)
    best_weight, best_errors, scale = 0.0, stationary_errors, 1.0
    for weight in _SAMPLE_WEIGHTS:
        errors, underestimate = trial.errors(power, weight)
        if trial.total(errors) >= trial.total(best_errors):
            break
        best_weight, best_errors, scale = weight, errors, underestimate
    relative_to = stationary_errors.mean(axis=0)
    held_patients = None if patients is None else patients[trial.held_out]
    if not clearly_lower((best_errors / relative_to).mean(1), (stationary_errors / relative_to).mean(1), held_patients):
        return stationary
    return _blended(power, residuals, best_weight, scale)


def held_out_amplitudes(signal: Array, covariance: Covariance, has_signal: Array, folds: Array) -> Array:
    """The error in the signal's amplitude on each training image, when its fold is left out of a blended covariance."""
    stationary, sample = covariance.terms
    assert isinstance(sample, LowRank)
    amplitudes = np.empty(len(folds))
    for fold in range(folds.max() + 1):
        held = folds == fold
        rest = LowRank(class_residuals(sample.images[~held], has_signal[~held]), sample.weight / np.mean(~held))
        template = replace(covariance, terms=(stationary, rest)).solve(signal, _ROUGH_RESIDUAL)
        amplitudes[held] = project(sample.images[held], template[None])[:, 0] / np.vdot(template, signal)
    return amplitudes


def class_residuals(images: Array, has_signal: Array) -> Array:
    """Each image less its class's mean, scaled so that its square estimates the variance without bias."""
    residuals = np.zeros_like(images)
    for members in (has_signal, ~has_signal):
        count = int(members.sum())
        if count > 1:
            of_class = images[members]
            of_class -= finite(of_class.mean(axis=0, dtype=float)).astype(images.dtype)
            of_class *= (count / (count - 1)) ** 0.5
            residuals[members] = of_class
    return residuals


def _blended(power: Array, residuals: Array, sample_weight: float, scale: float = 1.0) -> Covariance:
    geometry, stationary = Geometry(residuals.shape[1:]), Stationary(scale * (1 - sample_weight) * power)
    if not sample_weight:
        return Covariance(geometry, terms=(stationary,))
    return Covariance(geometry, terms=(stationary, LowRank(residuals, scale * sample_weight / len(residuals))))


def _blobs(geometry: Geometry) -> Array:
    distances = geometry.distances(geometry.centre)
    return np.stack([np.exp(-((distances / sigma) ** 2) / 2) for sigma in (1.5, 4.0)])


class _HeldOutTrial:
    """Measures the amplitudes of some signals in images that hold none, and that the covariance hasn't seen."""

    def __init__(self, residuals: Array, has_signal: Array, folds: Array, signals: Array) -> None:
        self._signals = signals
        self._splits = []
        held_out: list[int] = []
        for fold in range(folds.max() + 1):
            held = folds == fold
            # Centred afresh, or the held-out images' sum would be among the training images' combinations.
            self._splits.append((class_residuals(residuals[~held], has_signal[~held]), residuals[held]))
            held_out.extend(np.flatnonzero(held))
            if len(held_out) >= _ENOUGH_HELD_OUT:
                break
        self.held_out = np.array(held_out)

    def errors(self, power: Array, sample_weight: float) -> tuple[Array, float]:
        """Squared errors as (image, signal), and their mean ratio to what the covariance predicts."""
        errors, ratios = [], []
        templates = None
        for training, held_out in self._splits:
            if templates is None or sample_weight:
                templates = _blended(power, training, sample_weight).solve(self._signals, _ROUGH_RESIDUAL)
            energies = np.diag(project(self._signals, templates))
            errors.append((project(held_out, templates) / energies) ** 2)
            ratios.append(errors[-1] * energies)
        return np.concatenate(errors), float(np.concatenate(ratios).mean())

    @staticmethod
    def total(errors: Array) -> float:
        """One figure in which each signal counts alike."""
        return float(np.prod(errors.mean(axis=0)))
