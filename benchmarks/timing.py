"""How the parts of `run.py` measure and print."""

import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

SIZES = ("small", "usual", "large")
READERLAB = Path(sys.executable).with_name("readerlab")

Work = Callable[[], object]
Size = TypeVar("Size")

# A program inherits its parent's peak memory, so a small process starts it.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Bench:
    """The sizes to run, and whether times are the processor's or those of the clock on the wall."""

    sizes: Sequence[str]
    cpu: bool

    def chosen(self, *small_usual_and_large: Size) -> list[Size]:
        return [small_usual_and_large[SIZES.index(size)] for size in self.sizes]

    def once(self, work: Work) -> float:
        return self._timer(work).timeit(1)

    def typical(self, work: Work) -> float:
        """The median of three runs, after one to warm up, which may compile. Work over five seconds is timed once."""
        work()
        trial = self.once(work)
        if trial > 5:
            return trial
        number = max(1, int(0.1 / max(trial, 1e-6)))
        return statistics.median(self._timer(work).repeat(3, number)) / number

    def launched(self, *words: object) -> tuple[float, float]:
        """A program's seconds, and the peak megabytes of its largest process."""
        command = [sys.executable, "-c", _LAUNCHER, *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command[3:])} failed:\n{done.stderr}")
        wall, cpu, megabytes = map(float, done.stdout.split())
        return cpu if self.cpu else wall, megabytes

    def _timer(self, work: Work) -> timeit.Timer:
        return timeit.Timer(work, "import gc; gc.enable()", time.process_time if self.cpu else time.perf_counter)


@contextmanager
def in_empty_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def shown(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, with each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
