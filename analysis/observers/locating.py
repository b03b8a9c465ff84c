"""Finding where training images differ, so that channels can be centred on a signal that wasn't described."""

from __future__ import annotations

import math

import numpy as np
from scipy import fft, special

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.statistics import box_around
from readerlab.analysis.observers.validation import finite
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array

_FALSE_ALARM_RATE = 0.01
"""Of finding a signal in images that have none."""
_CLEARLY_BETTER = 14.0
"""A rise in z² that chance gives once in a thousand, when a signal is allowed to move in two directions."""
_FAINT_TAIL = 1e-4
_PIXELS_OF_A_CLASS = 2**21
_FEWEST_IMAGES_OF_A_CLASS = 128
"""Averaging every image would add a third to the time of a large fit. This many find a signal whose SNR is 1."""


def locate_signal(sample: LabelledImages) -> Position | None:
    """The place of a signal that is clearly away from the middle of the images, if there is one.

    Blob filters of several sizes are passed over the difference between the classes' means. The best response must
    beat every one at the middle, and pass a t test on the images that allows for all the places and sizes tried.
    """
    geometry = Geometry(sample.images.shape[1:])
    sigmas = [sigma for sigma in 2.0 ** np.arange(7) if 8 * sigma <= min(geometry.plane.shape)]
    if not sigmas or not sample.has_signal.any():
        return None
    responses = _blob_filtered(_mean_difference(sample), sigmas)
    _even_out_edges(responses, sigmas)
    z_maps = _in_units_of_spread(responses)
    best_size, *place = np.unravel_index(z_maps.argmax(), z_maps.shape)
    middle = [slice((length - 1) // 2, length // 2 + 1) for length in geometry.shape]
    at_middle = float(z_maps[:, *middle].max())
    best = float(z_maps.max())
    places_tried = sum(places_for_blob(geometry, sigma) for sigma in sigmas)
    significance = _FALSE_ALARM_RATE / places_tried
    if 2 * special.ndtr(-best) > significance or best**2 - at_middle**2 < _CLEARLY_BETTER:
        return None

    # Those z scores take the noise to be the same everywhere, which the t test doesn't.
    point = np.zeros(geometry.shape)
    point[tuple(place)] = 1
    (blob,) = _blob_filtered(point, [sigmas[best_size]])
    box = box_around(np.abs(blob) > _FAINT_TAIL * blob.max())
    outputs = np.vecdot(sample.images[:, *box], blob[box]).sum(axis=tuple(range(1, blob.ndim)), dtype=float)
    if _p_value(outputs[sample.has_signal], outputs[~sample.has_signal]) > significance:
        return None
    return tuple(float(index) for index in place)


def places_for_blob(geometry: Geometry, sigma: float) -> float:
    """About how many places a blob of this SD can have in an image. Nearer ones respond alike."""
    return math.prod(max(length / sigma, 1) for length in geometry.shape)


def _mean_difference(sample: LabelledImages) -> Array:
    count = max(_FEWEST_IMAGES_OF_A_CLASS, _PIXELS_OF_A_CLASS // sample.images[0].size)
    present, absent = np.flatnonzero(sample.has_signal)[:count], np.flatnonzero(~sample.has_signal)[:count]
    weights = np.zeros(len(sample.images), sample.images.dtype)
    weights[present] = 1 / len(present)
    weights[absent] = -1 / len(absent)
    # A product with each run of chosen images reads them once, where indexing the stack would copy it.
    starts_and_stops = np.flatnonzero(np.diff(weights != 0, prepend=False, append=False)).reshape(-1, 2)
    difference = np.zeros(sample.images[0].size)
    for start, stop in starts_and_stops:
        difference += weights[start:stop] @ sample.images[start:stop].reshape(stop - start, -1)
    return finite(difference).reshape(sample.images.shape[1:])


def _blob_filtered(image: Array, sigmas: list[float]) -> Array:
    """For each size, through a Gaussian less a wider one, which takes out most of a texture. Edges are mirrored."""
    sizes = np.multiply.outer([1, 3], sigmas).reshape(2, -1, *(1 for _ in image.shape))
    gaussians = np.ones((), np.float32)
    for frequency in np.ix_(*(np.arange(side) / side for side in image.shape)):
        gaussians = gaussians * np.exp(np.maximum(-((np.pi * sizes * frequency) ** 2) / 2, -20), dtype=np.float32)
    narrow, wide = gaussians
    axes = Geometry(image.shape).array_axes
    return fft.idctn(fft.dctn(image.astype(np.float32)) * (narrow - wide), axes=axes, overwrite_x=True)


def _even_out_edges(responses: Array, sigmas: list[float]) -> None:
    """Near an edge a blob overlaps its mirror image, which raises its noise. A corner would then pass for a signal."""
    sizes = np.array(sigmas, np.float32).reshape(-1, *(1 for _ in responses.shape[1:]))
    distances = np.ix_(*(np.arange(side, dtype=np.float32) + 0.5 for side in responses.shape[1:]))
    for axis, from_edge in enumerate(distances, start=1):
        overlap = np.exp(-((from_edge / sizes) ** 2))
        responses /= np.sqrt(1 + overlap + np.flip(overlap, axis))


def _in_units_of_spread(responses: Array) -> Array:
    """Each filter's responses as unsigned z scores. The SD comes from their median, which a signal hardly moves."""
    sizes = np.abs(responses)
    step = 1 + min(sizes.shape[-2:]) // 64  # Neighbours respond alike, so some of them give the same median.
    sampled = np.sort(sizes[..., ::step, ::step].reshape(len(sizes), -1))
    medians = np.expand_dims(sampled[:, sampled.shape[1] // 2], tuple(range(1, sizes.ndim)))
    return sizes / np.maximum(medians / float(special.ndtri(0.75)), 1e-30)


def _p_value(present: Array, absent: Array) -> float:
    """Student's two-sided test. Importing scipy.stats for it would take longer than the fit."""
    df = len(present) + len(absent) - 2
    variance = (len(present) * present.var() + len(absent) * absent.var()) / df
    se = max(np.sqrt(variance * (1 / len(present) + 1 / len(absent))), 1e-30)
    return float(2 * special.stdtr(df, -abs(present.mean() - absent.mean()) / se))
