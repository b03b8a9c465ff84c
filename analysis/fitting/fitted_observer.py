"""The fit of internal noise, lapses and side bias as a scikit-learn estimator, on images or on plain features."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from readerlab.analysis.fitting.choices import Choices, bernoulli_log_likelihood, side_signs
from readerlab.analysis.fitting.features import Features, NoiseBasis
from readerlab.analysis.observers import ChannelizedHotelling
from readerlab.analysis.observers.contrast import fixed_contrast_factor
from readerlab.analysis.observers.design import CHANNEL_NOISES
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.analysis.observers.slice_channels import mixed
from readerlab.analysis.observers.statistics import project
from readerlab.analysis.observers.validation import as_images, encode_labels, require_choice
from readerlab.core.errors import InputError
from readerlab.core.geometry import Shape
from readerlab.core.threads import with_own_threads
from readerlab.core.types import Array

_MOST_PLAIN_FEATURES = 500
"""With more than this, X is taken to hold images, for which Hotelling's observer on every pixel is a poor default."""


class FittedObserver(ClassifierMixin, BaseEstimator):
    """A linear observer with the internal noise, lapse rate and side bias that best explain a reader's choices.

    For a template w and internal noise of SD σ, the chance of a right choice between two images is

        lapse / 2 + (1 - lapse) Φ(wᵀ(present - absent) / (√2 σ) ± side_bias)

    A sample is a trial, and its label is whether the reader was right. Internal noise is measured against the external
    SD, which leaves out any clear changes of the signal's contrast between trials. For channel noise on such trials,
    give the observer its `covariance`.

    Parameters
    ----------
    observer : Hotelling, NonPrewhitening or ChannelizedHotelling, optional
        The observer that gives the template. It learns from X whatever it isn't given. By default it is Hotelling's
        observer on the features of X.
    noise : {"decision", "uniform", "variance", "covariance"}, default "decision"
        Where internal noise enters: on the decision variable, or on the channels. There it is equal on all, in
        proportion to each one's variance, or in proportion to their covariance.
    lapse : bool, default True
        Whether to fit a fraction of trials on which the reader guesses.
    side_bias : bool, default True
        Whether to fit a preference for one side, which needs `present_side` and 10 or more wrong choices.

    Attributes
    ----------
    internal_noise_ : float
        The internal SD, as a multiple of the external SD. Like the next two, it is NaN where the data leave it open.
    lapse_ : float
        The fraction of guesses.
    side_bias_ : float
        The probit shift towards the right or second image.
    intervals_ : dict of (float, float)
        The 95% profile-likelihood interval of each fitted parameter. An end that the data leave open is NaN.
    parameters_ : dict of float
        The parameters where the likelihood is highest, which are the ones that predictions use.
    aic_ : float
        Akaike's information criterion.
    observer_ : LinearObserver
        The trained observer, without the fitted noise.
    basis_ : NoiseBasis
        The channels through which the images are seen.
    classes_ : ndarray of shape (2,)
        The labels of a wrong and of a right choice.
    n_features_in_ : int
        The length of the second axis of X, which is the number of alternatives.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(4000, 2)) + [1.5, 0]
    >>> seen = X + rng.normal(scale=0.8, size=X.shape)
    >>> round(FittedObserver().fit(X, seen[:, 0] > seen[:, 1]).internal_noise_, 1)
    0.8
    """

    def __init__(
        self,
        observer: LinearObserver | None = None,
        noise: str = "decision",
        lapse: bool = True,
        side_bias: bool = True,
    ) -> None:
        self.observer = observer
        self.noise = noise
        self.lapse = lapse
        self.side_bias = side_bias

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # Most choices are right, so that is mostly what it predicts.
        tags.input_tags.three_d_array = True
        return tags

    @with_own_threads
    def fit(self, X: ArrayLike, y: ArrayLike, present_side: ArrayLike | None = None) -> Self:
        """Train the observer, and fit its parameters to a reader's choices.

        Parameters
        ----------
        X : array-like of shape (trials, alternatives, ...)
            Images, channel outputs or decision variables, with the signal-present alternative first.
        y : array-like of shape (trials,)
            Whether the reader was right. Any two labels will do, and the greater one means right.
        present_side : array-like of shape (trials,), optional
            For pairs, 0 where the signal was on the left or first and 1 where it was on the right or second. NaN
            stands for unknown.

        Returns
        -------
        self
        """
        self._check_parameters()
        trials = self._checked_trials(X, reset=True)
        self.classes_, correct = encode_labels(y, len(trials))
        sides = _checked_sides(present_side, trials)

        images = _as_stack(trials)
        has_signal = np.arange(len(images)) % trials.shape[1] == 0
        observer = _hotelling_on_features(images) if self.observer is None else clone(self.observer)
        # The reader's noise is what is fitted, so any that the observer was given plays no part.
        noise_settings = {"internal_noise", "channel_noise"} & set(observer.get_params())
        observer.set_params(**dict.fromkeys(noise_settings, 0.0))
        self.observer_ = observer.fit(images, has_signal)
        self.basis_ = self._noise_basis(images, trials.shape[1])

        choices = Choices(self._features(trials), correct.astype(float), sides)
        fit = choices.fit(choices.free_parameters(self.lapse, self.side_bias))
        estimates = {name: fit.estimate(name) for name in fit.free}
        values = fit.parameters | {name: estimate.estimate for name, estimate in estimates.items()}
        self.internal_noise_ = values["internal_noise"]
        self.lapse_ = values["lapse"]
        self.side_bias_ = values["side_bias"]
        self.intervals_ = {name: (estimate.low, estimate.high) for name, estimate in estimates.items()}
        self.parameters_ = fit.parameters
        self.aic_ = fit.aic
        return self

    def predict_proba(self, X: ArrayLike, present_side: ArrayLike | None = None) -> Array:
        """Give the chances of a wrong and of a right choice.

        Parameters
        ----------
        X : array-like of shape (trials, alternatives, ...)
            As in `fit`.
        present_side : array-like of shape (trials,), optional
            As in `fit`. Without it, the side bias plays no part.

        Returns
        -------
        ndarray of shape (trials, 2)
            The chances, in the order of `classes_`.
        """
        check_is_fitted(self)
        trials = self._checked_trials(X, reset=False)
        chance = self._features(trials).chance_correct(self.parameters_, _checked_sides(present_side, trials))
        return np.column_stack([1 - chance, chance])

    def predict(self, X: ArrayLike) -> Array:
        """Say whether the reader is more likely to be right or wrong on each trial.

        Parameters
        ----------
        X : array-like of shape (trials, alternatives, ...)
            As in `fit`.

        Returns
        -------
        ndarray of shape (trials,)
            One of `classes_` for each trial.
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure how well the fit predicts some choices.

        Parameters
        ----------
        X : array-like of shape (trials, alternatives, ...)
            As in `fit`.
        y : array-like of shape (trials,)
            One of `classes_` for each trial.
        sample_weight : array-like of shape (trials,), optional
            A weight for each trial.

        Returns
        -------
        float
            The mean log likelihood of a trial.
        """
        chance = self.predict_proba(X)[:, 1]
        labels = np.asarray(y)
        if labels.shape != chance.shape or not np.isin(labels, self.classes_).all():
            raise InputError(f"y must hold one of the labels {self.classes_.tolist()} for each trial.")
        log_likelihoods = bernoulli_log_likelihood((labels == self.classes_[1]).astype(float), chance)
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return float(np.average(log_likelihoods, weights=weights))

    def _check_parameters(self) -> None:
        require_choice("noise", self.noise, ("decision", *CHANNEL_NOISES))
        if self.observer is not None and not isinstance(self.observer, LinearObserver):
            raise InputError(
                "observer must be a Hotelling, a NonPrewhitening or a ChannelizedHotelling, "
                f"not {type(self.observer).__name__}."
            )
        for name, value in (("lapse", self.lapse), ("side_bias", self.side_bias)):
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{name} says whether to fit that parameter, so it is True or False, not {value!r}.")

    def _checked_trials(self, X: Any, reset: bool) -> Array:
        try:
            return validate_data(self, X, reset=reset, allow_nd=True, ensure_min_features=2 if reset else 1)
        except ValueError as error:
            raise InputError(
                f"X must be (trial, alternative, ...), with the signal-present alternative first. {error}"
            ) from None

    def _noise_basis(self, images: Array, alternatives: int) -> NoiseBasis:
        basis = NoiseBasis.of(self.observer_.design_, self.noise)
        if self.noise != "decision" or self.observer_.covariance is not None:
            return basis
        # An SD learned from the images includes any changes of the signal's contrast, which are not noise.
        ratings = project(images, basis.channels).reshape(-1, alternatives)
        factor = fixed_contrast_factor(ratings[:, 0], ratings[:, 1], amplitudes=None)
        return replace(basis, channels=mixed(np.eye(1) / (factor or 1), basis.channels))

    def _features(self, trials: Array) -> Features:
        outputs = project(_as_stack(trials, self.observer_.geometry_.shape), self.basis_.channels)
        return Features.from_channels([outputs.reshape(*trials.shape[:2], -1)], [self.basis_], np.ones(1))


def _as_stack(trials: Array, shape: Shape | None = None) -> Array:
    """Every alternative of every trial as an image. A decision variable is an image of one pixel."""
    return as_images(trials.reshape(-1, *(trials.shape[2:] or (1,))), shape, "FittedObserver")


def _hotelling_on_features(images: Array) -> LinearObserver:
    count = images[0].size
    if count > _MOST_PLAIN_FEATURES:
        raise InputError("These look like images. Give the observer to fit, such as ChannelizedHotelling().")
    return ChannelizedHotelling(np.eye(count).reshape(count, *images.shape[1:]))


def _checked_sides(present_side: ArrayLike | None, trials: Array) -> Array:
    if present_side is None:
        return np.zeros(len(trials))
    if trials.shape[1] != 2:
        raise InputError("present_side goes with pairs, not with more alternatives.")
    problem = InputError("present_side must hold 0 (left or first), 1 (right or second) or NaN for each trial.")
    try:
        signs = side_signs(present_side, len(trials))
    except ValueError:
        raise problem from None
    sides = np.asarray(present_side, float)
    if not (np.isin(sides, (0, 1)) | np.isnan(sides)).all():
        raise problem
    return signs
