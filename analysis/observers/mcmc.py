"""Samples of a lumpy background given an image without a signal (Kupinski, Hoppin, Clarkson and Barrett's method).

Lump centres move on a lattice finer than their posterior. A lump's inner product with the image, and with any other
lump, is then a look-up, so that a step never touches a pixel.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numba
import numpy as np

from readerlab.core.types import Array
from readerlab.stimuli.backgrounds.lumpy import LumpyField

_MOST_SITES = 2048


@numba.njit(cache=True, fastmath=True, inline="always")
def _gain(row: int, column: int, lumps: Array, count: int, fit: Array, down: Array, across: Array) -> float:
    """The change in log likelihood on adding a lump to the first `count`."""
    gain = fit[row, column] - down[row, row] * across[column, column] / 2
    for other in range(count):
        gain -= down[row, lumps[other, 0]] * across[column, lumps[other, 1]]
    return gain


@numba.njit(cache=True, fastmath=True, nogil=True)
def _chain(
    fit: Array, down: Array, across: Array, expected: float, stride: float, wrap: bool, steps: int,
    rng: np.random.Generator, samples: Array, counts: Array, log_likelihoods: Array,
) -> None:  # fmt: skip
    """Births, deaths and moves from an empty start. The first half of the steps is dropped, and begins hot."""
    rows, columns = fit.shape
    lumps = np.zeros(samples.shape[1:], np.int64)
    count, log_likelihood, heat, cooling = 0, 0.0, 1e-3, 1e3 ** (1 / (0.4 * steps))
    between = steps // 2 // len(samples)
    for step in range(steps - between * len(samples) + 1, -between * len(samples), -1):
        heat = min(heat * cooling, 1.0)
        kind, threshold = rng.random(), math.log(rng.random() + 1e-300)
        row, column = int(rng.random() * rows), int(rng.random() * columns)
        if kind < 0.15:
            if count < len(lumps):
                gain = _gain(row, column, lumps, count, fit, down, across)
                if threshold < heat * gain + math.log(expected / (count + 1)):
                    lumps[count, 0], lumps[count, 1] = row, column
                    count, log_likelihood = count + 1, log_likelihood + gain
        elif count:
            # The chosen lump swaps to the end, so that the others are the first count - 1.
            chosen, last = int(rng.random() * count), count - 1
            old_row, old_column = lumps[chosen, 0], lumps[chosen, 1]
            lumps[chosen, 0], lumps[chosen, 1] = lumps[last, 0], lumps[last, 1]
            lumps[last, 0], lumps[last, 1] = old_row, old_column
            loss = _gain(old_row, old_column, lumps, last, fit, down, across)
            if kind < 0.3:
                if threshold < -heat * loss + math.log(count / expected):
                    count, log_likelihood = last, log_likelihood - loss
            else:
                if kind < 0.95:
                    reach = stride * (1 if kind < 0.7 else 4)
                    row, column = (
                        old_row + round(reach * rng.standard_normal()),
                        old_column + round(reach * rng.standard_normal()),
                    )
                    if wrap:
                        row, column = row % rows, column % columns
                if 0 <= row < rows and 0 <= column < columns:
                    change = _gain(row, column, lumps, last, fit, down, across) - loss
                    if threshold < heat * change:
                        lumps[last, 0], lumps[last, 1] = row, column
                        log_likelihood += change
        if step <= 0 and (1 - step) % between == 0:
            kept = -step // between
            samples[kept, :count], counts[kept], log_likelihoods[kept] = lumps[:count], count, log_likelihood


@dataclass
class Samples:
    """Each is (chain, sample, ...)."""

    sites: Array
    counts: Array
    log_likelihoods: Array


class LumpSampler:
    def __init__(self, field: LumpyField, variance: float) -> None:
        self.field, self.variance = field, variance
        position_sd = math.sqrt(2 * variance / math.pi) / field.amplitude
        spacing = min(position_sd, field.sigma / 4, 1.0) / 1.5
        counts = [min(math.ceil((high - low) / spacing), _MOST_SITES) for low, high in field.spans]
        steps = [(high - low) / count for (low, high), count in zip(field.spans, counts, strict=True)]
        self.resolves_lumps = max(steps) <= 1.5 * position_sd
        self.stride = max(1.0, 1.5 * position_sd / max(steps))
        self.profiles = [
            field.profiles(low + step * (np.arange(count) + 0.5), axis, np.float64)
            for axis, ((low, _), step, count) in enumerate(zip(field.spans, steps, counts, strict=True))
        ]
        self._overlaps: list[Array] = []

    def __getstate__(self) -> dict[str, object]:
        """The overlap tables are quicker to rebuild than to send to a worker."""
        return vars(self) | {"_overlaps": []}

    def with_each_site(self, images: Array) -> Array:
        """The inner product of an image, or a stack, with a lump at every site."""
        return self.profiles[0] @ (images * self.field.amplitude) @ self.profiles[1].T

    def sample(self, image: Array, chains: int, steps: int, count: int, rng: np.random.Generator) -> Samples:
        field, expected = self.field, self.field.expected_lumps
        self._overlaps = self._overlaps or [field.amplitude / self.variance**0.5 * (p @ p.T) for p in self.profiles]
        fit = self.with_each_site((image - field.level) / self.variance)
        room = int(expected + 8 * expected**0.5 + 16)
        drawn = Samples(
            np.zeros((chains, count, room, 2), np.int16), np.zeros((chains, count), int), np.zeros((chains, count))
        )
        for outputs in zip(drawn.sites, drawn.counts, drawn.log_likelihoods, strict=True):
            _chain(fit, *self._overlaps, expected, self.stride, field.wrap, steps, rng, *outputs)
        return drawn

    def summed(self, tables: Array, samples: Samples) -> Array:
        """(sample, table): each table of `with_each_site`, added up over a sample's lumps."""
        sites, counts = (
            samples.sites.reshape(-1, *samples.sites.shape[2:])[:, : samples.counts.max()],
            samples.counts.ravel(),
        )
        return np.einsum(
            "tsl,sl->st", tables[:, sites[..., 0], sites[..., 1]], np.arange(sites.shape[1]) < counts[:, None]
        )

    def rendered(self, samples: Samples) -> Array:
        """Every sample's lumps as an image, without the level."""
        lumps = (
            sites[:count] for sites, count in zip(np.concatenate(samples.sites), samples.counts.ravel(), strict=True)
        )
        return self.field.amplitude * np.stack(
            [self.profiles[0][at[:, 0]].T @ self.profiles[1][at[:, 1]] for at in lumps]
        )


def r_hat(traces: Array) -> float:
    """Gelman and Rubin's statistic on (chain, sample), with each chain split in two."""
    halves = traces.reshape(2 * len(traces), -1)
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    floor = 1e-6
    return float(np.sqrt(1 - 1 / halves.shape[1] + between / (within + floor)))
