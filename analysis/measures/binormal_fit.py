"""Dorfman and Alf's maximum-likelihood fit of the binormal ROC curve, TPF = Φ(a + b Φ⁻¹(FPF)).

Many tables of counts are fitted at once, since the jackknife needs a fit without an image of each class and category.
Arrays are (table, category), with the categories from the highest rating down.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from readerlab.core.types import Array

_FLAT = 1e-9
"""A slope b that stands for 0. Its reciprocal stands for infinity."""
_MOST_STEPS = 200
_MOST_HALVINGS = 30
_TOLERANCE = 1e-13
"""The gain in log likelihood at which a fit is finished."""
_LEAST_CHANCE = 1e-200


class BinormalFits(NamedTuple):
    """The parameters of each table's curve, and whether it is a limit that no finite parameters reach."""

    a: Array
    b: Array
    degenerate: Array


def fit_binormal(absent: Array, present: Array) -> BinormalFits:
    """Fit each table. Its categories must all be in use."""
    a, b = _limits(absent, present)
    degenerate = ~np.isnan(a)
    if not degenerate.all():
        a[~degenerate], b[~degenerate] = _maximise(absent[~degenerate], present[~degenerate])
    return BinormalFits(a, b, degenerate)


def _limits(absent: Array, present: Array) -> tuple[Array, Array]:
    """The a and b of each table that a level or an upright line fits exactly. Otherwise NaN."""
    height, is_level = _level_line(absent, present)
    width, is_upright = _level_line(present[:, ::-1], absent[:, ::-1])
    # Where both lines fit, the points are at most one inside the square and the rest on its edges.
    either = is_level & is_upright
    a = np.select(
        [either, is_level, is_upright], [_through(height, width), ndtri(height), ndtri(width) / _FLAT], np.nan
    )
    b = np.select([either, is_level, is_upright], [1.0, _FLAT, 1 / _FLAT], np.nan)
    return a, b


def _level_line(absent: Array, present: Array) -> tuple[Array, Array]:
    """The TPF of a level line, which fits exactly if no present image lies strictly within the absent ones' ratings."""
    has_absent = absent > 0
    reached = np.logical_or.accumulate(has_absent, axis=1)
    not_passed = np.logical_or.accumulate(has_absent[:, ::-1], axis=1)[:, ::-1]
    # Whether a higher category has absent images, and whether a lower one has.
    after_first = np.pad(reached[:, :-1], ((0, 0), (1, 0)))
    before_last = np.pad(not_passed[:, 1:], ((0, 0), (0, 1)))
    above = np.where(before_last, 1.0, 0.5) * ~after_first
    is_level = ~((present > 0) & after_first & before_last).any(axis=1)
    return (present * above).sum(axis=1) / present.sum(axis=1), is_level


def _through(sensitivity: Array, specificity: Array) -> Array:
    """The a of the curve with b = 1 through a point. A point on the top or the left edge gives the perfect curve."""
    ends = np.array([ndtri(sensitivity), ndtri(specificity)])
    return np.where(ends.max(axis=0) == np.inf, np.inf, np.nan_to_num(ends, posinf=0, neginf=-np.inf).sum(axis=0))


def _maximise(absent: Array, present: Array) -> tuple[Array, Array]:
    """Fisher's scoring, on the parameters a, log b and each threshold's Φ⁻¹(FPF)."""
    counts = np.stack([absent, present], axis=1)
    parameters = _start(counts)
    chances = _chances(parameters)
    for _ in range(_MOST_STEPS):
        slopes = _slopes(parameters)
        gradient = (counts / chances).reshape(len(counts), 1, -1) @ slopes
        weights = (counts.sum(axis=2, keepdims=True) / chances).reshape(len(counts), -1, 1)
        information = slopes.transpose(0, 2, 1) @ (weights * slopes) + _TOLERANCE * np.eye(parameters.shape[1])
        step = np.linalg.solve(information, gradient.transpose(0, 2, 1))[..., 0]
        if np.max(np.sum(step * gradient[:, 0], axis=1)) < _TOLERANCE:
            break
        parameters, chances = _uphill(counts, parameters, chances, step)
    return parameters[:, 0], np.exp(parameters[:, 1])


def _start(counts: Array) -> Array:
    """A straight line through the operating points on normal-deviate axes, with the points kept off the edges."""
    reached = np.cumsum(counts + 1 / counts.shape[2], axis=2)
    false, true = ndtri(reached[..., :-1] / reached[..., -1:]).transpose(1, 0, 2)
    b = true.std(axis=1, keepdims=True) / false.std(axis=1, keepdims=True)
    a = np.mean(true - b * false, axis=1, keepdims=True)
    return np.hstack([a, np.log(b), (false + (true - a) / b) / 2])


def _deviates(parameters: Array) -> Array:
    """(table, class, threshold): Φ⁻¹ of the FPF, and of the TPF."""
    a, b, thresholds = parameters[:, :1], np.exp(parameters[:, 1:2]), parameters[:, 2:]
    return np.stack([thresholds, a + b * thresholds], axis=1)


def _chances(parameters: Array) -> Array:
    """(table, class, category). Each is taken from the nearer tail, where Φ keeps its digits."""
    deviates = _deviates(parameters)
    ends = np.full((*deviates.shape[:2], 1), np.inf)
    edges = np.concatenate([-ends, deviates, ends], axis=2)
    chances = np.where(edges[..., :-1] > 0, -np.diff(ndtr(-edges)), np.diff(ndtr(edges)))
    return np.maximum(chances, _LEAST_CHANCE)


def _slopes(parameters: Array) -> Array:
    """(table, class and category, parameter): the derivatives of the chances."""
    tables, size = parameters.shape
    b, thresholds = np.exp(parameters[:, 1:2]), parameters[:, 2:]
    false, true = np.exp(-(_deviates(parameters) ** 2) / 2).transpose(1, 0, 2) / np.sqrt(2 * np.pi)
    of_edges = np.zeros((tables, 2, size, size))
    inner = np.arange(1, size - 1)
    of_edges[:, 0, inner, inner + 1] = false
    of_edges[:, 1, inner, inner + 1] = true * b
    of_edges[:, 1, 1:-1, 0] = true
    of_edges[:, 1, 1:-1, 1] = true * b * thresholds
    return np.diff(of_edges, axis=2).reshape(tables, -1, size)


def _uphill(counts: Array, parameters: Array, chances: Array, step: Array) -> tuple[Array, Array]:
    """Take each table's step, halved until its thresholds stay in order and its likelihood doesn't fall."""
    before = xlogy(counts, chances).sum(axis=(1, 2))
    step = step / np.maximum(np.abs(step[:, 1:2]), 1)  # So that b can't overflow.
    for _ in range(_MOST_HALVINGS):
        moved = parameters + step
        chances = _chances(moved)
        is_worse = xlogy(counts, chances).sum(axis=(1, 2)) < before * (1 + _TOLERANCE)
        is_worse |= (np.diff(moved[:, 2:]) <= 0).any(axis=1)
        if not is_worse.any():
            break
        step[is_worse] /= 2
    return moved, chances
