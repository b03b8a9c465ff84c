"""Maximum likelihood within bounds, with intervals that own up to a parameter the data don't settle."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.optimize import brentq, minimize

from readerlab.analysis.fitting.parameters import FreeParameter, Parameters
from readerlab.analysis.inference.intervals import Z
from readerlab.core.types import Array

_LEAST_CURVATURE = 1e-3
"""Gives a flat direction of the likelihood a large variance, in place of an infinite or a negative one."""
_MOST_SCORING_STEPS = 12
_NEGLIGIBLE_GAIN = 1e-6
"""In log likelihood. The peak is then within about a thousandth of a standard error."""

Scores = Callable[[Parameters, Sequence[str]], tuple[float, Array, Array]]
"""Gives the log likelihood, its gradient on some parameters' search scales, and the scatter of the trials' own."""


@dataclass(frozen=True)
class ParameterEstimate:
    """A fitted parameter with its 95% interval. NaN stands for what the data leave open.

    Attributes
    ----------
    estimate, se : float
        The value and its standard error. Both are NaN if the value lies at a bound, or its interval lacks an end.
    low, high : float
        The ends of the interval.
    peak : float
        Where the likelihood is highest, even if that is no estimate.
    interval : str
        The kind of interval, in words.

    Examples
    --------
    >>> from readerlab import api
    >>> noise = api.double_pass_noise([1] * 70 + [0] * 30, [1] * 60 + [0] * 30 + [1] * 10)
    >>> noise.low < noise.estimate < noise.high
    True
    """

    estimate: float
    se: float
    low: float
    high: float
    peak: float
    interval: str = field(repr=False)

    def times(self, factor: float) -> ParameterEstimate:
        """The same estimate in other units."""
        return ParameterEstimate(
            factor * self.estimate,
            factor * self.se,
            factor * self.low,
            factor * self.high,
            factor * self.peak,
            self.interval,
        )

    def as_row(self) -> dict[str, float | str]:
        """The columns of a row of results."""
        return asdict(self)

    def _repr_html_(self) -> str:
        return f"<strong>{self.estimate:.3g}</strong> (95% interval {self.low:.3g} to {self.high:.3g})"


class LikelihoodFit:
    """The maximum of a log likelihood.

    Parameters
    ----------
    log_likelihood : callable
        Takes a value for every parameter.
    free : mapping
        The parameters to vary.
    start : dict, optional
        The values of the parameters that are not free, and other starts for any that are.
    scores : callable, optional
        The same likelihood with its derivatives, which find the peak of many trials in far fewer steps.
    """

    def __init__(
        self,
        log_likelihood: Callable[[Parameters], float],
        free: Mapping[str, FreeParameter],
        start: Parameters | None = None,
        scores: Scores | None = None,
    ) -> None:
        self._scores = scores
        self._function = log_likelihood
        self.free = dict(free)
        self.parameters = {name: parameter.start for name, parameter in free.items()} | (start or {})
        if free:
            peaks = [self._peak_from(position) for position in self._starts()]
            self.parameters = self._parameters_at(min(peaks, key=self._cost) if peaks[1:] else peaks[0])
        self.log_likelihood = log_likelihood(self.parameters)
        self._profiled: dict[str, list[float]] = {}

    @property
    def position(self) -> Array:
        """The free parameters on their search scales."""
        return np.array([parameter.to_search_scale(self.parameters[name]) for name, parameter in self.free.items()])

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * len(self.free) - 2 * self.log_likelihood

    def at_bound(self, name: str) -> bool:
        """Whether the search for a parameter ended at one of its bounds."""
        parameter = self.free[name]
        value = parameter.to_search_scale(self.parameters[name])
        return any(abs(value - bound) <= 1e-5 for bound in parameter.search_bounds)

    @cached_property
    def covariance(self) -> Array:
        """From the curvature, on the search scales. A parameter at a bound counts as fixed."""
        inside = [index for index, name in enumerate(self.free) if not self.at_bound(name)]
        bounds = np.array([parameter.search_bounds for parameter in self.free.values()])
        room = np.abs(bounds - self.position[:, None]).min(axis=1)
        steps = np.diag(np.minimum(1e-3, room / 2))[inside]

        curvature = np.zeros((len(inside), len(inside)))
        for row, column in combinations_with_replacement(range(len(inside)), 2):
            curvature[row, column] = curvature[column, row] = self._second_derivative(steps[row], steps[column])
        values, vectors = np.linalg.eigh(curvature)
        covariance = np.zeros((len(self.free), len(self.free)))
        covariance[np.ix_(inside, inside)] = vectors / np.maximum(values, _LEAST_CURVATURE) @ vectors.T
        return covariance

    def covariance_with_bounded(self, name: str) -> Array:
        """The covariance, with the doubt in a rate that ended at 0, which the curvature there leaves out.

        It adds the shift of every parameter from the peak to the rate's upper limit, taken as 1.96 SDs.
        """
        if name not in self.free or not self.at_bound(name) or self.parameters[name] == self.free[name].high:
            return self.covariance
        limit = self.estimate(name).high
        at_limit = self._with_fixed(name, self.free[name].high if np.isnan(limit) else limit).parameters
        shift = np.array([parameter.to_search_scale(at_limit[key]) for key, parameter in self.free.items()])
        shift -= self.position
        return self.covariance + np.outer(shift, shift) / Z**2

    def estimate(self, name: str, profile: bool = True) -> ParameterEstimate:
        """With a 95% interval from the profile likelihood, or more quickly from the curvature."""
        parameter = self.free[name]
        peak = self.parameters[name]
        index = list(self.free).index(name)
        se = float(np.sqrt(self.covariance[index, index]))

        if profile or self.at_bound(name):
            interval = "profile-likelihood intervals"
            if name not in self._profiled:  # It takes dozens of fits, so it is kept.
                self._profiled[name] = [self._profile_end(name, bound, se) for bound in parameter.search_bounds]
            ends = self._profiled[name]
        else:
            interval = "normal intervals from the curvature of the likelihood"
            lowest, highest = parameter.search_bounds
            ends = [parameter.to_search_scale(peak) + sign * Z * se for sign in (-1, 1)]
            ends = [end if lowest < end < highest else np.nan for end in ends]
        low = parameter.from_search_scale(ends[0])
        high = parameter.from_search_scale(ends[1])
        if np.isnan(low) and parameter.low == 0:
            low = 0.0  # A rate can truly be zero, so an interval that reaches zero is not open.

        if self.at_bound(name) or np.isnan(low) or np.isnan(high):
            return ParameterEstimate(np.nan, np.nan, low, high, peak, interval)
        if parameter.log:
            se *= peak
        return ParameterEstimate(peak, se, low, high, peak, interval)

    def _parameters_at(self, position: Array) -> Parameters:
        parameters = dict(self.parameters)
        for (name, parameter), value in zip(self.free.items(), position, strict=True):
            parameters[name] = parameter.from_search_scale(value)
        return parameters

    def _cost(self, position: Array) -> float:
        return -self._function(self._parameters_at(position))

    def _starts(self) -> list[Array]:
        """The present position, and the likeliest of the parameters' other starts if it is likelier than that."""
        positions = [self.position]
        for index, parameter in enumerate(self.free.values()):
            for value in parameter.other_starts:
                positions.append(self.position)
                positions[-1][index] = parameter.to_search_scale(value)
        likeliest = min(positions, key=self._cost) if positions[1:] else positions[0]
        return positions[:1] if likeliest is positions[0] else [positions[0], likeliest]

    def _peak_from(self, start: Array) -> Array:
        peak = self._climb(self._scores, start) if self._scores else None
        return self._maximise(start) if peak is None else peak

    def _climb(self, scores: Scores, position: Array) -> Array | None:
        """The peak by Newton's method, or None if that doesn't get there quickly.

        The curvature is taken from the scatter of the trials' scores, after Berndt, Hall, Hall and Hausman.
        """
        names, last_height = list(self.free), -np.inf
        low, high = np.array([parameter.search_bounds for parameter in self.free.values()]).T
        for _ in range(_MOST_SCORING_STEPS):
            height, gradient, curvature = scores(self._parameters_at(position), names)
            if height <= last_height:
                break
            moves = ~((position <= low) & (gradient < 0) | (position >= high) & (gradient > 0))
            step = np.zeros(len(names))
            step[moves] = np.linalg.lstsq(curvature[moves][:, moves], gradient[moves])[0]
            if step @ gradient / 2 < _NEGLIGIBLE_GAIN:
                return position
            position, last_height = np.clip(position + step, low, high), height
        return None

    def _maximise(self, start: Array) -> Array:
        # With the cost scaled to about 1, the same tolerances serve any number of trials.
        size = 1 + abs(self._cost(start))
        result = minimize(
            lambda position: self._cost(position) / size,
            start,
            method="L-BFGS-B",
            bounds=[parameter.search_bounds for parameter in self.free.values()],
            options={"ftol": 1e-11, "gtol": 1e-7},
        )
        return result.x

    def _second_derivative(self, first_step: Array, second_step: Array) -> float:
        """Of the cost, by central differences along two steps that each move one parameter."""
        total = 0.0
        for first_sign, second_sign in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            corner = self.position + first_sign * first_step + second_sign * second_step
            total += first_sign * second_sign * self._cost(corner)
        return total / (4 * first_step.sum() * second_step.sum())

    def _with_fixed(self, name: str, value: float) -> LikelihoodFit:
        """The fit of the other parameters, when one has this value."""
        others = {other: free for other, free in self.free.items() if other != name}
        return LikelihoodFit(self._function, others, self.parameters | {name: value}, self._scores)

    def _profile_end(self, name: str, bound: float, se: float) -> float:
        """Where, on the way to `bound`, the profile likelihood leaves the interval. NaN if it never does."""
        parameter = self.free[name]
        peak = parameter.to_search_scale(self.parameters[name])
        known = {peak: -Z}  # The root finder begins by asking for both ends of its bracket again.

        def excess(value: float) -> float:
            if value not in known:
                drop = self.log_likelihood - self._with_fixed(name, parameter.from_search_scale(value)).log_likelihood
                known[value] = np.sqrt(2 * max(drop, 0)) - Z
            return known[value]

        inner = peak
        reach = 2.2 * se if se else 0.02
        while abs(bound - inner) > 1e-9:
            outer = peak + np.sign(bound - peak) * min(reach, abs(bound - peak))
            if excess(outer) > 0:
                return brentq(excess, inner, outer, xtol=1e-3 * abs(outer - peak))
            inner = outer
            reach *= 2
        return np.nan
