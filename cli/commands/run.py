"""`readerlab run`."""

from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import Photometer, ScreenNumber, StudyPath, Windowed, window_size


def run(
    study: StudyPath,
    reader: Annotated[str, typer.Option(metavar="ID", help="Who is reading. The same ID resumes.", show_default=False)],
    pilot: Annotated[
        bool, typer.Option("--pilot", help="Read a try-out, which is stored apart and never scored.")
    ] = False,
    photometer: Photometer = None,
    windowed: Windowed = None,
    screen: ScreenNumber = 0,
) -> None:
    """Read a study in a PsychoPy window, or resume.

    Space leaves an instruction screen, Left and Right or a click choose, Return confirms, and Escape stops.
    """
    progress = api.run(study, reader, pilot=pilot, photometer=photometer, windowed=window_size(windowed), screen=screen)
    rest = "All are saved." if progress.done == progress.planned else "Run the same command to go on."
    print(progress.washout or f"{reader} has read {progress.done} of {progress.planned} trials. {rest}")
    for concern in progress.concerns:
        print(f"Note: {concern}")
