"""Every measure that the responses allow, with inference over readers and cases."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field

from readerlab.analysis.agreement.scoring import AgreementAnalysis, default_coefficients
from readerlab.analysis.dataset import Dataset
from readerlab.analysis.factors.request import compare_factors
from readerlab.analysis.headline import headline_measures
from readerlab.analysis.inference.comparisons import Comparisons, ConditionPair, mean_rows, pairs_to_compare, reader_row
from readerlab.analysis.inference.efficiency import efficiency_rows
from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.inference.methods import checked_method
from readerlab.analysis.inference.visual_grading import vgc_rows
from readerlab.analysis.margins import with_margin_on_one_scale
from readerlab.analysis.measures import catalogue
from readerlab.analysis.measures.coefficients import Coefficient, coefficient_named
from readerlab.analysis.measures.grading import vgc_area
from readerlab.analysis.measures.measure import Default, Measure, ScoringRules
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.observations import Observation
from readerlab.analysis.remarks import general_remarks
from readerlab.analysis.results import ALL_MEASURES, Results, Row
from readerlab.core.errors import InputError, unknown
from readerlab.core.text import clean_name, listed

_MOST_LISTED = 8
_RATIO = "equivalent_ratio"
_VGC = "vgc"


def score_dataset(
    dataset: Dataset,
    names: Sequence[str] = (),
    method: str = "jackknife",
    reference: str | None = None,
    margin: float | None = None,
    prevalence: float = 0.5,
    compare: str | None = None,
    along: str | None = None,
) -> Results:
    """Score the named measures, or by default all that apply. `api.score` describes the options."""
    method = checked_method(method)
    if not 0 < prevalence < 1:
        raise InputError("The prevalence must lie between 0 and 1.")
    if margin is not None and not margin > 0:
        raise InputError("A margin must be above 0.")
    if _RATIO in names:
        if along is None:
            raise InputError(f"{_RATIO} needs --compare and --along.")
        names = [name for name in names if name != _RATIO] or [catalogue.DPRIME.name]
    by_factor = compare_factors(dataset, compare, along, reference, method)
    reference = _checked_condition(dataset, reference) if compare is None else None

    rules = dataset.rules(prevalence)
    named = [_full_name(name, rules) for name in names if name != ALL_MEASURES]
    scoring = _Scoring(dataset, rules, method, reference, margin, by_factor.pairs, named)
    if not names or ALL_MEASURES in names:
        scoring.add_defaults()
    for name in named:
        scoring.add_named(name)
    scoring.mark_bounds()
    notes = [*dataset.table.notes, *dataset.panel.notes(), *scoring.notes, *by_factor.notes]
    notes += general_remarks(dataset, scoring.results, scoring.differences, method)
    results = Results.of(scoring.results, [*by_factor.ratios, *scoring.differences], notes)
    results.has_own_costs = rules.has_own_costs
    results.headline = headline_measures(dataset, results, named)
    return results if margin is None else with_margin_on_one_scale(results, margin, rules)


def _full_name(name: str, rules: ScoringRules) -> str:
    """The name under which a measure's rows are given, where a user may write a shorter one."""
    coefficient = coefficient_named(name)
    return coefficient.name if coefficient else rules.meant_by(name.replace("-", "_"))


def _checked_condition(dataset: Dataset, name: str | None) -> str | None:
    conditions = dict.fromkeys(cell.condition for cell in dataset.cells)
    if name is None or name in conditions:
        return name
    if clean_name(name) not in conditions:
        raise unknown("condition", clean_name(name), conditions)
    return clean_name(name)


