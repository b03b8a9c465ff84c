"""The hypotheses of one class of image, under the names that costs use."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.analysis.grid import Grid
from readerlab.core.types import Array, Values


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
        """A parameter's mean and variance under each image's posterior."""
        assert self.grid
        return self.grid.moments(mass, name.removeprefix(self.prefix))

    def likeliest_position(self, mass: Array) -> Values:
        """The position that holds most of each image's posterior."""
        assert self.grid
        best = self.grid.parameters(mass.sum(axis=1).reshape(len(mass), -1).argmax(axis=1))
        return {self.prefix + axis: best[axis] for axis in self.grid.position_nodes}
