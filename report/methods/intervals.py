"""The methods sentences on standard errors, intervals and tests. Each row of results says how its own were made."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from readerlab.analysis.fitting.trials import POOLED
from readerlab.analysis.inference.intervals import imrmc_df
from readerlab.analysis.inference.least_errors import SHARE_OF_ADDED_VARIANCE
from readerlab.analysis.inference.methods import INTERVAL_METHODS, VARIANCE_METHODS
from readerlab.analysis.psychometrics import is_psychometric
from readerlab.report.contents import ReportContents
from readerlab.report.terms import OBSERVED, more_is_better, titled
from readerlab.report.wording import ResultRow, clauses, listing, sentence

_STAND_INS = ("wilson", "transformed-wilson", "unanimous")
"""The score intervals, which take the place of a measure's usual interval where that would fail."""
_STUDENT = "Student's t"
_PROPORTIONS_OF_ANSWERS = ("pc", "sensitivity", "specificity")
_PLAIN = ("t", "normal intervals")
_MEANS = "means over readers"
_DIFFERENCES = "differences"
_SINGLE = "single observers' scores"
_FITTED = "fitted values"


def interval_sentences(contents: ReportContents) -> Iterator[str]:
    """The method of every interval that the page shows."""
    rows = _shown_estimates(contents)
    if len(rows):
        yield from _intervals(rows)


def standard_error_sentences(contents: ReportContents) -> Iterator[str]:
    """The method of the standard errors behind those intervals."""
    rows = _shown_estimates(contents)
    observers = [contents.reader_noun] * bool(contents.readers) + [contents.model_noun] * bool(contents.models)
    has_differences = (rows["of_panel"] & (rows["subject"] == _DIFFERENCES)).any()
    subjects = {
        True: f"means over {contents.panel.label}{' and their differences' if has_differences else ''}",
        False: f"a single {' or '.join(observers)}",
    }
    is_perfect = rows["variance"] == "perfect-score"
    for of_panel, subject in subjects.items():
        own = rows[(rows["of_panel"] == of_panel) & ~is_perfect]
        methods = own["variance"].value_counts().index
        if len(methods):
            yield f"For {subject}, standard errors came from {VARIANCE_METHODS[methods[0]]}."
        for method in methods[1:]:
            titles = listing(own.loc[own["variance"] == method, "title"].unique())
            yield f"The exceptions were some values of {titles}, for which they came from {VARIANCE_METHODS[method]}."
    if is_perfect.any():
        yield "A difference from a perfect score had at least the standard error that this score's interval implies."
    if contents.dataset.options.fixed_readers and contents.fits and len(contents.readers) > 1:
        yield "The fits did not fix the readers, whom their means took as a sample."


def _intervals(rows: pd.DataFrame) -> Iterator[str]:
    """The commoner of Student's and the normal is taken as the rule, and every other is named with what had it."""
    rows = rows.assign(method=[_method_used(row) for row in rows.to_dict("records")])
    usual = rows.groupby(["subject", "title"])["method"].transform(_usual_method)
    stood_in = rows["method"].isin(_STAND_INS) & ((rows["method"] != usual) | (rows["subject"] == _DIFFERENCES))
    by_rule = rows[~stood_in]
    rule = max(_PLAIN, key=by_rule["method"].tolist().count)
    follows_rule = by_rule["method"] == rule
    if follows_rule.any():
        exceptions = "" if follows_rule.all() and not stood_in.any() else ", except as follows"
        yield f"The 95% confidence intervals were {_words(rule)}{exceptions}."
    else:
        yield "Confidence intervals were at the 95% level."

    for method, uses in _uses_by_method(by_rule[by_rule["subject"].isin([_MEANS, _SINGLE])], rule).items():
        yield sentence(f"{_words(method)} were used {uses}")
    for method, uses in _uses_by_method(by_rule[by_rule["subject"] == _DIFFERENCES], rule).items():
        yield f"Differences had {_words(method)} {uses}."
    if stood_in.any():
        yield (
            "Where a score was perfect, no case differed, or the usual interval left the possible range, a score "
            "interval (Wilson 1927) was used instead."
        )
    if ((rows["interval"] == "t-cases") & (rows["subject"] != _FITTED)).any():
        yield "Where the sampling of cases alone gave a mean over readers the wider interval, that one was used."
    of_fits = _uses_by_method(by_rule[by_rule["subject"] == _FITTED], rule)
    if of_fits:
        yield f"The fitted models had {clauses([f'{_words(method)} {uses}' for method, uses in of_fits.items()])}."


def _method_used(row: ResultRow) -> str:
    """A row's `interval`, unless fixed readers, or iMRMC's rule for many degrees of freedom, made it normal."""
    method = "t" if row["interval"] == "t-cases" and row["subject"] != _FITTED else row["interval"]
    is_imrmc = "ustat" in str(row["variance"]) and row["interval"] != "squared-t"
    is_normal = row["df"] == np.inf or (is_imrmc and imrmc_df(row["df"]) > row["df"])
    return _words(method).replace(_STUDENT, "normal") if is_normal and _STUDENT in _words(method) else str(method)


