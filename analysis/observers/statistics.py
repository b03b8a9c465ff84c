"""What a linear observer knows of the images: their exact moments, or those of a training sample."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh

from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.inner_products import inner_products
from readerlab.analysis.observers.slice_channels import Channels, SliceChannels
from readerlab.analysis.observers.validation import as_finite_array, finite
from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance, Stationary

_PIXELS_AT_ONCE = 2**20


def project(images: Array, channels: Channels) -> Array:
    """The inner product of each image with each channel, as (image, channel), in one pass over the images."""
    with np.errstate(invalid="ignore"):
        if isinstance(channels, SliceChannels):
            return finite(channels.outputs(images))
        return finite(inner_products(images, channels).astype(float))


def box_around(is_covered: Array) -> tuple[slice, ...]:
    """The part of an image that holds some pixels. Channels that cover only those need read no more of it."""
    return tuple(slice(places.min(), places.max() + 1) for places in np.nonzero(is_covered))


def as_covariance(given: Any, geometry: Geometry) -> Covariance:
    """An observer's `covariance` parameter, which may be a pixel variance or a power spectrum."""
    if isinstance(given, Covariance):
        if given.geometry.shape != geometry.shape:
            raise InputError(f"covariance is of {given.geometry} images, but the signal or images are {geometry}.")
        return given
    values = as_finite_array("covariance", given)
    if values.shape not in ((), geometry.shape) or (values < 0).any():
        raise InputError(f"covariance must be a variance, a Covariance, or a power spectrum shaped {geometry.shape}.")
    if values.ndim:
        return Covariance(geometry, 0.0, (Stationary(values),))
    return Covariance(geometry, float(values))


@dataclass
class Moments:
    """Of channel outputs. Only a sample of both classes gives a `difference` of means, and only a sample `counts`."""

    absent_mean: Array
    difference: Array | None
    class_covariances: list[Array]
    counts: tuple[int, ...] = ()

    @property
    def covariance(self) -> Array:
        """Hotelling's covariance, in which the classes count equally."""
        return np.mean(self.class_covariances, axis=0)

    @property
    def pooled_covariance(self) -> Array:
        """The covariance in which each class counts by its degrees of freedom."""
        return np.average(self.class_covariances, axis=0, weights=np.subtract(self.counts, 1))

    def mixed(self, weights: Array) -> Moments:
        """Those of new channels, each with one row of weights on the old."""
        difference = None if self.difference is None else weights @ self.difference
        covariances = [weights @ covariance @ weights.T for covariance in self.class_covariances]
        return Moments(weights @ self.absent_mean, difference, covariances, self.counts)

    def require_enough_for(self, channels: int) -> None:
        """Refuse a sample that is too small for the covariance of this many channels to have an inverse."""
        if self.counts and sum(self.counts) - len(self.counts) < channels:
            raise InputError(
                f"{sum(self.counts)} training images are too few for {channels} channels. "
                "Use more images or fewer channels."
            )


class Statistics(ABC):
    """The images' signal-absent mean, and their covariance K."""

    geometry: Geometry
    exact_covariance: Covariance | None = None
    """K, unless it is learned from a sample."""

    @property
    def operator(self) -> Covariance | None:
        """K in a form that can prewhiten whole images, if it has one."""
        return self.exact_covariance

    @property
    @abstractmethod
    def mean(self) -> Array:
        """The mean signal-absent image."""

    @property
    def difference(self) -> Array:
        """The difference between the classes' mean images."""
        raise InputError("Give the signal, or training images of both classes.")

    @abstractmethod
    def moments(self, channels: Channels) -> Moments:
        """The moments of some channels' outputs."""

    @abstractmethod
    def apply(self, image: Array) -> Array:
        """K g."""

    @abstractmethod
    def solve(self, image: Array) -> Array:
        """K⁻¹ g."""


class KnownStatistics(Statistics):
    """A covariance that was given."""

    exact_covariance: Covariance

    def __init__(self, mean: Array, covariance: Covariance) -> None:
        self.geometry = covariance.geometry
        self.exact_covariance = covariance
        self._mean = mean

    @property
    def mean(self) -> Array:
        return self._mean

    def moments(self, channels: Channels) -> Moments:
        if isinstance(channels, SliceChannels):
            covariance = _covariance_of_slices(self.exact_covariance, channels)
        else:
            covariance = _covariance_of_outputs(self.exact_covariance, channels)
        return Moments(project(self.mean[None], channels)[0], None, [covariance])

    def apply(self, image: Array) -> Array:
        return self.exact_covariance.apply(image)

    def solve(self, image: Array) -> Array:
        return self.exact_covariance.solve(image, 1e-7)


