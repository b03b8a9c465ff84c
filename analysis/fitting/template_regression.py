"""A reader's weights on some features, as a scikit-learn estimator."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import KFold
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from readerlab.analysis.observers.validation import encode_labels, require_number
from readerlab.core.errors import InputError
from readerlab.core.threads import with_own_threads
from readerlab.core.types import Array

_ALPHAS = np.geomspace(0.1, 1e4, 11)
_MOST_TRIALS_FOR_PENALTY = 4000
_FOLDS = 5


class TemplateRegression(ClassifierMixin, BaseEstimator):
    """A reader's weights on some features, by ridge probit regression: P(second chosen) = Φ(wᵀx + b).

    A sample is a trial. Its features x are those of the second alternative less those of the first, and its label is
    the alternative that was chosen.

    Parameters
    ----------
    alpha : float, optional
        The penalty is `alpha` ‖w‖² / 2, on features that are scaled together to a mean square of 1. By default it is
        picked from 0.1 to 10,000 by five-fold cross-validation. 0 gives plain probit regression.

    Attributes
    ----------
    coef_ : ndarray of shape (features,)
        The weights w, in the features' own units.
    coef_se_ : ndarray of shape (features,)
        Their standard errors, from the curvature of the penalised log likelihood.
    intercept_ : float
        The preference b for the second alternative.
    alpha_ : float
        The penalty that was used.
    classes_ : ndarray of shape (2,)
        The labels of the first and of the second alternative.
    n_features_in_ : int
        The number of features.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(5000, 2))
    >>> TemplateRegression().fit(X, X @ [1, -0.5] > rng.normal(size=5000)).coef_.round(1)
    array([ 1. , -0.5])
    """

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @with_own_threads
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the weights to a reader's choices.

        Parameters
        ----------
        X : array-like of shape (trials, features)
            The second alternative's features less the first's.
        y : array-like of shape (trials,)
            The alternative that was chosen. Any two labels will do, and the greater one means the second.

        Returns
        -------
        self
        """
        if self.alpha is not None:
            require_number("alpha", self.alpha)
        features = self._checked_features(X, reset=True)
        self.classes_, chose_second = encode_labels(y, len(features))
        if not chose_second.any():
            raise InputError("y holds only one class. Give trials with each of the two choices.")

        unit = np.sqrt(np.mean(features**2)) or 1.0
        # With each row's sign set by its label, every trial has the likelihood Φ(row · weights).
        signs = np.where(chose_second, 1.0, -1.0)
        design = signs[:, None] * np.column_stack([features / unit, np.ones(len(features))])
        self.alpha_ = _cross_validated_alpha(design) if self.alpha is None else self.alpha
        weights, curvature = _ridge_probit(design, self.alpha_, np.zeros(design.shape[1]))
        self.coef_ = weights[:-1] / unit
        self.coef_se_ = np.sqrt(np.diag(np.linalg.inv(curvature))[:-1]) / unit
        self.intercept_ = float(weights[-1])
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Give the reader's leaning on each trial.

        Parameters
        ----------
        X : array-like of shape (trials, features)
            As in `fit`.

        Returns
        -------
        ndarray of shape (trials,)
            wᵀx + b, which is positive where the second alternative is the likelier choice.
        """
        check_is_fitted(self)
        return self._checked_features(X, reset=False) @ self.coef_ + self.intercept_

    def predict_proba(self, X: ArrayLike) -> Array:
        """Give the chance of each choice.

        Parameters
        ----------
        X : array-like of shape (trials, features)
            As in `fit`.

        Returns
        -------
        ndarray of shape (trials, 2)
            The chances, in the order of `classes_`.
        """
        return ndtr(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> Array:
        """Give the likelier choice.

        Parameters
        ----------
        X : array-like of shape (trials, features)
            As in `fit`.

        Returns
        -------
        ndarray of shape (trials,)
            One of `classes_` for each trial.
        """
        prefers_second = self.decision_function(X) > 0
        return self.classes_[prefers_second.astype(int)]

    def _checked_features(self, X: Any, reset: bool) -> Array:
        try:
            return validate_data(self, X, dtype=float, reset=reset)
        except ValueError as error:
            raise InputError(str(error)) from None


def _cross_validated_alpha(design: Array) -> float:
    """The penalty with the highest held-out log likelihood. It stands for a prior, so some of many trials settle it."""
    design = design[:: math.ceil(len(design) / _MOST_TRIALS_FOR_PENALTY)]
    held_out = np.zeros(len(_ALPHAS))
    for training, testing in KFold(min(_FOLDS, len(design)), shuffle=True, random_state=0).split(design):
        training_design = design[training]
        testing_design = design[testing]
        weights = np.zeros(design.shape[1])
        # From the strongest penalty down, each fit starts at the last one's weights, which are close.
        for index in reversed(range(len(_ALPHAS))):
            weights, _ = _ridge_probit(training_design, _ALPHAS[index], weights, tolerance=1e-3)
            held_out[index] += log_ndtr(testing_design @ weights).sum()
    return float(_ALPHAS[held_out.argmax()])


def _ridge_probit(design: Array, alpha: float, start: Array, tolerance: float = 1e-9) -> tuple[Array, Array]:
    """Newton's method on the penalised log likelihood, which is concave. Gives the weights and the curvature.

    The last weight is the intercept, and is all but unpenalised. The error that remains is about `tolerance` squared.
    """
    penalties = np.full(design.shape[1], float(alpha))
    penalties[-1] *= 1e-6
    weights = start
    for _ in range(100):
        z = design @ weights
        slopes = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)  # Of ln Φ(z).
        curvature = design.T * (slopes * (z + slopes)) @ design + np.diag(penalties + 1e-9)
        step = np.linalg.solve(curvature, design.T @ slopes - penalties * weights)
        weights = weights + step
        if np.abs(step).max() < tolerance:
            break
    return weights, curvature
