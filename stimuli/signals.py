"""Signal shapes at sub-pixel positions."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from scipy import ndimage

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.priors import Choice, Prior
from readerlab.protocols.signals import Disk, Ellipse, Gabor, GaussianSignal, ImageSignal, Nodule, Signal
from readerlab.stimuli.covariance import Size
from readerlab.stimuli.io.reading import read_stack

Point = Mapping[str, float]
_GAUSSIAN_REACH = 5.7


@dataclass(frozen=True)
class Profile:
    """A shape of unit peak, as a function of the offsets in x and y and of the sample spacing."""

    reach: float
    at: Callable[[Array, Array, float], Array]
    hard_edged: bool = False
    """Such a shape is averaged over each pixel. Others are sampled at its centre."""


def _turned(dx: Array, dy: Array, degrees: float) -> tuple[Array, Array]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return dx * cos + dy * sin, dy * cos - dx * sin


def _gaussian(sigma: float, peak: float = 1.0) -> Profile:
    return Profile(
        _GAUSSIAN_REACH * sigma,
        lambda dx, dy, _: peak * np.exp(-((dy / sigma) ** 2) / 2) * np.exp(-((dx / sigma) ** 2) / 2),
    )


@singledispatch
def profile(shape: Signal, point: Point, pictures: Array) -> Profile:
    raise NotImplementedError


@profile.register
def _(shape: GaussianSignal, point: Point, pictures: Array) -> Profile:
    return _gaussian(point["sigma"])


@profile.register
def _(shape: Disk | Ellipse, point: Point, pictures: Array) -> Profile:
    a, b = point["radius"], point["radius"] * point.get("aspect", 1.0)

    def coverage(dx: Array, dy: Array, spacing: float) -> Array:
        u, v = _turned(dx, dy, point.get("angle", 0.0))
        radius = np.hypot(u / a, v / b) + 1e-12
        distance_to_rim = (1 - radius) * radius / (np.hypot(u / a**2, v / b**2) + 1e-12 / max(a, b))
        return np.clip(0.5 + distance_to_rim / spacing, 0, 1)

    return Profile(max(a, b) + 1, coverage, hard_edged=True)


@profile.register
def _(shape: Nodule, point: Point, pictures: Array) -> Profile:
    radius = point["radius"]
    return Profile(radius, lambda dx, dy, _: np.maximum(1 - (dx**2 + dy**2) / radius**2, 0) ** point["exponent"])


@profile.register
def _(shape: Gabor, point: Point, pictures: Array) -> Profile:
    envelope = _gaussian(point["sigma"])

    def grating(dx: Array, dy: Array, spacing: float) -> Array:
        phase = 2 * np.pi * point["frequency"] * _turned(dx, dy, point["angle"])[0] + math.radians(point["phase"])
        return envelope.at(dx, dy, spacing) * np.cos(phase)

    return Profile(envelope.reach, grating)


@profile.register
def _(shape: ImageSignal, point: Point, pictures: Array) -> Profile:
    picture = pictures[round(point["index"])]

    def interpolated(dx: Array, dy: Array, spacing: float) -> Array:
        places = np.broadcast_arrays(dy + (picture.shape[0] - 1) / 2, dx + (picture.shape[1] - 1) / 2)
        return ndimage.map_coordinates(picture, places, order=3, mode="grid-constant")

    return Profile(max(picture.shape) / 2 + 2, interpolated)


class SignalModel:
    """A signal's priors, and its blurred picture at any values of its parameters."""

    def __init__(self, shape: Signal, size: Size, blur: float = 0.0) -> None:
        self.shape, self.size, self.blur = shape, size, blur
        self.priors: dict[str, Prior] = shape.priors(size)
        self.pictures = np.empty((0, 0, 0))
        if isinstance(shape, ImageSignal):
            pictures = read_stack(shape.files).astype(float)
            peaks, count = np.abs(pictures).max(axis=(1, 2), keepdims=True), len(pictures)
            index = self.priors.setdefault("index", Choice(tuple(map(float, range(count))), (1.0,) * count))
            if not peaks.all() or not isinstance(index, Choice) or not set(index.values) <= set(range(count)):
                raise InputError(f"signal: no picture may be blank, and index must be a choice from 0 to {count - 1}.")
            self.pictures = pictures / peaks

    @property
    def typical(self) -> dict[str, float]:
        return {name: prior.median for name, prior in self.priors.items()}

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        return {name: float(prior.quantile(np.array(rng.uniform(1e-9, 1)))) for name, prior in self.priors.items()}

    def patch(self, point: Point, dx: float = 0.0, dy: float = 0.0) -> Array:
        """The signal at unit amplitude, on an odd square whose middle pixel is `dx`, `dy` short of its centre."""
        blur = self.blur
        if isinstance(self.shape, GaussianSignal):
            sigma = math.hypot(point["sigma"], blur)
            form, blur = _gaussian(sigma, (point["sigma"] / sigma) ** 2), 0.0
        else:
            form = profile(self.shape, point, self.pictures)
        half = min(math.ceil(form.reach + 4 * blur + 0.5), max(self.size) + math.ceil(4 * blur))
        samples = 1 if not (form.hard_edged or blur) or half > 400 else 5 if half < 64 else 3
        offsets = (np.arange((2 * half + 1) * samples) - samples // 2) / samples - half
        fine = form.at(offsets - dx, offsets[:, None] - dy, 1 / samples)
        if blur:
            fine = ndimage.gaussian_filter(fine, blur * samples, mode="constant")
        if form.hard_edged:
            return fine.reshape(2 * half + 1, samples, -1, samples).mean(axis=(1, 3))
        return fine[samples // 2 :: samples, samples // 2 :: samples]

    def render(self, point: Point | None = None) -> Array:
        """The signal alone in a whole image. Parameters not given take their medians."""
        point = {**self.typical, **(point or {})} if not point or set(self.priors) - set(point) else point
        row, column = round(point["y"]), round(point["x"])
        return placed(
            point["amplitude"] * self.patch(point, point["x"] - column, point["y"] - row), row, column, self.size
        )


def placed(patch: Array, row: int, column: int, size: Size) -> Array:
    """An image that holds a patch with its middle pixel at `row`, `column`."""
    image = np.zeros(size)
    top, left = row - patch.shape[0] // 2, column - patch.shape[1] // 2
    visible = patch[max(-top, 0) : max(size[0] - top, 0), max(-left, 0) : max(size[1] - left, 0)]
    image[max(top, 0) :, max(left, 0) :][: visible.shape[0], : visible.shape[1]] = visible
    return image
