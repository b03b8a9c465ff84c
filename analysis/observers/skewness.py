"""Correcting a search for false peaks that are higher than a Gaussian's, as where lumps look like the signal.

Let z be a template's output in units of its SD, d its SNR, and γ the skewness of z on images with no signal. By
Edgeworth's series, the log density of z is the normal one plus γ He₃(z) / 6, with He₃(z) = z³ − 3z. So the log
likelihood ratio gains γ (He₃(z − d) − He₃(z)) / 6.
"""

from __future__ import annotations

import numpy as np

from readerlab.analysis.observers.corrected import CorrectedLikelihood
from readerlab.analysis.observers.likelihoods import Likelihood, batches
from readerlab.core.types import Array

_MOST_IMAGES = 128
_FEWEST_IMAGES = 16
_CLEAR = 4.0
"""Standard errors. Many variants are tested, and Gaussian images should almost never be corrected."""
_LARGEST_SKEWNESS = 0.5
_SERIES_HOLDS_TO = 3.0
"""The value of z past which the series is continued as a straight line, so that a higher peak still counts more."""


class SkewCorrected(CorrectedLikelihood):
    """A Gaussian likelihood with the skewness of each variant's template allowed for."""

    def __init__(self, gaussian: Likelihood, skewness: Array) -> None:
        super().__init__(gaussian)
        self._scores = _StandardScores(gaussian)
        self._factor = (skewness / 6).reshape(-1, *(1 for _ in self.grid.positions)).astype(np.float32)

    def _correction(self, images: Array, log_joints: Array) -> Array:
        z = self._scores(log_joints)
        return self._factor * (_hermite(z - self._scores.snr) - _hermite(z))


def skew_corrected(gaussian: Likelihood, absent_images: Array) -> SkewCorrected | None:
    """The corrected likelihood, or None unless these images with no signal show a clear skewness."""
    if len(absent_images) < _FEWEST_IMAGES:
        return None
    scores = _StandardScores(gaussian)
    position_axes = tuple(range(2, 2 + len(gaussian.grid.positions)))
    parts = []
    for batch in batches(absent_images[:_MOST_IMAGES], gaussian.grid.size):
        z = scores(gaussian(batch))
        parts.append(np.mean(z * (z * z - 3), axis=position_axes, dtype=float))
    of_each_image = np.concatenate(parts)
    skewness = of_each_image.mean(axis=0)
    standard_error = of_each_image.std(axis=0, ddof=1) / np.sqrt(len(of_each_image))
    if not (np.abs(skewness) > _CLEAR * standard_error).any():
        return None
    return SkewCorrected(gaussian, np.clip(skewness, -_LARGEST_SKEWNESS, _LARGEST_SKEWNESS))


class _StandardScores:
    """Called on Gaussian log joints, it gives z. They are d z − d² / 2, plus the log prior."""

    def __init__(self, gaussian: Likelihood) -> None:
        self._at_zero = gaussian.log_joints(np.zeros((1, *gaussian.energy.shape), np.float32))
        squared_snr = 2 * (gaussian.grid.log_prior - self._at_zero)
        self.snr = np.sqrt(np.maximum(squared_snr, 1e-6)).astype(np.float32)

    def __call__(self, log_joints: Array) -> Array:
        return (log_joints - self._at_zero) / self.snr


def _hermite(z: Array) -> Array:
    """He₃, continued along its tangents."""
    inner = np.clip(z, -_SERIES_HOLDS_TO, _SERIES_HOLDS_TO)
    square = inner * inner
    return inner * (square - 3) + (z - inner) * (3 * square - 3)
