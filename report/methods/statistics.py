"""The methods paragraph on measures, costs, intervals and software. Each row says how its interval was made."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from readerlab.analysis.fitting.trials import POOLED
from readerlab.analysis.inference.methods import INTERVAL_METHODS, VARIANCE_METHODS
from readerlab.analysis.measures.catalogue import describe
from readerlab.analysis.remarks import cutoff_rule, matching_rule
from readerlab.report.contents import ReportContents
from readerlab.report.terms import COST_AREAS, measure_title
from readerlab.report.wording import grouped_by_value, listing
from readerlab.study.record import package_versions


def statistics_sentences(contents: ReportContents) -> Iterator[str]:
    """The measures and costs, what the analysis took as paired, and the method of every interval."""
    if contents.cells:
        yield from matching_rule(contents.dataset)
        yield from _measures(contents)
        yield from cutoff_rule(contents.dataset, contents.scores.results.dropna(axis=1, how="all").to_dict("records"))
    yield from _costs(contents)
    yield from _pairing_of_conditions(contents)
    yield from _intervals(contents)
    if contents.psychometric_fits:
        yield "Psychometric functions were cumulative normals with a lapse rate, with central posterior intervals."
        if len({key.reader for key in contents.psychometric_fits if key.reader_kind != "observer"}) > 1:
            yield "Means of their parameters over readers had Student's t intervals."
    versions = listing(f"{name} {version}" for name, version in package_versions().items())
    yield f"The analysis used {versions}."


def _measures(contents: ReportContents) -> Iterator[str]:
    """The main measures are defined, with any that rest on a model or on a choice of the user's."""
    rules = contents.dataset.rules()
    for name in contents.tabulated:
        description = describe(name)
        if description is None or name in COST_AREAS:
            continue
        if name in contents.headline or description.source:
            cited = f" ({description.source})" if description.source else ""
            definition = description.definition
            yield f"The {description.title}{cited} is {definition[0].lower()}{definition[1:]}"
        if name in contents.dataset.measures and (note := contents.dataset.measures[name].note(rules)):
            yield note
    if contents.dataset.options.rating:
        yield f"The answers to '{contents.dataset.options.rating}' served as the ratings."


def _costs(contents: ReportContents) -> Iterator[str]:
    costs, rows = contents.dataset.costs, contents.rows("common_area")
    if not costs or not contents.has_costs or not contents.scored("common_area", "mean_cost"):
        return
    if rows.empty:
        words = costs.settings.in_words(costs.estimate)
        yield (
            "The cost of a case was the sum over its lesions and its marks. "
            f"A missed lesion cost {words.false_negative}. A false mark cost {words.false_positive}. "
            f"A lesion that was found cost {words.true_positive}. "
            f"A lesion-free case with no mark cost {words.true_negative}."
        )
        return
    yield f"The outcomes were scored as follows. {costs.explanation()}"
    edges = listing(f"{edge} = {rows[edge].iloc[0]:g}" for edge in ("x_max", "y_max") if edge in rows)
    yield (
        f"The {measure_title('penalty')} and the {measure_title('area')} follow Clarkson (J Med Imaging 6:015502, "
        f"2019), and the {measure_title('common_area')} was taken to {edges}."
    )


def _pairing_of_conditions(contents: ReportContents) -> Iterator[str]:
    units: dict[str, set[int]] = {}
    for cell in contents.cells:
        units.setdefault(cell.condition, set()).update(np.union1d(cell.present.units, cell.absent.units).tolist())
    if len(units) < 2:
        return
    in_all = set.union(*units.values())
    if all(each == in_all for each in units.values()):
        yield "Comparisons between conditions were paired, case by case."
    elif sum(len(each) for each in units.values()) == len(in_all):
        yield "Comparisons took each condition's cases as independent of the others'."
    else:
        yield "Comparisons between conditions were paired on the cases that they had in common."


