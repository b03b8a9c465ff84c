"""The share of right choices, or of the answer "yes", against signal level, as a cumulative normal with lapses."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr, ndtri

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range

FEWEST_LEVELS = 3
YES_NO = 1
"""The number of alternatives that stands for a yes/no task, which shows one image."""

_AXES = ("threshold", "width", "lapse", "guess")
_SDS_IN_WIDTH = 2 * ndtri(0.95)
_MOST_LEVELS = 40
_NEGLIGIBLE_LOG_DENSITY = -12
_NEVER_CERTAIN = 1e-9
_BELOW_CHANCE_P = 1e-4
"""Strict, since a study fits many curves and looks at each several times."""


def psychometric(
    level: Array | float, threshold: Array | float, width: Array | float, lapse: Array | float, alternatives: int = 2
) -> Array:
    """Halfway from chance to its ceiling at `threshold`, and from 5% to 95% of the way over `width`."""
    return _proportion(level, threshold, width, lapse, 1 / alternatives)


def _proportion(
    level: Array | float, threshold: Array | float, width: Array | float, lapse: Array | float, guess: Array | float
) -> Array:
    return guess + (1 - guess - lapse) * ndtr(_SDS_IN_WIDTH * (level - threshold) / width)


def _level_at(
    proportion: float, threshold: Array | float, width: Array | float, lapse: Array | float, guess: Array | float
) -> Array:
    """The inverse of `_proportion`. It is infinite where the function never gets so high, or so low."""
    return threshold + width * ndtri(np.clip((proportion - guess) / (1 - guess - lapse), 0, 1)) / _SDS_IN_WIDTH


@dataclass(frozen=True)
class Threshold:
    """The signal level at which a psychometric function reaches some proportion.

    Attributes
    ----------
    estimate : float
        The level on the fitted function. It is infinite if the function never reaches the proportion.
    sd : float
        The posterior's standard deviation, among the functions that do reach it.
    low, high : float
        The central 95% interval. An end is infinite if the function may well not reach the proportion.
    """

    estimate: float
    sd: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class PsychometricFit:
    """A fitted psychometric function.

    Attributes
    ----------
    estimates : dict of str to float
        The `threshold`, `width` and `lapse` at the posterior's peak. The threshold is the level halfway from chance to
        the ceiling, and the width is the span of levels from 5% to 95% of that way. A yes/no task has no chance level,
        so its lower limit is fitted too, as `guess`.
    sds : dict of str to float
        The posterior's standard deviation of each.
    intervals : dict of str to (float, float)
        The central 95% interval of each.
    levels, n_correct, n_trials : ndarray
        The data at each level, in rising order. More than 40 levels are pooled into 40.
    alternatives : int
        The number of images in each choice, or 1 for a yes/no task.

    Examples
    --------
    >>> fit = fit_psychometric([1, 2, 3, 4, 5], [51, 58, 75, 92, 99], 100)
    >>> fit.bracketed, round(float(fit.predict(3)), 2)
    (True, 0.75)
    """

    estimates: dict[str, float]
    sds: dict[str, float]
    intervals: dict[str, Range]
    levels: Array
    n_correct: Array
    n_trials: Array
    alternatives: int
    _bounds: list[Range] = field(default_factory=list)

    @property
    def yes_no(self) -> bool:
        """Whether the answers were yes or no to one image."""
        return self.alternatives == YES_NO

    @property
    def bracketed(self) -> bool:
        """Whether the levels tried lie on both sides of the threshold. If not, it is a guess."""
        return bool(self.levels[0] <= self.estimates["threshold"] <= self.levels[-1])

    @property
    def below_chance(self) -> bool:
        """Whether the weakest levels were answered far worse than by guessing. The function then can't fit them."""
        if self.yes_no:
            return False
        right, trials = np.cumsum(self.n_correct), np.cumsum(self.n_trials)
        missed = right < trials
        # The binomial chance of so few right answers, in a form that also takes fractions.
        p = betainc(trials[missed] - right[missed], right[missed] + 1, 1 - 1 / self.alternatives)
        return bool((p < _BELOW_CHANCE_P).any())

    def predict(self, levels: ArrayLike) -> Array:
        """The fitted proportion correct, or of the answer "yes".

        Parameters
        ----------
        levels : array_like
            Signal levels.

        Returns
        -------
        ndarray
            The proportion at each.
        """
        return _proportion(np.asarray(levels, float), *self._parameters)

    def threshold_at(self, proportion: float) -> Threshold:
        """Find the signal level at which the function reaches a proportion.

        Parameters
        ----------
        proportion : float
            The proportion correct, or of the answer "yes", such as 0.8. Lapses count against it.

        Returns
        -------
        Threshold
            The level, with its 95% interval. Trust it only if it lies among the `levels` tried.

        Raises
        ------
        InputError
            If the proportion doesn't lie between chance and 1.

        Examples
        --------
        >>> fit = fit_psychometric([1, 2, 3, 4, 5], [51, 58, 75, 92, 99], 100)
        >>> round(float(fit.predict(fit.threshold_at(0.8).estimate)), 6)
        0.8
        """
        chance = 0 if self.yes_no else 1 / self.alternatives
        if not chance < proportion < 1:
            raise InputError(f"A threshold's proportion must lie between {chance:.3g} and 1. Write 80% as 0.8.")
        counts = _Counts(self.levels, self.n_correct, self.n_trials, self.alternatives)
        posterior = _posterior(counts, self._bounds, counts.grid_sizes[-1])
        sd, (low, high) = posterior.spread_of(_level_at(proportion, *np.ix_(*posterior.axes)))
        estimate = float(_level_at(proportion, *self._parameters))
        return Threshold(estimate, sd, min(low, estimate), max(high, estimate))

    def error_shares(self, threshold: float, levels: Array, n_correct: Array, n_trials: Array) -> Array:
        """Find how much each trial moves a threshold, to first order and with the function's two limits held fixed.

        Parameters
        ----------
        threshold : float
            The level at which the function reaches the proportion of interest.
        levels, n_correct, n_trials : ndarray
            The data that were fitted, trial by trial or in blocks.

        Returns
        -------
        ndarray
            For each, its share of the threshold's standard error. The squares sum to 1.
        """
        proportion = np.clip(self.predict(levels), _NEVER_CERTAIN, 1 - _NEVER_CERTAIN)
        spread = proportion * (1 - proportion)
        z = _SDS_IN_WIDTH * (levels - self.estimates["threshold"]) / self.estimates["width"]
        # How the proportion changes as the function shifts, and as it steepens about the threshold.
        distances = (levels - threshold) / self.estimates["width"]
        gradients = np.exp(-(z**2) / 2) * np.stack([np.ones_like(levels), distances])
        information = (gradients * n_trials / spread) @ gradients.T
        pulls = -(np.linalg.pinv(information) @ gradients)[0] * (n_correct - n_trials * proportion) / spread
        if not pulls.any():  # Counts that lie just on the function.
            pulls = np.ones_like(pulls)
        return pulls / np.linalg.norm(pulls)

    @property
    def _parameters(self) -> list[float]:
        return [self.estimates.get(name, 1 / self.alternatives) for name in _AXES]

    def __repr__(self) -> str:
        return f"PsychometricFit({', '.join(f'{name}={value:.4g}' for name, value in self.estimates.items())})"

    def _repr_html_(self) -> str:
        rows = ["<tr><th></th><th>estimate</th><th>95% interval</th></tr>"]
        for name in self.estimates:
            low, high = self.intervals[name]
            rows.append(f"<tr><th>{name}</th><td>{self.estimates[name]:.4g}</td><td>{low:.4g} to {high:.4g}</td></tr>")
        return f"<table>{''.join(rows)}</table>"


