"""Hotelling's weights on a few channels, which is how every linear observer scales its template."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from readerlab.analysis.observers.slice_channels import Channels, weighted_sum
from readerlab.analysis.observers.statistics import Moments
from readerlab.core.errors import InputError
from readerlab.core.types import Array

CHANNEL_NOISES: dict[str, Callable[[Array], Array]] = {
    "uniform": lambda covariance: np.eye(len(covariance)) * np.diag(covariance).mean(),
    "variance": lambda covariance: np.diag(np.diag(covariance)),
    "covariance": lambda covariance: covariance,
}
"""The internal covariance of the channels at a noise level of 1, from their external one."""


def whitener(covariance: Array) -> Array:
    """W with W K Wᵀ = I, leaving out directions in which the channels are redundant."""
    sd = np.sqrt(np.maximum(np.diag(covariance), 0))
    if not sd.any():
        raise InputError(
            "signal-absent images don't vary. Check [noise], the level under Poisson noise, and any display window."
        )
    scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-9 * sd.max())
    eigenvalues, eigenvectors = np.linalg.eigh(covariance * np.outer(scale, scale))
    kept = eigenvalues > 1e-9 * eigenvalues.max()
    return (eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])).T * scale


@dataclass
class Design:
    """Channels and their weights, scaled so that the template less `offset` gives the Gaussian log likelihood ratio."""

    channels: Channels
    moments: Moments
    signal: Array
    """The channels' outputs for the signal."""
    weights: Array
    channel_variance: float
    """What channel noise adds to the decision variable's variance."""

    @classmethod
    def optimal(cls, channels: Channels, moments: Moments, signal: Array, internal_covariance: Array) -> Design:
        """w = (K + K_internal)⁻¹ s, in the channels' outputs."""
        moments.require_enough_for(len(channels))
        whiten = whitener(moments.covariance + internal_covariance)
        weights = whiten.T @ (whiten @ signal)
        return cls(channels, moments, signal, weights, float(weights @ internal_covariance @ weights))

    @property
    def template(self) -> Array:
        """The weighted sum of the channels."""
        return weighted_sum(self.weights, self.channels)

    @property
    def energy(self) -> float:
        """The difference between the classes' mean decision variables."""
        return float(self.weights @ self.signal)

    @property
    def offset(self) -> float:
        """The template's output midway between the classes."""
        return float(self.weights @ self.moments.absent_mean) + self.energy / 2

    @property
    def external_variance(self) -> float:
        """The decision variable's variance, without internal noise."""
        return float(self.weights @ self.moments.covariance @ self.weights)
