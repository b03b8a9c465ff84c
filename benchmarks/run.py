"""Times every feature, and prints the tables of docs/performance.md.

python benchmarks/run.py [kernels] [study] [commands] [station]
"""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path

from commands import other_rows, study_rows
from kernels import Work, jobs
from station import station_rows
from threadpoolctl import threadpool_limits


def seconds(work: Work) -> float:
    """The median of three runs, after one to warm up."""
    once = timeit.timeit(work, number=1)
    number = max(1, int(0.1 / once))
    return statistics.median(timeit.repeat(work, number=number, repeat=3)) / number if once < 5 else once


def shown(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def kernel_rows(_: Path) -> Iterator[list[str]]:
    with threadpool_limits(1):
        for job in jobs():
            ours = seconds(job.ours)
            speed_up = f"{seconds(job.baseline) / job.baseline_share / ours:,.1f}x" if job.baseline else ""
            yield [job.name, shown(ours), speed_up, f"{ours / seconds(job.limit):.2f}" if job.limit else ""]


TABLES = {
    "kernels": (["Work", "Time", "Faster than plain NumPy", "Time over the limit's"], kernel_rows),
    "study": (["Command", "200 trials", "2,000 trials", "20,000 trials"], study_rows),
    "commands": (["Work", "Measured", "Beside", "Ratio"], other_rows),
    "station": (["Work", "Measured", "Beside", "Ratio"], station_rows),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        header, rows = TABLES[name]
        print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        with tempfile.TemporaryDirectory() as folder:
            for row in rows(Path(folder)):
                print(f"| {' | '.join(row)} |", flush=True)
