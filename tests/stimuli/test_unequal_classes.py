import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tomli_w
from sklearn.metrics import roc_auc_score

from image_files import write_manifest
from readerlab import api
from readerlab.core.errors import InputError
from readerlab.study.observer_cache import current_observations
from support import in_process, read


def cases(folder, diseased, healthy, **tables):
    """A rating study of noise. Each image has its own number in a corner, which is odd if it has a bright spot."""
    y, x = np.indices((16, 16))
    rows = []
    for number in [*range(1, 2 * diseased, 2), *range(0, 2 * healthy, 2)]:
        spot = number % 2 * 0.6 * np.exp(-((x - 7.5) ** 2 + (y - 7.5) ** 2) / 8)
        image = np.random.default_rng(number).normal(size=(16, 16)) + spot
        image[0, 0] = number / 100
        np.save(folder / f"{number}.npy", image)
        rows.append((f"{number}.npy", number % 2, *((7.5, 7 + number / 100) if number % 2 else (None, None))))
    manifest = write_manifest(folder / "m.csv", rows, ["file", "truth", "x", "y"])
    return {
        "images": {"manifest": manifest},
        "signal": {"sigma": 2, "amplitude": 1},
        "task": {"kind": "rating"},
    } | tables


def numbers(study):
    return np.rint(100 * study.images()[..., 0, 0]).astype(int)


def shown(study, reader="R1"):
    """The numbers of the images that a reader has rated, once each one's truth is checked."""
    table = api.response_table(study).query("reader == @reader")
    found = [numbers(study)[int(case[1:]) - 1, "pa".index(case[0])] for case in table.case]
    assert [number % 2 for number in found] == table.truth.tolist()
    return sorted(found)


def every(diseased, healthy):
    return sorted([*range(1, 2 * diseased, 2), *range(0, 2 * healthy, 2)])


def test_the_command_counts_the_images_that_readers_will_see(tmp_path):
    protocol = tmp_path / "cases.toml"
    protocol.write_text(tomli_w.dumps(cases(tmp_path, 4, 11) | {"images": {"manifest": "m.csv"}}))
    assert in_process("stimuli", protocol, "--out", tmp_path / "s").startswith("default: 15 images of")


@pytest.mark.parametrize(("diseased", "healthy"), [(4, 11), (9, 4)])
def test_every_image_is_read_once_and_scored(tmp_path, diseased, healthy):
    models = {"observers": {"npw": {"kind": "npw"}}, "simulation": {"observer": "npw"}}
    study = api.stimuli(cases(tmp_path, diseased, healthy, **models), tmp_path / "s")
    assert f"Readers rate {diseased} images with a signal and {healthy} without." in study.notes
    assert not any("unused" in note or "several pairs" in note for note in study.notes)
    read(study, "R1")
    assert shown(study) == shown(study.with_nothing_excluded()) == every(diseased, healthy)

    (simulated,) = api.simulate(study, 1)
    api.observe(study)
    rows = api.response_table(study).query("reader == @simulated")
    results = api.score(study, measure="auc")
    assert results.get("auc", reader=simulated).estimate == pytest.approx(roc_auc_score(rows.truth, rows.score))
    kept = study.kept()
    observations, _ = current_observations(study)
    expected = roc_auc_score(numbers(study)[kept] % 2, observations["default", "npw"].ratings[kept])
    assert results.get("auc", reader="npw").estimate == pytest.approx(expected)


def test_the_report_counts_each_class(tmp_path):
    study = api.stimuli(cases(tmp_path, 4, 11), tmp_path / "s")
    read(study, "R1")
    api.report(study)
    assert "rated 4 signal-present and 11 signal-absent images" in (study.path / "report.html").read_text("utf-8")


def test_an_observer_says_when_a_class_is_too_small(tmp_path):
    with pytest.raises(InputError, match="2 different signal-present"):
        api.observe(api.stimuli(cases(tmp_path, 2, 11, observers={"cho": {"kind": "cho"}}), tmp_path / "s"))


def test_a_station_shows_every_image(tmp_path):
    study = api.stimuli(cases(tmp_path, 4, 11), tmp_path / "s")
    station = api.Study(api.pack(study, tmp_path / "station"))
    assert not station.exclusions
    read(station, "R1")
    api.merge(study, tmp_path / "station")
    assert shown(api.Study(study.path)) == every(4, 11)


def test_practice_images_stay_out_and_stated_trials_are_pairs(tmp_path):
    study = api.stimuli(cases(tmp_path, 5, 11, procedure={"practice": {"trials": 2, "rounds": 1}}), tmp_path / "s")
    in_practice = np.rint(100 * study.images(part="practice")[..., 0, 0]).ravel()
    assert sorted([*numbers(study)[study.kept()], *in_practice]) == every(5, 11)
    paired = api.stimuli(cases(tmp_path, 5, 11, task={"kind": "rating", "trials": 4}), tmp_path / "paired")
    assert paired.kept().tolist() == [[True, True]] * 4


def test_only_an_image_that_exists_can_be_excluded(tmp_path):
    study = api.stimuli(cases(tmp_path, 4, 11), tmp_path / "s")
    with pytest.raises(InputError, match="no image 'p9'"):
        api.exclude(study, case="p9", reason="motion")
    api.exclude(study, case="a9", reason="motion")
    assert study.kept().sum(axis=0).tolist() == [4, 10]


