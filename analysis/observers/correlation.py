"""Inner products of images with a kernel for each variant of a signal, at every position on a grid."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from readerlab.analysis.observers.statistics import project
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.protocols.signals import Point
from readerlab.stimuli.signals import placed

_NEGLIGIBLE = 1e-5
"""The fraction of a kernel's peak, in space or in frequency, below which it is cut off."""
_MOST_DIRECT_POSITIONS = 32
_MOST_DIRECT_PIXELS = 2**25
_SHORT_AXIS = 8
"""Along a shorter one, as across a few slices, a kernel made off the very middle would lose much at the edge."""


@dataclass(frozen=True)
class KernelPatch:
    """A patch whose middle pixel lies at the rounded position, and any constants that go with it."""

    patch: Array
    constants: tuple[float, ...] = ()


KernelMaker = Callable[[Point, Position], KernelPatch]
"""Gives the kernel for a variant at a position."""


class Correlator(ABC):
    """Called on images, it gives their inner products as (image, variant, row, column)."""

    constants: Array
    """The kernels' constants, as (constant, variant, row, column)."""
    templates: Array | None = None
    """Every kernel as a whole image, where they are few enough to keep."""
    dtype: type

    @abstractmethod
    def __call__(self, images: Array) -> Array: ...


def make_correlator(
    geometry: Geometry, variants: Sequence[Point], positions: Sequence[Array], make_kernel: KernelMaker
) -> Correlator:
    """The faster kind of correlator for these variants, and these positions along each axis."""
    count = math.prod(len(places) for places in positions)
    if count <= _MOST_DIRECT_POSITIONS and len(variants) * count * geometry.pixels <= _MOST_DIRECT_PIXELS:
        return _DirectCorrelator(geometry, variants, positions, make_kernel)
    return _FourierCorrelator(geometry, variants, positions, make_kernel)


def as_patch(image: Array, position: Position) -> Array:
    """A whole image, padded so that its middle pixel is the one at `position`."""
    margins = []
    for length, place in zip(image.shape, position, strict=True):
        before, after = round(place), length - 1 - round(place)
        margins.append((max(after - before, 0), max(before - after, 0)))
    return np.pad(image, margins)


class _DirectCorrelator(Correlator):
    """One matrix product with all the kernels."""

    templates: Array
    dtype = np.float64

    def __init__(
        self, geometry: Geometry, variants: Sequence[Point], positions: Sequence[Array], make_kernel: KernelMaker
    ) -> None:
        self._shape = (len(variants), *(len(places) for places in positions))
        templates, constants = [], []
        for variant in variants:
            for position in itertools.product(*positions):
                kernel = make_kernel(variant, position)
                templates.append(placed(kernel.patch, position, geometry))
                constants.append(kernel.constants)
        self.templates = np.stack(templates)
        self.constants = np.transpose(constants).reshape(len(constants[0]), *self._shape)

    def __call__(self, images: Array) -> Array:
        return project(images.astype(float), self.templates).reshape(len(images), *self._shape)


@dataclass(frozen=True)
class _SubpixelGroup:
    """The positions along one axis that lie equally far from a pixel's centre, and so can share a kernel."""

    members: slice | Array
    pixels: slice | Array
    example: float
    """A position like theirs, near the image's middle."""


