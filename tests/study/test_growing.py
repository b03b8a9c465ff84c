"""A study gains trials, conditions and readers after reading has begun, and keeps all that it had."""

import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
from managed import (
    CONDITIONS,
    KINDS,
    answers,
    assert_same_scores,
    contents,
    generated,
    imported,
    killed_copies,
    read_by_eye,
    study_of,
)

from image_files import write_dicom
from readerlab import api
from readerlab.api.study_dataset import study_dataset
from readerlab.experiment.sitting import open_sitting
from readerlab.study.changes import change_sentences
from readerlab.study.responses import readers_of
from support import act, command

MORE_CONDITIONS = {"halfdose": {"noise": {"sigma": 12}}} | CONDITIONS


def larger(kind, folder, **changes):
    """The protocol of `study_of`, with two more trials and another condition."""
    if kind == "format-1":
        text = (folder / "study/protocol.toml").read_text().replace("trials = 4", "trials = 6")
        (folder / "larger.toml").write_text(f"{text}\n[conditions.halfdose]\nnoise.sigma = 12\n")
        return folder / "larger.toml"
    if kind == "imported":
        protocol = imported(folder / "files", count=8, **changes)
        protocol["conditions"]["halfdose"] = protocol["conditions"]["fulldose"] | {
            "process": [{"kind": "gaussian", "sigma": 1}]
        }
        return protocol
    return generated(kind, trials=8, conditions=MORE_CONDITIONS, **changes)


@pytest.mark.parametrize("kind", KINDS)
def test_images_orders_and_scores_stand(kind, tmp_path):
    before = study_of(kind, tmp_path, procedure={"repeats": 0.2})
    read_by_eye(before, "R1")
    read_by_eye(before, "R2", trials=3)
    images = {name: before.images(name) for name in before.conditions}
    plans = {reader: file.plan() for reader, file in readers_of(before).items()}
    table, scores = answers(before), api.score(before)
    unchanged = shutil.copytree(before, tmp_path / "unchanged")

    study = api.stimuli(larger(kind, tmp_path, procedure={"repeats": 0.2}), before.path, workers=1)
    size = len(next(iter(images.values()))) + 2
    for name, earlier in images.items():
        np.testing.assert_array_equal(study.images(name)[:-2], earlier)
        assert study.window(name) == before.window(name)
    for name in study.conditions:
        assert len({image.tobytes() for pair in study.images(name) for image in pair}) == 2 * size
    pd.testing.assert_frame_equal(answers(study), table)
    assert_same_scores(api.score(study), scores)

    # One who begins now reads the earlier trials as they would have, and one who had begun goes on where they were.
    for reader, trials in (("R2", None), ("R3", 3)):
        expected = read_by_eye(unchanged, reader, trials)
        np.testing.assert_array_equal(read_by_eye(study, reader, trials)[: len(expected)], expected)
    assert readers_of(study)["R2"].plan()[: len(plans["R2"])] == plans["R2"]
    read = answers(study).query("reader == 'R2' and repeat == 0").groupby("condition")["case"]
    images_shown = study.protocol.task.images_shown
    assert read.nunique().tolist() == read.size().tolist() == [size * 2 // images_shown] * 3
    assert "by 2 trials in each earlier condition, and the condition halfdose." in change_sentences(study)[0]
    assert [entry["stage"] for entry in study.log() if entry["action"] == "grown"] == [2]


def test_generated_trials_are_those_of_a_study_that_was_larger_from_the_start(tmp_path):
    study = study_of("free-response", tmp_path)
    read_by_eye(study, "R1", trials=1)
    api.stimuli(generated("free-response", trials=7), study, workers=1)
    grown = api.stimuli(larger("free-response", tmp_path), study, workers=1)
    whole = api.stimuli(larger("free-response", tmp_path), tmp_path / "whole", workers=1)
    for name in whole.conditions:
        np.testing.assert_array_equal(grown.images(name), whole.images(name))
        pd.testing.assert_frame_equal(pd.DataFrame(grown.lesions(name)), pd.DataFrame(whole.lesions(name)))
    assert "; and then by " in change_sentences(grown)[0]


def test_imported_cases_stay_the_same_case_in_every_condition(tmp_path):
    study = study_of("imported", tmp_path)
    read_by_eye(study, "R1", trials=1)
    grown = api.stimuli(imported(tmp_path / "files", count=9), study, workers=1)
    # The two conditions' files of one name have the same noise, at two strengths.
    quarter, full = (grown.images(name)[..., :5, :] - 100 for name in CONDITIONS)
    np.testing.assert_allclose(quarter / 14, full / 10, atol=1e-4)
    assert grown.images()[:, 0, 5:8, 7:10].mean() > grown.images()[:, 1, 5:8, 7:10].mean() + 4
    (tmp_path / "files/fulldose/present/present-00.npy").unlink()
    with pytest.raises(api.InputError, match="holds responses from R1"):
        api.stimuli(imported(tmp_path / "files", count=0), study, workers=1)


@pytest.mark.parametrize("lost", [["cases/*.npz"], ["cases/*", "images/*"]])
def test_a_study_that_gained_files_is_made_again_as_it_was(tmp_path, lost):
    procedure = {"practice": {"trials": 1}}
    study = study_of("imported", tmp_path, procedure=procedure)
    read_by_eye(study, "R1", trials=1)
    protocol = larger("imported", tmp_path, procedure=procedure)
    grown = api.stimuli(protocol, study, workers=1)
    before = {name: (grown.images(name), grown.patients(name)) for name in grown.conditions}
    for path in [path for pattern in lost for path in study.path.glob(pattern)]:
        path.unlink()
    restored = api.stimuli(protocol, study, workers=1)
    assert restored.record == grown.record
    for name, (images, patients) in before.items():
        np.testing.assert_array_equal(restored.images(name), images)
        np.testing.assert_array_equal(restored.patients(name), patients)


def test_a_reader_who_had_finished_counts_as_finished_until_they_answer_a_new_trial(tmp_path):
    study = study_of("choice", tmp_path, trials=2)
    read_by_eye(study, "R1")
    study = api.stimuli(generated(trials=3), study, workers=1)
    with open_sitting(study, "R1") as sitting:
        act(sitting, "continue")
    assert readers_of(study)["R1"].totals() == (4, 6)
    assert study_dataset(study).unfinished == []
    read_by_eye(study, "R1", trials=5)
    assert study_dataset(study).unfinished == ["R1"]


def test_observers_read_the_new_trials_unasked(tmp_path):
    study = study_of("choice", tmp_path, observers={"npw": "npw"})
    read_by_eye(study, "R1", trials=1)
    api.observe(study, workers=1)
    protocol = generated(trials=9, observers={"npw": "npw"})
    api.stimuli(protocol, study, workers=1)
    whole = api.observe(api.stimuli(protocol, tmp_path / "whole", workers=1), workers=1)
    assert api.score(study).get("pc", "fulldose", "npw").estimate == whole.get("pc", "fulldose", "npw").estimate


def test_readers_are_added_at_the_end_and_amendments_are_reported(tmp_path):
    study = study_of("choice", tmp_path, procedure={"readers": ["R1"], "instructions": "Look."})
    study = api.stimuli(generated(procedure={"readers": ["R1", "R2"]}), study)
    read_by_eye(study, "R2", trials=1)
    assert change_sentences(study) == []
    with pytest.raises(api.InputError, match="Add new readers at the end"):
        api.stimuli(generated(procedure={"readers": ["R3", "R1", "R2"]}), study)

    text = (study.path / "protocol.toml").read_text().replace('"R2",', '"R2", "R3",')
    text = text.replace("[procedure]", '[procedure]\nwashout_days = 7\ninstructions = "Look hard."')
    (study.path / "protocol.toml").write_text(text)
    command("stimuli", study.path / "protocol.toml", "--out", study.path)
    assert change_sentences(api.Study(study)) == [
        "1 reader was added after reading had begun.",
        "The readers' instructions were changed after reading had begun.",
        "The washout was changed after reading had begun.",
    ]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"trials": 4}, "fewer than the 6"),
        ({"trials": 8, "seed": 4}, "seed"),
        ({"conditions": {"fulldose": {}, "other": {}}}, "none named 'quarterdose'"),
    ],
)
def test_nothing_that_was_read_can_change(tmp_path, changes, cause):
    study = study_of("choice", tmp_path)
    read_by_eye(study, "R1", trials=1)
    before = contents(study.path)
    with pytest.raises(api.InputError, match=cause):
        api.stimuli(generated(**changes), study, replace=True, workers=1)
    assert contents(study.path) == before


