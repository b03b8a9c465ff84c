"""The Bayesian ideal observer, for detection and for Clarkson's two applications."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from scipy.special import expit

from readerlab.analysis.observers import tracing
from readerlab.analysis.observers.base import Observer
from readerlab.analysis.observers.estimators import Quadratic, Searched, SignalClass
from readerlab.analysis.observers.imaging import Imaging
from readerlab.analysis.observers.posteriors import Direct, Posterior, Sampled, convergence
from readerlab.core.arrays import grouped, joined, prefixed
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.costs import Cost, CostMatrix, ErrorCosts, QuadraticCosts
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.model import ImageModel

_PILOT_IMAGES = 8


class Ideal(Observer):
    """Λ(g) = ⟨Λ(g | θ)⟩ over the signal's prior, with the estimates and decisions that minimise the risk.

    `model` says how the images were made, so `fit` needs none. `decision_function` is ln Λ. With `costs`, `decide`
    is the risk-minimising observer at one τ = P0 / P1, and `curve` its RB-EROC curve. `estimate` is the estimator
    for τ = 0, which with EROC or LROC costs is the standard ideal's, and `best_classifier` goes with any estimator.
    With `background="known"`, subtract each image's random background before passing it in.

    >>> model = ImageModel.of({"image": {"size": 33}, "noise": {"sigma": 2}, "signal": {"sigma": 2}})
    >>> round(float(Ideal(model).fit().snr_) ** 2, 4)  # π σ² / noise variance
    3.1416
    """

    def __init__(
        self,
        model: ImageModel,
        costs: CostMatrix | None = None,
        ranges: Mapping[str, Range] | None = None,
        background: str = "unknown",
        estimator: str = "least-cost",
        nodes: int | None = None,
        steps: int | None = None,
        chains: int = 4,
        random_state: int = 0,
    ) -> None:
        self.model, self.costs, self.ranges, self.background, self.estimator = (
            model,
            costs,
            ranges,
            background,
            estimator,
        )
        self.nodes, self.steps, self.chains, self.random_state = nodes, steps, chains, random_state

    def fit(self, X: Any = None, y: Any = None) -> Self:
        self.imaging_ = imaging = Imaging(self.model, self.background == "known", self.random_state)
        self._ready(self.model.size, self.random_state)
        self.costs_ = self.costs or ErrorCosts().matrix()
        refined = [imaging.refined(signal, self.nodes) for signal in imaging.signals]
        likelihoods: list[Any] = [likelihood for likelihood, _ in refined]
        self.grid_change_ = max(change for _, change in refined)
        self.posterior_: Direct | Sampled = Direct(likelihoods)
        present, absent = likelihoods[0].grid, likelihoods[1].grid if likelihoods[1:] else None
        if imaging.lumps:
            self.posterior_ = Sampled(likelihoods, imaging.lumps, self.steps, self.chains, self.random_state)
        elif present.size == 1 and not absent:
            self.snr_ = imaging.known_signal_snr()
        self.classes_of_signal_ = SignalClass("", present), SignalClass(ABSENT_PREFIX, absent)
        self.estimators_ = self._estimators()
        return self

    def _estimators(self) -> tuple[Any, Any]:
        """For deciding "present", and for deciding "absent"."""
        costs, (present, absent) = self.costs_, self.classes_of_signal_
        if isinstance(weights := costs.settings, QuadraticCosts):
            theta, phi = costs.true_positive.estimated, costs.true_negative.estimated
            return Quadratic(weights.c11, weights.c10, theta, phi, present, absent), Quadratic(
                weights.c00, weights.c01, phi, theta, absent, present
            )
        spans = {
            name: (min(0.0, values.min()), values.max()) for name, values in (present.values | absent.values).items()
        }
        ranges = spans | dict(self.ranges or {})
        return (
            Searched(costs.true_positive, costs.false_positive, present, absent, ranges),
            Searched(costs.true_negative, costs.false_negative, absent, present, ranges),
        )

    def pilot(self) -> dict[str, float | bool]:
        """How MCMC fares on a few images, to tell a hopeless run from a long one."""
        assert isinstance(self.posterior_, Sampled)
        probes = self.imaging_.probes(self.imaging_.signal, with_lumps=True)[:_PILOT_IMAGES]
        posteriors = list(self.posterior_(probes, extend=False))
        return convergence(
            np.concatenate([one.log_ratio for one in posteriors]), joined([one.diagnostics for one in posteriors])
        )

    def posteriors(self, X: Any) -> Iterator[Posterior]:
        """Batch by batch, over the hypotheses in `classes_of_signal_`."""
        return self.posterior_(self._images(X))

    def decision_function(self, X: Any) -> Array:
        """ln Λ. After MCMC, `convergence_` says how far to trust it."""
        parts = [{"log_ratio": one.log_ratio} | one.diagnostics for one in self.posteriors(X)]
        answers = joined(parts)
        if "r_hat" in answers:
            self.convergence_ = convergence(answers["log_ratio"], answers)
        return answers["log_ratio"]

    def respond(self, images: Array, rng: np.random.Generator) -> Values:
        return joined([self._summarise(posterior) for posterior in self.posterior_(images)])

    def _masses(self, posterior: Posterior) -> list[Array]:
        return [*posterior.masses, np.ones((len(posterior.log_ratio), 1, 1, 1))][:2]

    def _summarise(self, posterior: Posterior) -> Values:
        masses, answers, estimate = self._masses(posterior), {"rating": posterior.log_ratio}, Values()
        for label, estimator, own, order in zip(
            ("present", "absent"), self.estimators_, self.classes_of_signal_, (1, -1), strict=True
        ):
            summary, mass = estimator.summarise(*masses[::order]), masses[::order][0]
            answers |= prefixed(label, summary)
            estimate |= {name: own.moments(mass, name)[0] for name in own.values}
            if own.grid and self.estimator == "least-cost":
                # Where no cost says otherwise, a position is the likeliest one: a mean could fall between two peaks.
                likeliest = own.grid.at(mass.sum(axis=1).reshape(len(mass), -1).argmax(axis=1))
                estimate |= {own.prefix + axis: likeliest[axis] for axis in "xy"} | estimator.best(
                    summary, np.ones(len(mass))
                )[0]
        statistic = self._statistic(posterior, estimate)
        return (
            answers
            | prefixed("estimate", estimate)
            | prefixed("mcmc", posterior.diagnostics)
            | {"statistic": statistic}
        )

    def _statistic(self, posterior: Posterior, estimate: Values) -> Array:
        """Eqs. 9 and 51 as ±ln(1 + Λ |β| / α), which keeps their order and sign without overflowing."""
        given = {name: np.reshape(values, (-1, 1, 1, 1)) for name, values in estimate.items()}

        def expected(cost: Cost, side: int) -> Array:
            return np.sum(
                cost(given, self.classes_of_signal_[side].values) * self._masses(posterior)[side], axis=(1, 2, 3)
            )

        costs = self.costs_
        beta = expected(costs.false_negative, 0) - expected(costs.true_positive, 0)
        alpha = expected(costs.false_positive, 1) - expected(costs.true_negative, 1)
        size = posterior.log_ratio + np.log(np.maximum(np.abs(beta), 1e-300)) - np.log(np.maximum(alpha, 1e-300))
        return np.sign(beta) * np.logaddexp(0, size)

    def best_classifier(self, X: Any, estimate: Mapping[str, Any]) -> Array:
        """Ratings that minimise the risk for estimates made some other way (Section 2.4): ±ln(1 + Λ |β| / α)."""
        ratings, start = [], 0
        for posterior in self.posteriors(X):
            own = slice(start, start := start + len(posterior.log_ratio))
            ratings.append(
                self._statistic(posterior, {name: np.broadcast_to(v, len(X))[own] for name, v in estimate.items()})
            )
        return np.concatenate(ratings)

    def _decided(self, answers: Values, log_tau: float) -> tuple[Array, Values]:
        """Eqs. 7 and 49, which need no division."""
        p_present, p_absent = (expit(sign * (answers["rating"] - log_tau)) for sign in (1, -1))
        theta, hit, false_alarm = self.estimators_[0].best(grouped(answers, "present"), p_present)
        phi, rejection, miss = self.estimators_[1].best(grouped(answers, "absent"), p_absent)
        return p_absent * (false_alarm - rejection) < p_present * (miss - hit), theta | phi

    def decide(self, X: Any, tau: float) -> tuple[Array, Values]:
        """Whether each image is called signal-present at τ = P0 / P1, and the estimates that go with either call."""
        return self._decided(self.respond(self._images(X), self.rng_), float(np.log(tau)))

    def traced(self, present: Values, absent: Values, truth: Values) -> Values:
        """The curve, from `respond`'s answers on each class and the true parameters."""

        def costs_of(answers: Values, if_called: Cost, if_not: Cost) -> Callable[[float], Array]:
            def at(log_tau: float) -> Array:
                called, estimate = self._decided(answers, log_tau)
                return np.where(called, if_called(estimate, truth), if_not(estimate, truth))

            return at

        statistics = np.concatenate([present["statistic"], absent["statistic"]])
        statistics, costs = statistics[statistics > 0], self.costs_
        return tracing.trace(
            tracing.thresholds(statistics + np.log(-np.expm1(-statistics))),
            costs_of(absent, costs.false_positive, costs.true_negative),
            costs_of(present, costs.true_positive, costs.false_negative),
        )

    def curve(self, present: Any, absent: Any, truth: Values) -> Values:
        """The RB-EROC curve as `x` and `y` at each `log_tau`."""
        answers = [self.respond(self._images(X), self.rng_) for X in (present, absent)]
        traced = self.traced(answers[0], answers[1], truth)
        return {name: traced[name] for name in ("log_tau", "x", "y")}
