"""Noise power spectra, and Gaussian fields that have them."""

from functools import singledispatch

import numpy as np
from scipy import fft, ndimage

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.backgrounds import (
    BandPassSpectrum,
    FileSpectrum,
    ImagesSpectrum,
    LowPassSpectrum,
    PowerLawSpectrum,
    Spectrum,
)
from readerlab.stimuli.covariance import Covariance, Size, Stationary
from readerlab.stimuli.io.reading import read_stack


def radial_frequency(grid: Size) -> Array:
    """Cycles per pixel at each place of a two-dimensional FFT."""
    return np.hypot(fft.fftfreq(grid[0])[:, None], fft.fftfreq(grid[1]))


def blur_power(grid: Size, blur: float) -> Array:
    """The squared transfer function of a Gaussian blur."""
    return np.exp(-((2 * np.pi * blur * radial_frequency(grid)) ** 2))


def tapers(size: Size) -> list[Array]:
    """Hann windows of unit energy, which keep an image's edges out of its spectrum."""
    windows = [np.hanning(side + 2)[1:-1] for side in size]
    return [window / np.linalg.norm(window) for window in windows]


def measured_power(residuals: Array) -> Array:
    """The mean tapered periodogram of zero-mean images."""
    taper = np.outer(*tapers(residuals.shape[1:]))
    return sum((np.abs(fft.fft2(image * taper)) ** 2 for image in residuals), np.zeros(taper.shape)) / len(residuals)


def radial_average(values: Array) -> tuple[Array, Array]:
    """Frequencies up to Nyquist, and the mean of an FFT-shaped array on each one's ring."""
    side = min(values.shape)
    rings = np.rint(radial_frequency(values.shape) * side).astype(int).ravel()
    means = np.bincount(rings, values.ravel()) / np.maximum(np.bincount(rings), 1)
    return np.arange(side // 2 + 1) / side, means[: side // 2 + 1]


@singledispatch
def power_on(spectrum: Spectrum, grid: Size, pixel_mm: float | None) -> Array:
    """The spectrum on an FFT grid, at any scale."""
    raise NotImplementedError


@power_on.register
def _(spectrum: PowerLawSpectrum, grid: Size, pixel_mm: float | None) -> Array:
    frequency = radial_frequency(grid)
    return np.power(frequency, -spectrum.exponent, out=np.zeros(grid), where=frequency > 0)


@power_on.register
def _(spectrum: BandPassSpectrum, grid: Size, pixel_mm: float | None) -> Array:
    frequency = radial_frequency(grid)
    return frequency * np.exp(-((frequency / spectrum.peak) ** 2) / 2)


@power_on.register
def _(spectrum: LowPassSpectrum, grid: Size, pixel_mm: float | None) -> Array:
    return blur_power(grid, spectrum.length)


@power_on.register
def _(spectrum: FileSpectrum, grid: Size, pixel_mm: float | None) -> Array:
    frequency, power = read_spectrum(spectrum)
    if spectrum.per_mm and not pixel_mm:
        raise InputError("A spectrum in cycles per mm needs image.pixel_mm.")
    frequency = frequency * (pixel_mm if pixel_mm and spectrum.per_mm else 1)
    if frequency[-1] > 0.75:
        raise InputError(
            f"{spectrum.file[0]} reaches {frequency[-1]:g} cycles per pixel, well past Nyquist's 0.5. "
            "If it is in cycles per mm, set per_mm = true and image.pixel_mm. Otherwise drop the rows past Nyquist."
        )
    if frequency[-1] <= 0.45 and power[-1] > 0.02 * power.max():
        raise InputError(
            f"{spectrum.file[0]} stops at {frequency[-1]:g} cycles per pixel, where it still has power. "
            "Continue it to Nyquist's 0.5, or until it has died away."
        )
    # A table that stops at Nyquist says nothing of the grid's corners, which take its last value.
    return np.interp(radial_frequency(grid), frequency, power, right=power[-1] if frequency[-1] > 0.45 else 0)


def read_spectrum(spectrum: FileSpectrum) -> tuple[Array, Array]:
    from readerlab.core.sheets import read_sheet

    sheet = read_sheet(spectrum.file[0], ("frequency", "power", "nps"))
    frequency, power = sheet.filled("frequency"), sheet.filled("nps" if "nps" in sheet else "power")
    sheet.refuse((frequency < 0) | (power < 0), "frequency and power can't be negative.")
    order = np.argsort(frequency)
    return frequency[order], power[order]


@power_on.register
def _(spectrum: ImagesSpectrum, grid: Size, pixel_mm: float | None) -> Array:
    images = read_stack(spectrum.files).astype(float)
    power = measured_power(images - (images.mean(axis=0) if len(images) > 1 else images.mean()))
    places = np.meshgrid(*(fft.fftfreq(new) * old for new, old in zip(grid, power.shape, strict=True)), indexing="ij")
    resampled = ndimage.map_coordinates(power, places, order=1, mode="grid-wrap")
    return (resampled + np.roll(resampled[::-1, ::-1], 1, axis=(0, 1))) / 2


class GaussianField:
    """A zero-mean Gaussian image. Unless it wraps, it is cut from a periodic field twice its size."""

    def __init__(
        self, spectrum: Spectrum, sigma: float, size: Size, wrap: bool, pixel_mm: float | None, blur: float = 0
    ) -> None:
        self.size = size
        self.grid = size if wrap else (2 * size[0], 2 * size[1])
        power = power_on(spectrum, self.grid, pixel_mm)
        if not power.any():
            raise InputError("The spectrum has no power at this image's frequencies.")
        power = power * sigma**2 / power.mean() * blur_power(self.grid, blur)
        self.covariance = Covariance(size, 0.0, (Stationary(power),))
        gain = np.sqrt(power[:, : self.grid[1] // 2 + 1] / 2)
        # The inverse transform keeps only the real half of the columns that are their own mirror image.
        gain[:, [0, -1] if self.grid[1] % 2 == 0 else [0]] *= np.sqrt(2)
        self._gain = np.where(gain > 1e-20, gain, 0).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> Array:
        white = rng.standard_normal((*self._gain.shape, 2), np.float32).view(np.complex64)[..., 0]
        rows = fft.ifft(white * self._gain, axis=0, norm="ortho", overwrite_x=True)[: self.size[0]]
        return fft.irfft(rows, self.grid[1], norm="ortho")[:, : self.size[1]]
