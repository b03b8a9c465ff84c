"""`readerlab demo`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import command_line


def demo(
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study folder to make.")] = Path("demo-study"),
) -> None:
    """Make, read and report a demonstration study. Its readers are simulated, so it needs no display."""
    print(f"Simulated readers and model observers have read a location-and-size study.\nThe report is {api.demo(out)}")
    print(f"To read the study yourself:\n  {command_line('run', out, '--reader', 'me')}")
    print(f"Or in a browser, with nothing more to install:\n  {command_line('serve', out, '--reader', 'me')}")