def fit_psychometric(
    levels: ArrayLike, n_correct: ArrayLike, n_trials: ArrayLike = 1, alternatives: int = 2, *, yes_no: bool = False
) -> PsychometricFit:
    """Fit a cumulative normal with lapses to forced choices, or to yes/no answers, at several signal levels.

    Priors are flat for the threshold and the width, and Beta(1, 10) for the lapse rate and for a yes/no task's guess
    rate. The posterior is found on a grid that closes in on it.

    Parameters
    ----------
    levels : array_like
        The signal level of each trial, or of each block of trials. At least three must differ.
    n_correct : array_like
        How many choices were right at each, or how many answers were "yes".
    n_trials : array_like, default 1
        How many were made at each.
    alternatives : int, default 2
        The number of images in each choice. Guessing scores one in so many.
    yes_no : bool, default False
        Whether the answers were yes or no to one image. The rate of "yes" to the weakest signals is then fitted.

    Returns
    -------
    PsychometricFit
        The threshold, width and lapse rate, with 95% intervals. Trust them only if it is `bracketed`.

    Raises
    ------
    InputError
        If the counts are impossible, or if forced choices fall far below chance.

    Examples
    --------
    >>> fit = fit_psychometric([1, 2, 3, 4, 5], [51, 58, 75, 92, 99], n_trials=100)
    >>> round(fit.estimates["threshold"], 1)
    3.0
    """
    if alternatives < 2 or alternatives % 1:
        raise InputError(f"alternatives is {alternatives}, but must be a whole number from 2.")
    fit = fit_curve(levels, n_correct, n_trials, YES_NO if yes_no else alternatives)
    if fit.below_chance:
        raise InputError(
            f"The weakest levels were answered far worse than by guessing among {alternatives} alternatives. "
            "If there were more, give `alternatives`. For a yes/no task, give `yes_no=True`."
        )
    return fit


