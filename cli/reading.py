"""Commands for collecting responses."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Photometer, ScreenNumber, StudyPath, Windowed, window_size


def run(
    study: StudyPath,
    reader: Annotated[str, typer.Option(metavar="ID", help="Who is reading. The same ID resumes.", show_default=False)],
    pilot: Annotated[bool, typer.Option("--pilot", help="A try-out, stored apart and never scored.")] = False,
    photometer: Photometer = None,
    windowed: Windowed = None,
    screen: ScreenNumber = 0,
) -> None:
    """Read a study in a PsychoPy window, or resume.

    Space leaves an instruction screen, Left and Right or a click choose, Return confirms, and Escape stops.
    """
    from ..experiment import running

    progress = running.run(
        study, reader, pilot=pilot, photometer=photometer, windowed=window_size(windowed), screen=screen
    )
    rest = "All are saved." if progress.done == progress.planned else "Run the same command to go on."
    print(f"{reader} has read {progress.done} of {progress.planned} trials. {rest}")


def display(
    photometer: Photometer = None,
    out: Annotated[Path, typer.Option(help="Where the conformance plot goes.")] = Path("conformance.png"),
    calibration: Annotated[str, typer.Option(help="gsdf or linear.")] = "gsdf",
    patterns: Annotated[
        bool, typer.Option("--patterns", help="Also show the patterns, calibrated by the readings.")
    ] = False,
    windowed: Windowed = None,
    screen: ScreenNumber = 0,
) -> None:
    """Show test patterns, or plot conformance from photometer readings."""
    from ..experiment import display_check

    if photometer:
        found = display_check.conformance(photometer, out, calibration.lower())
        for label, error in (("As measured", found.as_measured), ("Calibrated (predicted)", found.calibrated)):
            verdict = "within" if error <= display_check.TOLERANCE else "outside"
            print(
                f"{label}: contrast is off by up to {error:.1%}, {verdict} the {display_check.TOLERANCE:.0%} tolerance."
            )
        print(f"Wrote {found.plot}")
    if patterns or not photometer:
        display_check.show_patterns(photometer, calibration.lower(), windowed=window_size(windowed), screen=screen)
        print("Pixels reached the frame buffer unchanged.")


def status(study: StudyPath) -> None:
    """Show who has read what."""
    from ..study import stations
    from .printing import print_table

    table = stations.status(study).dropna(axis=1, how="all")
    if table.empty:
        print("Nobody has read this study yet.")
    else:
        print_table(table.round(3))


def merge(
    study: StudyPath,
    others: Annotated[
        list[Path],
        typer.Argument(metavar="OTHER...", help="Copies of the study, or readers' .sqlite files.", show_default=False),
    ],
) -> None:
    """Bring in readers from other stations."""
    from ..study import stations

    for reader, outcome in stations.merge(study, *others).items():
        print(f"{reader}: {outcome}")


def simulate(
    study: StudyPath,
    readers: Annotated[int | None, typer.Option(help="How many. Default: the protocol's, or 5.")] = None,
) -> None:
    """Add simulated readers, marked as such everywhere."""
    from ..analysis import simulation

    print(f"Added {', '.join(simulation.simulate(study, readers))}")
