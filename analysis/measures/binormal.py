"""The area under a fitted binormal ROC curve, a part of it, and the smooth curve itself."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from readerlab.analysis.measures.binormal_fit import BinormalFits, fit_binormal
from readerlab.analysis.measures.kernel import Kernel
from readerlab.analysis.measures.left_out import CurveValue, RatingCounts, curve_kernel, rating_counts
from readerlab.analysis.measures.measure import ScoringRules, on_request, rated
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.partial_roc import CurvePart, of_roc_curve, part_note, part_settings, part_width
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array

_MOST_CATEGORIES = 50
_FURTHEST_DEVIATE = 7.0
_STRIPS = 1000
"""This many put a partial area within about 1e-6 of its integral."""
_CURVE_DEVIATES = np.linspace(-4.5, 4.5, 91)
_DEGENERATE = (
    "The ratings of {readers} are degenerate: no smooth binormal curve fits them best. Each is given the limiting "
    "curve, which is a level or an upright line, and has an area of 1 if every operating point is on the top or the "
    "left edge. That can flatter a reader, so compare with auc."
)


def _categories(counts: RatingCounts) -> tuple[RatingCounts, Array]:
    """The counts in the categories that are fitted, and each rating's category.

    Neighbouring ratings that hold only one class tell nothing apart, so merging them leaves the fit as it is (Metz,
    Herman and Shen, 1998). If that still leaves too many, those that remain are evenly spaced along the curve.
    """
    used = np.flatnonzero(counts.absent + counts.present)
    absent, present = counts.absent[used], counts.present[used]
    classes = np.sign(present) - np.sign(absent)
    starts = np.flatnonzero(np.append(True, (classes[1:] != classes[:-1]) | (classes[1:] == 0)))
    if len(starts) > _MOST_CATEGORIES:
        lengths = absent / absent.sum() + present / present.sum()
        along_curve = (np.cumsum(lengths) - lengths)[starts] / 2
        _, kept = np.unique(np.floor(along_curve * _MOST_CATEGORIES), return_index=True)
        starts = starts[kept]
    category_of_rating = np.maximum(np.searchsorted(used[starts], np.arange(len(counts.absent)), "right") - 1, 0)
    return RatingCounts(np.add.reduceat(absent, starts), np.add.reduceat(present, starts)), category_of_rating


def _require_a_scale(counts: RatingCounts) -> None:
    if np.count_nonzero(counts.absent + counts.present) < 3 and (counts.absent * counts.present).any():
        raise Unavailable("a curve can't be fitted to fewer than three different ratings")


def _fitted_figure(counts: RatingCounts, figure_of: Callable[[BinormalFits], Array]) -> CurveValue:
    """A figure of the fitted curve, and of the curve fitted without an image of each class and category."""
    _require_a_scale(counts)
    merged, category_of_rating = _categories(counts)
    whole = np.array(merged)
    # A class's only image can't be left out. It has no interval anyway.
    classes, categories = np.nonzero((whole > 0) & (whole.sum(axis=1, keepdims=True) > 1.5))
    removed = np.minimum(whole[classes, categories], 1)
    tables = np.repeat(whole[None], 1 + len(classes), axis=0)
    tables[np.arange(1, len(tables)), classes, categories] -= removed

    fits = _fit_used_categories(tables)
    value, *others = figure_of(fits)
    falls = np.zeros(whole.shape)
    falls[classes, categories] = (value - np.array(others)) / removed
    remark = _DEGENERATE if fits.degenerate[0] else ""
    return CurveValue(float(value), RatingCounts(*falls[:, category_of_rating]), remark)


def _fit_used_categories(tables: Array) -> BinormalFits:
    """Fit (table, class, category) counts, of which some have an empty category."""
    used = tables.sum(axis=1) > 0
    sizes = used.sum(axis=1)
    fits = BinormalFits(np.empty(len(tables)), np.empty(len(tables)), np.empty(len(tables), bool))
    for size in np.unique(sizes):
        alike = sizes == size
        absent, present = (tables[alike, label][used[alike]].reshape(-1, size) for label in (0, 1))
        fits.a[alike], fits.b[alike], fits.degenerate[alike] = fit_binormal(absent, present)
    return fits


def _areas(fits: BinormalFits) -> Array:
    return ndtr(fits.a / np.hypot(1, fits.b))


def _areas_between(fits: BinormalFits, low: float, high: float) -> Array:
    """Between two specificities, in strips that are evenly spaced in Φ⁻¹(FPF)."""
    first, last = np.clip(ndtri([1 - high, 1 - low]), -_FURTHEST_DEVIATE, _FURTHEST_DEVIATE)
    edges = np.linspace(first, last, _STRIPS + 1)
    heights = ndtr(fits.a[:, None] + fits.b[:, None] * (edges[:-1] + edges[1:]) / 2)
    return (high - low) * np.average(heights, axis=1, weights=np.diff(ndtr(edges)))


def binormal_area(readings: Readings, rules: ScoringRules) -> Kernel:
    """Φ(a / √(1 + b²))."""
    return curve_kernel(rated(readings), partial(_fitted_figure, figure_of=_areas))


def binormal_partial_area(readings: Readings, rules: ScoringRules) -> Kernel:
    """Over the range that the rules state."""

    def area_between(counts: RatingCounts, low: float, high: float) -> CurveValue:
        return _fitted_figure(counts, partial(_areas_between, low=low, high=high))

    return CurvePart.of(rules).kernel(readings, area_between)


def binormal_curve(readings: Readings, rules: ScoringRules) -> tuple[Array, Array]:
    """Points of the fitted curve, close enough together for a smooth line whatever its slope."""
    counts = rating_counts(rated(readings))
    _require_a_scale(counts)
    merged, _ = _categories(counts)
    fit = fit_binormal(merged.absent[None], merged.present[None])
    a, b = fit.a[0], fit.b[0]
    if np.isinf(a):
        return np.array([0, float(a < 0), 1]), np.array([0, float(a > 0), 1])
    deviates = np.union1d(_CURVE_DEVIATES, (_CURVE_DEVIATES - a) / b)
    return np.r_[0, ndtr(deviates), 1], np.r_[0, ndtr(a + b * deviates), 1]


MEASURES = (
    of_roc_curve(
        name="binormal_auc",
        title="binormal ROC area",
        definition="The area under the binormal ROC curve that makes the ratings most likely.",
        source="Dorfman and Alf 1969",
        define=binormal_area,
        bounds=(0.0, 1.0),
        chance=lambda readings: 0.5,
        default=on_request,
    ),
    of_roc_curve(
        name="binormal_partial_auc",
        title="partial binormal ROC area",
        definition="The area under the fitted binormal ROC curve within a range of specificity or of sensitivity.",
        define=binormal_partial_area,
        default=on_request,
        settings=part_settings,
        ceiling=part_width,
        note=part_note,
    ),
)
