"""`score`: every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from ..protocols.errors import InputError, unknown
from .evidence import Evidence, gather
from .inference.analysis import METHODS, Analysis
from .inference.comparisons import Panel, Row, difference_rows, efficiency_rows, result_rows
from .measures import catalogue
from .measures.catalogue import Measure, Setting
from .measures.curves import curve_table
from .measures.outcomes import Unavailable, common_box
from .measures.readings import Readings
from .results import Results

if TYPE_CHECKING:
    from ..protocols.loading import ProtocolLike
    from .evidence import Source

AREAS = ("penalty", "area", "common_area")
PSYCHOMETRIC = "threshold"


def score(
    source: Source,
    *,
    protocol: ProtocolLike | None = None,
    measure: str | Sequence[str] = (),
    method: str = "jackknife",
    columns: Mapping[str, str] | None = None,
    reference: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
) -> Results:
    """Score a study, a table, several tables or a DataFrame.

    `protocol` gives a table its costs, or rescores a study under others. `reference` compares every condition with
    that one. `margin` adds non-inferiority tests.

    >>> table = pd.DataFrame({"reader": "A", "case": range(8), "correct": [1, 1, 0, 1, 1, 1, 0, 1]})
    >>> float(score(table).get("pc").estimate)
    0.75
    """
    names = [measure] if isinstance(measure, str) else list(measure)
    return score_evidence(gather(source, protocol, columns), names, method, reference, margin, prevalence)


def curves(
    source: Source, *, protocol: ProtocolLike | None = None, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """The points of each reader's ROC, LROC, EROC, RB-EROC and risk curves."""
    evidence = gather(source, protocol, columns)
    return curve_table(evidence.cells, Setting(evidence.costs))


def setting_of(evidence: Evidence, prevalence: float = 0.5) -> Setting:
    if evidence.costs is None:
        return Setting(prevalence=prevalence)
    return Setting(evidence.costs, common_box(evidence.cells, evidence.costs, evidence.ranges), prevalence)


def measures_of(evidence: Evidence) -> dict[str, Measure]:
    sides = [side for cell in evidence.cells for side in (cell.present, cell.absent)]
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


def _defaults(evidence: Evidence, measures: dict[str, Measure]) -> tuple[list[str], list[str]]:
    """The measures to try, and those among them whose absence needs explaining."""
    first, costs = evidence.cells[0], evidence.costs
    expected = ["pc" if first.correct is not None else "auc", "dprime"]
    if costs and (first.alternatives == 2 or costs.estimate) and (evidence.study or evidence.ranges is not None):
        expected += AREAS
    expected += [name for name, column in (("lroc", "localized"), ("eroc", "utility")) if column in first.extras]
    optional = ["auc", *(["lroc"] if costs and costs.true_positive.variables else [])]
    optional += ["risk"] * ("area" in expected) + [name for name in measures if name not in catalogue.MEASURES]
    return [name for name in measures if name in expected + optional], expected


def score_evidence(
    evidence: Evidence,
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
    names = [part.strip().lower() for name in names for part in name.split(",")]
    if PSYCHOMETRIC in names or (evidence.table.shape == "counts" and not names):
        from .psychometrics import psychometric_fits, threshold_results

        if len(names) > 1:
            raise InputError(f"Ask for {PSYCHOMETRIC} on its own.")
        return threshold_results(evidence, psychometric_fits(evidence))
    cells, measures = evidence.cells, measures_of(evidence)
    if reference is not None and reference not in (conditions := dict.fromkeys(cell.condition for cell in cells)):
        raise unknown("condition", reference, conditions)
    tried, expected = (
        ([name for name in names if name != "efficiency"], None) if names else _defaults(evidence, measures)
    )
    setting, panel = setting_of(evidence, prevalence), Panel({cell.reader: cell.kind for cell in cells})
    results: list[Row] = []
    differences: list[Row] = []
    notes = list(evidence.table.notes)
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
        results += (efficiencies := _efficiencies(evidence, panel, notes))
        if names and not efficiencies:
            raise InputError("No efficiency: it needs a study with results from an ideal observer that is not perfect.")
    for (condition, name), observation in evidence.observations.items() if not names else ():
        who = {"condition": condition, "reader": name, "kind": "observer", "readers": 1}
        results += [who | row for row in observation.figures]
    return Results.of(results, differences, notes + _remarks(results, differences, panel, evidence, setting))


def _settings_shown(measure: Measure, setting: Setting) -> Row:
    if measure.name == "common_area":
        return {"x_max": setting.box.x_max} | ({"y_max": setting.box.y_max} if setting.box.y_max else {})
    return {"prevalence": setting.prevalence} if measure.name == "risk" else {}


def _efficiencies(evidence: Evidence, panel: Panel, notes: list[str]) -> list[Row]:
    ideals = {cell[0]: cell for cell, observation in reversed(evidence.observations.items()) if observation.ideal}
    if not ideals:
        return []
    analysis, _ = analyse(catalogue.MEASURES["dprime"], evidence.cells, Setting(), "jackknife")
    assert analysis
    rows: list[Row] = []
    for cell in reversed(ideals.values()):
        # The ideal's d' on the same cases cancels their luck. Its exact SNR serves where it has no usable d'.
        usable = not analysis.is_capped(cell) and analysis.group([cell]).mean > 0
        snrs = [row["estimate"] for row in evidence.observations[cell].figures if row["measure"] == "snr"]
        exact = None if usable else next(iter(snrs), None)
        if usable or exact:
            rows += efficiency_rows(analysis, cell, exact, panel)
        else:
            notes.append(f"No efficiency in {cell[0]}: the ideal observer is perfect there, or at chance.")
    return rows


def _remarks(
    results: list[Row], differences: list[Row], panel: Panel, evidence: Evidence, setting: Setting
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
    if evidence.costs is None and any(name.startswith("true_") for name in evidence.table.frame):
        notes.append("For penalty, area and common_area, give the costs with --protocol.")
    if any("x_max" in row for row in results):
        ceiling = f" and y_max = {setting.box.y_max:g}" * bool(setting.box.y_max)
        notes.append(f"common_area is taken to x_max = {setting.box.x_max:g}{ceiling}. Rank by it: less is better.")
    return notes