def _covariance_of_outputs(covariance: Covariance, channels: Channels) -> Array:
    """Uᵀ K U, a few channels at a time, since applying K takes several times their memory."""
    step = max(1, _PIXELS_AT_ONCE // covariance.geometry.pixels)
    rows = []
    for start in range(0, len(channels), step):
        rows.append(project(covariance.apply(channels[start : start + step]), channels))
    return np.concatenate(rows)


def _covariance_of_slices(covariance: Covariance, channels: SliceChannels) -> Array:
    """Uᵀ K U. Where K is stationary, the covariance of the first slice with each other one holds for every slice."""
    if np.ndim(covariance.white) or not all(isinstance(term, Stationary) for term in covariance.terms):
        return _covariance_of_outputs(covariance, channels)
    slices, planes = channels.mixing.shape[1:]
    on_every_slice = SliceChannels.across(channels.planes, np.eye(slices))
    with_first = [
        project(covariance.apply(on_every_slice[plane : plane + 1]), on_every_slice) for plane in range(planes)
    ]
    by_lag = np.reshape(with_first, (planes, slices, planes))
    between = np.empty((slices, planes, slices, planes))
    for first in range(slices):
        between[first, :, first:] = by_lag[:, : slices - first]
        between[first:, :, first] = by_lag[:, : slices - first].transpose(1, 2, 0)
    mixing = channels.mixing.reshape(len(channels), -1)
    return mixing @ between.reshape(slices * planes, -1) @ mixing.T


@dataclass(frozen=True)
class _ShrunkCovariance:
    """`sample_weight` times a sample covariance, plus `ridge` times the identity."""

    eigenvalues: Array
    eigenvectors: Array
    """Of the sample covariance or, with fewer images than pixels, of the images' Gram matrix."""
    sample_weight: float
    ridge: float

    def solve(self, vector: Array) -> Array:
        return self.eigenvectors @ (vector @ self.eigenvectors / (self.sample_weight * self.eigenvalues + self.ridge))


class SampleStatistics(Statistics):
    """Those of training images. Whole images are averaged only if asked for, as a channelized observer needs none."""

    def __init__(self, sample: LabelledImages, shrinkage: float = 1e-9, known_mean: Array | None = None) -> None:
        self.geometry = Geometry(sample.images.shape[1:])
        self._images = sample.images
        self._shrinkage = shrinkage
        self._known_mean = known_mean
        self._classes = [~sample.has_signal]
        if sample.has_signal.any():
            self._classes.append(sample.has_signal)
        if min(members.sum() for members in self._classes) < 2:
            raise InputError("Training needs more than one sample: give at least two images of each class.")

    @property
    def mean(self) -> Array:
        return self._class_means[0] if self._known_mean is None else self._known_mean

    @property
    def difference(self) -> Array:
        if len(self._classes) < 2:
            return super().difference
        return self._class_means[1] - self._class_means[0]

    def moments(self, channels: Channels) -> Moments:
        counts = tuple(int(members.sum()) for members in self._classes)
        outputs = project(self._images, channels)
        means = [outputs[members].mean(axis=0) for members in self._classes]
        covariances = [np.atleast_2d(np.cov(outputs[members].T)) for members in self._classes]
        difference = means[1] - means[0] if len(means) == 2 else None
        absent_mean = means[0] if self._known_mean is None else project(self._known_mean[None], channels)[0]
        return Moments(absent_mean, difference, covariances, counts)

    def apply(self, image: Array) -> Array:
        return (self._residuals @ image.ravel() @ self._residuals).reshape(image.shape)

    def solve(self, image: Array) -> Array:
        shrunk, residuals, flat = self._shrunk, self._residuals, image.ravel()
        if len(residuals) >= flat.size:
            return shrunk.solve(flat).reshape(image.shape)
        # With fewer images than pixels, by Woodbury's identity.
        explained = shrunk.sample_weight * shrunk.solve(residuals @ flat) @ residuals
        return ((flat - explained) / shrunk.ridge).reshape(image.shape)

    @cached_property
    def _class_means(self) -> list[Array]:
        return [finite(self._images[members].mean(axis=0, dtype=float)) for members in self._classes]

    @cached_property
    def _residuals(self) -> Array:
        """R, as (image, pixel), scaled so that the covariance is Rᵀ R."""
        residuals = self._images.astype(float)
        for members, mean in zip(self._classes, self._class_means, strict=True):
            residuals[members] -= mean
        residuals /= np.sqrt(len(residuals))
        return residuals.reshape(len(residuals), -1)

    @cached_property
    def _shrunk(self) -> _ShrunkCovariance:
        residuals = self._residuals
        count, pixels = residuals.shape
        eigenvalues, eigenvectors = eigh(residuals @ residuals.T if count < pixels else residuals.T @ residuals)
        mean_variance = eigenvalues.sum() / pixels
        if mean_variance <= 0:
            raise InputError("The training images hold no noise.")
        shrinkage = self._shrinkage
        return _ShrunkCovariance(np.maximum(eigenvalues, 0), eigenvectors, 1 - shrinkage, shrinkage * mean_variance)


def require_level_near_zero(images: Array, covariance: Covariance, signal_level: float) -> None:
    """Refuse images that can't have the zero mean that was assumed, for want of `mean` and of training images.

    `signal_level` is the most that a signal adds to an image's mean pixel value.
    """
    geometry = covariance.geometry
    variance_of_sum = max(float(covariance.apply(np.ones(geometry.shape)).sum()), 0.0)
    level_sd = np.sqrt(variance_of_sum) / geometry.pixels
    level = float(np.median(images.mean(axis=geometry.array_axes)))
    rounding = 1e-4 * float(images[0].std())
    if abs(level) > 6 * level_sd + 2 * abs(signal_level) + rounding:
        raise InputError(
            f"These images have a level of about {level:.3g}, but the observer doesn't know their mean. "
            "Give it `mean`, or fit it on some images."
        )
