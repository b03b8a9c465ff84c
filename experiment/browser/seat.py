"""A reader's place at the server. It opens their sitting when a tab asks, and frees it for the window when they go."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from readerlab.core.errors import InputError
from readerlab.experiment.browser import messages, refusals
from readerlab.experiment.browser.images import Download
from readerlab.experiment.browser.visit import Visit
from readerlab.experiment.sitting import open_sitting
from readerlab.study.folder import Study
from readerlab.study.links import Link

Result = TypeVar("Result")

log = logging.getLogger("readerlab.serve")
SILENT_SECONDS = 120.0
"""A tab that is hidden may report only once a minute."""
RELOAD_SECONDS = 10.0


def refuse_browser(study: Study) -> None:
    """Raise unless a study's protocol lets it be read in a browser."""
    instead = "Read it in the window, with `readerlab run`."
    if not study.protocol.common.procedure.browser:
        raise InputError(f"This study's protocol has procedure.browser = false. {instead}")
    if any(condition.display.calibration != "none" for condition in study.protocol.conditions.values()):
        raise InputError(f"This study needs a calibrated display, which a browser can't guarantee. {instead}")


class Seat:
    """All work on a sitting is done in the seat's own thread, in turn, so one reader's disk never holds up another."""

    def __init__(self, folder: Path, link: Link) -> None:
        self.link = link
        self.trouble = ""
        """What last went wrong, for the manager."""
        self._folder = folder
        self._thread = ThreadPoolExecutor(1)
        self._held = ExitStack()
        self._visit: Visit | None = None
        self._closes_at = 0.0

    @property
    def is_reading(self) -> bool:
        """Whether the reader has a sitting open here."""
        return self._visit is not None

    async def open(self, opening: messages.Opening, user_agent: str) -> dict[str, Any]:
        """Give a tab the sitting, which is opened if need be."""
        return await self._in_turn(self._open, opening, user_agent)

    async def take(self, batch: messages.Batch) -> dict[str, Any]:
        """Act on a tab's inputs. Any answer that they confirm is on disk when this returns."""
        return await self._in_turn(self._take, batch)

    async def image(self, name: str) -> tuple[bytes, bool]:
        """An image's content, and whether it is compressed. Another thread makes it, so answering need not wait."""
        download = self._visit.download(name) if self._visit else None
        if download is None:
            raise refusals.NoSuchPage
        return await asyncio.to_thread(self._content, download), download.is_compressed

    async def leave(self, leaving: messages.Leaving) -> None:
        """Close a tab's sitting, or if the tab may only be reloading, do so soon."""
        await self._in_turn(self._leave, leaving)

    async def close_if_deserted(self) -> None:
        """Close a sitting whose tab has gone silent."""
        if self.is_reading and time.monotonic() > self._closes_at:
            await self._in_turn(self._close_if_deserted)

    async def remove(self) -> None:
        """Close any sitting, once the work in hand is done, and end the thread."""
        await self._in_turn(self._close)
        self._thread.shutdown(wait=False)

    async def _in_turn(self, work: Callable[..., Result], *arguments: Any) -> Result:
        with_plugins = contextvars.copy_context().run
        return await asyncio.get_running_loop().run_in_executor(self._thread, with_plugins, work, *arguments)

    def _open(self, opening: messages.Opening, user_agent: str) -> dict[str, Any]:
        if self._visit and self._visit.tab != opening.tab and not opening.take_over:
            raise refusals.InAnotherTab
        with self._telling_manager(refusals.CannotOpen):
            self._visit = self._visit or self._new_visit()
            self._closes_at = time.monotonic() + SILENT_SECONDS
            state = self._visit.admit(opening, user_agent)
        self._close_if_over()
        return state

    def _new_visit(self) -> Visit:
        assert self.link.reader is not None
        study = Study(self._folder)  # It may have grown since the server started.
        refuse_browser(study)
        with ExitStack() as opening:
            sitting = open_sitting(study, self.link.reader, self.link.pilot, id_was_typed=False)
            visit = Visit(opening.enter_context(sitting), self.link.salt)
            self._held = opening.pop_all()
        return visit

    def _take(self, batch: messages.Batch) -> dict[str, Any]:
        if self._visit is None:
            raise refusals.SittingClosed
        if self._visit.tab != batch.tab:
            raise refusals.InAnotherTab
        self._closes_at = time.monotonic() + SILENT_SECONDS
        with self._telling_manager(refusals.CannotGoOn):
            state = self._visit.take(batch.inputs)
        self._close_if_over()
        return state

    def _content(self, download: Download) -> bytes:
        with self._telling_manager(refusals.CannotGoOn):
            return download.content()

    def _leave(self, leaving: messages.Leaving) -> None:
        if self._visit and self._visit.tab == leaving.tab:
            if leaving.may_return:
                self._closes_at = time.monotonic() + RELOAD_SECONDS
            else:
                self._close()

    def _close_if_over(self) -> None:
        """So that a reload finds whether a washout has ended, or the study has grown."""
        if self._visit and self._visit.is_over:
            self._close()

    def _close_if_deserted(self) -> None:
        if time.monotonic() > self._closes_at:
            self._close()

    def _close(self) -> None:
        self._visit = None
        self._held.close()

    @contextmanager
    def _telling_manager(self, refusal: type[refusals.Refusal]) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            if str(error) != self.trouble:
                log.warning("%s: %s", self.link.reader, error)
            self.trouble = str(error)
            raise refusal from None
        self.trouble = ""
