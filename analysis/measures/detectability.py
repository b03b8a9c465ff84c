"""Proportion correct among M alternatives, and the d' that gives it."""

from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from readerlab.core.types import Array

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(64)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


def chance_first_is_largest(leads: Array) -> Array:
    """With unit normal noise on each alternative, given the first one's lead over each other on the last axis."""
    if leads.shape[-1] == 1:
        return ndtr(leads[..., 0] / np.sqrt(2))
    return np.exp(log_ndtr(leads[..., None] + _NODES).sum(axis=-2)) @ _WEIGHTS


def pc_from_dprime(dprime: Any, alternatives: int = 2) -> Any:
    """∫ φ(x - d') Φ(x)^(M-1) dx, which for pairs is Φ(d' / √2).

    >>> round(float(pc_from_dprime(0.0, 4)), 6)
    0.25
    """
    return chance_first_is_largest(np.repeat(np.asarray(dprime, float)[..., None], alternatives - 1, axis=-1))


def dprime_from_pc(pc: float, alternatives: int = 2) -> float:
    """The inverse of `pc_from_dprime`, which is infinite at 0 and 1."""
    if alternatives == 2 or not 0 < pc < 1:
        return float(np.sqrt(2) * ndtri(pc))
    from scipy.optimize import brentq  # Slow to import, and pairs don't need it.

    return brentq(lambda dprime: pc_from_dprime(dprime, alternatives) - pc, -20, 20, xtol=1e-13)