def fit_curve(levels: ArrayLike, n_correct: ArrayLike, n_trials: ArrayLike, alternatives: int) -> PsychometricFit:
    """As `fit_psychometric`, but the caller decides what to do with a fit that is `below_chance`."""
    counts = _pooled_counts(levels, n_correct, n_trials, alternatives)
    span = counts.levels[-1] - counts.levels[0]
    bounds = [
        (counts.levels[0] - span / 2, counts.levels[-1] + span / 2),
        (np.diff(counts.levels).min() / 2, 3 * span),
    ]
    if alternatives == YES_NO:
        bounds += [(0, 0.3), (0, 0.65)]
    else:
        bounds += [(0, 0.95 * (1 - 1 / alternatives)), (1 / alternatives, 1 / alternatives)]
    # Two coarse grids find where the posterior's mass is, and a fine one measures it.
    for points in counts.grid_sizes:
        posterior = _posterior(counts, bounds, points)
        bounds = posterior.bounds_above(_NEGLIGIBLE_LOG_DENSITY)
    estimates = _peak(counts, posterior)
    sds, intervals = {}, {}
    for axis, name in enumerate(estimates):
        sds[name], (low, high) = posterior.spread(axis)
        # A peak at a bound, such as no lapses, lies outside any central interval.
        intervals[name] = (min(low, estimates[name]), max(high, estimates[name]))
    data = (counts.levels, counts.n_correct, counts.n_trials, alternatives)
    return PsychometricFit(estimates, sds, intervals, *data, bounds)


@dataclass(frozen=True)
class _Counts:
    levels: Array
    n_correct: Array
    n_trials: Array
    alternatives: int

    @property
    def grid_sizes(self) -> list[tuple[int, ...]]:
        """The points along each axis of the grids that are used in turn. Forced choices have one guess rate."""
        if self.alternatives == YES_NO:
            return [(24, 24, 8, 12), (24, 24, 8, 12), (40, 28, 14, 16)]
        return [(24, 24, 12, 1), (24, 24, 12, 1), (48, 40, 24, 1)]


def _pooled_counts(levels: ArrayLike, n_correct: ArrayLike, n_trials: ArrayLike, alternatives: int) -> _Counts:
    """Counts at each level, or in bins of equally many levels where levels are many."""
    try:
        level, right, trials = np.array(np.broadcast_arrays(levels, n_correct, n_trials), float).reshape(3, -1)
    except ValueError:
        raise InputError("levels, n_correct and n_trials must be numbers, and equally many.") from None
    if not (np.isfinite(level) & np.isfinite(trials) & (right >= 0) & (right <= trials)).all():
        raise InputError("Every level must be a finite number, and n_correct must be from 0 to n_trials.")
    distinct, bins = np.unique(level, return_inverse=True)
    if len(distinct) > _MOST_LEVELS:
        bins = bins * _MOST_LEVELS // len(distinct)
    totals = np.bincount(bins, trials)
    used = totals > 0
    if used.sum() < FEWEST_LEVELS:
        raise InputError("A psychometric function needs at least three signal levels.")
    mean_levels = np.bincount(bins, level * trials)[used] / totals[used]
    return _Counts(mean_levels, np.bincount(bins, right)[used], totals[used], alternatives)


