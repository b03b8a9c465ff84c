"""The energies of a search's hypotheses, against a dense solve at every position."""

import itertools

import numpy as np
import pytest

from readerlab import api
from readerlab.analysis.grid import Grid
from readerlab.analysis.observers.likelihoods import GaussianLikelihood

THICK_SLICES = {"size": [8, 12, 12], "pixel_mm": [2, 0.5, 0.5]}
ANYWHERE = {"x": {"uniform": [3, 8]}, "y": {"uniform": [3, 8]}, "amplitude": 10}
IN_DEPTH = ANYWHERE | {"z": {"uniform": [1, 6]}}
SPHERE = {"shape": "sphere", "radius": "1.2 mm"}
LUMPS = {"background": {"kind": "lumpy", "count": 5, "sigma": 4}, "noise": {"sigma": 10}}
CORRELATED = {"noise": {"sigma": 10, "slice_correlation": 0.5}}


def found_and_exact(protocol):
    model = api.ImageModel.of(protocol)
    geometry, signal = model.geometry, model.signal
    grid = Grid.quadrature(signal, dict.fromkeys(signal.priors, 1), 2)
    energies = GaussianLikelihood(signal, grid, model.mean, model.covariance).energy.ravel()

    impulses = np.eye(geometry.pixels).reshape(-1, *geometry.shape)
    matrix = model.covariance.apply(impulses).reshape(geometry.pixels, -1)
    checked = list(itertools.product(*grid.positions))[::7]
    signals = np.stack([signal.render(dict(zip(geometry.axes, at, strict=True))).ravel() for at in checked])
    exact = np.sum(signals * np.linalg.solve(matrix, signals.T).T, axis=1)
    return 10**2 * energies[::7], exact


@pytest.mark.parametrize(
    "protocol",
    [
        {"image": THICK_SLICES, "signal": SPHERE | IN_DEPTH, **CORRELATED},
        {"image": THICK_SLICES, "signal": SPHERE | IN_DEPTH, **LUMPS},
        {"image": THICK_SLICES, "signal": {"sigma": "0.9 mm"} | IN_DEPTH, **CORRELATED},
    ],
    ids=["sphere in correlated slices", "sphere in lumps", "thin gaussian"],
)
def test_energies_follow_the_place_within_a_voxel(protocol):
    found, exact = found_and_exact(protocol)
    assert exact.max() > 1.2 * exact.min()
    np.testing.assert_allclose(found, exact, rtol=0.02)


def test_a_disk_that_the_edges_cut_has_its_log_ratio_to_a_hundredth_on_average():
    signal = ANYWHERE | {"shape": "disk", "radius": 1, "x": {"uniform": [0, 23]}}
    found, exact = found_and_exact({"image": {"size": 24}, "signal": signal, **LUMPS})
    assert np.sqrt(np.mean((found - exact) ** 2)) / 2 < 0.01
