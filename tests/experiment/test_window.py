"""The real PsychoPy window under Xvfb, with real key and mouse events."""

import dataclasses
import itertools
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from desk import Desk, coloured, has_choice, images_in, middle, patches_in
from readerlab import api
from readerlab.experiment.window.sprites import BAR, TRACK
from readerlab.study.responses import readers_of
from support import READERLAB, command, in_process, shared, small, stored

SEARCH = {"amplitude": 60, "sigma": {"uniform": [1.5, 3]}, "x": {"uniform": [6, 26]}, "y": {"uniform": [6, 18]}}


def begin(desk, study, *options):
    desk.start("run", study.path, "--reader", "R1", *options)
    return desk.key("space")


def brightest(picture, zoom):
    """The screen pixel and height of the strongest blob."""
    smooth = ndimage.gaussian_filter(picture[..., 0].astype(float), 1.5 * zoom, mode="constant", cval=picture.mean())
    row, column = np.unravel_index(smooth.argmax(), smooth.shape)
    return column, row, smooth.max()


def test_a_reader_who_sees_only_the_screen(desk, tmp_path):
    zoom, task = 7, {"trials": 6, "estimate": ["x", "y", "sigma"]}
    study = api.stimuli(
        small(image={"size": [25, 33]}, signal=SEARCH, task=task, display={"zoom": zoom}), tmp_path / "étude 1"
    )
    shot, did = begin(desk, study), []
    for trial in range(6):
        places = images_in(shot)
        blobs = [brightest(shot[place], zoom) for place in places]
        choice = int(blobs[1][2] > blobs[0][2]) ^ (trial == 2)
        if trial % 2:
            desk.click(*middle(places[choice]))
        else:
            desk.key(["Left", "Right"][choice])
        # A wrong mark first, which is undone. Return can't confirm an unfinished answer.
        desk.drag(*middle(places[0]), *np.add(middle(places[0]), 30))
        desk.key("BackSpace")
        desk.key("Return")
        assert len(stored(study)) == trial
        for place, (x, y, _) in zip(places, blobs, strict=True):
            desk.drag(place[1].start + x, place[0].start + y, place[1].start + x, place[0].start + y + 28)
        did.append((choice, blobs, [shot[place] for place in places]))
        shot = desk.key("Return")
        assert len(stored(study)) == trial + 1
    desk.send("key", "space")
    code, output = desk.finish()
    assert (code, output) == (0, "R1 has read 6 of 6 trials. All are saved.\n")

    table, (low, high) = api.response_table(study), dataclasses.astuple(study.window("default"))
    assert table.correct.tolist() == [1, 1, 0, 1, 1, 1]
    assert table.present_side.sum() == 3
    for row, (choice, blobs, pictures) in zip(table.itertuples(), did, strict=True):
        assert row.chosen_side == choice
        for image, name in zip(study.images()[int(row.case) - 1].astype(float), ("present", "absent"), strict=True):
            side = row.present_side ^ (name == "absent")
            levels = np.clip(np.rint((image - low) / (high - low) * 255), 0, 255)
            np.testing.assert_array_equal(
                pictures[side], np.kron(levels, np.ones((zoom, zoom)))[..., None].repeat(3, 2)
            )
            marked = [getattr(row, f"{name}_{key}") for key in ("x", "y", "sigma")]
            assert marked == pytest.approx(
                [(blobs[side][0] + 0.5) / zoom - 0.5, (blobs[side][1] + 0.5) / zoom - 0.5, 2]
            )
        assert np.hypot(row.present_x - row.true_x, row.present_y - row.true_y) < 1.5
    sheet = pd.read_csv(next((study.path / "sittings").iterdir()))
    assert sheet.present_x.tolist() == pytest.approx(table.present_x.tolist())
    assert readers_of(study)["R1"].sittings()[0]["window"] == [1366, 768]


