"""Gaussian fields with a given noise power spectrum, and a spectrum's radial average."""

import numpy as np
from scipy import fft

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.spectra import Spectrum
from readerlab.stimuli.covariance import Covariance, Stationary
from readerlab.stimuli.io.reading import read_stack


def radial_average(values: Array) -> tuple[Array, Array]:
    """Frequencies up to Nyquist, and the mean of an FFT-shaped array on each one's ring."""
    side = min(values.shape)
    rings = np.rint(Geometry(values.shape).radial_frequency() * side).astype(int).ravel()
    means = np.bincount(rings, values.ravel()) / np.maximum(np.bincount(rings), 1)
    count = side // 2 + 1
    return np.arange(count) / side, means[:count]


class GaussianField:
    """A zero-mean Gaussian image whose pixels have an SD of `sigma` before `blur`.

    Unless it wraps, it is cut from a periodic field twice its size.
    """

    def __init__(self, spectrum: Spectrum, sigma: float, geometry: Geometry, wrap: bool, blur: float = 0) -> None:
        self.geometry = geometry
        self.grid = geometry if wrap else geometry.doubled()
        power = spectrum.power(self.grid, read_stack)
        if not power.any():
            raise InputError("The spectrum has no power at this image's frequencies.")
        power = power * sigma**2 / power.mean() * self.grid.blur_power(blur)
        self.covariance = Covariance(geometry, terms=(Stationary(power),))

        # A real field needs only the first half of the last axis, with its power split between real and imaginary.
        columns = self.grid.shape[-1]
        gain = np.sqrt(power[..., : columns // 2 + 1] / 2)
        # The inverse transform drops the imaginary half of the columns that are their own mirror image.
        gain[..., 0] *= np.sqrt(2)
        if columns % 2 == 0:
            gain[..., -1] *= np.sqrt(2)
        # Denormal numbers would slow every draw.
        self._gain = np.where(gain > 1e-20, gain, 0).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> Array:
        """One image, in single precision."""
        white = rng.standard_normal((*self._gain.shape, 2), np.float32).view(np.complex64)[..., 0]
        field = white * self._gain
        # Cutting each axis down as soon as it is transformed saves work on the next.
        corner: list[slice] = []
        for axis, length in enumerate(self.geometry.shape[:-1]):
            corner.append(slice(length))
            field = fft.ifft(field, axis=axis, norm="ortho", overwrite_x=True)[*corner]
        return fft.irfft(field, self.grid.shape[-1], norm="ortho")[..., : self.geometry.shape[-1]]