@dataclass(frozen=True)
class _Posterior:
    """The log density over a grid of threshold, width, lapse rate and guess rate. It is 0 at its highest."""

    axes: list[Array]
    log_density: Array

    def bounds_above(self, log_density: float) -> list[Range]:
        """Each axis's range of points that are at least so dense, with one more point on each side."""
        bounds = []
        for values, places in zip(self.axes, np.nonzero(self.log_density >= log_density), strict=True):
            bounds.append((values[max(places.min() - 1, 0)], values[min(places.max() + 1, len(values) - 1)]))
        return bounds

    def spread(self, axis: int) -> tuple[float, Range]:
        """One parameter's standard deviation and central 95% interval."""
        values = self.axes[axis]
        others = tuple(other for other in range(len(self.axes)) if other != axis)
        marginal = self._masses(others).sum(others)
        cumulative = np.append(0, np.cumsum(marginal[1:] + marginal[:-1]))
        low, high = np.interp([0.025, 0.975], cumulative / cumulative[-1], values)
        return float(np.sqrt(np.cov(values, aweights=marginal, ddof=0))), (float(low), float(high))

    def spread_of(self, values: Array) -> tuple[float, Range]:
        """The standard deviation and central 95% interval of a quantity that has a value at each point."""
        values, masses = values.ravel(), self._masses(tuple(range(len(self.axes)))).ravel()
        low, high = np.quantile(values, [0.025, 0.975], weights=masses, method="inverted_cdf")
        is_finite = np.isfinite(values) & (masses > 0)
        variance = np.cov(values[is_finite], aweights=masses[is_finite], ddof=0) if is_finite.any() else np.nan
        return float(np.sqrt(variance)), (float(low), float(high))

    def _masses(self, axes: tuple[int, ...]) -> Array:
        """The density, with the trapezoid rule's half weights at the ends of some axes."""
        masses = np.exp(self.log_density)
        for axis in axes:
            np.moveaxis(masses, axis, 0)[[0, -1]] /= 2
        return masses


def _posterior(counts: _Counts, bounds: list[Range], points: tuple[int, ...]) -> _Posterior:
    axes = [np.linspace(low, high, number) for (low, high), number in zip(bounds, points, strict=True)]
    thresholds, widths, lapses, guesses = np.ix_(*axes)
    log_density = 9 * np.log1p(-lapses) + 9 * np.log1p(-guesses)  # The Beta(1, 10) priors.
    for level, right, trials in zip(counts.levels, counts.n_correct, counts.n_trials, strict=True):
        proportion = _proportion(level, thresholds, widths, lapses, guesses)
        log_density = log_density + right * np.log(1e-12 + proportion) + (trials - right) * np.log1p(1e-12 - proportion)
    return _Posterior(axes, log_density - log_density.max())


def _peak(counts: _Counts, posterior: _Posterior) -> dict[str, float]:
    """Close in on the grid's highest points, a few times over."""
    is_yes_no = counts.alternatives == YES_NO
    kept, points = (12, (11, 11, 7, 7)) if is_yes_no else (4, (11, 11, 7, 1))
    for _ in range(8 if is_yes_no else 5):
        least_kept = np.partition(posterior.log_density.ravel(), -kept)[-kept]
        posterior = _posterior(counts, posterior.bounds_above(least_kept), points)
    places = np.unravel_index(posterior.log_density.argmax(), posterior.log_density.shape)
    peak = {name: float(values[place]) for name, values, place in zip(_AXES, posterior.axes, places, strict=True)}
    return {name: value for name, value in peak.items() if name != "guess" or is_yes_no}
