"""Any scikit-learn classifier as an observer."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from readerlab.analysis.observers.base import Observer, as_images, as_labels, external_sd, finite
from readerlab.analysis.observers.statistics import project
from readerlab.core.types import Array, Values


class Classifier(Observer):
    """Rates images by a classifier's decision function or probability, on their pixels or on an array of channels.

    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = np.random.default_rng(0).normal(size=(100, 4, 4)), np.arange(100) % 2
    >>> Classifier(LogisticRegression()).fit(X + y[:, None, None], y).decision_function(X).shape
    (100,)
    """

    def __init__(
        self, classifier: Any, channels: Any = None, internal_noise: float = 0.0, random_state: int | None = None
    ) -> None:
        self.classifier, self.channels, self.internal_noise, self.random_state = (
            classifier,
            channels,
            internal_noise,
            random_state,
        )

    def _features(self, images: Array) -> Array:
        return finite(images.reshape(len(images), -1)) if self.channels is None else project(images, self.channels)

    def fit(self, X: Any, y: Any) -> Self:
        from sklearn.model_selection import cross_val_predict

        images = as_images(X, None if self.channels is None else self.channels.shape[1:])
        features, labels = self._features(images), as_labels(y, len(images))
        self.classifier_ = clone(self.classifier).fit(features, labels.astype(int))
        self._ready(images.shape[1:], self.random_state)
        self.method_ = "decision_function" if hasattr(self.classifier_, "decision_function") else "predict_proba"
        if self.internal_noise:
            held_out = cross_val_predict(self.classifier, features, labels.astype(int), cv=3, method=self.method_)
            self.noise_sd_ = self.internal_noise * external_sd(_centred(held_out), labels)
        return self

    def respond(self, images: Array, rng: np.random.Generator) -> Values:
        return {"rating": _centred(getattr(self.classifier_, self.method_)(self._features(images)))}


def _centred(output: Array) -> Array:
    return output[:, 1] - 0.5 if output.ndim == 2 else output
