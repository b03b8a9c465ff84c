"""`readerlab simulate`."""

from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import StudyPath


def simulate(
    study: StudyPath,
    readers: Annotated[
        int | None, typer.Option(metavar="N", help="How many to add. Default: the protocol's, or 5.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard the earlier simulated readers.")] = False,
) -> None:
    """Add simulated readers, marked as such everywhere."""
    added = api.simulate(study, readers, replace=replace)
    print(f"Added {', '.join(added)}")
