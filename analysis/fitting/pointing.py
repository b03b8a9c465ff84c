"""How a reader's estimates stray from a searching observer's.

The reader picks one of the observer's best places, the higher ones more often (`search_noise`). They point at it with
some scatter (`pointing`), and give each other parameter P with a `bias_P` and a `scatter_P`. On a fraction `stray` of
the images they answer anywhere in the range.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import log_softmax, logsumexp

from readerlab.analysis.fitting.features import SearchPeaks
from readerlab.analysis.fitting.likelihood import LikelihoodFit
from readerlab.analysis.fitting.parameters import FreeParameter, Parameters
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.angles import nearest_turn
from readerlab.protocols.signals import bare_name, is_position

_LEAST_SEARCH_NOISE = 0.003


class Pointing:
    """The model of estimates, for those parameters in `ranges` that the observer estimates too."""

    def __init__(self, peaks: SearchPeaks, ranges: Mapping[str, Range]) -> None:
        self.peaks = peaks
        self.ranges = {name: span for name, span in ranges.items() if name in peaks.estimates}

    def log_likelihood(self, parameters: Parameters, given: Values) -> float:
        """Of estimates given as (trial, alternative). Those not asked for are NaN, and count for nothing."""
        near_each_peak = self._log_chance_of_each_peak(parameters)
        anywhere = np.zeros(near_each_peak.shape[:-1])
        for name, (low, high) in self.ranges.items():
            means, sd = self.distribution(name, parameters)
            asked = ~np.isnan(given[name])
            errors = nearest_turn(given[name][..., None] - means, name)
            log_density = -((errors / sd) ** 2 + np.log(2 * np.pi * sd**2)) / 2
            near_each_peak += np.where(asked[..., None], log_density, 0)
            anywhere[asked] -= np.log(high - low)
        near_a_peak = logsumexp(near_each_peak, axis=-1)
        stray = parameters["stray"]
        return float(np.logaddexp(np.log1p(-stray) + near_a_peak, np.log(stray) + anywhere).sum())

    def fit(self, given: Values) -> LikelihoodFit:
        """The parameters that best explain the reader's estimates."""
        free = {"stray": FreeParameter(0.05, 0.001, 0.95, log=True)}
        fixed = {}
        if any(is_position(name) for name in self.ranges):
            free["search_noise"] = FreeParameter(0.3, _LEAST_SEARCH_NOISE, 30, log=True)
            free["pointing"] = FreeParameter(1.5, 0.02, 100, log=True)
        else:
            fixed["search_noise"] = _LEAST_SEARCH_NOISE  # Without marks, nothing shows which peak was picked.
        for name, (low, high) in self.ranges.items():
            if not is_position(name):
                span = high - low
                free[f"bias_{name}"] = FreeParameter(0.0, -span, span)
                free[f"scatter_{name}"] = FreeParameter(span / 5, span / 1000, 2 * span, log=True)
        return LikelihoodFit(lambda parameters: self.log_likelihood(parameters, given), free, fixed)

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> Values:
        """Estimates that such a reader might give, each as (trial, alternative)."""
        if not self.ranges:
            return {}
        log_chances = self._log_chance_of_each_peak(parameters)
        # Adding Gumbel noise and taking the largest picks each peak with its chance.
        picked = np.argmax(log_chances + rng.gumbel(size=log_chances.shape), axis=-1)
        is_stray = rng.random(picked.shape) < parameters["stray"]
        estimates = {}
        for name, (low, high) in self.ranges.items():
            means, sd = self.distribution(name, parameters)
            near = np.take_along_axis(means, picked[..., None], -1)[..., 0] + sd * rng.standard_normal(picked.shape)
            near = nearest_turn(near, name, (low + high) / 2)
            anywhere = rng.uniform(low, high, picked.shape)
            estimates[name] = np.clip(np.where(is_stray, anywhere, near), low, high)
        return estimates

    def distribution(self, name: str, parameters: Parameters) -> tuple[Array, float]:
        """The mean of the reader's estimate for each peak that they might pick, and the SD around it."""
        if is_position(name):
            return self.peaks.estimates[name], parameters["pointing"] / self.peaks.sides.get(bare_name(name), 1.0)
        return self.peaks.estimates[name] + parameters[f"bias_{name}"], parameters[f"scatter_{name}"]

    def _log_chance_of_each_peak(self, parameters: Parameters) -> Array:
        return log_softmax(self.peaks.heights / parameters["search_noise"], axis=-1)


def draw_estimates(
    peaks: SearchPeaks | None, ranges: Mapping[str, Range], parameters: Parameters, rng: np.random.Generator
) -> Values:
    """A reader's estimates of whatever `parameters` describe. An observer that doesn't search gives none."""
    if peaks is None:
        return {}
    described = {}
    for name, span in ranges.items():
        needed = "pointing" if is_position(name) else f"bias_{name}"
        if needed in parameters:
            described[name] = span
    return Pointing(peaks, described).draw(parameters, rng)
