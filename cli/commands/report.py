"""`readerlab report`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import Columns, Method, OtherProtocol, Scheduler, Sources, WorkerCount, column_mapping


def report(
    sources: Sources,
    out: Annotated[Path | None, typer.Option(help="Default: report.html, in the study if there is one.")] = None,
    trials: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Report these responses to the study's images, in place of its readers'."),
    ] = None,
    protocol: OtherProtocol = None,
    method: Method = "jackknife",
    compare: Annotated[str | None, typer.Option(metavar="FACTOR", help="Compare this factor's levels.")] = None,
    along: Annotated[
        str | None, typer.Option(metavar="FACTOR", help="Show how much of this factor is saved. Default: dose.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare with this condition or, with --compare, this level.")
    ] = None,
    columns: Columns = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Write one self-contained HTML page, running whatever is missing."""
    path = api.report(
        sources,
        out,
        trials=trials,
        protocol=protocol,
        columns=column_mapping(columns),
        method=method,
        compare=compare,
        along=along,
        reference=reference,
        workers=workers,
        scheduler=scheduler,
    )
    print(f"Wrote {path}")
