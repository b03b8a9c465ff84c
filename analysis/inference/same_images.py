"""The sum of products of two readers' scores on the same pair of images, which U-statistics need of every two readers.

For few readers it is quickest to sort, for each two of them. For many, it is quicker to add up all the readers' scores
of each pair of images, and to multiply the sums.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from readerlab.analysis.grouping import matching_rows
from readerlab.analysis.inference.dominance import both_right, summed_scores
from readerlab.analysis.measures.kernel import Kernel
from readerlab.core.types import Array

_PAIRS_AT_A_TIME = 2**17
_PAIRS_PER_SORTED_IMAGE = 150
"""About this many pairs can be scored in the time that one image takes in `both_right`."""

PairScores = Callable[[Array], Array]
"""From some places among the present images to the summed scores of their pairs, as (present, absent)."""


def products_on_same_images(first: Sequence[Kernel], second: Sequence[Kernel]) -> Array:
    """Over each kernel of one list with each of the other: the sum of products, and the number of products."""
    first_groups = _grouped_by_images(first)
    second_groups = first_groups if second is first else _grouped_by_images(second)
    return np.sum([_products(a, b) for a, b in itertools.product(first_groups, second_groups)], axis=0)


def _grouped_by_images(kernels: Sequence[Kernel]) -> list[list[Kernel]]:
    """The kernels that have the same images in the same order, which in a crossed study is all of them."""
    groups: dict[tuple[bytes, bytes], list[Kernel]] = {}
    for kernel in kernels:
        readings = kernel.readings
        groups.setdefault((readings.present.units.tobytes(), readings.absent.units.tobytes()), []).append(kernel)
    return list(groups.values())


def _products(a: list[Kernel], b: list[Kernel]) -> Array:
    present_in_a, present_in_b = matching_rows(a[0].readings.present.units, b[0].readings.present.units)
    absent_in_a, absent_in_b = matching_rows(a[0].readings.absent.units, b[0].readings.absent.units)
    present, absent = len(present_in_a), len(absent_in_a)
    if not present * absent:
        return np.zeros(2)
    count = present * absent * len(a) * len(b)
    if any(kernel.readings.present.noise_sd is not None for kernel in [*a, *b]):
        # Scores that are averaged over noise aren't steps, so ranks can't give them.
        scores_of_a = partial(_noisy_scores, a, present_in_a, absent_in_a)
        scores_of_b = partial(_noisy_scores, b, present_in_b, absent_in_b)
        return np.array([_pair_by_pair(scores_of_a, scores_of_b, present, absent), count])

    first = _RankedTerms.of(a, present_in_a, absent_in_a)
    is_square = a is b and np.array_equal(present_in_a, present_in_b) and np.array_equal(absent_in_a, absent_in_b)
    second = first if is_square else _RankedTerms.of(b, present_in_b, absent_in_b)
    work_by_pairs = present * absent * (first.terms + second.terms)
    work_by_sorting = _PAIRS_PER_SORTED_IMAGE * (present + absent) * first.terms * second.terms
    if work_by_pairs < work_by_sorting:
        return np.array([_pair_by_pair(first.scores, None if is_square else second.scores, present, absent), count])
    return np.array([_by_sorting(first, second), count])


class _RankedTerms(NamedTuple):
    """(term, image): terms' weights, with ranks under which each counts wherever the present image is higher."""

    present_ranks: Array
    present_weights: Array
    absent_ranks: Array
    absent_weights: Array

    @classmethod
    def of(cls, kernels: Sequence[Kernel], present_rows: Array, absent_rows: Array) -> _RankedTerms:
        terms = []
        for kernel in kernels:
            present, absent, levels = kernel.readings.ranks
            ranks_for = {
                "right": (present, absent),
                "wrong": (levels - present, levels - absent),
                "either": (np.ones_like(present), np.zeros_like(absent)),
            }
            for term in kernel.terms:
                present_ranks, absent_ranks = ranks_for[term.outcome]
                terms.append(
                    (
                        present_ranks[present_rows].astype(np.int32),
                        np.broadcast_to(term.present, len(present))[present_rows].astype(float),
                        absent_ranks[absent_rows].astype(np.int32),
                        np.broadcast_to(term.absent, len(absent))[absent_rows].astype(float),
                    )
                )
        return cls(*(np.stack(rows) for rows in zip(*terms, strict=True)))

    @property
    def terms(self) -> int:
        return len(self.present_ranks)

    def scores(self, places: Array) -> Array:
        ranks, weights = self.present_ranks.take(places, axis=1), self.present_weights.take(places, axis=1)
        return summed_scores(ranks, weights, self.absent_ranks, self.absent_weights)


def _by_sorting(first: _RankedTerms, second: _RankedTerms) -> float:
    total = 0.0
    for term in range(first.terms):
        present, absent = np.argsort(first.present_ranks[term]), np.argsort(first.absent_ranks[term])
        # In a square, each product of two different terms occurs twice.
        for other in range(term if second is first else 0, second.terms):
            times = 2 if second is first and other > term else 1
            total += times * both_right(
                np.stack([first.present_ranks[term][present], second.present_ranks[other][present]]),
                (first.present_weights[term] * second.present_weights[other])[present],
                np.stack([first.absent_ranks[term][absent], second.absent_ranks[other][absent]]),
                (first.absent_weights[term] * second.absent_weights[other])[absent],
            )
    return total


def _pair_by_pair(first: PairScores, second: PairScores | None, present: int, absent: int) -> float:
    """Without `second`, the first scores are squared."""
    total = 0.0
    for places in np.array_split(np.arange(present), 1 + present * absent // _PAIRS_AT_A_TIME):
        scores = first(places)
        total += np.einsum("ij,ij", scores, second(places) if second else scores)
    return total


def _noisy_scores(kernels: Sequence[Kernel], present_rows: Array, absent_rows: Array, places: Array) -> Array:
    """As `_RankedTerms.scores`, averaged over any internal noise."""
    present_rows = present_rows[places]
    scores = np.zeros((len(present_rows), len(absent_rows)))
    for kernel in kernels:
        readings = kernel.readings
        present, absent = readings.present.only(present_rows), readings.absent.only(absent_rows)
        leads = np.subtract.outer(np.asarray(present.rating), np.asarray(absent.rating))
        if present.noise_sd is None or absent.noise_sd is None:
            right = np.heaviside(leads, 0.5)
        else:
            right = ndtr(leads / np.hypot.outer(present.noise_sd, absent.noise_sd))
        shares: dict[str, Array | float] = {"right": right, "wrong": 1 - right, "either": 1.0}
        for term in kernel.terms:
            present_weights = np.broadcast_to(term.present, len(readings.present))[present_rows]
            absent_weights = np.broadcast_to(term.absent, len(readings.absent))[absent_rows]
            scores += shares[term.outcome] * np.outer(present_weights, absent_weights)
    return scores
