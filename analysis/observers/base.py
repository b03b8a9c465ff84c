"""The contract that every observer keeps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from readerlab.analysis.observers.answers import Answers
from readerlab.analysis.observers.areas import area_under_curve, se_by_chance
from readerlab.analysis.observers.validation import (
    as_finite_array,
    as_images,
    encode_labels,
    patient_numbers,
    random_generator,
)
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Shape
from readerlab.core.threads import with_own_threads
from readerlab.core.types import Array, Values

_IMAGES_TO_CHECK_LABELS = 200


@dataclass(frozen=True)
class LabelledImages:
    """What `fit` was given, once it has been checked."""

    images: Array
    has_signal: Array
    classes: Array
    patients: Array | None = None
    """A number for each image's patient, or None if the images are independent."""
    shape_is_lost: bool = False
    """Whether the images came as flat rows of no square length, and so stand as one row of pixels."""

    @classmethod
    def checked(cls, X: Any, y: Any, shape: Shape | None, patients: Any = None) -> LabelledImages:
        """From the arguments of `fit`, with the shape that the images must have if that is known."""
        images = as_images(X, shape)
        classes, has_signal = encode_labels(y, len(images))
        numbers = None if patients is None else patient_numbers(patients, len(images))
        shape_is_lost = shape is None and images.shape[1] == 1 and np.asarray(X).ndim == 2
        return cls(images, has_signal, classes, numbers, shape_is_lost)

    def subset(self, members: Array) -> LabelledImages:
        """Some of the images."""
        patients = None if self.patients is None else self.patients[members]
        return LabelledImages(self.images[members], self.has_signal[members], self.classes, patients)

    def first_of_each_class(self, count: int) -> LabelledImages:
        """At most so many images with the signal, and as many without."""
        place_in_class = np.where(self.has_signal, np.cumsum(self.has_signal), np.cumsum(~self.has_signal))
        return self.subset(place_in_class <= count)


def external_sd(ratings: Array, has_signal: Array) -> float:
    """The root of the two classes' mean variance."""
    present, absent = ratings[has_signal], ratings[~has_signal]
    if min(len(present), len(absent)) < 2:
        raise InputError("Internal noise needs at least two training images of each class.")
    return float(np.sqrt((present.var(ddof=1) + absent.var(ddof=1)) / 2))


class Observer(ClassifierMixin, BaseEstimator):
    """A model observer, as a scikit-learn classifier of images.

    A subclass defines `fit`, which calls `_start_fit`, and `answer`.
    """

    geometry_: Geometry
    classes_: Array
    noise_sd_: float
    """Of the internal noise on the decision variable."""
    external_sd_: float
    """Of the decision variable without that noise. It is NaN where it wasn't measured."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.three_d_array = True
        return tags

    def answer(self, images: Array, rng: np.random.Generator) -> Answers:
        """Rate images that have been checked, and estimate whatever it can.

        Parameters
        ----------
        images : ndarray of shape (images, rows, columns)
            Floating-point images of the fitted shape.
        rng : numpy.random.Generator
            The source of any noise that comes before the decision variable.

        Returns
        -------
        Answers
            Its `ratings` leave out the noise on the decision variable, whose SD is `noise_sd_`.
        """
        raise NotImplementedError

    @with_own_threads
    def decision_function(self, X: ArrayLike) -> Array:
        """Rate each image.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.

        Returns
        -------
        ndarray of shape (images,)
            The test statistic, with any internal noise. Larger favours the signal.
        """
        ratings = self.answer(self._checked_images(X), self.rng_).ratings
        if self.noise_sd_:
            ratings = ratings + self.noise_sd_ * self.rng_.standard_normal(len(ratings))
        return ratings

    @with_own_threads
    def estimate(self, X: ArrayLike) -> Values:
        """Estimate the signal's parameters on each image.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.

        Returns
        -------
        dict of ndarray of shape (images,)
            The estimates, by parameter. It is empty for an observer that only detects.
        """
        return self.answer(self._checked_images(X), self.rng_).estimates

    def predict(self, X: ArrayLike) -> Array:
        """Label each image.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.

        Returns
        -------
        ndarray of shape (images,)
            The signal's label, `classes_[1]`, where the rating is above 0, and otherwise `classes_[0]`.
        """
        says_present = self.decision_function(X) > 0
        return self.classes_[says_present.astype(int)]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the area under the ROC curve.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            The images.
        y : array-like of shape (images,)
            Their labels, of which the greater is the signal's.
        sample_weight : array-like of shape (images,), optional
            A weight for each image.

        Returns
        -------
        float
            The area.
        """
        ratings = self.decision_function(X)
        labels, has_signal = encode_labels(y, len(ratings))
        if self._has_seen_labels and labels.tolist() != self.classes_.tolist():
            raise InputError(f"y holds the labels {labels.tolist()}, but `fit` was given {self.classes_.tolist()}.")
        if not has_signal.any():
            raise InputError("y holds only one class. Give samples of both.")
        weights = None if sample_weight is None else as_finite_array("sample_weight", sample_weight, ratings.shape)
        return area_under_curve(ratings, has_signal, weights)

    def _start_fit(self, geometry: Geometry, sample: LabelledImages | None, random_state: Any = None) -> None:
        # One running stream, so that two calls never get the same noise.
        self.rng_ = random_generator(random_state)
        self.geometry_ = geometry
        self.n_features_in_ = geometry.pixels
        self.classes_ = sample.classes if sample else np.array([0, 1])
        self._has_seen_labels = bool(sample and sample.has_signal.any())
        self.noise_sd_ = 0.0
        self.external_sd_ = np.nan

    def _require_signal_in_greater_label(self, sample: LabelledImages | None) -> None:
        """For an observer that is told the signal. With labels such as "lesion" and "normal", it would be inverted."""
        if sample is None or sample.classes.tolist() in ([0, 1], [-1, 1]):
            return
        checked = sample.first_of_each_class(_IMAGES_TO_CHECK_LABELS)
        ratings = self.answer(checked.images, np.random.default_rng(0)).ratings
        if area_under_curve(ratings, checked.has_signal) < 0.5 - 2.5 * se_by_chance(checked.has_signal):
            lesser, greater = sample.classes.tolist()
            raise InputError(
                f"The greater label, {greater!r}, is taken to be the signal's, but the signal shows in the images "
                f"labelled {lesser!r}. Give `y == {lesser!r}` as the labels."
            )

    def _checked_images(self, X: Any) -> Array:
        check_is_fitted(self)
        return as_images(X, self.geometry_.shape, type(self).__name__)
