"""Every command, through the command line and through Python, on all cores."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import tomli_w
from kernels import rating_table

from readerlab import api
from readerlab.protocols.catalogue import ready_path

READERLAB = Path(sys.executable).with_name("readerlab")
FAMILIES = ("laguerre-gauss", "dense-dog", "square", "gabor")


def launched(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    script = (
        "import resource as r, subprocess, sys, time; t = time.time(); subprocess.run(sys.argv[1:], "
        "check=True, capture_output=True)\n"
    )
    script += "print(time.time() - t, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)]).split()
    return float(seconds), float(megabytes)


def timed(work, *arguments, **options) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def protocol_file(folder: Path, trials: int, **tables: object) -> Path:
    observers = {family: {"kind": "cho", "channels": family} for family in FAMILIES}
    protocol = {
        "background": {"kind": "lumpy"},
        "noise": {"sigma": 20},
        "signal": {"sigma": 3, "amplitude": 14},
        "task": {"trials": trials},
    }
    (folder / "p.toml").write_text(
        tomli_w.dumps(protocol | {"observers": observers, "simulation": {"readers": 10}} | tables)
    )
    return folder / "p.toml"


def study_rows(folder: Path) -> Iterator[list[str]]:
    """A lumpy study of 128² with four CHOs and ten simulated readers, at 200, 2,000 and 20,000 trials."""
    for name in api.__all__:
        getattr(api, name)  # The first use of a name imports it, which is not what is being timed.
    cells: dict[str, list[str]] = {}
    for trials in (200, 2000, 20_000):
        protocol, by_hand, in_python = protocol_file(folder, trials), folder / f"a{trials}", folder / f"b{trials}"
        steps = {
            "preview": ((protocol, "--out", folder / "p.png"), (protocol, folder / "p.png"), {}),
            "stimuli": ((protocol, "--out", by_hand), (protocol, in_python), {}),
            **{name: ((by_hand,), (in_python,), {}) for name in ("simulate", "status", "observe", "score", "fit")},
            "plan": ((by_hand, "--effect", 0.05), (in_python,), {"effect": 0.05}),
            "report": ((by_hand,), (in_python,), {}),
            "export": (
                (by_hand, "--format", "npz", "--out", folder / "x.npz", "--overwrite"),
                (in_python, "npz", folder / "x.npz"),
                {"overwrite": True},
            ),
        }
        for name, (words, arguments, options) in steps.items():
            seconds, megabytes = launched(READERLAB, name, *words)
            cells.setdefault(name, []).append(
                f"{seconds:.1f} / {timed(getattr(api, name), *arguments, **options):.2f} s, {megabytes:.0f} MB"
            )
    return ([f"`{name}`", *own] for name, own in cells.items())


def other_rows(folder: Path) -> Iterator[list[str]]:
    def best(*arguments: object) -> float:
        return min(launched(*arguments)[0] for _ in range(5))

    yield ["`--help`", f"{best(READERLAB, '--help'):.2f} s", "", ""]
    rating_table(5, 100, 2).to_csv(folder / "small.csv", index=False)
    ours, imports = (
        best(READERLAB, "score", folder / "small.csv"),
        best(sys.executable, "-c", "import pandas, scipy.stats"),
    )
    yield [
        "`score`, 1,000 rows",
        f"{ours:.2f} s",
        f"importing pandas and scipy.stats, {imports:.2f} s",
        f"{ours / imports:.2f}",
    ]
    rating_table(20, 25_000, 2).to_csv(large := folder / "large.csv", index=False)
    ours, megabytes = min(timed(api.score, large) for _ in range(3)), launched(READERLAB, "score", large)[1]
    for label, options in (
        ("pandas.read_csv", {}),
        ("the same with IDs as text", {"dtype": dict.fromkeys(("reader", "condition", "case"), str)}),
    ):
        reading = min(timed(pd.read_csv, large, **options) for _ in range(3))
        yield [
            "`score`, a million rows, in Python",
            f"{ours:.2f} s, {megabytes:.0f} MB",
            f"{label}, {reading:.2f} s",
            f"{ours / reading:.1f}",
        ]
    seconds, megabytes = launched(READERLAB, "stimuli", protocol_file(folder, 50_000), "--out", folder / "large")
    yield ["`stimuli`, 100,000 lumpy images of 128²", f"{seconds:.0f} s, {megabytes:.0f} MB", "", ""]
    lumpy = api.load_protocol(ready_path("lumpy-detection")).table
    lumpy["signal"]["amplitude"] = 7.7838  # The standard task, which is too hard for people.
    times = []
    for workers in (1, 2):
        api.stimuli(lumpy | {"task": {"trials": 8000}, "observers": {"ideal": "ideal"}}, folder / f"mcmc{workers}")
        times.append(launched(READERLAB, "observe", folder / f"mcmc{workers}", "--workers", workers)[0])
    yield [
        f"`observe`, MCMC on 16,000 images, 2 of {os.cpu_count()} cores",
        f"{times[1]:.0f} s",
        f"one core, {times[0]:.0f} s",
        f"{times[1] / times[0]:.2f}",
    ]
    yield ["`demo`", f"{launched(READERLAB, 'demo', '--out', folder / 'demo')[0]:.0f} s", "", ""]
