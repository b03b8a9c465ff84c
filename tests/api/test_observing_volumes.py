"""Observers, simulated readers and fits on volumes, from a protocol to its results."""

import numpy as np
import pytest

from readerlab import api
from readerlab.study.observer_cache import current_observations

FORMS = ("volume", "central", "each", "shared", "joint", "summed")
CHOS = {form: {"kind": "cho", "slices": form, "count": 3} for form in FORMS}
LINEAR = {"ideal": "ideal", "hotelling": "hotelling", "npw": "npw"}
VOLUMES = {
    "seed": 5,
    "image": {"size": [5, 12, 14], "pixel_mm": [1.0, 0.5, 0.5]},
    "background": {"kind": "power-law", "sigma": 4},
    "noise": {"sigma": 10, "slice_correlation": 0.4},
    "signal": {"amplitude": 9, "sigma": 1.5, "sigma_z": 1.0},
}


def observed(protocol, folder, measure="auc"):
    study = api.stimuli(protocol, folder)
    results = api.observe(study, measure=measure)
    return study, results, {name: found for (_, name), found in current_observations(study)[0].items()}


def test_analytic_snrs_are_those_of_the_ratings(tmp_path):
    noisy = {"noisy": CHOS["shared"] | {"channel_noise": 1}, "unsteady": CHOS["joint"] | {"internal_noise": 1}}
    protocol = VOLUMES | {"observers": LINEAR | CHOS | noisy, "task": {"trials": 3000}}
    _, results, observations = observed(protocol, tmp_path / "s", "snr")
    snrs = {name: results.get("snr", reader=name).estimate for name in observations}
    for name, found in observations.items():
        present, absent = found.ratings.T
        internal = 0 if found.noise_sd is None else np.mean(found.noise_sd) ** 2
        measured = (present.mean() - absent.mean()) / np.sqrt((present.var() + absent.var()) / 2 + internal)
        assert measured == pytest.approx(snrs[name], abs=0.09), name  # Three standard errors.
    assert snrs["ideal"] == pytest.approx(snrs["hotelling"], rel=1e-4)
    assert snrs["hotelling"] > snrs["joint"] >= max(snrs[form] for form in ("central", "each", "shared", "summed"))
    assert snrs["unsteady"] == pytest.approx(snrs["joint"] / np.sqrt(2))


def test_a_volume_of_one_slice_gives_the_results_of_the_image(tmp_path):
    signal = {"amplitude": 15, "sigma": 1.5, "x": {"uniform": [3, 10]}}
    # The ideal observer's grid is fixed, since it would refine it on random images of its own.
    observers = LINEAR | {"cho": "cho", "ideal": {"kind": "ideal", "nodes": 8}}
    flat = {"noise": {"sigma": 10}, "signal": signal, "observers": observers, "task": {"trials": 20}}
    image = observed(flat | {"image": {"size": [12, 14]}}, tmp_path / "image")[2]
    volume = observed(flat | {"image": {"size": [1, 12, 14]}}, tmp_path / "volume")[2]
    for name, found in image.items():
        assert volume[name].ratings == pytest.approx(found.ratings, abs=1e-3), name


def test_searches_find_the_place_the_slice_and_the_size(tmp_path):
    places = {"x": {"uniform": [4, 15]}, "y": {"uniform": [4, 11]}, "z": {"uniform": [2, 5]}}
    protocol = {
        "image": {"size": [8, 16, 20], "pixel_mm": [1.0, 0.5, 0.5]},
        "noise": {"sigma": 1},
        "signal": {"amplitude": 10, "sigma": {"choice": [1.2, 2.5]}, **places},
        "task": {"trials": 15, "estimate": ["x", "y", "z", "sigma"]},
        "observers": LINEAR | {form: CHOS[form] for form in ("volume", "central", "shared", "joint")},
    }
    study, results, observations = observed(protocol, tmp_path / "s")
    truth = study.truth()
    for name in ("ideal (fixed estimator)", "hotelling", "npw", "volume", "central", "shared", "joint"):
        estimates = observations[name].estimates
        for axis in "xyz":
            assert np.abs(estimates[axis][:, 0] - truth[axis]).max() < 1.01, (name, axis)
        assert np.mean(np.abs(estimates["sigma"][:, 0] - truth["sigma"]) < 0.3) > 0.7, name
    assert results.get("auc", reader="ideal").estimate == 1
    assert api.simulate(study, 2)
    assert api.fit(study, observers=["npw"]).get("pointing", reader="pooled").estimate > 0


@pytest.mark.parametrize("form", ["central", "summed"])
def test_a_fit_says_which_form_reads_like_the_readers(form, tmp_path):
    simulation = {"observer": "like", "internal_noise": 0.6}
    tables = {"observers": {"like": CHOS[form]}, "simulation": simulation, "task": {"trials": 500}}
    study = api.stimuli(VOLUMES | tables, tmp_path / "s")
    api.simulate(study, 2)
    results = api.fit(study, protocol={"observers": {"like": "ideal"}, "simulation": {"readers": 2}}, save=False)
    assert results.best == f"cho-{form}"
    assert "cho-volume" in results.verdict.beaten
    by_slice = np.linalg.norm(results.templates["default"].together.regression, axis=(1, 2))
    assert (by_slice[2] > 2 * np.delete(by_slice, 2).max()) == (form == "central")
