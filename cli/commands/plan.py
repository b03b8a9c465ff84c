"""`readerlab plan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab import api
from readerlab.cli.option_groups import with_options
from readerlab.cli.options import AsJson, OtherProtocol
from readerlab.cli.scoring_options import scoring_options
from readerlab.cli.table_options import table_options


@with_options(scoring_options, table_options)
def plan(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="PILOT...", help="A study, tables, or a protocol to simulate.", show_default=False),
    ],
    measure: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The measure to plan for. Default: pc, auc for ratings, wafroc for free response."
        ),
    ] = None,
    effect: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="The difference to detect. Default: the pilot's.")
    ] = None,
    readers: Annotated[
        list[int] | None, typer.Option(metavar="N", help="A number of readers to consider. Repeat it for several.")
    ] = None,
    cases: Annotated[int | None, typer.Option(metavar="N", help="Also give the power with this many cases.")] = None,
    power: Annotated[float, typer.Option(metavar="PROPORTION", help="The chance of detecting the difference.")] = 0.8,
    alpha: Annotated[
        float, typer.Option(metavar="PROPORTION", help="The significance level of the two-sided test.")
    ] = 0.05,
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give it twice, to name two conditions, or a condition and an observer."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write power against cases to this PNG, SVG or PDF file.")
    ] = None,
    protocol: OtherProtocol = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find how many readers and cases a study needs."""
    # These bring in pandas, which is slow to import and which --help doesn't need.
    from readerlab.api.commands.plan import USUAL_READERS
    from readerlab.cli.printing import print_notes
    from readerlab.report.terminal import summary

    sizes = api.plan(
        sources,
        measure=measure,
        effect=effect,
        readers=readers or USUAL_READERS,
        cases=cases,
        power=power,
        alpha=alpha,
        compare=compare or (),
        protocol=protocol,
        plot=plot,
        **options,
    )
    if as_json:
        print(sizes.to_json())
    else:
        print(summary(sizes))
    print_notes(sizes.notes)