class _FourierCorrelator(Correlator):
    """FFTs, padded just enough not to wrap. The kernel made for the image's middle is shifted to every position."""

    dtype = np.float32

    def __init__(
        self, geometry: Geometry, variants: Sequence[Point], positions: Sequence[Array], make_kernel: KernelMaker
    ) -> None:
        self._axes = geometry.array_axes
        self._shape = (len(variants), *(len(places) for places in positions))
        groups_by_axis = [_subpixel_groups(*axis) for axis in zip(positions, geometry.shape, strict=True)]

        self._groups: list[tuple[_SubpixelGroup, ...]] = []
        self._destinations: list[tuple[Any, ...]] = []
        patches, constants = [], []
        for number, variant in enumerate(variants):
            for groups in itertools.product(*groups_by_axis):
                kernel = make_kernel(variant, tuple(group.example for group in groups))
                patches.append(_trimmed(kernel.patch))
                constants.append(kernel.constants)
                self._groups.append(groups)
                self._destinations.append(self._destination(number, groups))

        self.constants = np.empty((len(constants[0]), *self._shape))
        for destination, values in zip(self._destinations, constants, strict=True):
            for constant, value in zip(self.constants, values, strict=True):
                constant[destination] = value

        reaches = np.max([patch.shape for patch in patches], axis=0) // 2
        self._padded_shape = tuple(map(_padded_length, geometry.shape, positions, reaches))
        self._spectra = [self._spectrum(patch) for patch in patches]

    def __call__(self, images: Array) -> Array:
        transformed = fft.rfftn(images.astype(np.float32), self._padded_shape, self._axes)
        outputs = np.empty((len(images), *self._shape), np.float32)
        for spectrum, groups, destination in zip(self._spectra, self._groups, self._destinations, strict=True):
            product = transformed[..., : spectrum.shape[-1]] * spectrum
            outputs[:, *destination] = self._inverse_transform(product, groups)
        return outputs

    def _inverse_transform(self, spectra: Array, groups: Sequence[_SubpixelGroup]) -> Array:
        """At the groups' pixels only. Each axis is cut down once it is transformed, so the next has less to do."""
        *leading_groups, last_group = groups
        earlier_axes = [slice(None)]  # The first is that of the images.
        for group in leading_groups:
            spectra = fft.ifft(spectra, axis=len(earlier_axes), overwrite_x=True)
            spectra = spectra[*earlier_axes, group.pixels]
            earlier_axes.append(slice(None))
        return fft.irfft(spectra, self._padded_shape[-1])[..., last_group.pixels]

    def _destination(self, variant: int, groups: Sequence[_SubpixelGroup]) -> tuple[Any, ...]:
        """The index into (variant, row, column) of the hypotheses that one kernel serves."""
        members = [group.members for group in groups]
        if all(isinstance(index, slice) for index in members):
            return variant, *members
        arrays = [np.arange(length)[index] for length, index in zip(self._shape[1:], members, strict=True)]
        return variant, *np.ix_(*arrays)

    def _spectrum(self, patch: Array) -> Array:
        padding = [(0, padded - length) for padded, length in zip(self._padded_shape, patch.shape, strict=True)]
        to_origin = [-(length // 2) for length in patch.shape]
        spectrum = fft.rfftn(np.roll(np.pad(patch, padding), to_origin, self._axes)).conj()
        # A smooth kernel has nothing at high frequencies, whose columns then need no transform.
        strength = np.abs(spectrum).max(axis=self._axes[:-1])
        last_column = np.flatnonzero(strength >= _NEGLIGIBLE * strength.max())[-1]
        return spectrum[..., : last_column + 1].astype(np.complex64)


def _subpixel_groups(positions: Array, length: int) -> list[_SubpixelGroup]:
    pixels = np.floor(positions + 0.5).astype(int)
    fractions = np.round(positions - pixels, 9)
    middle = length // 4 * 2  # Even, so that round() takes a fraction of -1/2 back to it.
    groups = []
    for fraction in np.unique(fractions):
        members = np.flatnonzero(fractions == fraction)
        if length < _SHORT_AXIS and fraction != -0.5:
            example = positions[members][np.abs(positions[members] - (length - 1) / 2).argmin()]
        else:
            example = middle + fraction
        groups.append(_SubpixelGroup(_as_slice(members), _as_slice(pixels[members]), float(example)))
    return groups


def _as_slice(indices: Array) -> slice | Array:
    """Evenly spaced indices as a slice, which is far faster. Others stay as they are."""
    step = int(indices[1] - indices[0]) if len(indices) > 1 else 1
    if indices[0] >= 0 and (np.diff(indices) == step).all():
        return slice(indices[0], indices[-1] + 1, step)
    return indices


def _trimmed(patch: Array) -> Array:
    """A patch without its negligible margins, about the same middle pixel."""
    significant = np.nonzero(np.abs(patch) >= _NEGLIGIBLE * np.abs(patch).max())
    kept = []
    for indices, length in zip(significant, patch.shape, strict=True):
        middle = length // 2
        reach = np.abs(indices - middle).max()
        kept.append(slice(middle - reach, middle + reach + 1))
    return patch[tuple(kept)]


def _padded_length(length: int, positions: Array, reach: int) -> int:
    """A quick length for the FFT, at which no kernel wraps round onto the image from either end."""
    needed = max(length + 1, positions.max() + reach + 2, length - positions.min() + reach + 1, 2 * reach + 1)
    return fft.next_fast_len(int(needed), real=True)
