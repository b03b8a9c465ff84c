"""Any scikit-learn classifier as an observer."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from readerlab.analysis.observers.answers import Answers
from readerlab.analysis.observers.base import LabelledImages, Observer, external_sd
from readerlab.analysis.observers.statistics import project
from readerlab.analysis.observers.validation import as_finite_array, finite, require_number
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array


class Classifier(Observer):
    """Rates images by a classifier's decision function or, if it has none, by its probability less a half.

    Parameters
    ----------
    classifier : scikit-learn classifier
        It is cloned, and the clone is trained.
    channels : array-like of shape (channels, rows, columns), optional
        Channels whose outputs are its features, such as those of `make_channels`. By default it sees the pixels.
    internal_noise : float, default=0.0
        The SD of the noise added to the decision variable, as a multiple of its SD on held-out images.
    random_state : int or numpy.random.Generator, optional
        Seeds the internal noise.

    Attributes
    ----------
    classifier_ : scikit-learn classifier
        The trained clone.
    noise_sd_ : float
        The SD of the internal noise.
    classes_ : ndarray of shape (2,)
        The labels. The second is the signal's.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = np.random.default_rng(0).normal(size=(100, 4, 4)), np.arange(100) % 2
    >>> Classifier(LogisticRegression()).fit(X + y[:, None, None], y).decision_function(X).shape
    (100,)
    """

    def __init__(
        self,
        classifier: BaseEstimator,
        channels: ArrayLike | None = None,
        internal_noise: float = 0.0,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.classifier = classifier
        self.channels = channels
        self.internal_noise = internal_noise
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            Training images.
        y : array-like of shape (images,)
            Their labels, of which the greater is the signal's.

        Returns
        -------
        self
            The fitted observer.
        """
        require_number("internal_noise", self.internal_noise)
        method = rating_method(self.classifier)
        channels = None if self.channels is None else as_finite_array("channels", self.channels)
        if channels is not None and channels.ndim < 3:
            raise InputError("channels must be an array shaped (channels, rows, columns).")
        sample = LabelledImages.checked(X, y, None if channels is None else channels.shape[1:])
        if not sample.has_signal.any():
            raise InputError("y holds only one class. Give samples of both.")
        self._start_fit(Geometry(sample.images.shape[1:]), sample, self.random_state)
        self.method_ = method

        features, labels = self._features(sample.images), sample.has_signal.astype(int)
        self.classifier_ = clone(self.classifier).fit(features, labels)
        if self.internal_noise:
            from sklearn.model_selection import cross_val_predict  # Slow to import.

            held_out = cross_val_predict(self.classifier, features, labels, cv=3, method=method)
            self.external_sd_ = external_sd(_as_ratings(held_out), sample.has_signal)
            self.noise_sd_ = self.internal_noise * self.external_sd_
        return self

    def answer(self, images: Array, rng: np.random.Generator) -> Answers:
        rate = getattr(self.classifier_, self.method_)
        return Answers(_as_ratings(rate(self._features(images))))

    def _features(self, images: Array) -> Array:
        if self.channels is None:
            return finite(images.reshape(len(images), -1))
        return project(images, np.asarray(self.channels))


def rating_method(classifier: BaseEstimator) -> str:
    """The name of the method by which a classifier rates."""
    for method in ("decision_function", "predict_proba"):
        if hasattr(classifier, method):
            return method
    raise InputError(f"classifier must have decision_function or predict_proba, and {classifier!r} has neither.")


def _as_ratings(output: Array) -> Array:
    """A decision function as it is, or two columns of probabilities as one that is 0 at even odds."""
    return output[:, 1] - 0.5 if output.ndim == 2 else output
