"""Sums, over all pairs of images, of the product of two scores that each depend on a ranking.

A pair scores the product of its images' weights if the present image is ranked higher, and half of that for a tie.
"""

import numba
import numpy as np

from readerlab.core.types import Array


@numba.njit(cache=True)
def both_right(present: Array, present_weights: Array, absent: Array, absent_weights: Array) -> float:
    """For two rankings, in O(n log n).

    `present` and `absent` hold whole-number ranks, a row for each ranking, with the images in the order of the
    first. A Fenwick tree over the second ranking is filled in that order.
    """
    tree = np.zeros(max(present[1].max(), absent[1].max()) + 2)
    tied = np.zeros(len(tree))
    entered = np.zeros(2, np.int64)
    result = 0.0
    for image in range(len(present_weights)):
        # Half of an absent image's weight enters at a tie, and the rest once it is beaten.
        for half in range(2):
            while entered[half] < len(absent_weights) and absent[0, entered[half]] + half <= present[0, image]:
                rank, weight = absent[1, entered[half]], absent_weights[entered[half]] / 2
                tied[rank] += weight
                node = rank + 1
                while node < len(tree):
                    tree[node] += weight
                    node += node & -node
                entered[half] += 1
        node = present[1, image]
        beaten = tied[node] / 2
        while node > 0:
            beaten += tree[node]
            node -= node & -node
        result += present_weights[image] * beaten
    return result


@numba.njit(cache=True, fastmath=True)
def summed_scores(present: Array, present_weights: Array, absent: Array, absent_weights: Array) -> Array:
    """(present, absent): each pair's score, summed over rankings. Every argument has a row for each ranking."""
    scores = np.zeros((present.shape[1], absent.shape[1]))
    for image in range(present.shape[1]):
        for ranking in range(len(present)):
            rank, weight = present[ranking, image], present_weights[ranking, image] / 2
            for other in range(absent.shape[1]):
                halves = np.int32(rank > absent[ranking, other]) + np.int32(rank >= absent[ranking, other])
                scores[image, other] += np.int32(halves) * weight * absent_weights[ranking, other]
    return scores
