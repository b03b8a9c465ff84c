"""`readerlab report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab import api
from readerlab.cli.option_groups import with_options
from readerlab.cli.options import (
    Margin,
    Method,
    OtherProtocol,
    Prevalence,
    Reference,
    Scheduler,
    Sources,
    ThresholdAt,
    WorkerCount,
)
from readerlab.cli.scoring_options import scoring_options
from readerlab.cli.table_options import table_options


@with_options(scoring_options, table_options)
def report(
    sources: Sources,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The page to write. Default: report.html, in the study if there is one."),
    ] = None,
    trials: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Report these responses to the study's images, in place of its readers'."),
    ] = None,
    protocol: OtherProtocol = None,
    measure: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Open with this measure of `score`, and rank by it.")
    ] = None,
    method: Method = "jackknife",
    compare: Annotated[str | None, typer.Option(metavar="FACTOR", help="Compare this factor's levels.")] = None,
    along: Annotated[
        str | None, typer.Option(metavar="FACTOR", help="Show how much of this factor is saved. Default: dose.")
    ] = None,
    reference: Reference = None,
    margin: Margin = None,
    prevalence: Prevalence = 0.5,
    threshold_at: ThresholdAt = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Write a report, as one HTML page. It first runs any model observers that have no current results."""
    path = api.report(
        sources,
        out,
        trials=trials,
        protocol=protocol,
        measure=measure or (),
        method=method,
        compare=compare,
        along=along,
        reference=reference,
        margin=margin,
        prevalence=prevalence,
        threshold_at=threshold_at or (),
        workers=workers,
        scheduler=scheduler,
        **options,
    )
    print(f"Wrote {path}")