@dataclass
class _Scoring:
    """Gathers the rows and the notes of one measure after another."""

    dataset: Dataset
    rules: ScoringRules
    method: str
    reference: str | None
    margin: float | None
    pairs: Sequence[ConditionPair] | None
    named: Sequence[str]
    """The measures that the user asked for."""
    results: list[Row] = field(default_factory=list)
    differences: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return any(row["measure"] == name for row in self.results)

    def add_named(self, name: str) -> None:
        """Add a measure, or a family of them, by the kind of analysis that gives it. Raises if it can't be had."""
        if self.has(name):
            return
        by_formula = [
            row for row in self._formula_rows() if row["measure"] == name or row["measure"].startswith(f"{name}_")
        ]
        if by_formula:
            self.results += by_formula
            with_formula = {(row["condition"], row["reader"]) for row in by_formula}
            if without := self.dataset.observations.keys() - with_formula:
                conditions, models = (sorted(set(names)) for names in zip(*without, strict=True))
                has_others = any(condition not in conditions for condition, _ in with_formula)
                where = f"the images of {listed(conditions)}" if has_others else "these images"
                self.notes.append(f"No {name} for {listed(models)}: no formula gives it on {where}.")
        elif coefficient := coefficient_named(name):
            self._add_agreement(coefficient)
        elif name == catalogue.EFFICIENCY.name:
            self._add_efficiencies()
        elif name.partition("_")[0] == _VGC:
            self._add_vgc_areas(name)
        else:
            self._add_kernel_means(name)

    def _add_kernel_means(self, name: str) -> None:
        for measure in catalogue.select([name], self.dataset.measures):
            if self.has(measure.name):
                continue
            analysis = self._analysis(measure)
            if not analysis.kernels:
                raise InputError(" ".join(why_unavailable(analysis)))
            self.notes += why_unavailable(analysis, self.dataset.panel.left_out)
            self._add(analysis)

    def add_defaults(self) -> None:
        for measure in self.dataset.measures.values():
            default = measure.default(self.dataset.design)
            if default is Default.ON_REQUEST or self.dataset.design.readings.answers not in measure.takes:
                continue
            analysis = self._analysis(measure)
            if default is Default.EXPECTED:
                self.notes += why_unavailable(analysis, self.dataset.panel.left_out)
            if analysis.kernels:
                self._add(analysis)
        if self.method == "jackknife":
            for coefficient in default_coefficients(self.dataset):
                self._add_agreement(coefficient)
        if not self.results:
            raise InputError(" ".join(["There is nothing to score.", *self.notes]))
        self._add_efficiencies()
        self.results += self._formula_rows()

    def _formula_rows(self) -> list[Row]:
        """What model observers give by formula, such as an SNR."""
        rows = []
        for (condition, name), observation in self.dataset.observations.items():
            who = {"condition": condition, "reader": name, "kind": "observer", "readers": 1}
            rows += [who | asdict(value) for value in observation.formula_values]
        return rows

    def mark_bounds(self) -> None:
        """Give each ideal observer's rows its `posterior`, and its `bound` if it isn't exact."""
        for row in self.results:
            observation = self.dataset.observations.get((row["condition"], row["reader"]))
            if observation is None or observation.method.posterior is None:
                continue
            row["posterior"] = observation.method.name
            if row["measure"] != catalogue.EFFICIENCY.name and observation.method.bound:
                row["bound"] = observation.method.bound

    def _analysis(self, measure: Measure) -> MeasureAnalysis:
        return MeasureAnalysis(measure, self.dataset.cells, self.rules, self.method)

    def _add(self, analysis: MeasureAnalysis) -> None:
        measure, panel = analysis.measure, self.dataset.panel
        rows = mean_rows(analysis, panel)
        for cell in analysis.kernels:
            row = reader_row(analysis, cell)
            if panel.is_left_out(cell):
                row["in_mean"] = False
            rows.append(row)
        self.results += rows
        self.differences += Comparisons(analysis, panel, self.reference, self.margin, self.pairs).rows()

        capped = [cell.reader for cell, kernel in analysis.kernels.items() if analysis.is_capped(kernel)]
        if capped:
            self.notes.append(measure.scale.capping_note.format(readers=_listed(capped)))
        uncapped = [cell.reader for cell, kernel in analysis.kernels.items() if kernel.on_scale]
        if uncapped:
            self.notes.append(measure.scale.uncapped_note.format(readers=_listed(uncapped)))
        self.notes += _below_chance(analysis, rows)
        readers_by_remark: dict[str, list[str]] = {}
        for cell, kernel in analysis.kernels.items():
            if kernel.remark:
                readers_by_remark.setdefault(kernel.remark, []).append(f"{cell.reader} in {cell.condition}")
        self.notes += [remark.format(readers=_listed(readers)) for remark, readers in readers_by_remark.items()]
        if measure.note(self.rules):
            self.notes.append(measure.note(self.rules))

    def _add_agreement(self, coefficient: Coefficient) -> None:
        if self.method != "jackknife":
            raise InputError(f"No {coefficient.name}: {self.method} doesn't apply to it, so use --method jackknife.")
        analysis = AgreementAnalysis(coefficient, self.dataset)
        self.results += analysis.results()
        self.differences += analysis.differences(self.reference, self.margin, self.pairs)
        self.notes += analysis.notes()

    def _add_vgc_areas(self, name: str) -> None:
        questions = {vgc_area(question).name: question for question in self.dataset.questions}
        for measure in catalogue.select([name], {key: vgc_area(question) for key, question in questions.items()}):
            if self.has(measure.name):
                continue
            readers = self.dataset.panel.groups(self.dataset.cells)
            pairs = pairs_to_compare(list(readers), self.reference, self.pairs)
            results, differences = vgc_rows(questions[measure.name], readers, pairs, self.rules, self.method)
            self.results += results
            self.differences += differences
            self.notes.append(measure.note(self.rules))

    def _add_efficiencies(self) -> None:
        rows, notes = _efficiencies(self.dataset, self.rules)
        estimated = {(row["condition"], row["kind"]) for row in rows if "estimate" in row}
        is_named = catalogue.EFFICIENCY.name in self.named
        if is_named and not estimated:
            remedy = "No efficiency: it needs a study with results from an ideal observer, which `observe` gives."
            raise InputError(" ".join(notes) or remedy)
        if is_named and self.pairs is not None:
            notes.append("Efficiencies are not compared between conditions. Compare dprime instead.")
        for row in rows:
            # Where no reader has one, the blank rows stay, so that an answer about efficiency can name the condition.
            if "estimate" in row or (is_named and (row["condition"], row["kind"]) not in estimated):
                self.results.append(row)
        self.notes += notes