@pytest.mark.parametrize(("format", "out"), [("npz", "a.npz"), ("mat", "a.mat"), ("tiff", "a")])
def test_an_export_holds_each_image_once_and_comes_back(tmp_path, format, out):
    protocol = cases(tmp_path, 4, 11)
    path = api.export(api.stimuli(protocol, tmp_path / "s"), format, tmp_path / out)
    manifest = path / "manifest.csv" if path.is_dir() else path
    again = api.stimuli(protocol | {"images": {"manifest": str(manifest)}}, tmp_path / "again")
    assert sorted(numbers(again)[again.kept()]) == every(4, 11)
    assert len(np.unique(again.patients())) == 15
    np.testing.assert_allclose(again.truth()["y"], 7 + numbers(again)[:, 0] / 100)


def test_the_table_of_files_lists_each_once(tmp_path):
    protocol = cases(tmp_path, 4, 11)
    path = api.export(api.stimuli(protocol, tmp_path / "s"), "files", tmp_path / "files.csv", protocol=protocol)
    files = pd.read_csv(path)
    assert len(files) == files.file.nunique() == 15


def test_a_study_grows_by_either_class_and_is_restored(tmp_path):
    folder = tmp_path / "s"
    for sizes in [(4, 4), (4, 7), (7, 8)]:
        study = api.stimuli(cases(tmp_path, *sizes), folder)
        read(study, "R1")
        assert shown(study) == every(*sizes)
    shutil.rmtree(folder / "images")
    restored = api.stimuli(cases(tmp_path, 7, 8), folder)
    assert shown(restored) == every(7, 8)


def test_lost_truth_is_made_again_with_its_vacant_places(tmp_path):
    read(api.stimuli(cases(tmp_path, 3, 6), tmp_path / "s"), "R1")
    shutil.rmtree(tmp_path / "s" / "cases")
    assert shown(api.stimuli(cases(tmp_path, 3, 6), tmp_path / "s")) == every(3, 6)


def test_a_study_made_of_whole_pairs_keeps_to_them(tmp_path, monkeypatch):
    folder = tmp_path / "s"
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("readerlab.stimuli.io.arranging.takes_every_image", lambda *_: False)
        study = api.stimuli(cases(tmp_path, 4, 11), folder)
    record = json.loads((folder / "study.json").read_text())
    del record["takes_lone_images"]
    (folder / "study.json").write_text(json.dumps(record))
    read(api.Study(folder), "R1")
    before = numbers(study)

    shutil.rmtree(folder / "images")
    assert np.array_equal(numbers(api.stimuli(cases(tmp_path, 4, 11), folder)), before)
    grown = api.stimuli(cases(tmp_path, 6, 11), folder)
    assert np.array_equal(numbers(grown)[:4], before)
    assert grown.kept().tolist() == [[True, True]] * 6


def test_conditions_of_the_same_patients_share_their_cases(tmp_path):
    cases(tmp_path, 3, 8)
    rows = [(f"{n}.npy", n % 2, f"P{n}", name) for name, order in [("a", 1), ("b", -1)] for n in every(3, 8)[::order]]
    manifest = write_manifest(tmp_path / "two.csv", rows, ["file", "truth", "patient", "condition"])
    study = api.stimuli({"images": {"manifest": manifest}, "task": {"kind": "rating"}}, tmp_path / "s")
    assert study.kept("b").sum() == 11
    assert np.array_equal(study.images("a"), study.images("b"))


def test_free_response_reads_its_odd_image(tmp_path):
    study = api.stimuli(cases(tmp_path, 4, 11, task={"kind": "free-response"}), tmp_path / "s")
    read(study, "R1")
    assert shown(study) == every(4, 11)
    assert api.score(study, measure="wafroc").get("wafroc", reader="R1").estimate == 1
    path = api.export(study, "npz", tmp_path / "a.npz")
    again = api.stimuli({"images": {"manifest": str(path)}, "task": {"kind": "free-response"}}, tmp_path / "again")
    assert np.array_equal(again.signal_counts(), numbers(again) % 2)
    assert sorted(numbers(again)[again.kept()]) == every(4, 11)


def test_a_forced_choice_says_how_to_use_the_images_that_it_leaves(tmp_path):
    notes = api.stimuli(cases(tmp_path, 4, 11, task={}), tmp_path / "pairs").notes
    assert "The trials leave 7 images unused." in notes
    assert any('task.kind = "rating"' in note for note in notes)
    assert not any("task.kind" in note for note in api.stimuli(cases(tmp_path, 4, 11), tmp_path / "rated").notes)


def test_many_conditions_of_one_size_share_a_line(tmp_path):
    protocol = tmp_path / "sweep.toml"
    tables = {"image": {"size": 8}, "signal": {"sigma": 1}, "task": {"trials": 2}, "observers": {"npw": "npw"}}
    protocol.write_text(tomli_w.dumps(tables | {"sweep": {"noise.sigma": list(range(1, 10))}}))
    lines = in_process("stimuli", protocol, "--out", tmp_path / "s").splitlines()
    assert lines[0].startswith("9 conditions, from ")
    assert lines[1] == "Each has 2 trials of 8x8."
    assert lines[-2] == "To run its model observers:"
