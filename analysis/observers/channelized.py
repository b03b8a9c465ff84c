"""The channelized Hotelling observer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import get_args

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
from readerlab.analysis.observers.linear import LinearObserver, signal_outputs
from readerlab.analysis.observers.locating import locate_signal
from readerlab.analysis.observers.slice_channels import mixed
from readerlab.analysis.observers.statistics import Statistics
from readerlab.analysis.observers.validation import as_finite_array, as_images, require_choice, require_number
from readerlab.analysis.observers.volume_forms import TWO_STAGE_FORMS, central_slice, first_stage, slice_scores
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry, Position, Shape
from readerlab.core.threads import BYTES_WORTH_A_THREAD, side_by_side
from readerlab.core.types import Array, Range
from readerlab.protocols.channels import DEFAULT_PLS_COUNT, FAMILIES, PLS
from readerlab.protocols.observers import VolumeForm
from readerlab.protocols.section import spelled
from readerlab.stimuli.covariance import Covariance

_MOST_FEATURES_OF_NO_IMAGE = 20
"""scikit-learn's own checks fit every estimator to short rows of any length."""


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
    slices : {"volume", "central", "each", "shared", "joint", "summed"}, default="volume"
        How it reads volumes, which have an axis of slices before their rows. "volume" has three-dimensional channels.
        The others have two-dimensional ones: on the signal's central slice; with a template for each slice, or with
        the central slice's for all, and then Hotelling's weights on the slices' scores; with Hotelling's weights on
        all the slices' outputs; or on the sum of the slices. "each" and "shared" add channel noise to those scores.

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

    On volumes:

    >>> X = np.random.default_rng(0).normal(size=(400, 5, 16, 16))
    >>> X[y == 1, 1:4, 6:10, 6:10] += 0.5
    >>> ChannelizedHotelling(width=6, slices="shared").fit(X, y).template_.shape
    (5, 16, 16)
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
        slices: str = "volume",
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
        self.slices = slices

    @property
    def learns_pixel_by_pixel(self) -> bool:
        return self._family == PLS

    @property
    def has_fixed_channels(self) -> bool:
        """Whether nothing but its final weights came from training images, as `exact_snr` needs."""
        return self._family != PLS and not self._has_two_stages(self.geometry_)

    def basis(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Array:
        geometry = statistics.geometry
        if self._family is None:
            grid = self._channel_grid(geometry)
            channels = scale_to_unit_energy(as_images(self.channels, grid.shape).astype(float))
            return channels if position is None else moved_from_middle(channels, position[-grid.ndim :])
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
        if self.design_.moments.difference is None or not self.has_fixed_channels:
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
        require_choice("slices", self.slices, get_args(VolumeForm))
        if self._family == PLS and self.slices != "volume":
            raise InputError("Partial least squares learns channels that fill the volume. Leave out `slices`.")
        require_number("channel_noise", self.channel_noise)
        require_choice("channel_noise_kind", self.channel_noise_kind, CHANNEL_NOISES)

    def _given_shape(self) -> Shape | None:
        shape = np.shape(self.channels)
        return shape[1:] if len(shape) > 2 and self.slices == "volume" else None

    def _channel_grid(self, geometry: Geometry) -> Geometry:
        return geometry if self.slices == "volume" else geometry.plane

    def _has_two_stages(self, geometry: Geometry) -> bool:
        return geometry.has_depth and self.slices in TWO_STAGE_FORMS

    def _design(self, signal: Array | None, statistics: Statistics, position: Position | None) -> Design:
        channels = self.basis(signal, statistics, position)
        return self._in_form(channels, position or self._first_centre(statistics.geometry), signal, statistics)

    def _in_form(self, channels: Array, centre: Position, signal: Array | None, statistics: Statistics) -> Design:
        """Hotelling's weights on the channels, once they are laid on a volume's slices as `slices` says."""
        geometry = statistics.geometry
        if self._channel_grid(geometry) == geometry:
            return self._weighted(channels, signal, statistics.moments(channels))
        slices = geometry.shape[0]
        central = central_slice(centre[0], slices)
        first = first_stage(self.slices, channels, slices, central)
        moments = statistics.moments(first)
        if not self._has_two_stages(geometry):
            return self._weighted(first, signal, moments)
        moments.require_enough_for(len(channels))
        scores = slice_scores(self.slices, moments, signal_outputs(first, signal, moments), slices, central)
        return self._weighted(mixed(scores, first), signal, moments.mixed(scores))

    def _first_centre(self, geometry: Geometry) -> Position:
        """Where `centre` puts the channels, before any training image is looked at."""
        if not self._follows_signal:
            return centre_position(self.centre, geometry)
        given_signal = self._given_signal()
        return geometry.centre if given_signal is None else centroid(given_signal)

    @property
    def _follows_signal(self) -> bool:
        return isinstance(self.centre, str) and self.centre == "signal"

    def _internal_covariance(self, external: Array) -> Array:
        return self.channel_noise**2 * CHANNEL_NOISES[self.channel_noise_kind](external)

    def _fitted_design(self, signal: Array | None, statistics: Statistics, sample: LabelledImages | None) -> Design:
        self.centre_: Position | None = None
        self.width_: float | None = None
        if self._family not in FAMILIES:
            return super()._fitted_design(signal, statistics, sample)

        if sample and sample.shape_is_lost and sample.images[0].size > _MOST_FEATURES_OF_NO_IMAGE:
            raise InputError(
                f"X has rows of {sample.images[0].size:,} pixels, which is no square, so the channels can't be laid on "
                "them. Shape it as (images, rows, columns)."
            )
        # The energy of a learned signal is mostly noise, which says nothing of its centre or its width.
        geometry, given_signal = statistics.geometry, self._given_signal()
        signal_centre = None if given_signal is None else centroid(given_signal)
        self.width_ = self._width(geometry, given_signal, signal_centre)
        self.centre_ = self._first_centre(geometry)

        def centred_on(centre: Position) -> Design:
            return self._in_form(self._family_channels(geometry, centre, self.width_), centre, signal, statistics)

        if not self._follows_signal or given_signal is not None or sample is None:
            return centred_on(self.centre_)
        if sample.images.nbytes > 2 * BYTES_WORTH_A_THREAD:
            design, found = side_by_side(partial(centred_on, self.centre_), partial(locate_signal, sample))
        else:
            design, found = centred_on(self.centre_), locate_signal(sample)
        if found is not None:
            moved = centred_on(found)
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
            return max(geometry.plane.shape) / 4
        return matched_width(signal, signal_centre, in_plane=self.slices != "volume")

    def _family_channels(self, geometry: Geometry, centre: Position, width: float | None) -> Array:
        grid = self._channel_grid(geometry)
        return make_channels(
            str(self._family),
            grid.shape,
            centre=centre[-grid.ndim :],
            count=self.count,
            width=width,
            scale=self.scale,
            first_index=self.first_index,
            domain=self.domain,
        )
