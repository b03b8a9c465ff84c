"""`readerlab score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab import api
from readerlab.cli.option_groups import with_options
from readerlab.cli.options import (
    AsCsv,
    AsJson,
    Margin,
    Method,
    OtherProtocol,
    Prevalence,
    Reference,
    Sources,
    ThresholdAt,
)
from readerlab.cli.scoring_options import scoring_options
from readerlab.cli.table_options import table_options


@with_options(scoring_options, table_options)
def score(
    sources: Sources,
    protocol: OtherProtocol = None,
    measure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=(
                "Show this measure in full, or give `all`. Repeat it for several. The measures are "
                "pc, auc, dprime, sensitivity, specificity, sensitivity_at_specificity, specificity_at_sensitivity, "
                "partial_auc, binormal_auc, binormal_partial_auc, lroc, eroc, penalty, area, common_area, risk, bias, "
                "rmse, hit_bias, hit_rmse, grade, vgc, efficiency, cohen_kappa, linear_kappa, quadratic_kappa, "
                "fleiss_kappa, icc, icc_consistency or threshold. For free response: wafroc, afroc, "
                "wafroc1, afroc1, llf, nlf, nlf_all, mean_cost or roi_auc. Default: the usual ones that apply."
            ),
        ),
    ] = None,
    method: Method = "jackknife",
    reference: Reference = None,
    compare: Annotated[
        str | None, typer.Option(metavar="FACTOR", help="Compare this factor's levels, at each setting of the others.")
    ] = None,
    along: Annotated[
        str | None,
        typer.Option(
            metavar="FACTOR",
            help="With --compare, give the ratio of this factor, such as dose, at which the levels score alike.",
        ),
    ] = None,
    margin: Margin = None,
    prevalence: Prevalence = 0.5,
    threshold_at: ThresholdAt = None,
    curves: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write every curve's points to a new CSV file.")
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    **options: Any,
) -> None:
    """Score a study or a table, with intervals over readers and cases."""
    from readerlab.cli.printing import print_results  # pandas is slow to import, and --help doesn't need it.

    results = api.score(
        sources,
        protocol=protocol,
        measure=measure or (),
        method=method,
        reference=reference,
        compare=compare,
        along=along,
        margin=margin,
        prevalence=prevalence,
        threshold_at=threshold_at or (),
        curves=curves,
        **options,
    )
    print_results(results, as_json, as_csv, everything=bool(measure))
