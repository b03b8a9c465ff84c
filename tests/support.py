"""Helpers that several test files use."""

import json
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

from readerlab.cli.main import app
from readerlab.experiment.sitting import open_sitting
from readerlab.study.responses import readers_of

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
READERLAB = [str(Path(sys.executable).with_name("readerlab"))]


def shared(name):
    """A public reference file. These are kept beside the project, not in it."""
    if not (SHARED / name).exists():
        pytest.skip(f"the public file {name} is not in a folder named 'shared' beside the project")
    return SHARED / name


def expected(name):
    return json.loads(shared(name).read_text())


def small(**changes):
    """A protocol that is quick to make and to read."""
    base = {
        "seed": 3,
        "image": {"size": [24, 32]},
        "noise": {"sigma": 10},
        "signal": {"amplitude": 5, "sigma": 2},
        "task": {"trials": 12},
    }
    return base | changes


def turned_ellipse(angle):
    """A protocol that asks for the angle of a plain ellipse, on pixels that aren't square."""
    signal = {"shape": "ellipse", "amplitude": 200, "radius": 14, "aspect": 0.4, "x": 44, "y": 17, "angle": angle}
    return small(
        image={"size": [40, 96], "pixel_mm": [1.0, 0.5]},
        noise={"sigma": 0.1},
        signal=signal,
        task={"trials": 1, "estimate": ["x", "y", "angle"], "estimate_on": "chosen", "ranges": {"angle": [0, 180]}},
        display={"zoom": 4, "tools": ["zoom", "pan"], "window": 200, "level": 100},
        procedure={"feedback": "points"},
    )


def command(*arguments, check=True, **options):
    done = subprocess.run([*READERLAB, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def in_process(*arguments, cwd="."):
    """What a command prints, without the seconds that starting Python takes. Its errors are raised."""
    with chdir(cwd):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@contextmanager
def at_first_trial(study, reader="R1", **options):
    with open_sitting(study, reader, **options) as sitting:
        while sitting.current()["kind"] != "trial":
            act(sitting, "continue")
        yield sitting


def stored(study, part="main"):
    """The responses of the reader R1."""
    return readers_of(study)["R1"].responses(part)


def act(sitting, kind, seconds=1.0, **details):
    """Send one action for the current screen, as JSON, and return the screen that follows."""
    screen = sitting.current()
    action = {"kind": kind, "screen": screen["id"], "step": screen["step"], "seconds": seconds, **details}
    return json.loads(json.dumps(sitting.submit(json.loads(json.dumps(action)))))


def lineup(sitting):
    """The alternatives of the current trial in the order shown, which no screen gives away."""
    return sitting._current_step().planned.shown


def watch(sitting, frames=30, ms=500.0, dropped_frames=0):
    """Go through the showing of a timed trial."""
    screen = act(sitting, "begin")
    intervals = len(screen["pictures"]) if screen["arrangement"]["in_turn"] else 1
    return act(sitting, "shown", exposures=[{"frames": frames, "ms": ms}] * intervals, dropped_frames=dropped_frames)


def answer(sitting, right=True):
    """Answer the current trial rightly or wrongly, with every estimate just past the middle of its range."""
    screen, shown = sitting.current(), lineup(sitting)
    if screen["timing"]:
        screen = watch(sitting)
    says_present = [alternative == (0 if right else 1) for alternative in shown]
    if len(shown) > 1:
        screen = act(sitting, "choose", image=says_present.index(True))
        if screen["kind"] != "trial" or screen["choice"] is None:
            return screen
    if screen["new_mark"]:
        return _mark_freely(sitting, right)
    _fill_in(sitting, says_present)
    return act(sitting, "confirm", seconds=2.0)


def _fill_in(sitting, says_present):
    for number, field in enumerate(sitting.current()["fields"]):
        if field["values"] or not field["required"]:
            continue
        if field["kind"] == "text":
            act(sitting, "write", field=number, text="seen")
            continue
        values = {name: low + 0.52 * (high - low) for name, (low, high) in field["ranges"].items()}
        if "rating" in values:
            values["rating"] = field["ranges"]["rating"][says_present[field["image"]]]
        act(sitting, "set", field=number, values=values)


def lesions(sitting):
    """The true parameters of each signal in the current trial's image."""
    return sitting._current_step().images.lesions


def _mark_freely(sitting, right):
    """A right answer marks every signal, and a wrong one only a corner."""
    new_mark = sitting.current()["new_mark"]
    names = [*new_mark["position_names"], new_mark["size_name"]]
    for place in lesions(sitting) if right else [dict.fromkeys(names, 0.0)]:
        act(sitting, "add", values={name: place[name] for name in names if name in place})
        _fill_in(sitting, [True])
    _fill_in(sitting, [True])
    before = sitting.current()["id"]
    screen = act(sitting, "confirm", seconds=2.0)
    return act(sitting, "confirm", seconds=2.0) if screen["id"] == before else screen


def give(sitting, image, values, **details):
    """Set the field on an image that has these values' names."""
    fields = sitting.current()["fields"]
    number = next(n for n, field in enumerate(fields) if field["image"] == image and set(values) <= set(field["names"]))
    return act(sitting, "set", field=number, values=values, **details)


def read(study, reader, trials=None, right=True, pilot=False):
    """Go through a sitting without a window, until `trials` main trials are done in all, and return its screens."""
    screens = []
    with open_sitting(study, reader, pilot) as sitting:
        while sitting.progress[0] != trials:
            screens.append(screen := sitting.current())
            if screen.get("last"):
                break
            after = answer(sitting, right) if screen["kind"] == "trial" else act(sitting, "continue")
            assert after["id"] != screen["id"], after
    return screens


def let_time_pass(study, hours):
    """Move every stored answer into the past."""
    for file in readers_of(study).values():
        with closing(sqlite3.connect(file.path)) as database, database:
            for number, saved in database.execute("SELECT number, saved FROM responses").fetchall():
                earlier = datetime.fromisoformat(saved) - timedelta(hours=hours)
                database.execute("UPDATE responses SET saved = ? WHERE number = ?", (earlier.isoformat(), number))
