"""What a study stores is checked against its record, and can be made again."""

import itertools
import shutil

import h5py
import numpy as np
import pytest

from readerlab import api
from readerlab.stimuli.sources import Source
from readerlab.study.cases import Cases
from readerlab.study.log import add_to_log
from readerlab.study.response_tables import Planned, Response
from readerlab.study.responses import ReaderFile
from support import read, small

PROTOCOL = small(conditions={"a": {}, "b": {"noise": {"sigma": 14}}}, procedure={"practice": {"trials": 2}})


@pytest.fixture
def study(tmp_path):
    return api.stimuli(PROTOCOL, tmp_path / "study")


def main_batch(study, condition="a"):
    return study.record.conditions[condition].batches_of("main")[0]


def delete(study, other):
    (study.path / main_batch(study).images).unlink()


def truncate(study, other):
    path = study.path / main_batch(study).images
    path.write_bytes(path.read_bytes()[:20000])


def change_a_pixel(study, other):
    with h5py.File(study.path / main_batch(study).images, "r+") as file:
        file["images"][4, 0, 0, 0] += 1


def take_other_images(study, other):
    shutil.copy(other.path / main_batch(other).images, study.path / main_batch(study).images)


def take_other_truth(study, other):
    shutil.copy(other.path / main_batch(other).cases, study.path / main_batch(study).cases)


@pytest.mark.parametrize("damage", [delete, truncate, change_a_pixel, take_other_images, take_other_truth])
def test_damage_is_refused_and_then_made_good(study, tmp_path, damage):
    other = api.stimuli(PROTOCOL | {"signal": {"amplitude": 50, "sigma": 2}}, tmp_path / "other")
    read(study, "R1", trials=3)
    images = study.images("a")
    damage(study, other)
    with pytest.raises(api.InputError, match="readerlab stimuli"):
        api.observe(study.path, protocol={"observers": {"ideal": "ideal"}})

    restored = api.stimuli(PROTOCOL, study.path)
    np.testing.assert_array_equal(restored.images("a"), images)
    assert set(restored.truth("a")["amplitude"]) == {5}
    assert "were made again" in restored.notes[-1]
    assert len(api.response_table(restored)) == 3
    assert [entry["action"] for entry in restored.log()] == ["made", "images made again"]
    assert len(list(study.path.glob("images/*set-aside*"))) == (damage is take_other_images)


def test_images_that_come_out_differently_are_not_stored(study, monkeypatch):
    delete(study, None)
    images = Source.images
    monkeypatch.setattr(Source, "images", lambda *arguments: images(*arguments) + 1e-3)
    with pytest.raises(api.InputError, match="come out differently"):
        api.stimuli(PROTOCOL, study.path)
    assert not (study.path / main_batch(study).images).exists()


def test_imported_images_are_made_again_only_from_their_files(tmp_path):
    np.save(tmp_path / "scans.npy", np.random.default_rng(0).normal(size=(24, 24, 32)))
    protocol = small(background={"kind": "images", "files": tmp_path / "scans.npy"})
    study = api.stimuli(protocol, tmp_path / "study")
    read(study, "R1", trials=1)
    images = study.images()
    shutil.rmtree(study.path / "images")
    with pytest.raises(api.InputError, match="Give the original protocol"):
        api.stimuli(study.path / "protocol.toml", study.path)
    np.testing.assert_array_equal(api.stimuli(protocol, study.path).images(), images)

    np.save(tmp_path / "scans.npy", np.random.default_rng(1).normal(size=(24, 24, 32)))
    with pytest.raises(api.InputError, match="the images, truth or patients that its files give"):
        api.stimuli(protocol, study.path)


def test_a_refusal_names_what_changed(study):
    read(study, "R1", trials=1)
    with pytest.raises(api.InputError, match=r"changes signal\.sigma, but .* holds responses from R1"):
        api.stimuli(PROTOCOL | {"signal": {"amplitude": 5, "sigma": 3}}, study.path)


def test_new_images_leave_none_of_the_old(study):
    remade = api.stimuli(PROTOCOL | {"seed": 4}, study.path)
    assert set(study.path.glob("images/*")) == {study.path / batch.images for batch in remade.record.batches}


def test_a_condition_is_read_across_its_batches(study):
    first, second = study.images("a"), study.images("b")
    study.record.conditions["a"].batches.append(main_batch(study, "b"))
    study.record.save(study.path)
    grown = api.Study(study.path)
    assert grown.trials("a") == len(grown.truth("a")["sigma"]) == 24
    np.testing.assert_array_equal(grown.images("a", 10, 15), np.concatenate([first[10:], second[:3]]))
    np.testing.assert_array_equal(grown.images("a", 20), second[8:])
    assert grown.content_id("a") != study.content_id("b") == grown.content_id("b")


