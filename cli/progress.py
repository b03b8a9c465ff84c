"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import logging
import sys
import time
from typing import Any, cast

_QUIET_SECONDS = 1.0
"""Work that is over sooner than this shows no progress."""
_SECONDS_BETWEEN_LINES = 5.0


class ProgressBars(logging.Handler):
    """Shows what `core.workers.report_progress` reports, with a bar for each label."""

    def __init__(self) -> None:
        super().__init__()
        self._started: dict[str, float] = {}
        self._display: Any = None
        self._bars: dict[str, Any] = {}
        self._last_line = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        """Show one report."""
        label, done, total = cast(tuple[str, int, int], record.args)
        now = time.monotonic()
        started = self._started.setdefault(label, now)
        if done == total:
            self._finish(label)
        elif now - started <= _QUIET_SECONDS:
            return
        elif sys.stderr.isatty():
            self._draw(label, done, total)
        elif now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            print(record.getMessage(), file=sys.stderr)

    def _draw(self, label: str, done: int, total: int) -> None:
        # Rich is slow to import, and most commands are over before they show a bar.
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self._display is None:
            self._display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._display.start()
        if label not in self._bars:
            self._bars[label] = self._display.add_task(escape(label), total=total)
        self._display.update(self._bars[label], completed=done)

    def _finish(self, label: str) -> None:
        del self._started[label]
        if label in self._bars:
            self._display.remove_task(self._bars.pop(label))
            if not self._bars:
                self.close()

    def close(self) -> None:
        """Take any bars off the screen."""
        if self._display is not None:
            self._display.stop()
        self._display = None
        self._bars = {}
