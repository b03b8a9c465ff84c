"""What the ideal observer knows of the imaging: which likelihood applies, and how fine a grid it needs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from readerlab.analysis.grid import FIRST_QUADRATURE_NODES, Grid
from readerlab.analysis.observers.hotelling import Hotelling
from readerlab.analysis.observers.likelihoods import (
    GaussianLikelihood,
    Likelihood,
    PoissonLikelihood,
    effective_gain,
    normalise,
)
from readerlab.analysis.observers.poisson import PoissonMatchedFilter
from readerlab.analysis.observers.posteriors import ClosedFormPosterior, PosteriorMethod
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.observers import MOST_NODES
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.signals import SignalModel

GRID_TOLERANCE = 0.02
"""The change in ln Λ below which a grid is fine enough."""
_FINEST_GRID = 2**22
_MOST_POSITIONS_PER_PIXEL = 8
_PROBE_PAIRS = 8
_POSITION = "position"
"""All axes of position are refined together, under this name."""


class NoIdealObserver(InputError):
    """The images have no likelihood ratio that readerlab can compute.

    Examples
    --------
    >>> from readerlab.analysis.observers import Ideal
    >>> model = ImageModel.of({"background": "clustered-lumpy", "noise": {"sigma": 1}, "signal": {"sigma": 2}})
    >>> try:
    ...     Ideal(model).fit()
    ... except NoIdealObserver:
    ...     print(Ideal(model, background="known").fit().snr_ > 0)
    True
    """


class Imaging:
    """The mean and the noise of an image, apart from its signal and from any lumps, which MCMC averages over."""

    def __init__(self, model: ImageModel, background_known: bool, seed: int) -> None:
        if model.background is None or model.signal is None:
            raise NoIdealObserver("there is no ideal observer for imported images, whose distribution is unknown.")
        is_flat = model.has_flat_background
        if not is_flat and any(signal.is_multiplicative for signal in model.signals):
            raise NoIdealObserver("there is no ideal observer here for a multiplicative signal on a random background.")
        if model.poisson_gain and (not is_flat or model.has_gaussian_noise):
            raise NoIdealObserver("Poisson noise has an ideal observer here only alone, on a flat background.")

        self._model = model
        self._signal = model.signal
        self._seed = seed
        self._covariance = model.gaussian_noise
        self._needs_mcmc = False
        self.subtracts_background = background_known and not is_flat
        if self.subtracts_background:
            self._mean: Array = np.zeros(model.geometry.shape)
        elif model.has_gaussian_background:
            assert model.background.mean is not None
            assert model.background.covariance is not None
            self._mean = model.background.mean
            self._covariance += model.background.covariance
        elif model.lumps and self._covariance.is_white:
            self._mean = np.full(model.geometry.shape, model.lumps.level)
            self._needs_mcmc = True
        else:
            raise NoIdealObserver(
                "there is no ideal observer here for clustered lumpy backgrounds, or lumpy ones in correlated noise. "
                'background = "known" gives an upper bound.'
            )

    def refined_likelihood(self, signal: SignalModel, nodes: int | None) -> tuple[Likelihood, float]:
        """Double the nodes of each random parameter until ln Λ stops changing. Also gives the largest change left."""
        counts = dict.fromkeys(signal.priors, nodes or FIRST_QUADRATURE_NODES) | {_POSITION: 1}
        likelihood = self._likelihood(signal, counts)
        continuous = [name for name, prior in signal.priors.items() if prior.is_continuous]
        if nodes or not continuous:
            return likelihood, 0.0

        probes = self._probes(signal, with_background=not (self._needs_mcmc or self.subtracts_background))
        log_ratios = _log_ratios(likelihood, probes)
        largest_change = 0.0
        for name in dict.fromkeys(_POSITION if name in signal.geometry.axes else name for name in continuous):
            most = _MOST_POSITIONS_PER_PIXEL if name == _POSITION else MOST_NODES
            change = 0.0
            while 4 * likelihood.grid.size <= _FINEST_GRID and counts[name] < most:
                finer = self._likelihood(signal, counts | {name: 2 * counts[name]})
                finer_log_ratios = _log_ratios(finer, probes)
                change = _change_that_matters(log_ratios, finer_log_ratios)
                if change < GRID_TOLERANCE:
                    break
                likelihood = finer
                log_ratios = finer_log_ratios
                counts[name] *= 2
            largest_change = max(largest_change, change)
        return likelihood, largest_change

    def posterior_method(self, likelihoods: Sequence[Likelihood], steps: int | None, chains: int) -> PosteriorMethod:
        """The way to get posteriors on these images."""
        if not self._needs_mcmc:
            return ClosedFormPosterior(likelihoods)
        # These import numba, which is slow to start.
        from readerlab.analysis.observers.lumpy_posterior import LumpyPosterior
        from readerlab.analysis.observers.mcmc import LumpSampler

        assert self._model.lumps
        sampler = LumpSampler(self._model.lumps, float(self._covariance.white))
        make_probes = partial(self._probes, self._signal, with_background=True)
        return LumpyPosterior(likelihoods, sampler, make_probes, steps, chains, self._seed)

    def known_signal_snr(self) -> float | None:
        """The SNR for the typical signal, if it has a formula."""
        if self._needs_mcmc:
            return None
        signal = self._signal.render() * effective_gain(self._signal, self._mean)
        if not signal.any():
            return 0.0
        gain = self._model.poisson_gain
        if gain:
            return PoissonMatchedFilter(signal / gain, self._mean / gain).fit().snr_
        return Hotelling(signal, self._covariance).fit().snr_

    def _likelihood(self, signal: SignalModel, counts: dict[str, int]) -> Likelihood:
        grid = Grid.quadrature(signal, counts, counts[_POSITION])
        if self._model.poisson_gain:
            return PoissonLikelihood(signal, grid, float(self._mean.mean()), self._model.poisson_gain)
        return GaussianLikelihood(signal, grid, self._mean, self._covariance)

    def _probes(self, signal: SignalModel, with_background: bool) -> Array:
        """A few images of its own making, every other one with the signal."""
        assert self._model.background
        rng = np.random.default_rng([self._seed, 1])
        images = []
        for _ in range(_PROBE_PAIRS):
            for inserted in (signal, None):
                background = self._model.background.draw(rng) if with_background else self._mean
                parameters = inserted.draw(rng) if inserted else {}
                images.append(self._model.compose(background, inserted, parameters, rng))
        return np.stack(images)


def _log_ratios(likelihood: Likelihood, images: Array) -> Array:
    return np.concatenate([normalise(likelihood(image[None])) for image in images])


def _change_that_matters(before: Array, after: Array) -> float:
    """The root mean square change in ln Λ. Far from even odds it changes no decision, and so counts for less."""
    discount = np.maximum(1, np.abs(after) / 10)
    return float(np.sqrt(np.mean(((after - before) / discount) ** 2)))
