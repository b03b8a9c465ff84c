"""`readerlab withdraw`."""

from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import StudyPath


def withdraw(
    study: StudyPath,
    reader: Annotated[str, typer.Option(metavar="ID", help="The person who withdraws.", show_default=False)],
) -> None:
    """Erase a person's data from a study. It can't be undone."""
    for note in api.withdraw(study, reader):
        print(note)
