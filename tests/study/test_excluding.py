"""No result depends on a reader or a case that is excluded, and the report says what was left out."""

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
    imported,
    killed_copies,
    read_by_eye,
    study_of,
)

from readerlab import api
from readerlab.api.study_dataset import study_dataset
from readerlab.study.changes import change_sentences
from readerlab.study.observer_cache import stored_result
from readerlab.study.responses import readers_of
from support import command, small


def spoil(study, reader, case):
    """Change every answer of one reader, and everyone's answers to one case."""
    for name, file in readers_of(api.Study(study)).items():
        chosen = f"SELECT number FROM responses WHERE {name == reader} OR trial = {case - 1}"
        with closing(sqlite3.connect(file.path)) as database, database:
            database.execute(f"UPDATE responses SET choice = 1 - choice, seconds = 9 WHERE number IN ({chosen})")
            database.execute(f"UPDATE marks SET value = 1 WHERE response IN ({chosen})")
            database.execute(f"UPDATE answers SET value = 1 WHERE response IN ({chosen})")


def exported(study, folder):
    folder.mkdir()
    api.export(study, "csv", folder / "all.csv")
    return contents(folder)


@pytest.mark.parametrize("kind", KINDS)
def test_scores_curves_and_exports_do_not_depend_on_what_is_excluded(kind, tmp_path):
    study = study_of(kind, tmp_path)
    for reader in ("R1", "R2"):
        read_by_eye(study, reader)
    whole, table = api.score(study), answers(study)
    spoilt = shutil.copytree(study, tmp_path / "spoilt")
    spoil(spoilt, "R2", case=3)
    assert not api.score(spoilt).results.equals(whole.results)
    for folder in (study, spoilt):
        api.exclude(folder, reader="R2", reason="asleep")
        api.exclude(folder, case=3, reason="motion")

    expected = table[(table["reader"] != "R2") & ~table["case"].isin(["3", "p3", "a3"])]
    pd.testing.assert_frame_equal(answers(study), expected.reset_index(drop=True))
    scores = api.score(study)
    assert "Excluded: reader R2 (asleep); case 3 (motion)." in scores.notes
    assert_same_scores(scores, api.score(spoilt))
    assert exported(study, tmp_path / "a") == exported(spoilt, tmp_path / "b")
    if kind != "imported":  # Bare choices have no curve.
        pd.testing.assert_frame_equal(api.curves(study), api.curves(spoilt))
    with np.load(api.export(study, "npz", tmp_path / "images.npz")) as archive:
        for name in study.conditions:
            np.testing.assert_array_equal(archive[f"{name}/present"], np.delete(study.images(name)[:, 0], 2, axis=0))

    api.exclude(study, reader="R2", undo=True)
    api.exclude(study, case=3, undo=True)
    assert_same_scores(api.score(study), whole)
    assert change_sentences(study) == ["2 earlier exclusions were reversed."]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """Before anything is excluded."""
    protocol = small(task={"trials": 40}, conditions={"a": {}, "b": {"noise.sigma": 14}}, observers={"npw": "npw"})
    study = api.stimuli(protocol, tmp_path_factory.mktemp("simulated") / "study", workers=1)
    api.simulate(study, 4)
    api.observe(study, workers=1)
    return study


@pytest.fixture
def study(simulated, tmp_path):
    return api.Study(shutil.copytree(simulated, tmp_path / "study"))


def test_fits_plans_and_reports_do_not_depend_on_what_is_excluded(study, tmp_path):
    table = answers(study)
    spoilt = shutil.copytree(study, tmp_path / "spoilt")
    spoil(spoilt, "simulated-2", case=3)
    for folder in (study, spoilt):
        api.exclude(folder, reader="simulated-2", reason="<b>asleep</b>")
        api.exclude(folder, case=3, reason="motion")
    assert_same_scores(api.fit(study, save=False), api.fit(spoilt, save=False))
    pd.testing.assert_frame_equal(api.plan(study, effect=0.1).table, api.plan(spoilt, effect=0.1).table)

    page = api.report(study, workers=1).read_text(encoding="utf-8")
    assert "&lt;b&gt;asleep" in page
    assert "<b>asleep" not in page
    assert "1 case was excluded from the analysis: case 3 (motion)." in page
    tables = [path for path in (study.path / "report").glob("*.csv") if "simulated-2" in path.read_text("utf-8")]
    assert {path.name for path in tables} == {"exclusions.csv", "log.csv"}
    both_ways = pd.read_csv(study.path / "report/exclusions-both-ways-long.csv")
    kept = table[(table["reader"] != "simulated-2") & (table["case"] != "3")]
    for way, rows in (("with the exclusions", kept), ("with nothing excluded", table)):
        by_hand = rows.groupby("condition")["correct"].mean()
        shown = both_ways[both_ways["analysis"] == way]["estimate"]
        assert shown.tolist() == pytest.approx([*by_hand, by_hand["a"] - by_hand["b"]])

    api.exclude(study, case=3, undo=True)
    assert not (study.path / "report.html").exists()


