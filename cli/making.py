"""Commands that make a study."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Columns, Scheduler, WorkerCount, column_mapping, command_line

ProtocolPath = Annotated[
    Path, typer.Argument(metavar="PROTOCOL", help="A TOML file, such as one from `readerlab new`.", show_default=False)
]


def demo(out: Annotated[Path, typer.Option(help="The study folder to make.")] = Path("demo-study")) -> None:
    """Do the whole job with simulated readers. Needs no display."""
    from ..analysis import demonstration

    print(
        "Simulated readers and model observers have read a location-and-size "
        f"study.\nThe report is {demonstration.demo(out)}"
    )
    print(f"To read the study yourself:\n  {command_line('run', out, '--reader', 'me')}")


def new(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Leave it out to list them.", show_default=False)
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Default: NAME.toml.")] = None,
) -> None:
    """Write a ready-made protocol to edit."""
    from ..protocols import catalogue

    if name is None:
        for known, description in catalogue.ready_made().items():
            print(f"{known:18}{description}")
        return
    path = catalogue.new(name, out)
    print(f"Wrote {path}. Edit it, then:\n  {command_line('stimuli', path, '--out', path.with_suffix(''))}")


def preview(
    protocol: ProtocolPath, out: Annotated[Path, typer.Option(help="A PNG, PDF or SVG file.")] = Path("preview.png")
) -> None:
    """Show a few images and their spectrum, without making a study."""
    from ..analysis import making

    made = making.preview(protocol, out)
    for name, clipped in made.clipped.items():
        print(f"{name}: the display window clips {clipped:.2%} of pixels")
    print(f"Wrote {made.path}")


def stimuli(
    protocol: ProtocolPath,
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study folder.", show_default=False)],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard simulated and pilot responses to other images.")
    ] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a study folder and its images.

    Run it again to finish an interrupted study, or to give a study new observers or costs.
    """
    from ..analysis import making

    study = making.stimuli(protocol, out, replace=replace, workers=workers, scheduler=scheduler)
    for name, stored in list(study.record.conditions.items())[:24]:
        signal = study.protocol.conditions[name].signal
        solved = f", amplitude solved as {signal.amplitude.median:.4g}" if signal and stored.contrast else ""
        print(f"{name}: {stored.trials:,} trials of {stored.size[0]}x{stored.size[1]}{solved}")
    print(
        f"{out} is ready, with {len(study.conditions)} condition(s). "
        f"To read it:\n  {command_line('run', out, '--reader', 'ID')}"
    )


def export(
    source: Annotated[Path, typer.Argument(metavar="STUDY-OR-TABLE", show_default=False)],
    format: Annotated[
        str,
        typer.Option(help="csv or imrmc for responses; npz, mat, png, tiff or dicom for images.", show_default=False),
    ],
    out: Annotated[Path, typer.Option(help="A file, or a folder for png, tiff and dicom.", show_default=False)],
    columns: Columns = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a study's responses or images in another format."""
    from ..study import export as exporting

    print(f"Wrote {exporting.export(source, format, out, column_mapping(columns), overwrite=overwrite)}")
