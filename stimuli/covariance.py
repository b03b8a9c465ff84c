"""The covariance of an image's pixels, as an operator. No pixel-by-pixel matrix is ever formed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import fft

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, outer_product
from readerlab.core.types import Array

_FLOOR = 1e-10
"""Variances below this fraction of the largest are raised to it, so that a noise-free image has an inverse."""
_TINY = 1e-300
"""Keeps the iterations from dividing by 0 on a blank image."""
_MOST_ITERATIONS = 3000


class Term(Protocol):
    """A part of a covariance that correlates pixels."""

    def apply(self, images: Array) -> Array:
        """K g, for one image or a stack."""

    def in_cosine_basis(self, geometry: Geometry) -> Array:
        """The variance of each coefficient of an image's discrete cosine transform."""

    def periodogram(self, geometry: Geometry) -> Array:
        """The expected value of `Geometry.periodogram`."""


@dataclass(frozen=True)
class Separable:
    """The Kronecker product of one covariance matrix for each axis."""

    factors: tuple[Array, ...]

    def apply(self, images: Array) -> Array:
        """K g, for one image or a stack."""
        return along_each_axis(self.factors, images)

    def in_cosine_basis(self, geometry: Geometry) -> Array:
        """The variance of each coefficient of an image's discrete cosine transform."""
        return outer_product([np.diag(fft.dctn(factor, norm="ortho")) for factor in self.factors])

    def periodogram(self, geometry: Geometry) -> Array:
        """The expected value of `Geometry.periodogram`."""
        powers = []
        for factor, taper in zip(self.factors, geometry.tapers(), strict=True):
            tapered = factor * np.outer(taper, taper)
            between_frequencies = fft.ifft(fft.fft(tapered, axis=0), axis=1) * len(taper)
            powers.append(np.diag(between_frequencies).real)
        return outer_product(powers)


@dataclass(frozen=True)
class Stationary:
    """The first corner of a periodic field with this power spectrum, whose mean is a pixel's variance.

    The field may be larger than the image, which then doesn't wrap.
    """

    power: Array

    def apply(self, images: Array) -> Array:
        """K g, for one image or a stack."""
        # An axis is padded only as it is transformed, and cut as soon as it is back, which saves work on the others.
        *leading, columns = self.power.shape
        axes = range(-self.power.ndim, -1)
        spectra = fft.rfft(images, columns)
        for axis, length in zip(reversed(axes), reversed(leading), strict=True):
            spectra = fft.fft(spectra, length, axis, overwrite_x=True)
        spectra = spectra * self.power[..., : spectra.shape[-1]]
        for axis in axes:
            kept = [slice(images.shape[axis]), *[slice(None)] * (-1 - axis)]
            spectra = fft.ifft(spectra, axis=axis, overwrite_x=True)[..., *kept]
        return fft.irfft(spectra, columns)[..., : images.shape[-1]]

    def in_cosine_basis(self, geometry: Geometry) -> Array:
        """The variance of each coefficient of an image's discrete cosine transform.

        It is exact for a spectrum with mirror symmetry, and near enough to precondition any other.
        """
        weights = []
        for length in geometry.shape:
            cosines = fft.dct(np.eye(length), norm="ortho", axis=0)
            autocorrelations = fft.irfft(np.abs(fft.rfft(cosines, 2 * length)) ** 2)
            weights.append(autocorrelations[:, _lags(length)])
        return along_each_axis(weights, self._autocovariance(geometry))

    def periodogram(self, geometry: Geometry) -> Array:
        """The expected value of `Geometry.periodogram`."""
        weights = []
        for taper in geometry.tapers():
            waves = np.exp(-2j * np.pi * np.outer(fft.fftfreq(len(taper)), _lags(len(taper))))
            weights.append(waves * np.correlate(taper, taper, "full"))
        return along_each_axis(weights, self._autocovariance(geometry)).real

    def _autocovariance(self, geometry: Geometry) -> Array:
        """The covariance of two pixels, at every lag that fits in the image."""
        lags = [_lags(length) for length in geometry.shape]
        return fft.ifftn(self.power).real[np.ix_(*lags)]


@dataclass(frozen=True)
class LowRank:
    """`weight` times the sum of some images' outer products with themselves, as a sample covariance is."""

    images: Array
    weight: float

    def apply(self, images: Array) -> Array:
        """K g, for one image or a stack."""
        rows = self.images.reshape(len(self.images), -1)
        outputs = images.reshape(-1, rows.shape[1]).astype(rows.dtype) @ rows.T
        return self.weight * (outputs @ rows).reshape(images.shape).astype(float)

    def in_cosine_basis(self, geometry: Geometry) -> Array:
        """The variance of each coefficient of an image's discrete cosine transform."""
        coefficients = fft.dctn(self.images, axes=geometry.array_axes, norm="ortho")
        return self.weight * np.square(coefficients, out=coefficients).sum(axis=0, dtype=float)

    def periodogram(self, geometry: Geometry) -> Array:
        """The expected value of `Geometry.periodogram`."""
        return self.weight * len(self.images) * geometry.periodogram(self.images)


