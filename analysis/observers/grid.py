"""The values of a random signal's parameters that an observer considers, with their prior weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.types import Array, Values
from readerlab.protocols.priors import Prior

Axis = tuple[Array, Array]
"""Nodes and their weights."""
MOST_HYPOTHESES = 2**25


@dataclass(frozen=True)
class Grid:
    """Hypotheses are laid out as (form, row, column). A form is one value of each parameter other than position."""

    axes: dict[str, Axis]
    """Of those other parameters, with amplitude last."""
    y: Axis
    x: Axis

    @classmethod
    def over(cls, priors: Mapping[str, Prior], nodes: Callable[[str, Prior], Axis], per_pixel: int = 1) -> Grid:
        names = sorted(set(priors) - {"x", "y"}, key=lambda name: (name == "amplitude", name))
        grid = cls(
            {name: nodes(name, priors[name]) for name in names}, *(priors[axis].lattice(per_pixel) for axis in "yx")
        )
        if grid.size > MOST_HYPOTHESES:
            raise InputError(
                f"searching {grid.size:,} signals per image is past the limit of {MOST_HYPOTHESES:,}. Lower 'nodes'."
            )
        return grid

    @property
    def shape(self) -> tuple[int, int, int]:
        return math.prod(len(nodes) for nodes, _ in self.axes.values()), len(self.y[0]), len(self.x[0])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def values(self) -> Values:
        """Each parameter's values, shaped to broadcast over the hypotheses."""
        forms = np.meshgrid(*(nodes for nodes, _ in self.axes.values()), indexing="ij")
        shaped = {name: form.reshape(-1, 1, 1) for name, form in zip(self.axes, forms, strict=True)}
        return shaped | {"y": self.y[0].reshape(1, -1, 1), "x": self.x[0].reshape(1, 1, -1)}

    @property
    def log_prior(self) -> Array:
        weights = [weights for _, weights in (*self.axes.values(), self.y, self.x)]
        return reduce(np.add.outer, map(np.log, weights)).reshape(self.shape)

    def points(self, without_amplitude: bool) -> list[dict[str, float]]:
        """The forms in order. Where the signal enters linearly, one picture serves all amplitudes."""
        axes = {
            name: [1.0] if without_amplitude and name == "amplitude" else nodes
            for name, (nodes, _) in self.axes.items()
        }
        return [dict(zip(axes, map(float, point), strict=True)) for point in itertools.product(*axes.values())]

    def at(self, flat: Array) -> Values:
        """The parameters of some hypotheses, by their place in the flattened grid."""
        places = np.unravel_index(flat, self.shape)
        return {name: np.broadcast_to(values, self.shape)[places] for name, values in self.values.items()}

    def moments(self, mass: Array, name: str) -> tuple[Array, Array]:
        """A parameter's mean and variance under each image's posterior."""
        axis = {"y": 2, "x": 3}.get(name, 1)
        marginal, values = mass.sum(axis=tuple({1, 2, 3} - {axis}), dtype=float), self.values[name].ravel()
        mean = marginal @ values / marginal.sum(axis=1)
        return mean, np.sum(marginal * (values - mean[:, None]) ** 2, axis=1)
