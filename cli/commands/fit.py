"""`readerlab fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab import api
from readerlab.cli.option_groups import with_options
from readerlab.cli.options import AsCsv, AsJson, OtherProtocol
from readerlab.cli.table_options import table_options


@with_options(table_options)
def fit(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY-OR-TABLE",
            help="A study folder. A table without one gives the noise from repeated trials, or features' weights.",
            show_default=False,
        ),
    ],
    trials: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Responses to the study's images, or a pc or dprime for each condition."),
    ] = None,
    observer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Fit only this observer. Repeat it for several. Default: the linear ones and your own."
        ),
    ] = None,
    noise: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="Where internal noise enters: decision, uniform, variance or covariance."),
    ] = None,
    tune: Annotated[
        bool | None, typer.Option(help="Also fit the channels' width or the eye filter's peak.", show_default=False)
    ] = None,
    measure: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Show this measure in full, such as lapse, or give `all`.")
    ] = None,
    protocol: OtherProtocol = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    **options: Any,
) -> None:
    """Fit model observers to readers."""
    from readerlab.cli.printing import print_notes, print_results  # It loads pandas, which start-up must not.
    from readerlab.report.wording import listing

    results = api.fit(
        source,
        trials=trials,
        protocol=protocol,
        observers=observer or (),
        noise=noise,
        tune=tune,
        measure=measure or (),
        **options,
    )
    print_results(results, as_json, as_csv, everything=bool(measure))
    if results.files:
        print_notes([f"Saved {listing(map(str, results.files))}"])
