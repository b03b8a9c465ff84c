"""The Gaussian posterior, with the network's correction to each hypothesis.

The integral for one hypothesis takes a pass through the network, so it is worked out only for the likeliest few, each
of which also stands for its neighbours. The rest keep an estimate to second order, from one pass over the image itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from readerlab.analysis.observers.departure import signal_radius
from readerlab.analysis.observers.learning.examples import Features
from readerlab.analysis.observers.learning.symmetry import Symmetry
from readerlab.analysis.observers.likelihoods import LinearLikelihood, batches
from readerlab.analysis.observers.posteriors import Posterior, PosteriorMethod
from readerlab.core.types import Array

_PATH_POINTS = (0.5 - 12**-0.5, 0.5 + 12**-0.5)
"""Gauss and Legendre's two values of t."""
_MOST_CANDIDATES = 5
_NEGLIGIBLE = 5.0
"""How far below the best log joint a hypothesis must be to need no integral."""


@dataclass(frozen=True)
class ScoreRemainder:
    """Called on images, it gives their score less the Gaussian one."""

    network: Callable[[Array], Array]
    features: Features
    unit: float
    level: float | None
    """The mean pixel value, if the signal multiplies the background."""
    symmetries: Sequence[Symmetry] = ()
    """Any to average over along a path, which cancels some of the network's error. They are shared among its points."""

    def __call__(self, images: Array) -> Array:
        return self.unit * self.network(self.features(images))

    def along_path(self, images: Array, pictures: Array) -> Array:
        """Its mean as each image's picture of a signal is gradually taken out of it."""
        if self.level:
            steps = [images / np.maximum(1 + t * pictures / self.level, 0.1) for t in _PATH_POINTS]
        else:
            steps = [images - t * pictures for t in _PATH_POINTS]
        if not self.symmetries:
            return np.mean([self(step) for step in steps], axis=0)
        outputs = []
        for symmetry, features in zip(self.symmetries, cycle(map(self.features, steps))):
            outputs.append(symmetry.undo(self.network(symmetry.apply(features))))
        return self.unit * np.mean(outputs, axis=0)


class LearnedPosterior(PosteriorMethod):
    """There is one likelihood for each class that has a signal. `absent_images` are a few that have none."""

    trials_per_job = 64

    def __init__(
        self, likelihoods: Sequence[LinearLikelihood], remainder: ScoreRemainder, absent_images: Array
    ) -> None:
        self._likelihoods = [_LearnedLikelihood(each, remainder, absent_images) for each in likelihoods]
        self._hypotheses = sum(likelihood.grid.size for likelihood in likelihoods)

    def __call__(self, images: Array) -> Iterator[Posterior]:
        for batch in batches(images, self._hypotheses):
            yield Posterior.from_log_joints(*(likelihood(batch) for likelihood in self._likelihoods))


class _LearnedLikelihood:
    """Called on images, it gives their log joints as (image, variant, row, column)."""

    def __init__(self, gaussian: LinearLikelihood, remainder: ScoreRemainder, absent_images: Array) -> None:
        self._gaussian = gaussian
        self._remainder = remainder
        # As for any score, the mean square of the first-order term is minus twice the mean of the second.
        mean_squares = []
        for batch in batches(absent_images, gaussian.grid.size):
            mean_squares.append(np.mean(gaussian.inner_products(remainder(batch)) ** 2, axis=(2, 3), keepdims=True))
        self._second_order = -np.concatenate(mean_squares).mean(axis=0) / 2

    def __call__(self, images: Array) -> Array:
        gaussian, count = self._gaussian, len(images)
        uncorrected = gaussian(images)
        log_joints = uncorrected + self._second_order
        if gaussian.grid.size > 1:
            log_joints += gaussian.inner_products(self._remainder(images))

        integrated = np.zeros(log_joints.shape, bool)
        for _ in range(_MOST_CANDIDATES):
            remaining = np.where(integrated, -np.inf, log_joints).reshape(count, -1)
            worth_it = remaining.max(axis=1) > log_joints.reshape(count, -1).max(axis=1) - _NEGLIGIBLE
            if not worth_it.any():
                break
            chosen = np.flatnonzero(worth_it)
            candidates = remaining[chosen].argmax(axis=1)
            pictures = np.stack([gaussian.picture(candidate) for candidate in candidates])
            corrections = gaussian.inner_products(self._remainder.along_path(images[chosen], pictures))
            for image, candidate, picture, correction in zip(chosen, candidates, pictures, corrections, strict=True):
                near = self._neighbours(candidate, signal_radius(picture)) & ~integrated[image]
                np.copyto(log_joints[image], uncorrected[image] + correction, where=near)
                integrated[image] |= near
        return log_joints

    def _neighbours(self, hypothesis: int, radius: float) -> Array:
        """True at the positions within a radius of a hypothesis's own."""
        grid = self._gaussian.grid
        centre = grid.parameters(np.array(hypothesis))
        squared_distances = sum((grid.values[axis] - centre[axis]) ** 2 for axis in grid.position_nodes)
        return np.asarray(squared_distances <= radius**2)
