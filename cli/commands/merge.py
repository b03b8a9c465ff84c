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
        typer.Argument(metavar="OTHER...", help="Copies of the study, or readers' .sqlite files.", show_default=False),
    ],
) -> None:
    """Bring in readers from other stations."""

    for reader, outcome in api.merge(study, *others).items():
        print(f"{reader}: {outcome}")
