"""The channelized Hotelling observer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.channel_snr import snr_with_interval
from readerlab.analysis.observers.channels import (
    centre_position,
    centroid,
    check_channel_options,
    make_channels,
    matched_width,
    moved_from_middle,
    partial_least_squares,
    scale_to_unit_energy,
)
from readerlab.analysis.observers.design import CHANNEL_NOISES, Design
from readerlab.analysis.observers.linear import LinearObserver
from readerlab.analysis.observers.locating import locate_signal
from readerlab.analysis.observers.statistics import Statistics
from readerlab.analysis.observers.validation import as_finite_array, as_images, require_choice, require_number
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position, Shape
from readerlab.core.types import Array, Range
from readerlab.protocols.channels import DEFAULT_PLS_COUNT, FAMILIES, PLS
from readerlab.protocols.section import spelled
from readerlab.stimuli.covariance import Covariance


class ChannelizedHotelling(LinearObserver):
    """Hotelling's observer on the outputs v = Uᵀ g of a few channels: w = (K_v + K_internal)⁻¹ Δv.

    Parameters
    ----------
    channels : str or array-like of shape (channels, rows, columns), default="laguerre-gauss"
        A family of `make_channels`, "pls" for partial least squares, or your own channels.
    count : int, optional
        The number of channels. By default it is the family's usual number.
    width : float, optional
        The width a of Laguerre-Gauss channels, in pixels. By default it is matched to `signal`, or without one is a
        quarter of the longer side.
    scale : float, default=1.0
        Stretches a family's channels by this factor.
    first_index : {0, 1}, default=1
        The index j of the first difference-of-Gaussians channel.
    domain : {"frequency", "space"}, default="frequency"
        Where difference-of-Gaussians channels are sampled.
    centre : {"signal", "middle", "half"} or tuple of float, default="signal"
        Where a family's channels are centred: on the signal, at (N - 1)/2, at N/2, or at this row and column. A signal
        that isn't given is taken to be in the middle, unless the training images clearly show it elsewhere.
    signal : array-like of shape (rows, columns), optional
        The difference between the classes' mean images. By default it is learned.
    covariance : float, array-like of shape (rows, columns) or Covariance, optional
        A pixel variance, a power spectrum on the FFT grid, or an `ImageModel`'s `covariance`. By default it is learned.
    mean : float or array-like of shape (rows, columns), optional
        The mean signal-absent image. By default it is learned. With no images to learn from it is taken as 0, and
        `predict` refuses images at another level.
    internal_noise : float, default=0.0
        The SD of the noise added to the decision variable, as a multiple of its external SD.
    channel_noise : float, default=0.0
        The SD of the noise added to the channels, as a multiple of their external SD.
    channel_noise_kind : {"uniform", "variance", "covariance"}, default="variance"
        Whether that noise is equal on all channels, or in proportion to each one's variance or to their covariance.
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
    centre_ : tuple of float or None
        The row and column on which a family's channels were centred.
    width_ : float or None
        The width of Laguerre-Gauss channels.
    design_ : Design
        The `channels`, their `weights`, and the `moments` of their outputs.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.random.default_rng(0).normal(size=(400, 16, 16)), np.arange(400) % 2
    >>> X[y == 1, 6:10, 6:10] += 1
    >>> ChannelizedHotelling(width=6).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95
    True
    """

    def __init__(
        self,
        channels: str | ArrayLike = "laguerre-gauss",
        count: int | None = None,
        width: float | None = None,
        scale: float = 1.0,
        first_index: int = 1,
        domain: str = "frequency",
        centre: str | Sequence[float] = "signal",
        signal: ArrayLike | None = None,
        covariance: ArrayLike | Covariance | None = None,
        mean: ArrayLike | None = None,
        internal_noise: float = 0.0,
        channel_noise: float = 0.0,
        channel_noise_kind: str = "variance",
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.channels = channels
        self.count = count
        self.width = width
        self.scale = scale
        self.first_index = first_index
        self.domain = domain
        self.centre = centre
        self.signal = signal
        self.covariance = covariance
        self.mean = mean
        self.internal_noise = internal_noise
        self.channel_noise = channel_noise
        self.channel_noise_kind = channel_noise_kind
        self.random_state = random_state

    @property
    def learns_pixel_by_pixel(self) -> bool:
        return self._family == PLS

    def basis(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Array:
        geometry = statistics.geometry
        if self._family is None:
            channels = scale_to_unit_energy(as_images(self.channels, geometry.shape).astype(float))
            return channels if position is None else moved_from_middle(channels, position)
        if self._family == PLS:
            start = statistics.difference if signal is None else signal
            return partial_least_squares(start, statistics.apply, self.count or DEFAULT_PLS_COUNT)
        return self._family_channels(geometry, position or geometry.centre, self._width(geometry, signal, position))

    def exact_snr(self) -> tuple[float, Range]:
        """Estimate the SNR that it would have with unlimited training and no internal noise.

        The estimate comes from the images given to `fit`. It takes their channel outputs to be independent, and normal
        with one covariance.

        Returns
        -------
        estimate : float
            The root of the unbiased estimate of SNR², or 0 where that is negative. It always lies in the interval.
        interval : tuple of float
            The exact 95% interval.

        References
        ----------
        Wunderlich, Noo, Gallas and Heilbrun, IEEE Trans Med Imaging 34:453, 2015.
        """
        check_is_fitted(self)
        if self.design_.moments.difference is None or self.learns_pixel_by_pixel:
            raise InputError("The exact interval needs fixed channels, and training images of both classes.")
        return snr_with_interval(self.design_.moments)

    @property
    def _family(self) -> str | None:
        """The name of its channels, or None if they were given as an array."""
        return spelled(self.channels) if isinstance(self.channels, str) else None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self._family is None:
            if as_finite_array("channels", self.channels).ndim < 2:
                raise InputError("channels must be a family's name, or an array shaped (channels, rows, columns).")
        else:
            require_choice("channel family", self._family, (*FAMILIES, PLS))
        check_channel_options(self.count, self.width, self.scale, self.first_index, self.domain)
        if isinstance(self.centre, str):
            require_choice("centre", self.centre, ("signal", "middle", "half"))
        require_number("channel_noise", self.channel_noise)
        require_choice("channel_noise_kind", self.channel_noise_kind, CHANNEL_NOISES)

    def _given_shape(self) -> Shape | None:
        shape = np.shape(self.channels)
        return shape[1:] if len(shape) > 2 else None

    def _internal_covariance(self, external: Array) -> Array:
        return self.channel_noise**2 * CHANNEL_NOISES[self.channel_noise_kind](external)

    def _fitted_design(self, signal: Array | None, statistics: Statistics, sample: LabelledImages | None) -> Design:
        self.centre_: Position | None = None
        self.width_: float | None = None
        if self._family not in FAMILIES:
            return super()._fitted_design(signal, statistics, sample)

        # The energy of a learned signal is mostly noise, which says nothing of its centre or its width.
        geometry, given_signal = statistics.geometry, self._given_signal()
        signal_centre = None if given_signal is None else centroid(given_signal)
        self.width_ = self._width(geometry, given_signal, signal_centre)
        follows_signal = isinstance(self.centre, str) and self.centre == "signal"
        self.centre_ = (signal_centre or geometry.centre) if follows_signal else centre_position(self.centre, geometry)
        design = self._weighted(self._family_channels(geometry, self.centre_, self.width_), signal, statistics)

        if follows_signal and given_signal is None and sample:
            found = locate_signal(sample)
            if found is not None:
                moved = self._weighted(self._family_channels(geometry, found, self.width_), signal, statistics)
                if moved.energy > design.energy:
                    self.centre_ = found
                    return moved
        return design

    def _width(self, geometry: Geometry, signal: Array | None, signal_centre: Position | None) -> float | None:
        if not FAMILIES[str(self._family)].has_width:
            return None
        if self.width:
            return self.width
        if signal is None or signal_centre is None:
            return max(geometry.shape) / 4
        return matched_width(signal, signal_centre)

    def _family_channels(self, geometry: Geometry, centre: Position, width: float | None) -> Array:
        return make_channels(
            str(self._family),
            geometry.shape,
            centre=centre,
            count=self.count,
            width=width,
            scale=self.scale,
            first_index=self.first_index,
            domain=self.domain,
        )
