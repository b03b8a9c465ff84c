"""Arguments that several commands share."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from readerlab.core.errors import InputError

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder.", show_default=False)]
ProtocolPath = Annotated[
    Path, typer.Argument(metavar="PROTOCOL", help="A TOML file, such as one from `readerlab new`.", show_default=False)
]
Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="STUDY-OR-TABLE...",
        help="A study folder, or tables: CSV, Excel, JAFROC, iMRMC, R, ViewDEX, PsychoPy and others.",
        show_default=False,
    ),
]
OtherProtocol = Annotated[
    Path | None,
    typer.Option(
        "--protocol", metavar="FILE", help="Take costs and observers from this protocol, where it states them."
    ),
]
Method = Annotated[str, typer.Option(metavar="NAME", help="How to find standard errors: jackknife, delong or ustat.")]
Margin = Annotated[
    float | None,
    typer.Option(
        metavar="NUMBER", help="Also test that each side is no worse than the other by this much, in the main measure."
    ),
]
Prevalence = Annotated[float, typer.Option(metavar="PROPORTION", help="The share of images with a signal, for `risk`.")]
ThresholdAt = Annotated[
    list[float] | None,
    typer.Option(metavar="PROPORTION", help="Give the signal level at this proportion correct, such as 0.8."),
]
Reference = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Compare the others with this condition, or this reader of a table. With --compare, name a level.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print the results as CSV.")]
WorkerCount = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="How many processes to use. Default: one for each core."),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use the Dask cluster at this address.")]
Windowed = Annotated[
    str | None,
    typer.Option(metavar="WxH", help="Use a window of this size, such as 1200x700, instead of the full screen."),
]
ScreenNumber = Annotated[int, typer.Option("--screen", metavar="N", help="Which monitor to use, counted from 0.")]
Photometer = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="This display's photometer readings: a table of level and luminance."),
]


def window_size(given: str | None) -> tuple[int, int] | None:
    """The --windowed option as a width and a height."""
    if not given:
        return None
    match = re.fullmatch(r"([0-9]+)x([0-9]+)", given.lower())
    if not match:
        raise InputError("Write --windowed as WIDTHxHEIGHT, such as 1200x700.")
    return int(match[1]), int(match[2])


def command_line(*arguments: object) -> str:
    """A command that can be pasted, also where readerlab is not on the PATH."""
    program = sys.argv[0]
    on_path = shutil.which("readerlab")
    if on_path and Path(on_path).resolve() == Path(program).resolve():
        program = "readerlab"
    return shlex.join([program, *map(str, arguments)])
