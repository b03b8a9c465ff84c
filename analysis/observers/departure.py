"""A quick estimate of how much a nonlinear observer could gain, from how far images are from Gaussian.

Take the Hotelling observer's output z₀, and the outputs z of some coarser filters at the same place, all made
uncorrelated and of unit variance. By Edgeworth's series, the information about a faint signal is Hotelling's SNR² times
1 + Σ κ₀ⱼₖ² / 2 + Σ κ₀ⱼₖₗ² / 6, where κ are the cumulants of z. They are all 0 in Gaussian images.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance

_BLURS = (0.0, 1.0, 2.0, 4.0)
"""Of the filters, in units of the signal's radius."""
_GROUPS = 8


def nonlinear_gain(images: Array, mean: Array, covariance: Covariance, signal: Array) -> float:
    """The fraction by which SNR² could rise, at least, from some images without the signal.

    It is the estimate less two standard errors, so that a few Gaussian images don't seem to promise a gain.
    """
    groups = np.array_split(_filter_outputs(images - mean, covariance, signal), min(_GROUPS, len(images)))
    if len(groups) < 3:
        return 0.0
    variances = np.cov(np.concatenate(groups).reshape(-1, len(_BLURS)).T)
    # Cholesky's factor leaves the first output, which is Hotelling's, unmixed.
    whitening = np.linalg.inv(np.linalg.cholesky(variances + 1e-6 * np.diag(np.diag(variances)) + 1e-300))
    cumulants = np.stack([_weighted_cumulants(group.reshape(-1, len(_BLURS)) @ whitening.T) for group in groups])

    # The product of two groups' estimates has no bias, as a square would.
    products = cumulants @ cumulants.T
    with_others = (products.sum(axis=1) - np.diag(products)) / (len(groups) - 1)
    standard_error = 2 * with_others.std(ddof=1) / np.sqrt(len(groups))
    return max(float(with_others.mean() - 2 * standard_error), 0.0)


def signal_radius(signal: Array) -> float:
    """The root mean square distance of a signal from its centre, in pixels, and at least 1."""
    weights = np.abs(signal) / max(np.abs(signal).sum(), 1e-300)
    variance = 0.0
    for places in np.indices(signal.shape):
        variance += np.sum(weights * (places - np.sum(weights * places)) ** 2)
    return max(float(np.sqrt(variance)), 1.0)


def _filter_outputs(residuals: Array, covariance: Covariance, signal: Array) -> Array:
    """(image, place, filter), at places about a radius apart, each with a mean of 0."""
    geometry = Geometry(signal.shape)
    axes, radius = geometry.array_axes, signal_radius(signal)
    prewhitened = fft.fftn(covariance.solve(residuals, 1e-2), axes=axes)
    matched = prewhitened * np.abs(fft.fftn(signal))
    places = (slice(None, None, int(radius)),) * geometry.ndim
    outputs = []
    for blur in _BLURS:
        filtered = fft.ifftn(matched * np.sqrt(geometry.blur_power(blur * radius)), axes=axes).real
        outputs.append(filtered[:, *places].reshape(len(residuals), -1))
    stacked = np.stack(outputs, axis=-1)
    return stacked - stacked.mean(axis=(0, 1))


def _weighted_cumulants(outputs: Array) -> Array:
    """The terms whose squares add up to the gain, from outputs as (sample, filter)."""
    count = len(outputs)
    first = outputs[:, 0]
    second = outputs.T @ outputs / count
    third = np.einsum("n,nj,nk->jk", first, outputs, outputs, optimize=True) / count
    pairs = (outputs[:, :, None] * outputs[:, None, :]).reshape(count, -1)
    fourth = ((first[:, None] * outputs).T @ pairs / count).reshape(3 * outputs.shape[1:])
    for pairing in ("j,kl->jkl", "k,jl->jkl", "l,jk->jkl"):
        fourth -= np.einsum(pairing, second[0], second)
    return np.concatenate([third.ravel() / np.sqrt(2), fourth.ravel() / np.sqrt(6)])
