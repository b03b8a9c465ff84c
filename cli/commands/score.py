"""`readerlab score`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import (
    AsCsv,
    AsJson,
    Columns,
    Method,
    OtherProtocol,
    Sources,
    column_mapping,
)


def score(
    sources: Sources,
    protocol: OtherProtocol = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(
            help=(
                "pc, auc, dprime, lroc, eroc, penalty, area, common_area, risk, bias, rmse, "
                "efficiency or threshold. Default: all that apply."
            )
        ),
    ] = None,
    method: Method = "jackknife",
    columns: Columns = None,
    reference: Annotated[
        str | None, typer.Option(metavar="CONDITION", help="Compare every other condition with this one.")
    ] = None,
    margin: Annotated[float | None, typer.Option(help="Also test non-inferiority, with this margin.")] = None,
    prevalence: Annotated[float, typer.Option(help="For the risk.")] = 0.5,
    curves: Annotated[Path | None, typer.Option(help="Also write every curve's points to a new CSV file.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Score a study or a table, with intervals over readers and cases."""
    from readerlab.cli.printing import print_results  # pandas is slow to import, and --help doesn't need it.

    results = api.score(
        sources,
        protocol=protocol,
        measure=measure or (),
        method=method,
        columns=column_mapping(columns),
        reference=reference,
        margin=margin,
        prevalence=prevalence,
        curves=curves,
    )
    print_results(results, as_json, as_csv, everything=bool(measure))
