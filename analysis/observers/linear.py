"""Linear observers. Each picks a few images to project onto, and weighs the outputs as Hotelling would."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import fft, special
from sklearn.base import clone

from readerlab.analysis.observers.base import Observer, as_images, as_labels, external_sd
from readerlab.analysis.observers.channels import (
    eye_filter,
    make_channels,
    matched_width,
    partial_least_squares,
    unit_energy,
)
from readerlab.analysis.observers.statistics import KnownStatistics, Moments, SampleStatistics, Statistics, project
from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.section import spelled
from readerlab.stimuli.covariance import Covariance, Size, Stationary

Centre = tuple[float, float]

CHANNEL_NOISES = {
    "uniform": lambda covariance: np.eye(len(covariance)) * np.diag(covariance).mean(),
    "variance": lambda covariance: np.diag(np.diag(covariance)),
    "covariance": lambda covariance: covariance,
}
"""The internal covariance of the channels at a noise level of 1, from their external one."""


def whitener(covariance: Array) -> Array:
    """W with W K Wᵀ = I, leaving out directions in which the channels are redundant."""
    sd = np.sqrt(np.maximum(np.diag(covariance), 0))
    if not sd.any():
        raise InputError(
            "signal-absent images don't vary. Check [noise], the level under Poisson noise, and any display window."
        )
    scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-9 * sd.max())
    values, vectors = np.linalg.eigh(covariance * np.outer(scale, scale))
    kept = values > 1e-9 * values.max()
    return (vectors[:, kept] / np.sqrt(values[kept])).T * scale


@dataclass
class Design:
    """A template scaled so that, less its `offset`, it gives the Gaussian log likelihood ratio."""

    channels: Array
    moments: Moments
    signal: Array
    """In channel space."""
    weights: Array
    channel_variance: float
    """What channel noise adds to the decision variable's variance."""

    @property
    def template(self) -> Array:
        return np.tensordot(self.weights, self.channels, 1)

    @property
    def energy(self) -> float:
        """The difference between the classes' mean decision variables."""
        return float(self.weights @ self.signal)

    @property
    def offset(self) -> float:
        return float(self.weights @ self.moments.absent_mean) + self.energy / 2

    @property
    def external_variance(self) -> float:
        return float(self.weights @ self.moments.covariance @ self.weights)


