"""What the network learns from.

By Tweedie's formula, the score of a noisy image is the expected value of its noise over the noise's variance. So a
network that is trained to predict that ratio, by least squares, learns the score.
"""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from readerlab.core.types import Array
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.model import ImageModel

FEATURES = 4
_SOLVER_RESIDUAL = 1e-2
"""Loose, since the noise in a target is far larger."""
_PIXELS_PER_USE = 64**2
_MOST_USES = 8
_LEAST_VARIANCE = 0.1
"""Of a pixel's photon noise, as a fraction of the mean. Without a floor, the darkest pixels would rule the loss."""

ImageSource = Callable[[int, np.random.Generator], Array]
"""Gives some number of images without a signal."""


class _NoisyImages(NamedTuple):
    clean: Array
    noisy: Array
    variance: Array | float


class Features:
    """Called on images, it gives the network's inputs as (image, feature, row, column), each with an SD near 1.

    They are the image after three filters, and the mean image. The filters act on the cosine transform, which is
    quick, and need only be roughly right.
    """

    def __init__(self, mean: Array, covariance: Covariance, noise_variance: float) -> None:
        variances = np.broadcast_to(covariance.cosine_variances, mean.shape)
        wiener = np.clip(1 - noise_variance / variances, 1e-6, 1)
        whitening = variances**-0.5
        filters = [wiener, wiener * whitening, whitening]
        self._filters = np.stack([gain / np.sqrt(np.mean(gain**2 * variances)) for gain in filters]).astype(np.float32)
        self._mean = mean.astype(np.float32)
        self._mean_feature = (mean - mean.mean()) / np.sqrt(variances.mean() + mean.var())

    def __call__(self, images: Array) -> Array:
        coefficients = fft.dctn((images - self._mean).astype(np.float32), axes=(-2, -1), norm="ortho")
        features = np.empty((len(images), FEATURES, *self._mean.shape), np.float32)
        features[:, :-1] = fft.idctn(coefficients[:, None] * self._filters, axes=(-2, -1), norm="ortho")
        features[:, -1] = self._mean_feature
        return features


class Examples(ABC):
    """Noisy images with this mean and covariance, whose noise is known and has about this variance.

    A signal that `multiplies` adds more where the background is brighter, so the score is weighted by the background.
    """

    is_symmetric = False
    """Whether an image is as likely as its reflections, which then serve as more examples."""

    def __init__(self, mean: Array, covariance: Covariance, noise_variance: float, multiplies: bool) -> None:
        self.shape = mean.shape
        self.features = Features(mean, covariance, noise_variance)
        self.score_unit = noise_variance**-0.5
        self.level = float(mean.mean()) if multiplies else None
        self._mean = mean
        self._covariance = covariance

    @abstractmethod
    def _noisy_images(self, count: int, rng: np.random.Generator) -> _NoisyImages: ...

    def images(self, count: int, rng: np.random.Generator) -> Array:
        """Some of the noisy images."""
        return self._noisy_images(count, rng).noisy

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The network's inputs for some images, and its targets: what the Gaussian score leaves over."""
        clean, noisy, variance = self._noisy_images(count, rng)
        scores = (noisy - clean) / variance
        if self.level:
            scores *= clean / self.level
        remainders = scores - self._covariance.solve(noisy - self._mean, _SOLVER_RESIDUAL)
        return self.features(noisy), (remainders / self.score_unit).astype(np.float32)

    def content_hash(self) -> str:
        """The same for any two conditions that have the same images without their signals."""
        inputs, targets = self.draw(8, np.random.default_rng(0))
        return hashlib.sha256(inputs.tobytes() + targets.tobytes()).hexdigest()


class OwnNoise(Examples):
    """Generated images whose noise is white or Poisson, and is known because their backgrounds are."""

    def __init__(self, model: ImageModel, mean: Array, covariance: Covariance, multiplies: bool) -> None:
        self._model = model
        self._typical_variance = float(np.mean(self._variance(mean)))
        self.is_symmetric = not model.has_gaussian_background  # Lumps and clusters have no favourite direction.
        super().__init__(mean, covariance, self._typical_variance, multiplies)

    def _noisy_images(self, count: int, rng: np.random.Generator) -> _NoisyImages:
        backgrounds = training_backgrounds(self._model, count, rng)
        variance = np.maximum(self._variance(backgrounds), _LEAST_VARIANCE * self._typical_variance)
        return _NoisyImages(backgrounds, with_noise(self._model, backgrounds, rng), variance)

    def _variance(self, backgrounds: Array) -> Array:
        return self._model.gaussian_variance + (self._model.poisson_gain or 0.0) * backgrounds


class AddedNoise(Examples):
    """Any images, with white noise added. Their score is then that of a slightly smoothed distribution."""

    def __init__(
        self, source: ImageSource, mean: Array, covariance: Covariance, variance: float, multiplies: bool
    ) -> None:
        self._source = source
        self._variance = variance
        super().__init__(mean, covariance + Covariance(covariance.geometry, variance), variance, multiplies)

    def _noisy_images(self, count: int, rng: np.random.Generator) -> _NoisyImages:
        images = self._source(count, rng)
        noise = self._variance**0.5 * rng.standard_normal(images.shape, np.float32)
        return _NoisyImages(images, images + noise, self._variance)


def training_backgrounds(model: ImageModel, count: int, rng: np.random.Generator) -> Array:
    """Backgrounds to train on. Clustered ones take longer for each pixel as they grow, so large ones are reused."""
    assert model.background
    uses = 1
    if model.condition.background.slow_to_draw:
        uses = int(np.clip(model.geometry.pixels // _PIXELS_PER_USE, 1, _MOST_USES))
    drawn = np.stack([model.background.draw(rng) for _ in range(0, count, uses)])
    return drawn[np.arange(count) % len(drawn)]


def with_noise(model: ImageModel, backgrounds: Array, rng: np.random.Generator) -> Array:
    """Finished images with no signal of either class."""
    return np.stack([model.compose(background, None, {}, rng) for background in backgrounds])
