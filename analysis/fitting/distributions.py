"""The distribution of each image's rating where it is not normal, and the chance that one rating beats the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from readerlab.core.types import Array

MOST_PROBIT = 6.0
"""A chance within Φ(-6) of 0 or of 1 counts as that far from it."""
_POINTS_PER_PASS = 16
_PASSES = 4
_STEP_WIDTH = 1e-6
"""A rating that is often exactly at its least value is spread over this much, so that ties are shared evenly."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)


def probit(chances: Array) -> Array:
    """Φ⁻¹, kept finite."""
    return ndtri(np.clip(chances, ndtr(-MOST_PROBIT), ndtr(MOST_PROBIT)))


@dataclass(frozen=True)
class Distributions:
    """A distribution function F for each image. Both arrays are (image, point)."""

    ratings: Array
    """In rising order."""
    probits: Array
    """Φ⁻¹(F), which is nearly a straight line between points."""

    @classmethod
    def tabulate(cls, chance_below: Callable[[Array], Array], low: Array, high: Array) -> Distributions:
        """From a function of (image, point) ratings, and the least and the most that each image's rating can be.

        Most of a distribution can lie in a small part of that range, so each pass adds points where F rises.
        """
        ratings = np.linspace(low, high, _POINTS_PER_PASS, axis=1)
        probits = probit(chance_below(ratings))
        for shift in np.arange(1, _PASSES) / _PASSES:
            fractions = (np.arange(_POINTS_PER_PASS) + shift) / _POINTS_PER_PASS
            wanted = probits[:, :1] + fractions * (probits[:, -1:] - probits[:, :1])
            added = _interpolate_rows(wanted, probits, ratings)
            # F only rises, so the two arrays can be sorted apart.
            ratings = np.sort(np.hstack([ratings, added]))
            probits = np.sort(np.hstack([probits, probit(chance_below(added))]))
        return cls(np.column_stack([low - _STEP_WIDTH, ratings]), np.insert(probits, 0, -MOST_PROBIT, axis=1))

    def take(self, images: slice) -> Distributions:
        """Those of some images."""
        return Distributions(self.ratings[images], self.probits[images])

    def chance_below(self, ratings: Array) -> Array:
        """F, at ratings whose first axis is the image's."""
        return ndtr(_interpolate_rows(ratings, self.ratings, self.probits))

    def minus(self, other: Distributions) -> Distributions:
        """Of this rating less an independent one: F(x) = ∫ F_this(x + y) dF_other(y)."""
        middles = (other.ratings[:, 1:] + other.ratings[:, :-1]) / 2
        masses = np.diff(ndtr(other.probits))

        def chance_below(differences: Array) -> Array:
            return np.einsum("ipm,im->ip", self.chance_below(differences[..., None] + middles[:, None]), masses)

        low = self.ratings[:, 0] - other.ratings[:, -1]
        high = self.ratings[:, -1] - other.ratings[:, 0]
        return Distributions.tabulate(chance_below, low, high)


def chance_of_winning(first: Distributions, rivals: Sequence[Distributions]) -> Array:
    """The chance that the first of some independent ratings is the largest: ∫ Π F_rival dF_first."""
    edges = np.sort(np.hstack([each.ratings for each in (first, *rivals)]))
    # Every F is taken as straight between edges. Gauss's rule is then exact for up to ten alternatives.
    all_below = np.ones(1)
    for rival in rivals:
        below = rival.chance_below(edges)
        all_below = all_below * (below[:, :-1, None] + np.diff(below)[..., None] * (_NODES + 1) / 2)
    return np.sum(np.diff(first.chance_below(edges)) * (all_below @ _WEIGHTS / 2), axis=1)


def _interpolate_rows(wanted: Array, known: Array, values: Array) -> Array:
    return np.array([np.interp(*row) for row in zip(wanted, known, values, strict=True)])
