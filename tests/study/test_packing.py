"""A packed station reads as its study does, and holds neither the answers nor the conditions' names."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from managed import (
    KINDS,
    answers,
    assert_same_scores,
    contents,
    generated,
    killed_copies,
    read_by_eye,
    study_of,
)

from readerlab import api
from readerlab.experiment.sitting import open_sitting
from readerlab.study.changes import change_sentences
from readerlab.study.reading_tables import reading_tables
from readerlab.study.responses import readers_of
from readerlab.study.station import issued_plan
from readerlab.study.station_key import StationKey
from support import act, command, read

LISTED = {"readers": ["R1", "R2"], "repeats": 0.2, "practice": {"trials": 1}}


@pytest.mark.parametrize("kind", KINDS)
def test_a_station_merged_scores_as_the_same_answers_do_unpacked(kind, tmp_path):
    study = study_of(kind, tmp_path, procedure=LISTED)
    readers = ["R1"] if kind == "format-1" else ["R1", "R2"]
    read_by_eye(study, "R1", trials=6 if kind == "format-1" else 3)
    api.exclude(study, case=2, reason="motion")
    unpacked = shutil.copytree(study, tmp_path / "unpacked")
    station = api.pack(study, tmp_path / "station")
    for reader in readers:
        shown, expected = read_by_eye(station, reader), read_by_eye(unpacked, reader)
        main = -len(expected) + 1  # Practice has an order of its own.
        np.testing.assert_array_equal(shown[main:], expected[main:])
    before = contents(station)
    assert set(api.merge(study, station).values()) <= {"added", "updated"}
    assert contents(station) == before
    assert set(api.merge(study, station).values()) == {"already here"}
    pd.testing.assert_frame_equal(answers(study), answers(unpacked))
    for name, table in reading_tables(api.Study(unpacked)).items():
        pd.testing.assert_frame_equal(reading_tables(study)[name], table)
    assert_same_scores(api.score(study), api.score(unpacked))
    assert change_sentences(study)[-1].endswith("did not hold the answers or the names of the conditions.")


def first_screens(folder):
    def without_ids(value):
        if isinstance(value, dict):
            return {key: without_ids(item) for key, item in value.items() if key != "id"}
        return [without_ids(item) for item in value] if isinstance(value, list) else value

    with open_sitting(api.Study(folder), "R1") as sitting:
        return without_ids([sitting.current(), act(sitting, "continue")])


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_a_station_shows_the_same_screens(kind, tmp_path):
    study = study_of(kind, tmp_path, procedure={"readers": ["R1"], "reference": kind != "imported"})
    assert first_screens(api.pack(study, tmp_path / "station")) == first_screens(study)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_no_file_has_a_name_a_seed_a_reason_or_an_answer(kind, tmp_path):
    study = study_of(kind, tmp_path, seed=918273645, name="secretstudy", procedure=LISTED)
    read_by_eye(study, "R1", trials=4)
    (study.path / "links").mkdir()
    (study.path / "links/reader-R1.json").write_text("secretlink")
    api.exclude(study, case=2, condition="fulldose", reason="lesion on the left")
    station = api.Study(api.pack(study, tmp_path / "station"))
    read_by_eye(station, "R2", trials=2)
    secrets = ["dose", "secret", "918273645", "lesion on", "present-", study.record.id, study.order_key]
    for name, content in contents(station.path).items():
        for secret in secrets:
            assert secret not in name
            # NumPy keeps text in four bytes a character.
            for encoding in ("utf-8", "utf-32-le"):
                assert secret.encode(encoding) not in content, (name, secret)
    for name in station.conditions:
        assert (station.truth(name), station.patients(name), station.image_numbers(name)) == ({}, None, None)
    earlier = readers_of(station)["R1"].responses("main")
    assert len(earlier) == 4
    assert not any(each.choice is not None or each.marks or each.replies or any(each.estimates) for each in earlier)
    assert not any(any(each.ratings) for each in earlier)


@pytest.mark.parametrize("kind", ["choice", "rating"])
def test_order_size_and_time_tell_nothing(kind, tmp_path):
    names = [f"dose-{number}" for number in range(10)]
    protocol = generated(kind, trials=40, conditions={name: {} for name in names}, share=[])
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    station = api.Study(api.pack(study, tmp_path / "station", places=1))
    key = StationKey.find(study, station.record.id)

    # The order of names, that of writing and that of the record are all the aliases', which are random.
    files = sorted((station.path / "images").iterdir())
    assert [path.name.removesuffix("-main.h5") for path in files] == station.conditions == sorted(station.conditions)
    assert [key.aliases[name] for name in names] != station.conditions
    times = [path.stat().st_mtime_ns for path in files]
    assert times == sorted(times)
    assert len({path.stat().st_size for path in files}) == 1

    has_signal, cases = {}, []
    for name in names:
        with_signal = {image.tobytes(): case for case, image in enumerate(study.images(name)[:, 0])}
        packed = station.images(key.aliases[name])
        has_signal[key.aliases[name]] = np.array(
            [[image.tobytes() in with_signal for image in pair] for pair in packed]
        )
        cases += [with_signal[image.tobytes()] for image in packed[has_signal[key.aliases[name]]]]
    every = np.concatenate(list(has_signal.values()))
    # The key's draws have no seed, so each bound is six standard errors of 400 trials.
    assert every[:, 0].mean() == pytest.approx(0.5, abs=0.15)
    assert abs(np.corrcoef(cases, np.tile(np.arange(40), 10))[0, 1]) < 0.3
    first_shown = [has_signal[trial.condition][trial.trial, trial.shown[0]] for trial in issued_plan(station, 0)]
    assert np.mean(first_shown) == 0.5
    if kind == "rating":
        assert (every.sum(axis=1) == 1).mean() == pytest.approx(0.5, abs=0.15)


def test_only_trials_with_feedback_carry_their_truth(tmp_path):
    procedure = {"feedback": "correct", "practice": {"trials": 2}}
    shared = api.Study(api.pack(study_of("choice", tmp_path / "a", procedure=procedure), tmp_path / "shared"))
    assert shared.truth() == {}
    assert len(shared.truth(part="practice")["x"])
    assert [screen["kind"] for screen in read(shared, "R1")].count("feedback") == 2

    study = study_of("choice", tmp_path / "b", procedure=procedure, share=[])
    apart = api.Study(api.pack(study, tmp_path / "apart"))
    assert [screen["kind"] for screen in read(apart, "R1")].count("feedback") == 14
    api.merge(study, apart)
    assert api.response_table(study)["correct"].tolist() == [1] * 12
    assert change_sentences(study) == ["1 reader read at a station that did not hold the names of the conditions."]


def test_a_station_gives_no_link_that_it_has_no_place_for(tmp_path):
    station = api.pack(study_of("choice", tmp_path), tmp_path / "station", places=2)
    with pytest.raises(api.InputError, match="no place for 'c' after a, b"):
        api.issue_links(station, ["a", "b", "c"])
    assert not api.issue_links(station).readers
    api.issue_links(station, ["a", "b"])
    read_by_eye(station, "a", trials=1)
    with pytest.raises(api.InputError, match="no place for 'c' after b"):
        api.issue_links(station, "c")
    api.revoke_links(station, "b")
    assert list(api.issue_links(station, ["c", "c"]).readers) == ["a", "c"]
    read_by_eye(station, "d", trials=1)  # In the window, which needs no link.
    with pytest.raises(api.InputError, match="no place left for 'c'"):
        api.issue_links(station, "c")
    assert list(api.issue_links(station, "a").readers) == ["a", "d"]
    assert list(api.issue_links(station, "try", pilot=True).readers) == ["try"]


def test_a_reader_goes_from_station_to_station_while_the_study_grows(tmp_path):
    study = study_of("choice", tmp_path)
    first = api.pack(study, tmp_path / "first", places=1)
    read_by_eye(first, "R1", trials=5)
    with pytest.raises(api.InputError, match="no place for another reader"):
        read_by_eye(first, "R2")
    api.stimuli(generated(trials=8), study, workers=1)
    api.merge(study, first)
    second = api.pack(study, tmp_path / "second")
    read_by_eye(second, "R1")
    assert api.merge(study, first, second) == {"R1": "updated"}
    table = answers(study)
    assert table.groupby("condition")["case"].apply(sorted).tolist() == [list("12345678")] * 2
    assert table["chosen_side"].notna().all()
    assert [sitting["started"] for sitting in readers_of(study)["R1"].sittings()]


def test_a_station_can_only_be_read(tmp_path):
    study = study_of("choice", tmp_path)
    said = command("pack", study.path, "--out", tmp_path / "station").stdout
    assert "Its key stays in" in said
    station = tmp_path / "station"
    read_by_eye(station, "try", trials=1, pilot=True)
    read_by_eye(station, "R1", trials=2)
    assert api.status(station).query("reader == 'R1'")["done"].sum() == 2
    for attempt in (api.score, api.report, api.simulate, api.observe, api.fit, api.response_table):
        with pytest.raises(api.InputError, match="is a packed station"):
            attempt(station)
    with pytest.raises(api.InputError, match="is a packed station"):
        api.stimuli(generated(), station)
    with pytest.raises(api.InputError, match="has been packed"):
        api.stimuli(generated(seed=4), study, replace=True)
    with pytest.raises(api.InputError, match="empty"):
        api.pack(study, station)
    with pytest.raises(api.InputError, match="inside the study"):
        api.pack(study, study.path / "station")


@pytest.mark.parametrize(
    ("procedure", "places", "message"),
    [
        ({"adaptive": {"trials": 2}}, None, "adaptive"),
        ({"readers": ["R1"]}, 3, "Leave out --places"),
        ({}, -1, "whole"),
    ],
)
def test_what_cannot_be_packed_leaves_nothing(tmp_path, procedure, places, message):
    study = study_of("choice", tmp_path, procedure=procedure)
    before = contents(tmp_path)
    with pytest.raises(api.InputError, match=message):
        api.pack(study, tmp_path / "station", places=places)
    assert contents(tmp_path) == before


def test_a_station_goes_only_into_the_study_that_has_its_key(tmp_path):
    study = study_of("choice", tmp_path)
    copy = shutil.copytree(study, tmp_path / "copy")
    station = api.pack(study, tmp_path / "station")
    read_by_eye(station, "R1", trials=2)
    with pytest.raises(api.InputError, match="whose key is not in"):
        api.merge(copy, station)
    with closing(sqlite3.connect(station / "responses/reader-R1.sqlite")) as database, database:
        database.execute("UPDATE plan SET trial = 99 WHERE position = 5")
    with pytest.raises(api.InputError, match="trials that its station was never given"):
        api.merge(study, station)


def test_a_kill_leaves_no_station_without_its_key(tmp_path, monkeypatch):
    study = study_of("choice", tmp_path / "lab")
    read_by_eye(study, "R1", trials=2)
    before = answers(study)
    copies = killed_copies(tmp_path / "lab", lambda: api.pack(study, tmp_path / "lab/station", places=1), monkeypatch)
    assert len(copies) > 5
    for lab in copies:
        pd.testing.assert_frame_equal(answers(lab / "study"), before)
        if not (lab / "station").exists():
            api.pack(lab / "study", lab / "station", places=1)
        assert sorted(path.name for path in lab.iterdir()) == ["station", "study"]
        assert api.merge(lab / "study", lab / "station") == {"R1": "already here"}


@pytest.mark.parametrize("at_each", [1, 2])
def test_unlisted_readers_at_several_stations_are_counterbalanced(tmp_path, at_each):
    study = study_of("choice", tmp_path)
    stations = [api.pack(study, tmp_path / name, places=2) for name in "AB"]
    for station in stations:
        for number in range(at_each):
            read_by_eye(station, f"{station.name}{number}", trials=1)
    api.merge(study, *stations)
    assert api.response_table(study)["condition"].value_counts().tolist() == [at_each, at_each]
