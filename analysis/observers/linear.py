"""What linear observers share. Each picks a few images to project onto, and weighs the outputs as Hotelling would."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from readerlab.analysis.held_out import held_out_sets
from readerlab.analysis.observers.answers import Answers
from readerlab.analysis.observers.base import LabelledImages, Observer, external_sd
from readerlab.analysis.observers.design import Design
from readerlab.analysis.observers.signal_sign import require_sign_of_template
from readerlab.analysis.observers.slice_channels import Channels
from readerlab.analysis.observers.statistics import (
    KnownStatistics,
    Moments,
    SampleStatistics,
    Statistics,
    as_covariance,
    project,
    require_level_near_zero,
)
from readerlab.analysis.observers.validation import as_finite_array, finite, require_number
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position, Shape
from readerlab.core.threads import with_own_threads
from readerlab.core.types import Array


def signal_outputs(channels: Channels, signal: Array | None, moments: Moments) -> Array:
    """The channels' outputs for the signal that is given, or else for the difference between a sample's classes."""
    difference = moments.difference if signal is None else project(signal[None], channels)[0]
    if difference is None:
        raise InputError("Give the signal, or training images of both classes.")
    return difference


class TemplateObserver(Observer):
    """An observer whose rating is an image's inner product with `template_`, less `offset_`."""

    template_: Array
    offset_: float

    def answer(self, images: Array, rng: np.random.Generator) -> Answers:
        return Answers(project(images, self.template_[None])[:, 0] - self.offset_)


