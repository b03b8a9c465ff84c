"""`readerlab export`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import Columns, column_mapping
from readerlab.core.text import listed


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
    path = api.export(source, format, out, column_mapping(columns), overwrite=overwrite)
    print(f"Wrote {path}")
    if format.lower() == "dicom":
        conditions = api.Study(source).protocol.conditions
        unsized = [name for name, each in conditions.items() if each.uses_files and not each.geometry.pixel_mm]
        if unsized:
            print(f"The images of {listed(unsized)} have no PixelSpacing, as their files gave no pixel size.")
