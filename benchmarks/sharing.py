"""Sharing the cores, among readerlab's own workers and with other programs. Both need an idle machine's wall clock."""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from commands import LUMPY, ready_made
from timing import READERLAB, Bench, Work, in_empty_folder, print_table, shown

from readerlab import api
from readerlab.analysis.observers import ChannelizedHotelling, Hotelling, NonPrewhitening
from readerlab.analysis.observers.base import Observer


def workers(bench: Bench) -> None:
    """`observe` with the MCMC ideal observer, on one core and on all. These are wall times."""
    bench = replace(bench, cpu=False)
    lumpy = ready_made("lumpy-detection")
    lumpy["signal"]["amplitude"] = 7.7838  # The standard task, which is too hard for people.

    def seconds(images: int, count: int) -> float:
        with in_empty_folder():
            api.stimuli(lumpy | {"task": {"trials": images // 2}, "observers": {"ideal": "ideal"}}, "study")
            return bench.launched(READERLAB, "observe", "study", "--workers", count)[0]

    def row(images: int) -> list[str]:
        alone, together = seconds(images, 1), seconds(images, os.cpu_count())
        return [f"{images:,}", shown(alone), shown(together), f"{together / alone:.2f}"]

    print_table(["Images", "One core", f"{os.cpu_count()} cores", "Ratio"], map(row, bench.chosen(160, 1600, 16_000)))


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _calls(trials: int) -> dict[str, Work]:
    """Each makes a new study where it needs one, so that no run finds another's results."""
    protocol = LUMPY | {"task": {"trials": trials}, "observers": {"cho": "cho", "hotelling": "hotelling"}}
    new_folders = (f"{trials}-{number}" for number in itertools.count())
    read = api.stimuli(protocol, next(new_folders))
    api.simulate(read, 4)
    images = read.images().reshape(2 * trials, 128, 128)
    labels = np.tile([1, 0], trials)
    clustered = protocol | {"background": {"kind": "clustered-lumpy"}}

    def trained_and_tested(observer: Observer) -> Work:
        return lambda: observer.fit(images[:trials], labels[:trials]).score(images[trials:], labels[trials:])

    return {
        "`generate`": lambda: api.generate(protocol),
        "`generate`, a twentieth as many clustered": lambda: api.generate(clustered, stop=trials // 20),
        "`ChannelizedHotelling`": trained_and_tested(ChannelizedHotelling("dense-dog")),
        "`Hotelling`": trained_and_tested(Hotelling()),
        "`NonPrewhitening`": trained_and_tested(NonPrewhitening()),
        "`preview`": lambda: api.preview(protocol, "preview.png"),
        "`solve_difficulty`": lambda: api.solve_difficulty(protocol | {"difficulty": {"observer": "cho", "pc": 0.8}}),
        "`stimuli`": lambda: api.stimuli(protocol, next(new_folders)),
        "`stimuli` and `observe`": lambda: api.observe(api.stimuli(protocol, next(new_folders))),
        "`stimuli` and `simulate`": lambda: api.simulate(api.stimuli(protocol, next(new_folders)), 4),
        "`score`": lambda: api.score(read),
        "`fit`": lambda: api.fit(read, save=False),
        "`report`": lambda: api.report(read),
    }


def busy(bench: Bench) -> None:
    """Each call beside a busy process for every core. These are wall times, and need no thread limits to be set."""
    bench = replace(bench, cpu=False)

    def rows() -> Iterator[list[str]]:
        for trials in bench.chosen(100, 400, 1600):
            for name, call in _calls(trials).items():
                alone = bench.typical(call)
                with _busy_processes(os.cpu_count()):
                    beside = bench.typical(call)
                yield [name, f"{trials:,}", shown(alone), shown(beside), f"{beside / alone:.1f}"]

    print_table(["Call", "Trials", "Alone", "Beside them", "Ratio"], rows())
