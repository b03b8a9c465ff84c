"""`readerlab pack`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import StudyPath, command_line


def pack(
    study: StudyPath,
    out: Annotated[Path, typer.Option(metavar="STATION", help="A new folder for the station.", show_default=False)],
    places: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many new readers may begin there. Default: the protocol's readers, or 20."),
    ] = None,
) -> None:
    """Make a copy of a study for a reading station. It holds neither the answers nor the conditions' names."""
    station = api.Study(api.pack(study, out, places=places))
    if station.knows_truth:
        print("This study gives feedback on its trials, so the station has their answers.")
    elif station.protocol.common.procedure.feedback != "none":
        print("The station has no answers to the main trials, so its readers get no score after a block.")
    print(f"{out} is ready. Its key stays in {study}, so keep that folder.")
    print(f"To read it:\n  {command_line('run', out, '--reader', 'ID')}")
    print(f"To bring the answers back:\n  {command_line('merge', study, out)}")
