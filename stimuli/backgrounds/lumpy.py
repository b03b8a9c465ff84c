"""Lumpy backgrounds. A Gaussian lump is a product of one profile for each axis, so an image is a matrix product."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, outer_product
from readerlab.core.types import Array, Range
from readerlab.protocols.backgrounds import Lumpy
from readerlab.protocols.profiles import GAUSSIAN_REACH
from readerlab.stimuli.backgrounds.base import BackgroundModel
from readerlab.stimuli.covariance import Covariance, Separable

_MARGIN = 4.5
"""Lumps further than this many SDs outside the image would add under 1e-5 of its mean."""
_MOST_LUMPS_DRAWN = 20 * limits.LUMPS
"""The limit on `count` is for the image's own area. This one includes the lumps in the margin around it."""
_WIDEST = 4
"""A lump's largest SD, in image widths."""
_LUMPS_AT_ONCE = 1024
_PANELS_AFFORDED = 4000
_NEGLIGIBLE = 1e-7
"""A lump that has fallen to this fraction of its peak is left out of a slice."""


class _AxisIntegrals(NamedTuple):
    """A lump's profile along one axis, and its outer product with itself, integrated over the lump's centre."""

    profile: Array
    product: Array


class LumpyField(BackgroundModel):
    """A Poisson number of equal Gaussian lumps, at uniformly random places.

    Attributes
    ----------
    sigma, amplitude : float
        A lump's SD in pixel widths, and its peak, after blur.
    sigmas : tuple of float
        That SD in pixels along each axis. A single slice is a plane, with two axes.
    spans : list of (float, float)
        Where a lump's centre can be along each axis.
    expected_lumps : float
        The mean number of lumps within those spans.
    wrap : bool
        Whether the image is periodic.
    """

    def __init__(self, settings: Lumpy, geometry: Geometry, blur: float = 0) -> None:
        super().__init__(geometry, settings.level)
        self._grid = geometry.squeezed
        self.wrap = settings.edges == "wrap"
        # A blurred Gaussian is a wider Gaussian with the same integral.
        self.sigma = float(np.hypot(settings.sigma, blur))
        self.amplitude = settings.amplitude * (settings.sigma / self.sigma) ** self._grid.ndim
        self.sigmas = self._grid.spread(self.sigma)
        self.spans: list[Range] = []
        for length, sigma in zip(self._grid.shape, self.sigmas, strict=True):
            margin = _MARGIN * sigma if settings.edges == "extend" else 0.0
            self.spans.append((-0.5 - margin, length - 0.5 + margin))
        self.density = settings.count / geometry.pixels
        self.expected_lumps = self.density * math.prod(high - low for low, high in self.spans)
        self._check_limits()

    def _check_limits(self) -> None:
        widest = _WIDEST * max(self.geometry.shape)
        if self.sigma > widest:
            raise InputError(
                f"background: lumps with an SD of {self.sigma:g} after blur are past the limit of {widest} for an "
                f"image of {self.geometry}. Lower background.sigma."
            )
        if self.expected_lumps > _MOST_LUMPS_DRAWN:
            raise InputError(
                f"background: with those that reach in from outside, an image needs {self.expected_lumps:,.0f} lumps, "
                f'past the limit of {_MOST_LUMPS_DRAWN:,}. Lower count or sigma, or set edges = "wrap".'
            )

    def draw(self, rng: np.random.Generator) -> Array:
        return self.render(self.centres(rng))

    def centres(self, rng: np.random.Generator) -> Array:
        """The lumps of one background, as (lump, axis)."""
        low, high = np.transpose(self.spans)
        count = rng.poisson(self.expected_lumps)
        return low + (high - low) * rng.random((count, self._grid.ndim))

    def render(self, centres: Array) -> Array:
        """The background that has lumps at these centres."""
        image = self._unit_lumps(centres[:_LUMPS_AT_ONCE])
        for start in range(_LUMPS_AT_ONCE, len(centres), _LUMPS_AT_ONCE):
            image += self._unit_lumps(centres[start : start + _LUMPS_AT_ONCE])
        image *= self.amplitude
        image += self.level
        return image.reshape(self.geometry.shape)

    def _unit_lumps(self, centres: Array) -> Array:
        """The sum of lumps with a peak of 1."""
        profiles = [self.profiles(centres[:, axis], axis) for axis in range(self._grid.ndim)]
        down, across = profiles[-2:]
        if not self._grid.is_volume:
            return down.T @ across
        volume = np.empty(self._grid.shape, np.float32)
        for index, peaks in enumerate(profiles[0].T):
            near = peaks > _NEGLIGIBLE
            volume[index] = (peaks[near, None] * down[near]).T @ across[near]
        return volume

    def profiles(self, centres: Array, axis: int, dtype: type = np.float32) -> Array:
        """Unit Gaussians along one axis, as (centre, pixel)."""
        length, sigma = self._grid.shape[axis], self.sigmas[axis]
        offsets: Array = np.arange(length, dtype=dtype) - centres.astype(dtype)[:, None]
        if not self.wrap:
            return _gaussian_in_place(offsets, sigma)
        # On a periodic image, a pixel sees a lump's nearest copy and any others that reach it.
        offsets -= length * np.rint(offsets * (1 / length))
        furthest = int(GAUSSIAN_REACH * sigma / length + 0.5)
        other_copies = [offsets + copy * length for copy in range(-furthest, furthest + 1) if copy != 0]
        profiles = _gaussian_in_place(offsets, sigma)
        for copy_offsets in other_copies:
            profiles += _gaussian_in_place(copy_offsets, sigma)
        return profiles

    @property
    def mean(self) -> Array:
        """By Campbell's theorem, the density of lumps times a lump's integral over its centre."""
        lump_integral = outer_product([integrals.profile for integrals in self._integrals])
        return self.level + self.density * self.amplitude * lump_integral.reshape(self.geometry.shape)

    @property
    def covariance(self) -> Covariance:
        """By Campbell's theorem, the density of lumps times the integral of a lump's product at two pixels."""
        single_slice = [np.ones((1, 1))] if self._grid.ndim < self.geometry.ndim else []
        first, *others = single_slice + [integrals.product for integrals in self._integrals]
        return Covariance(self.geometry, terms=(Separable((self.density * self.amplitude**2 * first, *others)),))

    @cached_property
    def _integrals(self) -> list[_AxisIntegrals]:
        """By Gauss-Legendre quadrature, on panels half a lump's SD wide."""
        nodes, weights = np.polynomial.legendre.leggauss(4)
        integrals = []
        for axis, (low, high) in enumerate(self.spans):
            # Thick slices can make a lump far thinner than one of them, but there are then few slices.
            narrowest = min(0.1, (high - low) / _PANELS_AFFORDED)
            panels = math.ceil((high - low) / max(self.sigmas[axis] / 2, narrowest))
            width = (high - low) / panels
            centres = (low + width * (np.arange(panels)[:, None] + (nodes + 1) / 2)).ravel()
            profiles = self.profiles(centres, axis, np.float64)
            weighted = profiles * np.tile(weights * width / 2, panels)[:, None]
            integrals.append(_AxisIntegrals(weighted.sum(axis=0), weighted.T @ profiles))
        return integrals


def _gaussian_in_place(offsets: Array, sigma: float) -> Array:
    offsets *= offsets
    offsets *= -0.5 / sigma**2
    # The floor keeps products of two tails from becoming denormal, which is a hundred times slower.
    np.maximum(offsets, -40, out=offsets)
    return np.exp(offsets, out=offsets)
