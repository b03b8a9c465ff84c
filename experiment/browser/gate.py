"""What every request passes first: its link, its origin and its rate."""

from __future__ import annotations

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.requests import Request

from readerlab.core.errors import InputError
from readerlab.experiment.browser import refusals
from readerlab.experiment.browser.address import Address
from readerlab.study.links import Link, link_path, link_paths, read_link
from readerlab.study.stored import StoredStudy

LARGEST_REQUEST = 1_000_000
"""Bytes."""
WITH_A_LINK = RateLimitItemPerSecond(600, 5)
WITHOUT_A_LINK = RateLimitItemPerSecond(20, 5)
_SECONDS_BETWEEN_SEARCHES = 0.05


def _digest(token: str) -> bytes:
    """Looking a token up by its hash takes no longer when more of it is right."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


class Gate:
    """Reads a link's file on every request, so that one which is issued or revoked while serving counts at once."""

    def __init__(self, study: StoredStudy, address: Address) -> None:
        self._study, self._address = study, address
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._paths: dict[bytes, Path] = {}
        self._next_search = 0.0

    def admit(self, request: Request) -> Link:
        """The link that a request came by. It raises a `Refusal` for any request that should not be served."""
        link = self._find(request.path_params.get("token", ""))
        if link is None:
            # Only failures count here, so nobody can lock out the readers who share their proxy.
            client = request.client.host if request.client else ""
            raise refusals.NoSuchLink if self._limiter.hit(WITHOUT_A_LINK, client) else refusals.TooManyRequests
        if not self._address.answers_to(request.url.hostname):
            raise refusals.WrongOrigin
        origin = request.headers.get("origin")
        needs_origin = request.method == "POST" or origin is not None
        if needs_origin and not self._address.is_own_origin(origin or "", request.headers.get("host", "")):
            raise refusals.WrongOrigin
        if not self._limiter.hit(WITH_A_LINK, link.token):
            raise refusals.TooManyRequests
        return link

    def still_works(self, link: Link) -> bool:
        """Whether a link has not been revoked."""
        return _sound_link(link_path(self._study, link.reader, link.pilot)) == link

    def _find(self, token: str) -> Link | None:
        digest = _digest(token)
        if digest not in self._paths and time.monotonic() >= self._next_search:
            links = {path: _sound_link(path) for path in link_paths(self._study)}
            self._paths = {_digest(link.token): path for path, link in links.items() if link}
            self._next_search = time.monotonic() + _SECONDS_BETWEEN_SEARCHES
        link = _sound_link(self._paths[digest]) if digest in self._paths else None
        return link if link and _digest(link.token) == digest else None


def _sound_link(path: Path) -> Link | None:
    """A damaged file admits nobody, and stops nobody else."""
    with suppress(InputError):
        return read_link(path)
    return None
