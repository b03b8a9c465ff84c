"""The grid of an image: its shape, its spacing and the names of its axes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from readerlab.core.types import Array

Shape = tuple[int, ...]
"""The length of each axis, in array order."""
Position = tuple[float, ...]
"""A place along each axis, in array order, in pixels from the centre of the first pixel."""

AXES = ("z", "y", "x")
"""The names of the axes, in array order. A grid with fewer axes has the last ones."""


@dataclass(frozen=True)
class Geometry:
    """A grid of pixels with any number of axes.

    Arrays keep the grid's axes last, so that a stack of images has its own axes in front.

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

    def length(self, axis: str) -> int:
        """The number of pixels along a named axis."""
        return self.shape[self.axes.index(axis)]

    def position(self, parameters: Mapping[str, float]) -> Position:
        """The position among a signal's parameters."""
        return tuple(float(parameters[axis]) for axis in self.axes)

    def resized(self, shape: Shape) -> Geometry:
        """A grid of another shape with the same spacing."""
        return replace(self, shape=tuple(shape))

    def offsets(self, origin: Position) -> tuple[Array, ...]:
        """Each pixel's offset from `origin` along each axis, shaped to broadcast over an image."""
        return np.ix_(*(np.arange(length) - start for length, start in zip(self.shape, origin, strict=True)))

    def distances(self, origin: Position) -> Array:
        """Each pixel's distance from `origin`, in pixels."""
        return _norm(self.offsets(origin))

    def frequencies(self) -> tuple[Array, ...]:
        """Cycles per pixel along each axis of `fft`'s result, shaped to broadcast over it."""
        return np.ix_(*(fft.fftfreq(length) for length in self.shape))

    def radial_frequency(self) -> Array:
        """Cycles per pixel at each place of `fft`'s result."""
        return _norm(self.frequencies())

    def fft(self, images: Array) -> Array:
        """The discrete Fourier transform of an image, or of each in a stack."""
        return fft.fftn(images, axes=self.array_axes)

    def ifft(self, spectra: Array) -> Array:
        """The inverse of `fft`."""
        return fft.ifftn(spectra, axes=self.array_axes)


def _norm(components: tuple[Array, ...]) -> Array:
    norm = np.abs(components[0])
    for component in components[1:]:
        norm = np.hypot(norm, component)
    return norm