def test_feedback_that_a_new_condition_ends_is_pointed_out(tmp_path):
    procedure = {"feedback": "correct"}
    study = study_of("choice", tmp_path, procedure=procedure, conditions={"fulldose": {}})
    read_by_eye(study, "R1", trials=1)
    assert "no more feedback" in api.stimuli(generated(procedure=procedure), study, workers=1).notes[-1]


@pytest.mark.parametrize("kind", ["choice", "imported"])
def test_the_same_command_finishes_what_a_kill_leaves(kind, tmp_path, monkeypatch):
    study = study_of(kind, tmp_path, procedure={"readers": ["R1"]})
    read_by_eye(study, "R1", trials=3)
    table = answers(study)
    protocol = larger(kind, tmp_path, procedure={"readers": ["R1", "R2"]})
    copies = killed_copies(study.path, lambda: api.stimuli(protocol, study.path, workers=1), monkeypatch)
    assert len(copies) > 10
    grown = api.Study(study.path)
    # The first copies differ only in how many images have been made.
    for copy in [*copies[:-10:4], *copies[-10:]]:
        pd.testing.assert_frame_equal(answers(copy), table)
        again = api.stimuli(protocol, copy, workers=1)
        assert again.record == grown.record
        assert change_sentences(again) == change_sentences(grown)
        again.check_images()


def test_a_new_condition_of_whole_ct_slices_gets_the_window_that_clips_their_air(tmp_path):
    def protocol(windows):
        for (name, window), number in itertools.product(windows.items(), range(4)):
            pixels = np.random.default_rng([window, number]).integers(1040, 1100, (200, 200)).astype(np.uint16)
            pixels[:100] = 0
            tags = {"Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024, "RescaleType": "HU"}
            path = tmp_path / name / f"{'pa'[number % 2]}{number}.dcm"
            write_dicom(path, pixels, WindowCenter=40, WindowWidth=window, **tags)
        files = {name: {"present": f"{tmp_path}/{name}/p*", "absent": f"{tmp_path}/{name}/a*"} for name in windows}
        return {"conditions": {name: {"images": files[name] | {"group": "image"}} for name in windows}}

    study = api.stimuli(protocol({"old": 300}), tmp_path / "study", workers=1)
    read_by_eye(study, "R1", trials=1)
    # The new files' window is now the commonest.
    grown = api.stimuli(protocol({"old": 300, "new": 400, "newer": 400}), study, workers=1)
    assert {(grown.window(name).level, grown.window(name).width) for name in grown.conditions} == {(40, 300)}
    assert not any("clip" in note for note in grown.notes)
