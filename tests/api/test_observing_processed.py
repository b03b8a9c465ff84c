"""Observers of processed images, against matrices written out in full and against the unprocessed images."""

import numpy as np
import pytest
from scipy import ndimage

from readerlab import api
from readerlab.analysis.processed import ProcessedModel
from readerlab.api.observing.folds import shared_folds
from readerlab.study.observer_cache import current_observations
from support import small

SMOOTH = {"kind": "gaussian", "sigma": 0.8}
LINEAR = {"ideal": "ideal", "hotelling": "hotelling", "npw": "npw"}
# The signal reaches an edge, where a filter is no plain convolution.
TINY = {"seed": 1, "image": {"size": [10, 12]}, "noise": {"sigma": 2}, "signal": {"amplitude": 2, "sigma": 1.2, "x": 1}}


def observed(protocol, folder, plugins=None):
    study = api.stimuli(protocol, folder / "s", plugins=plugins)
    return study, api.observe(study, plugins=plugins), current_observations(study)[0]


def blurred(images, sigma=0.8):
    return ndimage.gaussian_filter(images, sigma, axes=(-2, -1))


@pytest.mark.parametrize("step", [SMOOTH, {"kind": "unsharp", "sigma": 1, "amount": 2}])
def test_an_invertible_filter_changes_only_the_non_prewhitening_snr(step, tmp_path):
    conditions = {"raw": {}, "filtered": {"process": [step]}}
    _, results, observations = observed(TINY | {"conditions": conditions, "observers": LINEAR}, tmp_path)
    signal = api.ImageModel.of(TINY).signal.render().ravel()
    for name in ("ideal", "hotelling", "ideal (unprocessed)"):
        assert results.get("snr", reader=name, condition="filtered").estimate == pytest.approx(
            np.linalg.norm(signal) / 2, rel=1e-5
        )
        assert observations["filtered", name].ratings == pytest.approx(observations["raw", "ideal"].ratings, abs=0.01)

    matrix = blurred(np.eye(120).reshape(-1, 10, 12), step["sigma"]).reshape(120, 120)
    if step["kind"] == "unsharp":
        matrix = np.eye(120) + step["amount"] * (np.eye(120) - matrix)
    template = matrix @ signal
    snr = template @ template / (2 * np.linalg.norm(matrix.T @ template))
    assert results.get("snr", reader="npw", condition="filtered").estimate == pytest.approx(snr, rel=1e-6)
    assert snr < 0.99 * np.linalg.norm(signal) / 2


def test_a_search_and_photon_noise_are_not_changed_by_an_invertible_filter_either(tmp_path):
    conditions = {
        "search": {"signal.x": {"uniform": [0, 11]}, "signal.y": {"uniform": [0, 9]}},
        "photons": {"noise": {"kind": "poisson"}, "background": {"level": 5}},
    }
    conditions |= {f"{name} filtered": tables | {"process": SMOOTH} for name, tables in conditions.items()}
    protocol = TINY | {"conditions": conditions, "observers": LINEAR, "task": {"trials": 30}}
    observations = observed(protocol, tmp_path)[2]
    for condition in ("search", "photons"):
        for name in ("ideal", "hotelling"):
            before, after = observations[condition, name], observations[f"{condition} filtered", name]
            assert after.ratings == pytest.approx(before.ratings, abs=0.03)


def test_the_unprocessed_ideal_is_the_bound_beside_a_nonlinear_step(tmp_path):
    observers = {"ideal": {"kind": "ideal", "training_steps": 0}, "hotelling": "hotelling", "cho": "cho", "npw": "npw"}
    protocol = TINY | {"process": {"kind": "median", "size": 5}, "observers": observers, "task": {"trials": 1500}}
    _, results, observations = observed(protocol, tmp_path)
    bound = results.get("auc", reader="ideal (unprocessed)").estimate
    assert bound == pytest.approx(results.get("expected_pc", reader="ideal (unprocessed)").estimate, abs=0.02)
    for name in observers:
        assert 0.7 < results.get("auc", reader=name).estimate < bound
        assert not observations["default", name].formula_value("snr")
    assert observations["default", "ideal"].method.bound == "lower"
    assert observations["default", "ideal (unprocessed)"].method.bound == "upper"
    assert any("no observer can do better on average after any processing" in note for note in results.notes)


def test_what_a_nonlinear_step_does_to_a_faint_signal_is_measured():
    model = api.ImageModel.of(small(signal={"amplitude": 2, "sigma": 1}, process={"kind": "median", "size": 3}))
    noise, signal = np.random.default_rng(0).normal(0, 10, (2000, 24, 32)), model.signal.render()
    mean_response = np.mean(model.process(noise + signal) - model.process(noise), axis=0)
    assert ProcessedModel(model).signal.render() == pytest.approx(mean_response, abs=0.05 * float(mean_response.max()))
    assert mean_response.max() < 0.8 * signal.max()


