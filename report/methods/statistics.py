"""The methods paragraphs on measures and costs, and on the statistical analysis and its software."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from readerlab.analysis.measures.catalogue import describe
from readerlab.analysis.remarks import cutoff_rule, matching_rule
from readerlab.report.contents import ReportContents
from readerlab.report.methods.intervals import interval_sentences, standard_error_sentences, testing_sentences
from readerlab.report.methods.thresholds import threshold_sentences
from readerlab.report.terms import COST_AREAS, titled
from readerlab.report.wording import listing, sentence
from readerlab.study.record import package_versions

_SYMBOLS = "uvwqrsmn"
_SPELLED_OUT = {
    "dprime": "the detectability d′",
    "auc": "the area under the empirical receiver operating characteristic (ROC) curve",
    "lroc": "the localisation ROC (LROC) area",
    "eroc": "the estimation ROC (EROC) area",
}


def measure_sentences(contents: ReportContents) -> Iterator[str]:
    """What was measured, and what each outcome cost."""
    if contents.cells:
        yield from matching_rule(contents.dataset)
        yield from _measures(contents)
        yield from cutoff_rule(contents.dataset, contents.scores.results.dropna(axis=1, how="all").to_dict("records"))
    yield from _costs(contents)


def statistics_paragraphs(contents: ReportContents) -> list[Iterator[str]]:
    """The sentences on standard errors and tests, on intervals, on psychometric functions and on the software."""
    return [_variances_and_tests(contents), interval_sentences(contents), threshold_sentences(contents), _software()]


def _variances_and_tests(contents: ReportContents) -> Iterator[str]:
    yield from _pairing_of_conditions(contents)
    units = [side.units for cell in contents.cells for side in (cell.present, cell.absent)]
    if any(len(np.unique(each)) < len(each) for each in units):
        yield "Observations of the same case or patient were analysed as one cluster."
    yield from standard_error_sentences(contents)
    yield from testing_sentences(contents)


def _software() -> Iterator[str]:
    versions = listing(f"{name} {version}" for name, version in package_versions().items())
    yield f"The analysis used {versions}."


def _measures(contents: ReportContents) -> Iterator[str]:
    """Each measure in the table of scores is defined, with whatever choice of the user's it rests on."""
    rules = contents.dataset.rules()
    for name in contents.tabulated:
        description = describe(name)
        if description is None or name in COST_AREAS:
            continue
        subject = _SPELLED_OUT.get(name, titled(name))
        cited = f" ({description.source})" if description.source else ""
        definition = description.definition.removesuffix(".")
        yield sentence(f"{subject}{cited} is {definition[0].lower()}{definition[1:]}")
        if name in contents.dataset.measures and (note := contents.dataset.measures[name].note(rules)):
            yield note
    if "risk" in contents.tabulated:
        yield f"The risk was taken at a prevalence of {contents.rows('risk')['prevalence'].max():g}."
    if contents.dataset.options.rating:
        yield f"The answers to '{contents.dataset.options.rating}' served as the ratings."


def _costs(contents: ReportContents) -> Iterator[str]:
    costs, rows = contents.dataset.costs, contents.rows("common_area")
    if not costs or not contents.has_costs or not contents.scored("common_area", "mean_cost"):
        return
    if rows.empty:
        words = costs.settings.in_words(costs.estimate)
        yield _with_symbols(
            "The cost of a case was the sum over its lesions and its marks. "
            f"A missed lesion cost {words.false_negative}. A false mark cost {words.false_positive}. "
            f"A lesion that was found cost {words.true_positive}. "
            f"A lesion-free case with no mark cost {words.true_negative}."
        )
        return
    yield f"Each outcome had a cost. {_with_symbols(costs.explanation())}"
    yield (
        "The risk-based estimation ROC (RB-EROC) curve, or cost curve, is the mean cost of signal-present images "
        "against that of signal-absent ones, as the threshold moves (Clarkson 2019). The area under it and the "
        "weighted two-alternative forced-choice (2AFC) RB-EROC area are Eqs. 27 and 28 of that paper."
    )
    edges = f"a mean cost of {rows['x_max'].iloc[0]:g} on signal-absent images"
    if "y_max" in rows:
        edges += f", and from one of {rows['y_max'].iloc[0]:g} on signal-present images"
    yield f"For the common area, every curve was continued to {edges}. Less is better on all three."


def _with_symbols(explanation: str) -> str:
    """Formulas name their quantities in brackets. A paper gives them letters, and then says what each is."""
    symbols = dict(zip(dict.fromkeys(re.findall(r"\[([^\[\]]+)\]", explanation)), _SYMBOLS, strict=False))
    if not symbols:
        return explanation
    for quantity, symbol in symbols.items():
        explanation = explanation.replace(f"[{quantity}]", symbol)
    return f"{explanation} Here {listing(f'{symbol} is {quantity}' for quantity, symbol in symbols.items())}."


def _pairing_of_conditions(contents: ReportContents) -> Iterator[str]:
    units: dict[str, set[int]] = {}
    for cell in contents.cells:
        units.setdefault(cell.condition, set()).update(np.union1d(cell.present.units, cell.absent.units).tolist())
    if len(units) < 2 or contents.scores.differences.empty:
        return
    in_all = set.union(*units.values())
    if all(each == in_all for each in units.values()):
        yield "Comparisons between conditions were paired, case by case."
    elif sum(len(each) for each in units.values()) == len(in_all):
        yield "Comparisons took each condition's cases as independent of the others'."
    else:
        yield "Comparisons between conditions were paired on the cases that they had in common."