class Linear(Observer):
    """What the linear observers share.

    `signal` is the difference of the classes' means, `mean` the signal-absent mean, and `covariance` a pixel
    variance, a power spectrum on the FFT grid or a `Covariance`. Whatever is not given is learned in `fit`.
    `internal_noise` is an SD added to the decision variable, as a multiple of its external SD.
    """

    signal: Any
    mean: Any
    covariance: Any
    internal_noise: float
    random_state: int | None
    overfits = False

    def basis(self, size: Size, signal: Array | None, statistics: Statistics, centre: Centre | None) -> Array:
        raise NotImplementedError

    def channel_covariance(self, external: Array) -> Array:
        return np.zeros_like(external)

    def statistics(self, X: Any, y: Any, size: Size | None) -> tuple[Statistics, Size]:
        if self.covariance is not None and size:
            return KnownStatistics(
                np.broadcast_to(self.mean, size).astype(float), _as_covariance(self.covariance, size)
            ), size
        if X is None:
            raise InputError("Give training images, or both the signal and the covariance.")
        images = as_images(X, size)
        return SampleStatistics(images, as_labels(y, len(images)), getattr(self, "shrinkage", None)), images.shape[1:]

    def design(self, size: Size, signal: Array | None, statistics: Statistics, centre: Centre | None = None) -> Design:
        channels = self.basis(size, signal, statistics, centre)
        moments = statistics.moments(channels)
        difference = moments.difference if signal is None else project(signal[None], channels)[0]
        if difference is None:
            raise InputError("Training needs images of both classes, or else the signal.")
        internal = self.channel_covariance(moments.covariance)
        whiten = whitener(moments.covariance + internal)
        weights = whiten.T @ (whiten @ difference)
        return Design(channels, moments, difference, weights, float(weights @ internal @ weights))

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Sets `template_`, and where the statistics were given, the exact `snr_`, internal noise included."""
        signal = None if self.signal is None else np.atleast_2d(np.asarray(self.signal, float))
        if signal is None and self.covariance is not None and X is not None:
            images = as_images(X)
            signal = SampleStatistics(images, as_labels(y, len(images))).difference
        if signal is not None and not signal.any():
            raise InputError("The signal is zero everywhere, so there is no template for it.")
        given = getattr(self, "channels", None)
        size = signal.shape if signal is not None else given.shape[1:] if isinstance(given, np.ndarray) else None
        statistics, size = self.statistics(X, y, size)
        self._ready(size, self.random_state)
        self.design_ = design = self.design(size, signal, statistics)
        self.template_, self.offset_ = design.template, design.offset
        self.external_sd_ = design.external_variance**0.5
        if isinstance(statistics, SampleStatistics) and self.overfits and self.internal_noise:
            self.external_sd_ = self._held_out_sd(statistics.images, statistics.labels)
        self.noise_sd_ = float(np.sqrt((self.internal_noise * self.external_sd_) ** 2 + design.channel_variance))
        if isinstance(statistics, KnownStatistics) and self.signal is not None:
            self.snr_ = design.energy / np.hypot(self.external_sd_, self.noise_sd_) if design.energy else 0.0
        return self

    def _held_out_sd(self, images: Array, labels: Array) -> float:
        """A template learned pixel by pixel varies less on its own training images than on new ones."""
        held = np.where(labels, np.cumsum(labels), np.cumsum(~labels)) % 4 == 0
        template = clone(self).set_params(internal_noise=0).fit(images[~held], labels[~held]).template_
        sd = external_sd(project(images[held], template[None])[:, 0], labels[held])
        return sd * float(np.linalg.norm(self.template_) / np.linalg.norm(template))

    def respond(self, images: Array, rng: np.random.Generator) -> Values:
        return {"rating": project(images, self.template_[None])[:, 0] - self.offset_}


def _as_covariance(given: Any, size: Size) -> Covariance:
    if isinstance(given, Covariance):
        return given
    if np.ndim(given) and np.shape(given) != tuple(size):
        raise InputError(f"covariance must be a variance, a Covariance, or a power spectrum shaped {size}.")
    return (
        Covariance(size, 0.0, (Stationary(np.asarray(given, float)),))
        if np.ndim(given)
        else Covariance(size, float(given))
    )


def _known_or_learned(signal: Array | None, statistics: Statistics) -> Array:
    if signal is not None:
        return signal
    assert isinstance(statistics, SampleStatistics)
    return statistics.difference


class Hotelling(Linear):
    """w = K⁻¹ s, and SNR² = sᵀ K⁻¹ s. In Gaussian noise it is the ideal, prewhitening matched filter.

    A sample covariance is shrunk towards white noise, by Ledoit and Wolf's amount unless `shrinkage` is given.

    >>> round(float(Hotelling(signal=np.ones((4, 4)), covariance=4.0).fit().snr_), 6)
    2.0
    """

    overfits = True

    def __init__(
        self,
        signal: Any = None,
        covariance: Any = None,
        mean: Any = 0.0,
        shrinkage: float | None = None,
        internal_noise: float = 0.0,
        random_state: int | None = None,
    ) -> None:
        self.signal, self.covariance, self.mean, self.shrinkage = signal, covariance, mean, shrinkage
        self.internal_noise, self.random_state = internal_noise, random_state

    def basis(self, size: Size, signal: Array | None, statistics: Statistics, centre: Centre | None) -> Array:
        return statistics.solve(_known_or_learned(signal, statistics))[None]


class NonPrewhitening(Linear):
    """w = s, the matched filter, or with an eye filter E peaking at `eye_peak` cycles per degree, w = E² s.

    >>> round(float(NonPrewhitening(signal=np.ones((4, 4)), covariance=4.0, internal_noise=1).fit().snr_), 6)
    1.414214
    """

    def __init__(
        self,
        signal: Any = None,
        covariance: Any = None,
        mean: Any = 0.0,
        eye_peak: float | None = None,
        eye_rise: float = 1.3,
        eye_fall: float = 2.0,
        pixels_per_degree: float = 35.0,
        internal_noise: float = 0.0,
        random_state: int | None = None,
    ) -> None:
        self.signal, self.covariance, self.mean = signal, covariance, mean
        self.eye_peak, self.eye_rise, self.eye_fall, self.pixels_per_degree = (
            eye_peak,
            eye_rise,
            eye_fall,
            pixels_per_degree,
        )
        self.internal_noise, self.random_state = internal_noise, random_state

    def basis(self, size: Size, signal: Array | None, statistics: Statistics, centre: Centre | None) -> Array:
        template = _known_or_learned(signal, statistics)
        if self.eye_peak:
            eye = eye_filter(size, self.pixels_per_degree, self.eye_peak, self.eye_rise, self.eye_fall)
            template = fft.ifft2(fft.fft2(template) * eye**2).real
        return unit_energy(template[None])


class ChannelizedHotelling(Linear):
    """v = Uᵀ g and w = (K_v + K_internal)⁻¹ Δv.

    `channels` is a family of `make_channels`, "pls", or an array of your own. They are centred on a known signal,
    else on the image. `channel_noise` scales the internal SD of the channels, of kind "uniform", "variance" or
    "covariance".

    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(400, 16, 16)), np.arange(400) % 2
    >>> X[y == 1, 6:10, 6:10] += 1
    >>> ChannelizedHotelling(width=6).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95
    True
    """

    def __init__(
        self,
        channels: Any = "laguerre-gauss",
        count: int | None = None,
        width: float | None = None,
        scale: float = 1.0,
        first_index: int = 1,
        domain: str = "frequency",
        centre: Any = "signal",
        signal: Any = None,
        covariance: Any = None,
        mean: Any = 0.0,
        internal_noise: float = 0.0,
        channel_noise: float = 0.0,
        channel_noise_kind: str = "variance",
        random_state: int | None = None,
    ) -> None:
        self.channels, self.count, self.width, self.scale = channels, count, width, scale
        self.first_index, self.domain, self.centre = first_index, domain, centre
        self.signal, self.covariance, self.mean = signal, covariance, mean
        self.internal_noise, self.channel_noise, self.channel_noise_kind = (
            internal_noise,
            channel_noise,
            channel_noise_kind,
        )
        self.random_state = random_state

    @property
    def overfits(self) -> bool:  # type: ignore[override]
        return isinstance(self.channels, str) and spelled(self.channels) == "pls"

    def basis(self, size: Size, signal: Array | None, statistics: Statistics, centre: Centre | None) -> Array:
        if not isinstance(self.channels, str):
            own = unit_energy(as_images(self.channels, size).astype(float))
            return own if centre is None else _moved_from_middle(own, centre)
        if self.overfits:
            return partial_least_squares(_known_or_learned(signal, statistics), statistics.apply, self.count or 5)
        width, where = self.width, centre or self.centre
        if signal is not None:
            found = centre or _centroid(signal)
            width, where = width or matched_width(signal, found), found if where == "signal" else where
        options = {name: getattr(self, name) for name in ("count", "scale", "first_index", "domain")}
        return make_channels(self.channels, size, centre=where, width=width, **options)

    def channel_covariance(self, external: Array) -> Array:
        if self.channel_noise_kind not in CHANNEL_NOISES:
            raise unknown("channel_noise_kind", self.channel_noise_kind, CHANNEL_NOISES)
        return self.channel_noise**2 * CHANNEL_NOISES[self.channel_noise_kind](external)

    def exact_snr(self) -> tuple[float, Range]:
        """The SNR with unlimited training and no internal noise, and its exact 95% interval (Wunderlich and Noo).

        It comes from the images given to `fit`, and takes their channel outputs to be normal with one covariance.
        """
        moments = self.design_.moments
        if moments.difference is None or self.overfits:
            raise InputError("The exact interval needs fixed channels, and training images of both classes.")
        # The estimator is defined on the pooled covariance, which weighs the classes by their sizes.
        whiten = whitener(moments.pooled)
        (m, n), channels = moments.counts, len(whiten)
        squared, size, df = float(np.sum((whiten @ moments.difference) ** 2)), m * n / (m + n), m + n - channels - 1
        if df <= 2:
            raise InputError(f"The exact interval for {channels} channels needs more than {channels + 3} images.")
        f = squared * size * df / (channels * (m + n - 2))
        ends = [_noncentrality(f, channels, df, level) / size for level in (0.975, 0.025)]
        return float(np.sqrt(squared * (df - 2) / (m + n - 2))), (ends[0] ** 0.5, ends[1] ** 0.5)


def _noncentrality(f: float, numerator_df: int, denominator_df: int, level: float) -> float:
    from scipy.optimize import brentq

    def excess(noncentrality: float) -> float:
        return np.nan_to_num(special.ncfdtr(numerator_df, denominator_df, noncentrality, f)) - level

    return brentq(excess, 0, 100 + 20 * numerator_df * f, xtol=1e-13, rtol=1e-13) if excess(0) > 0 else 0.0


def _centroid(signal: Array) -> Centre:
    energy = signal**2 / np.sum(signal**2)
    return float(energy.sum(axis=1) @ np.arange(len(energy))), float(energy.sum(axis=0) @ np.arange(energy.shape[1]))


def _moved_from_middle(channels: Array, centre: Centre) -> Array:
    from scipy.ndimage import shift

    return shift(
        channels, (0, *(at - (side - 1) / 2 for at, side in zip(centre, channels.shape[1:], strict=True))), order=1
    )


class PoissonMatchedFilter(Observer):
    """The ideal observer of a known signal on a known background in photon counts: w = ln(1 + s / b).

    SNR² = (Σ s w)² / Σ (b + s/2) w².

    >>> round(float(PoissonMatchedFilter(np.ones((10, 10)), 99.5).fit().snr_), 4)
    1.0
    """

    def __init__(self, signal: Any, background: Any) -> None:
        self.signal, self.background = signal, background

    def fit(self, X: Any = None, y: Any = None) -> Self:
        signal = np.atleast_2d(np.asarray(self.signal, float))
        if np.any(np.minimum(self.background, self.background + signal) <= 0) or not signal.any():
            raise InputError("Poisson means must be above 0 with and without the signal, and the signal not zero.")
        self._ready(signal.shape)
        self.template_, self.offset_ = np.log1p(signal / self.background), signal.sum()
        self.snr_ = np.sum(signal * self.template_) / np.sqrt(
            np.sum((self.background + signal / 2) * self.template_**2)
        )
        return self

    respond = Linear.respond
