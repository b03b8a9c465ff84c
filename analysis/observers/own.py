"""The user's own function, PyTorch model or estimator as an observer."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from readerlab.analysis.observers.answers import Answers
from readerlab.analysis.observers.base import LabelledImages, Observer, external_sd
from readerlab.analysis.observers.own_answers import UNMARKED, as_answers, as_marks
from readerlab.core.geometry import Geometry
from readerlab.core.plugins import PluginError, find
from readerlab.core.torch_models import is_tensor, is_torch_model, torch_output
from readerlab.core.types import Array

_RATING_METHODS = ("decision_function", "predict_proba", "predict")
_TOLERANCE = 1e-3
"""Two ratings of one image may differ by this fraction of the batch's range, as a GPU's sums don't repeat exactly."""
_REPEATS = 8
"""Enough to show that a plug-in draws random numbers, even if it only says yes or no."""


class OwnObserver(Observer):
    """Calls a plug-in, and checks what it returns. It holds only the plug-in's name, unless it has trained a copy.

    Parameters
    ----------
    name : str
        The plug-in's.
    geometry : Geometry
        Of the images.
    options : mapping
        A function's keyword arguments, or an estimator's parameters.
    flatten : bool or None
        Whether it is given each image as one row of pixels. By default only scikit-learn's kind of estimator is.
    estimated : collection of str
        The parameters whose estimates are wanted, if it gives any.
    marks : bool
        Whether it must give any number of marks on each image, in place of a rating.
    """

    def __init__(
        self,
        name: str,
        geometry: Geometry,
        options: Mapping[str, Any],
        flatten: bool | None,
        estimated: Collection[str],
        marks: bool,
    ) -> None:
        self.name = name
        self.geometry = geometry
        self.options = options
        self.flatten = flatten
        self.estimated = estimated
        self.marks = marks

    def fit(self, X: Array | None = None, y: Array | None = None, seed: int = 0) -> Self:
        """Train a copy of an estimator on the images, if any are given. The user's own object is left as it is."""
        sample = None if X is None else LabelledImages.checked(X, y, self.geometry.shape)
        self._start_fit(self.geometry, sample)
        self.trained_ = None
        self.batch_checked_ = False
        plugin = find(self.name)
        if isinstance(plugin.target, type):
            raise PluginError(f"The plug-in '{self.name}' is a class. Name an instance, as in model = {self.name}().")
        if sample:
            with plugin.running():
                self.trained_ = _seeded(copy.deepcopy(plugin.target), seed)
                if self.options:
                    self.trained_.set_params(**self.options)
                self.trained_.fit(self._inputs(self.trained_, sample.images), sample.has_signal.astype(int))
        return self

    def add_internal_noise(self, level: float, images: Array, labels: Array) -> None:
        """Set the noise on its ratings to a multiple of their SD on some images that it wasn't trained on."""
        self.external_sd_ = external_sd(self.answer(images, self.rng_).ratings, labels == 1)
        self.noise_sd_ = level * self.external_sd_

    def answer(self, images: Array, rng: np.random.Generator) -> Answers:
        answers = self._call(images)
        if len(images) > 1 and not self.batch_checked_:
            self._require_images_rated_alone(images, answers.ratings)
            self.batch_checked_ = True
        return answers

    def _require_images_rated_alone(self, images: Array, ratings: Array) -> None:
        """Refuse a plug-in that mixes a batch's images. One that only adds noise of its own is allowed."""

        def first_in_other_company() -> tuple[float, ...]:
            return tuple(self._call(images[batch]).ratings[0] for batch in ([0, 1, 1], [0, 0, -1]))

        given = ratings[ratings > UNMARKED]
        allowed = _TOLERANCE * np.ptp(given) if len(given) else 0.0

        def agree(first: ArrayLike, second: ArrayLike) -> bool:
            return np.allclose(first, second, rtol=1e-6, atol=allowed)

        found = first_in_other_company()
        if not agree(*found) and all(agree(found, first_in_other_company()) for _ in range(_REPEATS)):
            raise PluginError(
                f"The plug-in '{self.name}' changed an image's rating when the others in its batch changed. The first "
                "axis counts separate images: don't filter along it, or scale by the whole batch."
            )

    def _call(self, images: Array) -> Answers:
        plugin = find(self.name)
        target = plugin.target if self.trained_ is None else self.trained_
        inputs = self._inputs(target, images)
        with plugin.running():
            if is_torch_model(target):
                output = torch_output(target, inputs, self.options)
                output = _signal_less_other(output) if is_tensor(output) else output
            elif callable(target) and not hasattr(target, "fit"):
                output = target(inputs, **self.options)
            else:
                output = self._estimator_output(target, inputs)
        if self.marks:
            return as_marks(self.name, output, len(images), self.geometry.axes, self.estimated)
        return as_answers(self.name, output, len(images), self.estimated)

    def _inputs(self, target: Any, images: Array) -> Array:
        """A copy, since a plug-in may change what it is given."""
        flatten = self.flatten
        if flatten is None:
            flatten = isinstance(target, BaseEstimator) and not get_tags(target).input_tags.three_d_array
        if flatten:
            return images.reshape(len(images), -1).copy()
        return images[:, None].copy() if is_torch_model(target) else images.copy()

    def _estimator_output(self, estimator: Any, inputs: Array) -> Any:
        method = next((name for name in _RATING_METHODS if hasattr(estimator, name)), None)
        if method is None:
            raise PluginError(f"The plug-in '{self.name}' must be a function, or have {' or '.join(_RATING_METHODS)}.")
        if self.options and self.trained_ is None:
            raise PluginError(
                f"The plug-in '{self.name}' is trained already, so it is used as it is. "
                "Leave out 'parameters', or name an estimator that is not yet trained."
            )
        ratings = getattr(estimator, method)(inputs)
        if method == "predict_proba":  # Even odds are 0, as for a decision function.
            ratings = _signal_less_other(np.asarray(ratings)) / 2
        if self.estimated and hasattr(estimator, "estimate"):
            return ratings, estimator.estimate(inputs)
        return ratings


def _seeded(estimator: Any, seed: int) -> Any:
    """With a seed wherever it has none, so that its results can be repeated."""
    if isinstance(estimator, BaseEstimator):
        unset = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
        estimator.set_params(**dict.fromkeys(unset, seed % 2**32))
    return estimator


def _signal_less_other(by_class: Array) -> Array:
    """One rating from a column for each class, of which the second is the signal's. Anything else is left as it is."""
    return by_class[:, 1] - by_class[:, 0] if by_class.shape[1:] == (2,) else by_class
