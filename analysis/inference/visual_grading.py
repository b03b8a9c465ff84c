"""Rows of results for the VGC area, which belongs to a pair of conditions and not to one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.comparisons import ConditionPair, reader_row, result_row, with_holm
from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.measures.grading import two_conditions, vgc_area
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.results import Row
from readerlab.core.errors import InputError

_ALIKE = 0.5


def vgc_rows(
    question: str,
    readers: Mapping[str, list[Readings]],
    pairs: Sequence[ConditionPair],
    rules: ScoringRules,
    method: str,
) -> tuple[list[Row], list[Row]]:
    """For each pair of conditions, the areas of the readers who graded both, and their mean's difference from 0.5."""
    measure = vgc_area(question)
    results, differences = [], []
    for a, b, columns in pairs:
        cells = _graded_in_both(readers[a], readers[b], question)
        if not cells:
            continue
        analysis = MeasureAnalysis(measure, cells, rules, method)
        if analysis.unavailable:
            raise InputError(f"No {measure.name}: {analysis.unavailable[cells[0]]}.")
        mean = result_row(analysis, cells, None)
        results += [mean, *(reader_row(analysis, cell) for cell in cells)]

        inference = analysis.mean(analysis.like_for_like(cells)[0])
        lead = replace(inference.estimate, value=inference.estimate.value - _ALIKE)
        row = {"measure": measure.name, "a": a, "b": b, "comparison": "conditions"} | columns
        row |= {name: mean[name] - _ALIKE for name in ("estimate", "low", "high")}
        row |= {name: mean.get(name) for name in ("se", "df", "interval", "variance")}
        differences.append(row | {"p": intervals.p_value(lead, inference.test_df)})
    if not results:
        raise InputError(f"No {measure.name}: it needs readers who gave grades in two conditions.")
    return results, with_holm(differences)


def _graded_in_both(first: Sequence[Readings], second: Sequence[Readings], question: str) -> list[Readings]:
    by_reader = {cell.reader: cell for cell in second}
    cells = []
    for cell in first:
        if cell.reader in by_reader:
            with suppress(Unavailable):
                cells.append(two_conditions(cell, by_reader[cell.reader], question))
    return cells
