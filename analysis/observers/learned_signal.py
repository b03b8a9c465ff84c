"""Learning a signal from the difference between the classes' mean images, which is mostly noise.

The difference is whitened, so that its noise has unit variance. Many priors then each give a posterior mean and a
marginal likelihood in closed form, and the means are averaged by those likelihoods. That is how well a prior predicts
each image from those before it, so it does the work of a held-out score without setting any images aside.

Round, smooth signals come first, as they take the fewest images. What they leave is searched for any other shape.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, special

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.channels import centroid, make_channels
from readerlab.analysis.observers.gaussian import class_residuals
from readerlab.analysis.observers.locating import places_for_blob
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance

_STRENGTHS = 4.0 ** np.arange(1, 11)
"""The prior variances of a whitened coefficient."""
_DECAYS = (0.0, 0.05, 0.3, 1.0)
"""The ratios between the prior variances of a basis's successive images."""
_ODDS_FOR_DESCRIBED = 100.0
_ODDS_AGAINST_ELSEWHERE = 20.0
_FEWEST_PATIENTS = 6
"""With fewer, how much alike one patient's images are can't be measured."""


@dataclass(frozen=True)
class _Estimate:
    """A whitened signal's posterior mean, and its prior's log marginal likelihood relative to no signal."""

    signal: Array
    log_evidence: float


def learn_signal(
    sample: LabelledImages, covariance: Covariance, described: Array | None = None, centre: Position | None = None
) -> Array:
    """The best estimate of the signal. It is the one `described`, unless the images refute that shape."""
    geometry = covariance.geometry
    whitening = _Whitening(sample, covariance)
    weights = np.where(sample.has_signal, 1 / sample.has_signal.sum(), -1 / (~sample.has_signal).sum())
    difference = whitening(np.tensordot(weights.astype(sample.images.dtype), sample.images, 1).astype(float))

    centres = _likely_centres(difference, whitening, centre if described is None else centroid(described))
    estimates, log_priors = [], []
    for place, log_prior in centres.items():
        estimates.append(_averaged([_within(whitening(basis), difference) for basis in _round_bases(geometry, place)]))
        log_priors.append(log_prior)
    if described is not None:
        estimates.append(_averaged([_within(whitening(basis), difference) for basis in _blurred_bases(described)]))
        log_priors.append(0.0)
    smooth = _averaged(estimates, log_priors)
    rest = _of_any_shape(difference - smooth.signal, list(centres)[np.argmax(log_priors[: len(centres)])])

    if described is not None:
        as_described = _within(whitening(described[None]), difference)
        if as_described.log_evidence + np.log(_ODDS_FOR_DESCRIBED) > smooth.log_evidence + rest.log_evidence:
            return described
    if not smooth.signal.any():
        raise InputError("The two classes have the same mean image, so there is no signal to learn. Check the labels.")
    return whitening.undo(smooth.signal + rest.signal)


class _Whitening:
    """Scales an image by frequency and then by place, so that the noise of the classes' difference becomes white."""

    def __init__(self, sample: LabelledImages, covariance: Covariance) -> None:
        self._axes = covariance.geometry.array_axes
        errors = _errors_of_patients(sample)
        spectra = fft.dctn(errors, axes=self._axes, norm="ortho", overwrite_x=True)
        excess = ndimage.gaussian_filter(np.square(spectra).sum(axis=0) / covariance.cosine_variances, 4)
        self.frequency_sd = np.sqrt(covariance.cosine_variances * np.maximum(excess, 1e-3 / len(sample.images)))
        spectra /= self.frequency_sd.astype(spectra.dtype)
        whitened = fft.idctn(spectra, axes=self._axes, norm="ortho", overwrite_x=True)
        self._place_sd = np.sqrt(np.maximum(ndimage.gaussian_filter(np.square(whitened).sum(axis=0), 3), 0.1))

    def __call__(self, images: Array) -> Array:
        spectra = fft.dctn(images, axes=self._axes, norm="ortho") / self.frequency_sd
        return fft.idctn(spectra, axes=self._axes, norm="ortho") / self._place_sd

    def undo(self, image: Array) -> Array:
        """The image whose whitening this is."""
        return fft.idctn(fft.dctn(image * self._place_sd, norm="ortho") * self.frequency_sd, norm="ortho")


def _errors_of_patients(sample: LabelledImages) -> Array:
    """What each patient adds to the error of the classes' difference. These are independent, where images are not."""
    errors = class_residuals(sample.images, sample.has_signal)
    errors[sample.has_signal] /= sample.has_signal.sum()
    errors[~sample.has_signal] /= -(~sample.has_signal).sum()
    if sample.patients is None:
        return errors
    patients, numbers = np.unique(sample.patients, return_inverse=True)
    if not _FEWEST_PATIENTS <= len(patients) < len(errors):
        return errors
    sums = np.zeros((len(patients), *errors.shape[1:]), errors.dtype)
    for number, error in zip(numbers, errors, strict=True):
        sums[number] += error
    return sums * (len(patients) / (len(patients) - 1)) ** 0.5


def _sigmas(geometry: Geometry) -> Array:
    """The SDs of the blobs that are tried, half an octave apart."""
    sigmas = 0.75 * 2 ** (np.arange(16) / 2)
    return sigmas[sigmas <= max(min(geometry.plane.shape) / 5, 1)]


