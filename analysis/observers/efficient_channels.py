"""Correcting a Hotelling template for what a learned covariance misses around the signal.

A stationary covariance is an average over the image. A few channels at the signal are cheap to learn from the sample
itself, so they can mend it there. They are used only if they help on held-out images.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
from scipy import ndimage

from readerlab.analysis.held_out import clearly_lower, patient_folds
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.channels import centroid, make_channels, matched_width
from readerlab.analysis.observers.design import Design, whitener
from readerlab.analysis.observers.gaussian import class_residuals, held_out_amplitudes
from readerlab.analysis.observers.statistics import KnownStatistics, Moments, project
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance

_SAMPLE_WEIGHTS = (0.3, 0.7, 1.0)
_MANY_IMAGES = 500
"""With this many, channels that weren't needed cost almost nothing, so less evidence for them is enough."""


def refined_design(signal: Array, mean: Array, covariance: Covariance, sample: LabelledImages) -> Design:
    """Hotelling's weights on K⁻¹ s and on channels around it, with a blend of K and the sample's covariance.

    `covariance` is what `learn_covariance` gave for this sample.
    """
    stationary = replace(covariance, terms=covariance.terms[:1])
    has_sample_term = len(covariance.terms) > 1
    channels = _channels(signal, stationary.solve(signal))
    if has_sample_term:
        channels = np.concatenate([covariance.solve(signal)[None], channels])
    difference = project(signal[None], channels)[0]
    folds = patient_folds(sample.has_signal, sample.patients, count=5)
    outputs = class_residuals(project(sample.images, channels), sample.has_signal)
    if has_sample_term:  # That template was fitted to these very images, on which it would seem too good.
        outputs[:, 0] = difference[0] * held_out_amplitudes(signal, covariance, sample.has_signal, folds)

    moments = KnownStatistics(mean, stationary).moments(channels)
    first = 1 if has_sample_term else 0  # Of `_channels`, which is the stationary template.
    prior = moments.covariance * np.mean(outputs[:, first] ** 2) / moments.covariance[first, first]

    def blended(residuals: Array, weight: float) -> Array:
        return (1 - weight) * prior + weight * residuals.T @ residuals / len(residuals)

    def held_out_errors(count: int, weight: float) -> Array:
        """The squared error of the signal's amplitude, as the first `count` channels measure it on each image."""
        errors = np.empty(len(outputs))
        for fold in range(folds.max() + 1):
            held = folds == fold
            training = class_residuals(outputs[~held], sample.has_signal[~held])
            whiten = whitener(blended(training, weight)[:count, :count])
            weights = whiten.T @ (whiten @ difference[:count])
            errors[held] = (outputs[held, :count] @ weights / (difference[:count] @ weights)) ** 2
        return errors

    kept, sample_weight = 1, 1.0
    if folds.any() and len(outputs) > 2 * len(channels):
        counts = (first + 4, first + 7, len(channels))
        errors = {choice: held_out_errors(*choice) for choice in itertools.product(counts, _SAMPLE_WEIGHTS)}
        best = min(errors, key=lambda choice: errors[choice].sum())
        standard_errors = 1 if len(outputs) >= _MANY_IMAGES else 2
        if clearly_lower(errors[best], (outputs[:, 0] / difference[0]) ** 2, sample.patients, standard_errors):
            kept, sample_weight = best
    moments = Moments(moments.absent_mean[:kept], None, [blended(outputs, sample_weight)[:kept, :kept]])
    return Design.optimal(channels[:kept], moments, difference[:kept], np.zeros((kept, kept)))


def _channels(signal: Array, template: Array) -> Array:
    """The likeliest to help first: the template, Laguerre-Gauss channels, the signal, and parts of the template."""
    geometry, centre = Geometry(signal.shape), centroid(signal)
    width = matched_width(signal, centre)
    channels = [template, *make_channels("laguerre-gauss", geometry.shape, centre=centre, width=width)]
    channels += [np.ones(geometry.shape), signal]
    channels.extend(make_channels("laguerre-gauss", geometry.shape, centre=centre, width=3 * width))
    for size in (0.5, 2.0):
        channels.append(ndimage.gaussian_filter(template, min(size * width / 2, 16)))
        channels.append(template * np.exp(-((geometry.distances(centre) / (4 * size * width)) ** 2)))
    return np.stack(channels)
