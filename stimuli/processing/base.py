"""What every processing step can do."""

from abc import ABC, abstractmethod

from readerlab.core.geometry import Geometry
from readerlab.core.types import Array


class ProcessingStep(ABC):
    """Changes each image of a stack, without regard to the others."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry

    @abstractmethod
    def apply(self, images: Array) -> Array:
        """A stack of single-precision images after this step. It must leave `images` as they are."""

    @property
    def gain(self) -> Array | None:
        """What a linear step multiplies each coefficient of an image's cosine transform by. Others give None."""
        return None
