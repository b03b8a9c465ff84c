"""Whether MCMC has converged."""

import numpy as np

from readerlab.analysis.observations import Convergence
from readerlab.analysis.observers.answers import ChainDiagnostics
from readerlab.core.types import Array

_FEWEST_EFFECTIVE_SAMPLES = 10
_R_HAT_LIMIT = 1.2
_FEWEST_AGREEING = 0.9
_LARGEST_RELATIVE_ERROR = 0.15
"""Of ln Λ, beside its spread over the images. It lowers d' by about 1%."""


def r_hat(traces: Array) -> float:
    """Gelman and Rubin's statistic on (chain, sample), with each chain split in two."""
    halves = traces.reshape(2 * len(traces), -1)
    within = halves.var(axis=1, ddof=1).mean() + 1e-6  # Chains that never move then agree.
    between = halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt(1 - 1 / halves.shape[1] + between / within))


def is_doubtful(diagnostics: ChainDiagnostics) -> Array:
    """For each image, whether its chains disagree or a few samples outweigh the rest."""
    return (diagnostics.r_hat >= _R_HAT_LIMIT) | (diagnostics.effective_samples < _FEWEST_EFFECTIVE_SAMPLES)


def assess_convergence(log_ratios: Array, diagnostics: ChainDiagnostics) -> Convergence:
    """The verdict on a set of images."""
    error = float(np.sqrt(np.mean(diagnostics.error**2)))
    agreeing = float(np.mean(diagnostics.r_hat < _R_HAT_LIMIT))
    effective_samples = float(np.median(diagnostics.effective_samples))
    is_precise = error <= max(_LARGEST_RELATIVE_ERROR * float(np.std(log_ratios)), 0.01)
    converged = is_precise and agreeing >= _FEWEST_AGREEING and effective_samples >= _FEWEST_EFFECTIVE_SAMPLES
    return Convergence(converged, error, agreeing, effective_samples)
