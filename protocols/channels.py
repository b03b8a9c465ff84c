"""The channel families that a protocol can name, each defined by its formula. Frequencies are in cycles per pixel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position, outer_product
from readerlab.core.types import Array

PLS = "pls"
"""The name for channels that are learned from the images, by partial least squares."""
DEFAULT_PLS_COUNT = 5
FROM_FILE = "file"
"""The name for the user's own channels."""
_VANISHING_EXPONENT = 1400
"""Past this the Gaussian of a Laguerre-Gauss channel would be a denormal number, and those are slow."""


@dataclass(frozen=True)
class ChannelOptions:
    """What a family's formula is given. `make_channels` describes each option."""

    geometry: Geometry
    centre: Position
    count: int
    width: float
    scale: float
    first_index: int
    domain: str

    @cached_property
    def offsets(self) -> list[Array]:
        """From the centre along each axis, shrunk so that the channels come out stretched by `scale`."""
        return [offset / self.scale for offset in self.geometry.offsets(self.centre)]

    @cached_property
    def radius(self) -> Array:
        """The distance from the centre, shrunk likewise."""
        return self.geometry.distances(self.centre) / self.scale


Formula = Callable[[ChannelOptions], Iterator[Array]]
"""It yields one channel at a time, which saves memory on large images."""


@dataclass(frozen=True)
class ChannelFamily:
    """A formula for channels, and what goes with it."""

    title: str
    formula: Formula
    default_count: int
    group_size: int = 1
    """Its channels come in groups of this many."""
    has_width: bool = False
    is_round: bool = True
    """Whether its channels depend only on the distance from their centre, and so have a form in three dimensions."""

    def require_form_for(self, geometry: Geometry) -> None:
        """Refuse to make three-dimensional channels of a family that has none."""
        if geometry.has_depth and not self.is_round:
            raise InputError(
                f"{self.title} channels have no three-dimensional form. A CHO can use them on each slice: set 'slices' "
                'to "central", "each", "shared", "joint" or "summed".'
            )

    def count(self, wanted: int | None) -> int:
        """The number of channels: those wanted, or else the usual number."""
        count = wanted or self.default_count
        if count % self.group_size:
            raise InputError(
                f"{self.title} channels come in groups of {self.group_size}, "
                f"so 'count' must be a multiple of {self.group_size}, not {count}."
            )
        return count


FAMILIES: dict[str, ChannelFamily] = {}


class DogShape(NamedTuple):
    """Abbey and Barrett's σ₀, α and Q, for a family of differences of Gaussians."""

    first_sigma: float
    ratio: float
    q: float


DOG_SHAPES = {"dense-dog": DogShape(0.005, 1.4, 1.67), "sparse-dog": DogShape(0.015, 2.0, 2.0)}


def _family(
    name: str, title: str, default_count: int, group_size: int = 1, has_width: bool = False, is_round: bool = True
) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        FAMILIES[name] = ChannelFamily(title, formula, default_count, group_size, has_width, is_round)
        return formula

    return register


@_family("laguerre-gauss", "Laguerre-Gauss", default_count=5, has_width=True)
def _laguerre_gauss(options: ChannelOptions) -> Iterator[Array]:
    """exp(-π r² / a²) L_j(2π r² / a²), where a is the width."""
    u = sum(2 * np.pi * (offset / options.width) ** 2 for offset in options.offsets)
    # Laguerre's recurrence, which holds just as well with the Gaussian multiplied in.
    earlier, channel = np.zeros(()), np.exp(-np.minimum(u, _VANISHING_EXPONENT) / 2) * (u < _VANISHING_EXPONENT)
    for order in range(options.count):
        yield channel
        earlier, channel = channel, ((2 * order + 1 - u) * channel - order * earlier) / (order + 1)


@_family("dense-dog", "dense difference-of-Gaussians", default_count=10)
def _dense_dog(options: ChannelOptions) -> Iterator[Array]:
    return _differences_of_gaussians(options, *DOG_SHAPES["dense-dog"])


