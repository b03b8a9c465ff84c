"""The opening of a report: the winner, then each main score in a sentence, with its meaning under it."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.psychometrics import is_psychometric
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Banner, Definition, Finding, Lead, Note, Part
from readerlab.report.section import OPENING, section
from readerlab.report.terms import COST_AREAS, COST_CURVE, FIXED_ESTIMATOR, mean_title, measure_title
from readerlab.report.verdict import has_direction, ratio_verdict, verdict
from readerlab.report.wording import ShownEstimate, in_each_condition

_MOST_LISTED = 3
"""Models that the sentences go through one by one."""
_IDEAL = "The observer that makes the best possible use of the images. No reader or model does better in the long run."


@section(OPENING, position=0)
def simulation_banner(contents: ReportContents) -> Iterator[Part]:
    """Nobody should take simulated readers for people."""
    if contents.readers and contents.panel.averaged == "simulated":
        yield Banner("The readers in this report are simulated. No person's responses are in it.")


@section(OPENING, position=1)
def findings(contents: ReportContents) -> Iterator[Part]:
    """What did best, the readers' scores, and the models' where they set the scale."""
    if not contents.headline:
        return
    if lead := _lead(contents):
        yield Lead(" ".join(lead))
    yield Note("Brackets hold 95% intervals.")
    ranking = contents.scores.headline[-1]
    if any(saved.ratios for saved in contents.dose_saved):
        yield Definition.of_measure("dprime")
    if ranking in COST_AREAS:
        yield Definition("cost curve", COST_CURVE)
    yield from map(Definition.of_measure, [ranking, *contents.deciding])
    for measure in contents.scores.headline:
        # The lead has already given the readers' scores on the ranking measure, unless it ranked conditions by them.
        is_in_lead = _has_one_condition(contents, measure) or (contents.readers and not has_direction(measure))
        if measure != ranking or not is_in_lead:
            yield from (Finding(words) for words in _scores(contents, measure) if words not in lead)
        yield Definition.of_measure(measure)
    if contents.readers:
        yield from _against_the_ideal(contents)
    if any(observation.method.fixed_estimator for observation in contents.dataset.observations.values()):
        yield Definition("fixed estimator", FIXED_ESTIMATOR)  # The opening's figure shows it.


def _lead(contents: ReportContents) -> list[str]:
    """A dose that is saved is the main result, where there is one."""
    sentences = []
    for saved in contents.dose_saved:
        if saved.ratios:
            sentences += ratio_verdict(pd.DataFrame([ratio.row for ratio in saved.ratios]))
    return sentences or verdict(contents.scores)


def _has_one_condition(contents: ReportContents, measure: str) -> bool:
    """A psychometric function counts as one, though it may span several conditions, or be one of several in each."""
    if is_psychometric(measure):
        return bool(contents.rows(measure)["condition"].nunique() == 1)
    return len(contents.conditions) == 1


def _across_conditions(contents: ReportContents, rows: pd.DataFrame) -> str:
    """One measure in each condition, or at its two extremes."""
    if _has_one_condition(contents, rows["measure"].iloc[0]):
        return str(ShownEstimate.of(rows.iloc[0]))
    return in_each_condition(rows)


def _scores(contents: ReportContents, measure: str) -> Iterator[str]:
    """The readers' or, without any, those of the first few models."""
    title = measure_title(measure)
    means = contents.rows_of(None, measure)
    if len(means):
        is_mean = len(contents.readers) > 1
        score = f"{contents.panel.label}' {mean_title(measure)}" if is_mean else f"{contents.reader_noun}'s {title}"
        yield f"The {score} was {_across_conditions(contents, means)}."
    if not contents.readers:
        for model in contents.models[:_MOST_LISTED]:
            rows = contents.rows_of(model, measure)
            if len(rows):
                yield f"For {model}, the {title} was {_across_conditions(contents, rows)}."


def _against_the_ideal(contents: ReportContents) -> Iterator[Part]:
    ideals = [observation for observation in contents.dataset.observations.values() if observation.ideal]
    if not ideals:
        return
    ranking = contents.headline[-1]
    ideal_rows = contents.rows_of(ideals[0].name, ranking)
    if len(ideal_rows):
        yield Finding(f"The ideal observer's {measure_title(ranking)} was {_across_conditions(contents, ideal_rows)}.")
        yield Definition("ideal observer", _IDEAL)
    means = contents.rows_of(None, "efficiency")
    if len(means):
        if "efficiency" not in contents.headline:
            yield Finding(f"The {contents.panel.label}' efficiency was {_across_conditions(contents, means)}.")
        yield Definition.of_measure("efficiency")
        yield Definition.of_measure("dprime")
    bounds = [ideal.method for ideal in ideals if ideal.name == ideals[0].name and ideal.method.lower_bound]
    if bounds:
        where = "" if len(bounds) == len(ideal_rows) else " in some conditions"
        titles = " or ".join(dict.fromkeys(str(method.title) for method in bounds))
        yield Finding(
            f"The ideal observer was approximated{where} by {titles}. The true one may do better, and efficiency "
            "against it may then be lower."
        )
