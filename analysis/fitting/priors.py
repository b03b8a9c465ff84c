"""Fits that are to predict other choices, under weak priors on the reader's parameters.

The peak of the likelihood predicts badly from few trials or easy ones. Where those hold no error, it has no noise and
no lapses, and calls the next error impossible. The priors are for prediction only, and touch no reported parameter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from readerlab.analysis.fitting.choices import Choices
from readerlab.analysis.fitting.likelihood import LikelihoodFit
from readerlab.analysis.fitting.parameters import NEUTRAL, FreeParameter, Parameters
from readerlab.core.types import Array

_PRIOR_SDS = {"internal_noise": 1.0, "side_bias": 0.3}
"""Of normal priors around 0, on the scale that is searched. The noise's is therefore around 1."""
_ATTENTIVE_TRIALS = 19
"""The lapse rate's prior counts as one lapse and this many trials without, as in Laplace's rule of succession."""
_MANY_TRIALS = 100
"""The priors steady Newton's method, so it serves on fewer trials than it does in a plain fit."""


def fit_for_prediction(choices: Choices, whole: LikelihoodFit) -> Parameters:
    """The most probable values of the parameters that `whole` fitted, given only these choices."""
    # No choices can make a lower rate the most probable. It is also the rate where lapses are not fitted, since so
    # many trials can't show that they are any rarer.
    least_lapse = 1 / (len(choices.correct) + 1 + _ATTENTIVE_TRIALS)
    free = dict(whole.free)
    if "lapse" in free:
        free["lapse"] = replace(free["lapse"], low=least_lapse)
    log_likelihood, scores = choices.likelihood(_MANY_TRIALS)

    def log_posterior(parameters: Parameters) -> float:
        return log_likelihood(parameters) + _log_prior(parameters, free)[0]

    def posterior_scores(parameters: Parameters, names: Sequence[str]) -> tuple[float, Array, Array]:
        assert scores
        height, gradient, curvature = scores(parameters, names)
        prior, slopes, curvatures = _log_prior(parameters, {name: free[name] for name in names})
        return height + prior, gradient + slopes, curvature + np.diag(curvatures)

    start = _plausible_start(whole, least_lapse)
    return LikelihoodFit(log_posterior, free, start, posterior_scores if scores else None).parameters


def _plausible_start(whole: LikelihoodFit, least_lapse: float) -> Parameters:
    """Near the fit to all the trials, for speed, but away from the extremes at which that may have ended."""
    start = NEUTRAL | whole.parameters
    start["lapse"] = max(start["lapse"], least_lapse)
    for name, parameter in whole.free.items():
        if name in _PRIOR_SDS:
            reach = 1.5 * _PRIOR_SDS[name]
            start[name] = parameter.from_search_scale(np.clip(parameter.to_search_scale(start[name]), -reach, reach))
    return start


def _log_prior(parameters: Parameters, free: Mapping[str, FreeParameter]) -> tuple[float, Array, Array]:
    """Its height, and its slope and curvature along each free parameter. A tuned scale's prior is flat."""
    terms = np.zeros((len(free), 3))
    for index, (name, parameter) in enumerate(free.items()):
        value = parameter.to_search_scale(parameters[name])
        if name == "lapse":
            terms[index] = (
                np.log(value) + _ATTENTIVE_TRIALS * np.log1p(-value),
                1 / value - _ATTENTIVE_TRIALS / (1 - value),
                1 / value**2 + _ATTENTIVE_TRIALS / (1 - value) ** 2,
            )
        elif name in _PRIOR_SDS:
            precision = _PRIOR_SDS[name] ** -2
            terms[index] = -precision * value**2 / 2, -precision * value, precision
    heights, slopes, curvatures = terms.T
    return float(heights.sum()), slopes, curvatures
