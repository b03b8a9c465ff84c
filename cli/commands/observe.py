"""`readerlab observe`."""

from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import AsCsv, AsJson, OtherProtocol, Scheduler, StudyPath, WorkerCount


def observe(
    study: StudyPath,
    protocol: OtherProtocol = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Show this measure in full, or give `all`. `score --help` lists them."),
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Run the protocol's model observers, and score them."""
    from readerlab.cli.printing import print_results

    results = api.observe(study, protocol=protocol, measure=measure or (), workers=workers, scheduler=scheduler)
    print_results(results, as_json, as_csv, everything=bool(measure))
