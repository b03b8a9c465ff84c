"""`readerlab exclude`."""

from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import StudyPath


def exclude(
    study: StudyPath,
    reader: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A reader to leave out. Repeat it for several.")
    ] = None,
    case: Annotated[
        list[str] | None,
        typer.Option(metavar="NUMBER", help="A case to leave out, numbered as in `export`. Repeat it for several."),
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="Leave the cases out of this condition only.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, as the report is to say it.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take these readers or cases in again.")] = False,
) -> None:
    """Leave readers or cases out of every result. It can be undone."""
    exclusions = api.exclude(study, reader=reader or (), case=case or (), condition=condition, reason=reason, undo=undo)
    print("Every result now leaves out:" if exclusions else "Nothing is excluded now.")
    for exclusion in exclusions:
        print(f"  {exclusion.subject}: {exclusion.reason}")
