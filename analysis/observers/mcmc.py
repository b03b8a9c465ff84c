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
"""Along one axis."""

# A uniform random number picks the proposal: the first of these that it is below, or else a jump to anywhere.
_BIRTH = 0.15
_DEATH = 0.3
_SHORT_MOVE = 0.7
_LONG_MOVE = 0.95

_FIRST_INVERSE_TEMPERATURE = 1e-3
_ANNEALED_FRACTION = 0.4


@dataclass
class Samples:
    """Backgrounds drawn by several chains."""

    sites: Array
    """(chain, sample, lump, axis). Only the first `counts` lumps of a sample exist."""
    counts: Array
    """(chain, sample)"""
    log_likelihoods: Array
    """(chain, sample)"""

    def summed(self, tables: Array) -> Array:
        """(sample, table): each of some tables over the sites, added up over a sample's lumps."""
        counts = self.counts.ravel()
        sites = self.sites.reshape(len(counts), -1, 2)[:, : counts.max()]
        exists = np.arange(counts.max()) < counts[:, None]
        return np.einsum("tsl,sl->st", tables[:, sites[..., 0], sites[..., 1]], exists)


class LumpSampler:
    """Draws the lumps of two-dimensional images in white noise of a known variance."""

    def __init__(self, lumps: LumpyField, variance: float) -> None:
        self.lumps = lumps
        self.variance = variance
        self._image_shape = lumps.mean.shape
        position_sd = math.sqrt(2 * variance / math.pi) / lumps.amplitude  # Of one lump's posterior.
        wanted_spacing = min(position_sd, lumps.sigma / 4, 1.0) / 1.5

        # A lump is a column times a row, so each axis has its own profiles, as (site, pixel).
        self._profiles = []
        spacings = []
        for axis, (low, high) in enumerate(lumps.spans):
            count = min(math.ceil((high - low) / wanted_spacing), _MOST_SITES)
            spacing = (high - low) / count
            self._profiles.append(lumps.profiles(low + spacing * (np.arange(count) + 0.5), axis, np.float64))
            spacings.append(spacing)
        self.lattice_shape = tuple(len(profiles) for profiles in self._profiles)
        self.resolves_lumps = max(spacings) <= 1.5 * position_sd
        self._stride = max(1.0, 1.5 * position_sd / max(spacings))
        self._overlaps: list[Array] = []

    def __getstate__(self) -> dict[str, object]:
        """The overlap tables are quicker to rebuild than to send to a worker."""
        return vars(self) | {"_overlaps": []}

    def with_each_site(self, images: Array) -> Array:
        """The inner product of an image, or of each in a stack, with a lump at every site."""
        down, across = self._profiles
        if len(self._image_shape) > len(self._profiles):  # A volume of one slice.
            images = images[..., 0, :, :]
        return down @ (images * self.lumps.amplitude) @ across.T

    def sample(self, image: Array, chains: int, steps: int, count: int, rng: np.random.Generator) -> Samples:
        """Run some chains for `steps` each, and keep `count` samples from the second half of each."""
        if not self._overlaps:
            scale = self.lumps.amplitude / self.variance**0.5
            self._overlaps = [scale * (profiles @ profiles.T) for profiles in self._profiles]
        fit = self.with_each_site((image - self.lumps.level) / self.variance)
        expected = self.lumps.expected_lumps
        most_lumps = int(expected + 8 * expected**0.5 + 16)
        samples = Samples(
            sites=np.zeros((chains, count, most_lumps, 2), np.int16),
            counts=np.zeros((chains, count), int),
            log_likelihoods=np.zeros((chains, count)),
        )
        for outputs in zip(samples.sites, samples.counts, samples.log_likelihoods, strict=True):
            _run_chain(fit, *self._overlaps, expected, self._stride, self.lumps.wrap, steps, rng, *outputs)
        return samples

    def rendered(self, samples: Samples) -> Array:
        """Every sample's lumps as an image, without the level."""
        down, across = self._profiles
        images = []
        for sites, count in zip(np.concatenate(samples.sites), samples.counts.ravel(), strict=True):
            images.append(down[sites[:count, 0]].T @ across[sites[:count, 1]])
        return self.lumps.amplitude * np.reshape(images, (-1, *self._image_shape))


