"""`status` shows progress, time left, when each reader may go on, and what needs attention."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from managed import generated, read_by_eye, study_of

from readerlab import api
from readerlab.study.responses import readers_of
from support import command


@pytest.fixture
def study(tmp_path):
    study = study_of("choice", tmp_path, procedure={"readers": ["R1", "R2", "R3", "R4"], "washout_days": 2})
    read_by_eye(study, "R1")
    read_by_eye(study, "R2", trials=2)
    api.exclude(study, reader="R4", reason="left the department")
    return study


def test_each_reader_has_a_state_and_a_time_left(study):
    table = api.status(study)
    readers = table.groupby("reader").agg({"done": "sum", "planned": "sum", "minutes_left": "sum", "state": "first"})
    assert readers["state"].tolist() == ["in washout", "may go on", "not begun", "excluded"]
    assert readers["done"].tolist() == [6, 2, 0, 0]
    seconds = readers_of(study)["R1"].responses("main")[0].total_seconds
    assert readers["minutes_left"].tolist() == pytest.approx([6 * seconds / 60, 10 * seconds / 60, seconds / 5, 0])
    wait = pd.Timestamp(table["may_go_on_utc"][0], tz=UTC) - datetime.now(UTC)
    assert abs(wait - timedelta(days=2)) < timedelta(minutes=2)

    said = command("status", study.path)
    assert "People have read 8 of 36 trials." in said.stdout
    assert "Excluded: reader R4 (left the department)." in said.stderr


def test_growth_and_exclusions_change_what_is_planned(study):
    api.exclude(study, case=6, reason="motion")
    procedure = {"readers": ["R1", "R2", "R3", "R4"], "washout_days": 2}
    api.stimuli(generated(trials=9, procedure=procedure), study, workers=1)
    assert api.status(study).query("reader == 'R3'")["planned"].tolist() == [8, 8]


def test_lost_images_and_an_unread_share_need_attention(tmp_path):
    study = study_of("choice", tmp_path, procedure={"readers": ["R1", "R2"], "split_plot": 2})
    api.withdraw(study, "R2")
    next((study.path / "images").iterdir()).unlink()
    unread, lost = api.status(study).attrs["notes"]
    assert "no reader left" in unread
    assert "missing" in lost
