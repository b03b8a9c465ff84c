"""The Bayesian ideal observer, for detection and for Clarkson's two applications."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit

from ...protocols.costs import Cost, CostMatrix, ErrorCosts, QuadraticCosts
from ...protocols.errors import InputError
from ...protocols.priors import Array, Continuous, Range, Values
from ...protocols.signals import ABSENT_PREFIX
from ...stimuli.backgrounds import GaussianBackground
from ...stimuli.lumpy import LumpyField
from ...stimuli.model import ImageModel
from ...stimuli.signals import SignalModel
from ...study.observations import grouped, prefixed
from . import tracing
from .base import Observer
from .estimators import Quadratic, Searched, SignalClass
from .grid import Grid
from .likelihoods import GaussianLikelihood, Likelihood, PoissonLikelihood, effective_gain, normalise
from .linear import Hotelling, PoissonMatchedFilter
from .posteriors import Direct, Posterior, Sampled, convergence

GRID_TOLERANCE = 0.02
_FINEST_GRID = 2**22
_PROBES = 8


class NoIdealObserver(InputError):
    """The images have no likelihood ratio that readerlab can compute."""


def joined(parts: Sequence[Values]) -> Values:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Ideal(Observer):
    """Λ(g) = ⟨Λ(g | θ)⟩ over the signal's prior, with the estimates and decisions that minimise the risk.

    `model` says how the images were made, so `fit` needs none. `decision_function` is ln Λ. With `costs`, `decide`
    is the risk-minimising observer at one τ = P0 / P1, and `curve` its RB-EROC curve. `estimate` is the estimator
    for τ = 0, which with EROC or LROC costs is the standard ideal's, and `best_classifier` goes with any estimator.
    With `background="known"`, subtract each image's background before passing it in.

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
        model = self.model
        make, lumps = self._route()
        self._ready(model.size, self.random_state)
        self.costs_ = self.costs or ErrorCosts().matrix()
        signals = [signal for signal in (model.signal, model.absent_signal) if signal]
        # MCMC weighs known-background likelihoods, so their grid is refined on images without lumps.
        refined = [self._refined(signal, make, with_background=not lumps) for signal in signals]
        likelihoods: list[Any] = [likelihood for likelihood, _ in refined]
        self.grid_change_ = max(change for _, change in refined)
        self.posterior_ = (
            Sampled(likelihoods, lumps, self.steps, self.chains, self.random_state) if lumps else Direct(likelihoods)
        )
        grids = [likelihood.grid for likelihood in likelihoods]
        self.classes_of_signal_ = SignalClass("", grids[0]), SignalClass(ABSENT_PREFIX, grids[1] if grids[1:] else None)
        if not lumps and sum(grid.size for grid in grids) == 1:
            self.snr_ = self._snr(likelihoods[0])
        self.estimators_ = self._estimators()
        return self

    def _route(self) -> tuple[Callable[[SignalModel, Grid], Likelihood], LumpyField | None]:
        model, field = self.model, self.model.field
        if field is None or model.signal is None:
            raise NoIdealObserver("there is no ideal observer for imported images, whose distribution is unknown.")
        flat = isinstance(field, GaussianBackground) and not field.texture
        if not flat and any(s and s.shape.insertion == "multiplicative" for s in (model.signal, model.absent_signal)):
            raise NoIdealObserver("there is no ideal observer here for a multiplicative signal on a random background.")
        if (gain := model.gain) is not None:
            if not flat or model.white_variance or model.correlated or self.background == "known":
                raise NoIdealObserver(
                    "there is an ideal observer here for Poisson noise only alone, on a flat background."
                )
            return lambda signal, grid: PoissonLikelihood(signal, grid, float(np.mean(model.mean)), gain), None  # type: ignore[arg-type]
        mean, covariance, lumps = model.mean, model.gaussian_noise, None
        if self.background == "known":
            mean = np.zeros(model.size)
        elif isinstance(field, GaussianBackground):
            covariance += field.covariance
        elif isinstance(field, LumpyField) and covariance.is_white:
            mean, lumps = np.full(model.size, field.level), field
        else:
            raise NoIdealObserver(
                "there is no ideal observer here for clustered lumpy backgrounds, or lumpy ones in correlated noise. "
                'background = "known" gives an upper bound.'
            )
        return lambda signal, grid: GaussianLikelihood(signal, grid, mean, covariance), lumps  # type: ignore[arg-type]

    def probes(self, signal: SignalModel | None, with_background: bool) -> Array:
        """A few images of its own making, half of them with the signal."""
        model, rng = self.model, np.random.default_rng([self.random_state, 1])
        assert model.field
        images = []
        for own in [signal, None] * _PROBES:
            background = np.full(model.size, getattr(model.field, "level", 0.0) * (self.background != "known"))
            background = model.field.draw(rng) if with_background and self.background != "known" else background
            images.append(model.compose(background, own, own.draw(rng) if own else {}, rng))
        return np.stack(images)

    def _refined(
        self, signal: SignalModel, make: Callable[[SignalModel, Grid], Likelihood], with_background: bool
    ) -> tuple[Likelihood, float]:
        """Double the nodes of each random parameter until ln Λ stops changing. Also gives the last change seen."""
        free = [name for name, prior in signal.priors.items() if isinstance(prior, Continuous)]
        counts = dict.fromkeys(signal.priors, self.nodes or 8) | {"position": 1}

        def grid_for(counts: dict[str, int]) -> Grid:
            return Grid.over(signal.priors, lambda name, prior: prior.quadrature(counts[name]), counts["position"])

        def log_ratios(likelihood: Likelihood) -> Array:
            return np.concatenate([normalise(likelihood(probe[None])) for probe in probes])

        best, worst = make(signal, grid_for(counts)), 0.0
        if self.nodes or not free:
            return best, worst
        probes = self.probes(signal, with_background)
        current = log_ratios(best)
        for axis in dict.fromkeys("position" if name in ("x", "y") else name for name in free):
            change = np.inf
            while 4 * best.grid.size <= _FINEST_GRID and counts[axis] < (8 if axis == "position" else 512):
                finer = make(signal, grid_for(counts | {axis: 2 * counts[axis]}))
                refined = log_ratios(finer)
                # Far from even odds, a small change in ln Λ changes no decision.
                change = float(np.sqrt(np.mean(((refined - current) / np.maximum(1, np.abs(refined) / 10)) ** 2)))
                if change < GRID_TOLERANCE:
                    break
                best, current, counts[axis] = finer, refined, 2 * counts[axis]
            worst = max(worst, change if np.isfinite(change) else 0.0)
        return best, worst

    def _snr(self, likelihood: Likelihood) -> float:
        model = self.model
        assert model.signal
        if not (signal := model.signal.render()).any():
            return 0.0
        if isinstance(likelihood, GaussianLikelihood):
            return Hotelling(signal * effective_gain(model.signal, likelihood.mean), likelihood.covariance).fit().snr_
        assert model.mean is not None
        return (
            PoissonMatchedFilter(
                signal * effective_gain(model.signal, model.mean) / model.gain, model.mean / model.gain
            )
            .fit()
            .snr_
        )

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
        posteriors = list(self.posterior_(self.probes(self.model.signal, with_background=True)[:_PROBES], extend=False))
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
        masses, answers, estimate = self._masses(posterior), {"rating": posterior.log_ratio}, {}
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
        traced = self.traced(*(self.respond(self._images(X), self.rng_) for X in (present, absent)), truth)
        return {name: traced[name] for name in ("log_tau", "x", "y")}
