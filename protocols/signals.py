"""The `[signal]` table. Each shape states its parameters and its formula."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny, field_validator

from readerlab.core.errors import InputError
from readerlab.core.geometry import AXES, Geometry
from readerlab.core.types import Array
from readerlab.protocols.priors import Choice, Normal, Prior, fixed
from readerlab.protocols.profiles import Offsets, Profile, ellipsoid_coverage, gaussian_profile, turned
from readerlab.protocols.section import (
    ColumnParameter,
    DepthParameter,
    Distance,
    Family,
    ImageFiles,
    Parameter,
    PositiveParameter,
    RowParameter,
    SizeParameter,
    SliceParameter,
    about,
)

Point = Mapping[str, float]
"""A value for each of a signal's parameters."""

ABSENT_PREFIX = "phi_"
"""Marks a parameter of the absent class's signal, Clarkson's φ."""
DEPTH_PARAMETERS = ("z", "sigma_z", "radius_z")
"""The parameters that count slices, which only a signal in a volume has."""
_MOST_SIGNALS = 100


def is_absent(name: str) -> bool:
    """Whether a parameter belongs to the absent class's signal."""
    return name.startswith(ABSENT_PREFIX)


def bare_name(name: str) -> str:
    """A parameter's name within its own signal, so that "phi_x" gives "x"."""
    return name.removeprefix(ABSENT_PREFIX)


def is_position(name: str) -> bool:
    """Whether a parameter of either class's signal is its position along an axis."""
    return bare_name(name) in AXES


def is_size(name: str) -> bool:
    """Whether a parameter of either class's signal is the size of some shape, such as `sigma` or `radius`."""
    return any(bare_name(name) == shape.size_parameter for shape in Signal.kinds().values())


class Signal(Family):
    """What readers look for. Each parameter is a number or a prior."""

    tag: ClassVar[str] = "shape"
    default_kind: ClassVar[str] = "gaussian"
    size_parameter: ClassVar[str | None] = None
    """The parameter that a reader sets by dragging out from the centre."""
    two_dimensional: ClassVar[bool] = False
    """Whether the shape has a meaning only in a plane."""

    amplitude: Parameter = about("Peak, before blur.", fixed(1))
    x: ColumnParameter | None = about("Column of the centre. Default: the image's centre.", None)
    y: RowParameter | None = about("Row of the centre. Default: the image's centre.", None)
    z: SliceParameter | None = about("Slice of the centre, in a volume. Default: the volume's centre.", None)
    insertion: Literal["additive", "multiplicative"] = about(
        "`multiplicative` gives background × (1 + signal).", "additive"
    )
    count: Parameter | None = about(
        "Signals in an image, for free response: a whole number, or a `choice` of them. 0 is allowed. Default: 1.", None
    )
    separation: Distance | None = about(
        "Least distance between two signals' centres. Default: twice the sum of their sizes.", None
    )

    @field_validator("count")
    @classmethod
    def _whole_numbers(cls, count: Prior | None) -> Prior | None:
        if count is None or count == fixed(1):
            return None
        if isinstance(count, Choice) and set(count.values) <= set(range(_MOST_SIGNALS + 1)):
            return count
        raise InputError(
            f"expected a whole number from 0 to {_MOST_SIGNALS}, or a choice of them such as {{ choice = [1, 2, 3] }}."
        )

    @property
    def parameters(self) -> dict[str, Prior]:
        """The priors that the table gives for one signal's parameters."""
        return {name: value for name, value in self if isinstance(value, Prior) and name != "count"}

    @property
    def picture_files(self) -> tuple[Path, ...]:
        """The files of the pictures that `profile` needs, if any."""
        return ()

    def profile(self, point: Point, pictures: Array, geometry: Geometry) -> Profile:
        """The shape at unit amplitude. `pictures` is the stack in `picture_files`, each scaled to a peak of 1."""
        raise NotImplementedError

    def blurred_profile(self, point: Point, blur: float, geometry: Geometry) -> Profile | None:
        """The shape after a Gaussian blur, if that has a closed form. Other shapes are blurred numerically."""
        return None

    def priors(self, geometry: Geometry) -> dict[str, Prior]:
        """Every parameter's prior on this grid, at whose edges a normal position is cut."""
        # Seeded draws take the parameters in this order, which starts with x.
        priors: dict[str, Prior] = {axis: fixed((geometry.length(axis) - 1) / 2) for axis in reversed(geometry.axes)}
        priors.update(self.parameters)
        for axis, length in zip(geometry.axes, geometry.shape, strict=True):
            prior = priors[axis]
            if isinstance(prior, Normal) and 0 <= prior.mean < length:
                priors[axis] = replace(prior, low=max(prior.low, -0.5), high=min(prior.high, length - 0.5))
        return priors


class GaussianSignal(Signal):
    """exp(-r² / 2 sigma²), sampled at pixel centres."""

    size_parameter = "sigma"

    shape: Literal["gaussian"] = "gaussian"
    sigma: SizeParameter = about("SD.")
    sigma_z: DepthParameter | None = about("SD across the slices of a volume, in slices. Default: round.", None)

    def profile(self, point: Point, pictures: Array, geometry: Geometry) -> Profile:
        return self.blurred_profile(point, 0.0, geometry)

    def blurred_profile(self, point: Point, blur: float, geometry: Geometry) -> Profile:
        # A blurred Gaussian is a wider Gaussian with the same integral.
        sigma = math.hypot(point["sigma"], blur)
        peak = (point["sigma"] / sigma) ** 2
        if not geometry.is_volume:
            return gaussian_profile((sigma, sigma), peak)
        depth = _depth(point, "sigma", geometry)
        sigma_z = math.hypot(depth, blur)
        return gaussian_profile((sigma_z, sigma, sigma), peak * depth / sigma_z)


