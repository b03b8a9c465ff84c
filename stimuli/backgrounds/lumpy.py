"""Lumpy backgrounds. A Gaussian lump is a column times a row, so an image is one matrix product."""

from functools import cached_property, reduce

import numpy as np

from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range
from readerlab.protocols.backgrounds import Lumpy
from readerlab.stimuli.covariance import Covariance, Separable, Size

_MARGIN = 4.5
"""Lumps further than this many SDs outside the image would add under 1e-5 of its mean."""
_LUMPS_AT_ONCE = 1024
_REACH = 5.7
"""Past this many SDs a lump is below float32's resolution."""


class LumpyField:
    def __init__(self, settings: Lumpy, size: Size, blur: float = 0) -> None:
        self.size, self.level, self.wrap = size, settings.level, settings.edges == "wrap"
        self.sigma = float(np.hypot(settings.sigma, blur))
        self.amplitude = settings.amplitude * (settings.sigma / self.sigma) ** 2
        margin = _MARGIN * self.sigma * (settings.edges == "extend")
        self.spans: list[Range] = [(-0.5 - margin, side - 0.5 + margin) for side in size]
        self.density = settings.count / (size[0] * size[1])
        self.expected_lumps = self.density * float(np.prod(np.diff(self.spans)))
        if self.expected_lumps > 2 * limits.LUMPS or self.sigma > 4 * max(size):
            raise InputError(f"background: lumps of sigma {settings.sigma:g} are past the limit for so small an image.")

    def centres(self, rng: np.random.Generator) -> Array:
        """Each lump's row and column."""
        low, high = np.transpose(self.spans)
        return low + (high - low) * rng.random((rng.poisson(self.expected_lumps), 2))

    def profiles(self, centres: Array, axis: int, dtype: type = np.float32) -> Array:
        """Unit Gaussians along one axis, a row for each centre."""
        side = self.size[axis]
        offsets: Array = np.arange(side, dtype=dtype) - centres.astype(dtype)[:, None]
        if not self.wrap:
            return self._gaussian(offsets)
        offsets -= side * np.rint(offsets * (1 / side))
        copies = int(_REACH * self.sigma / side + 0.5)
        others = [self._gaussian(offsets + copy * side) for copy in range(-copies, copies + 1) if copy]
        return sum(others, self._gaussian(offsets))

    def _gaussian(self, offsets: Array) -> Array:
        offsets *= offsets
        offsets *= -0.5 / self.sigma**2
        # The floor keeps products of two tails from becoming denormal, which is a hundred times slower.
        return np.exp(np.maximum(offsets, -40, out=offsets), out=offsets)

    def render(self, centres: Array) -> Array:
        parts = (centres[start : start + _LUMPS_AT_ONCE] for start in range(0, len(centres) or 1, _LUMPS_AT_ONCE))
        image = reduce(np.add, (self.profiles(part[:, 0], 0).T @ self.profiles(part[:, 1], 1) for part in parts))
        image *= self.amplitude
        image += self.level
        return image

    def draw(self, rng: np.random.Generator) -> Array:
        return self.render(self.centres(rng))

    @cached_property
    def _integrals(self) -> list[tuple[Array, Array]]:
        """For each axis, a profile and its outer product, integrated over where the centre can be."""
        nodes, weights = np.polynomial.legendre.leggauss(4)
        integrals = []
        for axis, (low, high) in enumerate(self.spans):
            panels = int(np.ceil((high - low) / max(self.sigma / 2, 0.1)))
            width = (high - low) / panels
            centres = (low + width * (np.arange(panels)[:, None] + (nodes + 1) / 2)).ravel()
            profiles = self.profiles(centres, axis, np.float64)
            weighted = profiles * np.tile(weights * width / 2, panels)[:, None]
            integrals.append((weighted.sum(axis=0), weighted.T @ profiles))
        return integrals

    @property
    def mean(self) -> Array:
        """Campbell's theorem, as is the covariance."""
        (down, _), (across, _) = self._integrals
        return self.level + self.density * self.amplitude * np.outer(down, across)

    @property
    def covariance(self) -> Covariance:
        (_, down), (_, across) = self._integrals
        return Covariance(self.size, 0.0, (Separable(self.density * self.amplitude**2 * down, across),))
