"""`readerlab display`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import Photometer, ScreenNumber, Windowed, window_size


def display(
    photometer: Photometer = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the conformance plot goes.")] = Path(
        "conformance.png"
    ),
    calibration: Annotated[
        str, typer.Option(metavar="NAME", help="The curve that the display should follow: gsdf or linear.")
    ] = "gsdf",
    patterns: Annotated[
        bool, typer.Option("--patterns", help="Also show the patterns, calibrated by the readings.")
    ] = False,
    windowed: Windowed = None,
    screen: ScreenNumber = 0,
) -> None:
    """Check a display with test patterns or a photometer.

    With --photometer, this plots how well the display conforms to the calibration.
    """
    if photometer:
        found = api.conformance(photometer, out, calibration.lower())
        print(found)
        print(f"Wrote {found.plot}")
    if patterns or not photometer:
        api.show_patterns(photometer, calibration.lower(), windowed=window_size(windowed), screen=screen)
        print("Pixels reached the frame buffer unchanged.")
