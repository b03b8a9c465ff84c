"""The ideal observer's decisions and estimates, from posteriors and costs, and the RB-EROC curve that they trace.

Equation numbers are those of Clarkson (J Med Imaging 6:015502, 2019), in which τ = P0 / P1.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from readerlab.analysis.observations import TracedCurve
from readerlab.analysis.observers.answers import Answers, PosteriorSummary
from readerlab.analysis.observers.least_cost import LeastCostEstimator, least_cost_estimators
from readerlab.analysis.observers.posteriors import Posterior
from readerlab.analysis.observers.signal_class import SignalClass
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.costs import Cost, CostMatrix

_ENDLESS = 1e9
"""A value of ln τ past any log likelihood ratio."""


class BayesRule:
    """Minimises the risk under some costs. `ranges` limit the estimates, which by default span 0 and the prior."""

    def __init__(
        self, costs: CostMatrix, present: SignalClass, absent: SignalClass, ranges: Mapping[str, Range]
    ) -> None:
        self._costs = costs
        self._present = present
        self._absent = absent
        hypotheses = present.values | absent.values
        spans = {name: (min(0.0, values.min()), values.max()) for name, values in hypotheses.items()}
        self._estimators = least_cost_estimators(costs.settings, costs, present, absent, spans | dict(ranges))

    def answers(self, posterior: Posterior, least_cost: bool) -> Answers:
        """ln Λ, fixed estimates, and what `decide` needs. Unless `least_cost`, the estimates are posterior means."""
        for_present = self._estimators.present.summarise(posterior.present_mass, posterior.absent_mass)
        for_absent = self._estimators.absent.summarise(posterior.absent_mass, posterior.present_mass)
        estimates = _posterior_means(self._present, posterior.present_mass)
        estimates |= _posterior_means(self._absent, posterior.absent_mass)
        if least_cost:
            estimates |= _best_if_right(self._estimators.present, for_present, self._present, posterior.present_mass)
            estimates |= _best_if_right(self._estimators.absent, for_absent, self._absent, posterior.absent_mass)
        ratings = self.best_ratings(posterior, estimates)
        summary = PosteriorSummary(for_present, for_absent, ratings, posterior.diagnostics)
        return Answers(posterior.log_ratio, estimates, posterior=summary)

    def best_ratings(self, posterior: Posterior, estimates: Values) -> Array:
        """For given estimates, Eqs. 9 and 51 as ±ln(1 + Λ |β| / α), which keeps their order and can't overflow."""
        hypothesis_axes = tuple(range(1, posterior.present_mass.ndim))
        per_image = {name: np.expand_dims(values, hypothesis_axes) for name, values in estimates.items()}

        def if_present(cost: Cost) -> Array:
            return np.sum(cost(per_image, self._present.values) * posterior.present_mass, axis=hypothesis_axes)

        def if_absent(cost: Cost) -> Array:
            return np.sum(cost(per_image, self._absent.values) * posterior.absent_mass, axis=hypothesis_axes)

        beta = if_present(self._costs.false_negative) - if_present(self._costs.true_positive)
        alpha = if_absent(self._costs.false_positive) - if_absent(self._costs.true_negative)
        log_size = posterior.log_ratio + np.log(np.maximum(np.abs(beta), 1e-300)) - np.log(np.maximum(alpha, 1e-300))
        return np.sign(beta) * np.logaddexp(0, log_size)

    def decide(self, answers: Answers, log_tau: float) -> tuple[Array, Values]:
        """Whether to call each image signal-present, by Eqs. 7 and 49, and the estimates for either call."""
        assert answers.posterior
        p_present = expit(answers.ratings - log_tau)
        p_absent = expit(log_tau - answers.ratings)
        theta, hit, false_alarm = self._estimators.present.best(answers.posterior.present, p_present)
        phi, rejection, miss = self._estimators.absent.best(answers.posterior.absent, p_absent)
        return p_absent * (false_alarm - rejection) < p_present * (miss - hit), theta | phi

    def trace(self, present: Answers, absent: Answers, truth: Values) -> TracedCurve:
        """Sweep τ, given the answers on each class's images and their true parameters."""
        assert present.posterior
        assert absent.posterior
        present_statistic = present.posterior.fixed_estimator_ratings
        absent_statistic = absent.posterior.fixed_estimator_ratings
        log_taus = _thresholds(np.concatenate([present_statistic, absent_statistic]))

        def costs_of(answers: Answers, if_called_present: Cost, if_called_absent: Cost) -> Array:
            columns = []
            for log_tau in log_taus:
                called, estimates = self.decide(answers, log_tau)
                columns.append(
                    np.where(called, if_called_present(estimates, truth), if_called_absent(estimates, truth))
                )
            return np.stack(columns, axis=1)

        return TracedCurve(
            log_tau=log_taus,
            absent_costs=costs_of(absent, self._costs.false_positive, self._costs.true_negative),
            present_costs=costs_of(present, self._costs.true_positive, self._costs.false_negative),
            absent_statistic=absent_statistic,
            present_statistic=present_statistic,
        )


def _posterior_means(signal_class: SignalClass, mass: Array) -> Values:
    return {name: signal_class.mean(mass, name) for name in signal_class.values}


def _best_if_right(estimator: LeastCostEstimator, summary: object, signal_class: SignalClass, mass: Array) -> Values:
    if signal_class.grid is None:
        return {}
    # Where no cost says otherwise, a position is the likeliest one: a mean could fall between two peaks.
    return signal_class.likeliest_position(mass) | estimator.best(summary, np.ones(len(mass))).estimates


def _thresholds(statistics: Array) -> Array:
    """Falling values of ln τ, dense where the images' decisions change. `statistics` come from `best_ratings`."""
    log_taus = [np.linspace(-12, 12, 25), np.array([-_ENDLESS, _ENDLESS])]
    positive = statistics[statistics > 0]
    if len(positive):
        changes = positive + np.log(-np.expm1(-positive))  # ln(Λ β / α)
        log_taus.append(np.quantile(changes, np.linspace(0, 1, 81)))
    return np.unique(np.concatenate(log_taus))[::-1]