def test_imported_images_are_observed_without_their_plugin(tmp_path):
    described = {"signal": {"amplitude": 10, "sigma": 1.2}}
    trials = api.generate(small(task={"trials": 60}, **described))
    np.save(tmp_path / "present.npy", trials.present)
    np.save(tmp_path / "absent.npy", trials.absent)
    images = {"present": tmp_path / "present.npy", "absent": tmp_path / "absent.npy", "group": "image"}
    conditions = {
        "raw": {},
        "same": {"process": {"kind": "plugin", "name": "same"}},
        "built in": {"process": SMOOTH},
        "own": {"process": {"kind": "plugin", "name": "blurred"}},
    }
    protocol = described | {"images": images, "conditions": conditions, "observers": {"npw": "npw", "cho": "cho"}}
    study = api.stimuli(protocol, tmp_path / "s", plugins={"same": lambda images: images, "blurred": blurred})
    api.observe(study)
    observations = current_observations(study)[0]
    for name in ("npw", "cho"):
        assert observations["same", name].ratings == pytest.approx(observations["raw", name].ratings, abs=1e-4)
        assert observations["own", name].ratings == pytest.approx(observations["built in", name].ratings, abs=0.1)


def test_difficulty_simulation_and_fitting_work_through_a_step(tmp_path):
    difficulty = {"observer": "npw", "dprime": 1.5}
    protocol = small(process=SMOOTH | {"sigma": 2}, observers={"npw": "npw"}, difficulty=difficulty)
    study, results, _ = observed(protocol | {"task": {"trials": 600}, "simulation": {"observer": "npw"}}, tmp_path)
    assert results.get("snr", reader="npw").estimate == pytest.approx(1.5, rel=1e-4)
    api.simulate(study, 3)
    assert api.fit(study).get("internal_noise", reader="pooled").estimate == pytest.approx(1, abs=0.3)

    own = protocol | {"process": {"kind": "plugin", "name": "blurred", "sigma": 2}}
    factor = api.solve_difficulty(own, plugins={"blurred": blurred})["default"]
    assert factor == pytest.approx(api.solve_difficulty(protocol)["default"], rel=0.08)


def test_no_observer_is_trained_through_a_missing_or_an_edited_step(tmp_path):
    protocol = small(process={"kind": "plugin", "name": "step"}, observers={"cho": {"kind": "cho", "training": 20}})
    study = api.stimuli(protocol, tmp_path / "s", plugins={"step": blurred})
    with pytest.raises(api.InputError, match="'step' is not loaded"):
        api.observe(study)
    with pytest.raises(api.InputError, match="'step' has been edited"):
        api.observe(study, plugins={"step": lambda images: blurred(images, 2)})
    assert api.observe(study, plugins={"step": blurred}).get("auc", reader="cho").estimate > 0


def test_conditions_that_share_patients_share_their_folds():
    first = np.arange(40).repeat(2).reshape(-1, 2)
    some_and_new = np.concatenate([first[::-1][:25], 100 + first[:10]])
    folds, later, alone = *shared_folds([(first, None), (some_and_new, None)]), *shared_folds([(some_and_new, None)])
    assert (later[:25] == folds[::-1][:25]).all()
    assert (alone[:25] != later[:25]).any()
    assert (later[:, 0] == later[:, 1]).all()


def test_the_bound_on_processed_files_is_read_from_the_condition_that_shows_them_unprocessed(tmp_path):
    described = {
        "signal": {"amplitude": 10, "sigma": 1.2},
        "observers": {"ideal": {"kind": "ideal", "training_steps": 0}},
    }
    trials = api.generate(small(image={"size": 10}, task={"trials": 12}, signal=described["signal"]))
    np.savez(tmp_path / "images.npz", present=trials.present, absent=trials.absent)
    images = {kind: f"{tmp_path}/images.npz#{kind}" for kind in ("present", "absent")} | {"group": "image"}
    both = described | {"images": images, "conditions": {"smooth": {"process": SMOOTH}, "raw": {}}}
    observations = observed(both, tmp_path / "both")[2]
    assert observations["smooth", "ideal (unprocessed)"].ratings == pytest.approx(observations["raw", "ideal"].ratings)

    _, results, observations = observed(described | {"images": images, "process": SMOOTH}, tmp_path / "alone")
    assert list(observations) == [("default", "ideal")]
    assert any("add a condition that shows the same images" in note for note in results.notes)


def test_an_observer_that_is_told_each_real_background_is_not_changed_by_processing(tmp_path):
    np.save(tmp_path / "backgrounds.npy", np.random.default_rng(0).normal(size=(30, 24, 32)))
    background = {"kind": "images", "files": tmp_path / "backgrounds.npy", "group": "image"}
    protocol = small(background=background, observers={"told": {"kind": "ideal", "background": "known"}})
    raw = observed(protocol, tmp_path / "raw")[2]["default", "told"]
    smooth = observed(protocol | {"process": SMOOTH}, tmp_path / "smooth")[2]["default", "told"]
    assert smooth.ratings == pytest.approx(raw.ratings)
