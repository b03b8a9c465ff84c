"""Helpers that several test files use."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from readerlab.experiment.screen import Key
from readerlab.experiment.sitting import Sitting
from readerlab.experiment.trial import Trial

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


def command(*arguments, check=True, **options):
    done = subprocess.run([*READERLAB, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


SCREEN = (1366, 768)


def read(study, reader, trials=None, right=True, pilot=False):
    """Go through a sitting by keyboard, without a window, and return its screens."""
    sitting, screens = Sitting(study, reader, SCREEN, np.arange(256, dtype=np.uint8), pilot), []
    shown = []
    for staging in sitting.stagings.values():
        staging.pictures = lambda trial, *rest, draw=staging.pictures: shown.append(trial) or draw(trial, *rest)
    for screen in sitting.screens({}):
        if sitting.done == trials:
            break
        screens.append(screen)
        while screen.timed:
            screen.shown(0.0)
        screen.shown(0.0)
        if isinstance(screen, Trial):
            if len(screen.pictures) > 1:
                screen.handle(Key(str(1 + shown[-1].shown.index(0 if right else 1))), 1.0)
            for _, question in screen.answer.fields:
                for name in ["d"] * question.is_marker + ["up", "tab"]:
                    screen.handle(Key(name), 1.0)
        screen.sprites()
        screen.handle(Key("return" if isinstance(screen, Trial) else "space"), 2.0)
        assert screen.done
    return screens
