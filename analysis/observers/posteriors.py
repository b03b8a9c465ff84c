"""An image's likelihood ratio, and its posterior over each class's signal."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from readerlab.analysis.observers.answers import ChainDiagnostics
from readerlab.analysis.observers.likelihoods import Likelihood, batches, normalise
from readerlab.core.types import Array


@dataclass
class Posterior:
    """For a batch of images.

    Attributes
    ----------
    log_ratio : ndarray of shape (images,)
        ln Λ.
    present_mass, absent_mass : ndarray of shape (images, variants, rows, columns)
        The probability of each hypothesis, given the image and its class. A class without a signal has one hypothesis.
    diagnostics : ChainDiagnostics or None
        How MCMC fared, where it was used.
    """

    log_ratio: Array
    present_mass: Array
    absent_mass: Array
    diagnostics: ChainDiagnostics | None = None

    @classmethod
    def from_log_joints(
        cls, present: Array, absent: Array | None = None, *, diagnostics: ChainDiagnostics | None = None
    ) -> Posterior:
        """From each class's log joints, which become its masses in place."""
        log_ratio = normalise(present)
        if absent is None:
            absent = np.ones((len(present), *(1 for _ in present.shape[1:])))
        else:
            log_ratio = log_ratio - normalise(absent)
        return cls(log_ratio, present, absent, diagnostics)


class PosteriorMethod(ABC):
    """A way to get posteriors. Called on images, it gives them batch by batch."""

    trials_per_job: int
    """Few enough that an interruption loses little work."""

    @abstractmethod
    def __call__(self, images: Array) -> Iterator[Posterior]: ...

    def log_ratios(self, images: Array) -> Array:
        """ln Λ of each image."""
        return np.concatenate([posterior.log_ratio for posterior in self(images)])


class ClosedFormPosterior(PosteriorMethod):
    """Sums a likelihood over the grid. There is one likelihood for each class that has a signal."""

    trials_per_job = 256

    def __init__(self, likelihoods: Sequence[Likelihood]) -> None:
        self._likelihoods = likelihoods

    def __call__(self, images: Array) -> Iterator[Posterior]:
        hypotheses = sum(likelihood.grid.size for likelihood in self._likelihoods)
        for batch in batches(images, hypotheses):
            yield Posterior.from_log_joints(*(likelihood(batch) for likelihood in self._likelihoods))


class BestHypothesisPosterior(ClosedFormPosterior):
    """The same masses, but rated as Hotelling's search rates an image: by its best hypothesis alone."""

    def __call__(self, images: Array) -> Iterator[Posterior]:
        for posterior in super().__call__(images):
            posterior.log_ratio += _log_largest(posterior.present_mass) - _log_largest(posterior.absent_mass)
            yield posterior


class RatedPosterior(ClosedFormPosterior):
    """The same masses, with ln Λ from another observer's `rate`."""

    def __init__(self, likelihoods: Sequence[Likelihood], rate: Callable[[Array], Array]) -> None:
        super().__init__(likelihoods)
        self._rate = rate

    def __call__(self, images: Array) -> Iterator[Posterior]:
        ratings = self._rate(images)
        for posterior in super().__call__(images):
            count = len(posterior.log_ratio)
            posterior.log_ratio = ratings[:count]
            ratings = ratings[count:]
            yield posterior


def _log_largest(mass: Array) -> Array:
    return np.log(mass.reshape(len(mass), -1).max(axis=1))
