"""`readerlab merge`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import StudyPath


def merge(
    study: StudyPath,
    others: Annotated[
        list[Path],
        typer.Argument(metavar="OTHER...", help="Stations, copies of the study, or .sqlite files.", show_default=False),
    ],
) -> None:
    """Bring in readers from other stations. It takes every reader that it can, and names those that it can't."""
    outcomes = api.merge(study, *others)
    for reader, outcome in outcomes.items():
        print(f"{reader}: {outcome}")
    if not outcomes:
        print("Nobody has read there yet.")