def test_lesions_are_stored_one_to_a_row(tmp_path):
    truth = {"phi_x": np.array([7.0, 8.0]), "sigma": np.array([1.0, 2.0]), "x": np.array([3.0, 4.0])}
    cases = Cases(truth, patients=np.array([[0, 1], [2, 2]]))
    cases.save(tmp_path / "cases.npz")
    with np.load(tmp_path / "cases.npz") as table:
        rows = np.column_stack([table[name] for name in ("trial", "image", "lesion_x")])
    assert rows.tolist() == [[0, 0, 3], [1, 0, 4], [0, 1, 7], [1, 1, 8]]
    loaded = Cases.load(tmp_path / "cases.npz", cases.hash)
    np.testing.assert_equal([loaded.truth, loaded.patients], [truth, cases.patients])


def test_a_response_comes_back_as_it_was_and_is_never_replaced(study):
    planned = Planned("main", 0, "a", 3, 0, (1, 0))
    file = ReaderFile.create(study, "R1", "human", 0, [planned])
    assert [file.begin_trial(planned, sitting) for sitting in (1, 2, 3)] == [0, 1, 2]
    answer = {"choice": 1, "estimates": [{}, {"x": 0.1, "y": 1 / 3}], "ratings": [None, 7.0], "details": {"ms": [5]}}
    response = Response(**vars(planned), **answer, seconds=0.5, earlier_showings=2)
    file.save(response)
    with pytest.raises(api.InputError, match="already holds an answer"):
        file.save(Response(**vars(planned), **answer | {"choice": 0}))
    assert ReaderFile(file.path).responses() == [response]


def test_half_a_line_in_the_log_costs_no_other_entry(study):
    with (study.path / "log.jsonl").open("a") as log:
        log.write('{"time": "20')
    add_to_log(study.path, "merged")
    assert [entry["action"] for entry in study.log()] == ["made", "merged"]


def test_a_changed_asset_is_refused_and_put_back(tmp_path):
    np.save(tmp_path / "channels.npy", np.random.default_rng(0).normal(size=(2, 24, 32)))
    protocol = small(observers={"own": {"kind": "cho", "channels": "file", "files": tmp_path / "channels.npy"}})
    study = api.stimuli(protocol, tmp_path / "study")
    np.save(next(study.path.glob("assets/*")), np.ones((2, 24, 32)))
    with pytest.raises(api.InputError, match=r"assets.* has changed"):
        api.observe(study.path)
    assert api.observe(api.stimuli(protocol, study.path)).get("pc", reader="own").estimate > 0


def test_a_reader_whose_file_is_gone_is_mentioned(study):
    read(study, "R1", trials=2)
    assert not api.status(study).attrs["notes"]
    (study.path / "responses/reader-R1.sqlite").unlink()
    assert "reader-R1.sqlite is missing" in api.status(study).attrs["notes"][0]


def test_patients_are_corrected_after_reading_and_the_trials_stay(tmp_path):
    rng = np.random.default_rng(0)
    for label, patient in itertools.product((0, 1), range(4)):
        np.save(tmp_path / f"{label}-{patient}x{label}.npy", 10 * (patient + 4 * label) + rng.normal(size=(3, 8, 8)))
    files = {"present": tmp_path / "1-*.npy", "absent": tmp_path / "0-*.npy"}
    study = api.stimuli({"images": files | {"group": "image"}}, tmp_path / "study")
    read(study, "R1")
    images, correct = study.images(), api.response_table(study).correct.tolist()
    assert len(np.unique(study.patients())) == 24

    for _ in range(2):
        regrouped = api.stimuli({"images": files}, study.path)
        np.testing.assert_array_equal(regrouped.images(), images)
        true_patients = np.rint(images.mean(axis=(2, 3)) / 10)
        assert len(set(zip(true_patients.ravel(), regrouped.patients().ravel(), strict=True))) == 8
        assert len(np.unique(regrouped.patients())) == 8
    assert api.response_table(regrouped).correct.tolist() == correct
    assert [entry["action"] for entry in regrouped.log()].count("patients corrected") == 1
    with pytest.raises(api.InputError, match="holds responses from R1"):
        api.stimuli({"images": {"present": files["absent"], "absent": files["present"]}}, study.path)


def test_simulated_readers_of_other_settings_are_not_merged(study, tmp_path):
    station = shutil.copytree(study.path, tmp_path / "station")
    api.simulate(study, 1)
    api.simulate(api.stimuli(PROTOCOL | {"simulation": {"internal_noise": 5}}, station), 2)
    with pytest.raises(api.InputError, match="different settings"):
        api.merge(study, station)
