"""`serve`: let readers read in a browser, each by a secret link, and show the manager their progress."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from readerlab.api.commands.status import status
from readerlab.core.errors import InputError, unknown
from readerlab.core.plugins import Plugins, takes_plugins, with_loaded_plugins
from readerlab.core.text import as_list
from readerlab.core.types import PathLike
from readerlab.experiment.browser.address import DEFAULT_HOST, DEFAULT_PORT, Address
from readerlab.experiment.browser.seat import refuse_browser
from readerlab.experiment.browser.server import WebServer
from readerlab.experiment.browser.site import Overview
from readerlab.experiment.checks import refuse_excluded, stored_id, taken_places
from readerlab.study.folder import Study, StudyLike, open_study
from readerlab.study.links import issue_link, linked_readers, revoke_link
from readerlab.study.responses import readers_of
from readerlab.study.withdrawals import is_withdrawn, refuse_withdrawn


@dataclass(frozen=True, repr=False)
class Links:
    """The addresses to send. Each is a secret, so printing this object doesn't show them.

    Attributes
    ----------
    readers : dict
        Each reader's link, by their ID.
    manager : str
        The link to the page of progress, and to the report.
    """

    readers: dict[str, str]
    manager: str

    def __repr__(self) -> str:
        return f"<Links for the manager and {list(self.readers)}>"


class Server:
    """A study that is being served, until `stop` or the end of a `with` block.

    Attributes
    ----------
    links : Links
        The readers' links and the manager's.
    port : int
        The port that it listens on.
    """

    def __init__(self, web_server: WebServer, links: Links) -> None:
        self._web_server = web_server
        self.links, self.port = links, web_server.address.port

    def wait(self) -> None:
        """Go on serving until Ctrl+C, or until another thread stops the server."""
        try:
            self._web_server.wait()
        except KeyboardInterrupt:
            self.stop()

    def stop(self) -> None:
        """Finish saving, close every sitting, and stop listening. The same links work when it is served again."""
        self._web_server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


@takes_plugins
def serve(
    study: StudyLike,
    readers: str | Sequence[str] = (),
    *,
    pilot: bool = False,
    port: int = DEFAULT_PORT,
    host: str = DEFAULT_HOST,
    certificate: PathLike | None = None,
    key: PathLike | None = None,
    public_url: str | None = None,
    plugins: Plugins | None = None,
) -> Server:
    """Start serving a study to browsers. This returns at once, and the server runs in the background.

    Parameters
    ----------
    study : Study or path
        The study, or a packed station.
    readers : str or list of str
        Readers who need a link, beside those who have one, have begun, or are in `procedure.readers`.
    pilot : bool
        Whether to give links to a try-out, which is stored apart and never scored.
    port : int
        The port to listen on. With 0, the system picks a free one.
    host : str
        The address to listen on. Any but this machine's loopback needs a `certificate`.
    certificate, key : path, optional
        PEM files for TLS. The key may be in the certificate's file.
    public_url : str, optional
        The https address that readers use, if it isn't the host and port, as behind a reverse proxy.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Server
        It has the `links`. Call its `wait` to keep a script serving, and its `stop` to end.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> with api.serve(api.stimuli(protocol, "study"), ["R1", "R2"], port=0) as server:
    ...     server.links.readers["R1"]
    'http://127.0.0.1:.../'
    """
    address = _address(host, port, certificate, key, public_url)
    study = _servable(study)
    study.check_images()
    names = _readers_to_link(study, readers, pilot)
    folder = study.path.absolute()
    web_server = WebServer(study, address, Overview(partial(_progress, folder), partial(_report_apart, folder)))
    try:
        return Server(web_server, _links(study, names, pilot, web_server.address))
    except BaseException:
        web_server.stop()
        raise


def issue_links(
    study: StudyLike,
    readers: str | Sequence[str] = (),
    *,
    pilot: bool = False,
    port: int = DEFAULT_PORT,
    host: str = DEFAULT_HOST,
    certificate: PathLike | None = None,
    key: PathLike | None = None,
    public_url: str | None = None,
) -> Links:
    """Get the links without starting a server. One that is running accepts new links at once.

    Parameters
    ----------
    study, readers, pilot, port, host, certificate, key, public_url
        As in `serve`.

    Returns
    -------
    Links
        Those that `serve` gives. A person keeps the same one until it is revoked.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> links = api.issue_links(api.stimuli(protocol, "study"), "R1", public_url="https://example.org/reading")
    >>> links.readers["R1"]
    'https://example.org/reading/.../'
    """
    address = _address(host, port, certificate, key, public_url)
    study = _servable(study)
    return _links(study, _readers_to_link(study, readers, pilot), pilot, address)


def revoke_links(
    study: StudyLike, readers: str | Sequence[str] = (), *, manager: bool = False, pilot: bool = False
) -> None:
    """Stop links from working, also on a server that is running. Answers stay, and a new link goes on from them.

    Parameters
    ----------
    study : Study or path
        The study, or a packed station.
    readers : str or list of str
        Whose links to revoke.
    manager : bool
        Whether to revoke the manager's.
    pilot : bool
        Whether the readers' links are those to a try-out.

    Examples
    --------
    >>> from readerlab import api
    >>> protocol = {"image": {"size": 16}, "noise": {"sigma": 10}, "signal": {"sigma": 2}, "task": {"trials": 5}}
    >>> study = api.stimuli(protocol, "study")
    >>> lost = api.issue_links(study, "R1").readers["R1"]
    >>> api.revoke_links(study, "R1")
    >>> api.issue_links(study, "R1").readers["R1"] == lost
    False
    """
    study = open_study(study, or_station=True)
    names, linked = as_list(readers), linked_readers(study, pilot)
    if not names and not manager:
        raise InputError("Name the readers whose links to revoke, or ask for the manager's.")
    if strangers := [name for name in names if name not in linked]:
        raise InputError(f"No link was revoked: {unknown('linked reader', strangers[0], linked)}")
    for name in names:
        revoke_link(study, name, pilot)
    if manager:
        revoke_link(study, None)


def _address(
    host: str, port: int, certificate: PathLike | None, key: PathLike | None, public_url: str | None
) -> Address:
    return Address(host, port, Path(certificate) if certificate else None, Path(key) if key else None, public_url)


def _servable(study: StudyLike) -> Study:
    study = open_study(open_study(study, or_station=True).path.absolute(), or_station=True)
    study.require_writable()
    refuse_browser(study)
    return study


def _readers_to_link(study: Study, named: str | Sequence[str], pilot: bool) -> list[str]:
    """Every ID is checked before any link is made."""
    begun = [name for name, file in readers_of(study, pilot).items() if file.kind != "simulated"]
    listed = () if pilot else study.protocol.common.procedure.readers
    excluded = [] if pilot else [exclusion.reader for exclusion in study.exclusions]
    known = [*begun, *linked_readers(study, pilot)]
    free = _free_places(study, pilot)
    for typed in as_list(named):
        reader = stored_id(study.protocol, typed, known, pilot)
        refuse_withdrawn(study, reader)
        if not pilot:
            refuse_excluded(study, reader)
        if reader not in begun:
            _require_place(study, reader, [name for name in dict.fromkeys(known) if name not in begun], free)
        known.append(reader)
    return [
        name
        for name in dict.fromkeys([*listed, *known])
        if name not in excluded and not is_withdrawn(study.store, name) and (free or name in begun)
    ]


def _free_places(study: Study, pilot: bool) -> float:
    """How many more people could begin. Only a station has a limit, and a listed reader has a place of their own."""
    station = study.record.station
    if not station or (study.protocol.common.procedure.readers and not pilot):
        return math.inf
    return len(set(range(station.places)) - taken_places(study, pilot))


def _require_place(study: Study, reader: str, waiting: list[str], free: float) -> None:
    """Refuse a link that might fail when it is opened. Those `waiting` have a link, and have not begun."""
    remedy = "Merge it, and pack a new station with more --places"
    if not free:
        raise InputError(f"{study.path} has no place left for '{reader}', so no link was made. {remedy}.")
    if reader not in waiting and len(waiting) >= free:
        raise InputError(
            f"{study.path} has no place for '{reader}' after {', '.join(waiting)}, who have yet to begin, so no link "
            f"was made. {remedy}, or leave out or revoke one of those."
        )


def _links(study: Study, readers: list[str], pilot: bool, address: Address) -> Links:
    by_reader = {reader: address.of(issue_link(study, reader, pilot)) for reader in readers}
    return Links(by_reader, address.of(issue_link(study, None)))


def _progress(folder: Path) -> dict[str, Any]:
    study = Study(folder)
    table = status(study)
    return {
        "title": study.protocol.common.name if "name" in study.protocol.table else folder.name,
        "rows": json.loads(table[table["kind"] != "simulated"].to_json(orient="records")),
        "linked": [[reader, pilot] for pilot in (False, True) for reader in linked_readers(study, pilot)],
        "notes": table.attrs["notes"],
    }


def _report_apart(folder: Path) -> str:
    """In another process, since in this one it would slow every reader."""
    from joblib.externals import loky  # It is slow to import, and most servers are never asked for a report.

    (job,) = with_loaded_plugins(iter([partial(_report_page, folder)]))
    with loky.ProcessPoolExecutor(1) as process:
        return process.submit(job).result()


def _report_page(folder: Path) -> str:
    from readerlab.api.commands.report import report  # The server itself never needs its slow imports.

    return report(folder, workers=1).read_text(encoding="utf-8")
