"""Studies that earlier releases stored open whole."""

import io
import itertools
import json
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.core import disk
from readerlab.experiment.concerns import reading_concerns, viewing_sentences
from readerlab.study.migration import readers as migration_of_readers
from readerlab.study.responses import reader_lock, readers_of
from support import ROOT, read, small

STORED = ROOT / "tests/study/format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def copy_of(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / name)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def assert_whole(study, name):
    expected = EXPECTED[name]
    assert study.record.id == expected["id"]
    for condition in study.conditions:
        assert float(study.images(condition).sum(dtype=float)) == pytest.approx(expected["image_sums"][condition])
        assert [study.window(condition).low, study.window(condition).high] == expected["windows"][condition]
    before = pd.read_csv(STORED / f"{name}.responses.csv")
    after = pd.read_csv(io.StringIO(api.response_table(study).to_csv(index=False)))
    pd.testing.assert_frame_equal(after[before.columns], before, check_dtype=False)


@pytest.mark.parametrize("name", ["search", "rated"])
def test_images_responses_and_scores_are_the_same(tmp_path, name):
    study = api.Study(copy_of(name, tmp_path))
    assert_whole(study, name)
    scores = api.score(study.path)
    for measure, condition, reader, estimate in EXPECTED[name]["scores"]:
        assert scores.get(measure, condition, reader).estimate == pytest.approx(estimate, abs=1e-6)
    assert [entry["action"] for entry in api.Study(study.path).log()] == ["upgraded"]


def test_readers_resume_and_new_ones_get_the_orders_that_they_would_have_had(tmp_path):
    study = api.Study(copy_of("search", tmp_path))
    plan = readers_of(study)["R2"].plan()
    read(study, "R2")
    read(study, "R3", trials=1)
    readers = readers_of(study)
    assert [(r.condition, r.trial, r.shown) for r in readers["R2"].responses("main")] == [
        (trial.condition, trial.trial, trial.shown) for trial in plan
    ]
    assert len(readers["R2"].responses("practice")) == 2
    assert [[t.condition, t.trial, *t.shown] for t in readers["R3"].plan()] == EXPECTED["search"]["order_of_R3"]
    assert readers_of(study, pilot=True)["try"].totals() == (2, 40)


def test_the_plain_study(tmp_path):
    study = api.Study(copy_of("plain", tmp_path))
    assert float(study.images("b").sum()) == pytest.approx(360.95700, rel=1e-6)
    table = api.response_table(study)
    assert table.groupby("reader").correct.agg(["size", "sum"]).to_numpy().tolist() == [[5, 5], [8, 6]]
    assert table.present_x[0] == 4.5


@pytest.mark.parametrize("name", ["search", "rated"])
def test_new_costs_are_adopted(tmp_path, name):
    folder = copy_of(name, tmp_path)
    if name == "rated":
        api.Study(folder)
    text = (folder / "protocol.toml").read_text()
    edited = text.replace("radius = 2", "radius = 2\nc01 = 3") if name == "search" else f"{text}\n[costs]\nc01 = 3"
    (folder / "protocol.toml").write_text(edited)
    with pytest.raises(api.InputError, match="has changed"):
        api.Study(folder)
    study = api.stimuli(folder / "protocol.toml", folder)
    assert study.protocol.costs.false_negative({}, {}) == 3
    assert_whole(study, name)


def test_a_fit_still_predicts(tmp_path):
    folder = copy_of("search", tmp_path)
    observers = {"people": {"kind": "fitted", "file": folder / "fits/npw.toml"}}
    predicted = api.observe(folder, protocol={"observers": observers}).get("predicted_pc", "full", "people")
    assert 0.55 < predicted.estimate < 0.85
    assert (folder / "fits/npw.toml").read_bytes() == (STORED / "search/fits/npw.toml").read_bytes()


def test_a_file_name_that_was_left_in_the_protocol_is_withheld(tmp_path):
    folder = copy_of("rated", tmp_path)
    (folder / "report.html").write_text("Written by readerlab on 2026-01-01. present = Lovelace")
    assert b"Lovelace" in (folder / "protocol.toml").read_bytes()
    api.Study(folder)
    assert not [path for path, content in contents(folder).items() if b"Lovelace" in content]


def test_an_earlier_report_is_replaced_but_not_the_users_files_beside_it(tmp_path):
    folder = copy_of("plain", tmp_path)
    (folder / "report").mkdir()
    earlier = {"contents.txt": "scores.csv\nsweep-1.svg", "scores.csv": "old", "sweep-1.svg": "old", "mine.svg": "mine"}
    for name, text in earlier.items():
        (folder / "report" / name).write_text(text)
    api.report(folder)
    assert (folder / "report/scores.csv").read_text() != "old"
    assert not (folder / "report/sweep-1.svg").exists()
    assert (folder / "report/mine.svg").read_text() == "mine"


