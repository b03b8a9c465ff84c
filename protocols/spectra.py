"""Noise power spectra, which a background or noise can have. Each kind states its keys and its formula."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.section import DataFile, Family, ImageFiles, Length, about

ImageReader = Callable[[Sequence[Path], int], Array]
"""Reads images with some number of axes into one stack. It is passed in, since formats belong to the layer above."""

_NEARLY_NYQUIST = 0.45
_WELL_PAST_NYQUIST = 0.75
"""In cycles per pixel. The corners of a two-dimensional FFT are at 0.71."""
_DIED_AWAY = 0.02
"""As a fraction of the largest power."""


class Spectrum(Family):
    """The shape of a noise power spectrum P(f), with f in cycles per pixel."""

    def power(self, grid: Geometry, read_images: ImageReader) -> Array:
        """P at each frequency of the grid's FFT, at any scale."""
        raise NotImplementedError


class PowerLawSpectrum(Spectrum):
    """P = 1 / f^exponent."""

    kind: Literal["power-law"] = "power-law"
    exponent: float = about("About 3 for mammograms.", 3.0, ge=-6, le=6)

    def power(self, grid: Geometry, read_images: ImageReader) -> Array:
        frequency = grid.radial_frequency()
        return np.power(frequency, -self.exponent, out=np.zeros(grid.shape), where=frequency > 0)


class BandPassSpectrum(Spectrum):
    """P = f exp(-f² / 2 peak²): a ramp under a roll-off, as in filtered back-projection CT."""

    kind: Literal["band-pass"] = "band-pass"
    peak: float = about("Frequency of the most power, in cycles per pixel.", 0.15, ge=0.005, le=0.5)

    def power(self, grid: Geometry, read_images: ImageReader) -> Array:
        frequency = grid.radial_frequency()
        return frequency * np.exp(-((frequency / self.peak) ** 2) / 2)


class LowPassSpectrum(Spectrum):
    """White noise smoothed by a Gaussian."""

    kind: Literal["low-pass"] = "low-pass"
    length: Length = about("SD of the smoothing Gaussian.", le=256)

    def power(self, grid: Geometry, read_images: ImageReader) -> Array:
        return grid.blur_power(self.length)


class FileSpectrum(Spectrum):
    """A measured radial spectrum."""

    kind: Literal["file"] = "file"
    file: DataFile = about("Table with columns `frequency` and `power`.")
    per_mm: bool = about("The frequencies are in cycles per mm.", False)

    def power(self, grid: Geometry, read_images: ImageReader) -> Array:
        frequency, power = self._read()
        if self.per_mm:
            if not grid.pixel_mm:
                raise InputError("A spectrum in cycles per mm needs image.pixel_mm.")
            frequency = frequency * grid.pixel_mm

        highest = frequency[-1]
        if highest > _WELL_PAST_NYQUIST:
            raise InputError(
                f"{self.file[0]} reaches {highest:g} cycles per pixel, well past Nyquist's 0.5. "
                "If it is in cycles per mm, set per_mm = true and image.pixel_mm. Otherwise drop the rows past Nyquist."
            )
        reaches_nyquist = highest > _NEARLY_NYQUIST
        if not reaches_nyquist and power[-1] > _DIED_AWAY * power.max():
            raise InputError(
                f"{self.file[0]} stops at {highest:g} cycles per pixel, where it still has power. "
                "Continue it to Nyquist's 0.5, or until it has died away."
            )
        # A table that stops at Nyquist says nothing of the grid's corners, which take its last value.
        beyond = power[-1] if reaches_nyquist else 0
        return np.interp(grid.radial_frequency(), frequency, power, right=beyond)

    def _read(self) -> tuple[Array, Array]:
        """The table's frequencies in rising order, and the power at each."""
        from readerlab.core.sheets import read_sheet  # pandas is slow to import.

        sheet = read_sheet(self.file[0], ("frequency", "power", "nps"))
        frequency = sheet.filled("frequency")
        power = sheet.filled("nps" if "nps" in sheet else "power")
        sheet.refuse((frequency < 0) | (power < 0), "frequency and power can't be negative.")
        order = np.argsort(frequency)
        return frequency[order], power[order]


class ImagesSpectrum(Spectrum):
    """The spectrum of example images or volumes, in every direction. They must have the image's own pixel size."""

    kind: Literal["images"] = "images"
    files: ImageFiles = about("Images of noise alone, all of one size.")

    def power(self, grid: Geometry, read_images: ImageReader) -> Array:
        from scipy import ndimage  # Slow to import, and no other table needs it to load.

        images = read_images(self.files, grid.ndim).astype(float)
        mean = images.mean(axis=0) if len(images) > 1 else images.mean()
        examples = Geometry(images.shape[1:])
        measured = examples.periodogram(images - mean)

        bins = [frequency * length for frequency, length in zip(grid.frequencies(), examples.shape, strict=True)]
        power = ndimage.map_coordinates(measured, np.broadcast_arrays(*bins), order=1, mode="grid-wrap")
        # A real field has P(-f) = P(f), which resampling can break at Nyquist.
        mirrored = np.roll(np.flip(power), 1, axis=grid.array_axes)
        return (power + mirrored) / 2


AnySpectrum = Annotated[SerializeAsAny[Spectrum], BeforeValidator(Spectrum.pick)]
