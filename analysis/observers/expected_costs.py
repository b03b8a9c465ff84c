"""The cost of each candidate estimate, averaged over an image's posterior."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import fft

from readerlab.analysis.observers.signal_class import SignalClass
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.costs import Cost


class Truths:
    """A class's hypotheses as one cost sees them: summed over what it ignores, with positions in bins of some size."""

    def __init__(self, cost: Cost, signal_class: SignalClass, bin_size: int) -> None:
        self._bin_size = bin_size if signal_class.is_evenly_spaced else 1
        self.values = {name: values for name, values in signal_class.values.items() if name in cost.true}
        for name in signal_class.position_names:
            if name in self.values:
                self.values[name] = _bin_centres(self.values[name], self._bin_size)
        self.shape = np.broadcast_shapes(*(values.shape for values in self.values.values()))
        self.size = math.prod(self.shape)

    def mass(self, mass: Array) -> Array:
        """Each image's posterior over these truths, from that over all the hypotheses."""
        if not self.values:
            return mass.reshape(len(mass), -1).sum(axis=1)
        for axis, length in enumerate(self.shape, start=1):
            if length == mass.shape[axis]:
                continue
            if length == 1:
                mass = mass.sum(axis, keepdims=True)
            else:
                mass = np.add.reduceat(mass, np.arange(length) * self._bin_size, axis)
        return mass


def _bin_centres(positions: Array, bin_size: int) -> Array:
    """Of evenly spaced positions, which lie along one axis of the array and stay on it."""
    places = positions.ravel()
    if bin_size == 1 or len(places) == 1:
        return positions
    centres = places[0] + (places[1] - places[0]) * (np.arange(0, len(places), bin_size) + (bin_size - 1) / 2)
    return centres.reshape([1 if length == 1 else -1 for length in positions.shape])


@dataclass(frozen=True)
class ExpectedCosts:
    """Each as (image, candidate)."""

    costs: Array
    positions: Values
    """Each candidate's best position, where the candidates leave it open."""


def _count(candidates: Values) -> int:
    """With nothing to estimate there is one candidate, the empty one."""
    return max((len(values) for values in candidates.values()), default=1)


class CostTable:
    """Holds every candidate's cost under every truth, which works for any cost."""

    def __init__(self, cost: Cost, truths: Truths, candidates: Values) -> None:
        self._truths = truths
        table = cost(candidates, {name: values[..., None] for name, values in truths.values.items()})
        self._table = np.broadcast_to(table, (*truths.shape, _count(candidates))).reshape(truths.size, -1)

    def __call__(self, mass: Array) -> ExpectedCosts:
        return ExpectedCosts(self._truths.mass(mass).reshape(len(mass), -1) @ self._table, {})


class CostConvolution:
    """For a cost that depends on position only through its error, and so is a convolution with the posterior.

    It tries each candidate at every position at once, and keeps the best.
    """

    def __init__(self, cost: Cost, truths: Truths, candidates: Values, position_names: list[str]) -> None:
        self._truths = truths
        self._positions = {name: truths.values[name].ravel() for name in position_names}
        self._axes = tuple(range(-len(position_names), 0))
        self._padded_shape = tuple(fft.next_fast_len(2 * length - 1, real=True) for length in truths.shape[1:])

        # The truth is put at the origin, and the estimate at each possible error, in the FFT's order.
        errors = []
        for places, length in zip(self._positions.values(), self._padded_shape, strict=True):
            errors.append(fft.fftfreq(length) * length * np.ptp(places) / max(len(places) - 1, 1))
        estimate = dict(zip(position_names, np.ix_(*errors), strict=True))
        truth = truths.values | dict.fromkeys(position_names, np.zeros(()))
        variants = truths.shape[0]
        spectra = []
        for number in range(_count(candidates)):
            candidate = {name: values[number] for name, values in candidates.items()}
            costs = np.broadcast_to(cost(estimate | candidate, truth), (variants, *self._padded_shape))
            spectra.append(fft.rfftn(costs, axes=self._axes).astype(np.complex64).reshape(variants, -1))
        # (frequency, variant, candidate), so that the sum over variants is a matrix product at each frequency.
        self._spectra = np.ascontiguousarray(np.transpose(spectra))

    def __call__(self, mass: Array) -> ExpectedCosts:
        maps = self._inverse_transform(self._cost_spectra(mass))
        flat_maps = maps.reshape(*maps.shape[:2], -1)
        best = np.unravel_index(flat_maps.argmin(axis=-1), maps.shape[2:])
        positions = {name: self._positions[name][index] for name, index in zip(self._positions, best, strict=True)}
        return ExpectedCosts(flat_maps.min(axis=-1).astype(float), positions)

    def _cost_spectra(self, mass: Array) -> Array:
        """The Fourier transform of each image's map of each candidate's expected cost."""
        transformed = fft.rfftn(self._truths.mass(mass).astype(np.float32), self._padded_shape, self._axes)
        images, variants, *frequencies = transformed.shape
        # (frequency, image, variant) times (frequency, variant, candidate)
        by_frequency = np.moveaxis(transformed.reshape(images, variants, -1), -1, 0)
        products = np.ascontiguousarray(by_frequency) @ self._spectra
        return np.moveaxis(products, 0, -1).reshape(images, -1, *frequencies)

    def _inverse_transform(self, spectra: Array) -> Array:
        """One axis at a time, dropping the padding, so that the last transform has less to do."""
        *leading_lengths, last_length = self._truths.shape[1:]
        for axis, length in enumerate(leading_lengths, start=2):
            unpadded = (slice(None),) * axis + (slice(length),)
            spectra = fft.ifft(spectra, axis=axis)[unpadded]
        return fft.irfft(spectra, self._padded_shape[-1])[..., :last_length]


def depends_only_on_position_error(cost: Cost, signal_class: SignalClass, ranges: Mapping[str, Range]) -> bool:
    """Whether shifting the estimate and the truth together leaves the cost as it was, at many random points."""
    if not set(signal_class.position_names) <= set(cost.estimated) & set(cost.true):
        return False
    rng, count, hypotheses = np.random.default_rng(0), 500, signal_class.values
    truth = {name: rng.choice(hypotheses[name].ravel(), count) for name in cost.true}
    estimate = {name: rng.uniform(*ranges[name], count) for name in cost.estimated}
    shifted_truth, shifted_estimate = dict(truth), dict(estimate)
    for name in signal_class.position_names:
        error = rng.normal(size=count) * np.geomspace(0.1, 30, count)
        estimate[name] = truth[name] + error
        shifted_truth[name] = rng.choice(hypotheses[name].ravel(), count)
        shifted_estimate[name] = shifted_truth[name] + error
    return bool(np.allclose(cost(estimate, truth), cost(shifted_estimate, shifted_truth), rtol=1e-7))