@dataclass(frozen=True, repr=False)
class Covariance:
    """The covariance K of an image's pixels: independent variances plus any number of structured terms.

    Parameters
    ----------
    geometry : Geometry
        The image's grid.
    white : float or ndarray, default: 0
        The variance that each pixel has on its own: one number, or an image of them.
    terms : tuple of Term, default: ()
        The parts that correlate pixels.

    Examples
    --------
    >>> covariance = Covariance(Geometry((1, 2)), white=4.0)
    >>> covariance.apply(np.ones((1, 2))), covariance.solve(np.ones((1, 2)))
    (array([[4., 4.]]), array([[0.25, 0.25]]))
    """

    geometry: Geometry
    white: Any = 0.0
    terms: tuple[Term, ...] = ()

    def __repr__(self) -> str:
        parts = [f"white variance {np.mean(self.white):.4g}"] + [type(term).__name__.lower() for term in self.terms]
        return f"<Covariance of {self.geometry} pixels: {' + '.join(parts)}>"

    def __add__(self, other: Covariance) -> Covariance:
        return Covariance(self.geometry, self.white + other.white, self.terms + other.terms)

    @property
    def is_white(self) -> bool:
        """Whether pixels are uncorrelated, and all have one variance."""
        return not self.terms and np.ndim(self.white) == 0

    def apply(self, images: Array) -> Array:
        """Multiply by the covariance.

        Parameters
        ----------
        images : ndarray
            One image g, or a stack of them.

        Returns
        -------
        ndarray
            K g, in the shape of `images`.
        """
        product = self.white * images
        for term in self.terms:
            product = product + term.apply(images)
        return product

    def solve(self, images: Array, residual: float = 1e-5) -> Array:
        """Multiply by the inverse covariance: directly where its eigenvectors are known, and otherwise iteratively.

        Parameters
        ----------
        images : ndarray
            One image g, or a stack of them.
        residual : float, default: 1e-5
            The relative residual at which iterations stop.

        Returns
        -------
        ndarray
            K⁻¹ g, in the shape of `images`.
        """
        if not self.terms:
            if not np.all(self.white > 0):
                raise InputError("signal-absent pixels don't vary. Check [noise], and the level under Poisson noise.")
            return images * np.asarray(1 / self.white, np.result_type(images, np.float32))
        images = np.asarray(images, float)
        if self._separable_eigenbasis:
            eigenvectors, variances = self._separable_eigenbasis
            coefficients = along_each_axis([vectors.T for vectors in eigenvectors], images)
            return along_each_axis(eigenvectors, coefficients / variances)
        if self._periodic_power is not None:
            return Stationary(1 / self._periodic_power).apply(images)
        return self._conjugate_gradients(images, residual)

    def periodogram(self) -> Array:
        """The expected value of `Geometry.periodogram` for zero-mean images with this covariance."""
        taper = outer_product(self.geometry.tapers())
        power = np.full(self.geometry.shape, np.sum(self.white * taper**2))
        for term in self.terms:
            power += term.periodogram(self.geometry)
        return power

    @cached_property
    def _separable_eigenbasis(self) -> tuple[list[Array], Array] | None:
        """Each axis's eigenvectors and K's eigenvalues, if K is one separable term plus white noise."""
        term = self.terms[0]
        if np.ndim(self.white) or len(self.terms) > 1 or not isinstance(term, Separable):
            return None
        solutions = [np.linalg.eigh(factor) for factor in term.factors]
        variances = outer_product([solution.eigenvalues for solution in solutions]) + self.white
        return [solution.eigenvectors for solution in solutions], _floored(variances)

    @cached_property
    def _periodic_power(self) -> Array | None:
        """K's eigenvalues, if every term wraps around the image, so that the FFT diagonalises it."""
        if np.ndim(self.white):
            return None
        power = np.zeros(self.geometry.shape)
        for term in self.terms:
            if not isinstance(term, Stationary) or term.power.shape != self.geometry.shape:
                return None
            power += term.power
        return _floored(power + self.white)

    @cached_property
    def cosine_variances(self) -> Array:
        """The variance of each coefficient of an image's orthonormal cosine transform, which nearly diagonalises K."""
        white = np.full(self.geometry.shape, np.mean(self.white))
        return _floored(sum((term.in_cosine_basis(self.geometry) for term in self.terms), white))

    def _conjugate_gradients(self, images: Array, tolerance: float) -> Array:
        """Preconditioned by the cosine transform. All images step together, which SciPy's solver can't do."""
        axes = self.geometry.array_axes
        pixel_indices = list(range(self.geometry.ndim))

        def dot(first: Array, second: Array) -> Array:
            products = np.einsum(first, [..., *pixel_indices], second, [..., *pixel_indices], [...])
            return np.expand_dims(products, axes) + _TINY

        def precondition(residual: Array) -> Array:
            return fft.idctn(fft.dctn(residual, axes=axes) / self.cosine_variances, axes=axes)

        ridge = _FLOOR * self.cosine_variances.max()
        solution = np.zeros_like(images)
        residual = images.copy()
        direction = precondition(residual)
        squared_error = dot(residual, direction)
        target = tolerance**2 * squared_error + 2 * _TINY
        for _ in range(_MOST_ITERATIONS):
            response = self.apply(direction) + ridge * direction
            step = squared_error / dot(direction, response)
            solution += step * direction
            residual -= step * response
            preconditioned = precondition(residual)
            new_squared_error = dot(residual, preconditioned)
            if np.all(new_squared_error <= target):
                return solution
            direction = preconditioned + new_squared_error / squared_error * direction
            squared_error = new_squared_error
        raise InputError("the covariance is too near singular to invert. Add a little white [[noise]].")


def along_each_axis(matrices: Sequence[Array], images: Array) -> Array:
    """Multiply an image, or each in a stack, by one matrix along each of its axes."""
    *leading, last = matrices
    for axis, matrix in enumerate(leading, start=-len(matrices)):
        images = (matrix @ images.swapaxes(axis, -2)).swapaxes(axis, -2)
    return images @ last.T


def _lags(length: int) -> Array:
    return np.arange(1 - length, length)


def _floored(variances: Array) -> Array:
    return np.maximum(variances, _FLOOR * variances.max())