def test_observers_leave_a_case_out_of_one_condition_or_all(study):
    right = {name: stored_result(study, name, "npw").observations[0].correct for name in "ab"}
    wrong = np.flatnonzero(right["b"] == 0)[0]
    api.exclude(study, case=wrong + 1, condition="b", reason="motion")
    api.exclude(study, case=["040"], reason="motion")
    scores = api.observe(study, workers=1)
    assert scores.get("pc", "a", "npw").estimate == pytest.approx(right["a"][:-1].mean())
    assert scores.get("pc", "b", "npw").estimate == pytest.approx(np.delete(right["b"], [wrong, 39]).mean())


def test_an_observer_learns_nothing_from_an_excluded_image(tmp_path):
    results = []
    for name in ("clean", "spoilt"):
        protocol = imported(tmp_path / name, count=12, images={"pairing": "order"}, observers={"npw": "npw"})
        if name == "spoilt":
            np.save(tmp_path / name / "fulldose/present/present-02.npy", 100 + 90 * np.eye(12, 16))
        study = api.stimuli(protocol, tmp_path / f"{name}-study", workers=1)
        api.observe(study, workers=1)
        api.exclude(study, case=3, reason="artefact")
        results.append(api.score(study))
    assert_same_scores(*results)


def test_one_image_of_a_case_is_left_out_and_nobody_is_shown_it(tmp_path):
    study = study_of("rating", tmp_path, conditions={"only": {}})
    read_by_eye(study, "R1", trials=1)
    unread = next(case for case in ("a2", "a3") if case not in set(answers(study)["case"]))
    api.exclude(study, case=unread.upper(), reason="artefact")
    assert len(read_by_eye(study, "R1")) == 10
    assert unread.replace("a", "p") in set(answers(study)["case"])
    assert api.status(study)[["done", "planned", "state"]].to_numpy().tolist() == [[11, 11, "finished"]]
    assert not np.isnan(api.score(study).get("auc", reader="R1").estimate)
    assert study_dataset(study.with_nothing_excluded()).unfinished == []
    api.exclude(study, case=unread, undo=True)
    assert study_dataset(study).unfinished == ["R1"]
    assert len(read_by_eye(study, "R1")) == 1


def test_an_excluded_reader_cannot_go_on_and_a_new_one_takes_their_place(tmp_path):
    study = study_of("choice", tmp_path)
    for reader in ("R1", "R2"):
        read_by_eye(study, reader, trials=1)
    assert "reader R1: too fast" in command("exclude", study.path, "--reader", "R1", "--reason", "too  fast").stdout
    with pytest.raises(api.InputError, match="is excluded"):
        read_by_eye(study, "R1")
    read_by_eye(study, "R3", trials=1)
    assert readers_of(study)["R3"].number == 0
    assert api.stimuli(generated(trials=7), study, workers=1).exclusions[0].reason == "too fast"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"case": 3}, "needs a --reason"),
        ({"case": 3, "reason": "x" * 1001}, "past the limit"),
        ({"reason": "r"}, "either a --reader or a --case"),
        ({"case": 3, "reader": "simulated-1", "reason": "r"}, "either a --reader or a --case"),
        ({"case": [3, 41], "reason": "r"}, "from 1 to 40"),
        ({"case": 0, "reason": "r"}, "from 1 to 40"),
        ({"case": "p3", "reason": "r"}, "from 1 to 40"),
        ({"case": 3, "condition": "c", "reason": "r"}, "unknown condition"),
        ({"case": range(1, 41), "reason": "r"}, "no case to score"),
        ({"reader": "simulated-9", "reason": "r"}, "unknown reader"),
        ({"reader": "simulated-1", "condition": "a", "reason": "r"}, "goes with --case"),
        ({"case": 3, "undo": True}, "nothing to undo"),
    ],
)
def test_a_mistake_changes_nothing(simulated, arguments, message):
    before = contents(simulated.path)
    with pytest.raises(api.InputError, match=message):
        api.exclude(simulated, **arguments)
    assert contents(simulated.path) == before


def test_a_kill_leaves_no_exclusion_that_the_log_lacks(study, monkeypatch):
    copies = killed_copies(study.path, lambda: api.exclude(study, case=[3, 4], reason="motion"), monkeypatch)
    assert len(copies) > 2
    for copy in map(api.Study, copies):
        logged = [entry["case"] for entry in copy.log() if entry["action"] == "excluded"]
        assert [exclusion.case for exclusion in copy.exclusions] in ([], logged)
        api.exclude(copy, case=[3, 4], reason="motion")
        assert change_sentences(copy) == change_sentences(study)


def test_a_case_and_its_image_are_counted_once_and_undone_by_their_own_names(tmp_path):
    study = study_of("rating", tmp_path)
    api.exclude(study, case=["p4", "4", "5"], reason="motion")
    assert any(sentence.startswith("4 images were excluded") for sentence in change_sentences(study))
    with pytest.raises(api.InputError, match="Name case a5 as it was excluded, which was as case 5"):
        api.exclude(study, case="a5", undo=True)


def test_new_simulated_readers_do_not_inherit_an_exclusion(tmp_path):
    study = study_of("choice", tmp_path)
    read_by_eye(study, "R1", trials=1)
    api.simulate(study, readers=2)
    api.exclude(study, reader=["simulated-1", "R1"], reason="odd")
    api.simulate(study, readers=2, replace=True)
    assert [exclusion.subject for exclusion in study.exclusions] == ["reader R1"]
    assert set(answers(study)["reader"]) == {"simulated-1", "simulated-2"}
