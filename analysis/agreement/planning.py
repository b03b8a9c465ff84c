"""The readers and cases that a study of agreement needs."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from readerlab.analysis.agreement.jackknife import panel_scores
from readerlab.analysis.agreement.readings import agreement_readings
from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.components import plausible_components, score_difference, variance_components
from readerlab.analysis.inference.obuchowski_rockette import ReaderGroup, contrast
from readerlab.analysis.measures.coefficients import Coefficient
from readerlab.analysis.power import RECURRING_CASES, SIMULATED_PILOT, Plan, own_effect_note, require_effect
from readerlab.core.errors import InputError, unknown


def plan_agreement(
    dataset: Dataset,
    coefficient: Coefficient,
    effect: float | None,
    compare: Sequence[str],
    readers: list[int],
    power: float,
    alpha: float,
) -> Plan:
    """Size a study in which every reader reads every case. `api.plan` describes the options."""
    panels = _crossed_panels(agreement_readings(dataset, coefficient).panels(), compare)
    scored = (panel_scores(coefficient, rows, dataset.options.fixed_readers) for rows in panels.values())
    groups = [group for group in scored if group]
    if len(groups) < len(panels) or groups[0].size != groups[-1].size:
        raise InputError(f"A plan for {coefficient.name} needs ratings that vary, on cases that all the readers read.")
    differences = groups[0]
    names = list(panels)
    if len(groups) > 1:
        first, second = (group.scores for group in groups)
        differences = ReaderGroup([score_difference(first[reader], second[reader]) for reader in first])
        against = names[1]
    else:
        against = "chance" if effect is None else "a fixed value"
    components = variance_components(differences)
    is_own_effect = effect is None
    effect = differences.mean if effect is None else effect
    require_effect(effect)
    coefficient.require_possible("An effect", effect, dataset.rules())

    pilot = panels[names[0]]
    pilot_readers = int(pilot["reader"].nunique())
    notes = [*dataset.table.notes, *dataset.panel.left_out_notes()]
    if dataset.panel.averaged == "simulated":
        notes.append(SIMULATED_PILOT)
    if pilot["unit"].nunique() < pilot["case"].nunique():
        notes.append(RECURRING_CASES)
    if is_own_effect:
        notes.append(own_effect_note(contrast(differences)))
    is_fixed = differences.size == 1
    if is_fixed:
        readers = [pilot_readers]
        notes.append(f"The plan is for the pilot's own {pilot_readers} readers, and the test is about them alone.")
    else:
        readers = [count for count in readers if count >= pilot_readers] or [pilot_readers]
        notes.append(
            f"Agreement rests on pairs of readers, so a pilot of {pilot_readers} can't size a study with fewer, "
            "and errs on the safe side for more."
        )
    return Plan(
        measure=coefficient.name,
        comparison=f"{names[0]} against {against}",
        effect=abs(effect),
        alpha=alpha,
        target=power,
        pilot_cases=pilot["case"].nunique(),
        between_readers=components.between_readers,
        error=components.error,
        covariance=components.covariance,
        readers=readers,
        notes=notes,
        fixed_readers=is_fixed,
        plausible=plausible_components(differences, components),
        fewest_readers=pilot_readers,
        most_readers=pilot_readers if is_fixed else None,
    )


def _crossed_panels(panels: dict[str, pd.DataFrame], compare: Sequence[str]) -> dict[str, pd.DataFrame]:
    """One or two conditions' readings, by the readers who read in each, of the cases that all of those read."""
    names = list(compare) or list(panels)[:2]
    if not 0 < len(set(names)) == len(names) <= 2:
        raise InputError("A plan for agreement needs readers in one condition, or in two different ones.")
    for name in names:
        if name not in panels:
            raise unknown("condition", name, panels)
    readers = set.intersection(*(set(panels[name]["reader"].unique()) for name in names))
    crossed = {}
    for name in names:
        rows = panels[name][panels[name]["reader"].isin(readers)]
        crossed[name] = rows[rows.groupby("case")["reader"].transform("size") == len(readers)]
    return crossed
