"""Proportion correct against signal level, as a cumulative normal with lapses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr, ndtri

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Range

PARAMETERS = ("threshold", "width", "lapse")
FEWEST_LEVELS = 3

_SDS_IN_WIDTH = 2 * ndtri(0.95)
_MOST_LEVELS = 40
_NEGLIGIBLE_LOG_DENSITY = -12
_BELOW_CHANCE_P = 1e-4
"""Strict, since a study fits many curves and looks at each several times."""


def psychometric(
    level: Array | float, threshold: Array | float, width: Array | float, lapse: Array | float, alternatives: int = 2
) -> Array:
    """Halfway from chance to its ceiling at `threshold`, and from 5% to 95% of the way over `width`."""
    chance = 1 / alternatives
    return chance + (1 - chance - lapse) * ndtr(_SDS_IN_WIDTH * (level - threshold) / width)


@dataclass(frozen=True, repr=False)
class PsychometricFit:
    """A fitted psychometric function.

    Attributes
    ----------
    estimates : dict of str to float
        The `threshold`, `width` and `lapse` at the posterior's peak. The threshold is the level halfway from chance to
        the ceiling, and the width is the span of levels from 5% to 95% of that way.
    sds : dict of str to float
        The posterior's standard deviation of each.
    intervals : dict of str to (float, float)
        The central 95% interval of each.
    levels, n_correct, n_trials : ndarray
        The data at each level, in rising order. More than 40 levels are pooled into 40.
    alternatives : int
        The number of images in each choice.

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

    @property
    def bracketed(self) -> bool:
        """Whether the levels tried lie on both sides of the threshold. If not, it is a guess."""
        return bool(self.levels[0] <= self.estimates["threshold"] <= self.levels[-1])

    @property
    def below_chance(self) -> bool:
        """Whether the weakest levels were answered far worse than by guessing. The function then can't fit them."""
        right, trials = np.cumsum(self.n_correct), np.cumsum(self.n_trials)
        missed = right < trials
        # The binomial chance of so few right answers, in a form that also takes fractions.
        p = betainc(trials[missed] - right[missed], right[missed] + 1, 1 - 1 / self.alternatives)
        return bool((p < _BELOW_CHANCE_P).any())

    def predict(self, levels: ArrayLike) -> Array:
        """The fitted proportion correct.

        Parameters
        ----------
        levels : array_like
            Signal levels.

        Returns
        -------
        ndarray
            The proportion correct at each.
        """
        threshold, width, lapse = (self.estimates[name] for name in PARAMETERS)
        return psychometric(np.asarray(levels, float), threshold, width, lapse, self.alternatives)

    def __repr__(self) -> str:
        return f"PsychometricFit({', '.join(f'{name}={value:.4g}' for name, value in self.estimates.items())})"

    def _repr_html_(self) -> str:
        rows = ["<tr><th></th><th>estimate</th><th>95% interval</th></tr>"]
        for name in PARAMETERS:
            low, high = self.intervals[name]
            rows.append(f"<tr><th>{name}</th><td>{self.estimates[name]:.4g}</td><td>{low:.4g} to {high:.4g}</td></tr>")
        return f"<table>{''.join(rows)}</table>"


def fit_psychometric(
    levels: ArrayLike, n_correct: ArrayLike, n_trials: ArrayLike = 1, alternatives: int = 2
) -> PsychometricFit:
    """Fit a cumulative normal with lapses to forced choices at several signal levels.

    Priors are flat for the threshold and the width, and Beta(1, 10) for the lapse rate. The posterior is found on a
    grid that closes in on it.

    Parameters
    ----------
    levels : array_like
        The signal level of each trial, or of each block of trials. At least three must differ.
    n_correct : array_like
        How many choices were right at each.
    n_trials : array_like, default 1
        How many were made at each.
    alternatives : int, default 2
        The number of images in each choice. Guessing scores one in so many.

    Returns
    -------
    PsychometricFit
        The threshold, width and lapse rate, with 95% intervals. Trust them only if it is `bracketed`.

    Raises
    ------
    InputError
        If the counts are impossible, or fall far below chance, as those of a yes/no task do.

    Examples
    --------
    >>> fit = fit_psychometric([1, 2, 3, 4, 5], [51, 58, 75, 92, 99], n_trials=100)
    >>> round(fit.estimates["threshold"], 1)
    3.0
    """
    fit = fit_curve(levels, n_correct, n_trials, alternatives)
    if fit.below_chance:
        raise InputError(
            f"The weakest levels were answered far worse than by guessing among {alternatives} alternatives. "
            "If there were more, give `alternatives`. Counts from a yes/no task can't be fitted."
        )
    return fit


