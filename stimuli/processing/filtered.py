"""The mean and the covariance of images after a linear filter that mirrors them at their edges."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import fft

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance, along_each_axis

_RESOLUTION = 10 * 2.0**-24
"""The faintest detail that survives in single precision, as a fraction of a pixel's value, with a margin of ten."""


def filtered(images: Array, gain: Array) -> Array:
    """A g in double precision, where the filter A multiplies each coefficient of the cosine transform by `gain`."""
    axes = Geometry(gain.shape).array_axes
    return fft.idctn(gain * fft.dctn(np.asarray(images, float), axes=axes), axes=axes)


@dataclass(frozen=True)
class Filtered:
    """The term A K A, for a symmetric filter A and the covariance K before it."""

    gain: Array
    before: Covariance

    def apply(self, images: Array) -> Array:
        """A K A g, for one image or a stack."""
        return filtered(self.before.apply(filtered(images, self.gain)), self.gain)

    def in_cosine_basis(self, geometry: Geometry) -> Array:
        """The variance of each coefficient of an image's discrete cosine transform."""
        return self.gain**2 * self.before.cosine_variances

    def periodogram(self, geometry: Geometry) -> Array:
        """The expected value of `Geometry.periodogram`. It is exact for white noise, and otherwise close."""
        power_of_cosines = []
        for taper in geometry.tapers():
            cosines = fft.idct(np.eye(len(taper)), norm="ortho", axis=0)
            power_of_cosines.append(np.abs(fft.fft(taper[:, None] * cosines, axis=0)) ** 2)
        return self.before.periodogram() * along_each_axis(power_of_cosines, self.gain**2)


@dataclass(frozen=True, repr=False)
class FilteredCovariance(Covariance):
    """The covariance A K A of filtered images whose mean is about `level`. It is inverted as A⁻¹ K⁻¹ A⁻¹."""

    term: Filtered = field(kw_only=True)
    level: float = field(kw_only=True)

    @classmethod
    def of(cls, before: Covariance, gain: Array, mean: Array) -> FilteredCovariance:
        """The covariance after a filter, given the images' covariance and mean before it."""
        term = Filtered(gain, before)
        return cls(before.geometry, terms=(term,), term=term, level=float(np.abs(mean).max()))

    def solve(self, images: Array, residual: float = 1e-5) -> Array:
        """Multiply by the inverse covariance, as `Covariance.solve` does."""
        solved = self.term.before.solve(filtered(images, self._inverse_gain), residual)
        return filtered(solved, self._inverse_gain)

    @cached_property
    def _inverse_gain(self) -> Array:
        """1 / gain, but for frequencies that the filter pushes under the images' rounding, which are lost for good."""
        gain, variances = self.term.gain, self.term.before.cosine_variances
        if not variances.any():
            return np.ones(gain.shape)  # The covariance before the filter then says why it has no inverse.
        rounding_variance = _RESOLUTION**2 * (self.level**2 + np.mean(gain**2 * variances))
        return np.sign(gain) / np.sqrt(gain**2 + rounding_variance / variances)
