"""What a linear observer knows of the images: exact moments, or those of a training sample."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from readerlab.analysis.observers.base import finite
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance


def project(images: Array, channels: Array) -> Array:
    """(image, channel), in one pass over the images."""
    flat = channels.reshape(len(channels), -1).astype(images.dtype)
    return finite((flat @ images.reshape(len(images), -1).T).T.astype(float))


@dataclass
class Moments:
    """Of channel outputs."""

    absent_mean: Array
    difference: Array | None
    class_covariances: list[Array]
    counts: tuple[int, ...] = ()

    @property
    def covariance(self) -> Array:
        return np.mean(self.class_covariances, axis=0)

    @property
    def pooled(self) -> Array:
        return np.average(self.class_covariances, axis=0, weights=np.subtract(self.counts, 1))


@dataclass
class KnownStatistics:
    mean: Array
    covariance: Covariance

    def moments(self, channels: Array) -> Moments:
        return Moments(
            project(self.mean[None], channels)[0], None, [project(self.covariance.apply(channels), channels)]
        )

    def apply(self, image: Array) -> Array:
        return self.covariance.apply(image)

    def solve(self, image: Array) -> Array:
        return self.covariance.solve(image, 1e-7)


@dataclass
class SampleStatistics:
    """Pixel-space quantities are worked out only if asked for, since a channelized observer needs none."""

    images: Array
    labels: Array
    shrinkage: float | None = None

    def __post_init__(self) -> None:
        self.classes = [members for members in (~self.labels, self.labels) if members.any()]
        if min(members.sum() for members in self.classes) < 2 or self.labels.all():
            raise InputError("Training needs at least two images of each class.")

    def moments(self, channels: Array) -> Moments:
        counts = tuple(int(members.sum()) for members in self.classes)
        if sum(counts) - len(counts) < len(channels):
            raise InputError(
                f"{sum(counts)} training images are too few for {len(channels)} channels. "
                "Use more images or fewer channels."
            )
        outputs = project(self.images, channels)
        means = [outputs[members].mean(axis=0) for members in self.classes]
        covariances = [np.atleast_2d(np.cov(outputs[members].T)) for members in self.classes]
        return Moments(means[0], means[1] - means[0] if len(means) == 2 else None, covariances, counts)

    @cached_property
    def _means(self) -> list[Array]:
        return [finite(self.images[members].mean(axis=0, dtype=float)) for members in self.classes]

    @property
    def mean(self) -> Array:
        return self._means[0]

    @property
    def difference(self) -> Array:
        if len(self.classes) < 2:
            raise InputError("Training needs images of both classes, or else the signal.")
        return self._means[1] - self._means[0]

    @cached_property
    def _residuals(self) -> Array:
        """Scaled so that their Gram matrix is the covariance."""
        residuals = self.images.astype(float)
        for members, mean in zip(self.classes, self._means, strict=True):
            residuals[members] -= mean
        residuals /= np.sqrt(len(residuals))
        return residuals.reshape(len(residuals), -1)

    def apply(self, image: Array) -> Array:
        return (self._residuals @ image.ravel() @ self._residuals).reshape(image.shape)

    @cached_property
    def _shrunk(self) -> tuple[Array, Array, float, float]:
        """The smaller Gram matrix's eigensystem, the weight of the sample, and the variance added to every pixel."""
        residuals = self._residuals
        count, pixels = residuals.shape
        values, vectors = eigh(residuals @ residuals.T if count < pixels else residuals.T @ residuals)
        mean_variance, shrinkage = values.sum() / pixels, self.shrinkage
        if mean_variance <= 0:
            raise InputError("The training images hold no noise.")
        if shrinkage is None:  # Ledoit and Wolf's, which scikit-learn gets only by way of all pairs of pixels.
            spread = np.sum(values**2) - pixels * mean_variance**2
            error = np.sum(np.einsum("ij,ij->i", residuals, residuals) ** 2) - np.sum(values**2) / count
            shrinkage = float(np.clip(error / spread, 1e-9, 1)) if spread > 0 else 1.0
        return np.maximum(values, 0), vectors, 1 - shrinkage, shrinkage * mean_variance

    def solve(self, image: Array) -> Array:
        """With fewer images than pixels, by Woodbury's identity."""
        values, vectors, weight, ridge = self._shrunk
        flat, residuals = image.ravel(), self._residuals

        def inverse(vector: Array) -> Array:
            return vectors @ (vector @ vectors / (weight * values + ridge))

        solved = (
            inverse(flat)
            if len(values) == flat.size
            else (flat - weight * inverse(residuals @ flat) @ residuals) / ridge
        )
        return solved.reshape(image.shape)


Statistics = KnownStatistics | SampleStatistics
