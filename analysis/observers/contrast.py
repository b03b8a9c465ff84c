"""Keeping a changing contrast, such as a staircase's, out of a linear observer's external SD."""

import numpy as np

from readerlab.core.types import Array

_CLEAR_Z = 3.0
_FEWEST_TRIALS = 5


def fixed_contrast_factor(present: Array, absent: Array, amplitudes: Array | None) -> float:
    """The SD that the ratings would have if the signal's contrast were fixed, over the SD that they have.

    `present` and `absent` are one template's ratings of each trial's images. Where `amplitudes` doesn't say how the
    contrast changed, the ratings themselves must show it clearly, or the factor is 1.
    """
    trials = len(present)
    if trials < _FEWEST_TRIALS or not (np.ptp(present) and np.ptp(absent)):
        return 1.0
    covariance = np.cov(present, absent)
    present_variance, absent_variance = np.diag(covariance)
    correlation = covariance[0, 1] / np.sqrt(present_variance * absent_variance)

    if amplitudes is not None and np.ptp(amplitudes):
        noise_variance = (_residual_variance(present, amplitudes) + _residual_variance(absent, amplitudes)) / 2
    elif correlation * np.sqrt(trials) < -_CLEAR_Z:
        # Opposite signals in the two images share a contrast, which adds variance in one direction only.
        noise_variance = np.linalg.eigvalsh(covariance)[0]
    elif np.log(present_variance / absent_variance) > _CLEAR_Z * np.sqrt(4 / (trials - 1)):
        noise_variance = absent_variance
    else:
        return 1.0
    return float(np.sqrt(max(noise_variance, 0) / np.diag(covariance).mean()))


def _residual_variance(ratings: Array, amplitudes: Array) -> float:
    line = np.polynomial.Polynomial.fit(amplitudes, ratings, 1)
    return float(np.var(ratings - line(amplitudes), ddof=2))