@numba.njit(cache=True, fastmath=True, inline="always")
def _gain(row: int, column: int, sites: Array, count: int, fit: Array, down: Array, across: Array) -> float:
    """The change in log likelihood on adding a lump to the first `count`."""
    gain = fit[row, column] - down[row, row] * across[column, column] / 2
    for other in range(count):
        gain -= down[row, sites[other, 0]] * across[column, sites[other, 1]]
    return gain


@numba.njit(cache=True, fastmath=True, nogil=True)
def _run_chain(
    fit: Array,
    down: Array,
    across: Array,
    expected_lumps: float,
    stride: float,
    wrap: bool,
    steps: int,
    rng: np.random.Generator,
    kept_sites: Array,
    kept_counts: Array,
    kept_log_likelihoods: Array,
) -> None:
    """Metropolis-Hastings births, deaths and moves from an empty start, which fill the three `kept` arrays.

    `fit` is the image's inner product with a lump at each site, and `down` times `across` is that of two lumps. Both
    are over the noise variance. The first half of the steps is dropped, and begins hot.
    """
    rows, columns = fit.shape
    sites = np.zeros(kept_sites.shape[1:], np.int64)
    count = 0
    log_likelihood = 0.0
    inverse_temperature = _FIRST_INVERSE_TEMPERATURE
    cooling = (1 / _FIRST_INVERSE_TEMPERATURE) ** (1 / (_ANNEALED_FRACTION * steps))
    steps_per_sample = steps // 2 // len(kept_sites)
    next_kept_step = steps - steps_per_sample * (len(kept_sites) - 1)
    kept = 0

    for step in range(steps + 1):
        inverse_temperature = min(inverse_temperature * cooling, 1.0)
        proposal = rng.random()
        threshold = math.log(rng.random() + 1e-300)
        row = int(rng.random() * rows)
        column = int(rng.random() * columns)

        if proposal < _BIRTH:
            if count < len(sites):
                gain = _gain(row, column, sites, count, fit, down, across)
                if threshold < inverse_temperature * gain + math.log(expected_lumps / (count + 1)):
                    sites[count, 0], sites[count, 1] = row, column
                    count += 1
                    log_likelihood += gain
        elif count:
            # The chosen lump swaps to the end, so that the others are the first count - 1.
            chosen = int(rng.random() * count)
            last = count - 1
            old_row, old_column = sites[chosen, 0], sites[chosen, 1]
            sites[chosen, 0], sites[chosen, 1] = sites[last, 0], sites[last, 1]
            sites[last, 0], sites[last, 1] = old_row, old_column
            loss = _gain(old_row, old_column, sites, last, fit, down, across)

            if proposal < _DEATH:
                if threshold < -inverse_temperature * loss + math.log(count / expected_lumps):
                    count -= 1
                    log_likelihood -= loss
            else:
                if proposal < _LONG_MOVE:
                    reach = stride if proposal < _SHORT_MOVE else 4 * stride
                    row = old_row + round(reach * rng.standard_normal())
                    column = old_column + round(reach * rng.standard_normal())
                    if wrap:
                        row, column = row % rows, column % columns
                if 0 <= row < rows and 0 <= column < columns:
                    change = _gain(row, column, sites, last, fit, down, across) - loss
                    if threshold < inverse_temperature * change:
                        sites[last, 0], sites[last, 1] = row, column
                        log_likelihood += change

        if step == next_kept_step:
            kept_sites[kept, :count] = sites[:count]
            kept_counts[kept] = count
            kept_log_likelihoods[kept] = log_likelihood
            kept += 1
            next_kept_step += steps_per_sample
