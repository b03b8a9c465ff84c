"""What is asked of the ideal observer's method, and what is settled on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from readerlab.analysis.observations import Method
from readerlab.analysis.observers.likelihoods import Likelihood
from readerlab.analysis.observers.posteriors import PosteriorMethod


@dataclass(frozen=True)
class Options:
    """The parameters of `Ideal` that bear on its posterior."""

    method: str
    background_known: bool
    nodes: int | None
    steps: int | None
    chains: int
    training_steps: int
    network_folder: Path | None
    seed: int


@dataclass(frozen=True)
class Solution:
    """A way to get posteriors, over the grids of these likelihoods."""

    likelihoods: Sequence[Likelihood]
    posterior: PosteriorMethod
    method: Method
    snr: float | None = None
    """Where it has a formula."""
