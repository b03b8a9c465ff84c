"""The noise power spectrum of a sample of images, smoothed as much as held-out images favour.

Stationarity pools every place in an image, so a few images give a spectrum where they could give no covariance matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import fft, ndimage

from readerlab.analysis.observers.statistics import project
from readerlab.core.geometry import Geometry, outer_product
from readerlab.core.types import Array

_KNOT_COUNTS = (1, 2, 4, 7, 12, 20)
"""Of the radial profile. One knot is white noise."""
_DETAIL_WIDTHS = (1 / 8, 1 / 16, 1 / 32, 1 / 64, 1 / 128)
"""The SDs, in cycles per pixel, over which departures from the radial profile may be averaged."""
_LEAST_POWER = 1e-7
"""As a fraction of the mean. Images in single precision say nothing below it."""
_SHARPENING_STEPS = 6
_WIDEST_FALSE_DIP = 9
"""In samples of the spectrum. It is the width of the taper's main lobe."""
_STEEPEST_PEAK = 10
"""The most that the power at frequency 0 may be, as a multiple of that just outside the taper's main lobe."""
_PIXELS_AT_ONCE = 2**18

Smoother = Callable[[Array], Array]


def learn_spectrum(residuals: Array, folds: Array) -> Array:
    """The spectrum of zero-mean images, on a grid twice their size. `folds` numbers each image's fold from 0."""
    geometry = Geometry(residuals.shape[1:])
    if geometry.is_volume and not geometry.has_depth:
        return learn_spectrum(residuals[:, 0], folds)[None]
    levels, level_variance = _excess_levels(residuals, geometry)
    counts = np.bincount(folds)
    sums = [_summed_periodogram(residuals[folds == fold] - levels[folds == fold]) for fold in range(len(counts))]
    total = np.sum(sums, axis=0)
    floor = _LEAST_POWER * total.mean() / len(residuals)
    splits = []
    if len(counts) > 1:
        for held_sum, count in zip(sums, counts, strict=True):
            splits.append(((total - held_sum) / (len(residuals) - count) + floor, held_sum / count + floor))

    rings = _Rings(geometry.doubled())
    radial = _best([partial(rings.profile, knots=knots) for knots in _KNOT_COUNTS], splits)
    if geometry.is_volume:
        plane_rings = _Rings(geometry.plane.doubled())
        by_slice = [partial(_alike_in_slices, rings=plane_rings, knots=knots) for knots in _KNOT_COUNTS]
        radial = _best([_best(by_slice, splits), radial], splits)
    detailed = [partial(_with_detail, radial=radial, width=width) for width in _DETAIL_WIDTHS]
    power = _without_taper(_best([radial, *detailed], splits)(total / len(residuals) + floor), geometry)
    power.flat[0] += level_variance * power.size
    return power


def _excess_levels(residuals: Array, geometry: Geometry) -> tuple[Array, float]:
    """The part of each image's level that is too strong for a smooth spectrum, and the variance that it holds.

    Left in, the taper would spread it over the low frequencies.
    """
    taper = outer_product(geometry.tapers())
    taper /= taper.sum()
    probes = [taper]
    for offsets, length in zip(geometry.offsets(geometry.centre), geometry.shape, strict=True):
        if length > 4:
            probes.extend(taper * wave(4 * np.pi * offsets / length) for wave in (np.cos, np.sin))
    outputs = project(residuals, np.stack(probes))
    variances = np.mean(outputs**2, axis=0)
    nearby = 2 * variances[1:].mean() if len(probes) > 1 else np.inf
    share_kept = min(_STEEPEST_PEAK * nearby / max(variances[0], 1e-300), 1.0)
    levels = ((1 - share_kept**0.5) * outputs[:, 0]).astype(residuals.dtype)
    return np.expand_dims(levels, geometry.array_axes), (1 - share_kept) * variances[0]


