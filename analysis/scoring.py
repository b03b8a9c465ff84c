"""Every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import asdict

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.comparisons import Comparisons, mean_rows, reader_row
from readerlab.analysis.inference.efficiency import efficiency_rows
from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.inference.methods import checked_method
from readerlab.analysis.inference.u_statistics import partly_overlap
from readerlab.analysis.measures import catalogue
from readerlab.analysis.measures.measure import Default, Measure, ScoringRules
from readerlab.analysis.results import Results, Row
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import clean_name, listed

_MOST_LISTED = 8


def score_dataset(
    dataset: Dataset,
    names: Sequence[str] = (),
    method: str = "jackknife",
    reference: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
) -> Results:
    """Score the named measures, or by default all that apply. `api.score` describes the options."""
    method = checked_method(method)
    if not 0 < prevalence < 1:
        raise InputError("The prevalence must lie between 0 and 1.")
    if margin is not None and not margin > 0:
        raise InputError("A margin must be above 0.")
    conditions = dict.fromkeys(cell.condition for cell in dataset.cells)
    if reference is not None and reference not in conditions:
        reference = clean_name(reference)
    if reference is not None and reference not in conditions:
        raise unknown("condition", reference, conditions)

    scoring = _Scoring(dataset, dataset.rules(prevalence), method, reference, margin)
    if names:
        scoring.add_named(names)
    else:
        scoring.add_defaults()
    scoring.mark_bounds()
    notes = [*dataset.table.notes, *dataset.panel.notes(), *scoring.notes, *_remarks(scoring)]
    return Results.of(scoring.results, scoring.differences, notes)


class _Scoring:
    """Gathers the rows and the notes of one measure after another."""

    def __init__(
        self, dataset: Dataset, rules: ScoringRules, method: str, reference: str | None, margin: float | None
    ) -> None:
        self.dataset = dataset
        self.rules = rules
        self.method = method
        self.reference = reference
        self.margin = margin
        self.results: list[Row] = []
        self.differences: list[Row] = []
        self.notes: list[str] = []

    def add_named(self, names: Sequence[str]) -> None:
        kernel_measures = [name for name in names if name != catalogue.EFFICIENCY.name]
        for measure in catalogue.select(kernel_measures, self.dataset.measures):
            analysis = self._analysis(measure)
            if not analysis.kernels:
                raise InputError(" ".join(why_unavailable(analysis)))
            self.notes += why_unavailable(analysis)
            self._add(analysis)
        earlier_notes = len(self.notes)
        if catalogue.EFFICIENCY.name in names and not self._add_efficiencies():
            reasons = " ".join(self.notes[earlier_notes:])
            raise InputError(reasons or "No efficiency: it needs a study with results from an ideal observer.")

    def add_defaults(self) -> None:
        for measure in self.dataset.measures.values():
            default = measure.default(self.dataset.design)
            if default is Default.ON_REQUEST:
                continue
            analysis = self._analysis(measure)
            if default is Default.EXPECTED:
                self.notes += why_unavailable(analysis)
            if analysis.kernels:
                self._add(analysis)
        if not self.results:
            raise InputError(" ".join(["There is nothing to score.", *self.notes]))
        self._add_efficiencies()
        for (condition, name), observation in self.dataset.observations.items():
            who = {"condition": condition, "reader": name, "kind": "observer", "readers": 1}
            self.results += [who | asdict(value) for value in observation.formula_values]

    def mark_bounds(self) -> None:
        """Give each ideal observer's rows its `posterior`, and its `bound` if it isn't exact."""
        for row in self.results:
            observation = self.dataset.observations.get((row["condition"], row["reader"]))
            if observation is None or observation.method.posterior is None:
                continue
            row["posterior"] = observation.method.posterior
            if row["measure"] != catalogue.EFFICIENCY.name and observation.method.bound:
                row["bound"] = observation.method.bound

    def _analysis(self, measure: Measure) -> MeasureAnalysis:
        return MeasureAnalysis(measure, self.dataset.cells, self.rules, self.method)

    def _add(self, analysis: MeasureAnalysis) -> None:
        measure, panel = analysis.measure, self.dataset.panel
        measure.require_possible("A margin", self.margin or 0)
        rows = mean_rows(analysis, panel)
        for cell in analysis.kernels:
            row = reader_row(analysis, cell)
            if panel.is_left_out(cell):
                row["in_mean"] = False
            rows.append(row)
        self.results += rows
        if measure.better:
            self.differences += Comparisons(analysis, panel, self.reference, self.margin).rows()

        capped = [cell.reader for cell, kernel in analysis.kernels.items() if analysis.is_capped(kernel)]
        if capped:
            self.notes.append(measure.scale.capping_note.format(readers=_listed(capped)))
        uncapped = [cell.reader for cell, kernel in analysis.kernels.items() if kernel.on_scale]
        if uncapped:
            self.notes.append(measure.scale.uncapped_note.format(readers=_listed(uncapped)))
        self.notes += _below_chance(analysis, rows)
        if measure.note:
            settings = " and ".join(f"{name} = {value:g}" for name, value in measure.settings(self.rules).items())
            self.notes.append(measure.note.format(settings=settings))

    def _add_efficiencies(self) -> bool:
        """Against the first ideal observer of each condition. Returns whether there were any."""
        dataset = self.dataset
        ideals = {}
        cells = []
        for cell in dataset.cells:
            observation = dataset.observations.get((cell.condition, cell.reader))
            if observation and observation.ideal and cell.condition not in ideals:
                ideals[cell.condition] = cell, observation
            elif observation and observation.method.bound == "upper":
                continue  # It was told more than the image holds, so it has no efficiency.
            cells.append(cell)
        if not ideals:
            return False
        dprime = MeasureAnalysis(catalogue.DPRIME, cells, self.rules, "jackknife")
        before = len(self.results)
        for condition, (ideal, observation) in ideals.items():
            snr = observation.formula_value("snr")
            rows, lacking = efficiency_rows(dprime, ideal, snr.estimate if snr else None, dataset.panel)
            if rows and observation.method.lower_bound:
                rows = [row | {"bound": "upper"} for row in rows]
                self.notes.append(
                    f"Efficiency is an upper bound where '{observation.name}' is a lower bound on the ideal observer."
                )
            self.results += rows
            for reason, readers in lacking.items():
                self.notes.append(f"No efficiency for {_listed(readers)} in {condition}: {reason}.")
        return len(self.results) > before


def why_unavailable(analysis: MeasureAnalysis) -> list[str]:
    """Sentences on those who have no value of a measure."""
    name = analysis.measure.name
    readers_by_reason: dict[str, list[str]] = {}
    for cell, reason in analysis.unavailable.items():
        # The ideal observer never has a measure that needs a fixed estimate, which is no news beside others who do.
        if not cell.traced or not analysis.kernels:
            readers_by_reason.setdefault(reason, []).append(cell.reader)
    notes = [f"No {name} for {_listed(readers)}: {reason}." for reason, readers in readers_by_reason.items()]
    scored_kinds = {cell.kind for cell in analysis.kernels if not cell.is_model}
    if any(cell.kind in scored_kinds for cell in analysis.unavailable):
        notes.append(f"The mean of {name} is over the readers who have one.")
    return notes


def _listed(names: Iterable[str]) -> str:
    return listed(dict.fromkeys(names), _MOST_LISTED)


def _below_chance(analysis: MeasureAnalysis, rows: list[Row]) -> list[str]:
    """A note where every mean is below chance, or else on the people whose whole interval is."""
    measure = analysis.measure
    if not measure.chance or not measure.below_chance:
        return []
    chance = {cell.condition: measure.chance(cell) for cell in analysis.kernels}
    people = [row for row in rows if row["kind"] == "human"]
    means = [row for row in people if row["reader"] is None]
    if means and all(row["estimate"] < chance[row["condition"]] for row in means):
        level = chance[means[0]["condition"]]
        return [f"Every mean of {measure.name} is below chance ({level:.3g}). {measure.below_chance}"]
    below = [row["reader"] or "the readers' mean" for row in people if row["high"] < chance[row["condition"]]]
    if below:
        return [f"The {measure.name} of {_listed(below)} is clearly below chance. {measure.below_chance}"]
    return []


def _remarks(scoring: _Scoring) -> list[str]:
    """What a user should know about the results as a whole."""
    dataset, results, differences = scoring.dataset, scoring.results, scoring.differences
    notes = []
    if any(row["reader"] is None and row["readers"] == 1 for row in results):
        notes.append("With one reader, intervals cover cases only, and say nothing about other readers.")
    if any(pd.isna(row["se"]) and pd.isna(row["low"]) for row in [*results, *differences]):
        notes.append(
            "An interval is blank where there are too few cases for one, or where ustat's variance is negative."
        )
    if dataset.costs is None and any(name.startswith("true_") for name in dataset.table.frame):
        notes.append("For penalty, area and common_area, give the costs with --protocol.")

    models_on_all_pairs = {row["measure"] for row in results if row["kind"] == "observer" and row.get("pairs") == "all"}
    against_models = [row for row in differences if row["comparison"] == "readers"]
    if any(row["measure"] in models_on_all_pairs and row["pairs"] == "shown" for row in against_models):
        notes.append(
            "A model's own d' and areas use every pair of its images. In differences from readers and in their "
            "efficiency, it is scored as they are, on the pairs that they were shown."
        )
    if any(cell.rated and cell.pairs_within_patients for cell in dataset.cells if not cell.is_model):
        notes.append(
            "In most pairs both images are one patient's. So readers' areas come from their ratings of all pairs, "
            "as their curves do, while pc and d' are of the pairs shown."
        )
    if scoring.method == "ustat" and _readers_partly_overlap(dataset):
        notes.append(
            "The conditions' readers only partly overlap, which makes iMRMC's ustat variance of a difference "
            "unreliable. It is kept only where it errs a little on the safe side, and is otherwise found from centred "
            "scores. The default method, the jackknife, has no such weakness."
        )
    return notes


def _readers_partly_overlap(dataset: Dataset) -> bool:
    groups = {frozenset(cell.reader for cell in cells) for cells in dataset.panel.groups(dataset.cells).values()}
    return any(partly_overlap(a, b) for a, b in itertools.combinations(groups, 2))
