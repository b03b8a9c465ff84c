"""Finding where training images differ, so that channels can be centred on a signal that wasn't described."""

from __future__ import annotations

from functools import reduce

import numpy as np
from scipy import fft, special

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.statistics import project
from readerlab.analysis.observers.validation import finite
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array

_FALSE_ALARM_RATE = 0.01
"""Of finding a signal in images that have none."""
_CLEARLY_BETTER = 14.0
"""A rise in z² that chance gives once in a thousand, when a signal is allowed to move in two directions."""
_PIXELS_OF_A_CLASS = 2**21
_FEWEST_IMAGES_OF_A_CLASS = 128
"""Averaging every image would add a third to the time of a large fit. This many find a signal whose SNR is 1."""


def locate_signal(sample: LabelledImages) -> Position | None:
    """The place of a signal that is clearly away from the middle of the images, if there is one.

    Blob filters of several sizes are passed over the difference between the classes' means. The best response must
    beat every one at the middle, and pass a t test on the images that allows for all the places and sizes tried.
    """
    geometry = Geometry(sample.images.shape[1:])
    sigmas = [sigma for sigma in 2.0 ** np.arange(7) if 8 * sigma <= min(geometry.shape)]
    if not sigmas:
        return None
    z_maps = _in_units_of_spread(_blob_filtered(_mean_difference(sample), sigmas))
    best_size, *place = np.unravel_index(z_maps.argmax(), z_maps.shape)
    at_middle = z_maps[:, geometry.distances(geometry.centre) < 1].max()
    places_tried = sum(geometry.pixels / sigma**geometry.ndim for sigma in sigmas)  # Nearer ones respond alike.
    significance = _FALSE_ALARM_RATE / places_tried
    if 2 * special.ndtr(-z_maps.max()) > significance or z_maps.max() ** 2 - at_middle**2 < _CLEARLY_BETTER:
        return None

    # Those z scores take the noise to be the same everywhere, which the t test doesn't.
    point = np.zeros(geometry.shape)
    point[tuple(place)] = 1
    outputs = project(sample.images, _blob_filtered(point, [sigmas[best_size]]))[:, 0]
    if _p_value(outputs[sample.has_signal], outputs[~sample.has_signal]) > significance:
        return None
    return tuple(float(index) for index in place)


def _mean_difference(sample: LabelledImages) -> Array:
    count = max(_FEWEST_IMAGES_OF_A_CLASS, _PIXELS_OF_A_CLASS // sample.images[0].size)
    means = []
    for members in (sample.has_signal, ~sample.has_signal):
        chosen = np.flatnonzero(members)[:count]
        total = np.zeros_like(sample.images[0])
        for index in chosen:  # Indexing the stack would copy it.
            total += sample.images[index]
        means.append(finite(total) / len(chosen))
    return means[0] - means[1]


def _blob_filtered(image: Array, sigmas: list[float]) -> Array:
    """For each size, through a Gaussian less a wider one, which takes out most of a texture. Edges are mirrored."""

    def gaussian(sigma: float) -> Array:
        along_axes = [np.exp(-((np.pi * sigma * np.arange(side) / side) ** 2) / 2) for side in image.shape]
        return reduce(np.multiply.outer, along_axes)

    spectrum = fft.dctn(image)
    return np.stack([fft.idctn(spectrum * (gaussian(sigma) - gaussian(3 * sigma))) for sigma in sigmas])


def _in_units_of_spread(responses: Array) -> Array:
    """Each filter's responses as unsigned z scores. The SD comes from their median, which a signal hardly moves."""
    sizes = np.abs(responses)
    medians = np.median(sizes, axis=tuple(range(1, sizes.ndim)), keepdims=True)
    return sizes / np.maximum(medians / special.ndtri(0.75), 1e-30)


def _p_value(present: Array, absent: Array) -> float:
    """Student's two-sided test. Importing scipy.stats for it would take longer than the fit."""
    df = len(present) + len(absent) - 2
    variance = (len(present) * present.var() + len(absent) * absent.var()) / df
    se = max(np.sqrt(variance * (1 / len(present) + 1 / len(absent))), 1e-30)
    return float(2 * special.stdtr(df, -abs(present.mean() - absent.mean()) / se))
