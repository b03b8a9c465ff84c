"""The non-prewhitening observer."""

from __future__ import annotations

from numpy.random import Generator
from numpy.typing import ArrayLike

from readerlab.analysis.observers.channels import eye_filter, scale_to_unit_energy
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.analysis.observers.statistics import Statistics
from readerlab.analysis.observers.validation import require_number
from readerlab.core.geometry import Position
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance


class NonPrewhitening(LinearObserver):
    """The matched filter w = s or, with an eye filter E(f) = f^n exp(-c f^g), w = E² s.

    Parameters
    ----------
    signal : array-like of shape (rows, columns), optional
        The difference between the classes' mean images. By default it is learned.
    covariance : float, array-like of shape (rows, columns) or Covariance, optional
        A pixel variance, a power spectrum on the FFT grid, or an `ImageModel`'s `covariance`. By default it is learned.
    mean : float or array-like of shape (rows, columns), optional
        The mean signal-absent image. By default it is learned. With no images to learn from it is taken as 0, and
        `predict` refuses images at another level.
    eye_peak : float, optional
        The frequency at which the eye filter peaks, in cycles per degree. By default there is no filter.
    eye_rise : float, default=1.3
        The filter's n.
    eye_fall : float, default=2.0
        The filter's g.
    pixels_per_degree : float, default=35.0
        The number of image pixels in one degree of view.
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
    >>> round(NonPrewhitening(signal=np.ones((4, 4)), covariance=4.0, internal_noise=1).fit().snr_, 6)
    1.414214
    """

    def __init__(
        self,
        signal: ArrayLike | None = None,
        covariance: ArrayLike | Covariance | None = None,
        mean: ArrayLike | None = None,
        eye_peak: float | None = None,
        eye_rise: float = 1.3,
        eye_fall: float = 2.0,
        pixels_per_degree: float = 35.0,
        internal_noise: float = 0.0,
        random_state: int | Generator | None = None,
    ) -> None:
        self.signal = signal
        self.covariance = covariance
        self.mean = mean
        self.eye_peak = eye_peak
        self.eye_rise = eye_rise
        self.eye_fall = eye_fall
        self.pixels_per_degree = pixels_per_degree
        self.internal_noise = internal_noise
        self.random_state = random_state

    def basis(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Array:
        template = statistics.difference if signal is None else signal
        if self.eye_peak:
            geometry = statistics.geometry
            eye = eye_filter(geometry, self.pixels_per_degree, self.eye_peak, self.eye_rise, self.eye_fall)
            template = geometry.ifft(geometry.fft(template) * eye**2).real
        return scale_to_unit_energy(template[None].copy())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.eye_peak is not None:
            require_number("eye_peak", self.eye_peak, positive=True)
        require_number("eye_rise", self.eye_rise, positive=True)
        require_number("eye_fall", self.eye_fall, positive=True)
        require_number("pixels_per_degree", self.pixels_per_degree, positive=True)
