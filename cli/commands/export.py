"""`readerlab export`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from readerlab import api
from readerlab.cli.option_groups import with_options
from readerlab.cli.options import Sources
from readerlab.cli.table_options import table_options
from readerlab.core.text import listed
from readerlab.study.tables.options import TableOptions

_FORMAT_HELP = (
    "For responses: csv, imrmc or jafroc. For images: npz, mat, png, tiff, dicom or nifti. "
    "For a list of each case's file and patient: files."
)


@with_options(table_options)
def export(
    sources: Sources,
    format: Annotated[str, typer.Option(metavar="NAME", help=_FORMAT_HELP, show_default=False)],
    out: Annotated[
        Path,
        typer.Option(metavar="PATH", help="A file, or a folder for png, tiff, dicom and nifti.", show_default=False),
    ],
    match_radius: Annotated[
        str | None,
        typer.Option(
            metavar="LENGTH", help="With --format jafroc, how near to a lesion a mark must be: 5 (pixels) or 2.5mm."
        ),
    ] = None,
    protocol: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --format files, the protocol that the study was made from."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the files if they exist.")] = False,
    **options: Any,
) -> None:
    """Write a study's responses or images in another format."""
    from readerlab.api.commands.export import write_export  # Only this command should pay for its imports.

    for path in write_export(sources, format, out, match_radius, protocol, overwrite, cast(TableOptions, options)):
        print(f"Wrote {path}")
    if format.lower() == "dicom":
        conditions = api.Study(sources[0]).protocol.conditions
        unsized = [name for name, each in conditions.items() if each.uses_files and not each.geometry.pixel_mm]
        if unsized:
            print(f"The images of {listed(unsized)} have no PixelSpacing, as their files gave no pixel size.")
