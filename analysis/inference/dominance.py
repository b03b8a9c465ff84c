"""A sum over all pairs of images that depends on two readers' rankings at once, in O(n log n)."""

import numba
import numpy as np

from readerlab.core.types import Array


@numba.njit(cache=True)
def both_right(present: Array, present_weights: Array, absent: Array, absent_weights: Array) -> float:
    """Σ of both images' weights times step(first ranking) × step(second), with ½ for each tie.

    `present` and `absent` hold whole-number ranks, a row for each ranking. A Fenwick tree over the second
    ranking is filled in the order of the first.
    """
    tree = np.zeros(max(present[1].max(), absent[1].max()) + 2)
    waiting = np.argsort(absent[0])
    entered = np.zeros(2, np.int64)
    result = 0.0
    for image in np.argsort(present[0]):
        # Half of an absent image's weight enters at a tie, and the rest once it is beaten.
        for half in range(2):
            while entered[half] < len(waiting) and absent[0, waiting[entered[half]]] + half <= present[0, image]:
                node = absent[1, waiting[entered[half]]] + 1
                while node < len(tree):
                    tree[node] += absent_weights[waiting[entered[half]]] / 2
                    node += node & -node
                entered[half] += 1
        for half in range(2):
            node = present[1, image] + half
            while node > 0:
                result += present_weights[image] * tree[node] / 2
                node -= node & -node
    return result
