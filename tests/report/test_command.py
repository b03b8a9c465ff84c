"""What `report` takes, what it survives, and what it leaves on disk."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from readerlab import api
from readerlab.api.commands import report as report_command
from readerlab.core import outputs
from readerlab.report import section
from readerlab.report.parts import Paragraph
from support import command, expected, read, shared, small

pytestmark = pytest.mark.usefixtures("figures")

CHOICES = pd.DataFrame({"reader": "A", "case": range(1, 13), "correct": [1, 1, 0] * 4})
RATINGS = pd.DataFrame({"reader": "A", "case": range(8), "truth": [0, 1] * 4, "score": [1, 3, 2, 5, 4, 2, 1, 6]})


@pytest.fixture
def study(tmp_path):
    return api.stimuli(small(observers={"npw": "npw"}), tmp_path / "study")


@pytest.fixture
def own_sections(monkeypatch):
    """Sections that a test defines are forgotten after it."""
    monkeypatch.setattr(section, "SECTIONS", section.all_sections())


@pytest.mark.usefixtures("own_sections")
def test_a_section_is_one_definition(tmp_path):
    @section.section("Head count", position=25)
    def head_count(contents):
        yield Paragraph(f"{len(contents.readers)} came.")

    page = api.report(CHOICES, tmp_path / "out.html").read_text()
    assert (
        page.index("Scores</h2>") < page.index("Head count</h2>") < page.index("1 came.") < page.index("Methods</h2>")
    )


@pytest.mark.usefixtures("own_sections")
def test_a_section_that_fails_is_named_and_stops_nothing(tmp_path):
    @section.section("Fragile", position=25)
    def fragile(contents):
        yield Paragraph(str(1 / len(contents.models)))

    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        page = api.report(CHOICES, tmp_path / "out.html").read_text()
    assert "Fragile&#39; could not be drawn" in page
    assert "Methods</h2>" in page


def test_an_observer_that_cannot_run_is_named_and_stops_nothing(study, text_of):
    broken = {"kind": "sklearn", "classifier": "LogisticRegression", "parameters": {"C": -1}, "training": 5}
    text = text_of(study, "", "Scores", "Methods", protocol=small(observers={"npw": "npw", "broken": broken}))
    assert "For npw, the ROC area was" in text
    assert "The observer 'broken' could not be run" in text
    assert "LogisticRegression" in text


def test_a_fit_that_fails_is_named_and_stops_nothing(study, text_of, monkeypatch):
    monkeypatch.setattr(report_command, "fit_study", lambda *_, **__: np.linalg.inv(np.zeros((2, 2))))
    assert "No observer was fitted to the readers. Singular matrix" in text_of(study, "Scores", trials=CHOICES)


def test_nothing_to_show_is_an_error(tmp_path):
    unread = api.stimuli(small(), tmp_path / "unread")
    for source in (unread, RATINGS[RATINGS.truth == 1]):
        with pytest.raises(api.InputError):
            api.report(source, tmp_path / "out.html")
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("failing_write", range(4))
def test_a_report_that_stops_leaves_no_file_of_another_page(tmp_path, monkeypatch, failing_write):
    page = api.report(RATINGS, tmp_path / "out.html")
    writes = iter(range(failing_write))
    write_whole = outputs.write_whole

    def write_until_full(path, content):
        if next(writes, None) is None:
            raise OSError("No space left on device")
        write_whole(path, content)

    monkeypatch.setattr(outputs, "write_whole", write_until_full)
    with pytest.raises(OSError, match="No space"):
        api.report(CHOICES, page)
    assert "proportion correct was" in page.read_text()
    assert not (tmp_path / "out/roc.svg").exists()
    for scores in (tmp_path / "out").glob("scores.csv"):
        assert "pc" in set(pd.read_csv(scores).measure)


@pytest.mark.parametrize("out", ["out.pdf", "mine.html", "taken.html", "given.html", "study/responses/out.html"])
def test_a_bad_place_is_refused_before_the_slow_work(tmp_path, study, monkeypatch, out):
    (tmp_path / "mine.html").write_text("my own page")
    (tmp_path / "taken").write_text("a file where the folder would go")
    (tmp_path / "given").mkdir()
    CHOICES.to_csv(tmp_path / "given/scores.csv")
    monkeypatch.setattr(report_command, "run_observers", lambda *_: pytest.fail("the observers were run"))
    with pytest.raises(api.InputError):
        api.report(study, tmp_path / out, trials=tmp_path / "given/scores.csv")


def test_an_earlier_reports_file_is_safe_as_trials(tmp_path, study):
    outputs.OwnedFiles(tmp_path / "out").replace({"readers.csv": CHOICES.to_csv().encode()})
    with pytest.raises(api.InputError, match="is an input"):
        api.report(study, tmp_path / "out.html", trials=tmp_path / "out/readers.csv")


def test_a_table_of_trials_is_scored_like_the_studys_own_readers(tmp_path):
    protocol = small(conditions={"a": {}, "b": {"noise": {"sigma": 15}}}, share=[], observers={"npw": "npw"})
    study = api.stimuli(protocol | {"task": {"trials": 30}}, tmp_path / "study")
    api.simulate(study, 3)
    api.report(study, tmp_path / "own.html", workers=1)
    table = api.response_table(study)[["reader", "condition", "case", "correct"]].rename(columns={"correct": "ok"})
    page = api.report(study, tmp_path / "table.html", trials=table, columns={"correct": "ok"}, workers=1).read_text()

    keys = ["measure", "condition", "reader"]
    own, given = [pd.read_csv(tmp_path / name / "scores-long.csv").sort_values(keys) for name in ("own", "table")]
    np.testing.assert_allclose(given[["estimate", "low", "high"]], own[["estimate", "low", "high"]])
    assert "Fitted observers</h2>" in page
    assert "The responses came from a table" in page


def test_trials_need_a_study(tmp_path):
    CHOICES.to_csv(tmp_path / "t.csv")
    done = command("report", "t.csv", "--trials", "t.csv", cwd=tmp_path, check=False)
    assert done.returncode != 0
    assert "the first argument must be that study" in done.stderr


def test_a_persons_trials_give_their_noise_template_and_verdict(tmp_path, figures):
    blob = shared("data/human/blob")
    known = expected("data/human/blob/expected.json")["signal_as_template"]
    images = {kind: f"{blob / 'images.npz'}#{kind}" for kind in ("present", "absent")}
    protocol = {
        "images": images | {"pairing": "order"},
        "signal": {"sigma": 2.1},
        "observers": {"signal": "npw", "cho": "cho"},
    }
    study = api.stimuli(protocol, tmp_path / "study", workers=1)
    page = api.report(study, trials=blob / "trials.csv", workers=1).read_text()

    assert "(the signal as a template) explain the choices much less well than a free radial template" in page
    assert "log likelihoods are -1,337 and -1,344 against -1,233" in page
    merits = pd.read_csv(study.path / "report/fit-comparison-long.csv").set_index(["measure", "reader"])
    assert merits.estimate["internal_noise_by_model", "signal"] == pytest.approx(known["internal_noise"], rel=0.02)
    titles = {" ".join(axes.get_title().split()) for figure in figures for axes in figure.axes}
    assert {"classification image", "free radial template", "cho"} < titles


def test_a_table_about_other_pairs_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    for kind in ("present", "absent"):
        np.save(tmp_path / f"{kind}.npy", rng.normal(size=(100, 8, 8)) + 0.1 * (kind == "present"))
    images = {kind: str(tmp_path / f"{kind}.npy") for kind in ("present", "absent")}
    study = api.stimuli({"images": images, "observers": {"npw": "npw"}}, tmp_path / "study", workers=1)
    trials = pd.DataFrame({"reader": "A", "case": range(1, 101), "correct": [1, 1, 1, 0] * 25})
    with pytest.raises(api.InputError, match="paired at random"):
        api.report(study, trials=trials, workers=1)


def test_a_study_that_cannot_be_written_to_is_reported_elsewhere(tmp_path, study, monkeypatch):
    before = sorted(study.path.rglob("*"))
    # Permissions don't hold for every user who may run the tests.
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, mode: not Path(path).is_relative_to(study.path) and access(path, mode)
    )
    with pytest.raises(api.InputError, match="--out"):
        api.report(study.path, workers=1)
    assert "For npw" in api.report(study.path, tmp_path / "out.html", workers=1).read_text()
    assert sorted(study.path.rglob("*")) == before


def test_the_readings_concerns_are_under_reader_checks(tmp_path, text_of):
    study = api.stimuli(small(procedure={"practice": {"trials": 2, "criterion": 1.0, "rounds": 1}}), tmp_path / "s")
    read(study, "R1", right=False)
    assert "R1 never reached the practice criterion" in text_of(study, "Reader checks")
    assert "criterion" not in text_of(study, "Scores")
