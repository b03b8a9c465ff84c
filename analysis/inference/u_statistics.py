"""iMRMC's unbiased variances (Gallas and others), for any measure and any design.

The covariance of two pooled means is their product, less the mean product of scores that share no reader and no
case. Sums over "share nothing" come by inclusion and exclusion from sums over "share at least these".
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.analysis.measures.kernel import Kernel, Term
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values

Axes = tuple[str, ...]
"""What two scores can share: some of "present" (the image with the signal), "absent" and "reader"."""

_CLASSES = ("present", "absent")
_ROUNDING = 1e-14
_WIDEST_KEPT = 1.5
"""iMRMC's standard error is kept while it is at most this many times the centred one."""


class PooledScores:
    """Readers' kernels, with every scored pair of images weighing the same."""

    def __init__(self, kernels: Sequence[Kernel], fixed_readers: bool = False) -> None:
        self.kernels = kernels
        self.fixed_readers = fixed_readers
        self.readers = {_reader_of(kernel) for kernel in kernels}
        self.paired = kernels[0].readings.paired
        present = np.concatenate([kernel.readings.present.units for kernel in kernels])
        absent = np.concatenate([kernel.readings.absent.units for kernel in kernels])
        self.case_axes: Axes = ("present",) if self.paired and np.array_equal(present, absent) else _CLASSES
        units_are_named = kernels[0].readings.present.cases is not None
        if self.case_axes == _CLASSES and units_are_named and np.isin(present, absent).any():
            raise InputError(
                "The ustat method can't take one name for a signal-present and a signal-absent case. "
                "If they are different images, name them apart. If they are one patient's, use the jackknife."
            )
        self.count = min(len(np.unique(present)), len(np.unique(absent)))
        self._rows = {label: _rows_of(kernels, label) for label in _CLASSES}
        self.sum = self._rows["present"]["sum"].sum()
        self.weight = self._rows["present"]["weight"].sum()
        self.mean = float(self.sum / self.weight)

    def scaled(self, factor: float) -> PooledScores:
        """With every score multiplied by a factor."""
        if factor == 1:
            return self
        kernels = []
        for kernel in self.kernels:
            terms = [replace(term, present=factor * term.present) for term in kernel.terms]
            kernels.append(Kernel(kernel.readings, terms))
        return PooledScores(kernels, self.fixed_readers)

    def centred(self) -> PooledScores:
        """With the pooled mean taken from every score."""
        less_mean = Term("either", -self.mean)
        kernels = [Kernel(kernel.readings, [*kernel.terms, less_mean]) for kernel in self.kernels]
        return PooledScores(kernels, self.fixed_readers)

    @cached_property
    def has_uneven_repeats(self) -> bool:
        """Whether a reader read some images or patients more often than others, which iMRMC doesn't allow."""
        for kernel in self.kernels:
            for images in (kernel.readings.present, kernel.readings.absent):
                _, counts = np.unique(images.units, return_counts=True)
                if counts.min() < counts.max():
                    return True
        return False

    @cached_property
    def moments(self) -> _Moments:
        """The pooled mean's variance, and its parts."""
        return _moments(self, self)

    def products(self, other: PooledScores, shared: Axes) -> Array:
        """The sum of products of two scores that share at least these axes, and the number of such products."""
        if not shared:
            return np.array([self.sum * other.sum, self.weight * other.weight])
        if not self.paired and set(_CLASSES) <= set(shared):
            return self._products_on_same_images(other, same_reader="reader" in shared)
        label = "absent" if "absent" in shared else "present"
        first, second = self._rows[label], other._rows[label]
        if "reader" in shared:
            numbers, _ = pd.factorize(np.array([_reader_of(kernel) for kernel in [*self.kernels, *other.kernels]]))
            first = first | {"reader": numbers[first["kernel"]]}
            second = second | {"reader": numbers[len(self.kernels) + second["kernel"]]}
        return _products_within_groups(first, second, shared)

    def _products_on_same_images(self, other: PooledScores, same_reader: bool) -> Array:
        from readerlab.analysis.inference.same_images import products_on_same_images  # numba is slow to import.

        if not same_reader:
            return products_on_same_images(self.kernels, other.kernels)
        totals = np.zeros(2)
        for first, second in itertools.product(self.kernels, other.kernels):
            if _reader_of(first) == _reader_of(second):
                totals += products_on_same_images([first], [second])
        return totals


def _reader_of(kernel: Kernel) -> str:
    return f"{kernel.readings.kind} {kernel.readings.reader}"


