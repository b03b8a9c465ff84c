"""The base of corrections to a Gaussian likelihood, for searching images that are not Gaussian."""

from __future__ import annotations

from abc import abstractmethod

from readerlab.analysis.observers.likelihoods import Likelihood
from readerlab.core.types import Array


class CorrectedLikelihood(Likelihood):
    """The log joints of another likelihood, plus a correction. Its filter's outputs are the other's."""

    def __init__(self, gaussian: Likelihood) -> None:
        super().__init__(gaussian.grid, gaussian.correlator, gaussian.grid.amplitudes, gaussian.energy)
        self._gaussian = gaussian

    def __call__(self, images: Array) -> Array:
        log_joints = self._gaussian(images)
        log_joints += self._correction(images, log_joints)
        return log_joints

    def filtered(self, images: Array) -> Array:
        return self._gaussian.filtered(images)

    @abstractmethod
    def _correction(self, images: Array, log_joints: Array) -> Array:
        """What to add to the Gaussian log joints of these images."""
