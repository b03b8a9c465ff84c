"""`readerlab report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab import api
from readerlab.cli.options import Method, OtherProtocol, Scheduler, Sources, WorkerCount, reads_tables
from readerlab.cli.scoring_options import Cutoff, FixedReaders, Margin, MatchRadius, Rating, Sensitivity, Specificity


@reads_tables
def report(
    sources: Sources,
    out: Annotated[Path | None, typer.Option(help="Default: report.html, in the study if there is one.")] = None,
    trials: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Report these responses to the study's images, in place of its readers'."),
    ] = None,
    protocol: OtherProtocol = None,
    measure: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Open with this measure of `score`, and rank by it.")
    ] = None,
    method: Method = "jackknife",
    cutoff: Cutoff = None,
    specificity: Specificity = None,
    sensitivity: Sensitivity = None,
    match_radius: MatchRadius = None,
    rating: Rating = None,
    fixed_readers: FixedReaders = False,
    compare: Annotated[str | None, typer.Option(metavar="FACTOR", help="Compare this factor's levels.")] = None,
    along: Annotated[
        str | None, typer.Option(metavar="FACTOR", help="Show how much of this factor is saved. Default: dose.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare with this condition or, with --compare, this level.")
    ] = None,
    margin: Margin = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    **table_options: Any,
) -> None:
    """Write one self-contained HTML page, running whatever is missing."""
    path = api.report(
        sources,
        out,
        trials=trials,
        protocol=protocol,
        measure=measure or (),
        method=method,
        cutoff=cutoff,
        specificity=specificity,
        sensitivity=sensitivity,
        match_radius=match_radius,
        rating=rating,
        fixed_readers=fixed_readers,
        compare=compare,
        along=along,
        reference=reference,
        margin=margin,
        workers=workers,
        scheduler=scheduler,
        **table_options,
    )
    print(f"Wrote {path}")