def fit_curve(levels: ArrayLike, n_correct: ArrayLike, n_trials: ArrayLike, alternatives: int) -> PsychometricFit:
    """As `fit_psychometric`, but the caller decides what to do with a fit that is `below_chance`."""
    counts = _pooled_counts(levels, n_correct, n_trials, alternatives)
    span = counts.levels[-1] - counts.levels[0]
    bounds = [
        (counts.levels[0] - span / 2, counts.levels[-1] + span / 2),
        (np.diff(counts.levels).min() / 2, 3 * span),
        (0, 0.95 * (1 - 1 / alternatives)),
    ]
    # Two coarse grids find where the posterior's mass is, and a fine one measures it.
    for points in ((24, 24, 12), (24, 24, 12), (48, 40, 24)):
        posterior = _posterior(counts, bounds, points)
        bounds = posterior.bounds_above(_NEGLIGIBLE_LOG_DENSITY)
    estimates = _peak(counts, posterior)
    sds, intervals = {}, {}
    for axis, name in enumerate(PARAMETERS):
        sds[name], (low, high) = posterior.spread(axis)
        # A peak at a bound, such as no lapses, lies outside any central interval.
        intervals[name] = (min(low, estimates[name]), max(high, estimates[name]))
    return PsychometricFit(estimates, sds, intervals, counts.levels, counts.n_correct, counts.n_trials, alternatives)


@dataclass(frozen=True)
class _Counts:
    levels: Array
    n_correct: Array
    n_trials: Array
    alternatives: int


def _pooled_counts(levels: ArrayLike, n_correct: ArrayLike, n_trials: ArrayLike, alternatives: int) -> _Counts:
    """Counts at each level, or in bins of equally many levels where levels are many."""
    try:
        level, right, trials = np.array(np.broadcast_arrays(levels, n_correct, n_trials), float).reshape(3, -1)
    except ValueError:
        raise InputError("levels, n_correct and n_trials must be numbers, and equally many.") from None
    if not (np.isfinite(level) & np.isfinite(trials) & (right >= 0) & (right <= trials)).all():
        raise InputError("Every level must be a finite number, and n_correct must be from 0 to n_trials.")
    if alternatives < 2 or alternatives % 1:
        raise InputError(f"alternatives is {alternatives}, but must be a whole number from 2.")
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
    """The log density over a grid of threshold, width and lapse rate. It is 0 at its highest."""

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
        marginal = np.trapezoid(np.trapezoid(np.moveaxis(np.exp(self.log_density), axis, 0)))
        cumulative = np.append(0, np.cumsum(marginal[1:] + marginal[:-1]))
        low, high = np.interp([0.025, 0.975], cumulative / cumulative[-1], values)
        return float(np.sqrt(np.cov(values, aweights=marginal, ddof=0))), (float(low), float(high))


def _posterior(counts: _Counts, bounds: list[Range], points: tuple[int, int, int]) -> _Posterior:
    axes = [np.linspace(low, high, number) for (low, high), number in zip(bounds, points, strict=True)]
    thresholds, widths, lapses = axes
    # The array's axes are threshold, width, lapse and level.
    pc = psychometric(
        counts.levels, thresholds[:, None, None, None], widths[:, None, None], lapses[:, None], counts.alternatives
    )
    n_wrong = counts.n_trials - counts.n_correct
    log_likelihood = np.log(pc) @ counts.n_correct + np.log1p(1e-12 - pc) @ n_wrong
    log_density = log_likelihood + 9 * np.log1p(-lapses)  # The Beta(1, 10) prior.
    return _Posterior(axes, log_density - log_density.max())


def _peak(counts: _Counts, posterior: _Posterior) -> dict[str, float]:
    """Close in on the grid's four highest points, a few times over."""
    for _ in range(5):
        fourth_highest = np.partition(posterior.log_density.ravel(), -4)[-4]
        posterior = _posterior(counts, posterior.bounds_above(fourth_highest), (11, 11, 7))
    places = np.unravel_index(posterior.log_density.argmax(), posterior.log_density.shape)
    return {name: float(values[place]) for name, values, place in zip(PARAMETERS, posterior.axes, places, strict=True)}
