"""From a `[background]` table to something that draws it and knows its statistics."""

import typing
from functools import singledispatch

import numpy as np

from readerlab.core.types import Array
from readerlab.protocols.backgrounds import (
    Background,
    ClusteredLumpy,
    Flat,
    GaussianTexture,
    Lumpy,
    PowerLaw,
    PowerLawSpectrum,
    RealBackground,
)
from readerlab.protocols.protocol import Image
from readerlab.stimuli.backgrounds.lumpy import LumpyField
from readerlab.stimuli.covariance import Covariance, Size
from readerlab.stimuli.spectra import GaussianField


class Field(typing.Protocol):
    """A random background, already blurred. Its statistics are None where they have no closed form."""

    @property
    def mean(self) -> Array | None: ...

    @property
    def covariance(self) -> Covariance | None: ...

    def draw(self, rng: np.random.Generator) -> Array: ...


class GaussianBackground:
    """A level, with or without Gaussian texture."""

    def __init__(self, level: float, size: Size, texture: GaussianField | None = None) -> None:
        self.mean, self.texture = np.full(size, level, np.float32), texture
        self.covariance = texture.covariance if texture else Covariance(size)

    def draw(self, rng: np.random.Generator) -> Array:
        return self.mean + self.texture.draw(rng) if self.texture else self.mean


@singledispatch
def make_field(settings: Background, image: Image, size: Size) -> Field | None:
    raise NotImplementedError


@make_field.register
def _(settings: Flat, image: Image, size: Size) -> Field:
    return GaussianBackground(settings.level, size)


@make_field.register
def _(settings: Lumpy, image: Image, size: Size) -> Field:
    return LumpyField(settings, size, image.blur)


@make_field.register
def _(settings: ClusteredLumpy, image: Image, size: Size) -> Field:
    from readerlab.stimuli.backgrounds.clustered import ClusteredField

    return ClusteredField(settings, size, image.blur)


@make_field.register
def _(settings: PowerLaw | GaussianTexture, image: Image, size: Size) -> Field:
    spectrum = PowerLawSpectrum(exponent=settings.exponent) if isinstance(settings, PowerLaw) else settings.spectrum
    texture = GaussianField(spectrum, settings.sigma, size, settings.edges == "wrap", image.pixel_mm, image.blur)
    return GaussianBackground(settings.level, size, texture)


@make_field.register
def _(settings: RealBackground, image: Image, size: Size) -> None:
    """Real backgrounds are read, not drawn."""
