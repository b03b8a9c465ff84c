"""What was excluded and why, with the headline figures both ways."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.results import Results
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Finding, Part, ReportTable
from readerlab.report.section import OPENING, section
from readerlab.report.terms import measure_title
from readerlab.report.wording import BLANK, ShownEstimate
from readerlab.study.changes import exclusion_notes

_HEADING = "Exclusions"
_KEYS = ["measure", "of", "condition"]


@section(OPENING, position=3)
def in_the_opening(contents: ReportContents) -> Iterator[Part]:
    """Nobody should read the findings without knowing that something was left out."""
    if contents.study:
        for note in exclusion_notes(contents.study):
            yield Finding(f"{note} The section on exclusions gives the main results both ways.")


@section(_HEADING, position=95)
def what_was_excluded(contents: ReportContents) -> Iterator[Part]:
    """Each exclusion, with its reason and its date."""
    if not contents.study or not contents.study.exclusions:
        return
    rows = [(exclusion.subject, exclusion.reason, exclusion.time[:10]) for exclusion in contents.study.exclusions]
    table = pd.DataFrame(rows, columns=["excluded", "reason", "date"])
    yield ReportTable("exclusions", table, table, "What every other result in this report leaves out.")


@section(_HEADING, position=96)
def both_ways(contents: ReportContents) -> Iterator[Part]:
    """The headline figures with the exclusions, and as if there were none."""
    if contents.scores_with_nothing_excluded is None or not contents.headline:
        return
    ways = {
        "with the exclusions": _headline_rows(contents, contents.scores),
        "with nothing excluded": _headline_rows(contents, contents.scores_with_nothing_excluded),
    }
    cells: dict[tuple[str, ...], dict[str, ShownEstimate]] = {}
    for way, rows in ways.items():
        for _, row in rows.iterrows():
            names = (measure_title(row["measure"]), row["of"], row["condition"])
            cells.setdefault(names, {})[way] = ShownEstimate.of(row)
    shown = pd.DataFrame(
        [[*names, *(estimates.get(way, BLANK) for way in ways)] for names, estimates in cells.items()],
        columns=[*_KEYS, *ways],
    )
    data = pd.concat(rows[[*_KEYS, "estimate", "low", "high"]].assign(analysis=way) for way, rows in ways.items())
    caption = (
        "The main results both ways, with 95% intervals. A case is not shown once it has been excluded, so readers "
        "who had not yet read it have no answer to count."
    )
    yield ReportTable("exclusions-both-ways", shown, data, caption)


def _headline_rows(contents: ReportContents, scores: Results) -> pd.DataFrame:
    """The readers' means and the differences between their conditions, or without readers, each model's scores."""
    rows = scores.results[scores.results["measure"].isin(contents.scores.headline)]
    means = rows[rows["reader"].isna()].assign(of=contents.panel.label)
    if means.empty:
        return rows.assign(of=rows["reader"])
    differences = scores.differences
    if differences.empty:
        return means
    differences = differences[
        (differences["measure"] == contents.scores.headline[-1]) & (differences["comparison"] == "conditions")
    ]
    pairs = differences["a"].astype(str) + " − " + differences["b"].astype(str)
    return pd.concat([means, differences.assign(of=contents.panel.label, condition=pairs)])
