"""Helpers that several test files use."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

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
