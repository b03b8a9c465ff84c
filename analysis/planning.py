"""From a pilot's scores to the variance components by which a study is sized."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from readerlab.analysis.agreement.planning import plan_agreement
from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.components import plausible_components, score_difference, variance_components
from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.inference.obuchowski_rockette import ReaderGroup, contrast
from readerlab.analysis.measures.catalogue import select
from readerlab.analysis.measures.coefficients import coefficient_named
from readerlab.analysis.measures.measure import HIGHER, Default, Measure
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.power import RECURRING_CASES, SIMULATED_PILOT, Plan, own_effect_note, require_effect
from readerlab.analysis.psychometrics import is_psychometric
from readerlab.analysis.scoring import why_unavailable
from readerlab.core.errors import InputError, unknown

_STAND_INS = {"vgc": "grade", "efficiency": "dprime"}
"""For measures that are already comparisons, the measure whose difference they rest on."""


def plan_from_pilot(
    dataset: Dataset,
    measure_name: str | None,
    effect: float | None,
    compare: Sequence[str],
    readers: list[int],
    power: float,
    alpha: float,
) -> Plan:
    """Size a study in which every reader reads every case. `api.plan` describes the options."""
    if dataset.table.holds_totals or is_psychometric((measure_name or "").strip().lower()):
        raise InputError(
            "A study can't be sized for thresholds, or from a table of counts. "
            "Size it for the proportion correct, from a pilot with a row for each trial."
        )
    if coefficient := coefficient_named(measure_name):
        return plan_agreement(dataset, coefficient, effect, compare, readers, power, alpha)
    measure = _planned_measure(dataset, measure_name)
    analysis = MeasureAnalysis(measure, dataset.cells, dataset.rules(), "jackknife")
    first, second = _compared_cells(dataset, analysis, compare)
    differences = _each_readers_difference(analysis, first, second)

    is_own_effect = effect is None
    if second:
        against = second[0].reader if second[0].is_model else second[0].condition
        effect = differences.mean if effect is None else effect
    elif effect is not None:
        against = "a fixed value"
    elif measure.chance:
        against = "chance"
        effect = differences.mean - measure.chance(first[0])
    else:
        raise InputError(f"With one condition, give the difference in {measure.name} to detect with --effect.")

    scores = list(differences.scores.values())
    measure.require_possible("An effect", effect, analysis.rules)
    components = variance_components(differences)
    require_effect(effect)

    compared = [cell for cell in first if cell.reader in differences.scores]
    pilot_cases = float(np.mean([cell.distinct_cases.size for cell in compared]))
    scored_cases = float(np.mean([analysis.kernels[cell].readings.distinct_cases.size for cell in compared]))

    notes = [*dataset.table.notes, *dataset.panel.left_out_notes()]
    if dataset.panel.averaged == "simulated":
        notes.append(SIMULATED_PILOT)
    if is_own_effect:
        notes.append(own_effect_note(replace(contrast(differences), value=effect)))
    notes += _ceiling_notes(analysis, first, second, effect)
    if differences.size == 1:
        readers = [1]
        notes.append("A pilot of one reader shows nothing of how readers differ or agree, so it sizes no larger panel.")
    elif not components.overlap:
        notes.append(
            "The pilot's readers shared no cases, so the sizes are for readers who each have that many cases of their "
            "own. Readers who share their cases need more."
        )
    if differences.reused or max(len(score.cases) for score in scores) < scored_cases:
        notes.append(RECURRING_CASES)
    if scored_cases < pilot_cases:
        share = scored_cases / pilot_cases
        notes.append(f"Cases count both classes, of which {share:.0%} enter {measure.name}, as in the pilot.")
    if dataset.options.fixed_readers:
        notes.append("The readers are fixed, so the test is about the study's own readers alone.")
    elif 1 in readers:
        notes.append("With one reader, the test is about that reader alone.")
    return Plan(
        measure=measure.name,
        comparison=f"{first[0].condition} against {against}",
        effect=abs(effect),
        alpha=alpha,
        target=power,
        pilot_cases=pilot_cases,
        between_readers=components.between_readers,
        error=components.error,
        covariance=components.covariance,
        readers=readers,
        notes=notes,
        fixed_readers=dataset.options.fixed_readers,
        plausible=plausible_components(differences, components),
        most_readers=1 if differences.size == 1 else None,
    )


def _ceiling_notes(
    analysis: MeasureAnalysis, first: list[Readings], second: list[Readings], effect: float
) -> list[str]:
    """Scores near a ceiling vary little, so a pilot that is too easy for the effect asks for too few cases."""
    measure = analysis.measure
    if not (second and measure.better == HIGHER):
        return []
    ceiling = (measure.bounds[0] if measure.bounds else 0) + measure.span_under(analysis.rules)
    room = ceiling - min(analysis.group(kernels).mean for kernels in analysis.like_for_like(first, second))
    if abs(effect) <= room * (1 + 1e-9):
        return []
    return [
        f"The pilot's scores leave room for a difference of only {room:.2g}. A study with a larger one has lower "
        "scores, which vary more, so it needs more cases than this. Size it from a pilot with harder cases."
    ]


def _planned_measure(dataset: Dataset, name: str | None) -> Measure:
    """The one named, or the first that `score` would give."""
    measures, design = dataset.measures, dataset.design
    if name is None:
        that_apply = [measure for measure in measures.values() if design.readings.answers in measure.takes]
        return next(measure for measure in that_apply if measure.default(design) is Default.EXPECTED)
    if stand_in := _STAND_INS.get(name.strip().lower().partition("_")[0]):
        raise InputError(f"A study can't be sized for {name}. Size it for the difference in {stand_in} instead.")
    chosen = select([design.rules.meant_by(name)], measures)
    if len(chosen) > 1:
        raise InputError(f"A plan is for one measure. Choose from {', '.join(measure.name for measure in chosen)}.")
    return chosen[0]


def _compared_cells(
    dataset: Dataset, analysis: MeasureAnalysis, compare: Sequence[str]
) -> tuple[list[Readings], list[Readings]]:
    """The readers of one condition, and those of another, or a model, or no one."""
    conditions = dataset.panel.groups(analysis.kernels)
    if not conditions:
        raise InputError(" ".join(why_unavailable(analysis)) or "The pilot has no readers.")
    names = list(compare) or list(conditions)[:2]
    if len(names) > 2 or len(set(names)) < len(names):
        raise InputError("Compare two different things.")
    if names[0] not in conditions:
        raise unknown("condition", names[0], conditions)
    if len(names) == 1:
        return conditions[names[0]], []
    models = {cell.reader: [cell] for cell in analysis.kernels if cell.is_model and cell.condition == names[0]}
    rivals = conditions | models
    if names[1] not in rivals:
        raise unknown("condition or observer", names[1], rivals)
    return conditions[names[0]], rivals[names[1]]


def _each_readers_difference(analysis: MeasureAnalysis, first: list[Readings], second: list[Readings]) -> ReaderGroup:
    """Each reader's score in the first condition, less their own in the second or less the model's."""
    first_kernels, second_kernels = analysis.like_for_like(first, second)
    group = analysis.group(first_kernels)
    if not second:
        return group
    rivals = analysis.group(second_kernels).scores
    differences = []
    for reader, score in group.scores.items():
        rival = rivals.get(second[0].reader if second[0].is_model else reader)
        if rival is not None:
            differences.append(score_difference(score, rival))
    if not differences:
        raise InputError("No reader of the pilot read both conditions, so it can't size a study in which all do.")
    return ReaderGroup(differences)