def test_held_keys_stale_keys_and_quick_clicks(desk, tmp_path):
    study = api.stimuli(small(procedure={"confirm": False}, task={"trials": 30}), tmp_path / "study")
    shot = begin(desk, study)
    desk.look()
    desk.do("keydown", "Left", "sleep", 1.2, "keyup", "Left")
    assert len(stored(study)) == 1
    # The second key arrives before the next trial can have been seen.
    desk.look()
    desk.do("key", "--delay", 0, "Right", "Left")
    assert [response.choice for response in stored(study)] == [0, 1]
    desk.look()
    desk.do("mousemove", *middle(images_in(shot)[0]), "mousedown", 1, "sleep", 0.5, "mouseup", 1)
    assert len(stored(study)) == 3
    for trial in range(4):
        desk.look()
        desk.do("mousemove", *middle(images_in(shot)[1 - trial % 2]), "click", "--repeat", 2, "--delay", 60, 1)
    assert [response.choice for response in stored(study)[3:]] == [1, 0, 1, 0]


def test_kills_lose_nothing_and_reading_resumes_in_order(desk, tmp_path):
    study = api.stimuli(small(task={"trials": 5}), tmp_path / "study")
    last_seen = None
    for done, stop in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGINT, "Escape"], 1):
        shot = begin(desk, study)
        assert last_seen is None or np.array_equal(shot, last_seen)
        if done == 1:
            with pytest.raises(api.InputError, match="already reading"):
                in_process("run", study.path, "--reader", "R1")
        desk.key("Left")
        last_seen = desk.key("Return")
        desk.key("Right")
        if stop == "Escape":
            desk.send("key", stop)
        else:
            desk.program.send_signal(stop)
        desk.finish()
        assert [response.choice for response in stored(study)] == [0] * done
    file = readers_of(study)["R1"]
    assert [response.trial for response in stored(study)] == [trial.trial for trial in file.plan()[:4]]
    assert len(file.sittings()) == len(list((study.path / "sittings").iterdir())) == 4


def test_a_full_disk_stops_cleanly(desk, tmp_path):
    import resource

    study = api.stimuli(small(), tmp_path / "study")
    begin(desk, study)
    desk.key("Left")
    desk.key("Return")
    desk.key("Left")
    resource.prlimit(desk.program.pid, resource.RLIMIT_FSIZE, (1, 1))
    desk.send("key", "Return")
    code, output = desk.finish()
    assert code == 1
    assert "Responses saved earlier are not affected" in output
    assert len(stored(study)) == 1
    with sqlite3.connect(readers_of(study)["R1"].path) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_two_intervals(desk, tmp_path):
    procedure = {"duration_ms": 1000, "gap_ms": 800}
    study = api.stimuli(small(task={"trials": 1, "presentation": "intervals"}, procedure=procedure), tmp_path / "study")
    desk.start("run", study.path, "--reader", "R1")
    desk.send("key", "space")

    def has_image(shot):
        return 100 < shot[330:420, 600:760].mean() < 160

    first = desk.until(has_image)
    desk.send("key", "Left")
    desk.until(lambda shot: not has_image(shot))
    second = desk.until(has_image)
    desk.until(lambda shot: coloured(shot, BAR).any())
    assert not has_choice(desk.settled())
    desk.key("Right")
    desk.key("Return")
    (response,) = stored(study)
    assert response.choice == 1
    assert all(exposure["ms"] > 960 for exposure in response.details["exposures"])
    for shot, alternative in zip((first, second), response.shown, strict=True):
        np.testing.assert_array_equal(
            shot[images_in(shot)[0]][::8, ::8, 0], study.window("default").grey(study.images()[0, alternative])
        )


def test_four_alternatives_with_a_keyboard_estimate(desk, tmp_path):
    task = {"trials": 1, "alternatives": 4, "estimate": ["x", "y", "sigma"]}
    study = api.stimuli(small(signal=SEARCH, task=task), tmp_path / "study")
    assert len(images_in(begin(desk, study))) == 4
    place = images_in(desk.key("3"))[2]
    x, y = place[1].start + 84, place[0].start + 84
    desk.drag(x, y, x + 32, y)
    for key in ("d", "d", "w", "Up", "KP_Add", "plus", "shift+minus"):
        marked = desk.key(key)
    assert not np.array_equal(desk.key("h"), marked)
    desk.key("KP_Enter")
    (response,) = stored(study)
    assert response.choice == 2
    assert response.estimates == [{}, {}, {"x": 12.0625, "y": 9.0625, "sigma": pytest.approx(2 + 2 * 0.09)}, {}]