def _likely_centres(difference: Array, whitening: _Whitening, expected: Position | None) -> dict[Position, float]:
    """Where the signal is expected, or else the middle, and the place that looks most like a blob: with log priors."""
    geometry = Geometry(difference.shape)
    centres = {expected: 0.0} if expected else {geometry.centre: 0.0}
    if not expected:
        centres.setdefault(tuple(float(length // 2) for length in geometry.shape), -1.0)

    spectrum = fft.dctn(difference, norm="ortho")
    frequency = geometry.doubled().radial_frequency()[tuple(map(slice, geometry.shape))]
    best_log_odds = -3.0
    elsewhere = {}
    for sigma in _sigmas(geometry)[::2]:
        blob = np.exp(-2 * (np.pi * sigma * frequency) ** 2) / whitening.frequency_sd
        z = fft.idctn(spectrum * blob, norm="ortho") / np.sqrt(np.mean(blob**2))
        margin = int(2 * sigma)  # Mirrored edges respond more strongly.
        margins = [margin] * geometry.ndim
        if geometry.is_volume:  # A few slices leave no room for it.
            margins[0] = min(margin, geometry.shape[0] // 4)
        inner = z[tuple(map(slice, margins, np.subtract(geometry.shape, margins)))] ** 2 / 2
        if not inner.size:
            break
        log_prior = -np.log(_ODDS_AGAINST_ELSEWHERE * places_for_blob(geometry, sigma))
        log_odds = inner.max() + log_prior - max(z[_nearest_pixel(place, geometry)] ** 2 / 2 for place in centres)
        if log_odds > best_log_odds:
            place = tuple(map(float, np.add(margins, np.unravel_index(inner.argmax(), inner.shape))))
            best_log_odds = log_odds
            elsewhere = {place: log_prior}
    return elsewhere | centres


def _nearest_pixel(place: Position, geometry: Geometry) -> tuple[int, ...]:
    return tuple(np.clip(np.rint(place).astype(int), 0, np.subtract(geometry.shape, 1)))


def _round_bases(geometry: Geometry, centre: Position) -> Iterator[Array]:
    for sigma in _sigmas(geometry):
        yield make_channels("laguerre-gauss", geometry.shape, centre=centre, width=sigma * np.sqrt(2 * np.pi), count=5)


def _blurred_bases(described: Array) -> Iterator[Array]:
    """The commonest fault of a description is that it leaves out the scanner's blur."""
    blurred = np.stack([ndimage.gaussian_filter(described, sigma) for sigma in (0, 0.5, 0.75, 1, 1.4, 2, 3, 4)])
    for first in range(len(blurred) - 2):
        yield blurred[first : first + 3]


def _within(basis: Array, difference: Array) -> _Estimate:
    """With Gaussian priors on the weights of the basis's images, once these are made orthonormal in order."""
    orthonormal = np.linalg.qr(basis.reshape(len(basis), -1).T).Q
    z = difference.ravel() @ orthonormal
    variances = np.multiply.outer(_STRENGTHS, np.power.outer(_DECAYS, np.arange(len(z)))).reshape(-1, len(z))
    log_evidences = _log_evidence(z, variances).sum(axis=1)
    gains = special.softmax(log_evidences) @ (variances / (1 + variances))
    signal = (orthonormal @ (gains * z)).reshape(difference.shape)
    return _Estimate(signal, np.logaddexp.reduce(log_evidences) - np.log(len(variances)))


def _of_any_shape(difference: Array, centre: Position) -> _Estimate:
    """Nothing, or a signal that is sparse in pixels, or in the cosine transform of a square around the centre."""
    geometry = Geometry(difference.shape)
    estimates = [_sparse(difference)]
    for half_side in 2 ** np.arange(2, np.log2(max(geometry.shape)) + 1).astype(int):
        square = tuple(slice(max(at - half_side, 0), at + half_side) for at in _nearest_pixel(centre, geometry))
        in_square = _sparse(fft.dctn(difference[square], norm="ortho"))
        signal = np.zeros(geometry.shape)
        signal[square] = fft.idctn(in_square.signal, norm="ortho")
        estimates.append(_Estimate(signal, in_square.log_evidence))
    return _averaged([_Estimate(np.zeros(geometry.shape), 0.0), _averaged(estimates)], [0.0, -2.0])


def _sparse(z: Array) -> _Estimate:
    """With the best of some priors under which a share of the coefficients are Gaussian, and the rest are 0."""
    shares = 4.0 ** -np.arange(max(np.log2(z.size) // 2, 1))
    best = _Estimate(z, -np.inf)
    for variance in (1.5, *_STRENGTHS[4 * np.max(z**2) > _STRENGTHS]):
        log_ratio = _log_evidence(z, variance)
        ratio = np.exp(np.minimum(log_ratio, 50))
        beyond_cap = np.maximum(log_ratio - 50, 0).sum()
        for share in shares:
            mixture = 1 - share + share * ratio
            log_evidence = np.log(mixture).sum() + beyond_cap - np.log(len(shares) * len(_STRENGTHS))
            if log_evidence > best.log_evidence:
                best = _Estimate(z * variance / (1 + variance) * share * ratio / mixture, log_evidence)
    return best


def _log_evidence(z: Array, variance: Array | float) -> Array:
    """ln of the density of z with this much variance beyond the noise's, over that with none."""
    return (z**2 * variance / (1 + variance) - np.log1p(variance)) / 2


def _averaged(estimates: Sequence[_Estimate], log_priors: Sequence[float] | None = None) -> _Estimate:
    """The estimate under a mixture of their priors, which are equally likely unless `log_priors` says otherwise."""
    log_weights = special.log_softmax(np.zeros(len(estimates)) if log_priors is None else log_priors)
    log_weights += [estimate.log_evidence for estimate in estimates]
    signal = np.tensordot(special.softmax(log_weights), [estimate.signal for estimate in estimates], 1)
    return _Estimate(signal, np.logaddexp.reduce(log_weights))
