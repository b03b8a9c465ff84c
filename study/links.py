"""links/: the secret that each reader, and the manager, needs to reach a study that is served. One file holds each."""

from __future__ import annotations

import secrets
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from readerlab.core.disk import write_whole
from readerlab.core.names import natural_key
from readerlab.study.log import add_to_log
from readerlab.study.record import damaged
from readerlab.study.responses import reader_path
from readerlab.study.stored import StoredStudy

_FOLDER = "links"
_SECRET_BYTES = 24


class Link(BaseModel):
    """What admits one person. The manager's has no `reader`."""

    model_config = ConfigDict(frozen=True)

    reader: str | None
    pilot: bool
    token: str = Field(repr=False, min_length=_SECRET_BYTES)
    """The secret part of their address."""
    salt: str = Field(repr=False)
    """Never leaves the server, so names that are made with it can't be traced back to cases."""


def link_path(study: StoredStudy, reader: str | None, pilot: bool = False) -> Path:
    """Where a link is kept."""
    stem = "manager" if reader is None else reader_path(study, reader).stem
    return study.store / _FOLDER / (f"{stem}.pilot.json" if pilot else f"{stem}.json")


def read_link(path: Path) -> Link | None:
    """The link in a file, or None if it has been revoked."""
    try:
        return Link.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise damaged(path) from None


def link_paths(study: StoredStudy) -> list[Path]:
    """The file of every link that works."""
    return sorted((study.store / _FOLDER).glob("[!.]*.json"), key=natural_key)


def linked_readers(study: StoredStudy, pilot: bool = False) -> list[str]:
    """The readers, or the pilots, who have a link."""
    links = filter(None, map(read_link, link_paths(study)))
    return [link.reader for link in links if link.reader is not None and link.pilot == pilot]


def issue_link(study: StoredStudy, reader: str | None, pilot: bool = False) -> Link:
    """A person's link, which is made now unless they have one."""
    path = link_path(study, reader, pilot)
    link = read_link(path)
    if link is None:
        study.require_writable()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_whole(path.parent / ".gitignore", "*\n")
        token, salt = secrets.token_hex(_SECRET_BYTES), secrets.token_hex(_SECRET_BYTES)
        link = Link(reader=reader, pilot=pilot, token=token, salt=salt)
        write_whole(path, link.model_dump_json())
    return link


def revoke_link(study: StoredStudy, reader: str | None, pilot: bool = False) -> None:
    """Stop a link from working, at once and for good."""
    study.require_writable()
    link_path(study, reader, pilot).unlink(missing_ok=True)
    add_to_log(study.store, "link revoked", reader=reader)
