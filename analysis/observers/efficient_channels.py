"""Correcting a Hotelling template for what a learned covariance misses around the signal.

A stationary covariance is an average over the image. A few channels at the signal are cheap to learn from the sample
itself, so they can mend it there. They are used only if they clearly help on held-out images.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from readerlab.analysis.held_out import clearly_lower, patient_folds
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.channels import centroid, make_channels, matched_width
from readerlab.analysis.observers.design import Design, whitener
from readerlab.analysis.observers.gaussian import class_residuals
from readerlab.analysis.observers.statistics import KnownStatistics, Moments, project
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.covariance import LowRank

_SAMPLE_WEIGHTS = (0.3, 0.7, 1.0)


def refined_design(signal: Array, model: KnownStatistics, sample: LabelledImages) -> Design:
    """Hotelling's weights on K⁻¹ s and on channels around it, with a blend of K and the sample's covariance."""
    channels = _channels(signal, model.solve(signal))
    moments = model.moments(channels)
    difference = project(signal[None], channels)[0]
    outputs = class_residuals(project(sample.images, channels), sample.has_signal)
    folds = patient_folds(sample.has_signal, sample.patients, count=5)

    def blended(residuals: Array, weight: float) -> Array:
        return (1 - weight) * moments.covariance + weight * residuals.T @ residuals / len(residuals)

    def held_out_errors(weight: float) -> Array:
        """The squared error of the signal's amplitude, as measured on each image."""
        errors = np.empty(len(outputs))
        for fold in range(folds.max() + 1):
            held = folds == fold
            whiten = whitener(blended(class_residuals(outputs[~held], sample.has_signal[~held]), weight))
            weights = whiten.T @ (whiten @ difference)
            errors[held] = (outputs[held] @ weights / (difference @ weights)) ** 2
        return errors

    if folds.any() and len(outputs) > 2 * len(channels):
        errors = {weight: held_out_errors(weight) for weight in _SAMPLE_WEIGHTS}
        best = min(errors, key=lambda weight: errors[weight].sum())
        if clearly_lower(errors[best], (outputs[:, 0] / difference[0]) ** 2, sample.patients):
            moments = Moments(moments.absent_mean, None, [blended(outputs, best)])
            return Design.optimal(channels, moments, difference, np.zeros_like(moments.covariance))

    # The sample gives the template's own variance best, unless the template was fitted to that very sample.
    is_fitted_to_sample = any(isinstance(term, LowRank) for term in model.exact_covariance.terms)
    variance = blended(outputs, 0.0 if is_fitted_to_sample else 0.9)[:1, :1]
    moments = Moments(moments.absent_mean[:1], None, [variance])
    return Design.optimal(channels[:1], moments, difference[:1], np.zeros((1, 1)))


def _channels(signal: Array, template: Array) -> Array:
    """The template, its smooth and its central parts, the signal, the mean, and Laguerre-Gauss channels."""
    geometry, centre = Geometry(signal.shape), centroid(signal)
    width = matched_width(signal, centre)
    channels = [template, signal, np.ones(geometry.shape)]
    for size in (0.5, 2.0):
        channels.append(ndimage.gaussian_filter(template, min(size * width / 2, 16)))
        channels.append(template * np.exp(-((geometry.distances(centre) / (4 * size * width)) ** 2)))
    for stretch in (1.0, 3.0):
        channels.extend(make_channels("laguerre-gauss", geometry.shape, centre=centre, width=stretch * width))
    return np.stack(channels)
