"""The parameters that go round in a circle, so that an orientation of 179° is 2° from one of 1°."""

import numpy as np

from readerlab.core.types import Array
from readerlab.protocols.signals import bare_name

_PERIODS = {"angle": 180, "phase": 360}


def period_of(parameter: str) -> int | None:
    """The degrees after which a parameter of either class's signal repeats, or None if it never does."""
    return _PERIODS.get(bare_name(parameter))


def wrap(values: Array, period: float) -> Array:
    """Each value less whole periods, so that it is within half a period of 0.

    >>> wrap(np.array([178.0, 2.0, -100.0]), 180).tolist()
    [-2.0, 2.0, 80.0]
    """
    return values - period * np.floor(values / period + 0.5)


def nearest_turn(values: Array, parameter: str, target: float = 0.0) -> Array:
    """Values of an angle, or errors in it, in the turn that is nearest to `target`. Others stay as they are."""
    period = period_of(parameter)
    return target + wrap(values - target, period) if period else values
