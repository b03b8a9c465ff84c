"""The covariance of an image's pixels, as an operator. No pixel-by-pixel matrix is ever formed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft

from readerlab.core.errors import InputError
from readerlab.core.types import Array

Size = tuple[int, int]

_FLOOR = 1e-10
"""Variances below this fraction of the largest are raised to it, so that a noise-free image has an inverse."""
_MOST_ITERATIONS = 3000


@dataclass(frozen=True)
class Separable:
    """The Kronecker product of a covariance between rows and one between columns."""

    rows: Array
    columns: Array

    def apply(self, images: Array) -> Array:
        return self.rows @ images @ self.columns

    def in_cosine_basis(self, size: Size) -> Array:
        return np.outer(*(np.diag(fft.dctn(part, norm="ortho")) for part in (self.rows, self.columns)))

    def periodogram(self, tapers: list[Array]) -> Array:
        parts = zip((self.rows, self.columns), tapers, strict=True)
        return np.outer(
            *(np.diag(fft.ifft(fft.fft(k * np.outer(w, w), axis=0), axis=1)).real * len(w) for k, w in parts)
        )


@dataclass(frozen=True)
class Stationary:
    """The top-left corner of a periodic field with this power spectrum, whose mean is a pixel's variance."""

    power: Array

    def apply(self, images: Array) -> Array:
        grid = self.power.shape
        filtered = fft.irfft2(fft.rfft2(images, grid) * self.power[:, : grid[1] // 2 + 1], grid)
        return filtered[..., : images.shape[-2], : images.shape[-1]]

    def _lags(self, size: Size) -> tuple[Array, Array, Array]:
        rows, columns = (np.arange(1 - side, side) for side in size)
        return fft.ifft2(self.power).real[np.ix_(rows, columns)], rows, columns

    def in_cosine_basis(self, size: Size) -> Array:
        """Exact for a spectrum with mirror symmetry, and near enough to precondition any other."""
        covariance, *lags = self._lags(size)
        weights = []
        for side, lag in zip(size, lags, strict=True):
            waves = fft.dct(np.eye(side), norm="ortho", axis=0)
            weights.append(fft.irfft(np.abs(fft.rfft(waves, 2 * side)) ** 2)[:, lag])
        return weights[0] @ covariance @ weights[1].T

    def periodogram(self, tapers: list[Array]) -> Array:
        covariance, *lags = self._lags((len(tapers[0]), len(tapers[1])))
        down, across = (
            np.exp(-2j * np.pi * np.outer(fft.fftfreq(len(w)), lag)) * np.correlate(w, w, "full")
            for w, lag in zip(tapers, lags, strict=True)
        )
        return (down @ covariance @ across.T).real


@dataclass(frozen=True)
class Covariance:
    """Independent pixel variances plus any number of structured terms."""

    size: Size
    white: Any = 0.0
    """One variance, or an image of them."""
    terms: tuple[Separable | Stationary, ...] = ()

    def __add__(self, other: Covariance) -> Covariance:
        return Covariance(self.size, self.white + other.white, self.terms + other.terms)

    @property
    def is_white(self) -> bool:
        return not self.terms and np.ndim(self.white) == 0

    def apply(self, images: Array) -> Array:
        """K g, for one image or a stack."""
        return sum((term.apply(images) for term in self.terms), self.white * images)

    def solve(self, images: Array, residual: float = 1e-5) -> Array:
        """K⁻¹ g, directly where K has known eigenvectors and otherwise iteratively, to this relative residual."""
        if not self.terms:
            if not np.all(self.white > 0):
                raise InputError("signal-absent pixels don't vary. Check [noise], and the level under Poisson noise.")
            return images * np.asarray(1 / self.white, np.result_type(images, np.float32))
        images = np.asarray(images, float)
        if self._kronecker:
            left, right, variances = self._kronecker
            return left @ (left.T @ images @ right / variances) @ right.T
        if self._periodic_power is not None:
            return Stationary(1 / self._periodic_power).apply(images)
        return self._conjugate_gradients(images, residual)

    def periodogram(self, tapers: list[Array]) -> Array:
        """The expected |FFT|² of a zero-mean image, tapered along its rows and its columns."""
        flat = np.full(self.size, np.sum(self.white * np.outer(*tapers) ** 2))
        return sum((term.periodogram(tapers) for term in self.terms), flat)

    @cached_property
    def _kronecker(self) -> tuple[Array, Array, Array] | None:
        if np.ndim(self.white) or len(self.terms) > 1 or not isinstance(term := self.terms[0], Separable):
            return None
        (down, left), (across, right) = np.linalg.eigh(term.rows), np.linalg.eigh(term.columns)
        return left, right, _floored(np.outer(down, across) + self.white)

    @cached_property
    def _periodic_power(self) -> Array | None:
        powers = [term.power for term in self.terms if isinstance(term, Stationary) and term.power.shape == self.size]
        return None if np.ndim(self.white) or len(powers) < len(self.terms) else _floored(sum(powers) + self.white)

    @cached_property
    def _cosine_variances(self) -> Array:
        return _floored(sum(term.in_cosine_basis(self.size) for term in self.terms) + np.mean(self.white))

    def _conjugate_gradients(self, images: Array, tolerance: float) -> Array:
        """All images step together, which SciPy's one-vector solver can't do."""

        def dot(a: Array, b: Array) -> Array:
            return np.einsum("...ij,...ij", a, b)[..., None, None] + 1e-300

        def precondition(residual: Array) -> Array:
            return fft.idctn(fft.dctn(residual, axes=(-2, -1)) / self._cosine_variances, axes=(-2, -1))

        ridge = _FLOOR * self._cosine_variances.max()
        solution, residual = np.zeros_like(images), images.copy()
        direction = precondition(residual)
        first = size = dot(residual, direction)
        for _ in range(_MOST_ITERATIONS):
            pushed = self.apply(direction) + ridge * direction
            step = size / dot(direction, pushed)
            solution += step * direction
            residual -= step * pushed
            scaled = precondition(residual)
            previous, size = size, dot(residual, scaled)
            if np.all(size <= tolerance**2 * first + 2e-300):
                return solution
            direction = scaled + size / previous * direction
        raise InputError("the covariance is too near singular to invert. Add a little white [[noise]].")


def _floored(variances: Array) -> Array:
    return np.maximum(variances, _FLOOR * variances.max())
