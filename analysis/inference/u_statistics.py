"""iMRMC's unbiased variances (Gallas and others), for any measure and any design.

The covariance of two pooled means is their product, less the mean product of scores that share no reader and no
case. Sums over "share nothing" come by inclusion and exclusion from sums over "share at least these".
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from readerlab.analysis.grouping import matching_rows
from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.analysis.measures.kernel import Kernel, Term
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values

Axes = tuple[str, ...]
"""What two scores can share: some of "present" (the image with the signal), "absent" and "reader"."""

_CLASSES = ("present", "absent")
_ROUNDING = 1e-14
_PAIRS_AT_A_TIME = 2**20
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
            totals = np.zeros(2)
            for first, second in itertools.product(self.kernels, other.kernels):
                if "reader" not in shared or _reader_of(first) == _reader_of(second):
                    totals += _products_on_same_images(first, second)
            return totals
        label = "absent" if "absent" in shared else "present"
        return _products_within_groups(self._rows[label], other._rows[label], shared)


def _reader_of(kernel: Kernel) -> str:
    return f"{kernel.readings.kind} {kernel.readings.reader}"


def _rows_of(kernels: Sequence[Kernel], label: str) -> Values:
    """Each reading of one class's images: its reader and units, and the sum and the number of its scores."""
    parts = []
    for kernel in kernels:
        readings = kernel.readings
        rows = {"present": readings.present.units, "absent": readings.absent.units}
        margins = kernel.margins.present if label == "present" else kernel.margins.absent
        partners = 1.0
        if not readings.paired:
            other_class = "absent" if label == "present" else "present"
            partners = float(len(rows.pop(other_class)))
        rows["reader"] = np.full(len(margins), _reader_of(kernel), object)
        parts.append(rows | {"sum": margins * partners, "weight": np.full(len(margins), partners)})
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def _products_within_groups(first: Values, second: Values, axes: Axes) -> Array:
    """As `PooledScores.products`, from rows. On small studies, pandas' groupby takes several times as long."""
    split = len(first["sum"])
    groups = np.zeros(split + len(second["sum"]), np.int64)
    for axis in axes:
        codes, names = pd.factorize(np.concatenate([first[axis], second[axis]]))
        groups, _ = pd.factorize(groups * len(names) + codes)
    count = groups.max() + 1
    products = []
    for column in ("sum", "weight"):
        first_totals = np.bincount(groups[:split], first[column], count)
        second_totals = np.bincount(groups[split:], second[column], count)
        products.append(first_totals @ second_totals)
    return np.array(products)


class _RankedTerm(NamedTuple):
    """A term's weights, with ranks under which it counts wherever the present image is ranked higher."""

    present_ranks: Array
    present_weights: Array
    absent_ranks: Array
    absent_weights: Array


def _ranked_terms(kernel: Kernel, present_rows: Array, absent_rows: Array) -> list[_RankedTerm]:
    present, absent, levels = kernel.readings.ranks
    ranks_for = {
        "right": (present, absent),
        "wrong": (levels - present, levels - absent),
        "either": (np.ones_like(present), np.zeros_like(absent)),
    }
    ranked = []
    for term in kernel.terms:
        present_ranks, absent_ranks = ranks_for[term.outcome]
        present_weights = np.broadcast_to(term.present, len(present))[present_rows]
        absent_weights = np.broadcast_to(term.absent, len(absent))[absent_rows]
        ranked.append(
            _RankedTerm(present_ranks[present_rows], present_weights, absent_ranks[absent_rows], absent_weights)
        )
    return ranked


def _pair_scores(kernel: Kernel, present_rows: Array, absent_rows: Array) -> Array:
    """(present, absent): the score of each pair of these images, averaged over any internal noise."""
    present, absent = kernel.readings.present.only(present_rows), kernel.readings.absent.only(absent_rows)
    leads = np.subtract.outer(np.asarray(present.rating), np.asarray(absent.rating))
    if present.noise_sd is None or absent.noise_sd is None:
        right = np.heaviside(leads, 0.5)
    else:
        right = ndtr(leads / np.hypot.outer(present.noise_sd, absent.noise_sd))
    shares: dict[str, Array | float] = {"right": right, "wrong": 1 - right, "either": 1.0}
    scores = np.zeros(leads.shape)
    for term in kernel.terms:
        present_weights = np.broadcast_to(term.present, len(kernel.readings.present))[present_rows]
        absent_weights = np.broadcast_to(term.absent, len(kernel.readings.absent))[absent_rows]
        scores += shares[term.outcome] * np.outer(present_weights, absent_weights)
    return scores


def _products_on_same_images(a: Kernel, b: Kernel) -> Array:
    """The sum of two kernels' products over the pairs of images that both scored, and the number of those pairs."""
    from readerlab.analysis.inference.dominance import both_right  # numba is slow to import.

    present_in_a, present_in_b = matching_rows(a.readings.present.units, b.readings.present.units)
    absent_in_a, absent_in_b = matching_rows(a.readings.absent.units, b.readings.absent.units)
    pairs = len(present_in_a) * len(absent_in_a)
    if not pairs:
        return np.zeros(2)
    if a.readings.present.noise_sd is not None or b.readings.present.noise_sd is not None:
        # Scores that are averaged over noise aren't steps, so sorting can't add them up.
        products = 0.0
        for rows in np.array_split(np.arange(len(present_in_a)), 1 + pairs // _PAIRS_AT_A_TIME):
            scores_of_a = _pair_scores(a, present_in_a[rows], absent_in_a)
            products += np.vdot(scores_of_a, _pair_scores(b, present_in_b[rows], absent_in_b))
        return np.array([products, pairs])
    terms_of_a = _ranked_terms(a, present_in_a, absent_in_a)
    terms_of_b = _ranked_terms(b, present_in_b, absent_in_b)
    products = 0.0
    for first, second in itertools.product(terms_of_a, terms_of_b):
        products += both_right(
            np.stack([first.present_ranks, second.present_ranks]),
            first.present_weights * second.present_weights,
            np.stack([first.absent_ranks, second.absent_ranks]),
            first.absent_weights * second.absent_weights,
        )
    return np.array([products, pairs])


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
