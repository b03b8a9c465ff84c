"""`readerlab new`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import command_line


def new(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="A ready-made protocol. Leave it out to list them.", show_default=False),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The file to write. Default: NAME.toml.")] = None,
) -> None:
    """Write a ready-made protocol to edit."""
    if name is None:
        for known, description in api.ready_made().items():
            print(f"{known:18}{description}")
        return
    path = api.new(name, out)
    print(f"Wrote {path}. Edit it, then:\n  {command_line('stimuli', path, '--out', path.with_suffix(''))}")
