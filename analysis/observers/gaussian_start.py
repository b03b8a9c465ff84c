"""The Gaussian posterior: that of Gaussian images with the same mean and covariance as the real ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from readerlab.analysis.grid import SEARCH_NODES, Grid, Nodes
from readerlab.analysis.observers.base import LabelledImages
from readerlab.analysis.observers.correlation import KernelPatch, as_patch, make_correlator
from readerlab.analysis.observers.gaussian import GaussianModel, learn_gaussian
from readerlab.analysis.observers.hotelling import Hotelling
from readerlab.analysis.observers.imaging import Imaging
from readerlab.analysis.observers.likelihoods import GaussianLikelihood, LinearLikelihood, batches, normalise
from readerlab.analysis.observers.signal_means import mean_difference, without_signal
from readerlab.core.types import Array
from readerlab.stimuli.model import ImageModel

_STRENGTHS = 2.0 ** np.arange(-8, 12.1, 0.5)
_IMAGES_FOR_STRENGTH = 64
_CLEAR_EVIDENCE = 3.0
"""In the log likelihood of those images."""


@dataclass(frozen=True)
class GaussianStart:
    """The Gaussian likelihood of each class that has a signal, and the statistics that it uses."""

    statistics: GaussianModel
    likelihoods: list[LinearLikelihood]
    grid_change: float = 0.0

    @classmethod
    def of_generated(cls, model: ImageModel, statistics: GaussianModel, nodes: int | None, seed: int) -> GaussianStart:
        """On a grid that is refined until ln Λ stops changing."""
        likelihoods, change = Imaging(model, statistics.mean, statistics.covariance, seed).refined_likelihoods(nodes)
        return cls(statistics, cast(list[LinearLikelihood], likelihoods), change)

    @classmethod
    def learned_from(cls, model: ImageModel, sample: LabelledImages, nodes: int | None) -> GaussianStart:
        """From images out of files. The grid doesn't depend on them, so that the folds of a study all share it."""
        absent = sample.subset(~sample.has_signal)
        statistics = learn_gaussian(absent.images, absent.patients)
        if model.absent_signal:
            statistics = replace(statistics, mean=without_signal(statistics.mean, model.absent_signal))
        if has_one_hypothesis(model):
            return cls(statistics, [_HotellingLikelihood(model, sample, statistics.mean)])

        likelihoods: list[LinearLikelihood] = []
        for signal, members in zip(model.signals, (sample.has_signal, ~sample.has_signal), strict=False):
            grid = Grid.first_quadrature(signal, nodes or SEARCH_NODES)
            likelihood = GaussianLikelihood(signal, grid, statistics.mean, statistics.covariance)
            if model.condition.images:  # A wrong amplitude would blur the search.
                strength = _likeliest_strength(likelihood, sample.images[members][:_IMAGES_FOR_STRENGTH])
                if strength != 1:
                    likelihood = GaussianLikelihood(signal, grid, statistics.mean, statistics.covariance, strength)
            likelihoods.append(likelihood)
        return cls(statistics, likelihoods)

    @property
    def typical_signal(self) -> Array:
        """The picture of a hypothesis in the middle of the grid."""
        likelihood = self.likelihoods[0]
        grid = likelihood.grid
        nodes = [*grid.variant_nodes.values(), *grid.position_nodes.values()]
        lengths = [len(each.values) for each in nodes]
        return likelihood.picture(int(np.ravel_multi_index([length // 2 for length in lengths], lengths)))


def has_one_hypothesis(model: ImageModel) -> bool:
    """Whether the classes differ by one picture, as far as the model says. The Gaussian rating is then Hotelling's."""
    return model.signal is None or not (model.signal.is_random() or model.absent_signal)


def has_one_template(model: ImageModel) -> bool:
    """Whether the signals vary in nothing but strength, and the present one keeps its sign."""
    if model.signal is None or any(signal.is_random(ignoring=("amplitude",)) for signal in model.signals):
        return False
    return not model.signal.changes_sign


def trained_hotelling(model: ImageModel, sample: LabelledImages, background: Array) -> Hotelling:
    """One that is trained on both classes, and learns any signal that it can't be told."""
    difference = mean_difference(model, background) if model.signal else np.zeros(1)
    hotelling = Hotelling(signal=difference if difference.any() else None)
    return hotelling.fit(sample.images, sample.has_signal, sample.patients)


def _likeliest_strength(likelihood: GaussianLikelihood, images: Array) -> float:
    """The factor by which imported signals are stronger than their description, or 1 if that isn't clear."""
    log_prior = likelihood.grid.log_prior
    totals = np.zeros(len(_STRENGTHS))
    for batch in batches(images, likelihood.grid.size):
        outputs = likelihood.filtered(batch)
        constant = likelihood.log_joints(np.zeros_like(outputs[:1]))
        linear, quadratic = likelihood.log_joints(outputs) - constant, constant - log_prior
        for number, strength in enumerate(_STRENGTHS.tolist()):
            log_joints = strength * linear
            log_joints += strength**2 * quadratic + log_prior
            totals[number] += normalise(log_joints).sum()
    is_clear = totals.max() > totals[_STRENGTHS == 1][0] + _CLEAR_EVIDENCE
    return float(_STRENGTHS[totals.argmax()]) if is_clear else 1.0


class _HotellingLikelihood(LinearLikelihood):
    """The rating of a Hotelling observer that is trained on both classes, and learns any signal that it isn't told."""

    def __init__(self, model: ImageModel, sample: LabelledImages, mean: Array) -> None:
        geometry, signal = model.geometry, model.signal
        if signal:
            grid = Grid.first_quadrature(signal, None)
        else:
            certain = Nodes(np.ones(1), np.ones(1))
            grid = Grid({"amplitude": certain}, dict.fromkeys(geometry.axes, certain))
        self._hotelling = trained_hotelling(model, sample, mean)

        corner = (0.0,) * geometry.ndim
        kernel = KernelPatch(as_patch(self.picture(0), corner))
        correlator = make_correlator(geometry, [{}], list(np.zeros((geometry.ndim, 1))), lambda *_: kernel)
        super().__init__(grid, correlator, np.ones(1), energy=np.zeros(grid.shape))  # The rating allows for it.

    def filtered(self, images: Array) -> Array:
        return self._hotelling.decision_function(images).reshape(len(images), *self.grid.shape)

    def picture(self, hypothesis: int) -> Array:
        return self._hotelling.signal_
