"""The methods paragraph on costs, intervals and software. Each row of results says how its interval was made."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from readerlab.analysis.fitting.trials import POOLED
from readerlab.analysis.inference.methods import INTERVAL_METHODS, VARIANCE_METHODS
from readerlab.analysis.remarks import cutoff_rule, matching_rule
from readerlab.report.contents import ReportContents
from readerlab.report.wording import listing, measure_title
from readerlab.study.record import package_versions


def statistics_sentences(contents: ReportContents) -> Iterator[str]:
    """The costs, what the analysis took as paired, and the method of every interval."""
    yield from _costs(contents)
    if contents.cells:
        yield from matching_rule(contents.dataset)
        yield from cutoff_rule(contents.dataset, contents.scores.results.dropna(axis=1, how="all").to_dict("records"))
    yield from _pairing_of_conditions(contents)
    yield from _intervals(contents)
    if contents.psychometric_fits:
        yield "Psychometric functions were cumulative normals with a lapse rate, with central posterior intervals."
        if len({key.reader for key in contents.psychometric_fits if key.reader_kind != "observer"}) > 1:
            yield "Means of their parameters over readers have Student's t intervals."
    versions = listing(f"{name} {version}" for name, version in package_versions().items())
    yield f"The analysis used {versions}."


def _costs(contents: ReportContents) -> Iterator[str]:
    costs, rows = contents.dataset.costs, contents.rows("common_area")
    if not costs or rows.empty:
        return
    if contents.has_costs:
        yield f"The outcomes were scored as follows. {costs.explanation()}"
    else:
        yield "Every wrong decision cost 1, and every right one nothing."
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
    estimates = _shown_estimates(contents)
    if any(len(rows) for rows in estimates.values()):
        yield "All intervals are 95%."
    for subject, rows in estimates.items():
        variances = [VARIANCE_METHODS[method] for method in rows["variance"].dropna().unique()]
        if variances:
            yield f"For {subject}, standard errors came from {'; or '.join(variances)}."
            yield f"These gave {_interval_methods(rows)}."
        elif len(rows):
            yield f"For {subject}, the intervals were {_interval_methods(rows)}."
    differences = contents.scores.differences
    if "p_adjusted" in differences and (differences["p_adjusted"] > differences["p"]).any():
        yield "Within each measure, the p-values of a family of comparisons were adjusted by Holm's method."


def _interval_methods(rows: pd.DataFrame) -> str:
    """Each method that some rows used, with its measures unless it served them all."""
    methods_by_measure = rows.groupby("measure")["interval"].nunique()
    uses = []
    for method, method_rows in rows.groupby("interval", sort=False):
        # A score's row has a key for its method, and a fit's has the words themselves.
        words = INTERVAL_METHODS.get(method, method)
        if len(method_rows) == len(rows):
            return words
        measures = method_rows["measure"].unique()
        wholly = [measure_title(measure) for measure in measures if methods_by_measure[measure] == 1]
        partly = [measure_title(measure) for measure in measures if methods_by_measure[measure] > 1]
        if partly:
            wholly.append(f"some values of {listing(partly)}")
        uses.append(f"{words} ({listing(wholly)})")
    return "; ".join(uses)


def _shown_estimates(contents: ReportContents) -> dict[str, pd.DataFrame]:
    """The rows that the page shows with an interval, by whose they are."""
    results = contents.rows(*contents.tabulated, *contents.estimation_errors)
    differences = contents.scores.differences
    is_mean = results["reader"].isna() & (len(contents.readers) > 1)
    tables = {
        f"means over {contents.panel.label}": results[is_mean],
        "a single reader or model": results[~is_mean],
        "differences": differences[differences["measure"].isin(contents.headline)],
    }
    if contents.fits:
        fitted = pd.concat([contents.fits.results, contents.fits.differences])
        # Each reader's own parameters are in the CSV only.
        tables["the fits"] = fitted[fitted["low"].notna() & ~fitted["reader"].isin([*contents.readers, POOLED])]
    columns = ["measure", "interval", "variance"]
    return {subject: rows.reindex(columns=columns).dropna(subset="interval") for subject, rows in tables.items()}
