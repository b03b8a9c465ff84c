"""`readerlab simulate`."""

from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import StudyPath


def simulate(
    study: StudyPath,
    readers: Annotated[int | None, typer.Option(help="How many. Default: the protocol's, or 5.")] = None,
) -> None:
    """Add simulated readers, marked as such everywhere."""

    print(f"Added {', '.join(api.simulate(study, readers))}")
