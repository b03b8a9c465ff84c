"""Commands that give results."""

from pathlib import Path
from typing import Annotated

import typer

from .options import (
    AsCsv,
    AsJson,
    Columns,
    Method,
    OtherProtocol,
    Scheduler,
    Sources,
    StudyPath,
    WorkerCount,
    column_mapping,
)


def observe(
    study: StudyPath,
    protocol: OtherProtocol = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Run the protocol's model observers, and score them."""
    from ..analysis import observing
    from .printing import print_results

    print_results(observing.observe(study, protocol=protocol, workers=workers, scheduler=scheduler), as_json, as_csv)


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
    from ..analysis import scoring
    from .printing import print_results

    mapping = column_mapping(columns)
    options = {"method": method, "reference": reference, "margin": margin, "prevalence": prevalence}
    results = scoring.score(sources, protocol=protocol, measure=measure or (), columns=mapping, **options)  # type: ignore[arg-type]
    if curves:
        from ..stimuli.sheets import csv_text
        from ..study.disk import write_whole
        from ..study.outputs import claim_file

        points = scoring.curves(sources, protocol=protocol, columns=mapping)
        write_whole(claim_file(curves), csv_text(points))
    print_results(results, as_json, as_csv, everything=bool(measure))


def fit(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY-OR-TABLE",
            help="A table alone gives double-pass noise or feature weights.",
            show_default=False,
        ),
    ],
    trials: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Responses to the study's images, or a pc or dprime for each condition."),
    ] = None,
    observer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Fit only these. Default: every linear observer.")
    ] = None,
    noise: Annotated[
        str | None, typer.Option(help="Where internal noise enters: decision, uniform, variance or covariance.")
    ] = None,
    tune: Annotated[
        bool | None, typer.Option(help="Also fit the channels' width or the eye filter's peak.", show_default=False)
    ] = None,
    protocol: OtherProtocol = None,
    columns: Columns = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Fit model observers to readers."""
    from ..analysis.fitting import command
    from .printing import print_notes, print_results

    results = command.fit(
        source,
        trials=trials,
        columns=column_mapping(columns),
        protocol=protocol,
        observers=observer or (),
        noise=noise,
        tune=tune,
    )
    print_results(results, as_json, as_csv)
    print_notes(f"Saved {path}" for path in results.files)


def plan(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="PILOT...", help="A study, tables, or a protocol to simulate.", show_default=False),
    ],
    measure: Annotated[str | None, typer.Option(help="Default: pc, or auc for ratings.")] = None,
    effect: Annotated[float | None, typer.Option(help="The difference to detect. Default: the pilot's.")] = None,
    readers: Annotated[
        list[int] | None, typer.Option(help="Numbers of readers to consider. Repeat it for several.")
    ] = None,
    cases: Annotated[int | None, typer.Option(min=2, help="Also give the power with this many cases.")] = None,
    power: float = 0.8,
    alpha: float = 0.05,
    compare: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Twice: two conditions, or a condition and an observer.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Write power against cases to this PNG, SVG or PDF file.")] = None,
    protocol: OtherProtocol = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Find the readers and cases that a study needs."""
    from ..analysis import planning
    from .printing import print_notes, print_table

    made = planning.plan(
        sources,
        measure=measure,
        effect=effect,
        readers=readers or planning.USUAL_READERS,
        cases=cases,
        power=power,
        alpha=alpha,
        compare=compare or (),
        protocol=protocol,
        columns=column_mapping(columns),
        plot=plot,
    )
    if as_json:
        print(made.to_json())
    else:
        print(
            f"{made.comparison}: to detect a difference of {made.effect:.4g} in {made.measure}, "
            f"with power {power:g} at level {alpha:g}\n"
        )
        print_table(made.table.round(3), "  ")
    print_notes(made.notes)


def report(
    sources: Sources,
    out: Annotated[Path | None, typer.Option(help="Default: report.html, in the study if there is one.")] = None,
    protocol: OtherProtocol = None,
    method: Method = "jackknife",
    columns: Columns = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Write one self-contained HTML page, running whatever is missing."""
    from ..analysis.report import page

    path = page.report(
        sources,
        out,
        protocol=protocol,
        columns=column_mapping(columns),
        method=method,
        workers=workers,
        scheduler=scheduler,
    )
    print(f"Wrote {path}")
