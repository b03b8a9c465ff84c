"""The frequencies at which a texture hides the noise. Most of a signal's information is there, and is hard to learn.

The score there is small, while a training target has all the variance of the noise. So each example gets a twin whose
noise has the opposite sign in that band. The two look almost alike, and that part of their noise cancels in the
gradient. The loss can then give the band more weight.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from readerlab.core.types import Array

_HIDES_NOISE = 4.0
"""The ratio of the image's variance to the noise's at which the band begins."""
_FULL_EMPHASIS = 100.0
"""The ratio past which the weight grows no more."""


class TextureBand:
    """For images in white Gaussian noise, from each cosine coefficient's variance over that of the noise."""

    def __init__(self, variance_ratios: Array) -> None:
        self._signs = np.where(variance_ratios > _HIDES_NOISE, -1, 1).astype(np.float32)
        self._emphasis = (np.clip(variance_ratios, 1, _FULL_EMPHASIS) ** 0.25).astype(np.float32)

    def twins(self, noise: Array) -> Array:
        """Images of noise that are just as likely as these."""
        return _filtered(noise, self._signs)

    def emphasised(self, scores: Array) -> Array:
        """What the network is trained to give for these scores."""
        return _filtered(scores, self._emphasis)

    def restored(self, outputs: Array) -> Array:
        """The scores for which it would give these."""
        return _filtered(outputs, 1 / self._emphasis)


def _filtered(images: Array, gains: Array) -> Array:
    return fft.idctn(fft.dctn(images, axes=(-2, -1)) * gains, axes=(-2, -1))