@_family("sparse-dog", "sparse difference-of-Gaussians", default_count=3)
def _sparse_dog(options: ChannelOptions) -> Iterator[Array]:
    return _differences_of_gaussians(options, *DOG_SHAPES["sparse-dog"])


@_family("square", "square", default_count=4)
def _square(options: ChannelOptions) -> Iterator[Array]:
    """Rings of frequency an octave wide, or in a volume shells."""
    radius = np.maximum(options.radius, 1e-9)

    def passing_up_to(frequency: float) -> Array:
        if options.geometry.is_volume:
            return frequency**2 * special.spherical_jn(1, 2 * np.pi * frequency * radius)
        return frequency * special.j1(2 * np.pi * frequency * radius)

    for low, high in octaves(options.count):
        yield (passing_up_to(high) - passing_up_to(low)) / radius


@_family("gabor", "Gabor", default_count=40, group_size=10, is_round=False)
def _gabor(options: ChannelOptions) -> Iterator[Array]:
    """Gratings under a Gaussian, at five angles and two phases for each octave."""
    dy, dx = options.offsets
    for phase in (0, np.pi / 2):
        for low, high in octaves(options.count // 10):
            envelope = np.exp(-((np.pi * (high - low) * options.radius) ** 2) / (4 * np.log(2)))
            for angle in np.arange(5) * np.pi / 5:
                along = dy * np.cos(angle) + dx * np.sin(angle)
                yield envelope * np.cos(np.pi * (low + high) * along + phase)


def _differences_of_gaussians(options: ChannelOptions, first_sigma: float, ratio: float, q: float) -> Iterator[Array]:
    """exp(-f² / 2 Q² s²) - exp(-f² / 2 s²), with s = first_sigma × ratio^j."""
    sigmas = first_sigma * ratio ** (np.arange(options.count) + options.first_index)
    geometry = options.geometry
    if options.domain == "space":
        for s in sigmas:
            yield _gaussian_in_space(q * s, options) - _gaussian_in_space(s, options)
        return
    # A Gaussian is a product of one profile for each axis, so only those profiles need transforming. With a and b
    # for the two axes, a₁b₁ - a₂b₂ is taken as (a₁ - a₂)b₁ + a₂(b₁ - b₂), which loses no digits in a faint channel.
    profiles = []
    for length, centre in zip(geometry.shape, options.centre, strict=True):
        frequency = fft.fftfreq(length)
        exponent = -((frequency * options.scale / sigmas[:, None]) ** 2) / 2
        wide, narrow = np.exp(exponent / q**2), np.exp(exponent)
        profiles.append(fft.ifft(np.stack([wide - narrow, wide, narrow], 1) * np.exp(-2j * np.pi * frequency * centre)))
    if geometry.is_volume:
        for by_axis in zip(*profiles, strict=True):
            yield (outer_product(wide for _, wide, _ in by_axis) - outer_product(narrow for *_, narrow in by_axis)).real
        return
    down, across = profiles[0][:, [0, 2]], profiles[1][:, [1, 0]]
    rows = np.concatenate([down.real, -down.imag], axis=1)
    columns = np.concatenate([across.real, across.imag], axis=1)
    for row_profiles, column_profiles in zip(rows, columns, strict=True):
        yield row_profiles.T @ column_profiles


def _gaussian_in_space(s: float, options: ChannelOptions) -> Array:
    """The inverse Fourier transform of exp(-f² / 2 s²), but for a constant."""
    return s**options.geometry.ndim * np.exp(-2 * (np.pi * s * options.radius) ** 2)


def octaves(count: int) -> list[tuple[float, float]]:
    """The edges of rising bands of frequency, which end at a quarter of a cycle per pixel."""
    return [(0.25 / 2**band, 0.5 / 2**band) for band in range(count, 0, -1)]
