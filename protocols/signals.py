"""The `[signal]` table."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, SerializeAsAny

from readerlab.protocols.priors import Normal, Prior, fixed
from readerlab.protocols.section import (
    Family,
    ImageFiles,
    Parameter,
    PositionParameter,
    PositiveParameter,
    SizeParameter,
    about,
)

ABSENT_PREFIX = "phi_"
"""Marks a parameter of the absent class's signal, Clarkson's φ."""


class Signal(Family):
    """What readers look for. Each parameter is a number or a prior."""

    tag: ClassVar[str] = "shape"
    default_kind: ClassVar[str] = "gaussian"
    size_parameter: ClassVar[str | None] = None

    amplitude: Parameter = about("Peak, before blur.", fixed(1))
    x: PositionParameter | None = about("Column of the centre. Default: the image's centre.", None)
    y: PositionParameter | None = about("Row of the centre. Default: the image's centre.", None)
    insertion: Literal["additive", "multiplicative"] = about(
        "`multiplicative` gives background × (1 + signal).", "additive"
    )

    def priors(self, size: tuple[int, int]) -> dict[str, Prior]:
        """Every parameter's prior in an image of this size, at whose edges a normal position is cut."""
        priors: dict[str, Prior] = {"x": fixed((size[1] - 1) / 2), "y": fixed((size[0] - 1) / 2)}
        priors |= {name: value for name, value in self if isinstance(value, Prior)}
        for axis, side in zip("yx", size, strict=True):
            if isinstance(prior := priors[axis], Normal) and 0 <= prior.mean < side:
                priors[axis] = replace(prior, low=max(prior.low, -0.5), high=min(prior.high, side - 0.5))
        return priors


class GaussianSignal(Signal):
    """exp(-r² / 2 sigma²), sampled at pixel centres."""

    size_parameter = "sigma"
    shape: Literal["gaussian"] = "gaussian"
    sigma: SizeParameter = about("SD.")


class Disk(Signal):
    """A disk with an anti-aliased rim."""

    size_parameter = "radius"
    shape: Literal["disk"] = "disk"
    radius: SizeParameter = about("Radius.")


class Nodule(Signal):
    """The designer nodule (1 - r² / radius²)^exponent."""

    size_parameter = "radius"
    shape: Literal["nodule"] = "nodule"
    radius: SizeParameter = about("Radius.")
    exponent: PositiveParameter = about("Softness of the rim.", fixed(1.5))


class Ellipse(Signal):
    """A filled ellipse with an anti-aliased rim."""

    size_parameter = "radius"
    shape: Literal["ellipse"] = "ellipse"
    radius: SizeParameter = about("Half-axis along `angle`.")
    aspect: PositiveParameter = about("The other half-axis, as a fraction of `radius`.", fixed(0.5))
    angle: Parameter = about("Degrees from the x axis towards the y axis.", fixed(0))


class Gabor(Signal):
    """A cosine grating under a Gaussian."""

    size_parameter = "sigma"
    shape: Literal["gabor"] = "gabor"
    sigma: SizeParameter = about("SD of the Gaussian.")
    frequency: PositiveParameter = about("Cycles per pixel.")
    angle: Parameter = about("Degrees from the x axis towards the y axis.", fixed(0))
    phase: Parameter = about("Degrees.", fixed(0))


class ImageSignal(Signal):
    """One of a set of pictures, scaled to a peak of `amplitude` and centred on x, y."""

    shape: Literal["image"] = "image"
    files: ImageFiles = about("File, folder or pattern, or a list of them.")
    index: Parameter | None = about("Which picture, from 0. Default: each equally often.", None)


AnySignal = Annotated[SerializeAsAny[Signal], BeforeValidator(Signal.pick)]