def test_single_image_ratings_with_location(desk, tmp_path):
    task = {"kind": "rating", "trials": 2, "estimate": ["x", "y"], "rating_steps": 5}
    study = api.stimuli(
        small(signal=SEARCH, task=task, costs={"kind": "localisation", "radius": 2}), tmp_path / "study"
    )
    shot = begin(desk, study)
    for _ in range(4):
        (place,) = images_in(shot)
        x, y, height = brightest(shot[place], 8)
        desk.click(place[1].start + x, place[0].start + y)
        desk.key("5" if height - np.median(shot[place]) > 45 else "1")
        shot = desk.key("Return")
    assert api.score(study).get("lroc").estimate == 1


def test_application_two_with_sliders_and_ratings(desk, tmp_path):
    task = {"trials": 1, "estimate": ["amplitude", "phi_amplitude"], "ratings": True, "ranges": {"amplitude": [0, 10]}}
    protocol = small(
        absent_signal={"shape": "disk", "radius": 3, "amplitude": 4}, task=task, costs={"kind": "quadratic"}
    )
    study = api.stimuli(protocol | {"procedure": {"feedback": "points"}}, tmp_path / "study")
    begin(desk, study)
    tracks = [
        (rows, columns)
        for rows, columns in patches_in(desk.key("Right"), TRACK, 4)
        if columns.stop - columns.start > 99
    ]
    for column in (tracks[1::2], tracks[::2]):
        for number, (rows, columns) in enumerate(column):
            desk.click(columns.stop if number else columns.start - 1, rows.start)
    # Back from the last field clicked to the rating of the chosen image, and on to the other's.
    for key in ("shift+Tab", "shift+Tab", "shift+Tab", "Down", "Tab", "Tab", "Tab", "shift+Down"):
        desk.key(key)
    desk.key("Return")
    assert stored(study)[0].estimates == [{"amplitude": 0, "phi_amplitude": 6}] * 2
    assert stored(study)[0].ratings == [90, 99]


def test_practice_and_quest_stay_out_of_the_scores(desk, tmp_path):
    procedure = {
        "practice": {"trials": 2},
        "adaptive": {"trials": 3, "start": 20},
        "confirm": False,
        "reference": True,
        "cues": True,
    }
    study = api.stimuli(small(procedure=procedure, task={"trials": 2}), tmp_path / "study")
    begin(desk, study)
    for key in ["space", "Left", "space", "Left", "space", "space", "Left", "Left", "Left", "space", "Right", "Right"]:
        if key != "space":
            desk.look()
        desk.key(key)
    assert [len(stored(study, part)) for part in ("practice", "adaptive", "main")] == [2, 3, 2]
    track = stored(study, "adaptive")
    assert all((after.contrast < before.contrast) == before.correct for before, after in itertools.pairwise(track))
    assert api.response_table(study).chosen_side.tolist() == [1, 1]
    assert api.status(study).working_amplitude[0] == pytest.approx(5 * track[-1].contrast)


