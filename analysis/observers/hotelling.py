"""The Hotelling observer."""

from __future__ import annotations

from numpy.random import Generator
from numpy.typing import ArrayLike

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.analysis.observers.statistics import SampleStatistics, Statistics
from readerlab.analysis.observers.validation import require_number
from readerlab.core.geometry import Position
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance


class Hotelling(LinearObserver):
    """The best linear observer: w = K⁻¹ s, and SNR² = sᵀ K⁻¹ s.

    In Gaussian noise it is the ideal observer, the prewhitening matched filter.

    Parameters
    ----------
    signal : array-like of shape (rows, columns), optional
        The difference between the classes' mean images. By default it is learned.
    covariance : float, array-like of shape (rows, columns) or Covariance, optional
        A pixel variance, a power spectrum on the FFT grid, or an `ImageModel`'s `covariance`. By default it is learned.
    mean : float or array-like of shape (rows, columns), optional
        The mean signal-absent image. By default it is learned. With no images to learn from it is taken as 0, and
        `predict` refuses images at another level.
    shrinkage : float, optional
        How far a learned covariance is shrunk towards white noise, above 0 and up to 1. By default, by Ledoit and
        Wolf's amount.
    internal_noise : float, default=0.0
        The SD of the noise added to the decision variable, as a multiple of its external SD.
    random_state : int or numpy.random.Generator, optional
        Seeds the internal noise.

    Attributes
    ----------
    template_ : ndarray of shape (rows, columns)
        The template. Less `offset_`, its inner product with an image is the Gaussian log likelihood ratio.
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
    ) -> None:
        self.signal = signal
        self.covariance = covariance
        self.mean = mean
        self.shrinkage = shrinkage
        self.internal_noise = internal_noise
        self.random_state = random_state

    @property
    def learns_pixel_by_pixel(self) -> bool:
        return True

    def basis(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Array:
        return statistics.solve(statistics.difference if signal is None else signal)[None]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.shrinkage is not None:
            require_number("shrinkage", self.shrinkage, positive=True, most=1)

    def _sample_statistics(self, sample: LabelledImages, known_mean: Array | None) -> SampleStatistics:
        return SampleStatistics(sample, self.shrinkage, known_mean)
