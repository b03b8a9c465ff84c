"""What the ideal observer takes the imaging to be: which likelihood applies, and how fine a grid it needs."""

from __future__ import annotations

from dataclasses import dataclass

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
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.observers import MOST_NODES
from readerlab.stimuli.covariance import Covariance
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
    """The ideal observer was asked for a method that doesn't apply to the images.

    Examples
    --------
    >>> from readerlab.analysis.observers import Ideal
    >>> model = ImageModel.of({"noise": {"sigma": 1}, "signal": {"sigma": 2}})
    >>> try:
    ...     Ideal(model, method="mcmc").fit()
    ... except NoIdealObserver as reason:
    ...     print(reason)
    MCMC needs a lumpy background, white Gaussian noise and an additive signal. Leave out 'method'.
    """


def has_closed_form(model: ImageModel) -> bool:
    """Whether the likelihood ratio of a known signal has a formula."""
    if model.has_flat_background and not model.condition.process:
        return not (model.poisson_gain and model.has_gaussian_noise)
    return model.is_gaussian and (model.has_flat_background or not model.has_multiplicative_signal)


def has_known_background_bound(model: ImageModel) -> bool:
    """Whether an image less its background is the signal in Gaussian noise, which gives an upper bound."""
    if model.condition.images or model.has_flat_background or model.condition.process:
        return False
    return model.has_gaussian_noise and not model.poisson_gain and not model.has_multiplicative_signal


def allows_mcmc(model: ImageModel) -> bool:
    """Whether the sampler of lumps applies. It may still fail to converge."""
    if model.lumps is None or model.geometry.has_depth or len(set(model.geometry.plane.pixel_sides)) > 1:
        return False
    return has_known_background_bound(model) and model.gaussian_noise.is_white


def require_mcmc_applies(model: ImageModel) -> None:
    """Raise `NoIdealObserver` unless it does."""
    if not allows_mcmc(model):
        if model.geometry.has_depth:
            raise NoIdealObserver("MCMC has no form for volumes. Leave out 'method'.")
        raise NoIdealObserver(
            "MCMC needs a lumpy background, white Gaussian noise and an additive signal. Leave out 'method'."
        )


@dataclass(frozen=True)
class Imaging:
    """The mean and the covariance of an image without its signal, and without whatever is subtracted from it first."""

    model: ImageModel
    mean: Array
    covariance: Covariance
    seed: int
    includes_background: bool = True
    counts_photons: bool = False
    """Whether the likelihood is Poisson, and not Gaussian."""

    @classmethod
    def of_closed_form(cls, model: ImageModel, seed: int) -> Imaging:
        """That of Gaussian images, or of photon counts on a flat background."""
        if model.condition.process:
            assert model.mean is not None
            assert model.covariance is not None
            return cls(model, model.mean, model.covariance, seed)
        background = model.background
        assert background
        assert background.mean is not None
        assert background.covariance is not None
        covariance = model.gaussian_noise + background.covariance
        return cls(model, background.mean, covariance, seed, counts_photons=bool(model.poisson_gain))

    @classmethod
    def of_noise(cls, model: ImageModel, level: float, seed: int) -> Imaging:
        """That of an image from which all of its background but a constant level has been taken."""
        return cls(model, np.full(model.geometry.shape, level), model.gaussian_noise, seed, includes_background=False)

    def refined_likelihoods(self, nodes: int | None) -> tuple[list[Likelihood], float]:
        """One for each class that has a signal, and how much ln Λ changed when a grid was last refined."""
        refined = [self._refined_likelihood(signal, nodes) for signal in self.model.signals]
        return [likelihood for likelihood, _ in refined], max(change for _, change in refined)

    def _refined_likelihood(self, signal: SignalModel, nodes: int | None) -> tuple[Likelihood, float]:
        """Double the nodes of each random parameter until ln Λ stops changing. Also gives the largest change left."""
        counts = dict.fromkeys(signal.priors, nodes or FIRST_QUADRATURE_NODES) | {_POSITION: 1}
        likelihood = self._likelihood(signal, counts)
        continuous = [name for name, prior in signal.priors.items() if prior.is_continuous]
        if nodes or not continuous:
            return likelihood, 0.0

        probes = self.probes(signal, self.includes_background)
        log_ratios = _log_ratios(likelihood, probes)
        largest_change = 0.0
        for name in dict.fromkeys(_POSITION if name in signal.geometry.axes else name for name in continuous):
            most = _MOST_POSITIONS_PER_PIXEL if name == _POSITION else MOST_NODES
            change = 0.0
            growth = 8 if name == _POSITION and signal.geometry.has_depth else 4
            while growth * likelihood.grid.size <= _FINEST_GRID and counts[name] < most:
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

    def known_signal_snr(self) -> float | None:
        """The SNR, if there is one signal and it is known exactly."""
        model = self.model
        if model.signal is None or model.signal.is_random() or model.absent_signal:
            return None
        signal = model.signal.render() * effective_gain(model.signal, self.mean)
        if not signal.any():
            return 0.0
        if self.counts_photons and model.poisson_gain:
            return PoissonMatchedFilter(signal / model.poisson_gain, self.mean / model.poisson_gain).fit().snr_
        return Hotelling(signal, self.covariance).fit().snr_

    def _likelihood(self, signal: SignalModel, counts: dict[str, int]) -> Likelihood:
        grid = Grid.quadrature(signal, counts, counts[_POSITION])
        if self.counts_photons and self.model.poisson_gain:
            return PoissonLikelihood(signal, grid, float(self.mean.mean()), self.model.poisson_gain)
        return GaussianLikelihood(signal, grid, self.mean, self.covariance)

    def probes(self, signal: SignalModel, with_background: bool) -> Array:
        """A few images of its own making, every other one with the signal."""
        field = self.model.background if with_background else None
        rng = np.random.default_rng([self.seed, 1])
        images = []
        for _ in range(_PROBE_PAIRS):
            for inserted in (signal, None):
                background = field.draw(rng) if field else self.mean
                parameters = inserted.draw(rng) if inserted else {}
                images.append(self.model.compose(background, inserted, parameters, rng))
        return np.stack(images)


def _log_ratios(likelihood: Likelihood, images: Array) -> Array:
    return np.concatenate([normalise(likelihood(image[None])) for image in images])


def _change_that_matters(before: Array, after: Array) -> float:
    """The root mean square change in ln Λ. Far from even odds it changes no decision, and so counts for less."""
    discount = np.maximum(1, np.abs(after) / 10)
    return float(np.sqrt(np.mean(((after - before) / discount) ** 2)))