def test_calibration_reaches_the_screen(desk, tmp_path):
    levels = np.arange(0, 256, 15)
    pd.DataFrame({"level": levels, "luminance": 0.5 + 300 * (levels / 255) ** 2}).to_csv(
        tmp_path / "meter.csv", index=False
    )
    study = api.stimuli(small(display={"calibration": "linear"}), tmp_path / "study")
    shot = begin(desk, study, "--photometer", tmp_path / "meter.csv")
    trial = readers_of(study)["R1"].plan()[0]
    wanted = study.window("default").grey(study.images()[trial.trial, trial.shown[0]])
    surround = shot[shot.shape[0] // 2, 0, 0]
    shown = shot[images_in(shot, surround=surround)[0]][::8, ::8, 0]
    assert np.abs(255 * (shown / 255) ** 2 - wanted).max() < 1.5


def test_small_screens_and_missing_screens_are_refused(tmp_path):
    study = api.stimuli(small(display={"zoom": 12}), tmp_path / "study")
    with Desk(640, 480) as desk:
        for options, cause in (((), "never shrunk or cropped"), (("--screen", 3), "no screen 3")):
            assert (
                cause
                in command("run", study.path, "--reader", "R1", *options, check=False, env=desk.environment).stderr
            )
    without_display = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    assert "no display" in command("run", study.path, "--reader", "R1", check=False, env=without_display).stderr
    assert not readers_of(study)


def test_the_self_check_leaves_gamma_alone_and_catches_a_display_that_changes_pixels(desk):
    script = """
from readerlab.experiment.window.view import View
view = View(64)
view.check_pixels()
print("exact", view.window.useNativeGamma)
from pyglet import gl
gl.glPixelTransferf(gl.GL_GREEN_SCALE, 0.99)
view.check_pixels()
"""
    done = subprocess.run([sys.executable, "-c", script], env=desk.environment, capture_output=True, text=True)
    assert done.stdout.startswith("exact True")
    assert "changes or crops pixels" in done.stderr


def test_test_patterns(desk):
    desk.start("display")
    assert set(np.unique(desk.shot()[..., 0])) == set(range(256))
    assert [desk.key("space")[384, 683, 0] for _ in range(3)] == [0, 15, 30]
    desk.send("key", "Escape")
    assert desk.finish()[0] == 0


def test_an_unprivileged_user_can_read(desk):
    with tempfile.TemporaryDirectory() as home:
        options = {"environment": {"HOME": home}}
        study = api.stimuli(small(task={"trials": 1}), Path(home) / "study")
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "nobody", home], check=True)
            options |= {"user": "nobody", "cwd": home}
            runs = shutil.which("runuser") and subprocess.run(
                ["runuser", "-u", "nobody", "--", *READERLAB, "--version"], capture_output=True
            )
            if not runs or runs.returncode:
                pytest.skip("this Python is installed where only root can run it")
        desk.start("run", study.path, "--reader", "R1", **options)
        for key in ("space", "Left", "Return"):
            desk.key(key)
        desk.send("key", "space")
        assert desk.finish()[0] == 0
        assert len(stored(study)) == 1


def test_ct_images_from_protocol_to_report(desk, tmp_path):
    (tmp_path / "ct").symlink_to(shared("data/ct"))
    in_process("new", "ct-files", cwd=tmp_path)
    protocol = tmp_path / "ct-files.toml"
    protocol.write_text(re.sub(r"(?m)^practice.*", "", protocol.read_text()))
    in_process("stimuli", "ct-files.toml", "--out", "study", cwd=tmp_path)
    study = api.Study(tmp_path / "study")
    raw = [
        np.fromfile(path, "<i2").reshape(256, 256)[79:111, 145:177]
        for path in (tmp_path / "ct/dose_100/signal_present").glob("*.raw")
    ]
    assert sorted(image.tobytes() for image in study.images("full-dose")[:, 0]) == sorted(
        image.astype("f4").tobytes() for image in raw
    )
    shot = begin(desk, study)
    for trial in range(30):
        shot = desk.key("space") if trial in (10, 20) else shot
        centres = [shot[place][112:144, 104:136].mean() for place in images_in(shot, 200)]
        shot = desk.choose_and_confirm(["Left", "Right"][int(np.argmax(centres))])
    in_process("report", study.path)
    results = json.loads(in_process("score", study.path, "--json"))["results"]
    assert {(row["reader"], row["condition"]) for row in results if row["measure"] == "pc"} == {
        (reader, condition) for reader in (None, "R1", "cho", "npw") for condition in study.conditions
    }
    page = (study.path / "report.html").read_text()
    assert "cross-fitted" in page
    assert not re.search(r"dose_100|signal_present", page + (study.path / "protocol.toml").read_text())
