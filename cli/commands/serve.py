"""`readerlab serve`."""

import logging
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from readerlab import api
from readerlab.cli.options import StudyPath
from readerlab.core.errors import InputError

if TYPE_CHECKING:
    from readerlab.api.commands.serve import Links


def serve(
    study: StudyPath,
    readers: Annotated[
        list[str] | None, typer.Option("--reader", metavar="ID", help="Give this reader a link. Repeat it for several.")
    ] = None,
    pilot: Annotated[
        bool, typer.Option("--pilot", help="Give links to a try-out, which is stored apart and never scored.")
    ] = False,
    port: Annotated[int, typer.Option(metavar="NUMBER", help="The port to listen on. 0 picks a free one.")] = 8750,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="The address to listen on. Any that other computers can reach needs TLS."),
    ] = "127.0.0.1",
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="A PEM certificate, for TLS.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's PEM private key.")] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The https address that readers use, as behind a reverse proxy.")
    ] = None,
    links_only: Annotated[bool, typer.Option("--links-only", help="Print the links, and start no server.")] = False,
    revoke: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Stop this reader's link from working, and start no server.")
    ] = None,
    revoke_manager: Annotated[
        bool, typer.Option("--revoke-manager", help="Stop the manager's link from working, and start no server.")
    ] = False,
) -> None:
    """Let readers read in a browser. Each has a secret link, and Ctrl+C stops the server.

    Links stay the same from one run to the next, until they are revoked.
    """
    if revoke or revoke_manager:
        if readers or links_only:
            raise InputError("Revoke links first, and then ask for new ones with a second command.")
        api.revoke_links(study, revoke or (), manager=revoke_manager, pilot=pilot)
        print("Revoked. Saved answers stay. For a new link, add --links-only to the command that serves the study.")
        return
    address: dict[str, Any] = {
        "port": port,
        "host": host,
        "certificate": certificate,
        "key": key,
        "public_url": public_url,
    }
    if links_only:
        _print_links(api.issue_links(study, readers or (), pilot=pilot, **address), pilot)
        return
    logging.getLogger("readerlab.serve").addHandler(logging.StreamHandler(sys.stderr))
    with api.serve(study, readers or (), pilot=pilot, **address) as server:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _print_links(server.links, pilot)
        print("\nServing. Ctrl+C stops, and every confirmed answer is saved.", flush=True)
        server.wait()


def _print_links(links: "Links", pilot: bool) -> None:
    if links.readers:
        print(f"Send each {'pilot ' if pilot else ''}reader their own link, and nobody else's:")
        width = max(map(len, links.readers))
        for reader, link in links.readers.items():
            print(f"  {reader:{width}}  {link}")
    else:
        print("No reader has a link yet. Name each with --reader ID.")
    print(f"Keep the manager's link to yourself. It shows progress and the report:\n  {links.manager}")
