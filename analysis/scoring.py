"""Every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.analysis import METHODS, Analysis
from readerlab.analysis.inference.comparisons import ReaderPanel, Row, difference_rows, efficiency_rows, result_rows
from readerlab.analysis.measures import catalogue
from readerlab.analysis.measures.catalogue import Measure, Setting
from readerlab.analysis.measures.outcomes import Unavailable, common_box
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.results import Results
from readerlab.core.errors import InputError, unknown

AREAS = ("penalty", "area", "common_area")


def setting_of(dataset: Dataset, prevalence: float = 0.5) -> Setting:
    if dataset.costs is None:
        return Setting(prevalence=prevalence)
    return Setting(dataset.costs, common_box(dataset.cells, dataset.costs, dataset.ranges), prevalence)


def measures_of(dataset: Dataset) -> dict[str, Measure]:
    sides = [side for cell in dataset.cells for side in (cell.present, cell.absent)]
    return catalogue.with_errors(dict.fromkeys(name for side in sides for name in side.estimate if name in side.truth))


def analyse(
    measure: Measure, cells: Sequence[Readings], setting: Setting, method: str
) -> tuple[Analysis | None, list[str]]:
    """The analysis of whoever can be scored on this measure, and why the others can't."""
    kernels, reasons = [], dict[str, dict[str, None]]()
    for cell in cells:
        try:
            kernels.append(measure.kernel(cell, setting))
        except Unavailable as reason:
            if not cell.traced:
                reasons.setdefault(str(reason), {})[cell.reader] = None
    notes = [f"No {measure.name} for {_listed(readers)}: {reason}." for reason, readers in reasons.items()]
    scored = {kernel.readings.kind for kernel in kernels} - {"observer"}
    if any(cell.kind in scored and cell.reader in readers for readers in reasons.values() for cell in cells):
        notes.append(f"The mean of {measure.name} is over the readers who have one.")
    return Analysis(measure, kernels, method) if kernels else None, notes


def _listed(names: Mapping[str, None] | Sequence[str]) -> str:
    return ", ".join(list(names)[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)


def _defaults(dataset: Dataset, measures: dict[str, Measure]) -> tuple[list[str], list[str]]:
    """The measures to try, and those among them whose absence needs explaining."""
    first, costs = dataset.cells[0], dataset.costs
    expected = ["pc" if first.correct is not None else "auc", "dprime"]
    if costs and (first.alternatives == 2 or costs.estimate) and (dataset.ranges is not None):
        expected += AREAS
    expected += [name for name, column in (("lroc", "localized"), ("eroc", "utility")) if column in first.extras]
    optional = ["auc", *(["lroc"] if costs and costs.true_positive.variables else [])]
    optional += ["risk"] * ("area" in expected) + [name for name in measures if name not in catalogue.MEASURES]
    return [name for name in measures if name in expected + optional], expected


def score_dataset(
    dataset: Dataset,
    names: Sequence[str] = (),
    method: str = "jackknife",
    reference: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
) -> Results:
    method = method.lower()
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if not 0 < prevalence < 1 or not (margin is None or margin > 0):
        raise InputError("The prevalence must lie between 0 and 1, and a margin must be above 0.")
    cells, measures = dataset.cells, measures_of(dataset)
    if reference is not None and reference not in (conditions := dict.fromkeys(cell.condition for cell in cells)):
        raise unknown("condition", reference, conditions)
    tried, expected = (
        ([name for name in names if name != "efficiency"], None) if names else _defaults(dataset, measures)
    )
    setting, panel = setting_of(dataset, prevalence), ReaderPanel({cell.reader: cell.kind for cell in cells})
    results: list[Row] = []
    differences: list[Row] = []
    notes = list(dataset.table.notes)
    for measure in catalogue.select(tried, measures):
        analysis, reasons = analyse(measure, cells, setting, method)
        if not analysis and names:
            raise InputError(
                " ".join(reasons) or f"No {measure.name}: the ideal observer has none, and no one else is here."
            )
        notes += reasons if expected is None or measure.name in expected else []
        if analysis:
            analysis.require_possible("A margin", margin or 0)
            results += [row | _settings_shown(measure, setting) for row in result_rows(analysis, panel)]
            differences += difference_rows(analysis, panel, reference, margin) if measure.better else []
            if capped := {cell[1]: None for cell in analysis.kernels if analysis.is_capped(cell)}:
                notes.append(f"A score of 0 or 1 has no d', so that of {_listed(capped)} is taken half an error short.")
    if not names or "efficiency" in names:
        results += (efficiencies := _efficiencies(dataset, panel, notes))
        if names and not efficiencies:
            raise InputError("No efficiency: it needs a study with results from an ideal observer that is not perfect.")
    for (condition, name), observation in dataset.observations.items() if not names else ():
        who = {"condition": condition, "reader": name, "kind": "observer", "readers": 1}
        results += [who | row for row in observation.figures]
    return Results.of(results, differences, notes + _remarks(results, differences, panel, dataset, setting))


def _settings_shown(measure: Measure, setting: Setting) -> Row:
    if measure.name == "common_area":
        return {"x_max": setting.box.x_max} | ({"y_max": setting.box.y_max} if setting.box.y_max else {})
    return {"prevalence": setting.prevalence} if measure.name == "risk" else {}


def _efficiencies(dataset: Dataset, panel: ReaderPanel, notes: list[str]) -> list[Row]:
    ideals = {cell[0]: cell for cell, observation in reversed(dataset.observations.items()) if observation.ideal}
    if not ideals:
        return []
    analysis, _ = analyse(catalogue.MEASURES["dprime"], dataset.cells, Setting(), "jackknife")
    assert analysis
    rows: list[Row] = []
    for cell in reversed(ideals.values()):
        # The ideal's d' on the same cases cancels their luck. Its exact SNR serves where it has no usable d'.
        usable = not analysis.is_capped(cell) and analysis.group([cell]).mean > 0
        snrs = [row["estimate"] for row in dataset.observations[cell].figures if row["measure"] == "snr"]
        exact = None if usable else next(iter(snrs), None)
        if usable or exact:
            rows += efficiency_rows(analysis, cell, exact, panel)
        else:
            notes.append(f"No efficiency in {cell[0]}: the ideal observer is perfect there, or at chance.")
    return rows


def _remarks(
    results: list[Row], differences: list[Row], panel: ReaderPanel, dataset: Dataset, setting: Setting
) -> list[str]:
    notes = []
    means = [row for row in results if row["reader"] is None]
    if "simulated" in panel.kinds.values():
        notes.append(
            "The readers are simulated."
            if panel.averaged == "simulated"
            else "Simulated readers are left out of the mean."
        )
    if any(row["readers"] == 1 for row in means):
        notes.append("With one reader, intervals cover cases only, and say nothing about other readers.")
    if any(pd.isna(row["se"]) and pd.isna(row["low"]) for row in [*results, *differences] if "se" in row):
        notes.append(
            "An interval is blank where there are too few cases for one, or where ustat's variance is negative."
        )
    if dataset.costs is None and any(name.startswith("true_") for name in dataset.table.frame):
        notes.append("For penalty, area and common_area, give the costs with --protocol.")
    if any("x_max" in row for row in results):
        ceiling = f" and y_max = {setting.box.y_max:g}" * bool(setting.box.y_max)
        notes.append(f"common_area is taken to x_max = {setting.box.x_max:g}{ceiling}. Rank by it: less is better.")
    return notes
