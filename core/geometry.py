"""The grid of an image: its shape, its spacing and the names of its axes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import fft

from readerlab.core.errors import InputError
from readerlab.core.types import Array

Shape = tuple[int, ...]
"""The length of each axis, in array order."""
Position = tuple[float, ...]
"""A place along each axis, in array order, in pixels from the centre of the first pixel."""

AXES = ("z", "y", "x")
"""The names of the axes, in array order. A grid with fewer axes has the last ones."""
PLANE_AXES = AXES[-2:]
"""The axes of a two-dimensional image."""


@dataclass(frozen=True)
class Geometry:
    """A grid of pixels with any number of axes.

    Arrays keep the grid's axes last, so that a stack of images has its own axes in front. Positions count pixels along
    each axis. Distances and frequencies are physical, in units of a pixel's width, which is its side along x.

    Parameters
    ----------
    shape : tuple of int
        The length of each axis, as (rows, columns) or (slices, rows, columns).
    spacing_mm : tuple of float, optional
        The distance between neighbouring pixels along each axis, where it is known.

    Examples
    --------
    >>> geometry = Geometry((3, 5))
    >>> geometry.axes, geometry.centre, geometry.length("x")
    (('y', 'x'), (1.0, 2.0), 5)
    """

    shape: Shape
    spacing_mm: tuple[float, ...] | None = None

    def __str__(self) -> str:
        return "x".join(str(length) for length in self.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def axes(self) -> tuple[str, ...]:
        """The axes' names in array order, which are also the names of a signal's position parameters."""
        return AXES[-self.ndim :]

    @property
    def array_axes(self) -> tuple[int, ...]:
        """Where the grid's axes are in an image or a stack, for NumPy's `axis` arguments."""
        return tuple(range(-self.ndim, 0))

    @property
    def pixels(self) -> int:
        """The number of pixels in one image."""
        return math.prod(self.shape)

    @property
    def centre(self) -> Position:
        """The middle of the grid."""
        return tuple((length - 1) / 2 for length in self.shape)

    @property
    def pixel_mm(self) -> float | None:
        """The spacing along x, where it is known."""
        return self.spacing_mm[-1] if self.spacing_mm else None

    @property
    def pixel_sides(self) -> tuple[float, ...]:
        """A pixel's side along each axis, in pixel widths. Where the spacing is unknown, they are all 1."""
        spacing = self.spacing_mm or (1.0,) * self.ndim
        return tuple(side / spacing[-1] for side in spacing)

    @property
    def is_volume(self) -> bool:
        """Whether the grid has an axis of slices."""
        return self.ndim > len(PLANE_AXES)

    @property
    def has_depth(self) -> bool:
        """Whether it has several slices. Nothing spreads out of a single slice, which is therefore a plane."""
        return self.is_volume and self.shape[0] > 1

    @property
    def plane(self) -> Geometry:
        """The grid of one slice. A two-dimensional grid is its own."""
        return Geometry(self.shape[-2:], self.spacing_mm[-2:] if self.spacing_mm else None)

    @property
    def squeezed(self) -> Geometry:
        """This grid, or its plane if it has only one slice."""
        return self if self.has_depth else self.plane

    def spread(self, distance: float) -> tuple[float, ...]:
        """A distance in pixel widths, such as a blur's SD, as a number of pixels along each axis."""
        pixels = [distance / side for side in self.pixel_sides]
        if self.is_volume and not self.has_depth:
            pixels[0] = 0.0
        return tuple(pixels)

    def length(self, axis: str) -> int:
        """The number of pixels along a named axis."""
        return self.shape[self.axes.index(axis)]

    def position(self, parameters: Mapping[str, float]) -> Position:
        """The position among a signal's parameters."""
        return tuple(float(parameters[axis]) for axis in self.axes)

    def resized(self, shape: Shape) -> Geometry:
        """A grid of another shape with the same spacing."""
        return replace(self, shape=tuple(shape))

    def doubled(self) -> Geometry:
        """A grid twice as long along every axis. A periodic field on it doesn't wrap within this grid."""
        shape = [2 * length for length in self.shape]
        if self.is_volume and not self.has_depth:
            shape[0] = 1
        return self.resized(tuple(shape))

    def require_plane(self, what: str) -> None:
        """Refuse this grid for something that is two-dimensional by nature."""
        if self.has_depth:
            raise InputError(f"{what} is two-dimensional, so it has no form for a volume of {self}.")

    def offsets(self, origin: Position) -> tuple[Array, ...]:
        """Each pixel's offset from `origin` along each axis, shaped to broadcast over an image."""
        return np.ix_(*(np.arange(length) - start for length, start in zip(self.shape, origin, strict=True)))

    def distances(self, origin: Position) -> Array:
        """Each pixel's distance from `origin`, in pixel widths."""
        return norm(offset * side for offset, side in zip(self.offsets(origin), self.pixel_sides, strict=True))

    def frequencies(self) -> tuple[Array, ...]:
        """Cycles per pixel along each axis of `fft`'s result, shaped to broadcast over it."""
        return np.ix_(*(fft.fftfreq(length) for length in self.shape))

    def radial_frequency(self) -> Array:
        """Cycles per pixel width at each place of `fft`'s result."""
        return norm(frequency / side for frequency, side in zip(self.frequencies(), self.pixel_sides, strict=True))

    def fft(self, images: Array) -> Array:
        """The discrete Fourier transform of an image, or of each in a stack."""
        return fft.fftn(images, axes=self.array_axes)

    def ifft(self, spectra: Array) -> Array:
        """The inverse of `fft`."""
        return fft.ifftn(spectra, axes=self.array_axes)

    def blur_power(self, sigma: float) -> Array:
        """The squared transfer function of a Gaussian blur whose SD is `sigma` pixel widths."""
        return np.exp(-((2 * np.pi * sigma * self.radial_frequency()) ** 2))

    def tapers(self) -> list[Array]:
        """A Hann window of unit energy for each axis. They keep an image's edges out of its spectrum."""
        windows = [np.hanning(length + 2)[1:-1] for length in self.shape]
        return [window / np.linalg.norm(window) for window in windows]

    def periodogram(self, images: Array) -> Array:
        """The mean |FFT|² of a stack of zero-mean images, each under the `tapers`."""
        taper = outer_product(self.tapers())
        total = np.zeros(self.shape)
        for image in images:
            total += np.abs(self.fft(image * taper)) ** 2
        return total / len(images)


def norm(components: Iterable[Array]) -> Array:
    """The length of vectors, given their components along each axis."""
    first, *others = components
    return reduce(np.hypot, others, np.abs(first))


def outer_product(vectors: Iterable[Array]) -> Array:
    """The separable array that has one of `vectors` along each axis."""
    return reduce(np.multiply.outer, vectors)
