"""The imaging chain of one condition: background, signal, blur, then noise."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.backgrounds import GaussianNoise, PoissonNoise
from readerlab.protocols.loading import ProtocolLike, load_protocol
from readerlab.protocols.protocol import Condition
from readerlab.stimuli.backgrounds.fields import make_field
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.signals import Point, SignalModel
from readerlab.stimuli.spectra import GaussianField


class ImageModel:
    """Makes a condition's images, and states their signal-absent mean and covariance where these are known."""

    def __init__(self, condition: Condition) -> None:
        self.size = size = condition.size
        image = condition.image
        self.field = None if condition.images else make_field(condition.background, image, size)
        self.signal, self.absent_signal = (
            SignalModel(shape, size, image.blur) if shape else None
            for shape in (condition.signal, condition.absent_signal)
        )
        gaussian = [noise for noise in condition.noise if isinstance(noise, GaussianNoise) and noise.sigma]
        self.gain = next((noise.gain for noise in condition.noise if isinstance(noise, PoissonNoise)), None)
        self.white_variance = float(sum(noise.sigma**2 for noise in gaussian if not noise.spectrum))
        self.correlated = [
            GaussianField(noise.spectrum, noise.sigma, size, noise.edges == "wrap", image.pixel_mm)
            for noise in gaussian
            if noise.spectrum
        ]

    @classmethod
    def of(cls, protocol: ProtocolLike, condition: str | None = None) -> ImageModel:
        return cls(load_protocol(protocol).condition(condition)[1])

    @cached_property
    def mean(self) -> Array | None:
        return self.field.mean if self.field else None

    @cached_property
    def gaussian_noise(self) -> Covariance:
        return sum((noise.covariance for noise in self.correlated), Covariance(self.size, self.white_variance))

    @cached_property
    def covariance(self) -> Covariance | None:
        """Of an image with no signal of either class."""
        if not self.field or self.mean is None or (background := self.field.covariance) is None:
            return None
        photons = (self.gain or 0) * np.asarray(self.mean, float)
        flat = np.ptp(photons) <= 1e-4 * abs(photons.max())
        return background + self.gaussian_noise + Covariance(self.size, float(photons.mean()) if flat else photons)

    def compose(self, background: Array, signal: SignalModel | None, point: Point, rng: np.random.Generator) -> Array:
        image = background
        if signal:
            picture = signal.render(point).astype(np.float32)
            image = image + (image * picture if signal.shape.insertion == "multiplicative" else picture)
        if self.gain:
            if not 0 <= image.min() <= image.max() < 1e15 * self.gain:
                raise InputError(
                    f"Poisson noise needs means from 0 to 1e15 photons, but an image spans {image.min():g} to "
                    f"{image.max():g}. Change background.level."
                )
            image = (self.gain * rng.poisson(image / self.gain)).astype(np.float32)
        if self.white_variance:
            noise = rng.standard_normal(self.size, np.float32)
            noise *= self.white_variance**0.5
            image = np.add(noise, image, out=noise)
        for field in self.correlated:
            image = image + field.draw(rng)
        return image
