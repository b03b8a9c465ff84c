"""Which measures a margin of non-inferiority is for. It is one number, and so has the units of one scale."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from readerlab.analysis.headline import ranking_measure
from readerlab.analysis.measures.catalogue import describe
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.results import Results
from readerlab.core.errors import InputError
from readerlab.core.text import listed

_TEST_COLUMNS = ["margin", "p_a_noninferior", "p_b_noninferior"]


def with_margin_on_one_scale(results: Results, margin: float, rules: ScoringRules) -> Results:
    """Keep the tests of the ranking measure and, if it runs from 0 to 1, those of the other measures that do."""
    differences = results.differences
    tested = measures_with_margin(differences)
    if not tested:
        raise InputError(
            "A margin has nothing to test here. It needs two conditions, or readers and a model, and a measure on "
            "which either higher or lower is better. Efficiency and VGC areas take no margin."
        )
    ranking = ranking_measure(results) if results.headline else tested[0]
    description = describe(ranking)
    if description is None or ranking not in tested:
        raise InputError(
            f"A margin can't be tested on {ranking}. Give one of these as the first --measure: {listed(tested)}."
        )
    description.require_possible("A margin", margin, rules)

    kept = [name for name in tested if _is_proportion(name, rules)] if _is_proportion(ranking, rules) else [ranking]
    if kept == tested:
        return results
    differences = differences.copy()
    differences.loc[~differences["measure"].isin(kept), _TEST_COLUMNS] = float("nan")
    titles = [measure.title for measure in map(describe, kept) if measure]
    note = f"The margin of {margin:g} applies to: {listed(titles)}. Other measures have other scales."
    return replace(results, differences=differences, notes=[*results.notes, note])


def measures_with_margin(differences: pd.DataFrame) -> list[str]:
    """Those that have a test of non-inferiority."""
    return list(differences.dropna(subset="margin")["measure"].unique()) if "margin" in differences else []


def _is_proportion(name: str, rules: ScoringRules) -> bool:
    description = describe(name)
    return description is not None and description.span_under(rules) == 1
