"""Gaussian fields with a given noise power spectrum, and a spectrum's radial average."""

from functools import partial

import numpy as np
from scipy import fft

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.spectra import Spectrum
from readerlab.stimuli.covariance import Covariance, Stationary
from readerlab.stimuli.io.reading import read_stack

_MOST_FIELD_PIXELS = 2**28


def radial_average(values: Array, geometry: Geometry | None = None) -> tuple[Array, Array]:
    """Frequencies up to Nyquist, and the mean of an FFT-shaped array on each one's ring.

    `geometry` gives the pixels' sides where they are unequal. In a volume, a ring is a shell.
    """
    geometry = geometry or Geometry(values.shape)
    side = min(geometry.plane.shape)
    rings = np.rint(geometry.radial_frequency() * side).astype(int).ravel()
    means = np.bincount(rings, values.ravel()) / np.maximum(np.bincount(rings), 1)
    means = means[: side // 2 + 1]
    return np.arange(len(means)) / side, means


def field_power(spectrum: Spectrum, geometry: Geometry, wrap: bool) -> Array:
    """A spectrum on the grid of a periodic field, which is twice the image's size unless the image wraps."""
    grid = geometry if wrap else geometry.doubled()
    _check_size(grid)
    read_examples = partial(read_stack, spacing_mm=grid.squeezed.spacing_mm)
    return spectrum.power(grid.squeezed, read_examples).reshape(grid.shape)


def sliced_power(spectrum: Spectrum | None, correlation: float, geometry: Geometry, wrap: bool) -> Array:
    """As `field_power`, for a spectrum within each slice, and slices k apart correlated by correlation^k."""
    within_slice = field_power(spectrum, geometry.plane, wrap) if spectrum else np.ones(geometry.plane.shape)
    slices = geometry.length("z") if wrap else 2 * geometry.length("z")
    _check_size(Geometry((slices, *within_slice.shape)))
    lags = np.minimum(np.arange(slices), slices - np.arange(slices))
    across_slices = np.maximum(fft.fft(correlation**lags).real, 0)
    return np.multiply.outer(across_slices, within_slice)


def _check_size(grid: Geometry) -> None:
    if grid.pixels > _MOST_FIELD_PIXELS:
        raise InputError(
            f"A texture or correlated noise of this size is cut from a field of {grid}, which is past the limit of "
            f'{_MOST_FIELD_PIXELS:,} voxels. Lower image.size, or set edges = "wrap".'
        )


class GaussianField:
    """A zero-mean Gaussian image whose pixels have an SD of `sigma` before `blur`.

    It is the first corner of a periodic field, whose spectrum has the shape of `power`.
    """

    def __init__(self, power: Array, sigma: float, geometry: Geometry, blur: float = 0) -> None:
        self.geometry = geometry
        self.grid = geometry.resized(power.shape)
        if not power.any():
            raise InputError("The spectrum has no power at this image's frequencies.")
        power = power * sigma**2 / power.mean()
        if blur:
            power *= self.grid.blur_power(blur)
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
