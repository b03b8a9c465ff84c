"""`readerlab display`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import Photometer, ScreenNumber, Windowed, window_size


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
    from readerlab.api.commands.display import TOLERANCE

    if photometer:
        found = api.conformance(photometer, out, calibration.lower())
        for label, error in (("As measured", found.as_measured), ("Calibrated (predicted)", found.calibrated)):
            verdict = "within" if error <= TOLERANCE else "outside"
            print(f"{label}: contrast is off by up to {error:.1%}, {verdict} the {TOLERANCE:.0%} tolerance.")
        print(f"Wrote {found.plot}")
    if patterns or not photometer:
        api.show_patterns(photometer, calibration.lower(), windowed=window_size(windowed), screen=screen)
        print("Pixels reached the frame buffer unchanged.")
