"""Runs the site with uvicorn, in a thread of its own."""

from __future__ import annotations

import contextvars
import os
import socket
import threading
from dataclasses import replace

import uvicorn

from readerlab.core.errors import InputError
from readerlab.experiment.browser.address import Address
from readerlab.experiment.browser.site import HEADERS, Overview, Site
from readerlab.study.folder import Study

_KEEP_ALIVE_SECONDS = 75
"""Longer than a page is ever silent, since a new connection costs round trips."""
_SECONDS_TO_FINISH = 5
_MOST_CONNECTIONS = 2000


class WebServer:
    """Listens from when it is made until `stop`. Its `address` has the port that the system gave, if 0 was asked."""

    def __init__(self, study: Study, address: Address, overview: Overview) -> None:
        listener = _listen(address)
        self.address = replace(address, port=listener.getsockname()[1])
        config = uvicorn.Config(
            Site(study, self.address, overview).app,
            ssl_certfile=address.certificate,
            ssl_keyfile=address.key,
            headers=list(HEADERS.items()),
            server_header=False,
            access_log=False,  # Every path holds a link.
            log_config=None,
            log_level="error",
            ws="none",
            lifespan="on",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            limit_concurrency=_MOST_CONNECTIONS,
        )
        self._uvicorn = uvicorn.Server(config)
        with_plugins = contextvars.copy_context().run
        self._thread = threading.Thread(target=with_plugins, args=(self._uvicorn.run, [listener]), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Return once the server has stopped."""
        while self._thread.is_alive():
            self._thread.join(0.2)  # On Windows, Ctrl+C can't interrupt a wait without end.

    def stop(self) -> None:
        """Finish the requests in hand, and close every sitting."""
        self._uvicorn.should_exit = True
        self.wait()


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(
            f"The server can't listen on {address.host}, port {address.port}: {cause}. Try another --port or --host."
        ) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
