"""A protocol's signals and their priors as noun phrases. A shape with no name here is called by its own."""

from __future__ import annotations

from readerlab.core.geometry import Geometry
from readerlab.protocols.priors import Prior
from readerlab.protocols.signals import DEPTH_PARAMETERS, Signal, is_position, is_size
from readerlab.report.methods.phrases import length
from readerlab.report.wording import listing

_SHAPES = {"gaussian": "a Gaussian", "gabor": "a Gabor patch", "image": "a given picture"}
_IN_A_PLANE = _SHAPES | {"sphere": "a disk", "ellipse": "an ellipse", "ellipsoid": "an ellipse"}
_IN_A_VOLUME = _SHAPES | {"disk": "a sphere", "ellipsoid": "an ellipsoid", "image": "a given volume"}
_PARAMETERS = {
    "amplitude": "peak amplitude",
    "sigma": "SD",
    "sigma_z": "SD across slices",
    "radius_z": "radius across slices",
    "aspect": "aspect ratio",
    "index": "picture number",
    "x": "column",
    "y": "row",
    "z": "slice",
}
_UNITS = {"angle": " degrees", "phase": " degrees", "frequency": " cycles per pixel"}


def signal_phrase(signal: Signal, geometry: Geometry, imported: bool = False) -> str:
    """Such as "a disk with a peak amplitude of 3 and a radius of 2 pixels, at the image's centre".

    Defaults say nothing about a signal that came with `imported` images, so only what was stated is given.
    """
    priors = signal.parameters
    if imported:
        priors = {name: prior for name, prior in priors.items() if name in signal.model_fields_set}
    appearance = [_parameter(name, prior, geometry) for name, prior in priors.items() if not is_position(name)]
    place = [_parameter(name, prior, geometry) for name, prior in priors.items() if is_position(name)]
    shapes = _IN_A_VOLUME if geometry.has_depth else _IN_A_PLANE
    words = shapes.get(signal.kind_name, f"a {signal.kind_name}")
    if appearance:
        words += f" with {listing(appearance)}"
    if place:
        words += f", centred at {listing(place)}"
    elif not imported:
        words += ", at the image's centre"
    if signal.insertion == "multiplicative":
        words += ", as a fraction of the background"
    return words


def count_phrase(signal: Signal, geometry: Geometry) -> str:
    """How many signals the first image of a case had, and how they were kept apart."""
    assert signal.count
    words = _prior(signal.count)
    _, most = signal.count.support
    if most < 2:
        return words
    words += ", each with its own parameters"
    if signal.separation is None:
        return f"{words}, and with centres at least twice the sum of their sizes apart"
    if signal.separation:
        return f"{words}, and with centres at least {length(signal.separation, geometry)} apart"
    return f"{words}, and free to overlap"


def _parameter(name: str, prior: Prior, geometry: Geometry) -> str:
    title = _PARAMETERS.get(name, name)
    article = "an" if title.startswith(("SD", *"aeiou")) else "a"
    if prior.is_random:
        words = f"{article} {title} {_prior(prior)}"
    else:
        words = f"{title} {_prior(prior)}" if is_position(name) else f"{article} {title} of {_prior(prior)}"
    if is_size(name):
        unit, axis = "pixel", -1
    elif name in DEPTH_PARAMETERS and not is_position(name):
        unit, axis = "slice", 0
    else:
        return words + _UNITS.get(name, "")
    words += f" {unit}" if prior.support == (1, 1) else f" {unit}s"
    if geometry.spacing_mm:
        ends_mm = dict.fromkeys(f"{end * geometry.spacing_mm[axis]:.4g}" for end in prior.support)
        words += f" ({' to '.join(ends_mm)} mm)"
    return words


def _prior(prior: Prior) -> str:
    low, high = prior.support
    match prior.as_toml():
        case {"uniform": _}:
            return f"drawn uniformly from {low:.4g} to {high:.4g}"
        case {"log_uniform": _}:
            return f"drawn log-uniformly from {low:.4g} to {high:.4g}"
        case {"normal": [mean, sd], "limits": _}:
            return f"drawn from a normal distribution (mean {mean:.4g}, SD {sd:.4g}) cut to {low:.4g} to {high:.4g}"
        case {"normal": [mean, sd]}:
            return f"drawn from a normal distribution with mean {mean:.4g} and SD {sd:.4g}"
        case {"choice": values, "weights": weights} if len(set(weights)) > 1:
            odds = ":".join(f"{weight:g}" for weight in weights)
            return f"drawn at odds of {odds} from {listing(f'{value:.4g}' for value in values)}"
        case {"choice": values}:
            return f"drawn from {listing(f'{value:.4g}' for value in values)}"
    return f"drawn at random between {low:.4g} and {high:.4g}" if prior.is_random else f"{low:.4g}"
