"""`export --format files` says which of the user's files each case was made from."""

import numpy as np
import pandas as pd
import pytest
from managed import contents, generated, imported, read_by_eye

from image_files import write_manifest
from readerlab import api
from support import command


def files_of(study, protocol, out):
    return pd.read_csv(api.export(study, "files", out, protocol=protocol, overwrite=True), dtype={"case": str})


def test_each_image_of_a_grown_study_is_that_of_its_file(tmp_path):
    settings = {"task": {"kind": "rating"}, "procedure": {"practice": {"trials": 2}}}
    study = api.stimuli(imported(tmp_path / "files", 6, **settings), tmp_path / "study", workers=1)
    read_by_eye(study, "R1", trials=1)
    protocol = imported(tmp_path / "files", 9, **settings)
    study = api.stimuli(protocol, study, workers=1)
    api.exclude(study, case="a6", condition="fulldose", reason="motion")
    before = contents(study.path)

    table = files_of(study, protocol, tmp_path / "key.csv")
    main = table[table["part"] == "main"]
    assert (len(main), table["file"].nunique()) == (2 * 14, 2 * 18)
    for row in main.itertuples():
        stored = study.images(row.condition)[int(row.case[1:]) - 1, "pa".index(row.case[0])]
        np.testing.assert_allclose(stored, np.load(row.file), rtol=1e-6)
    assert main.loc[main["excluded"] == "yes", ["condition", "case"]].to_numpy().tolist() == [["fulldose", "a6"]]
    assert contents(study.path) == before


def test_frames_and_patients_are_named_and_a_missing_one_is_blank(tmp_path):
    stack = np.random.default_rng(0).normal(size=(8, 12, 12)).astype(np.float32)
    np.save(tmp_path / "stack.npy", stack)
    rows = [("stack.npy", frame, frame % 2, f"MRN{frame}") for frame in range(8)]
    columns = ["file", "frame", "truth", "patient"]
    write_manifest(tmp_path / "cases.csv", rows, columns)
    protocol = tmp_path / "scans.toml"
    protocol.write_text('images.manifest = "cases.csv"')
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    write_manifest(tmp_path / "cases.csv", rows[1:], columns)

    command("export", study.path, "--format", "files", "--protocol", protocol, "--out", tmp_path / "key.csv")
    table = pd.read_csv(tmp_path / "key.csv")
    assert table["file"].isna().sum() == 1
    for row in table.dropna().itertuples():
        np.testing.assert_array_equal(study.images()[row.case - 1, row.image - 1], stack[int(row.frame)])
        assert row.patient == f"MRN{row.frame:.0f}"
    assert len(table.dropna()) == 7


def test_mistakes_are_named(tmp_path):
    protocol = imported(tmp_path / "files")
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    made = api.stimuli(generated(), tmp_path / "made", workers=1)
    for source, given, out, message in [
        (study, None, tmp_path, "needs a study and the --protocol"),
        (study, study.path / "protocol.toml", tmp_path, "doesn't name its files"),
        (study, generated(), tmp_path, "has no files for"),
        (study, protocol, study.path, "outside the study"),
        (made, generated(), tmp_path, "came from no files"),
    ]:
        with pytest.raises(api.InputError, match=message):
            files_of(source, given, out / "key.csv")
        assert not (out / "key.csv").exists()
    with pytest.raises(api.InputError, match="is for --format files"):
        api.export(study, "npz", tmp_path / "images.npz", protocol=protocol)
