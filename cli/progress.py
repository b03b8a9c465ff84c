"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import logging
import sys
import time
from typing import Any

_QUIET_SECONDS = 1.0
_BETWEEN_LINES = 5.0


class ProgressBars(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._started: dict[str, float] = {}
        self._bars: Any = None
        self._tasks: dict[str, Any] = {}
        self._last_line = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        label, done, total = record.args  # type: ignore[misc]
        label, now = str(label), time.monotonic()
        waited = now - self._started.setdefault(label, now)
        if done == total:
            del self._started[label]
            if label in self._tasks:
                self._bars.remove_task(self._tasks.pop(label))
                if not self._tasks:
                    self.close()
        elif waited > _QUIET_SECONDS and sys.stderr.isatty():
            self._draw(label, done, total)
        elif waited > _QUIET_SECONDS and now - self._last_line > _BETWEEN_LINES:
            self._last_line = now
            print(record.getMessage(), file=sys.stderr)

    def _draw(self, label: str, done: Any, total: Any) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if not self._bars:
            self._bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bars.start()
        if label not in self._tasks:
            self._tasks[label] = self._bars.add_task(escape(label), total=total)
        self._bars.update(self._tasks[label], completed=done)

    def close(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._tasks = None, {}
