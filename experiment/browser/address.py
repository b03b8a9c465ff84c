"""Where the server listens, and the address by which readers reach it. Nothing leaves this machine without TLS."""

from __future__ import annotations

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from readerlab.core.errors import InputError
from readerlab.study.links import Link

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8750
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_EVERY_ADDRESS = ("", "0.0.0.0", "::")


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a name or an address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Address:
    """`public_url` is what readers type, if that isn't the host and port, as behind a reverse proxy."""

    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    certificate: Path | None = None
    key: Path | None = None
    public_url: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise InputError(f"The port must be from 0 to 65535, not {self.port}.")
        if self.key and not self.certificate:
            raise InputError("--key needs the --certificate that it belongs to.")
        if not self.certificate and not is_loopback(self.host):
            raise InputError(
                f"Serving on '{self.host}' needs TLS, or links and images would cross the network unencrypted. Give "
                "--certificate and --key, or leave out --host and use a reverse proxy with --public-url."
            )
        if self.host in _EVERY_ADDRESS and not self.public_url:
            raise InputError("Give --public-url too, such as https://reading.example.org:8750, to make the links from.")
        if self.public_url:
            _check_public_url(self.public_url)
        if self.certificate:
            _check_certificate(self.certificate, self.key)

    @property
    def url(self) -> str:
        """What every link starts with."""
        if self.public_url:
            return self.public_url.rstrip("/")
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    def of(self, link: Link) -> str:
        """The whole of a link."""
        return f"{self.url}/{link.token}/"

    def answers_to(self, host_name: str | None) -> bool:
        """Whether a request's host is this server, and not another site's name that was pointed at it."""
        return host_name in (*_LOOPBACK_NAMES, self.host.lower(), urlsplit(self.url).hostname)

    def is_own_origin(self, origin: str, host_header: str) -> bool:
        """Whether a page came from this server, directly or by its public address."""
        public = urlsplit(self.url)
        public_origin = f"{public.scheme}://{public.netloc.lower().removesuffix(':443')}"
        return origin in (public_origin, f"{'https' if self.certificate else 'http'}://{host_header}")


def _check_public_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_whole = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment or parts.username)
    except ValueError:
        is_whole = False
    if not is_whole or not (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))):
        raise InputError(f"--public-url must be an https address, such as https://reading.example.org, not '{url}'.")


def _check_certificate(certificate: Path, key: Path | None) -> None:
    for path in filter(None, (certificate, key)):
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"{certificate} can't be used for TLS. It must be a PEM certificate, and --key its PEM private key, "
            "without a password."
        ) from None
