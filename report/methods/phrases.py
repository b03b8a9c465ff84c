"""A protocol's backgrounds, noise and processing as noun phrases.

A kind with no phrase of its own here is called by its name, so a new one needs nothing from this file.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch

from readerlab.core.geometry import Geometry, Shape
from readerlab.protocols import backgrounds, noise, processing, spectra
from readerlab.protocols.section import Family
from readerlab.report.wording import listing

_EDGES = {"extend": "", "wrap": ", periodic", "open": ", with every centre inside the image"}


def length(pixels: float, geometry: Geometry) -> str:
    """Such as "3 pixels (1.5 mm)"."""
    words = "1 pixel" if pixels == 1 else f"{pixels:.4g} pixels"
    return f"{words} ({pixels * geometry.pixel_mm:.4g} mm)" if geometry.pixel_mm else words


def extent(shape: Shape) -> str:
    """Such as "3 by 5 pixels"."""
    unit = "voxels" if Geometry(shape).is_volume else "pixels"
    return f"{' by '.join(str(side) for side in shape)} {unit}"


@singledispatch
def phrase(settings: Family, geometry: Geometry) -> str:
    """A background, a noise, a spectrum or a step, to follow "the background was" or the like."""
    return f"of the kind '{getattr(settings, settings.tag)}'"


def _on_level(background: backgrounds.Background) -> str:
    return f", on a level of {background.level:g}" if background.level else ""


@phrase.register
def _(flat: backgrounds.Flat, geometry: Geometry) -> str:
    return f"flat, at a level of {flat.level:g}"


@phrase.register
def _(lumpy: backgrounds.Lumpy, geometry: Geometry) -> str:
    return (
        f"lumpy (Rolland and Barrett 1992), with on average {lumpy.count:g} Gaussian lumps of peak {lumpy.amplitude:g} "
        f"and SD {length(lumpy.sigma, geometry)}{_EDGES[lumpy.edges]}{_on_level(lumpy)}"
    )


@phrase.register
def _(lumpy: backgrounds.ClusteredLumpy, geometry: Geometry) -> str:
    long, short = lumpy.half_axes
    return (
        "clustered lumpy (Bochud et al. 1999), "
        f"with on average {lumpy.clusters:g} clusters of SD {length(lumpy.cluster_sigma, geometry)}, "
        f"each of {lumpy.blobs:g} blobs of peak {lumpy.amplitude:g}, "
        f"half-axes {length(long, geometry)} and {length(short, geometry)}, "
        f"α = {lumpy.alpha:g} and β = {lumpy.beta:g}{_EDGES[lumpy.edges]}{_on_level(lumpy)}"
    )


@phrase.register
def _(texture: backgrounds.PowerLaw, geometry: Geometry) -> str:
    return (
        f"a Gaussian texture of SD {texture.sigma:g} with a power-law spectrum of exponent {texture.exponent:g}"
        f"{_EDGES[texture.edges]}{_on_level(texture)}"
    )


@phrase.register
def _(texture: backgrounds.GaussianTexture, geometry: Geometry) -> str:
    return (
        f"a Gaussian texture of SD {texture.sigma:g} with {phrase(texture.spectrum, geometry)}"
        f"{_EDGES[texture.edges]}{_on_level(texture)}"
    )


@phrase.register
def _(real: backgrounds.RealBackground, geometry: Geometry) -> str:
    return f"{'tiled' if real.tile else 'taken'} from imported images{_on_level(real)}"


@phrase.register
def _(gaussian: noise.GaussianNoise, geometry: Geometry) -> str:
    words = f"white and Gaussian with an SD of {gaussian.sigma:g}"
    if gaussian.spectrum:
        words = f"Gaussian with an SD of {gaussian.sigma:g} and {phrase(gaussian.spectrum, geometry)}"
    if gaussian.slice_correlation is not None and geometry.has_depth:
        words += (
            f" within each slice, and had a correlation of {gaussian.slice_correlation:g} between neighbouring slices, "
            "which fell exponentially with distance"
        )
    if gaussian.spectrum or gaussian.slice_correlation:
        words += _EDGES[gaussian.edges]
    return words


@phrase.register
def _(poisson: noise.PoissonNoise, geometry: Geometry) -> str:
    return f"Poisson with a pixel value of {poisson.gain:g} for each photon"


@phrase.register
def _(spectrum: spectra.Spectrum, geometry: Geometry) -> str:
    return f"a {getattr(spectrum, spectrum.tag)} spectrum"


@phrase.register
def _(spectrum: spectra.FileSpectrum | spectra.ImagesSpectrum, geometry: Geometry) -> str:
    return "a measured spectrum"


@phrase.register
def _(spectrum: spectra.PowerLawSpectrum, geometry: Geometry) -> str:
    return f"a power-law spectrum of exponent {spectrum.exponent:g}"


@phrase.register
def _(spectrum: spectra.BandPassSpectrum, geometry: Geometry) -> str:
    return f"a band-pass spectrum that peaks at {spectrum.peak:g} cycles per pixel"


@phrase.register
def _(spectrum: spectra.LowPassSpectrum, geometry: Geometry) -> str:
    return f"the spectrum of white noise smoothed by a Gaussian of SD {length(spectrum.length, geometry)}"


@phrase.register
def _(step: processing.GaussianFilter, geometry: Geometry) -> str:
    return f"a Gaussian filter of SD {length(step.sigma, geometry)}"


@phrase.register
def _(step: processing.UnsharpMask, geometry: Geometry) -> str:
    return f"an unsharp mask of SD {length(step.sigma, geometry)} and amount {step.amount:g}"


@phrase.register
def _(step: processing.MedianFilter, geometry: Geometry) -> str:
    return f"a median filter of {extent(step.window(geometry))}"


@phrase.register
def _(step: processing.TotalVariation, geometry: Geometry) -> str:
    return f"total-variation denoising (Chambolle 2004) with a weight of {step.weight:g}"


@phrase.register
def _(step: processing.NonLocalMeans, geometry: Geometry) -> str:
    return (
        f"non-local means (Buades et al. 2005) with h = {step.h:g} and patches {step.patch_size} pixels wide, "
        f"sought within {step.distance(geometry)} pixels"
    )


@phrase.register
def _(step: processing.PluginStep, geometry: Geometry) -> str:
    options = [f"{key} = {value!r}" for key, value in step.options.items()]
    return f"the function '{step.name}'" + (f" with {listing(options)}" if options else "")


def processing_phrase(steps: Sequence[processing.Processing], geometry: Geometry) -> str:
    """Such as "a median filter of 3 by 3 pixels, then a Gaussian filter of SD 1 pixel"."""
    phrases = []
    for step in steps:
        if step.each_slice and geometry.is_volume:
            phrases.append(f"{phrase(step, geometry.plane)} on each slice")
        else:
            phrases.append(phrase(step, geometry))
    return ", then ".join(phrases)
