"""`readerlab preview`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import ProtocolPath


def preview(
    protocol: ProtocolPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The PNG, PDF or SVG file to write.")] = Path("preview.png"),
) -> None:
    """Draw a few of a protocol's images and their spectrum. This makes no study."""
    made = api.preview(protocol, out)
    for name, clipped in made.clipped.items():
        print(f"{name}: the display window clips {clipped:.2%} of pixels")
    if made.not_shown:
        print(f"{len(made.not_shown)} more conditions, between these, are not shown.")
    print(f"Wrote {made.path}")
