"""Ratings as levels that are numbered from 0. A model's internal noise gives each image a chance of each level."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from readerlab.core.types import Array

_LEVELS_PER_SD = 32
"""This many put an area within about 1e-5 of the mean of Φ over all pairs, which would take O(n²) to find."""
_MOST_LEVELS = 8192
_REACH = 7
"""In SDs. Noise as large as this is too rare to count."""


@dataclass(frozen=True)
class ExactLevels:
    """One class's images, each of which has one of `count` levels."""

    ranks: Array
    count: int

    def shares(self, weights: Array | float = 1.0) -> Array:
        """For each level, what the images at that level add to the class's mean weight."""
        return np.bincount(self.ranks, np.broadcast_to(weights, self.ranks.shape), self.count) / len(self.ranks)

    def expected(self, values: Array) -> Array:
        """Each image's value, from a value for each level."""
        return values[self.ranks]


@dataclass(frozen=True)
class NoisyLevels:
    """One class's images, each of which has a normal distribution over `count` evenly spaced levels."""

    centres: Array
    """Each image's rating without noise, in levels."""
    sds: Array
    """In levels. There are few different ones: one, or one for each fold of a cross-fitted model."""
    count: int

    def shares(self, weights: Array | float = 1.0) -> Array:
        """For each level, what the images are expected to add there to the class's mean weight."""
        below, fractions = self._neighbours
        shares = np.zeros(self.count)
        for has_sd, blur in self._blurs:
            chosen = np.where(has_sd, weights, 0)
            noiseless = np.bincount(below, chosen * (1 - fractions), self.count)
            noiseless += np.bincount(below + 1, chosen * fractions, self.count)
            shares += np.convolve(noiseless, blur, "same")
        return shares / len(self.centres)

    def expected(self, values: Array) -> Array:
        """Each image's mean value over its noise, from a value for each level."""
        means = np.zeros(len(self.centres))
        for has_sd, blur in self._blurs:
            means[has_sd] = np.interp(self.centres[has_sd], np.arange(self.count), np.convolve(values, blur, "same"))
        return means

    def chances_of_reaching(self, levels: Array) -> Array:
        """(image, level): the chance of being at that level or above."""
        return ndtr((self.centres[:, None] - levels + 0.5) / self.sds[:, None])

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        """The level below each centre, and how far the centre is towards the next."""
        below = self.centres.astype(int)
        return below, self.centres - below

    @cached_property
    def _blurs(self) -> list[tuple[Array, Array]]:
        """For each SD, the images that have it, and the chance that their noise moves them by so many levels."""
        blurs = []
        for sd in np.unique(self.sds):
            reach = int(_REACH * sd)
            density = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sd) ** 2)
            blurs.append((self.sds == sd, density / density.sum()))
        return blurs


ClassLevels = ExactLevels | NoisyLevels


class Levels(NamedTuple):
    """Both classes' ratings, on one scale."""

    present: ClassLevels
    absent: ClassLevels


def noisy_levels(present: Array, present_sds: Array, absent: Array, absent_sds: Array) -> Levels:
    """From each class's ratings without noise, and the SD of each one's noise."""
    ratings = np.concatenate([present, absent]).astype(float)
    sds = np.concatenate([present_sds, absent_sds]).astype(float)
    lowest = ratings.min() - _REACH * sds.max()
    span = ratings.max() + _REACH * sds.max() - lowest
    step = max(sds.min() / _LEVELS_PER_SD, span / _MOST_LEVELS)
    count = int(span / step) + 3
    centres = np.split((ratings - lowest) / step, [len(present)])
    widths = np.split(sds / step, [len(present)])
    return Levels(NoisyLevels(centres[0], widths[0], count), NoisyLevels(centres[1], widths[1], count))
