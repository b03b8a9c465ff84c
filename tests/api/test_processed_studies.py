"""Processing through a whole study: what is stored, what readers see, and how it is described."""

import numpy as np
import pytest
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

from readerlab import api
from readerlab.experiment.pictures import ConditionPictures
from readerlab.report.methods.images import image_sentences
from readerlab.study.response_tables import Planned
from support import read, small

PLUGINS = {"scale": lambda images, factor: factor * images}
CONDITIONS = {"plain": {}, "negative": {"process": [{"kind": "plugin", "name": "scale", "factor": -1}]}}


def methods_of(protocol, folder):
    return " ".join(image_sentences(api.stimuli(protocol, folder, plugins=PLUGINS)))


def test_a_study_stores_processed_trials_and_is_read_without_its_plugin(tmp_path):
    protocol = small(conditions=CONDITIONS, procedure={"practice": {"trials": 2}})
    study = api.stimuli(protocol, tmp_path / "study", plugins=PLUGINS)
    for part in ("practice", "main"):
        np.testing.assert_array_equal(study.images("negative", part=part), -study.images("plain", part=part))
    read(study, "ann")
    assert api.score(study).get("pc", condition="negative", reader="ann").estimate == 1


def test_adaptive_trials_are_processed_after_their_contrast_is_set(tmp_path):
    protocol = small(conditions=CONDITIONS, procedure={"adaptive": {"trials": 4}})
    study = api.stimuli(protocol, tmp_path / "study", plugins=PLUGINS)
    with pytest.raises(api.InputError, match="'scale' is not loaded"):
        read(study, "ann")
    with api.load_plugins(PLUGINS):
        plain, negative = [
            ConditionPictures(study, name, pilot=False).trial(Planned("adaptive", 0, name, 1, 0, (0, 1)), 0.3).pixels
            for name in CONDITIONS
        ]
        read(study, "ann", pilot=True)
    np.testing.assert_array_equal(negative, np.negative(plain))


def test_difficulty_is_solved_for_the_processed_images():
    protocol = {"image": {"size": 21}, "noise": {"sigma": 4}, "signal": {"sigma": 1.5}, "observers": {"npw": "npw"}}
    protocol |= {"process": [{"kind": "gaussian", "sigma": 1}], "difficulty": {"observer": "npw", "dprime": 2}}
    y, x = np.indices((21, 21)) - 10
    filtered = ndimage.gaussian_filter(np.exp(-(x**2 + y**2) / (2 * 1.5**2)), 1)
    snr = np.sum(filtered**2) / (4 * np.linalg.norm(ndimage.gaussian_filter(filtered, 1)))
    assert api.solve_difficulty(protocol)["default"] == pytest.approx(2 / snr, rel=1e-4)


def test_the_methods_give_each_conditions_steps_and_which_share_noise(tmp_path):
    filtered = {"process": ["median", {"kind": "gaussian", "sigma": 2}], "noise": {"sigma": 7}}
    protocol = small(image={"size": [24, 32], "pixel_mm": 0.25}, conditions=CONDITIONS | {"filtered": filtered})
    text = methods_of(protocol, tmp_path / "study")
    assert "In negative, the images were then processed by the function 'scale' with factor = -1." in text
    assert "a median filter of 3 by 3 pixels, then a Gaussian filter of SD 2 pixels (0.5 mm)." in text
    assert "Each case had the same noise in plain and negative." in text


def test_the_methods_describe_volumes_and_counted_signals(tmp_path):
    signal = {"shape": "disk", "radius": 2, "x": {"uniform": [2, 29]}, "count": 2, "separation": "3 mm"}
    protocol = {"image": {"size": [4, 8, 32], "pixel_mm": [2, 0.5, 0.5]}, "signal": signal}
    protocol |= {"noise": {"sigma": 1, "slice_correlation": 0.3}, "task": {"kind": "free-response", "trials": 4}}
    text = methods_of(protocol, tmp_path / "study")
    assert "volumes of 4 slices 2 mm apart, each 8 by 32 pixels of 0.5 mm" in text
    assert "a sphere with a peak amplitude of 1 and a radius of 2 pixels (1 mm)" in text
    assert "was 2, each with its own parameters, and with centres at least 6 pixels (3 mm) apart" in text
    assert "a correlation of 0.3 between neighbouring slices" in text


def test_images_are_made_on_one_thread_which_is_then_given_back():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    def note_threads(images):
        during.update(threads())
        return images

    during = set()
    with threadpool_limits(2):
        api.generate(small(process=[{"kind": "plugin", "name": "note"}]), plugins={"note": note_threads})
        assert (during, threads()) == ({1}, {2})


def test_the_methods_say_how_imported_images_were_cut_and_levelled(tmp_path):
    np.savez(tmp_path / "a.npz", **dict(zip("pa", np.random.default_rng(0).random((2, 4, 16, 16)), strict=True)))
    images = {"present": tmp_path / "a.npz#p", "absent": tmp_path / "a.npz#a", "regions": [{"x": 8, "y": 8}]}
    protocol = {"image": {"size": 7}, "images": images | {"jitter": 2, "subtract_mean": True}}
    text = methods_of(protocol, tmp_path / "study")
    assert "cut around a stated position, shifted at random by up to 2 pixels and levelled by subtracting its" in text


def test_a_dask_worker_processes_generated_and_imported_images(tmp_path):
    from distributed import LocalCluster

    (tmp_path / "mine.py").write_text("import os\n\ndef stamp(images):\n    return images + os.getpid() % 1000\n")
    np.savez(tmp_path / "a.npz", **dict(zip("pa", np.random.default_rng(0).random((2, 4, 8, 8)), strict=True)))
    imported = {"images": {"present": tmp_path / "a.npz#p", "absent": tmp_path / "a.npz#a"}}
    conditions = {"conditions": {"plain": {}, "stamped": {"process": [{"kind": "plugin", "name": "stamp"}]}}}
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        options = {"plugins": tmp_path / "mine.py", "scheduler": cluster.scheduler_address}
        for name, protocol in {"generated": small(), "imported": imported}.items():
            study = api.stimuli(protocol | conditions, tmp_path / name, **options)
            added = study.images("stamped") - study.images("plain")
            np.testing.assert_allclose(added, cluster.workers[0].pid % 1000, atol=1e-3)
