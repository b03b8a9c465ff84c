"""The methods sentences on standard errors, intervals and tests. Each row of results says how its own were made."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.analysis.fitting.trials import POOLED
from readerlab.analysis.inference.methods import INTERVAL_METHODS, VARIANCE_METHODS
from readerlab.analysis.psychometrics import is_psychometric
from readerlab.core.text import counted
from readerlab.report.contents import ReportContents
from readerlab.report.terms import OBSERVED, titled
from readerlab.report.wording import clauses, grouped_by_value, listing, sentence

_STAND_INS = ("wilson", "transformed-wilson", "unanimous")
"""The score intervals, which take the place of a measure's usual interval where that would fail."""
_MEANS = "means over readers"
_DIFFERENCES = "differences"
_SINGLE = "single observers' scores"
_FITTED = "fitted values"


def interval_sentences(contents: ReportContents) -> Iterator[str]:
    """The method of every interval and test that the page shows."""
    rows = _shown_estimates(contents)
    if len(rows):
        yield from _standard_errors(contents, rows)
        yield from _intervals(rows.assign(title=[_collective_title(contents, name) for name in rows["measure"]]))
    yield from _tests(_shown_differences(contents))


def _standard_errors(contents: ReportContents, rows: pd.DataFrame) -> Iterator[str]:
    observers = [contents.reader_noun] * bool(contents.readers) + ["model"] * bool(contents.models)
    has_differences = (rows["of_panel"] & (rows["subject"] == _DIFFERENCES)).any()
    subjects = {
        True: f"means over {contents.panel.label}{' and their differences' if has_differences else ''}",
        False: f"a single {' or '.join(observers)}",
    }
    is_perfect = rows["variance"] == "perfect-score"
    for of_panel, subject in subjects.items():
        counts = rows.loc[(rows["of_panel"] == of_panel) & ~is_perfect, "variance"].value_counts()
        if len(counts):
            yield f"For {subject}, standard errors came from {VARIANCE_METHODS[counts.index[0]]}."
        for method, count in counts.iloc[1:].items():
            yield f"For {count:,} of these {counts.sum():,} values, they came from {VARIANCE_METHODS[method]}."
    if is_perfect.any():
        yield "A difference from a perfect score had at least the standard error that this score's interval implies."


def _intervals(rows: pd.DataFrame) -> Iterator[str]:
    """The rule for each subject, then the measures that have their own, and last the rows that could follow neither."""
    rows = rows.assign(usual=rows.groupby(["subject", "title"])["interval"].transform(_usual_method))
    rules = rows.groupby("subject", sort=False)["usual"].agg(lambda methods: methods.value_counts().index[0])
    uses = [f"{_words(method)} for {listing(names)}" for method, names in grouped_by_value(rules.to_dict()).items()]
    yield f"The 95% confidence intervals were {clauses(uses)}."

    for method, own in rows[rows["usual"] != rows["subject"].map(rules)].groupby("usual", sort=False):
        places = {title: _where_used(rows[rows["title"] == title], str(method)) for title in own["title"].unique()}
        for where, titles in grouped_by_value(places).items():
            yield sentence(f"{where}{listing(titles)} had {_words(method)}")

    exceptions = rows[rows["interval"] != rows["usual"]]
    stood_in = exceptions["interval"].isin(_STAND_INS)
    if stood_in.any():
        yield (
            f"For {stood_in.sum():,} of the {len(rows):,} estimates, a score was perfect, no case differed, or the "
            "usual interval left the possible range, and a score interval (Wilson 1927) was used instead."
        )
    for method, own in exceptions[~stood_in].groupby("interval", sort=False):
        yield f"For {counted(len(own), 'value')} of {listing(own['title'].unique())}, they were {_words(method)}."


def _where_used(rows: pd.DataFrame, method: str) -> str:
    """Opens a sentence on one measure's rows. It is empty if just its scores, and all of them, use the method."""
    uses = rows["usual"] == method
    if uses.equals(rows["subject"] != _DIFFERENCES):
        return ""
    return f"among {listing(rows.loc[uses, 'subject'].unique())}, "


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


def _tests(differences: pd.DataFrame) -> Iterator[str]:
    differences = differences.dropna(axis=1, how="all")
    if "p" not in differences:
        return
    yield "Tests of a difference were two-sided, at the 5% level."
    if "margin" in differences:
        margin = differences["margin"].max()
        measures = listing(titled(name) for name in differences.dropna(subset="margin")["measure"].unique())
        yield f"Tests of non-inferiority had a margin of {margin:g} in {measures}."
        yield "They were one-sided, at the 2.5% level."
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
    """The rows that the page shows with an interval, with their `subject`, and whether each is `of_panel`."""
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
        # Each reader's own parameters are in the CSV only, and what was observed is among the scores.
        is_shown = fitted["low"].notna() & ~fitted["reader"].isin([*contents.readers, POOLED])
        is_score = fitted["measure"].str.startswith(OBSERVED) & bool(contents.readers)
        tables.append(fitted[is_shown & ~is_score].assign(subject=_FITTED, of_panel=False))
    columns = ["subject", "of_panel", "measure", "interval", "variance"]
    rows = pd.concat([table.reindex(columns=columns).astype(object) for table in tables], ignore_index=True)
    rows = rows[
        ~rows["measure"].map(is_psychometric).astype(bool)
    ]  # The sentences on psychometric functions cover these.
    return rows.dropna(subset="interval").astype({"of_panel": bool})
