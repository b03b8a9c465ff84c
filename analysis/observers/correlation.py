"""Inner products of images with a bank of kernels at every position on a grid."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import fft

from readerlab.analysis.observers.statistics import project
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Size
from readerlab.stimuli.signals import Point, placed

KernelMaker = Callable[[Point, float, float], tuple[Array, Sequence[float]]]
"""From a form, y and x: a patch whose middle pixel lies at round(y), round(x), and any numbers that go with it."""

_NEGLIGIBLE = 1e-5


def _trimmed(patch: Array) -> Array:
    rows, columns = np.nonzero(np.abs(patch) >= _NEGLIGIBLE * np.abs(patch).max())
    middle = np.array(patch.shape) // 2
    down, across = np.abs(rows - middle[0]).max(), np.abs(columns - middle[1]).max()
    return patch[middle[0] - down : middle[0] + down + 1, middle[1] - across : middle[1] + across + 1]


def centred_on(image: Array, y: float, x: float) -> Array:
    """A whole-image template as a patch."""
    margins = [
        (max(side - 1 - 2 * round(at), 0), max(2 * round(at) - side + 1, 0))
        for side, at in zip(image.shape, (y, x), strict=True)
    ]
    return np.pad(image, margins)


def _as_slice(indices: Array) -> Any:
    """Slices are far faster than index arrays."""
    step = int(indices[1] - indices[0]) if len(indices) > 1 else 1
    return slice(indices[0], indices[-1] + 1, step) if (np.diff(indices) == step).all() and indices[0] >= 0 else indices


def _by_fraction(nodes: Array, side: int) -> list[tuple[Any, Any, float]]:
    """Nodes with the same sub-pixel offset: their places, their pixels, and a point like them at the image's middle."""
    pixels = np.floor(nodes + 0.5).astype(int)
    fractions = np.round(nodes - pixels, 9)
    middle = side // 4 * 2  # Even, so that round() takes an offset of -1/2 back to it.
    members = [np.flatnonzero(fractions == fraction) for fraction in np.unique(fractions)]
    return [(_as_slice(own), _as_slice(pixels[own]), middle + float(fractions[own[0]])) for own in members]


class Correlator:
    """By one matrix product where positions are few, and otherwise by FFTs, padded just enough not to wrap."""

    def __init__(self, size: Size, forms: Sequence[Point], ys: Array, xs: Array, kernel: KernelMaker) -> None:
        self.shape = len(forms), len(ys), len(xs)
        self.templates: Array | None = None
        if len(ys) * len(xs) <= 32 and np.prod(self.shape) * np.prod(size) <= 2**25:
            places = list(itertools.product(forms, ys, xs))
            made = [kernel(*place) for place in places]
            self.templates = np.stack(
                [placed(patch, round(y), round(x), size) for (patch, _), (_, y, x) in zip(made, places, strict=True)]
            )
            self.numbers = np.moveaxis(
                np.reshape([numbers for _, numbers in made], (*self.shape, len(made[0][1]))), -1, 0
            )
            return
        self._groups, patches = [], list[Array]()
        for form, down, across in itertools.product(
            range(len(forms)), _by_fraction(ys, size[0]), _by_fraction(xs, size[1])
        ):
            patch, numbers = kernel(forms[form], down[2], across[2])
            if not patches:
                self.numbers = np.empty((len(numbers), *self.shape))
            _assign(self.numbers[:, form], down[0], across[0], np.reshape(numbers, (-1, 1, 1)))
            patches.append(_trimmed(patch))
            self._groups.append((form, down[:2], across[:2]))
        reaches = np.max([patch.shape for patch in patches], axis=0) // 2
        self._grid = tuple(
            fft.next_fast_len(
                int(max(side + 1, nodes.max() + reach + 2, side - nodes.min() + reach + 1, 2 * reach + 1)), real=True
            )
            for side, nodes, reach in zip(size, (ys, xs), reaches, strict=True)
        )
        self._spectra = [self._spectrum(patch) for patch in patches]

    def _spectrum(self, patch: Array) -> Array:
        padded = np.pad(patch, [(0, side - own) for side, own in zip(self._grid, patch.shape, strict=True)])
        spectrum = fft.rfft2(np.roll(padded, np.negative(np.array(patch.shape) // 2), (0, 1))).conj()
        # A smooth kernel has nothing at high frequencies, whose columns then need no transform.
        strength = np.abs(spectrum).max(axis=0)
        return spectrum[:, : np.flatnonzero(strength >= _NEGLIGIBLE * strength.max())[-1] + 1].astype(np.complex64)

    def __call__(self, images: Array) -> Array:
        """(image, form, row, column)"""
        if self.templates is not None:
            return project(images.astype(float), self.templates).reshape(len(images), *self.shape)
        transformed = fft.rfft2(images.astype(np.float32), self._grid)
        maps = np.empty((len(images), *self.shape), np.float32)
        for (form, (at_rows, rows), (at_columns, columns)), spectrum in zip(self._groups, self._spectra, strict=True):
            wanted = fft.ifft(transformed[..., : spectrum.shape[1]] * spectrum, axis=1, overwrite_x=True)[:, rows]
            _assign(maps[:, form], at_rows, at_columns, fft.irfft(wanted, self._grid[1])[..., columns])
        return maps


def _assign(target: Array, rows: Any, columns: Any, values: Array) -> None:
    both_arrays = isinstance(rows, np.ndarray) and isinstance(columns, np.ndarray)
    target[:, rows[:, None] if both_arrays else rows, columns] = values
