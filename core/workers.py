"""Runs a list of jobs in this process, on all cores or on a Dask cluster, through one interface."""

from __future__ import annotations

import itertools
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from readerlab.core.errors import InputError

Result = TypeVar("Result")

progress_log = logging.getLogger("readerlab.progress")
_WORTH_A_POOL = 3.0
"""Seconds of work left, below which starting processes costs more than it saves."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def report_progress(label: str, done: int, total: int) -> None:
    progress_log.info("%s: %d of %d", label, done, total)


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    """Local processes. By default, as many as there are cores."""
    scheduler: str | None = None

    def run(self, label: str, jobs: Iterable[Callable[[], Result]], total: int) -> Iterator[Result]:
        """Each job's result, in order. Few jobs are in flight at a time, which bounds memory."""
        if total:
            report_progress(label, 0, total)
            for done, result in enumerate(self._results(iter(jobs), total), 1):
                yield result
                report_progress(label, done, total)

    def _results(self, jobs: Iterator[Callable[[], Result]], left: int) -> Iterator[Result]:
        from joblib.externals.loky import cpu_count, get_reusable_executor
        from threadpoolctl import threadpool_limits

        if self.count is not None and self.count < 1:
            raise InputError("The number of workers must be at least 1.")
        count = self.count or cpu_count()
        if not self.scheduler:
            # One thread here as in the workers, so that sums round the same way everywhere.
            with threadpool_limits(1):
                for job in jobs:
                    start, left = time.perf_counter(), left - 1
                    result = job()
                    slow = (time.perf_counter() - start) * left > _WORTH_A_POOL
                    yield result
                    if slow and min(count, left) > 1:
                        break
                else:
                    return
        with ExitStack() as stack:
            if self.scheduler:
                client = stack.enter_context(self._client())
                pool, count = client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
            else:
                pool = get_reusable_executor(count, timeout=30, env=_ONE_THREAD)
            yield from _in_order(pool, jobs, 2 * count)

    def _client(self) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A cluster needs Dask. Install readerlab with its 'cluster' extra.") from None
        try:
            return Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler}: {error}") from None


def _in_order(pool: Executor, jobs: Iterator[Callable[[], Result]], ahead: int) -> Iterator[Result]:
    running = deque(pool.submit(job) for job in itertools.islice(jobs, ahead))
    try:
        while running:
            result = running.popleft().result()
            running.extend(pool.submit(job) for job in itertools.islice(jobs, 1))
            yield result
    finally:
        for future in running:
            future.cancel()


def spans(count: int, step: int) -> list[tuple[int, int]]:
    step = max(step, 1)
    return [(start, min(start + step, count)) for start in range(0, count, step)]
