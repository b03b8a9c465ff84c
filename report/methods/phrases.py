"""A protocol's backgrounds, noise, signals and priors as noun phrases.

A kind with no phrase of its own here is called by its name, so a new one needs nothing from this file.
"""

from __future__ import annotations

from functools import singledispatch

from readerlab.protocols import backgrounds, noise, spectra
from readerlab.protocols.priors import Prior
from readerlab.protocols.section import Family
from readerlab.protocols.signals import Signal, is_position, is_size
from readerlab.report.wording import listing

_EDGES = {"extend": "", "wrap": ", periodic", "open": ", with every centre inside the image"}
_SHAPES = {"gaussian": "a Gaussian", "ellipse": "an ellipse", "gabor": "a Gabor patch", "image": "a given picture"}
_PARAMETERS = {
    "amplitude": "peak amplitude",
    "sigma": "SD",
    "aspect": "aspect ratio",
    "index": "picture number",
    "x": "column",
    "y": "row",
}
_UNITS = {"angle": " degrees", "phase": " degrees", "frequency": " cycles per pixel"}


@singledispatch
def phrase(settings: Family) -> str:
    """A background, a noise or a spectrum, to follow "the background was" or the like."""
    return f"of the kind '{getattr(settings, settings.tag)}'"


def _on_level(background: backgrounds.Background) -> str:
    return f", on a level of {background.level:g}" if background.level else ""


@phrase.register
def _(flat: backgrounds.Flat) -> str:
    return f"flat, at a level of {flat.level:g}"


@phrase.register
def _(lumpy: backgrounds.Lumpy) -> str:
    return (
        f"lumpy, with on average {lumpy.count:g} Gaussian lumps of peak {lumpy.amplitude:g} "
        f"and SD {lumpy.sigma:.4g} pixels{_EDGES[lumpy.edges]}{_on_level(lumpy)}"
    )


@phrase.register
def _(lumpy: backgrounds.ClusteredLumpy) -> str:
    long, short = lumpy.half_axes
    return (
        f"clustered lumpy, with on average {lumpy.clusters:g} clusters of SD {lumpy.cluster_sigma:.4g} pixels, each of "
        f"{lumpy.blobs:g} blobs of peak {lumpy.amplitude:g}, half-axes {long:.4g} and {short:.4g} pixels, "
        f"α = {lumpy.alpha:g} and β = {lumpy.beta:g}{_EDGES[lumpy.edges]}{_on_level(lumpy)}"
    )


@phrase.register
def _(texture: backgrounds.PowerLaw) -> str:
    return (
        f"a Gaussian texture of SD {texture.sigma:g} with a power-law spectrum of exponent {texture.exponent:g}"
        f"{_EDGES[texture.edges]}{_on_level(texture)}"
    )


@phrase.register
def _(texture: backgrounds.GaussianTexture) -> str:
    return (
        f"a Gaussian texture of SD {texture.sigma:g} with {phrase(texture.spectrum)}"
        f"{_EDGES[texture.edges]}{_on_level(texture)}"
    )


@phrase.register
def _(real: backgrounds.RealBackground) -> str:
    return f"{'tiled' if real.tile else 'taken'} from imported images{_on_level(real)}"


@phrase.register
def _(gaussian: noise.GaussianNoise) -> str:
    if gaussian.spectrum is None:
        return f"white and Gaussian with an SD of {gaussian.sigma:g}"
    return f"Gaussian with an SD of {gaussian.sigma:g} and {phrase(gaussian.spectrum)}{_EDGES[gaussian.edges]}"


@phrase.register
def _(poisson: noise.PoissonNoise) -> str:
    return f"Poisson with a pixel value of {poisson.gain:g} for each photon"


@phrase.register
def _(spectrum: spectra.Spectrum) -> str:
    return f"a {getattr(spectrum, spectrum.tag)} spectrum"


@phrase.register
def _(spectrum: spectra.FileSpectrum | spectra.ImagesSpectrum) -> str:
    return "a measured spectrum"


@phrase.register
def _(spectrum: spectra.PowerLawSpectrum) -> str:
    return f"a power-law spectrum of exponent {spectrum.exponent:g}"


@phrase.register
def _(spectrum: spectra.BandPassSpectrum) -> str:
    return f"a band-pass spectrum that peaks at {spectrum.peak:g} cycles per pixel"


@phrase.register
def _(spectrum: spectra.LowPassSpectrum) -> str:
    return f"the spectrum of white noise smoothed by a Gaussian of SD {spectrum.length:.4g} pixels"


def signal_phrase(signal: Signal, imported: bool = False) -> str:
    """Such as "a disk with peak amplitude 3 and radius 2 pixels, at the image's centre".

    Defaults say nothing about a signal that came with `imported` images, so only what was stated is given.
    """
    shape = getattr(signal, signal.tag)
    priors = signal.parameters
    if imported:
        priors = {name: prior for name, prior in priors.items() if name in signal.model_fields_set}
    appearance = [_parameter(name, prior) for name, prior in priors.items() if not is_position(name)]
    place = [_parameter(name, prior) for name, prior in priors.items() if is_position(name)]
    words = _SHAPES.get(shape, f"a {shape}")
    if appearance:
        words += f" with {listing(appearance)}"
    if place:
        words += f", centred at {listing(place)}"
    elif not imported:
        words += ", at the image's centre"
    if signal.insertion == "multiplicative":
        words += ", as a fraction of the background"
    return words


def _parameter(name: str, prior: Prior) -> str:
    unit = _UNITS.get(name, "")
    if is_size(name):
        unit = " pixel" if prior.support == (1, 1) else " pixels"
    return f"{_PARAMETERS.get(name, name)} {_prior(prior)}{unit}"


def _prior(prior: Prior) -> str:
    low, high = prior.support
    match prior.as_toml():
        case {"uniform": _}:
            return f"uniform from {low:.4g} to {high:.4g}"
        case {"log_uniform": _}:
            return f"log-uniform from {low:.4g} to {high:.4g}"
        case {"normal": [mean, sd], "limits": _}:
            return f"normal with mean {mean:.4g} and SD {sd:.4g}, cut to between {low:.4g} and {high:.4g}"
        case {"normal": [mean, sd]}:
            return f"normal with mean {mean:.4g} and SD {sd:.4g}"
        case {"choice": values, "weights": weights} if len(set(weights)) > 1:
            odds = ":".join(f"{weight:g}" for weight in weights)
            return f"drawn at odds of {odds} from {listing(f'{value:.4g}' for value in values)}"
        case {"choice": values}:
            return f"drawn from {listing(f'{value:.4g}' for value in values)}"
    return f"random between {low:.4g} and {high:.4g}" if prior.is_random else f"{low:.4g}"