class LinearObserver(TemplateObserver):
    """An observer whose template comes from the signal and from the images' mean and covariance.

    A subclass takes the parameters below, and defines `basis`. It can then be trained, search and be fitted to readers.
    """

    signal: Any
    mean: Any
    covariance: Any
    internal_noise: float
    random_state: Any

    prewhitens_fully: ClassVar[bool] = False
    """Whether its template is K⁻¹ s. A search that has K as an operator can then prewhiten the image instead."""

    @property
    def is_told_signal(self) -> bool:
        """Whether its fitted template is for the `signal` that it was given, and not for one that it learned."""
        return self.signal is not None

    @property
    def learns_pixel_by_pixel(self) -> bool:
        """Whether it learns so much that it varies less on its own training images than on new ones."""
        return False

    def basis(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Array:
        """Choose the images whose weighted sum is the template.

        Parameters
        ----------
        signal : ndarray of shape (rows, columns) or None
            The signal, or None if it is to be learned from `statistics.difference`.
        statistics : Statistics
            What is known of the images.
        position : tuple of float or None
            Where a search is trying the signal, or None if this is no search.

        Returns
        -------
        ndarray of shape (channels, rows, columns)
            The images.
        """
        raise NotImplementedError

    @with_own_threads
    def fit(self, X: ArrayLike | None = None, y: ArrayLike | None = None, patients: ArrayLike | None = None) -> Self:
        """Work out the template, learning from images whatever was not given.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels), optional
            Training images. None are needed if the signal and the covariance were given.
        y : array-like of shape (images,), optional
            Their labels, of which the greater is the signal's.
        patients : array-like of shape (images,), optional
            Each image's patient. Whenever it holds images out, it holds out all of a patient's together.

        Returns
        -------
        self
            The fitted observer.
        """
        self._check_parameters()
        signal = self._given_signal()
        shape = self._given_shape() if signal is None else signal.shape
        if X is not None:
            sample = LabelledImages.checked(X, y, shape, patients)
            geometry = Geometry(sample.images.shape[1:])
        elif signal is not None and self.covariance is not None:
            sample = None
            geometry = Geometry(signal.shape)
        else:
            raise InputError("Give training images, or both the signal and the covariance.")
        self._start_fit(geometry, sample, self.random_state)

        statistics = self._statistics(geometry, sample)
        is_exact = statistics.exact_covariance is not None
        if is_exact and sample and signal is None:
            signal = SampleStatistics(sample).difference
        self.design_ = self._fitted_design(signal, statistics, sample)
        self.template_ = self.design_.template
        self.offset_ = self.design_.offset
        self._assumes_zero_mean = self.mean is None and sample is None

        self.external_sd_ = self.design_.external_variance**0.5
        if sample and not is_exact and self.learns_pixel_by_pixel and self.internal_noise:
            self.external_sd_ = self._held_out_sd(sample)
        decision_variance = (self.internal_noise * self.external_sd_) ** 2
        self.noise_sd_ = float(np.sqrt(decision_variance + self.design_.channel_variance))
        self.snr_ = self._snr() if is_exact and self.signal is not None else None
        if self.signal is not None:
            self._require_signal_in_greater_label(sample)
        if sample and signal is not None and self.is_told_signal:
            require_sign_of_template(self.template_, signal, sample)
        return self

    def reader(self) -> TemplateObserver:
        """Give an observer that rates images as this fitted one does, and holds nothing but the template.

        Returns
        -------
        TemplateObserver
            It is small to keep or to send to a worker, where channels or a learned covariance can take gigabytes.
        """
        check_is_fitted(self)
        reader = TemplateObserver()
        reader._start_fit(self.geometry_, None, self.random_state)
        reader.template_, reader.offset_ = self.template_, self.offset_
        reader.external_sd_, reader.noise_sd_ = self.external_sd_, self.noise_sd_
        return reader

    def predict(self, X: ArrayLike) -> Array:
        images = self._checked_images(X)
        if self._assumes_zero_mean:  # A wrong mean moves all ratings alike, so it matters only here.
            covariance = as_covariance(self.covariance, self.geometry_)
            require_level_near_zero(images, covariance, float(np.mean(self.signal)))
        return super().predict(images)

    def _check_parameters(self) -> None:
        require_number("internal_noise", self.internal_noise)

    def _given_signal(self) -> Array | None:
        if self.signal is None:
            return None
        signal = np.atleast_2d(as_finite_array("signal", self.signal))
        if not signal.any():
            raise InputError("The signal is zero everywhere, so there is no template for it.")
        return signal

    def _given_shape(self) -> Shape | None:
        """The images' shape, where a parameter other than the signal settles it."""
        return None

    def _statistics(self, geometry: Geometry, sample: LabelledImages | None) -> Statistics:
        """What was given, with the rest learned from the sample."""
        mean = None if self.mean is None else as_finite_array("mean", self.mean, geometry.shape)
        if self.covariance is None:
            if sample is None:
                raise InputError("Give training images, or the covariance.")
            return self._sample_statistics(sample, mean)
        if mean is None and sample:
            mean = finite(sample.images[~sample.has_signal].mean(axis=0, dtype=float))
        elif mean is None:
            mean = np.zeros(geometry.shape)
        return KnownStatistics(mean, as_covariance(self.covariance, geometry))

    def _sample_statistics(self, sample: LabelledImages, known_mean: Array | None) -> SampleStatistics:
        return SampleStatistics(sample, known_mean=known_mean)

    def _fitted_design(self, signal: Array | None, statistics: Statistics, sample: LabelledImages | None) -> Design:
        """The one design of an observer that doesn't search."""
        return self._design(signal, statistics, None)

    def _design(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Design:
        channels = self.basis(signal, statistics, position)
        return self._weighted(channels, signal, statistics.moments(channels))

    def _weighted(self, channels: Channels, signal: Array | None, moments: Moments) -> Design:
        difference = signal_outputs(channels, signal, moments)
        return Design.optimal(channels, moments, difference, self._internal_covariance(moments.covariance))

    def _internal_covariance(self, external: Array) -> Array:
        """Of the noise that it adds to the channels' outputs."""
        return np.zeros_like(external)

    def _snr(self) -> float:
        if not self.design_.energy:
            return 0.0
        return float(self.design_.energy / np.hypot(self.external_sd_, self.noise_sd_))

    def _held_out_sd(self, sample: LabelledImages) -> float:
        """The external SD on images that the template hasn't seen."""
        deviations, labels = [], []
        for held in held_out_sets(sample.has_signal, sample.patients):
            rest = sample.subset(~held)
            template = (
                clone(self).set_params(internal_noise=0).fit(rest.images, rest.has_signal, rest.patients).template_
            )
            template *= np.linalg.norm(self.template_) / np.linalg.norm(template)
            ratings = project(sample.images, template[None])[:, 0]
            for members in (sample.has_signal, ~sample.has_signal):
                deviations.append(ratings[members & held] - ratings[members].mean())
                labels.append(sample.has_signal[members & held])
        return external_sd(np.concatenate(deviations), np.concatenate(labels))
