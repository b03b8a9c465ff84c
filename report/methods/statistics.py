"""The methods paragraph on costs, intervals and software. Each row of results says how its interval was made."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from readerlab.analysis.inference.methods import INTERVAL_METHODS, VARIANCE_METHODS
from readerlab.report.contents import ReportContents
from readerlab.report.wording import grouped_by_value, listing, measure_title
from readerlab.study.record import package_versions


def statistics_sentences(contents: ReportContents) -> Iterator[str]:
    """The costs, what the analysis took as paired, and the method of every interval."""
    yield from _costs(contents)
    yield from _pairing_of_conditions(contents)
    yield from _intervals(contents)
    if contents.psychometric_fits:
        yield (
            "Psychometric functions were cumulative normals with a lapse rate. Each one's intervals are central "
            "intervals of its posterior, and those of a mean over readers are Student's."
        )
    versions = listing(f"{name} {version}" for name, version in package_versions().items())
    yield f"The analysis used {versions}."


def _costs(contents: ReportContents) -> Iterator[str]:
    costs, rows = contents.dataset.costs, contents.rows("common_area")
    if not costs or not contents.has_costs or rows.empty:
        return
    yield (
        f"A miss cost {costs.false_negative.formula.text}; a false alarm, {costs.false_positive.formula.text}; "
        f"a hit, {costs.true_positive.formula.text}; and a correct rejection, {costs.true_negative.formula.text}."
    )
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
        yield "Comparisons between conditions were paired, since all had the same cases."
    elif sum(len(each) for each in units.values()) == len(in_all):
        yield "Comparisons took each condition's cases as independent of the others'."
    else:
        yield "Comparisons between conditions were paired on the cases that they had in common."


def _intervals(contents: ReportContents) -> Iterator[str]:
    rows = _rows_with_intervals(contents)
    if rows.empty:
        return
    yield "All intervals are 95%."
    for method, method_rows in rows.groupby("variance", sort=False):
        yield f"For {listing(method_rows['subject'].unique())}, standard errors came from {VARIANCE_METHODS[method]}."

    methods_used = rows.groupby(["subject", "measure"])["interval"].transform("nunique")
    rows = rows.assign(title=rows["measure"].map(measure_title))
    rows.loc[methods_used > 1, "title"] += " (in part)"
    for method, method_rows in rows.groupby("interval", sort=False):
        titles = method_rows.groupby("subject", sort=False)["title"].agg(lambda titles: listing(titles.unique()))
        uses = [f"{words} of {listing(subjects)}" for words, subjects in grouped_by_value(titles.to_dict()).items()]
        # A score's row has a key for its method, and a fit's has the words themselves.
        yield f"Intervals were {INTERVAL_METHODS.get(method, method)}, for the {'; and the '.join(uses)}."
    if (contents.scores.differences.get("p_adjusted", pd.Series()) > contents.scores.differences["p"]).any():
        yield "Within each measure, the p-values of a family of comparisons were adjusted by Holm's method."


def _rows_with_intervals(contents: ReportContents) -> pd.DataFrame:
    """Every estimate's `measure`, `interval` and `variance`, with a `subject` that says whose it is."""
    tables = [contents.scores.results]
    if contents.fits:
        tables.append(contents.fits.results)
    results = pd.concat(tables, ignore_index=True)
    is_mean = results["reader"].isna() & (len(contents.readers) > 1)
    results["subject"] = np.where(is_mean, "means over readers", "single readers or models")
    differences = contents.scores.differences.assign(subject="differences")
    columns = ["subject", "measure", "interval", "variance"]
    rows = pd.concat([table.reindex(columns=columns) for table in (results, differences)], ignore_index=True)
    return rows.dropna(subset="interval")
