"""The contract that every observer keeps."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from readerlab.core.arrays import grouped
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.stimuli.covariance import Size


def as_images(X: Any, size: Size | None = None) -> Array:
    """A stack of images, without copying. Flat rows become images of `size`, or square ones, or stay one row high."""
    images = np.asarray(X)
    if images.dtype.kind != "f":
        images = images.astype(np.float32)
    if images.ndim == 2:
        side = math.isqrt(pixels := images.shape[1])
        guess = (side, side) if side**2 == pixels else (1, pixels)
        images = images.reshape(len(images), *(size if size and math.prod(size) == pixels else guess))
    if images.ndim != 3 or (size and images.shape[1:] != tuple(size)):
        wanted = f"(images, {size[0]}, {size[1]})" if size else "(images, rows, columns)"
        raise InputError(f"Expected images shaped {wanted}, not {np.shape(X)}.")
    return images


def as_labels(y: Any, count: int) -> Array:
    labels = np.asarray(y)
    if labels.shape != (count,) or not np.isin(labels, (0, 1)).all():
        raise InputError("y must hold a label for each image: 1 with the signal, 0 without.")
    return labels.astype(bool)


def finite(values: Array) -> Array:
    """Checking what comes out of an image is far cheaper than checking every pixel, and catches the same."""
    if not np.isfinite(values).all():
        raise InputError("The images hold NaN or infinite values.")
    return values


def external_sd(ratings: Array, labels: Array) -> float:
    """The root of the two classes' mean variance."""
    if min(labels.sum(), (~labels).sum()) < 2:
        raise InputError("Internal noise needs at least two training images of each class.")
    return float(np.sqrt((ratings[labels].var(ddof=1) + ratings[~labels].var(ddof=1)) / 2))


class Observer(ClassifierMixin, BaseEstimator):
    """`fit`, then `decision_function` and `estimate`. A subclass defines `fit` and `respond`."""

    size_: Size
    noise_sd_: float
    """Of the internal noise on the decision variable."""

    def respond(self, images: Array, rng: np.random.Generator) -> Values:
        """`rating`, before any noise on the decision variable, and `estimate/P` for each parameter."""
        raise NotImplementedError

    def _ready(self, size: Size, random_state: int | None = None) -> None:
        self.size_, self.classes_, self.noise_sd_ = size, np.array([0, 1]), 0.0
        # One running stream, so that two calls never get the same noise.
        self.rng_ = np.random.default_rng(random_state)

    def _images(self, X: Any) -> Array:
        check_is_fitted(self)
        return as_images(X, self.size_)

    def decision_function(self, X: Any) -> Array:
        """The test statistic of each image, with any internal noise. Larger favours the signal."""
        ratings = self.respond(self._images(X), self.rng_)["rating"]
        return ratings + self.noise_sd_ * self.rng_.standard_normal(len(ratings)) if self.noise_sd_ else ratings

    def estimate(self, X: Any) -> Values:
        """Each signal parameter's estimate on each image. It is empty for an observer that only detects."""
        return grouped(self.respond(self._images(X), self.rng_), "estimate")

    def predict(self, X: Any) -> Array:
        return (self.decision_function(X) > 0).astype(int)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The area under the ROC curve."""
        from sklearn.metrics import roc_auc_score

        return float(roc_auc_score(y, self.decision_function(X), sample_weight=sample_weight))