def _efficiencies(dataset: Dataset, rules: ScoringRules) -> tuple[list[Row], list[str]]:
    """The rows and the notes of efficiency, against the first ideal observer of each condition."""
    ideals: dict[str, tuple[Readings, Observation]] = {}
    cells = []
    for cell in dataset.cells:
        observation = dataset.observations.get((cell.condition, cell.reader))
        if observation and observation.ideal and cell.condition not in ideals:
            ideals[cell.condition] = cell, observation
        elif observation and observation.method.bound == "upper":
            continue  # It was told more than the image holds, so it has no efficiency.
        cells.append(cell)
    if not ideals or dataset.table.free_response:
        return [], []

    dprime = MeasureAnalysis(catalogue.DPRIME, cells, rules, "jackknife")
    results, notes = [], []
    conditions_lacking: dict[tuple[str, str], list[str]] = {}
    for condition, (ideal, observation) in ideals.items():
        snr = observation.formula_value("snr")
        rows, lacking = efficiency_rows(dprime, ideal, snr.estimate if snr else None, dataset.panel)
        if any("estimate" in row for row in rows) and observation.method.lower_bound:
            rows = [row | {"bound": "upper"} for row in rows]
            notes.append(
                f"Efficiency is an upper bound where '{observation.name}' is a lower bound on the ideal observer."
            )
        results += rows
        for reason, readers in lacking.items():
            conditions_lacking.setdefault((_listed(readers), reason), []).append(condition)
    for (names, reason), conditions in conditions_lacking.items():
        where = f" in {_listed(conditions)}" if len({cell.condition for cell in dataset.cells}) > 1 else ""
        notes.append(f"No efficiency for {names}{where}: {reason}.")
    return results, notes


def why_unavailable(analysis: MeasureAnalysis, left_out: Collection[tuple[str, str]] = ()) -> list[str]:
    """Sentences on those who have no value of a measure. `left_out` has the unfinished conditions and readers."""
    name = analysis.measure.name
    lacking = list(analysis.unavailable)
    if analysis.kernels:
        # Two are no news beside others who have a value: the ideal observer, which never has a measure that needs a
        # fixed estimate, and an unfinished reader, who has a note of their own.
        lacking = [cell for cell in lacking if not cell.traced and (cell.condition, cell.reader) not in left_out]
    readers_by_reason: dict[str, list[str]] = {}
    for cell in lacking:
        readers_by_reason.setdefault(analysis.unavailable[cell], []).append(cell.reader)
    notes = [f"No {name} for {_listed(readers)}: {reason}." for reason, readers in readers_by_reason.items()]
    scored_kinds = {cell.kind for cell in analysis.kernels if not cell.is_model}
    if any(cell.kind in scored_kinds for cell in lacking):
        notes.append(f"The mean of {name} is over the readers who have one.")
    return notes


def _listed(names: Iterable[str]) -> str:
    return listed(dict.fromkeys(names), _MOST_LISTED)


def _below_chance(analysis: MeasureAnalysis, rows: list[Row]) -> list[str]:
    """A note where every mean is over a standard error below chance, or else on people whose whole interval is."""
    measure = analysis.measure
    if not measure.chance or not measure.below_chance:
        return []
    chance = {cell.condition: measure.chance(cell) for cell in analysis.kernels}
    people = [row for row in rows if row["kind"] == "human"]
    means = [row for row in people if row["reader"] is None]
    if means and all(row["estimate"] + row["se"] < chance[row["condition"]] for row in means):
        level = chance[means[0]["condition"]]
        return [f"Every mean of {measure.name} is below chance ({level:.3g}). {measure.below_chance}"]
    below = [row["reader"] or "the readers' mean" for row in people if row["high"] < chance[row["condition"]]]
    if below:
        return [f"The {measure.name} of {_listed(below)} is clearly below chance. {measure.below_chance}"]
    return []
