"""Flat backgrounds and Gaussian textures."""

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.backgrounds.base import BackgroundModel
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.spectra import GaussianField


class GaussianBackground(BackgroundModel):
    """A level, with or without Gaussian texture."""

    is_gaussian = True

    def __init__(self, geometry: Geometry, level: float, texture: GaussianField | None = None) -> None:
        super().__init__(geometry, level)
        self.texture = texture
        self.is_flat = texture is None
        self._mean = np.full(geometry.shape, level, np.float32)

    def draw(self, rng: np.random.Generator) -> Array:
        if self.texture is None:
            return self._mean
        return self._mean + self.texture.draw(rng)

    @property
    def mean(self) -> Array:
        return self._mean

    @property
    def covariance(self) -> Covariance:
        return self.texture.covariance if self.texture else Covariance(self.geometry)