def _depth(point: Point, size: str, geometry: Geometry) -> float:
    """A signal's size across the slices, in pixel widths. Unless it is stated, it is the size within a slice."""
    if f"{size}_z" in point:
        return point[f"{size}_z"] * geometry.pixel_sides[0]
    return point[size]


class Round(Signal):
    """What a disk and a sphere share, which is all but the name."""

    size_parameter = "radius"

    radius: SizeParameter = about("Radius.")

    def profile(self, point: Point, pictures: Array, geometry: Geometry) -> Profile:
        radius = point["radius"]

        def values(offsets: Offsets, spacing: float) -> Array:
            return ellipsoid_coverage(offsets, [radius for _ in offsets], spacing)

        return Profile(radius + 1, values, hard_edged=True)


class Disk(Round):
    """A disk with an anti-aliased rim. In a volume, it is a sphere."""

    shape: Literal["disk"] = "disk"


class Sphere(Round):
    """A solid sphere, averaged over each voxel. In a plane, it is a disk."""

    shape: Literal["sphere"] = "sphere"


class Nodule(Signal):
    """The designer nodule (1 - r² / radius²)^exponent."""

    size_parameter = "radius"

    shape: Literal["nodule"] = "nodule"
    radius: SizeParameter = about("Radius.")
    exponent: PositiveParameter = about("Softness of the rim.", fixed(1.5))

    def profile(self, point: Point, pictures: Array, geometry: Geometry) -> Profile:
        radius = point["radius"]

        def values(offsets: Offsets, spacing: float) -> Array:
            squared_distance = sum(offset**2 for offset in offsets)
            return np.maximum(1 - squared_distance / radius**2, 0) ** point["exponent"]

        return Profile(radius, values)


class Oval(Signal):
    """What an ellipse and an ellipsoid share."""

    size_parameter = "radius"

    radius: SizeParameter = about("Half-axis along `angle`.")
    aspect: PositiveParameter = about("The other half-axis within a slice, as a fraction of `radius`.", fixed(0.5))
    angle: Parameter = about("Degrees from the x axis towards the y axis.", fixed(0))

    def profile(self, point: Point, pictures: Array, geometry: Geometry) -> Profile:
        in_plane = [point["radius"], point["radius"] * point["aspect"]]
        half_axes = [_depth(point, "radius", geometry), *in_plane] if geometry.is_volume else in_plane

        def values(offsets: Offsets, spacing: float) -> Array:
            return ellipsoid_coverage([*offsets[:-2], *turned(offsets, point["angle"])], half_axes, spacing)

        return Profile(max(in_plane) + 1, values, hard_edged=True, reach_z=half_axes[0] + 1)


class Ellipse(Oval):
    """A filled ellipse with an anti-aliased rim."""

    two_dimensional = True

    shape: Literal["ellipse"] = "ellipse"


class Ellipsoid(Oval):
    """A solid ellipsoid with one axis across the slices, averaged over each voxel."""

    shape: Literal["ellipsoid"] = "ellipsoid"
    radius_z: DepthParameter | None = about("Half-axis across the slices, in slices. Default: as `radius`.", None)


class Gabor(Signal):
    """A cosine grating under a Gaussian."""

    size_parameter = "sigma"
    two_dimensional = True

    shape: Literal["gabor"] = "gabor"
    sigma: SizeParameter = about("SD of the Gaussian.")
    frequency: PositiveParameter = about("Cycles per pixel.")
    angle: Parameter = about("Degrees from the x axis towards the y axis.", fixed(0))
    phase: Parameter = about("Degrees.", fixed(0))

    def profile(self, point: Point, pictures: Array, geometry: Geometry) -> Profile:
        envelope = gaussian_profile((point["sigma"], point["sigma"]))

        def values(offsets: Offsets, spacing: float) -> Array:
            along, _ = turned(offsets, point["angle"])
            phase = 2 * np.pi * point["frequency"] * along + math.radians(point["phase"])
            return envelope.values(offsets, spacing) * np.cos(phase)

        return Profile(envelope.reach, values)


class ImageSignal(Signal):
    """One of a set of pictures or volumes, with the image's own pixel size, scaled to a peak of `amplitude`."""

    shape: Literal["image"] = "image"
    files: ImageFiles = about("File, folder or pattern, or a list of them.")
    index: Parameter | None = about("Which picture, from 0. Default: each equally often.", None)

    @property
    def picture_files(self) -> tuple[Path, ...]:
        return self.files

    def profile(self, point: Point, pictures: Array, geometry: Geometry) -> Profile:
        from scipy import ndimage  # Slow to import, and no other table needs it to load.

        picture = pictures[round(point["index"])]
        centre = Geometry(picture.shape).centre
        sides = geometry.pixel_sides

        def values(offsets: Offsets, spacing: float) -> Array:
            places = [offset / side + middle for offset, side, middle in zip(offsets, sides, centre, strict=True)]
            return ndimage.map_coordinates(picture, np.broadcast_arrays(*places), order=3, mode="grid-constant")

        # A cubic spline reaches two pixels past the picture's edge.
        reaches = [(length / 2 + 2) * side for length, side in zip(picture.shape, sides, strict=True)]
        return Profile(max(reaches[-2:]), values, reach_z=reaches[0])


AnySignal = Annotated[SerializeAsAny[Signal], BeforeValidator(Signal.pick)]
