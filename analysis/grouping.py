"""Grouping and joining arrays of whole numbers. On a study's sizes, pandas takes several times as long."""

import numpy as np

from readerlab.core.types import Array


def sum_by_key(keys: Array, values: Array) -> tuple[Array, Array, Array]:
    """The distinct keys in order, how often each occurs, and the sum of its values."""
    if keys.max() < 8 * len(keys):
        # Dense keys can be counted without sorting them.
        counts = np.bincount(keys)
        distinct = np.flatnonzero(counts)
        return distinct, counts[distinct], np.bincount(keys, values)[distinct]
    distinct, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return distinct, counts, np.bincount(places, values)


def rows_by_number(numbers: Array, count: int) -> list[Array]:
    """The rows that hold each whole number below `count`."""
    # NumPy sorts small integer types by radix, which is several times faster.
    order = np.argsort(numbers.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(numbers, minlength=count))[:-1])


def matching_rows(first: Array, second: Array) -> tuple[Array, Array]:
    """Every pair of places at which two lists hold the same number."""
    order = np.argsort(second, kind="stable")
    start = np.searchsorted(second[order], first, "left")
    stop = np.searchsorted(second[order], first, "right")
    matches = stop - start
    in_first = np.repeat(np.arange(len(first)), matches)
    in_sorted_second = np.arange(len(in_first)) + np.repeat(stop - np.cumsum(matches), matches)
    return in_first, order[in_sorted_second]
