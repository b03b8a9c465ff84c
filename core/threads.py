"""Threads for the estimators that users call on their own arrays, in place of those of the linear algebra library.

That library's threads spin while they wait for each other, so beside other programs a small fit takes twenty times as
long. Ours sleep, and each takes the next piece of work when it is free.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

Arguments = ParamSpec("Arguments")
Piece = TypeVar("Piece")
Result = TypeVar("Result")

_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)
_MOST_THREADS = 8
"""More would only wait for memory."""


@functools.cache
def _blas() -> ThreadpoolController:
    """Found once, since looking for the libraries takes as long as a small fit."""
    return ThreadpoolController().select(user_api="blas")


def with_own_threads(call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep linear algebra to one thread during a call, and let `share_out` use as many as it was allowed."""

    @functools.wraps(call)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        allowed = min((library.num_threads for library in _blas().lib_controllers), default=1)
        token = _thread_count.set(min(allowed, _MOST_THREADS))
        try:
            with _blas().limit(limits=1):
                return call(*arguments, **options)
        finally:
            _thread_count.reset(token)

    return limited


def share_out(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """The result of each piece, in order. They are worked on side by side only inside `with_own_threads`."""
    count = min(_thread_count.get(), len(pieces))
    if count <= 1:
        return [work(piece) for piece in pieces]
    with ThreadPoolExecutor(count) as pool:
        # The context carries NumPy's error settings.
        futures = [pool.submit(copy_context().run, work, piece) for piece in pieces]
    return [future.result() for future in futures]
