"""The web application: what a reader's link reaches, and what the manager's does. Every path starts with a link."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from readerlab.core.errors import InputError
from readerlab.experiment.browser import messages, refusals
from readerlab.experiment.browser.address import Address
from readerlab.experiment.browser.gate import LARGEST_REQUEST, Gate
from readerlab.experiment.browser.seat import Seat
from readerlab.study.folder import Study
from readerlab.study.links import Link

Message = TypeVar("Message", bound=BaseModel)
Handler = Callable[[Request, Link], Awaitable[Response]]

_PAGE = Path(__file__).with_name("page")
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
"""On every response."""
_PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'"
}
_SECONDS_BETWEEN_SWEEPS = 1.0


@dataclass(frozen=True)
class Overview:
    """What the manager's page shows. Each is worked out afresh when it is asked for."""

    progress: Callable[[], dict[str, Any]]
    report: Callable[[], str]


class Site:
    """Holds a seat for each link that has been used. `app` is the ASGI application."""

    def __init__(self, study: Study, address: Address, overview: Overview) -> None:
        self._folder, self._overview = study.path.absolute(), overview
        self._gate = Gate(study, address)
        self._seats: dict[Link, Seat] = {}
        self._reporting = asyncio.Lock()
        # They are read now, so that an upgrade while serving can't give a page that the server doesn't understand.
        self._files = {path.name: path.read_bytes() for path in _PAGE.iterdir() if path.is_file()}
        routes = [
            self._route("GET", "/{token}", self._add_slash),
            self._route("GET", "/{token}/", self._front_page),
            self._route("GET", "/{token}/page/{name}", self._file),
            self._route("POST", "/{token}/open", self._open, "reader"),
            self._route("POST", "/{token}/inputs", self._inputs, "reader"),
            self._route("POST", "/{token}/leave", self._leave, "reader"),
            self._route("GET", "/{token}/images/{name}", self._image, "reader"),
            self._route("GET", "/{token}/progress", self._progress, "manager"),
            self._route("GET", "/{token}/report", self._report, "manager"),
            self._route("GET", "/{token}/{rest:path}", self._nothing),
            self._route("GET", "/", self._nothing),
        ]
        self.app = Starlette(routes=routes, lifespan=self._lifespan, max_body_size=LARGEST_REQUEST)

    def _route(self, method: str, path: str, handler: Handler, only: Literal["reader", "manager", ""] = "") -> Route:
        async def guarded(request: Request) -> Response:
            try:
                link = self._gate.admit(request)
                if only and only != _role(link):
                    raise refusals.NoSuchPage
                return await handler(request, link)
            except refusals.Refusal as refusal:
                return PlainTextResponse(refusal.words, refusal.status)

        return Route(path, guarded, methods=[method])

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        sweeping = asyncio.create_task(self._sweep())
        yield
        sweeping.cancel()
        for seat in self._seats.values():
            await seat.remove()

    async def _sweep(self) -> None:
        """Close the sittings of readers who have gone, or whose link has been revoked."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
            for link, seat in list(self._seats.items()):
                if self._gate.still_works(link):
                    await seat.close_if_deserted()
                else:
                    await self._seats.pop(link).remove()

    def _seat(self, link: Link) -> Seat:
        if link not in self._seats:
            self._seats[link] = Seat(self._folder, link)
        return self._seats[link]

    async def _nothing(self, request: Request, link: Link) -> Response:
        raise refusals.NoSuchPage

    async def _add_slash(self, request: Request, link: Link) -> Response:
        """Mail programs often drop a link's last character."""
        return RedirectResponse(f"{link.token}/")

    async def _front_page(self, request: Request, link: Link) -> Response:
        return HTMLResponse(self._files[f"{_role(link)}.html"], headers=_PAGE_POLICY)

    async def _file(self, request: Request, link: Link) -> Response:
        name = request.path_params["name"]
        if name not in self._files or Path(name).suffix not in _MEDIA_TYPES:
            raise refusals.NoSuchPage
        return Response(self._files[name], media_type=_MEDIA_TYPES[Path(name).suffix])

    async def _open(self, request: Request, link: Link) -> Response:
        opening = await _parsed(request, messages.Opening)
        return JSONResponse(await self._seat(link).open(opening, request.headers.get("user-agent", "")))

    async def _inputs(self, request: Request, link: Link) -> Response:
        batch = await _parsed(request, messages.Batch)
        return JSONResponse(await self._seat(link).take(batch))

    async def _leave(self, request: Request, link: Link) -> Response:
        leaving = await _parsed(request, messages.Leaving)
        await self._seat(link).leave(leaving)
        return JSONResponse({})

    async def _image(self, request: Request, link: Link) -> Response:
        content, is_compressed = await self._seat(link).image(request.path_params["name"])
        headers = {"Content-Encoding": "gzip"} if is_compressed else None
        return Response(content, headers=headers, media_type="application/octet-stream")

    async def _progress(self, request: Request, link: Link) -> Response:
        try:
            progress = await asyncio.to_thread(self._overview.progress)
        except (InputError, OSError) as error:
            return PlainTextResponse(str(error), 503)
        seats = self._seats.values()
        reading = [[seat.link.reader, seat.link.pilot] for seat in seats if seat.is_reading]
        troubles = [f"{seat.link.reader} can't go on. {seat.trouble}" for seat in seats if seat.trouble]
        return JSONResponse(progress | {"reading": reading, "notes": troubles + progress["notes"]})

    async def _report(self, request: Request, link: Link) -> Response:
        """The report brings its own content policy, which allows no script."""
        try:
            async with self._reporting:
                return HTMLResponse(await asyncio.to_thread(self._overview.report))
        except (InputError, OSError) as error:
            return PlainTextResponse(f"No report could be made. {error}", 503)


def _role(link: Link) -> str:
    return "manager" if link.reader is None else "reader"


async def _parsed(request: Request, kind: type[Message]) -> Message:
    try:
        return kind.model_validate_json(await request.body())
    except (ValidationError, ClientDisconnect):
        raise refusals.Refusal from None