class Killed(BaseException):
    pass


def test_a_kill_at_any_step_is_made_good_by_the_next_opening(tmp_path, monkeypatch):
    for last_step in itertools.count():
        folder = copy_of("rated", tmp_path / str(last_step))
        steps = itertools.count()

        def then_perhaps_die(function, steps=steps, last_step=last_step):
            def wrapped(*arguments):
                function(*arguments)
                if next(steps) == last_step:
                    raise Killed

            return wrapped

        with monkeypatch.context() as patched:
            patched.setattr(disk, "flush", then_perhaps_die(disk.flush))
            patched.setattr(
                migration_of_readers, "insert_responses", then_perhaps_die(migration_of_readers.insert_responses)
            )
            try:
                api.Study(folder)
                break
            except Killed:
                pass
        assert_whole(api.Study(folder), "rated")
        assert b"Lovelace" not in (folder / "protocol.toml").read_bytes()
    assert last_step >= 5


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_read_only_study_is_scored_and_left_alone(tmp_path, monkeypatch, upgraded):
    folder = copy_of("search", tmp_path)
    if upgraded:
        api.Study(folder)
    before = contents(folder)
    # File permissions don't bind root, which these tests may run as.
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != folder and access(path, mode))
    study = api.Study(folder)
    assert_whole(study, "search")
    assert api.observe(study).get("pc", "full", "npw").estimate > 0.5
    for attempt in (lambda: api.simulate(study), lambda: api.merge(study, STORED / "station")):
        with pytest.raises(api.InputError, match="can't be written to"):
            attempt()
    with pytest.raises(api.InputError):
        read(study, "R2")
    assert contents(folder) == before


def test_a_study_that_an_earlier_release_is_reading_is_not_changed_under_it(tmp_path):
    folder = copy_of("search", tmp_path)
    before = contents(folder)
    with reader_lock(folder / "responses/reader-R2.sqlite"):
        assert_whole(api.Study(folder), "search")
        with pytest.raises(api.InputError, match="Someone is reading"):
            api.merge(folder, STORED / "station")
    assert contents(folder) == before


def test_a_station_on_format_1_is_merged_and_left_as_it_is(tmp_path):
    study, station = api.Study(copy_of("search", tmp_path)), copy_of("station", tmp_path)
    before = contents(station)
    assert api.merge(study, station) == {"R2": "updated", "R3": "added"}
    assert api.merge(study, station) == {"R2": "already here", "R3": "already here"}
    assert api.status(study).groupby("reader").done.sum()[["R1", "R2", "R3"]].tolist() == [40, 12, 3]
    assert (study.path / "sittings/reader-R2.2.csv").exists()
    assert contents(station) == before


@pytest.mark.parametrize("loss", ["deleted", "foreign"])
def test_lost_images_are_made_again_and_proven(tmp_path, loss):
    folder = copy_of("search", tmp_path)
    images = api.Study(copy_of("search", tmp_path / "intact")).images("half", part="practice")
    (folder / "images.h5").unlink()
    if loss == "foreign":
        shutil.copy(STORED / "plain/images.h5", folder)
    with pytest.raises(api.InputError, match="missing, damaged or another study's"):
        api.Study(folder)
    study = api.stimuli(folder / "protocol.toml", folder)
    assert_whole(study, "search")
    np.testing.assert_array_equal(study.images("half", part="practice"), images)


def test_an_imported_study_is_doubted_and_the_conversion_is_announced(tmp_path, caplog):
    study = api.Study(copy_of("rated", tmp_path))
    assert "now in study format 2" in caplog.text
    assert any("imported by readerlab 0.1.0" in note for note in api.score(study).notes)


def test_simulated_readers_of_unknown_settings_are_not_joined_by_others(tmp_path):
    with pytest.raises(api.InputError, match="--replace"):
        api.simulate(copy_of("search", tmp_path), 1)


def test_feedback_that_changed_with_the_release_is_described(tmp_path):
    protocol = small(background={"kind": "lumpy"}, conditions={"a": {}, "b": {}}, procedure={"feedback": "correct"})
    study = api.stimuli(protocol, tmp_path / "study")
    read(study, "R1")
    # Format 1 gave feedback on every trial, and its responses have no details.
    with closing(sqlite3.connect(readers_of(study)["R1"].path)) as database, database:
        database.execute("UPDATE responses SET details = NULL WHERE condition = 'a'")
    assert "among them some cases that they saw again" in viewing_sentences(study)[1]
    assert "R1 had feedback in a but not in b" in reading_concerns(study)[-1]
