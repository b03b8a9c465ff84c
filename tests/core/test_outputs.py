"""readerlab writes or deletes only what is its own."""

import numpy as np
import pandas as pd
import pytest
import tomli_w
from PIL import Image

from readerlab import api
from support import in_process, read, small

RATINGS = pd.DataFrame({"reader": "A", "case": range(8), "truth": [0, 1] * 4, "score": [1, 3, 2, 2, 1, 4, 3, 5]})
PHOTOMETER = "level,luminance\n0,0.6\n30,3.8\n60,15.1\n120,67.3\n255,350.6\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def study(tmp_path):
    return api.stimuli(small(task={"trials": 60}, observers={"cho": "cho"}), tmp_path / "study")


def test_a_report_never_replaces_its_input(tmp_path):
    (tmp_path / "pilot").mkdir()
    RATINGS.to_csv(tmp_path / "pilot/scores.csv", index=False)
    before = contents(tmp_path)
    with pytest.raises(api.InputError, match=r"scores\.csv is an input"):
        api.report(tmp_path / "pilot/scores.csv", tmp_path / "pilot.html")
    assert contents(tmp_path) == before


def test_a_report_replaces_only_its_own_files(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "contents.txt").write_text("thesis.tex")
    (folder / "thesis.tex").write_text("chapter 1")
    api.report(RATINGS, tmp_path / "out.html")
    assert (folder / "roc.svg").exists()

    api.report(pd.DataFrame({"reader": "A", "case": range(8), "correct": [1, 1, 0, 1] * 2}), tmp_path / "out.html")
    assert not (folder / "roc.svg").exists()
    assert (folder / "thesis.tex").read_text() == "chapter 1"
    assert (folder / "contents.txt").read_text() == "thesis.tex"

    (folder / "summary.svg").write_text("touched up by hand")
    with pytest.raises(api.InputError, match=r"summary\.svg would be replaced"):
        api.report(RATINGS, tmp_path / "out.html")
    assert (folder / "summary.svg").read_text() == "touched up by hand"


@pytest.mark.parametrize(
    "arguments",
    [
        "export study --format npz --out mine.png",
        "export ratings.csv --format csv --out mine.png",
        "export ratings.csv --format csv --out ratings.csv --overwrite",
        "export study --format npz --out study/protocol.toml --overwrite",
        "preview p.toml --out mine.png",
        "plan ratings.csv --effect 0.1 --plot mine.png",
        "display --photometer meter.csv --out mine.png",
        "score ratings.csv --curves mine.png",
        "report ratings.csv --out mine.html",
        "new known-signal --out mine.png",
    ],
)
def test_no_command_replaces_a_file_of_the_users(study, tmp_path, arguments):
    RATINGS.to_csv(tmp_path / "ratings.csv", index=False)
    (tmp_path / "p.toml").write_text(tomli_w.dumps(small()))
    (tmp_path / "meter.csv").write_text(PHOTOMETER)
    (tmp_path / "mine.png").write_text("a photograph")
    (tmp_path / "mine.html").write_text("a home page")
    before = contents(tmp_path)
    with pytest.raises(api.InputError):
        in_process(*arguments.split(), cwd=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf"])
def test_a_plot_replaces_an_earlier_one(tmp_path, name):
    first = api.preview(small(), tmp_path / name).path.read_bytes()
    assert api.preview(small(seed=4), tmp_path / name).path.read_bytes() != first


def test_an_export_is_replaced_when_asked_and_clears_a_killed_one(study, tmp_path):
    (tmp_path / "a.npz").write_text("old")
    (tmp_path / ".a.npz.123.partial").write_text("killed")
    with np.load(api.export(study, "npz", tmp_path / "a.npz", overwrite=True)) as arrays:
        assert len(arrays["default/present"]) == 60
    assert not list(tmp_path.glob(".*"))


def test_new_images_keep_fits_assets_and_the_users_files(study):
    trials = pd.DataFrame({"reader": "A", "case": range(1, 61), "correct": [1, 1, 0] * 20})
    api.report(study)
    kept = ["fits/cho.toml", "assets/lesion.npy", "responses/notes.txt", "report/mine.svg", "observers/notes.txt"]
    for name in kept:
        (study.path / name).parent.mkdir(exist_ok=True)
        (study.path / name).write_text(trials.to_csv())
    api.stimuli(small(seed=9), study.path)
    assert all((study.path / name).read_text() == trials.to_csv() for name in kept)
    assert not (study.path / "report.html").exists()
    assert [path.name for path in (study.path / "report").iterdir()] == ["mine.svg"]


def test_replace_keeps_responses_to_the_same_images(study):
    read(study, "try-out", trials=2, pilot=True)
    changed = api.stimuli(small(task={"trials": 60}, costs={"c01": 3}), study.path, replace=True)
    assert api.status(changed).done.tolist() == [2]


def test_a_sitting_that_is_the_only_copy_keeps_its_images(study):
    read(study, "R1", trials=2)
    (study.path / "responses/reader-R1.sqlite").unlink()
    with pytest.raises(api.InputError, match="holds people's responses"):
        api.stimuli(small(seed=9), study.path, replace=True)


@pytest.mark.parametrize("change", [{"files": "scans.npy"}, {"kind": "flat"}])
def test_a_path_that_every_condition_overrides_is_withheld(tmp_path, change):
    np.save(tmp_path / "scans.npy", np.random.default_rng(0).normal(size=(24, 24, 32)))
    protocol = small(background={"kind": "images", "files": "Lovelace/*.dcm"}, conditions={"a": {"background": change}})
    (tmp_path / "p.toml").write_text(tomli_w.dumps(protocol))
    study = api.stimuli(tmp_path / "p.toml", tmp_path / "study")
    read(study, "R1")
    api.report(study)
    assert not [path for path, content in contents(study.path).items() if b"Lovelace" in content]


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf"])
def test_a_plot_that_was_touched_up_is_the_users(tmp_path, name):
    path = api.preview(small(), tmp_path / name).path
    if name == "a.png":
        Image.open(path).verify()
    edited = path.read_bytes().replace(b"atplotlib", b"atplotliB", 1)
    path.write_bytes(edited)
    with pytest.raises(api.InputError, match="not as readerlab wrote it"):
        api.preview(small(), path)
    assert path.read_bytes() == edited


def test_a_page_that_was_edited_is_neither_replaced_nor_removed(study):
    page = api.report(study)
    assert "is removed" in api.stimuli(study.protocol.table | {"costs": {"c01": 2}}, study.path).notes[-1]
    edited = api.report(study.path).read_text().replace("<h1>", "<p>My remarks</p><h1>")
    page.write_text(edited)
    with pytest.raises(api.InputError, match="not as readerlab wrote it"):
        api.report(study.path)
    assert "it was edited" in api.stimuli(study.protocol.table, study.path).notes[-1]
    assert page.read_text() == edited


def test_nothing_else_is_put_where_a_study_keeps_its_own(study, tmp_path):
    before = contents(tmp_path)
    for attempt in (
        lambda: api.report(study, tmp_path / "study.html"),
        lambda: api.report(RATINGS, study.path / "report.html"),
        lambda: api.stimuli(small(), study.path / "responses/inner"),
    ):
        with pytest.raises(api.InputError, match="study"):
            attempt()
    assert contents(tmp_path) == before
