"""From a `[background]` table to the model that draws it: one builder for each kind."""

from functools import singledispatch

from readerlab.core.geometry import Geometry
from readerlab.protocols.backgrounds import Background, ClusteredLumpy, Flat, GaussianTexture, Lumpy, PowerLaw, Texture
from readerlab.protocols.spectra import PowerLawSpectrum, Spectrum
from readerlab.stimuli.backgrounds.base import BackgroundModel
from readerlab.stimuli.backgrounds.gaussian import GaussianBackground
from readerlab.stimuli.backgrounds.lumpy import LumpyField
from readerlab.stimuli.spectra import GaussianField, field_power


@singledispatch
def build_background(settings: Background, geometry: Geometry, blur: float) -> BackgroundModel:
    """The model of a background on this grid, seen through a Gaussian blur whose SD is `blur` pixels."""
    raise NotImplementedError(f"{type(settings).__name__} needs a builder in {__name__}.")


@build_background.register
def _(settings: Flat, geometry: Geometry, blur: float) -> BackgroundModel:
    return GaussianBackground(geometry, settings.level)


@build_background.register
def _(settings: Lumpy, geometry: Geometry, blur: float) -> BackgroundModel:
    return LumpyField(settings, geometry, blur)


@build_background.register
def _(settings: ClusteredLumpy, geometry: Geometry, blur: float) -> BackgroundModel:
    from readerlab.stimuli.backgrounds.clustered import ClusteredField  # numba is slow to import.

    return ClusteredField(settings, geometry, blur)


@build_background.register
def _(settings: PowerLaw, geometry: Geometry, blur: float) -> BackgroundModel:
    return _textured(settings, PowerLawSpectrum(exponent=settings.exponent), geometry, blur)


@build_background.register
def _(settings: GaussianTexture, geometry: Geometry, blur: float) -> BackgroundModel:
    return _textured(settings, settings.spectrum, geometry, blur)


def _textured(settings: Texture, spectrum: Spectrum, geometry: Geometry, blur: float) -> BackgroundModel:
    power = field_power(spectrum, geometry, wrap=settings.edges == "wrap")
    texture = GaussianField(power, settings.sigma, geometry, blur)
    return GaussianBackground(geometry, settings.level, texture)
