"""Fits to readers' choices as scikit-learn estimators, on images or on plain feature arrays."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr, ndtr
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import KFold
from sklearn.utils.validation import check_is_fitted, validate_data

from readerlab.analysis.fitting.choices import Choices, Features, bernoulli, noise_basis
from readerlab.analysis.observers.base import as_images, as_labels
from readerlab.analysis.observers.linear import CHANNEL_NOISES, ChannelizedHotelling
from readerlab.analysis.observers.statistics import project
from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array


def side_signs(present_side: Any, count: int) -> Array:
    """From 0 for left and 1 for right, with None or NaN for unknown."""
    return np.nan_to_num(2 * np.broadcast_to(np.asarray(present_side, float), count) - 1)


class FittedObserver(ClassifierMixin, BaseEstimator):
    """A linear observer with the internal noise, lapse rate and side bias that best explain a reader's choices.

    P(correct) = lapse / 2 + (1 - lapse) Φ(wᵀ(present - absent) / (√2 σ) ± side_bias)

    X is (trial, alternative, ...) with the signal-present alternative first, and holds images, channel outputs or
    decision variables. y is whether the reader was right. By default `observer` is Hotelling's on X's features.
    It learns from X whatever it isn't given. `noise` is "decision" or a kind of channel noise.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(4000, 2)) + [1.5, 0]
    >>> seen = X + rng.normal(scale=0.8, size=X.shape)
    >>> round(FittedObserver().fit(X, seen[:, 0] > seen[:, 1]).internal_noise_, 1)
    0.8
    """

    def __init__(
        self, observer: Any = None, noise: str = "decision", lapse: bool = True, side_bias: bool = True
    ) -> None:
        self.observer, self.noise, self.lapse, self.side_bias = observer, noise, lapse, side_bias

    def _flat(self, X: Any, size: Any = None) -> Array:
        X = np.asarray(X)
        if X.ndim < 2 or X.shape[1] < 2:
            raise InputError("X must be (trial, alternative, ...), with the signal-present alternative first.")
        return as_images(X.reshape(len(X) * X.shape[1], *(X.shape[2:] or (1,))), size)

    def _features(self, X: Any) -> Features:
        channels, signal, variances = self.basis_
        values = project(self._flat(X, self.observer_.size_), channels).reshape(len(X), -1, 1, len(channels))
        return Features(values, signal[None, None], variances[None, None], np.zeros(len(X), int), np.ones(1))

    def fit(self, X: Any, y: Any, present_side: Any = None) -> Self:
        """Sets `intervals_`, and `internal_noise_`, `lapse_` and `side_bias_`: NaN where the data leave them open."""
        if self.noise not in ("decision", *CHANNEL_NOISES):
            raise unknown("noise", self.noise, ("decision", *CHANNEL_NOISES))
        images, observer = self._flat(X), self.observer
        if observer is None:
            if (count := images[0].size) > 500:
                raise InputError("These look like images. Give the observer to fit, such as ChannelizedHotelling().")
            observer = ChannelizedHotelling(np.eye(count).reshape(count, *images.shape[1:]))
        self.observer_ = clone(observer).fit(images, np.arange(len(images)) % (len(images) // len(X)) == 0)
        self.basis_, self.classes_ = noise_basis(self.observer_.design_, self.noise), np.array([0, 1])
        choices = Choices(self._features(X), as_labels(y, len(X)).astype(float), side_signs(present_side, len(X)))
        fit = choices.fit(choices.free(self.lapse, self.side_bias))
        self.parameters_, self.aic_ = fit.point, fit.aic
        fitted = {name: fit.fitted(name) for name in fit.free}
        self.intervals_ = {name: (own.low, own.high) for name, own in fitted.items()}
        estimates = fit.point | {name: own.estimate for name, own in fitted.items()}
        self.internal_noise_, self.lapse_, self.side_bias_ = (
            estimates[name] for name in ("internal_noise", "lapse", "side_bias")
        )
        return self

    def predict_proba(self, X: Any, present_side: Any = None) -> Array:
        """The chances of a wrong and of a right choice."""
        check_is_fitted(self)
        chance = self._features(X).chance_correct(self.parameters_, side_signs(present_side, len(X)))
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Any) -> Array:
        return self.predict_proba(X).argmax(axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean log likelihood of a trial."""
        return float(np.average(bernoulli(np.asarray(y, float), self.predict_proba(X)[:, 1]), weights=sample_weight))


def _probit(design: Array, signs: Array, penalties: Array, start: Array) -> tuple[Array, Array]:
    """Newton's method on the penalised log likelihood, which is concave. Gives the weights and their covariance."""
    weights = start
    for _ in range(100):
        z = signs * (design @ weights)
        hazard = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        curvature = design.T * (hazard * (z + hazard)) @ design + np.diag(penalties + 1e-9)
        step = np.linalg.solve(curvature, design.T @ (signs * hazard) - penalties * weights)
        weights = weights + step
        if np.abs(step).max() < 1e-9:
            break
    return weights, np.linalg.inv(curvature)


class TemplateRegression(ClassifierMixin, BaseEstimator):
    """A reader's weights on some features, by ridge probit regression: P(second chosen) = Φ(wᵀx + b).

    X is the second alternative's features less the first's, and y whether the second was chosen. The penalty is
    `alpha` |w|² / 2 on features of unit mean square, and by default is picked by cross-validation.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(5000, 2))
    >>> TemplateRegression().fit(X, X @ [1, -0.5] > rng.normal(size=5000)).coef_.round(1)
    array([ 1. , -0.5])
    """

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any) -> Self:
        X = validate_data(self, X, dtype=float)
        signs, unit = 2.0 * as_labels(y, len(X)) - 1, np.sqrt(np.mean(X**2)) or 1.0
        design, start = np.column_stack([X / unit, np.ones(len(X))]), np.zeros(X.shape[1] + 1)
        penalised = np.append(np.ones(X.shape[1]), 1e-6)

        def held_out(alpha: float) -> float:
            folds = KFold(min(5, len(X)), shuffle=True, random_state=0).split(X)
            fits = ((test, _probit(design[train], signs[train], alpha * penalised, start)[0]) for train, test in folds)
            return sum(log_ndtr(signs[test] * (design[test] @ weights)).sum() for test, weights in fits)

        self.alpha_ = max(np.geomspace(0.1, 1e4, 11), key=held_out) if self.alpha is None else self.alpha
        weights, covariance = _probit(design, signs, self.alpha_ * penalised, start)
        self.coef_, self.intercept_, self.classes_ = weights[:-1] / unit, float(weights[-1]), np.array([0, 1])
        self.coef_se_ = np.sqrt(np.diag(covariance)[:-1]) / unit
        return self

    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False) @ self.coef_ + self.intercept_

    def predict_proba(self, X: Any) -> Array:
        return ndtr(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> Array:
        return (self.decision_function(X) > 0).astype(int)
