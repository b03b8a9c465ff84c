"""How detectable a signal would be at each position and size, if it were known exactly."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from readerlab.analysis.grid import Grid, Nodes
from readerlab.analysis.observations import DetectabilityMap
from readerlab.analysis.observers.likelihoods import GaussianLikelihood
from readerlab.analysis.observers.validation import require_instance, require_integer
from readerlab.analysis.processed import as_observed
from readerlab.core.errors import InputError
from readerlab.protocols.observers import MOST_NODES
from readerlab.stimuli.model import ImageModel


def detectability_map(model: ImageModel, nodes: int | None = None) -> pd.DataFrame:
    """Give the Hotelling SNR of the signal if it were known, at each position and size that its priors allow.

    Parameters
    ----------
    model : ImageModel
        How the images are made. Their covariance must have a closed form.
    nodes : int, optional
        The number of values of each random parameter other than position. By default it is 12.

    Returns
    -------
    pandas.DataFrame
        A column for each of the signal's parameters, and `snr`. The amplitude is the prior's median.

    Examples
    --------
    >>> from readerlab.api import ImageModel
    >>> signal = {"sigma": {"choice": [1, 2]}}
    >>> model = ImageModel.of({"image": {"size": 33}, "noise": {"sigma": 1}, "signal": signal})
    >>> detectability_map(model)["snr"].round(2).tolist()
    [1.77, 3.54]
    """
    require_instance("model", model, ImageModel)
    if nodes is not None:
        require_integer("nodes", nodes, 1, MOST_NODES)
    detectability = hotelling_detectability(model, nodes)
    return pd.DataFrame(detectability.parameters | {"snr": detectability.snr})


def hotelling_detectability(model: ImageModel, nodes: int | None) -> DetectabilityMap:
    """The figures of `detectability_map`, as a study keeps them."""
    model = as_observed(model)
    if model.signal is None or model.mean is None or model.covariance is None:
        raise InputError("A detectability map needs images whose covariance has a closed form.")
    amplitude = model.signal.typical["amplitude"]
    grid = Grid.even(model.signal, nodes)
    grid = replace(grid, variant_nodes=grid.variant_nodes | {"amplitude": Nodes(np.array([amplitude]), np.ones(1))})
    energy = GaussianLikelihood(model.signal, grid, model.mean, model.covariance).energy
    return DetectabilityMap(grid.parameters(np.arange(grid.size)), abs(amplitude) * np.sqrt(energy).ravel())
