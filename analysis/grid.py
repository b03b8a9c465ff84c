"""The values of a random signal's parameters that an observer considers, with their prior weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from readerlab.core.errors import InputError
from readerlab.core.geometry import Shape
from readerlab.core.types import Array, Values
from readerlab.protocols.priors import Prior
from readerlab.stimuli.signals import SignalModel

MOST_HYPOTHESES = 2**25
SEARCH_NODES = 12
"""The values of each parameter other than position that a linear observer tries by default."""
FIRST_QUADRATURE_NODES = 8
"""Those with which the ideal observer starts."""


class Nodes(NamedTuple):
    """The values tried for one parameter, and the prior probability that each stands for."""

    values: Array
    weights: Array


@dataclass(frozen=True)
class Grid:
    """Hypotheses about a signal, laid out as (variant, row, column).

    A variant is one value of each parameter other than position, such as a size and an amplitude.
    """

    variant_nodes: dict[str, Nodes]
    """With amplitude last."""
    position_nodes: dict[str, Nodes]
    """In the order of the image's axes."""

    def __post_init__(self) -> None:
        if self.size > MOST_HYPOTHESES:
            raise InputError(
                f"searching {self.size:,} signals per image is past the limit of {MOST_HYPOTHESES:,}. Lower 'nodes'."
            )

    @classmethod
    def even(cls, signal: SignalModel, nodes: int | None) -> Grid:
        """For finding the best hypothesis: every pixel, and equal cells of each other parameter."""
        return cls._over(signal, lambda name, prior: prior.cells(nodes or SEARCH_NODES), 1)

    @classmethod
    def quadrature(cls, signal: SignalModel, nodes: Mapping[str, int], positions_per_pixel: int) -> Grid:
        """For averaging over the prior, with a number of nodes for each parameter other than position."""
        return cls._over(signal, lambda name, prior: prior.quadrature(nodes[name]), positions_per_pixel)

    @classmethod
    def first_quadrature(cls, signal: SignalModel, nodes: int | None) -> Grid:
        """The ideal observer's grid before it is refined."""
        return cls.quadrature(signal, dict.fromkeys(signal.priors, nodes or FIRST_QUADRATURE_NODES), 1)

    @classmethod
    def _over(cls, signal: SignalModel, nodes_of: Callable[[str, Prior], tuple[Array, Array]], per_pixel: int) -> Grid:
        axes, priors = signal.geometry.axes, signal.priors
        names = [*sorted(set(priors) - {"amplitude", *axes}), "amplitude"]
        return cls(
            {name: Nodes(*nodes_of(name, priors[name])) for name in names},
            {axis: Nodes(*priors[axis].lattice(per_pixel)) for axis in axes},
        )

    @property
    def shape(self) -> Shape:
        """The number of variants, then of positions along each axis."""
        variants = math.prod(len(nodes.values) for nodes in self.variant_nodes.values())
        return variants, *(len(positions) for positions in self.positions)

    @property
    def size(self) -> int:
        """The number of hypotheses."""
        return math.prod(self.shape)

    @property
    def positions(self) -> list[Array]:
        """The places tried along each axis."""
        return [nodes.values for nodes in self.position_nodes.values()]

    @property
    def amplitudes(self) -> Array:
        """The amplitudes tried."""
        return self.variant_nodes["amplitude"].values

    @cached_property
    def values(self) -> Values:
        """Each parameter's values, shaped to broadcast over the hypotheses."""
        variants = np.meshgrid(*(nodes.values for nodes in self.variant_nodes.values()), indexing="ij")
        variant_numbers, *positions = np.ix_(np.arange(self.shape[0]), *self.positions)
        values = {}
        for name, variant_values in zip(self.variant_nodes, variants, strict=True):
            values[name] = variant_values.ravel()[variant_numbers]
        return values | dict(zip(self.position_nodes, positions, strict=True))

    @property
    def log_prior(self) -> Array:
        """The log of each hypothesis's prior probability."""
        every_axis = self.variant_nodes | self.position_nodes
        return reduce(np.add.outer, [np.log(nodes.weights) for nodes in every_axis.values()]).reshape(self.shape)

    def variants(self, unit_amplitude: bool) -> list[dict[str, float]]:
        """The variants in order. Where the signal enters linearly, those of unit amplitude serve for all."""
        values = {name: nodes.values.tolist() for name, nodes in self.variant_nodes.items()}
        if unit_amplitude:
            values["amplitude"] = [1.0]
        return [dict(zip(values, variant, strict=True)) for variant in itertools.product(*values.values())]

    def parameters(self, flat_indices: Array) -> Values:
        """The parameters of some hypotheses, by their place in the flattened grid."""
        indices = np.unravel_index(flat_indices, self.shape)
        return {name: np.broadcast_to(values, self.shape)[indices] for name, values in self.values.items()}

    def marginal(self, mass: Array, name: str) -> tuple[Array, Array]:
        """A parameter's values, and each image's probability of each, from posteriors (image, variant, row, column)."""
        kept_axis = 2 + list(self.position_nodes).index(name) if name in self.position_nodes else 1
        summed_axes = tuple(axis for axis in range(1, mass.ndim) if axis != kept_axis)
        return self.values[name].ravel(), mass.sum(axis=summed_axes, dtype=float)