def _intervals(contents: ReportContents) -> Iterator[str]:
    estimates = {subject: rows for subject, rows in _shown_estimates(contents).items() if len(rows)}
    if not estimates:
        return
    yield "All intervals are 95%" + (", and tests are two-sided." if "differences" in estimates else ".")
    rows = pd.concat([each.assign(subject=subject) for subject, each in estimates.items()], ignore_index=True)
    for method in rows["variance"].dropna().unique():
        subjects = _users_of(rows, "variance", method, "subject", "some")
        yield f"For {subjects}, standard errors came from {VARIANCE_METHODS[method]}."
    yield from _interval_methods(contents, rows)
    differences = contents.scores.differences
    if "p_adjusted" in differences and (differences["p_adjusted"] > differences["p"]).any():
        yield "Within each measure, the p-values of a family of comparisons were adjusted by Holm's method."


def _interval_methods(contents: ReportContents, rows: pd.DataFrame) -> Iterator[str]:
    """Each subject's usual method, and then the measures that had another."""
    usual = rows.groupby("subject", sort=False)["interval"].agg(lambda methods: methods.value_counts().index[0])
    uses = []
    for method, subjects in grouped_by_value(usual.to_dict()).items():
        uses.append(f"{_interval_words(method)} for {listing(subjects)}")
    is_usual = rows["interval"] == rows["subject"].map(usual)
    yield f"Intervals were {', and '.join(uses)}{'' if is_usual.all() else ', with these exceptions'}."

    titles = pd.Series([f"the {_collective_title(contents, measure)}" for measure in rows["measure"]])
    rows = rows.assign(title=titles.mask(rows["subject"] == "differences", "differences in " + titles))
    for method in rows.loc[~is_usual, "interval"].unique():
        excepted = rows.loc[~is_usual & (rows["interval"] == method), "title"]
        measures = _users_of(rows[rows["title"].isin(excepted)], "interval", method, "title", "some values of")
        yield f"For {measures}, they were {_interval_words(method)}."


def _users_of(rows: pd.DataFrame, column: str, method: str, by: str, some: str) -> str:
    """The groups of rows that always used a method, and after the word `some` those that used it in part."""
    shares = (rows[column] == method).groupby(rows[by], sort=False).mean()
    wholly, partly = list(shares.index[shares == 1]), list(shares.index[(shares > 0) & (shares < 1)])
    return listing([*wholly, f"{some} {listing(partly)}"] if partly else wholly)


def _interval_words(method: str) -> str:
    """A score's row has a key for its method, and a fit's has the words themselves."""
    return INTERVAL_METHODS.get(method, method)


def _collective_title(contents: ReportContents, measure: str) -> str:
    """Every estimated parameter has a bias and an error, which are not worth listing one by one."""
    if measure not in contents.estimation_errors:
        return measure_title(measure)
    return "biases" if measure.removeprefix("hit_").startswith("bias_") else "RMS errors"


def _shown_estimates(contents: ReportContents) -> dict[str, pd.DataFrame]:
    """The rows that the page shows with an interval, by whose they are."""
    results = contents.rows(*contents.tabulated, *contents.estimation_errors)
    differences = contents.scores.differences
    is_mean = results["reader"].isna() & (len(contents.readers) > 1)
    tables = {
        "differences": differences[differences["measure"].isin(contents.headline)],
        f"means over {contents.panel.label}": results[is_mean],
        "single readers' and models' scores": results[~is_mean],
    }
    if contents.fits:
        fitted = pd.concat([contents.fits.results, contents.fits.differences])
        # Each reader's own parameters are in the CSV only.
        tables["fitted values"] = fitted[fitted["low"].notna() & ~fitted["reader"].isin([*contents.readers, POOLED])]
    columns = ["measure", "interval", "variance"]
    return {subject: rows.reindex(columns=columns).dropna(subset="interval") for subject, rows in tables.items()}
