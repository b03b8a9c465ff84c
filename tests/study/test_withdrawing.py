"""A person who withdraws is gone from every file, and can't come back."""

import shutil

import pandas as pd
import pytest
from managed import KINDS, answers, contents, generated, killed_copies, read_by_eye, study_of

from readerlab import api
from readerlab.study.changes import change_sentences
from readerlab.study.responses import readers_of, sole_use
from support import command

PROCEDURE = {"readers": ["Noether", "Curie"]}


def files_naming(folder, reader):
    name = reader.lower()
    return [path for path, content in contents(folder).items() if name.encode() in content.lower()] + [
        path.name for path in folder.rglob("*") if name in path.name.lower()
    ]


def read_by_two(kind, folder, trials=3, **changes):
    study = study_of(kind, folder, **changes)
    for reader in ("Noether", "Curie"):
        read_by_eye(study, reader, trials)
    return study


@pytest.mark.parametrize("kind", KINDS)
def test_a_person_is_gone_from_every_file_and_no_merge_brings_them_back(kind, tmp_path):
    study = read_by_two(kind, tmp_path, procedure=PROCEDURE)
    read_by_eye(study, "Noether", trials=1, pilot=True)
    (study.path / "links").mkdir()
    (study.path / "links/reader-Noether.pilot.json").write_text("{}")
    copy = shutil.copytree(study, tmp_path / "copy")
    station = api.pack(study, tmp_path / "station")
    read_by_eye(station, "Noether", trials=4)
    api.merge(study, station)
    api.exclude(study, case=1, reason="noether saw motion")
    api.exclude(study, reader="Noether", reason="too fast")
    others = answers(study)

    api.withdraw(study, "Noether")
    assert files_naming(study.path, "Noether") == []
    for source in (copy, station, copy / "responses/reader-Noether.sqlite"):
        assert api.merge(study, source)["Noether"] == "withdrawn, so left out"
    assert files_naming(study.path, "Noether") == []
    assert files_naming(api.pack(study, tmp_path / "later"), "Noether") == []
    for folder in (study, tmp_path / "later"):
        with pytest.raises(api.InputError, match="Noether"):
            read_by_eye(folder, "Noether")
    pd.testing.assert_frame_equal(answers(study), others)
    assert not {"Noether", "withdrawn-1"} & set(api.status(study)["reader"])
    assert "1 participant withdrew, and their data were erased." in change_sentences(api.Study(study))


def test_reports_and_fits_go_and_the_users_own_files_are_named(tmp_path):
    study = study_of("choice", tmp_path, trials=60, conditions={"only": {}}, observers={"npw": "npw"})
    read_by_eye(study, "Noether")
    assert api.fit(study).files
    api.report(study, workers=1)
    api.export(study, "csv", study.path / "mine.csv")
    (study.path / "backup").mkdir()
    shutil.copy(study.path / "responses/reader-Noether.sqlite", study.path / "backup")
    assert "report.html" in files_naming(study.path, "Noether")
    said = command("withdraw", study.path, "--reader", "Noether").stdout
    assert "still name Noether: backup/reader-Noether.sqlite" in said
    assert "mine.csv" in said
    assert not list((study.path / "fits").iterdir())
    left = {name.split("/")[-1] for name in files_naming(study.path, "Noether")}
    assert left == {
        "mine.csv",
        "reader-Noether.sqlite",
    }


def test_the_original_protocol_does_not_bring_the_id_back_and_places_stand(tmp_path):
    study = read_by_two("choice", tmp_path, procedure=PROCEDURE)
    api.withdraw(study, "Noether")
    grown = api.stimuli(generated(trials=8, procedure={"readers": ["Noether", "Curie", "Meitner"]}), study, workers=1)
    assert files_naming(study.path, "Noether") == []
    assert grown.protocol.common.procedure.readers == ("withdrawn-1", "Curie", "Meitner")
    assert "1 reader was added after reading had begun." in change_sentences(grown)


def test_a_withdrawal_at_a_station_keeps_the_person_out_of_the_study(tmp_path):
    study = study_of("choice", tmp_path)
    stations = [api.pack(study, tmp_path / name, places=2) for name in ("a", "b", "c")]
    for station in stations:
        read_by_eye(station, "Noether", trials=1)
    for station in stations[:2]:
        api.withdraw(station, "Noether")
        assert files_naming(station, "Noether") == []
    assert api.merge(study, *stations[:2]) == {}
    assert api.merge(study, stations[2]) == {"Noether": "withdrawn, so left out"}
    assert change_sentences(study) == ["1 participant withdrew, and their data were erased."]
    assert [entry["reader"] for entry in study.log() if entry["action"] == "withdrawn"] == ["withdrawn-1"]


def test_a_merge_erases_nothing_itself_and_heeds_no_other_study(tmp_path):
    study = read_by_two("choice", tmp_path)
    another = read_by_two("choice", tmp_path / "another", seed=4)
    api.withdraw(another, "Noether")
    with pytest.raises(api.InputError, match="another study"):
        api.merge(study, another)
    assert set(answers(study)["reader"]) == {"Noether", "Curie"}

    copy = shutil.copytree(study, tmp_path / "copy")
    api.withdraw(copy, "Noether")
    with pytest.raises(api.InputError, match="Noether: they have withdrawn"):
        api.merge(study, copy)
    assert set(answers(study)["reader"]) == {"Curie"}
    assert "Noether" in readers_of(study)
    assert any("Noether has withdrawn" in note for note in api.status(study).attrs["notes"])
    api.withdraw(study, "Noether")
    assert files_naming(study.path, "Noether") == []


def test_only_that_person_is_erased_even_if_their_file_is_damaged(tmp_path):
    study = study_of("choice", tmp_path)
    for reader in ("R1", "R10", "R1.5", "Dr Ø [*]"):
        read_by_eye(study, reader, trials=1)
    (study.path / "responses/reader-R1.sqlite").write_bytes(b"torn")
    api.withdraw(study, "R1")
    api.withdraw(study, "Dr Ø [*]")
    assert list(readers_of(study)) == ["R1.5", "R10"]
    assert len(list((study.path / "sittings").iterdir())) == 2


def test_a_mistake_erases_nothing(tmp_path):
    study = read_by_two("choice", tmp_path)
    before = contents(study.path)
    for reader, message in (("Nother", "Noether"), ("simulated-1", "no person"), ("", "reader")):
        with pytest.raises(api.InputError, match=message):
            api.withdraw(study, reader)
    with sole_use(study, "Curie"), pytest.raises(api.InputError, match="already reading"):
        api.withdraw(study, "Curie")
    assert contents(study.path) == before


def test_the_same_command_finishes_what_a_kill_leaves(tmp_path, monkeypatch):
    study = read_by_two("choice", tmp_path, procedure=PROCEDURE)
    api.exclude(study, reader="Noether", reason="too fast")
    others = answers(study)
    copies = killed_copies(study.path, lambda: api.withdraw(study, "Noether"), monkeypatch)
    assert len(copies) > 8
    for copy in copies:
        pd.testing.assert_frame_equal(answers(copy), others)
        api.withdraw(copy, "Noether")
        assert files_naming(copy, "Noether") == []
        assert [entry["action"] for entry in api.Study(copy).log()] == ["made", "withdrawn"]
