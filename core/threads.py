"""Threads within one process.

The linear algebra library's threads gain little on our many small products. They also spin while they wait for each
other, so beside other programs a call takes ten or twenty times as long. Ours sleep, and each takes the next piece of
work when it is free.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Piece = TypeVar("Piece")
Result = TypeVar("Result")
OtherResult = TypeVar("OtherResult")

BYTES_WORTH_A_THREAD = 2**22
"""Reading fewer takes little longer than waking a thread."""

_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)
_MOST_THREADS = 8
"""More would only wait for memory, or for Python's lock."""
_LOWERING = threading.Lock()


def on_one_thread(call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep a call to one thread. It is for commands, which share their work among processes."""
    return _in_place_of_blas(most_threads=1)(call)


def with_own_threads(call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep linear algebra to one thread during a call, and let `share_out` use as many as it was allowed."""
    return _in_place_of_blas(_MOST_THREADS)(call)


def share_out(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """The result of each piece, in order. They are worked on side by side only inside `with_own_threads`."""
    threads = min(_thread_count.get(), len(pieces))
    if threads <= 1:
        return [work(piece) for piece in pieces]
    waiting = deque(enumerate(pieces))
    results: dict[int, Result] = {}
    endings: SimpleQueue[Exception | None] = SimpleQueue()

    def take_pieces() -> None:
        with suppress(IndexError):  # None is left.
            while True:
                index, piece = waiting.popleft()
                try:
                    results[index] = work(piece)
                    endings.put(None)
                except Exception as error:
                    endings.put(error)

    try:
        for _ in range(threads - 1):
            # A copy of the caller's context carries NumPy's error settings.
            _jobs(_thread_count.get() - 1, os.getpid()).put(functools.partial(copy_context().run, take_pieces))
        # The caller takes pieces too, and waits only for those that have begun. So a piece may itself share out.
        take_pieces()
        for _ in pieces:
            if error := endings.get():
                raise error
    finally:
        waiting.clear()
    return [results[index] for index in range(len(pieces))]


def side_by_side(first: Callable[[], Result], second: Callable[[], OtherResult]) -> tuple[Result, OtherResult]:
    """The results of two steps of which neither needs the other. The second's thread then helps with the first."""
    steps: list[Callable[[], Any]] = [first, second]
    result, other_result = share_out(lambda step: step(), steps)
    return result, other_result


@functools.cache
def _jobs(threads: int, process: int) -> SimpleQueue[Callable[[], None]]:
    """The queue of some threads that are kept, since starting them takes as long as a small fit.

    A forked process has lost them, and needs its own. A kept `ThreadPoolExecutor` won't do: Ctrl-C can leave one of its
    locks held, and every later call then hangs.
    """
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            jobs.get()()

    for _ in range(threads):
        threading.Thread(target=serve, name="readerlab", daemon=True).start()
    return jobs


@contextmanager
def as_on_a_worker() -> Iterator[None]:
    """One thread for OpenMP too, as a worker process has, so that sums round the same way everywhere."""
    with _in_place_of_blas(most_threads=1), ThreadpoolController().select(user_api="openmp").limit(limits=1):
        yield


@contextmanager
def _in_place_of_blas(most_threads: int) -> Iterator[None]:
    blas = _blas_libraries(len(sys.modules))
    with ExitStack() as undoing:
        # The setting is the whole process's. A call that found it lowered by another must not put that value back.
        with _LOWERING:
            allowed = [library.num_threads for library in blas.lib_controllers] or [1]
            if max(allowed) > 1:
                undoing.enter_context(blas.limit(limits=1))
        undoing.callback(_thread_count.reset, _thread_count.set(min(*allowed, most_threads)))
        yield


@functools.lru_cache(maxsize=1)
def _blas_libraries(modules_imported: int) -> ThreadpoolController:
    """Looking for them takes as long as a small fit, so it is done again only after an import, which may load one."""
    return ThreadpoolController().select(user_api="blas")
