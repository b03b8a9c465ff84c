"""The hypotheses of one class of image, under the names that costs use."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.analysis.grid import Grid
from readerlab.core.types import Array, Values
from readerlab.protocols.angles import nearest_turn, period_of, wrap


@dataclass(frozen=True)
class SignalClass:
    """A class's grid, and the prefix of its parameters' names. A class without a signal has no grid."""

    prefix: str
    grid: Grid | None

    @property
    def values(self) -> Values:
        """Each parameter's values, shaped to broadcast over the hypotheses."""
        if self.grid is None:
            return {}
        return {self.prefix + name: values for name, values in self.grid.values.items()}

    @property
    def position_names(self) -> list[str]:
        """The parameters that give the position, in the order of the image's axes."""
        return [self.prefix + axis for axis in self.grid.position_nodes] if self.grid else []

    @property
    def is_evenly_spaced(self) -> bool:
        """Whether its positions form a regular lattice."""
        return self.grid is not None and all(np.allclose(np.diff(places, 2), 0) for places in self.grid.positions)

    def moments(self, mass: Array, name: str) -> tuple[Array, Array]:
        """A parameter's mean and variance under each image's posterior, each as (image, cut).

        An angle has moments only once its circle is cut open, so each cut between two of its values gives a pair.
        Any other parameter has one pair.
        """
        values, probabilities = self._marginal(mass, name)
        period = period_of(name)
        means, variances = [], []
        for line in _cut_open(values, period) if period else [values]:
            mean = probabilities @ line / probabilities.sum(axis=1)
            means.append(nearest_turn(mean, name))
            variances.append(np.sum(probabilities * (line - mean[:, None]) ** 2, axis=1))
        return np.stack(means, axis=1), np.stack(variances, axis=1)

    def mean(self, mass: Array, name: str) -> Array:
        """The estimate of a parameter with the least mean square error under each image's posterior."""
        means, variances = self.moments(mass, name)
        return self.near_prior(means[np.arange(len(means)), variances.argmin(axis=1)], name)

    def mean_square(self, mass: Array, name: str) -> Array:
        """The mean square of a parameter's distance from 0, under each image's posterior."""
        values, probabilities = self._marginal(mass, name)
        return probabilities @ nearest_turn(values, name) ** 2

    def near_prior(self, estimates: Array, name: str) -> Array:
        """Estimates of an angle in the turn that its prior is in, such as 179° for -1°. Others stay as they are."""
        middle = (self.values[name].min() + self.values[name].max()) / 2
        return nearest_turn(estimates, name, middle)

    def likeliest_position(self, mass: Array) -> Values:
        """The position that holds most of each image's posterior."""
        assert self.grid
        best = self.grid.parameters(mass.sum(axis=1).reshape(len(mass), -1).argmax(axis=1))
        return {self.prefix + axis: best[axis] for axis in self.grid.position_nodes}

    def _marginal(self, mass: Array, name: str) -> tuple[Array, Array]:
        assert self.grid
        return self.grid.marginal(mass, name.removeprefix(self.prefix))


def _cut_open(angles: Array, period: float) -> list[Array]:
    """The angles laid along a line of one period, once starting from each of them."""
    angles = wrap(angles, period)
    return [np.where(angles < first, angles + period, angles) for first in np.unique(angles)]
