"""The report's tables of scores, and of the differences between them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import starmap

import pandas as pd

from readerlab.analysis.measures.catalogue import WHY_COMMON_AREA
from readerlab.report.contents import ReportContents
from readerlab.report.coverage import coverage, sampled_units
from readerlab.report.parts import Definition, Note, Part, ReportTable
from readerlab.report.section import section
from readerlab.report.tables import differences_table, outside_the_mean, p_value_meanings, results_table
from readerlab.report.terms import measure_definition
from readerlab.report.wording import listing

_MOST_UNFOLDED_CONDITIONS = 6
_MOST_UNFOLDED_DIFFERENCES = 12
_UNPROCESSED = "The ideal observer of the images before they were processed. No processing can beat it."
_COMPARISONS = {
    "conditions": "Between conditions.",
    "readers": "Readers against {each} on the same cases. A {model} is fixed, and is not in the readers' mean.",
    "observer": "Between conditions, for {each}.",
}


@section("Scores", position=20)
def score_tables(contents: ReportContents) -> Iterator[Part]:
    """The means and the models, and folded away, each reader."""
    if not contents.headline:
        return
    rows = pd.concat(contents.rows(measure) for measure in contents.tabulated)
    is_one_reader = rows["reader"].notna() & (rows["kind"] != "observer")
    several_readers = rows.loc[is_one_reader, "reader"].nunique() > 1
    left_out = rows.loc[outside_the_mean(rows), "reader"].unique() if several_readers else []
    apart = f" The mean leaves out {listing(left_out)}." if len(left_out) else ""
    yield ReportTable(
        "scores",
        results_table(rows[~is_one_reader] if several_readers else rows, "measure"),
        contents.scores.results,
        f"Scores, with 95% intervals.{apart} The long form holds every measure and every reader.",
        folded=len(contents.conditions) > _MOST_UNFOLDED_CONDITIONS,
    )
    if several_readers:
        each = rows[is_one_reader]
        caption = f"Each reader. These intervals cover {sampled_units(contents)} only."
        yield ReportTable("readers", results_table(each, "measure"), each, caption, folded=True)


@section("Scores", position=21)
def terms_of_the_table(contents: ReportContents) -> Iterator[Part]:
    """The table's measures and observers. The page drops those that the opening has explained."""
    for measure in contents.tabulated:
        if measure_definition(measure):
            yield Definition.of_measure(measure)
    observations = contents.dataset.observations.values()
    if any(observation.method.unprocessed for observation in observations):
        yield Definition("unprocessed", _UNPROCESSED)


@section("Scores", position=22)
def score_notes(contents: ReportContents) -> Iterator[Part]:
    """What scoring had to say, which includes any observer that could not run."""
    for note in contents.scores.notes:
        if WHY_COMMON_AREA not in note and note not in contents.concerns:  # Those have places of their own.
            yield Note(note)


@section("Differences", position=50)
def difference_tables(contents: ReportContents) -> Iterator[Part]:
    """The main measures' differences, in a table for each kind of comparison."""
    differences = contents.scores.differences
    if differences.empty:
        return
    each = f"{'the' if len(contents.models) == 1 else 'each'} {contents.model_noun}"
    for comparison, words in _COMPARISONS.items():
        rows = differences[differences["comparison"] == comparison]
        shown = rows[rows["measure"].isin(contents.compared)]
        if shown.empty:
            continue
        caption = words.format(each=each, model=contents.model_noun)
        if comparison != "observer":
            caption += f" The intervals {coverage(contents, shown['measure'])}."
        is_an_aside = comparison == "observer" and bool(contents.readers)
        folded = is_an_aside or shown["measure"].isin(contents.headline).sum() > _MOST_UNFOLDED_DIFFERENCES
        table = differences_table(shown)
        yield ReportTable(f"differences-{comparison}", table, rows, caption, folded)
        yield from starmap(Definition, p_value_meanings(table, shown).items())