def _uses_by_method(rows: pd.DataFrame, rule: str) -> dict[str, str]:
    """For each method but the `rule`, a phrase with the measures that had it, and whose values if not everyone's."""
    titles: dict[str, dict[str, list[str]]] = {}
    for title, of_measure in rows.groupby("title", sort=False):
        for method in of_measure["method"].unique():
            if method != rule:
                whose = _whose(of_measure, of_measure["method"] == method)
                titles.setdefault(method, {}).setdefault(whose, []).append(str(title))
    return {
        method: clauses([f"{whose} {listing(names)}" for whose, names in sorted(by_whose.items())])
        for method, by_whose in titles.items()
    }


def _whose(rows: pd.DataFrame, chosen: pd.Series) -> str:
    """The words that come before a measure, when only the `chosen` of its rows are meant."""
    if chosen.all():
        return "for"
    if (rows["subject"] != _FITTED).all() and chosen.equals(~rows["of_panel"]):
        return "in single observers for"
    if chosen.equals(rows["of_panel"]):
        return "in means over readers for"
    return "for some values of"


def _usual_method(methods: pd.Series) -> str:
    """The commonest, where a stand-in loses a tie."""
    counts = methods.value_counts()
    return str(max(counts.index, key=lambda method: (counts[method], method not in _STAND_INS)))


def _words(method: object) -> str:
    """A score's row has a key for its method, and a fit's has the words themselves."""
    return INTERVAL_METHODS.get(str(method), str(method))


def _collective_title(contents: ReportContents, measure: str) -> str:
    """Every estimated parameter has a bias and an error, which are not worth listing one by one."""
    if measure in contents.estimation_errors:
        return "the biases" if measure.removeprefix("hit_").startswith("bias_") else "the root-mean-square errors"
    return titled(measure)


def testing_sentences(contents: ReportContents) -> Iterator[str]:
    """The tests of the differences that the page shows."""
    differences = _shown_differences(contents).dropna(axis=1, how="all")
    if "p" not in differences:
        return
    yield "Tests of a difference were two-sided, at the 5% level."
    if "margin" in differences:
        margin = differences["margin"].max()
        tested = differences.dropna(subset="margin").reindex(columns=["measure", "pairs"])
        measures = listing(titled(name) for name in tested["measure"].unique())
        yield f"Tests of non-inferiority had a margin of {margin:g} in {measures}."
        yield "They were one-sided, at the 2.5% level."
        if tested["measure"].isin(_PROPORTIONS_OF_ANSWERS).any():
            yield "For a proportion, the variance was no less than a true loss of the margin implies."
        if tested.loc[tested["pairs"] == "all", "measure"].map(more_is_better).any():
            yield (
                f"For an area, the variance was no less than {SHARE_OF_ADDED_VARIANCE:g} of what a true loss of the "
                "margin adds to it (Hanley and McNeil 1982), over the cube root of the number of readers."
            )
    if "p_overall" in differences:
        yield "The hypothesis that all conditions were equal was also tested, from the same variances."
    if "p_adjusted" in differences and (differences["p_adjusted"] > differences["p"]).any():
        yield (
            "Each family of comparisons on one measure was adjusted for multiplicity by the sequential Bonferroni "
            "method (Holm 1979)."
        )


def _shown_differences(contents: ReportContents) -> pd.DataFrame:
    differences = contents.scores.differences
    differences = differences.reindex(columns=differences.columns.union(["comparison"]))
    return differences[differences["measure"].isin(contents.compared)]


def _shown_estimates(contents: ReportContents) -> pd.DataFrame:
    """The rows that the page shows with an interval, with a `subject`, a `title` and whether each is `of_panel`."""
    results = contents.rows(*contents.tabulated, *contents.estimation_errors)
    differences = _shown_differences(contents)
    has_panel = len(contents.readers) > 1
    is_mean = results["reader"].isna() & has_panel
    tables = [
        results[is_mean].assign(subject=_MEANS, of_panel=True),
        differences.assign(subject=_DIFFERENCES, of_panel=(differences["comparison"] != "observer") & has_panel),
        results[~is_mean].assign(subject=_SINGLE, of_panel=False),
    ]
    if contents.fits:
        fitted = pd.concat([contents.fits.results, contents.fits.differences])
        # Each reader's own parameters are in the CSV only, and what was observed is among the scores, unless
        # those have fixed readers.
        is_shown = fitted["low"].notna() & ~fitted["reader"].isin([*contents.readers, POOLED])
        is_scored_alike = bool(contents.readers) and not contents.dataset.options.fixed_readers
        is_score = fitted["measure"].str.startswith(OBSERVED) & is_scored_alike
        tables.append(fitted[is_shown & ~is_score].assign(subject=_FITTED, of_panel=False))
    columns = ["subject", "of_panel", "measure", "interval", "variance", "df"]
    rows = pd.concat([table.reindex(columns=columns).astype(object) for table in tables], ignore_index=True)
    # The sentences on psychometric functions cover their parameters.
    rows = rows[~rows["measure"].map(is_psychometric).astype(bool)]
    rows = rows.dropna(subset="interval").astype({"of_panel": bool})
    return rows.assign(title=[_collective_title(contents, name) for name in rows["measure"]])