def _rows_of(kernels: Sequence[Kernel], label: str) -> Values:
    """Each reading of one class's images: its kernel and units, and the sum and the number of its scores."""
    parts = []
    for number, kernel in enumerate(kernels):
        readings = kernel.readings
        rows = {"present": readings.present.units, "absent": readings.absent.units}
        margins = kernel.margins.present if label == "present" else kernel.margins.absent
        partners = 1.0
        if not readings.paired:
            other_class = "absent" if label == "present" else "present"
            partners = float(len(rows.pop(other_class)))
        rows["kernel"] = np.full(len(margins), number)
        parts.append(rows | {"sum": margins * partners, "weight": np.full(len(margins), partners)})
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def _products_within_groups(first: Values, second: Values, axes: Axes) -> Array:
    """As `PooledScores.products`, from rows. On small studies, pandas' groupby takes several times as long."""
    split = len(first["sum"])
    groups = np.zeros(split + len(second["sum"]), np.int64)
    for axis in axes:
        numbers = np.concatenate([first[axis], second[axis]])
        groups = groups * (numbers.max() + 1) + numbers
        if groups.max() > 8 * len(groups):  # Dense numbers can be counted as they are.
            groups, _ = pd.factorize(groups)
    count = groups.max() + 1
    products = []
    for column in ("sum", "weight"):
        first_totals = np.bincount(groups[:split], first[column], count)
        second_totals = np.bincount(groups[split:], second[column], count)
        products.append(first_totals @ second_totals)
    return np.array(products)


@dataclass(frozen=True)
class _Moments:
    covariance: float
    components: dict[str, float]
    """The biased variance component of each axis alone, which iMRMC's degrees of freedom use."""
    df: dict[str, int]


def _moments(a: PooledScores, b: PooledScores) -> _Moments:
    axes = max(a.case_axes, b.case_axes, key=len)
    if len(a.kernels) > 1 and len(b.kernels) > 1 and not a.fixed_readers:
        axes = (*axes, "reader")
    products = {}
    for size in range(len(axes) + 1):
        for shared in itertools.combinations(axes, size):
            products[shared] = a.products(b, shared)
    unrelated_sum, unrelated_count = np.sum([(-1) ** len(shared) * sums for shared, sums in products.items()], axis=0)
    covariance = a.mean * b.mean - unrelated_sum / unrelated_count if unrelated_count else np.nan
    components, df = {}, {}
    for axis in axes:
        related_sum, related_count = products[(axis,)]
        if related_count:
            components[axis] = related_sum / related_count - a.mean * b.mean
            df[axis] = round(a.weight * b.weight / related_count - 1)
    return _Moments(covariance, components, df)


def _unbiased_contrast(a: PooledScores, b: PooledScores | None) -> Estimate:
    value, count = a.mean, a.count
    separate = [a.moments]
    signed = [(1, a.moments)]
    if b is not None:
        value -= b.mean
        count = min(count, b.count)
        separate.append(b.moments)
        signed += [(1, b.moments), (-2, _moments(a, b))]
    variance = sum(sign * moments.covariance for sign, moments in signed)
    if abs(variance) <= _ROUNDING * a.mean**2:
        variance = 0.0

    # iMRMC's degrees of freedom, which are never below those of the scarcest axis.
    axis_df: dict[str, int] = {}
    for moments in separate:
        for axis, df in moments.df.items():
            axis_df[axis] = max(1, min(df, axis_df.get(axis, df)))
    uncertainty = 0.0
    for axis, df in axis_df.items():
        component = sum(sign * moments.components.get(axis, 0) for sign, moments in signed)
        uncertainty += component**2 / df**3
    satterthwaite = variance**2 / uncertainty if uncertainty > 1e-60 else 0.0
    return Estimate(value, variance, max(min(axis_df.values()), satterthwaite), count, case_part=variance)


def partly_overlap(a: Set[str], b: Set[str]) -> bool:
    """Whether two groups of several readers share some of them but not all."""
    return len(a) > 1 and len(b) > 1 and a != b and not a.isdisjoint(b)


def contrast(a: PooledScores, b: PooledScores | None = None) -> Estimate:
    """The pooled mean of `a`, less that of `b` if given. Its variance can be negative.

    Where readers partly overlap, iMRMC's products weigh readers unequally, so the scores' mean doesn't cancel and
    adds noise as large as the variance itself. Centring the scores removes that noise. iMRMC's own figure is kept
    only where it errs a little on the safe side, so that published analyses can be reproduced. Uneven repeats
    do the same harm, and there the scores are always centred.
    """
    if a.has_uneven_repeats or (b is not None and b.has_uneven_repeats):
        centred = _unbiased_contrast(a.centred(), b.centred() if b else None)
        return replace(centred, value=a.mean - (b.mean if b else 0), method="ustat-centred")
    estimate = _unbiased_contrast(a, b)
    if b is None or not partly_overlap(a.readers, b.readers):
        return estimate
    centred = _unbiased_contrast(a.centred(), b.centred())
    if centred.se <= estimate.se <= _WIDEST_KEPT * centred.se:
        return estimate
    return replace(centred, value=estimate.value, method="ustat-centred")
