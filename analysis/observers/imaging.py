"""What the ideal observer knows of the imaging: which likelihood applies, and how fine a grid it needs."""

from __future__ import annotations

import numpy as np

from readerlab.analysis.observers.grid import Grid
from readerlab.analysis.observers.likelihoods import (
    GaussianLikelihood,
    Likelihood,
    PoissonLikelihood,
    effective_gain,
    normalise,
)
from readerlab.analysis.observers.linear import Hotelling, PoissonMatchedFilter
from readerlab.core.errors import InputError
from readerlab.core.types import Array
from readerlab.protocols.priors import Continuous
from readerlab.stimuli.backgrounds.fields import GaussianBackground
from readerlab.stimuli.backgrounds.lumpy import LumpyField
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.signals import SignalModel

GRID_TOLERANCE = 0.02
_FINEST_GRID = 2**22
_PROBE_PAIRS = 8


class NoIdealObserver(InputError):
    """The images have no likelihood ratio that readerlab can compute."""


class Imaging:
    """With `lumps`, the likelihood is that of an image less its lumps, which MCMC then averages over."""

    def __init__(self, model: ImageModel, background_known: bool, seed: int) -> None:
        field = model.field
        if field is None or model.signal is None:
            raise NoIdealObserver("there is no ideal observer for imported images, whose distribution is unknown.")
        self.model, self.signal, self.seed = model, model.signal, seed
        self.signals = [signal for signal in (model.signal, model.absent_signal) if signal]
        flat = isinstance(field, GaussianBackground) and not field.texture
        if not flat and any(signal.shape.insertion == "multiplicative" for signal in self.signals):
            raise NoIdealObserver("there is no ideal observer here for a multiplicative signal on a random background.")
        if model.gain and (not flat or model.white_variance or model.correlated):
            raise NoIdealObserver("Poisson noise has an ideal observer here only alone, on a flat background.")
        self.covariance, self.lumps, self.texture = model.gaussian_noise, None, None
        self.subtracts_background = background_known and not flat
        if self.subtracts_background:
            self.mean: Array = np.zeros(model.size)
        elif isinstance(field, GaussianBackground):
            self.mean, self.covariance, self.texture = field.mean, self.covariance + field.covariance, field
        elif isinstance(field, LumpyField) and self.covariance.is_white:
            self.mean, self.lumps = np.full(model.size, field.level), field
        else:
            raise NoIdealObserver(
                "there is no ideal observer here for clustered lumpy backgrounds, or lumpy ones in correlated noise. "
                'background = "known" gives an upper bound.'
            )

    def likelihood(self, signal: SignalModel, grid: Grid) -> Likelihood:
        if self.model.gain:
            return PoissonLikelihood(signal, grid, float(self.mean.mean()), self.model.gain)
        return GaussianLikelihood(signal, grid, self.mean, self.covariance)

    def probes(self, signal: SignalModel, with_lumps: bool = False) -> Array:
        """A few images of its own making, every other one with the signal."""
        rng, field = np.random.default_rng([self.seed, 1]), self.lumps if with_lumps else self.texture
        return np.stack(
            [
                self.model.compose(field.draw(rng) if field else self.mean, own, own.draw(rng) if own else {}, rng)
                for own in [signal, None] * _PROBE_PAIRS
            ]
        )

    def refined(self, signal: SignalModel, nodes: int | None) -> tuple[Likelihood, float]:
        """Double the nodes of each random parameter until ln Λ stops changing. Also gives the last change seen."""
        free = [name for name, prior in signal.priors.items() if isinstance(prior, Continuous)]
        counts = dict.fromkeys(signal.priors, nodes or 8) | {"position": 1}

        def on(counts: dict[str, int]) -> Likelihood:
            grid = Grid.over(signal.priors, lambda name, prior: prior.quadrature(counts[name]), counts["position"])
            return self.likelihood(signal, grid)

        def log_ratios(likelihood: Likelihood) -> Array:
            return np.concatenate([normalise(likelihood(probe[None])) for probe in probes])

        best, worst = on(counts), 0.0
        if nodes or not free:
            return best, worst
        probes = self.probes(signal)
        current = log_ratios(best)
        for axis in dict.fromkeys("position" if name in ("x", "y") else name for name in free):
            change = 0.0
            while 4 * best.grid.size <= _FINEST_GRID and counts[axis] < (8 if axis == "position" else 512):
                finer = on(counts | {axis: 2 * counts[axis]})
                refined = log_ratios(finer)
                # Far from even odds, a small change in ln Λ changes no decision.
                change = float(np.sqrt(np.mean(((refined - current) / np.maximum(1, np.abs(refined) / 10)) ** 2)))
                if change < GRID_TOLERANCE:
                    break
                best, current, counts[axis] = finer, refined, 2 * counts[axis]
            worst = max(worst, change)
        return best, worst

    def known_signal_snr(self) -> float:
        signal = self.signal.render() * effective_gain(self.signal, self.mean)
        if not signal.any():
            return 0.0
        if gain := self.model.gain:
            return PoissonMatchedFilter(signal / gain, self.mean / gain).fit().snr_
        return Hotelling(signal, self.covariance).fit().snr_
