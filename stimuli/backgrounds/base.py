"""What every random background can do."""

from abc import ABC, abstractmethod

import numpy as np

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance


class BackgroundModel(ABC):
    """Draws backgrounds that are already blurred. Its statistics are None where they have no closed form."""

    is_flat = False
    """Whether every background is the same constant."""
    is_gaussian = False
    """Whether the mean and the covariance say everything about it."""

    def __init__(self, geometry: Geometry, level: float) -> None:
        self.geometry = geometry
        self.level = level

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Array:
        """One background, in single precision. The caller must not change it."""

    @property
    def mean(self) -> Array | None:
        """The mean background, with its level."""
        return None

    @property
    def covariance(self) -> Covariance | None:
        """The covariance of its pixels."""
        return None
