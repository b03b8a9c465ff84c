"""The opening of a report: the answer in sentences, and what its measures mean."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.measures.catalogue import MEASURES, WHY_COMMON_AREA
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Banner, Definition, Finding, Paragraph, Part
from readerlab.report.section import OPENING, section
from readerlab.report.wording import COST_AREAS, ShownEstimate, listing, measure_title, more_is_better, p_clause

_MOST_LISTED = 3
"""Conditions, or models, that the sentences go through one by one."""
_SIGNIFICANT = 0.05


@section(OPENING, position=0)
def simulation_banner(contents: ReportContents) -> Iterator[Part]:
    """Nobody should take simulated readers for people."""
    if contents.readers and contents.panel.averaged == "simulated":
        yield Banner("The readers in this report are simulated. No person's responses are in it.")


@section(OPENING, position=1)
def findings(contents: ReportContents) -> Iterator[Part]:
    """The readers' scores, the models' where they set the scale, and whether the conditions differ."""
    if not contents.headline:
        return
    for words in [*_reader_findings(contents), *_model_findings(contents), *_condition_findings(contents)]:
        yield Finding(words)


@section(OPENING, position=4)
def areas_of_the_opening(contents: ReportContents) -> Iterator[Part]:
    """Where the task has costs, their areas are the main result."""
    if contents.has_costs:
        yield from _area_definitions(contents)


@section("Scores", position=21)
def areas_of_the_table(contents: ReportContents) -> Iterator[Part]:
    """Under the default costs, only the table of scores has them."""
    if not contents.has_costs:
        yield from _area_definitions(contents)


def _area_definitions(contents: ReportContents) -> Iterator[Part]:
    if contents.scored(*COST_AREAS):
        for area in COST_AREAS:
            yield Definition(f"{MEASURES[area].title} ({area})", MEASURES[area].definition)
        yield Paragraph(WHY_COMMON_AREA)


def _condition(name: str) -> str:
    """A bare number would read as a result."""
    return name if any(character.isalpha() for character in name) else f"condition {name}"


def _across_conditions(contents: ReportContents, rows: pd.DataFrame) -> str:
    """One measure in each condition, or at its two extremes."""
    if len(contents.conditions) == 1:
        return str(ShownEstimate.of(rows.iloc[0]))
    rows = rows.dropna(subset="estimate")
    phrases = [f"{ShownEstimate.of(row)} in {_condition(row['condition'])}" for row in rows.to_dict("records")]
    if len(rows) <= _MOST_LISTED:
        return listing(phrases) or "unknown"
    return f"between {phrases[rows['estimate'].argmin()]} and {phrases[rows['estimate'].argmax()]}"


def _reader_findings(contents: ReportContents) -> Iterator[str]:
    if len(contents.readers) > 1:
        whose = f"The {len(contents.readers)} {contents.panel.label}' mean"
    else:
        whose = f"The one {contents.reader_noun}'s"
    for measure in contents.headline:
        means = contents.rows_of(None, measure)
        if len(means):
            yield f"{whose} {measure_title(measure)} was {_across_conditions(contents, means)}."
            whose = "Their"


def _model_findings(contents: ReportContents) -> Iterator[str]:
    """Beside readers only the ideal observer is worth a sentence. Alone, the first few models are."""
    ranked = contents.headline[-1]
    if not contents.readers:
        for model in contents.models[:_MOST_LISTED]:
            for measure in contents.headline:
                model_rows = contents.rows_of(model, measure)
                if len(model_rows):
                    yield f"For {model}, the {measure_title(measure)} was {_across_conditions(contents, model_rows)}."
        return
    ideals = [observation for observation in contents.dataset.observations.values() if observation.ideal]
    if not ideals:
        return
    ideal_rows = contents.rows_of(ideals[0].name, ranked)
    if len(ideal_rows):
        yield f"The ideal observer's {measure_title(ranked)} was {_across_conditions(contents, ideal_rows)}."
    means = contents.rows_of(None, "efficiency")
    if len(means):
        yield (
            f"The {contents.panel.label}' efficiency, the square of their d′ over the ideal observer's, "
            f"was {_across_conditions(contents, means)}."
        )
    bounds = [ideal.method for ideal in ideals if ideal.name == ideals[0].name and ideal.method.lower_bound]
    if bounds:
        where = "" if len(bounds) == len(ideal_rows) else " in some conditions"
        titles = " or ".join(dict.fromkeys(str(method.title) for method in bounds))
        yield (
            f"The ideal observer was approximated{where} by {titles}. The true one may do better, and efficiency "
            "against it may then be lower."
        )


def _condition_findings(contents: ReportContents) -> Iterator[str]:
    differences = contents.scores.differences
    if differences.empty:
        return
    measure = contents.headline[-1]
    rows = differences[(differences["measure"] == measure) & (differences["comparison"] == "conditions")]
    title = measure_title(measure)
    if len(rows) > 1:
        significant = (rows["p_adjusted"] < _SIGNIFICANT).sum()
        yield (
            f"After Holm's adjustment, {significant} of the {len(rows)} pairs of conditions that were compared "
            f"differ in {title} at the {_SIGNIFICANT:.0%} level."
        )
    elif len(rows) == 1:
        row = rows.iloc[0]
        first, second = _condition(row["a"]), _condition(row["b"])
        evidence = f"{first} − {second} = {ShownEstimate.of(row)}"
        if pd.isna(row["p"]):
            yield f"In {title}, {evidence}. The data are too few to test that."
        elif row["p"] >= _SIGNIFICANT:
            yield f"The conditions did not clearly differ in {title}: {evidence}, {p_clause(row['p'])}."
        else:
            first_is_better = (row["estimate"] > 0) == more_is_better(measure)
            better, worse = (first, second) if first_is_better else (second, first)
            yield f"By {title}, {better} was better than {worse}: {evidence}, {p_clause(row['p'])}."
