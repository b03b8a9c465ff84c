"""Rows of results: each reader and their mean, conditions compared, readers against models, and efficiency."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import fdtrc

from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.analysis import Analysis, Cell
from readerlab.analysis.inference.obuchowski_rockette import Estimate, Group, contrast, overall_test
from readerlab.analysis.table import averaged_kind

Row = dict[str, Any]
ALL_PAIRS_UP_TO = 12


@dataclass(frozen=True)
class ReaderPanel:
    """Who counts as what."""

    kinds: dict[str, str]

    @property
    def averaged(self) -> str:
        return averaged_kind(self.kinds.values())

    @property
    def label(self) -> str:
        return "readers" if self.averaged == "human" else "simulated readers"

    def cells(self, analysis: Analysis, kind: str) -> dict[str, list[Cell]]:
        """The analysed cells of one kind of reader, by condition."""
        found: dict[str, list[Cell]] = {}
        for cell in analysis.kernels:
            if self.kinds[cell[1]] == kind:
                found.setdefault(cell[0], []).append(cell)
        return found


def _numbers(estimate: Estimate, interval: tuple[float, float]) -> Row:
    known = not np.isnan(estimate.se)
    low, high = interval if known else (np.nan, np.nan)
    return {
        "estimate": estimate.value,
        "se": estimate.se,
        "df": estimate.df if known else np.nan,
        "low": low,
        "high": high,
    }


def result_rows(analysis: Analysis, panel: ReaderPanel) -> Iterator[Row]:
    def row(cells: list[Cell], reader: str | None, kind: str) -> Row:
        estimate = analysis.contrast(cells)
        who = {"measure": analysis.measure.name, "condition": cells[0][0], "reader": reader}
        return who | _numbers(estimate, analysis.interval(cells, estimate)) | {"kind": kind, "readers": len(cells)}

    for cells in panel.cells(analysis, panel.averaged).values():
        yield row(cells, None, panel.averaged)
    for cell in analysis.kernels:
        yield row([cell], cell[1], panel.kinds[cell[1]])


def _family(
    analysis: Analysis, pairs: list[tuple[Row, list[Cell], list[Cell]]], margin: float | None
) -> tuple[list[Row], list[Estimate]]:
    """Differences whose p-values are adjusted together, by Holm's method."""
    rows, estimates, better = [], [], analysis.measure.better
    for who, a, b in pairs:
        estimate = analysis.contrast(a, b)
        df = analysis.test_df(estimate)
        row = {"measure": analysis.measure.name, "a": who["a"], "b": who["b"]}
        row |= (
            _numbers(estimate, analysis.difference_interval(a[0], estimate))
            | {"p": intervals.p_value(estimate, df)}
            | who
        )
        if margin is not None and better:
            se = estimate.se or (row["high"] - row["low"]) / (2 * intervals.Z)
            for side, sign in (("a", better), ("b", -better)):
                row[f"p_{side}_noninferior"] = intervals.p_not_worse(sign * estimate.value, margin, se, df)
        rows.append(row)
        estimates.append(estimate)
    adjusted = intervals.holm([row["p"] for row in rows])
    return [row | {"p_adjusted": p} for row, p in zip(rows, adjusted, strict=True)], estimates


def _between_conditions(
    analysis: Analysis, groups: dict[str, list[Cell]], observer: str | None, reference: str | None, margin: float | None
) -> list[Row]:
    names = list(groups)
    pairs = (
        list(itertools.combinations(names, 2))
        if len(names) <= ALL_PAIRS_UP_TO
        else [(name, names[0]) for name in names[1:]]
    )
    if reference:
        pairs = [(name, reference) for name in names if name != reference and reference in groups]
    suffix, kind = (f" ({observer})", "observer") if observer else ("", "conditions")
    labelled = [({"a": a + suffix, "b": b + suffix, "comparison": kind}, groups[a], groups[b]) for a, b in pairs]
    rows, estimates = _family(analysis, labelled, margin)
    if rows and 2 < len(names) <= ALL_PAIRS_UP_TO:
        if reference:
            estimates = [analysis.contrast(groups[a], groups[b]) for a, b in itertools.combinations(names, 2)]
        f, df = overall_test(estimates, len(names))
        rows = [
            row | {"f_overall": f, "df_overall": df, "p_overall": float(fdtrc(len(names) - 1, df, f))} for row in rows
        ]
    return rows


def difference_rows(
    analysis: Analysis, panel: ReaderPanel, reference: str | None, margin: float | None
) -> Iterator[Row]:
    readers, models = panel.cells(analysis, panel.averaged), panel.cells(analysis, "observer")
    yield from _between_conditions(analysis, readers, None, reference, margin)
    for condition, cells in readers.items():
        who = {"a": panel.label, "comparison": "readers", "condition": condition}
        yield from _family(
            analysis, [(who | {"b": cell[1]}, cells, [cell]) for cell in models.get(condition, [])], margin
        )[0]
    by_model: dict[str, dict[str, list[Cell]]] = {}
    for cell in itertools.chain(*models.values()):
        by_model.setdefault(cell[1], {})[cell[0]] = [cell]
    for name, groups in by_model.items():
        yield from _between_conditions(analysis, groups, name, reference, margin)


def efficiency_rows(dprime: Analysis, cell: Cell, exact: float | None, panel: ReaderPanel) -> Iterator[Row]:
    """(d' / the ideal's d')², with the ideal as a fixed reader of the same cases unless its d' is exact."""
    best = dprime.group([cell])
    top = exact or best.mean
    readers = panel.cells(dprime, panel.averaged).get(cell[0], [])
    others = [[own] for own in dprime.kernels if own[0] == cell[0] and own != cell]
    for number, cells in enumerate([readers, *others]):
        if not cells:
            continue
        group = dprime.group(cells)
        ratio = group.mean / top
        scaled = Group([one.mapped(one.value, 0 if exact else ratio) for one in best.figures.values()])
        lead = contrast(group, scaled)
        root = replace(lead, value=ratio, variance=lead.variance / top**2)
        ends = intervals.wald(root, root.df) if root.se else np.divide(dprime.interval(cells, contrast(group)), top)
        low, high = np.maximum(ends, 0) ** 2
        square = replace(root, value=max(ratio, 0) ** 2, variance=4 * ratio**2 * root.variance)
        who = {"measure": "efficiency", "condition": cell[0], "reader": cells[0][1] if number else None}
        yield who | _numbers(square, (low, high)) | {"kind": panel.kinds[cells[0][1]], "readers": len(cells)}
