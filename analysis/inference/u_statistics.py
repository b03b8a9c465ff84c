"""iMRMC's unbiased variances (Gallas and others), for any measure and any design.

The covariance of two pooled means is their product, less the mean product of scores that share no reader and no
case. Sums over "share nothing" come by inclusion and exclusion from sums over "share at least these".
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.analysis.measures.kernel import Kernel, Term
from readerlab.core.errors import InputError
from readerlab.core.types import Array

Axes = tuple[str, ...]
_BOTH = ("present", "absent")


def _subsets(axes: Axes) -> Iterator[Axes]:
    return (subset for size in range(len(axes) + 1) for subset in itertools.combinations(axes, size))


class Pooled:
    """Readers' kernels, with every scored pair of images weighing the same."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels = kernels
        self.paired = kernels[0].readings.correct is not None
        present, absent = (np.concatenate([getattr(k.readings, side).units for k in kernels]) for side in _BOTH)
        self.case_axes: Axes = ("present",) if self.paired and np.array_equal(present, absent) else _BOTH
        if self.case_axes == _BOTH and np.isin(present, absent).any():
            raise InputError(
                "The ustat method can't take one name for a signal-present and a signal-absent case. "
                "If they are different images, name them apart. If they are one patient's, use the jackknife."
            )
        self.count = min(len(np.unique(present)), len(np.unique(absent)))
        self._sides = {side: self._rows(side) for side in _BOTH}
        self.sum, self.weight = self._sides["present"][["sum", "weight"]].sum()
        self.mean = float(self.sum / self.weight)

    def _rows(self, side: str) -> pd.DataFrame:
        """Each reading of one side's images, with the sum and the number of its scores."""
        frames = []
        for kernel in self.kernels:
            own, at = kernel.readings, _BOTH.index(side)
            partners = 1.0 if self.paired else float(len((own.absent, own.present)[at]))
            units = {name: getattr(own, name).units for name in (_BOTH if self.paired else [side])}
            reader = f"{own.kind} {own.reader}"
            frames.append(
                pd.DataFrame({"reader": reader, **units, "sum": kernel.margins[at] * partners, "weight": partners})
            )
        return pd.concat(frames)

    def products(self, other: Pooled, shared: Axes) -> Array:
        """The sum of products of two scores that share at least these axes, and the number of such products."""
        if not shared:
            return np.array([self.sum * other.sum, self.weight * other.weight])
        if not self.paired and set(_BOTH) <= set(shared):
            pairs = itertools.product(self.kernels, other.kernels)
            same = [(a, b) for a, b in pairs if "reader" not in shared or _same_reader(a, b)]
            return sum((_same_images(a, b) for a, b in same), np.zeros(2))
        side = "absent" if "absent" in shared else "present"
        mine, theirs = (pool._sides[side].groupby(list(shared))[["sum", "weight"]].sum() for pool in (self, other))
        return (mine * theirs).sum().to_numpy()


def _same_reader(a: Kernel, b: Kernel) -> bool:
    return (a.readings.kind, a.readings.reader) == (b.readings.kind, b.readings.reader)


def _matched(first: Array, second: Array) -> tuple[Array, Array]:
    """Every pair of places at which two lists hold the same unit."""
    order = np.argsort(second, kind="stable")
    start, stop = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    mine = np.repeat(np.arange(len(first)), stop - start)
    return mine, order[np.arange(len(mine)) + np.repeat(stop - np.cumsum(stop - start), stop - start)]


def _same_images(a: Kernel, b: Kernel) -> Array:
    from readerlab.analysis.inference.dominance import both_right

    present, absent = (_matched(getattr(a.readings, side).units, getattr(b.readings, side).units) for side in _BOTH)
    count = len(present[0]) * len(absent[0])
    if not count:
        return np.zeros(2)

    def parts(kernel: Kernel, at: int) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Each term as weights and ranks under which it counts when ranked rightly."""
        own = kernel.readings
        for term in kernel.terms:
            ranks = _ranks_for(term, *own.ranks)
            weights = np.broadcast_to(term.present, len(own.present)), np.broadcast_to(term.absent, len(own.absent))
            yield ranks[0][present[at]], weights[0][present[at]], ranks[1][absent[at]], weights[1][absent[at]]

    result = sum(
        both_right(np.stack([one[0], two[0]]), one[1] * two[1], np.stack([one[2], two[2]]), one[3] * two[3])
        for one, two in itertools.product(parts(a, 0), parts(b, 1))
    )
    return np.array([result, count])


def _ranks_for(term: Term, present: Array, absent: Array, levels: int) -> tuple[Array, Array]:
    if term.outcome == "either":
        return np.ones_like(present), np.zeros_like(absent)
    return (present, absent) if term.outcome == "right" else (levels - present, levels - absent)


@dataclass(frozen=True)
class _Moments:
    covariance: float
    components: dict[str, float]
    """The biased variance component of each axis alone, which iMRMC's degrees of freedom use."""
    df: dict[str, int]


def _moments(a: Pooled, b: Pooled) -> _Moments:
    axes = max(a.case_axes, b.case_axes, key=len) + ("reader",) * (min(len(a.kernels), len(b.kernels)) > 1)
    sums = {shared: a.products(b, shared) for shared in _subsets(axes)}
    unrelated = np.sum([(-1) ** len(shared) * both for shared, both in sums.items()], axis=0)
    product, linked = a.mean * b.mean, {axis: sums[(axis,)] for axis in axes if sums[(axis,)][1]}
    return _Moments(
        product - unrelated[0] / unrelated[1] if unrelated[1] else np.nan,
        {axis: both[0] / both[1] - product for axis, both in linked.items()},
        {axis: round(sums[()][1] / both[1] - 1) for axis, both in linked.items()},
    )


def contrast(a: Pooled, b: Pooled | None = None) -> Estimate:
    """The pooled mean of `a`, less that of `b` if given. Its variance can be negative."""
    parts = [(1, _moments(a, a))] + ([(1, _moments(b, b)), (-2, _moments(a, b))] if b else [])
    variance = sum(sign * part.covariance for sign, part in parts)
    variance *= abs(variance) > 1e-14 * a.mean**2
    axes = {axis for _, part in parts for axis in part.df}
    own_df = {axis: max(1, min(part.df[axis] for _, part in parts[:2] if axis in part.df)) for axis in axes}
    spread = sum(
        sum(sign * part.components.get(axis, 0) for sign, part in parts) ** 2 / own_df[axis] ** 3 for axis in axes
    )
    df = max(variance**2 / spread if spread > 1e-60 else 0, min(own_df.values()))
    return Estimate(a.mean - (b.mean if b else 0), variance, df, min(a.count, b.count if b else a.count), 0.0, variance)
