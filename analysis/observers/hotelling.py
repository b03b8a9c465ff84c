"""The Hotelling observer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.base import clone

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.bracket import auc_bracket
from readerlab.analysis.observers.channels import centre_position
from readerlab.analysis.observers.design import Design
from readerlab.analysis.observers.efficient_channels import refined_design
from readerlab.analysis.observers.gaussian import learn_covariance, learn_mean
from readerlab.analysis.observers.learned_signal import learn_signal
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.analysis.observers.statistics import SampleStatistics, Statistics
from readerlab.analysis.observers.validation import require_number
from readerlab.core.errors import InputError
from readerlab.core.geometry import Position
from readerlab.core.types import Array, Range
from readerlab.stimuli.covariance import Covariance


class Hotelling(LinearObserver):
    """The best linear observer: w = K⁻¹ s, and SNR² = sᵀ K⁻¹ s.

    In Gaussian noise it is the ideal observer, the prewhitening matched filter. Whatever isn't given is learned in a
    way that suits the number of images. The covariance is a stationary one, with as much of the sample's own as helps
    on held-out images, and the difference between the classes' means is cleared of its noise.

    Parameters
    ----------
    signal : array-like of shape (rows, columns), optional
        The difference between the classes' mean images. By default it is learned. So it is if the covariance is learned
        and the images clearly show another shape, as when a description leaves out the scanner's blur.
    covariance : float, array-like of shape (rows, columns) or Covariance, optional
        A pixel variance, a power spectrum on the FFT grid, or an `ImageModel`'s `covariance`. By default it is learned.
    mean : float or array-like of shape (rows, columns), optional
        The mean signal-absent image. By default it is learned. With no images to learn from it is taken as 0, and
        `predict` refuses images at another level.
    shrinkage : float, optional
        Asks for the plain sample covariance and difference of means instead. It is how far that covariance is shrunk
        towards white noise, above 0 and up to 1.
    internal_noise : float, default=0.0
        The SD of the noise added to the decision variable, as a multiple of its external SD.
    random_state : int or numpy.random.Generator, optional
        Seeds the internal noise.
    centre : tuple of float, optional
        The row and column at which a signal that is learned is expected. By default it is the middle. The signal is
        found elsewhere too, but that takes more images.

    Attributes
    ----------
    template_ : ndarray of shape (rows, columns)
        The template. Less `offset_`, its inner product with an image is the Gaussian log likelihood ratio.
    signal_ : ndarray of shape (rows, columns)
        The signal that the template is for, whether given or learned.
    covariance_ : Covariance or None
        The covariance, whether given or learned. It is None with `shrinkage`.
    offset_ : float
        Its output midway between the classes.
    snr_ : float or None
        The exact SNR, with any internal noise. It is None unless both the signal and the covariance were given.
    external_sd_, noise_sd_ : float
        The SD of the decision variable, and of the internal noise on it.
    classes_ : ndarray of shape (2,)
        The labels. The second is the signal's.

    Examples
    --------
    >>> import numpy as np
    >>> round(Hotelling(signal=np.ones((4, 4)), covariance=4.0).fit().snr_, 6)
    2.0

    Twenty images of each class are enough to learn from.

    >>> X, y = np.random.default_rng(0).normal(size=(440, 16, 16)), np.arange(440) % 2
    >>> X[y == 1, 6:10, 6:10] += 1
    >>> Hotelling().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.98
    True
    """

    prewhitens_fully = True

    def __init__(
        self,
        signal: ArrayLike | None = None,
        covariance: ArrayLike | Covariance | None = None,
        mean: ArrayLike | None = None,
        shrinkage: float | None = None,
        internal_noise: float = 0.0,
        random_state: int | Generator | None = None,
        centre: Sequence[float] | None = None,
    ) -> None:
        self.signal = signal
        self.covariance = covariance
        self.mean = mean
        self.shrinkage = shrinkage
        self.internal_noise = internal_noise
        self.random_state = random_state
        self.centre = centre

    @property
    def is_told_signal(self) -> bool:
        return self.signal is not None and np.array_equal(np.atleast_2d(self.signal), self.signal_)

    @property
    def learns_pixel_by_pixel(self) -> bool:
        return True

    def basis(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Array:
        return statistics.solve(statistics.difference if signal is None else signal)[None]

    def auc_bracket(self, X: ArrayLike, y: ArrayLike, patients: ArrayLike | None = None) -> Range:
        """Estimate how far these training images leave it from the best linear observer.

        Copies of the observer are trained with and without some of the images, and scored on those. The first score
        is a little below what it will reach on new images, and the second is about the most that more of them
        could give. Neither has internal noise.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels)
            Training images.
        y : array-like of shape (images,)
            Their labels, of which the greater is the signal's.
        patients : array-like of shape (images,), optional
            Each image's patient. All of a patient's images are held out together.

        Returns
        -------
        held_out : float
            The area under the ROC curve on images that were held out of training.
        training : float
            The area on those images when they were not.

        Examples
        --------
        >>> import numpy as np
        >>> X, y = np.random.default_rng(0).normal(size=(60, 16, 16)), np.arange(60) % 2
        >>> X[y == 1, 6:10, 6:10] += 0.3
        >>> held_out, training = Hotelling().auc_bracket(X, y)
        >>> held_out < training
        True
        """
        fitted = clone(self).set_params(internal_noise=0.0).fit(X, y, patients)
        return auc_bracket(fitted, LabelledImages.checked(X, y, fitted.geometry_.shape, patients))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.shrinkage is not None:
            require_number("shrinkage", self.shrinkage, positive=True, most=1)

    def _sample_statistics(self, sample: LabelledImages, known_mean: Array | None) -> SampleStatistics:
        if self.shrinkage is None:
            return _LearnedStatistics(sample, known_mean)
        return SampleStatistics(sample, self.shrinkage, known_mean)

    def _fitted_design(self, signal: Array | None, statistics: Statistics, sample: LabelledImages | None) -> Design:
        if sample is None or (self.shrinkage is not None and self.covariance is None):
            self.signal_ = statistics.difference if signal is None else signal
            self.covariance_ = statistics.operator
            return super()._fitted_design(signal, statistics, sample)

        described = self._given_signal()
        covariance = statistics.exact_covariance
        if covariance is None:
            covariance = learn_covariance(sample.images, sample.has_signal, sample.patients, described)
        self.covariance_ = covariance
        self.signal_ = self._signal_to_seek(described, covariance, sample)
        if statistics.exact_covariance is not None:
            return self._design(self.signal_, statistics, None)
        mean = statistics.mean if self.mean is not None else _mean_without(self.signal_, sample)
        return refined_design(self.signal_, mean, covariance, sample)

    def _signal_to_seek(self, described: Array | None, covariance: Covariance, sample: LabelledImages) -> Array:
        if described is not None and (self.covariance is not None or not sample.has_signal.any()):
            return described
        if not sample.has_signal.any():
            raise InputError("Give the signal, or training images of both classes.")
        centre = None if self.centre is None else centre_position(self.centre, covariance.geometry)
        return learn_signal(sample, covariance, described, centre)


class _LearnedStatistics(SampleStatistics):
    """The Gaussian model of a sample, each part of which is learned when it is first needed."""

    def __init__(self, sample: LabelledImages, known_mean: Array | None) -> None:
        super().__init__(sample, known_mean=known_mean)
        self._sample = sample

    @cached_property
    def mean(self) -> Array:
        if self._known_mean is not None:
            return self._known_mean
        absent = self._sample.subset(~self._sample.has_signal)
        return learn_mean(absent.images, absent.patients)

    @cached_property
    def operator(self) -> Covariance:
        return learn_covariance(self._sample.images, self._sample.has_signal, self._sample.patients)

    def solve(self, image: Array) -> Array:
        return self.operator.solve(image)


def _mean_without(signal: Array, sample: LabelledImages) -> Array:
    """The signal-absent mean, from both classes."""
    images = sample.images.copy()
    images[sample.has_signal] -= signal.astype(images.dtype)
    return learn_mean(images, sample.patients)
