"""Runs a list of jobs in this process, on all cores or on a Dask cluster, through one interface."""

from __future__ import annotations

import itertools
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

from readerlab.core.errors import InputError
from readerlab.core.plugins import PluginError, with_loaded_plugins
from readerlab.core.threads import as_on_a_worker

Result = TypeVar("Result")

progress_log = logging.getLogger("readerlab.progress")
_WORTH_A_POOL = 3.0
"""Seconds of work left, below which starting processes costs more than it saves."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def report_progress(label: str, done: int, total: int) -> None:
    """Say how far a long job has come, to whoever listens to the log `readerlab.progress`."""
    progress_log.info("%s: %d of %d", label, done, total)


@dataclass(frozen=True)
class Workers:
    """Who does a command's jobs.

    Parameters
    ----------
    count : int, optional
        The number of local processes. By default there is one for each core.
    scheduler : str, optional
        The address of a Dask cluster to use instead.
    """

    count: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError("The number of workers must be at least 1.")

    def run(self, label: str, jobs: Iterable[Callable[[], Result]], total: int) -> Iterator[Result]:
        """Each of `total` jobs' results, in order. Few jobs are in flight at a time, which bounds memory."""
        if not total:
            return
        report_progress(label, 0, total)
        results = self._on_cluster(iter(jobs)) if self.scheduler else self._on_this_machine(iter(jobs), total)
        for done, result in enumerate(results, 1):
            yield result
            report_progress(label, done, total)

    def _on_this_machine(self, jobs: Iterator[Callable[[], Result]], total: int) -> Iterator[Result]:
        """In this process, until the jobs prove slow enough to be worth starting others."""
        with as_on_a_worker():
            for done, job in enumerate(jobs, 1):
                start = time.perf_counter()
                result = job()
                seconds_left = (time.perf_counter() - start) * (total - done)
                yield result
                if seconds_left > _WORTH_A_POOL and total - done > 1 and self.count != 1:
                    break
            else:
                return
            try:
                jobs = with_loaded_plugins(jobs)
            except PluginError:  # A plug-in that can't leave this process still runs in it.
                yield from (job() for job in jobs)
                return
        from joblib.externals import loky  # It is slow to import, and short work never needs it.

        count = self.count or loky.cpu_count()
        yield from _in_order(loky.get_reusable_executor(count, timeout=30, env=_ONE_THREAD), jobs, ahead=2 * count)

    def _on_cluster(self, jobs: Iterator[Callable[[], Result]]) -> Iterator[Result]:
        with self._client() as client:
            threads = max(sum(client.nthreads().values()), 1)
            yield from _in_order(client.get_executor(pure=False), with_loaded_plugins(jobs), ahead=2 * threads)

    def _client(self) -> Any:
        try:
            from distributed import Client  # An optional dependency.
        except ImportError:
            raise InputError("A cluster needs Dask. Install readerlab with its 'cluster' extra.") from None
        try:
            return Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler}: {error}") from None


def _in_order(pool: Executor, jobs: Iterator[Callable[[], Result]], ahead: int) -> Iterator[Result]:
    """Keep `ahead` jobs running, and give their results in the order of the jobs."""
    running = deque(pool.submit(job) for job in itertools.islice(jobs, ahead))
    try:
        while running:
            result = running.popleft().result()
            next_job = next(jobs, None)
            if next_job is not None:
                running.append(pool.submit(next_job))
            yield result
    finally:
        for future in running:
            future.cancel()


def spans(count: int, step: int) -> list[tuple[int, int]]:
    """The start and the stop of each run of `step` items among `count`. The last may be shorter."""
    step = max(step, 1)
    return [(start, min(start + step, count)) for start in range(0, count, step)]
