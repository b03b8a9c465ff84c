"""Linear observers that search for a random signal, and estimate its parameters."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from readerlab.analysis.observers.base import Observer, as_images, as_labels, external_sd, finite
from readerlab.analysis.observers.correlation import Correlator, centred_on
from readerlab.analysis.observers.grid import Grid
from readerlab.analysis.observers.likelihoods import GaussianLikelihood, Likelihood, batches, effective_gain
from readerlab.analysis.observers.linear import Hotelling, Linear
from readerlab.analysis.observers.statistics import KnownStatistics, Statistics
from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.protocols.signals import ABSENT_PREFIX
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.signals import Point, SignalModel

DEFAULT_NODES = 12


def even_grid(signal: SignalModel, nodes: int | None) -> Grid:
    return Grid.over(signal.priors, lambda _, prior: prior.cells(nodes or DEFAULT_NODES))


class TemplateLikelihood(Likelihood):
    """A linear observer's template for each form. Over many positions, the one for the image's middle is shifted."""

    def __init__(self, observer: Linear, signal: SignalModel, grid: Grid, statistics: Statistics, mean: Array) -> None:
        self.mean = mean.astype(np.float32)

        def template(form: Point, y: float, x: float) -> tuple[Array, tuple[float, float]]:
            picture = effective_gain(signal, mean) * signal.render({**form, "x": x, "y": y})
            design = observer.design(signal.size, picture, statistics, (y, x))
            return centred_on(design.template, y, x), (design.energy, design.channel_variance**0.5)

        self.correlator = Correlator(signal.size, grid.points(without_amplitude=True), grid.y[0], grid.x[0], template)
        energy, self.channel_sd = self.correlator.numbers
        super().__init__(grid, grid.axes["amplitude"][0], energy)

    def filtered(self, images: Array) -> Array:
        return self.correlator(finite(images - self.mean))


class Scanning(Observer):
    """Tries a linear observer's template for every position, size and amplitude, and reports the best.

    The rating is the largest Gaussian log likelihood ratio plus log prior, and the estimate is where it occurs.
    With `absent_signal` (application II), the best of that class is subtracted.

    >>> signal = {"sigma": 2, "x": {"uniform": [8, 24]}}
    >>> model = ImageModel.of({"image": {"size": 32}, "noise": {"sigma": 1}, "signal": signal})
    >>> search = Scanning(Hotelling(covariance=model.covariance), model.signal).fit()
    >>> search.estimate([model.signal.render({"x": 11})])["x"]
    array([11.])
    """

    def __init__(
        self, observer: Linear, signal: SignalModel, absent_signal: SignalModel | None = None, nodes: int | None = None
    ) -> None:
        self.observer, self.signal, self.absent_signal, self.nodes = observer, signal, absent_signal, nodes

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Images are needed for statistics that weren't given, and for the SD that internal noise scales."""
        base, size = self.observer, self.signal.size
        images = None if X is None else as_images(X, size)
        labels = None if images is None else as_labels(y, len(images))
        absent = (None, None) if images is None or labels is None else (images[~labels], labels[~labels])
        statistics, _ = base.statistics(absent[0], absent[1], size)
        mean = statistics.mean
        if self.absent_signal and not isinstance(statistics, KnownStatistics):
            rng = np.random.default_rng(0)
            mean = mean - np.mean([self.absent_signal.render(self.absent_signal.draw(rng)) for _ in range(256)], axis=0)
        self.likelihoods_: dict[str, Likelihood] = {}
        for prefix, signal in (("", self.signal), (ABSENT_PREFIX, self.absent_signal)):
            if signal and isinstance(base, Hotelling) and isinstance(statistics, KnownStatistics):
                self.likelihoods_[prefix] = GaussianLikelihood(
                    signal, even_grid(signal, self.nodes), mean, statistics.covariance
                )
            elif signal:
                self.likelihoods_[prefix] = TemplateLikelihood(
                    base, signal, even_grid(signal, self.nodes), statistics, mean
                )
        self._ready(size, base.random_state)
        if images is not None and labels is not None and labels.any():
            self.external_sd_ = external_sd(self.respond(images, self.rng_)["rating"], labels)
            self.noise_sd_ = base.internal_noise * self.external_sd_
        elif base.internal_noise:
            raise InputError("Internal noise needs training images of both classes, to measure the external SD.")
        return self

    def _joint(self, likelihood: Likelihood, images: Array, rng: np.random.Generator) -> Array:
        outputs = likelihood.filtered(images)
        if isinstance(likelihood, TemplateLikelihood) and likelihood.channel_sd.any():
            outputs += likelihood.channel_sd * rng.standard_normal(outputs.shape, np.float32)
        return likelihood.from_outputs(outputs)

    def respond(self, images: Array, rng: np.random.Generator, peaks: int = 1) -> Values:
        """With more `peaks`, also `peak/P` and `peak/height` as (image, peak): the best separate places, best first."""
        answers: Values = {"rating": np.zeros(len(images))}
        for prefix, likelihood in self.likelihoods_.items():
            grid = likelihood.grid
            found = [
                _peaks(self._joint(likelihood, batch, rng), grid, 1 if prefix else peaks)
                for batch in batches(images, grid.size)
            ]
            places, heights = (np.concatenate(part) for part in zip(*found, strict=True))
            answers["rating"] += heights[:, 0] * (-1 if prefix else 1)
            answers |= {f"estimate/{prefix}{name}": values[:, 0] for name, values in grid.at(places).items()}
            if peaks > 1 and not prefix:
                answers |= {f"peak/{name}": values for name, values in (grid.at(places) | {"height": heights}).items()}
        return answers


_PEAK_RADIUS = 5.0
"""Pixels within which two maxima count as one place."""


def _peaks(joint: Array, grid: Grid, count: int) -> tuple[Array, Array]:
    """The flat places and the heights of each image's highest maxima."""
    images, flat = np.arange(len(joint)), joint.reshape(len(joint), -1)
    places, heights = [], []
    for remaining in range(count - 1, -1, -1):
        places.append(flat.argmax(axis=1))
        heights.append(flat[images, places[-1]].astype(float))
        if remaining:
            best = grid.at(places[-1])
            near = np.hypot(*(grid.values[axis] - best[axis][:, None, None] for axis in "yx")) <= _PEAK_RADIUS
            joint += np.where(near, np.float32(-1e9), np.float32(0))[:, None]
    return np.stack(places, axis=1), np.stack(heights, axis=1)


def detectability_map(model: ImageModel, nodes: int | None = None) -> pd.DataFrame:
    """The Hotelling SNR of the signal if it were known, for each position and size that its priors allow."""
    if model.signal is None or model.mean is None or model.covariance is None:
        raise InputError("A detectability map needs images whose covariance has a closed form.")
    amplitude = (np.array([model.signal.typical["amplitude"]]), np.ones(1))
    grid = even_grid(model.signal, nodes)
    grid = Grid(grid.axes | {"amplitude": amplitude}, grid.y, grid.x)
    energy = GaussianLikelihood(model.signal, grid, model.mean, model.covariance).energy
    return pd.DataFrame(grid.at(np.arange(grid.size)) | {"snr": abs(amplitude[0]) * np.sqrt(energy).ravel()})
