"""Small studies of every kind, a scripted reader who goes by the pixels alone, and kills at every write."""

import itertools
import os
import shutil
import zlib

import numpy as np
import pandas as pd

from readerlab import api
from readerlab.experiment.sitting import open_sitting
from support import ROOT, act

CONDITIONS = {"quarterdose": {"noise": {"sigma": 14}}, "fulldose": {}}
PLACED = {"amplitude": 14, "sigma": 1.5, "x": {"uniform": [3, 12]}, "y": {"uniform": [3, 8]}}
QUESTIONS = {"quality": {"options": ["poor", "fair", "good"]}, "note": {"kind": "comment", "required": True}}
KINDS = ("choice", "rating", "free-response", "volume", "imported", "format-1")


def generated(kind="choice", trials=6, **changes):
    """The protocol of a study of generated images."""
    protocol = {
        "seed": 3,
        "image": {"size": [12, 16], "pixel_mm": 0.5},
        "noise": {"sigma": 10},
        "signal": PLACED,
        "task": {"trials": trials, "estimate": ["x", "y"]},
        "costs": {"kind": "localisation", "radius": "1.5 mm"},
        "conditions": CONDITIONS,
    }
    if kind == "rating":
        protocol["task"] |= {"kind": "rating", "questions": QUESTIONS}
    elif kind == "free-response":
        protocol["task"] = {"kind": "free-response", "trials": trials, "match_radius": "1.5 mm"}
        protocol["signal"] = PLACED | {"count": {"choice": [0, 1, 2]}, "sigma": 0.8, "amplitude": 30}
        del protocol["costs"]
    elif kind == "volume":
        protocol["image"] = {"size": [5, 12, 16], "pixel_mm": [1.0, 0.5, 0.5]}
        protocol["signal"] = PLACED | {"z": {"uniform": [1, 3]}}
        protocol["task"]["estimate"] = ["x", "y", "z"]
    return protocol | changes


def imported(folder, count=6, **changes):
    """The protocol of a study of `count` files of each class, in two conditions. Earlier files stay as they are."""
    conditions = {}
    for name, noise in (("quarterdose", 14), ("fulldose", 10)):
        for truth, number in itertools.product(("present", "absent"), range(count)):
            pixels = np.random.default_rng([number, truth == "present"]).normal(100, noise, (12, 16))
            pixels[5:8, 7:10] += 8 * (truth == "present")
            path = folder / name / truth / f"{truth}-{number:02}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, pixels)
        conditions[name] = {"images": {truth: f"{folder / name / truth}/*.npy" for truth in ("present", "absent")}}
    return {"seed": 3, "conditions": conditions} | changes


def study_of(kind, folder, **changes):
    """A study of one of `KINDS`. That of format 1 is a copy of a stored one, which two readers have read."""
    if kind == "format-1":
        return api.Study(shutil.copytree(ROOT / "tests/study/format-1/plain", folder / "study"))
    protocol = imported(folder / "files", **changes) if kind == "imported" else generated(kind, **changes)
    return api.stimuli(protocol, folder / "study", workers=1)


def read_by_eye(study, reader, trials=None, pilot=False):
    """Read until `trials` main trials are done in all, and return the pixels of each trial shown.

    The answers depend only on the reader's ID and the pixels, so a station gets the same ones as its study.
    """
    seen = []
    with open_sitting(api.Study(study), reader, pilot) as sitting:
        while sitting.progress[0] != trials and not (screen := sitting.current()).get("last"):
            if screen["kind"] != "trial":
                act(sitting, "continue")
                continue
            seen.append(images := [sitting.pixels(picture["id"]) for picture in screen["pictures"]])
            _answer(sitting, images, np.random.default_rng(zlib.crc32(reader.encode() + images[0].tobytes())))
            assert sitting.current()["id"] != screen["id"], sitting.current()
    return seen


def _answer(sitting, images, rng):
    first = sitting.current()
    if len(images) > 1:
        act(sitting, "choose", image=int(np.argmax([image.max() + rng.normal(0, 3) for image in images])))
    if first["new_mark"]:
        for _ in range(rng.integers(3)):
            act(sitting, "add", values=_brightest(images[0] + rng.normal(0, 3, images[0].shape)))
            _fill_in(sitting, images, rng)
    # An answer may be queried once, as when nothing is marked.
    for _ in range(2):
        if sitting.current()["id"] == first["id"]:
            _fill_in(sitting, images, rng)
            act(sitting, "confirm", seconds=2.0)


def _brightest(image):
    return dict(zip("xyz", map(float, np.unravel_index(image.argmax(), image.shape)[::-1]), strict=False))


def _fill_in(sitting, images, rng):
    for number in range(len(sitting.current()["fields"])):
        field = sitting.current()["fields"][number]
        if field["values"] or not field["required"]:
            continue
        if field["kind"] == "text":
            act(sitting, "write", field=number, text=f"remark of {sitting.reader}")
            continue
        place = _brightest(images[field["image"] or 0])
        values = {
            name: np.clip(place.get(name, rng.integers(low, high + 1)), low, high).item()
            for name, (low, high) in field["ranges"].items()
        }
        act(sitting, "set", field=number, values=values)


def answers(study):
    """The table of responses, without the clock times."""
    return api.response_table(study).drop(columns="saved")


def assert_same_scores(first, second):
    for table in ("results", "differences"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table))


def contents(folder):
    """Every file's bytes by its name, but for locks."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def killed_copies(folder, change, monkeypatch):
    """Run `change`, and return a copy of `folder` as a kill would have left it before each step that alters it.

    Copies hold the half-written files that an exception would have cleared away.
    """
    copies = []

    def after_copying(step):
        def watched(path, *arguments, **options):
            is_watched = isinstance(path, int) or os.fspath(path).startswith(str(folder))
            if is_watched and (not copies or contents(copies[-1]) != contents(folder)):
                copies.append(shutil.copytree(folder, folder.with_name(f"killed-{len(copies)}")))
            return step(path, *arguments, **options)

        return watched

    with monkeypatch.context() as patched:
        for name in ("replace", "rename", "unlink", "fsync"):
            patched.setattr(os, name, after_copying(getattr(os, name)))
        change()
    return copies
