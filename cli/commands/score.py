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
    curves: Annotated[Path | None, typer.Option(help="Also write every curve's points to this CSV file.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Score a study or a table, with intervals over readers and cases."""
    from readerlab.cli.printing import print_results

    mapping = column_mapping(columns)
    options = {"method": method, "reference": reference, "margin": margin, "prevalence": prevalence}
    results = api.score(sources, protocol=protocol, measure=measure or (), columns=mapping, **options)  # type: ignore[arg-type]
    if curves:
        from readerlab.core.disk import write_whole
        from readerlab.core.outputs import claim_file
        from readerlab.core.sheets import csv_text

        points = api.curves(sources, protocol=protocol, columns=mapping)
        write_whole(claim_file(curves), csv_text(points))
    print_results(results, as_json, as_csv, everything=bool(measure))
