"""A merge takes every reader that it can, names the others, and loses nothing."""

import shutil

import pandas as pd
import pytest
from managed import answers, contents, generated, killed_copies, read_by_eye, study_of

from readerlab import api
from readerlab.study.changes import change_sentences
from support import command


def test_readers_that_fit_are_taken_and_the_others_are_named(tmp_path):
    study = study_of("choice", tmp_path)
    station = api.pack(study, tmp_path / "station", places=3)
    for reader in ("good", "torn", "twice"):
        read_by_eye(station, reader, trials=2)
    read_by_eye(study, "twice", trials=1)
    torn = station / "responses/reader-torn.sqlite"
    torn.write_bytes(torn.read_bytes()[:5000])
    another = study_of("choice", tmp_path / "another", seed=4)
    read_by_eye(another, "stranger", trials=1)

    done = command("merge", study.path, station, another.path, tmp_path / "nowhere", check=False)
    assert done.returncode == 1
    assert "Merged good, but not everything" in done.stderr
    for cause in (f"{torn} is damaged", "different responses from 'twice'", "stranger: ", "nowhere is neither"):
        assert cause in done.stderr
    assert answers(study).groupby("reader").size().to_dict() == {"good": 2, "twice": 1}


def test_a_refusal_says_whether_another_of_the_readers_files_was_taken(tmp_path):
    study = study_of("choice", tmp_path)
    old = api.pack(study, tmp_path / "old")
    read_by_eye(study, "R1", trials=2)
    new = api.pack(study, tmp_path / "new")
    read_by_eye(new, "R1", trials=4)
    read_by_eye(old, "R1", trials=1)
    file = "responses/reader-R1.sqlite"
    for opening in (f"updated from {new / file}, but another of their files was refused", "nothing was changed"):
        with pytest.raises(api.InputError) as error:
            api.merge(study, old, new)
        (refusal,) = error.value.refusals
        assert refusal.startswith(f"R1: {opening}. {old / file} and ")
        assert "unchanged" not in refusal
        assert len(answers(study)) == 4


def test_ids_that_differ_only_in_case_are_not_both_taken(tmp_path):
    study = study_of("choice", tmp_path)
    for name, reader in (("a", "ann"), ("b", "Ann")):
        read_by_eye(shutil.copytree(study, tmp_path / name), reader, trials=1)
    with pytest.raises(api.InputError, match="the study has 'ann'") as refusal:
        api.merge(study, tmp_path / "a", tmp_path / "b")
    assert refusal.value.outcomes == {"ann": "added"}


def test_a_copy_is_merged_only_if_it_has_the_studys_trials(tmp_path):
    study = study_of("choice", tmp_path)
    read_by_eye(study, "R1", trials=1)
    copy = shutil.copytree(study, tmp_path / "copy")
    api.stimuli(generated(trials=8, conditions={"quarterdose": {"noise.sigma": 14}, "fulldose": {}, "new": {}}), copy)
    read_by_eye(copy, "R1", trials=2)
    with pytest.raises(api.InputError, match="has grown further"):
        api.merge(study, copy)
    conditions = {"quarterdose": {"noise.sigma": 14}, "fulldose": {}, "new": {"noise.sigma": 5}}
    api.stimuli(generated(trials=8, conditions=conditions), study)
    with pytest.raises(api.InputError, match="other images in 'new'"):
        api.merge(study, copy)


def test_the_same_command_finishes_what_a_kill_leaves(tmp_path, monkeypatch):
    study = study_of("rating", tmp_path)
    read_by_eye(study, "R1", trials=2)
    earlier = answers(study)
    others = [shutil.copytree(study, tmp_path / "copy"), api.pack(study, tmp_path / "station", places=0)]
    read_by_eye(others[0], "R2", trials=2)
    read_by_eye(others[1], "R1", trials=4)
    copies = killed_copies(study.path, lambda: api.merge(study, *others), monkeypatch)
    assert len(copies) > 5
    for copy in copies:
        pd.testing.assert_frame_equal(answers(copy)[:2], earlier)
        api.merge(copy, *others)
        pd.testing.assert_frame_equal(answers(copy), answers(study))
        assert change_sentences(api.Study(copy)) == change_sentences(study)
        assert contents(study.path / "sittings").items() <= contents(copy / "sittings").items()
        api.withdraw(copy, "R2")
        assert not any(b"R2" in content for name, content in contents(copy).items() if "images" not in name)
