"""The ideal observer of a known signal in photon counts."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.linear import TemplateObserver
from readerlab.analysis.observers.validation import as_finite_array
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.threads import with_own_threads


class PoissonMatchedFilter(TemplateObserver):
    """The ideal observer of a known signal s on a known background b, in photon counts: w = ln(1 + s / b).

    Parameters
    ----------
    signal : array-like of shape (rows, columns)
        What the signal adds to each pixel's mean count.
    background : float or array-like of shape (rows, columns)
        Each pixel's mean count without the signal.

    Attributes
    ----------
    template_ : ndarray of shape (rows, columns)
        The template w. Less `offset_`, its inner product with an image is the log likelihood ratio.
    offset_ : float
        The sum of the signal.
    snr_ : float
        From SNR² = (Σ s w)² / Σ (b + s/2) w².
    classes_ : ndarray of shape (2,)
        The labels. The second is the signal's.

    Examples
    --------
    >>> import numpy as np
    >>> round(PoissonMatchedFilter(np.ones((10, 10)), 99.5).fit().snr_, 4)
    1.0
    """

    def __init__(self, signal: ArrayLike, background: ArrayLike) -> None:
        self.signal = signal
        self.background = background

    @with_own_threads
    def fit(self, X: ArrayLike | None = None, y: ArrayLike | None = None) -> Self:
        """Work out the template, for which no images are needed.

        Parameters
        ----------
        X : array-like of shape (images, rows, columns) or (images, pixels), optional
            Images, which are only checked against the signal.
        y : array-like of shape (images,), optional
            Their labels, which `predict` then uses in place of 0 and 1.

        Returns
        -------
        self
            The fitted observer.
        """
        signal = np.atleast_2d(as_finite_array("signal", self.signal))
        background = as_finite_array("background", self.background, signal.shape)
        if np.any(np.minimum(background, background + signal) <= 0) or not signal.any():
            raise InputError("Poisson means must be above 0 with and without the signal, and the signal not zero.")
        sample = None if X is None else LabelledImages.checked(X, y, signal.shape)
        self._start_fit(Geometry(signal.shape), sample)
        self.template_ = np.log1p(signal / background)
        self.offset_ = float(signal.sum())
        self.external_sd_ = float(np.sqrt(np.sum((background + signal / 2) * self.template_**2)))
        self.snr_ = float(np.sum(signal * self.template_)) / self.external_sd_
        self._require_signal_in_greater_label(sample)
        return self
