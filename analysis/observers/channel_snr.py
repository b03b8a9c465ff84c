"""A channelized Hotelling observer's SNR with unlimited training, estimated from a sample of images.

The interval is that of Wunderlich, Noo, Gallas and Heilbrun (IEEE Trans Med Imaging 34:453, 2015). It takes the
channels' outputs to be independent between images, and normal with one covariance.
"""

import numpy as np
from scipy import special

from readerlab.analysis.observers.design import whitener
from readerlab.analysis.observers.statistics import Moments
from readerlab.core.errors import InputError
from readerlab.core.types import Range


def sample_separation(moments: Moments) -> tuple[float, int]:
    """D² = Δvᵀ S⁻¹ Δv with the pooled covariance S, and the number of channels that aren't redundant."""
    whiten = whitener(moments.pooled_covariance)
    return float(np.sum((whiten @ moments.difference) ** 2)), len(whiten)


def snr_with_interval(moments: Moments) -> tuple[float, Range]:
    """The root of the unbiased estimate of SNR², or 0 where that is negative, and the exact 95% interval."""
    separation, channels = sample_separation(moments)
    images = sum(moments.counts)
    if images <= channels + 3:
        raise InputError(f"The exact interval for {channels} channels needs more than {channels + 3} images.")
    variance_of_difference = 1 / moments.counts[0] + 1 / moments.counts[1]

    # Inverting S inflates D² by a factor, and noise in Δv adds to it for every channel.
    unbiased_square = separation * (images - channels - 3) / (images - 2) - channels * variance_of_difference

    # This has an F distribution, whose noncentrality is SNR² / variance_of_difference.
    df = images - channels - 1
    f = separation / variance_of_difference * df / (channels * (images - 2))
    low = _noncentrality(f, channels, df, 0.975) * variance_of_difference
    high = _noncentrality(f, channels, df, 0.025) * variance_of_difference
    return max(unbiased_square, 0.0) ** 0.5, (low**0.5, high**0.5)


def _noncentrality(f: float, numerator_df: int, denominator_df: int, probability: float) -> float:
    """The noncentrality at which an F variable is below `f` with this probability, or 0 if there is none."""
    from scipy.optimize import brentq  # Slow to import, and needed only after training.

    def excess(noncentrality: float) -> float:
        return np.nan_to_num(special.ncfdtr(numerator_df, denominator_df, noncentrality, f)) - probability

    if excess(0) <= 0:
        return 0.0
    return brentq(excess, 0, 100 + 20 * numerator_df * f, xtol=1e-13, rtol=1e-13)