def _without_taper(periodogram: Array, geometry: Geometry) -> Array:
    """The taper blurs the spectrum, which widens a narrow peak. Richardson and Lucy's iterations undo most of that."""
    autocorrelations = [fft.irfft(np.abs(fft.rfft(taper, 2 * len(taper))) ** 2) for taper in geometry.tapers()]
    lag_window = outer_product(autocorrelations)[..., : geometry.shape[-1] + 1]

    def blurred(power: Array) -> Array:
        return fft.irfftn(fft.rfftn(power) * lag_window, power.shape)

    power = periodogram
    for _ in range(_SHARPENING_STEPS):
        power = power * blurred(periodogram / blurred(power))
    # They also ring beside a peak, and a template would rely on the dips.
    without_dips = ndimage.grey_closing(power, _WIDEST_FALSE_DIP, mode="wrap")
    if power.flat[0] < periodogram.flat[0]:  # A dip at frequency 0 is real, as in CT.
        near_zero = geometry.doubled().radial_frequency() * min(power.shape) < _WIDEST_FALSE_DIP / 2
        without_dips[near_zero] = 0
    return np.maximum(power, np.minimum(periodogram, without_dips))


def _summed_periodogram(images: Array) -> Array:
    """Tapered, so that the edges leak no power into the frequencies that have little."""
    geometry = Geometry(images.shape[1:])
    grid = geometry.doubled()
    taper = outer_product(geometry.tapers()).astype(images.dtype)
    step = max(1, _PIXELS_AT_ONCE // geometry.pixels)
    half = np.zeros(())
    for start in range(0, len(images), step):
        spectra = fft.rfftn(images[start : start + step] * taper, grid.shape, grid.array_axes)
        half = half + np.square(np.abs(spectra), dtype=float).sum(axis=0)
    return fft.fftn(fft.irfftn(half, grid.shape)).real


def _best(smoothers: Sequence[Smoother], splits: Sequence[tuple[Array, Array]]) -> Smoother:
    """By Whittle's likelihood of held-out periodograms. They run from smooth to rough: two failures are enough."""
    if not splits:
        return smoothers[len(smoothers) // 2]
    losses: list[float] = []
    for smoother in smoothers:
        loss = 0.0
        for training, held_out in splits:
            power = smoother(training)
            loss += np.mean(np.log(power) + held_out / power)
        losses.append(loss)
        if np.argmin(losses) < len(losses) - 2:
            break
    return smoothers[int(np.argmin(losses))]


def _alike_in_slices(periodogram: Array, rings: _Rings, knots: int) -> Array:
    """One radial profile within a slice, times another across the slices. It suits CT, and thick slices of anything."""
    within = rings.profile(periodogram.mean(axis=0), knots)
    across = np.mean(periodogram / within, axis=(1, 2), keepdims=True)
    return within * across


def _with_detail(periodogram: Array, radial: Smoother, width: float) -> Array:
    """Smoothing the ratio to the radial profile, and not the power itself, keeps a steep spectrum steep."""
    profile = radial(periodogram)
    ratio = periodogram / profile
    spectrum = ndimage.fourier_gaussian(fft.rfftn(ratio), np.multiply(width, ratio.shape), ratio.shape[-1])
    return profile * np.maximum(fft.irfftn(spectrum, ratio.shape), ratio.min())


class _Rings:
    """The frequencies of a grid, in narrow rings."""

    def __init__(self, grid: Geometry) -> None:
        steps = np.rint(2 * max(grid.shape) * grid.radial_frequency()).astype(int)
        present = np.bincount(steps.ravel()) > 0
        self._ring = (np.cumsum(present) - 1)[steps]
        self._sizes = np.bincount(self._ring.ravel())
        # Knots are even in this measure: logarithmic, but for the lowest frequencies, which the taper blurs together.
        places = np.arcsinh(np.flatnonzero(present) / 8)
        self._places = places / places.max()

    def profile(self, periodogram: Array, knots: int) -> Array:
        """The likeliest spectrum whose logarithm is linear between knots, by Fisher's scoring."""
        means = np.bincount(self._ring.ravel(), periodogram.ravel()) / self._sizes
        tents = np.maximum(1 - np.abs(self._places[:, None] * (knots - 1) - np.arange(knots)), 0)
        weighted = tents.T * self._sizes
        least_squares = np.linalg.pinv(weighted @ tents, hermitian=True) @ weighted
        log_power = tents @ (least_squares @ np.log(means))
        for _ in range(8):
            log_power += tents @ np.clip(least_squares @ (means / np.exp(log_power) - 1), -1, 1)
        return np.exp(log_power)[self._ring]
