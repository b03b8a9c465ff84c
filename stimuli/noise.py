"""The steps of the imaging that add noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import Geometry
from readerlab.core.types import Array
from readerlab.protocols.noise import GaussianNoise, Noise, PoissonNoise
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.pipeline import Acquisition, ImagingStep
from readerlab.stimuli.spectra import GaussianField, field_power, sliced_power

_MOST_PHOTONS = 1e15
_FLAT = 1e-4
"""A variance that changes by less than this fraction across the image counts as one number."""


@dataclass(frozen=True)
class PoissonNoiseStep(ImagingStep):
    """Photon noise: a pixel becomes gain × Poisson(value / gain)."""

    gain: float

    def apply(self, image: Array, acquisition: Acquisition) -> Array:
        if not 0 <= image.min() <= image.max() < _MOST_PHOTONS * self.gain:
            raise InputError(
                f"Poisson noise needs means from 0 to 1e15 photons, but an image spans {image.min():g} to "
                f"{image.max():g}. Change background.level."
            )
        return (self.gain * acquisition.rng.poisson(image / self.gain)).astype(np.float32)

    def mean_after(self, mean: Array) -> Array:
        return mean

    def covariance_after(self, mean: Array, covariance: Covariance) -> Covariance:
        variance = self.gain * np.asarray(mean, float)
        # One variance for all pixels lets the covariance be inverted directly.
        if np.ptp(variance) <= _FLAT * abs(variance.max()):
            return covariance + Covariance(covariance.geometry, float(variance.mean()))
        return covariance + Covariance(covariance.geometry, variance)


class GaussianNoiseStep(ImagingStep):
    """All the Gaussian parts of a noise mixture. The white ones are drawn together, before the correlated ones."""

    def __init__(self, parts: Sequence[GaussianNoise], geometry: Geometry) -> None:
        self.geometry = geometry
        self._white_variance = 0.0
        self._fields = []
        for part in parts:
            power = _power(part, geometry)
            if power is None:
                self._white_variance += part.sigma**2
            elif part.sigma:
                self._fields.append(GaussianField(power, part.sigma, geometry))
        self.variance = float(sum(part.sigma**2 for part in parts))
        self.covariance = Covariance(geometry, self._white_variance)
        for field in self._fields:
            self.covariance += field.covariance

    def apply(self, image: Array, acquisition: Acquisition) -> Array:
        if self._white_variance:
            noise = acquisition.rng.standard_normal(self.geometry.shape, np.float32)
            noise *= self._white_variance**0.5
            image = np.add(noise, image, out=noise)
        for field in self._fields:
            image = image + field.draw(acquisition.rng)
        return image

    def mean_after(self, mean: Array) -> Array:
        return mean

    def covariance_after(self, mean: Array, covariance: Covariance) -> Covariance:
        return covariance + self.covariance


def _power(noise: GaussianNoise, geometry: Geometry) -> Array | None:
    """The shape of the noise's spectrum, or None if it is white."""
    wrap = noise.edges == "wrap"
    if noise.slice_correlation is None or not geometry.has_depth:
        return field_power(noise.spectrum, geometry, wrap) if noise.spectrum else None
    if noise.slice_correlation == 0 and noise.spectrum is None:
        return None
    return sliced_power(noise.spectrum, noise.slice_correlation, geometry, wrap)


def _poisson_step(parts: Sequence[PoissonNoise], geometry: Geometry) -> PoissonNoiseStep | None:
    return PoissonNoiseStep(parts[0].gain) if parts else None


_STEP_MAKERS: dict[type[Noise], Callable[[Any, Geometry], ImagingStep | None]] = {
    PoissonNoise: _poisson_step,
    GaussianNoise: GaussianNoiseStep,
}
"""Each makes one step from all the parts of its kind, or None if it needs none. The steps act in this order."""


def noise_steps(mixture: Sequence[Noise], geometry: Geometry) -> dict[type[Noise], Any]:
    """The step for each kind of noise, in the order in which they act."""
    parts: dict[type[Noise], list[Noise]] = {kind: [] for kind in _STEP_MAKERS}
    for part in mixture:
        parts[type(part)].append(part)
    steps = {kind: make_step(parts[kind], geometry) for kind, make_step in _STEP_MAKERS.items()}
    return {kind: step for kind, step in steps.items() if step}
