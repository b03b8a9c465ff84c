"""Log joints: the log likelihood ratio of each hypothesis on a grid against no signal, plus its log prior."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from readerlab.analysis.grid import Grid
from readerlab.analysis.observers.correlation import Correlator, KernelPatch, make_correlator
from readerlab.analysis.observers.energies import SignalEnergies
from readerlab.analysis.observers.statistics import project
from readerlab.analysis.observers.validation import finite
from readerlab.analysis.processed import ProcessedSignal, through_processing
from readerlab.core.errors import InputError
from readerlab.core.geometry import Position
from readerlab.core.types import Array
from readerlab.protocols.signals import Point
from readerlab.stimuli.covariance import Covariance
from readerlab.stimuli.signals import SignalModel, placed

_FEW_HYPOTHESES = 32
_KEPT_KERNELS = 512
"""The energies need the correlator's kernels again, and a hard-edged solid is slow to draw."""
_ENERGY_TOLERANCE = 0.01
"""In the log likelihood ratio."""
_VALUES_AT_ONCE = 2**20
"""Few enough to stay in the processor's cache."""


def batches(images: Array, hypotheses: int) -> Iterator[Array]:
    """A stack in parts that are quick to work on, when each image has this many hypotheses."""
    step = max(1, _VALUES_AT_ONCE // max(hypotheses, 4 * images[0].size))
    for start in range(0, len(images), step):
        yield images[start : start + step]


def effective_gain(signal: SignalModel, background_mean: Array | float) -> float:
    """A multiplicative signal is, on average, an additive one scaled by the background."""
    return float(np.mean(background_mean)) if signal.is_multiplicative else 1.0


def normalise(log_joints: Array) -> Array:
    """Turn each image's log joints into posterior masses in place, and return the log of what they summed to."""
    flat = log_joints.reshape(len(log_joints), -1)
    peak = flat.max(axis=1, keepdims=True)
    flat -= peak
    np.maximum(flat, -60, out=flat)  # Denormal numbers are slow.
    np.exp(flat, out=flat)
    total = flat.sum(axis=1, keepdims=True)
    flat *= 1 / total
    return (peak.astype(float) + np.log(total.astype(float)))[:, 0]


class Likelihood(ABC):
    """ln Λ(g | θ) = a t - a² E / 2 for amplitude a, where t is a filter's output for the image and E for the signal.

    Called on images, it gives their log joints as (image, variant, row, column).
    """

    def __init__(self, grid: Grid, correlator: Correlator, amplitudes: Array, energy: Array) -> None:
        self.grid = grid
        self.correlator = correlator
        self.energy = energy
        # Amplitude has an axis of its own here, after that of the other parameters.
        amplitudes = amplitudes.reshape(-1, *(1 for _ in grid.positions))
        constant = -(amplitudes**2) * energy[:, None] / 2
        self._amplitudes: Array = amplitudes.astype(correlator.dtype)
        self._constant = (constant + grid.log_prior.reshape(constant.shape)).astype(correlator.dtype)

    def __call__(self, images: Array) -> Array:
        return self.log_joints(self.filtered(images))

    @abstractmethod
    def filtered(self, images: Array) -> Array:
        """t, for each image, variant of unit amplitude and position."""

    def noisy_log_joints(self, images: Array, rng: np.random.Generator) -> Array:
        """The log joints with any noise that an observer adds to t."""
        return self(images)

    def log_joints(self, outputs: Array) -> Array:
        """From what `filtered` gave."""
        log_joints = outputs[:, :, None] * self._amplitudes
        log_joints += self._constant
        return log_joints.reshape(len(outputs), *self.grid.shape)


class LinearLikelihood(Likelihood):
    """One in which each hypothesis adds a picture s to the image, and whose correlator's kernels are those pictures."""

    @abstractmethod
    def picture(self, hypothesis: int) -> Array:
        """s, for a hypothesis's place in the flattened grid."""

    def inner_products(self, images: Array) -> Array:
        """sᵀ g for each image and hypothesis."""
        return (self.correlator(images)[:, :, None] * self._amplitudes).reshape(len(images), *self.grid.shape)


class GaussianLikelihood(LinearLikelihood):
    """t = sᵀ K⁻¹ (g - mean) and E = sᵀ K⁻¹ s. The signal is `strength` times as strong as its model says."""

    def __init__(
        self, signal: SignalModel, grid: Grid, mean: Array, covariance: Covariance, strength: float = 1.0
    ) -> None:
        self._signal = signal
        self._mean = np.asarray(mean, np.float32)
        self._covariance = covariance
        geometry, variants = signal.geometry, grid.variants(unit_amplitude=True)
        self._gain = strength * effective_gain(signal, mean)

        @lru_cache(_KEPT_KERNELS)
        def patch(variant: tuple[tuple[str, float], ...], within_pixel: Position) -> Array:
            return self._gain * signal.patch(dict(variant), within_pixel)

        def kernel(variant: Point, position: Position) -> KernelPatch:
            return KernelPatch(patch(tuple(variant.items()), tuple(place - round(place) for place in position)))

        def squared_kernel(variant: Point, position: Position) -> KernelPatch:
            return KernelPatch(kernel(variant, position).patch ** 2)

        def render(variant: Point, position: Position) -> Array:
            return through_processing(signal, placed(kernel(variant, position).patch, position, geometry))

        correlator = make_correlator(geometry, variants, grid.positions, kernel)
        if not covariance.terms and not isinstance(signal, ProcessedSignal):
            # With independent pixels, E = Σ s² / variance.
            inverse_variances = covariance.solve(np.ones((1, *geometry.shape)))
            energy = make_correlator(geometry, variants, grid.positions, squared_kernel)(inverse_variances)[0]
        elif correlator.templates is not None:
            energy = SignalEnergies(render, covariance, grid.positions).exact(variants)
        else:
            tolerance = 2 * _ENERGY_TOLERANCE / max(np.max(grid.amplitudes**2), 1e-300)
            energy = SignalEnergies(render, covariance, grid.positions).interpolated(variants, tolerance)
        super().__init__(grid, correlator, grid.amplitudes, energy.astype(float))
        # With few hypotheses, solving once for each is far quicker than solving for every image.
        self._templates: Array | None = None
        if covariance.terms and correlator.templates is not None and len(correlator.templates) <= _FEW_HYPOTHESES:
            self._templates = covariance.solve(through_processing(signal, correlator.templates), 1e-6)

    def filtered(self, images: Array) -> Array:
        if self._templates is not None:
            outputs = project((images - self._mean).astype(float), self._templates)
            return outputs.reshape(len(images), -1, *self.grid.shape[1:])
        prewhitened = self._covariance.solve(finite(images - self._mean), 1e-4)
        return self.correlator(through_processing(self._signal, prewhitened))

    def inner_products(self, images: Array) -> Array:
        return super().inner_products(through_processing(self._signal, images))

    def picture(self, hypothesis: int) -> Array:
        parameters = self.grid.parameters(np.array(hypothesis))
        return self._gain * self._signal.render({name: float(value) for name, value in parameters.items()})


class PoissonLikelihood(Likelihood):
    """Σ n ln(1 + s / b) - Σ s, in photons, on a flat background. Amplitude enters through the kernel, so a is 1."""

    def __init__(self, signal: SignalModel, grid: Grid, level: float, gain: float) -> None:
        self._level = level
        self._gain = gain
        geometry, variants = signal.geometry, grid.variants(unit_amplitude=False)
        background = level / gain

        def photons(variant: Point, position: Position) -> Array:
            return variant["amplitude"] * effective_gain(signal, level) / gain * signal.patch(variant, position)

        def kernel(variant: Point, position: Position) -> KernelPatch:
            added = photons(variant, position)
            if min(background, background + added.min()) <= 0:
                raise InputError("Poisson means must be above 0 with and without the signal. Raise background.level.")
            return KernelPatch(np.log1p(added / background))

        # Counts are taken about their mean b, which keeps single precision enough. That leaves this to subtract.
        def remainder(variant: Point, position: Position) -> KernelPatch:
            return KernelPatch(photons(variant, position) - background * kernel(variant, position).patch)

        correlator = make_correlator(geometry, variants, grid.positions, kernel)
        remainders = make_correlator(geometry, variants, grid.positions, remainder)(np.ones((1, *geometry.shape)))[0]
        super().__init__(grid, correlator, np.ones(1), 2 * remainders.astype(float))

    def filtered(self, images: Array) -> Array:
        return self.correlator(finite(images - self._level) / self._gain)
