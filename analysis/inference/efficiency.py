"""Efficiency: the square of an observer's d' over the ideal observer's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.comparisons import number_columns
from readerlab.analysis.inference.intervals import Interval
from readerlab.analysis.inference.measure_analysis import Inference, MeasureAnalysis
from readerlab.analysis.inference.obuchowski_rockette import ReaderGroup, contrast
from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.measures.catalogue import EFFICIENCY
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.results import Row


def efficiency_rows(
    dprime: MeasureAnalysis, ideal: Readings, exact_snr: float | None, panel: ReaderPanel
) -> tuple[list[Row], list[str]]:
    """Rows for the readers' mean and for each reader and model in the ideal's condition, and those who have none."""
    others = [cell for cell in dprime.kernels if cell.condition == ideal.condition and cell is not ideal]
    groups: list[tuple[str | None, list[Readings]]] = [(None, cells) for cells in panel.groups(others).values()]
    groups += [(cell.reader, [cell]) for cell in others]
    rows, lacking = [], []
    for reader, cells in groups:
        efficiency = _efficiency(dprime, cells, ideal, exact_snr)
        if efficiency is None:
            lacking.append(reader or "the readers' mean")
        else:
            row = {"measure": EFFICIENCY.name, "condition": ideal.condition, "reader": reader}
            rows.append(row | {"kind": cells[0].kind, "readers": len(cells)} | number_columns(efficiency))
    return rows, lacking


def _efficiency(
    dprime: MeasureAnalysis, cells: Sequence[Readings], ideal: Readings, exact_snr: float | None
) -> Inference | None:
    kernels, ideal_kernels = dprime.like_for_like(cells, [ideal])
    readers, best = dprime.group(kernels), dprime.group(ideal_kernels)
    # The ideal's d' on the same pairs cancels their luck. Its exact SNR serves where it has no usable d'.
    if best.mean > 0 and not dprime.is_capped(ideal_kernels[0]):
        ideal_dprime = best.mean
        ideal_slope = readers.mean / ideal_dprime
    elif exact_snr:
        ideal_dprime = exact_snr
        ideal_slope = 0.0
    else:
        return None

    # By the delta method, a ratio r = a / b varies as (a - r b) / b does.
    ratio = readers.mean / ideal_dprime
    scaled_ideal = ReaderGroup([score.transformed(score.value, ideal_slope) for score in best.scores.values()])
    residual = contrast(readers, scaled_ideal)
    root = replace(residual, value=ratio, variance=residual.variance / ideal_dprime**2)
    numerator = dprime.mean(kernels)
    if root.se == 0:
        low, high = numerator.interval.low / ideal_dprime, numerator.interval.high / ideal_dprime
        method = numerator.interval.method
    else:
        low, high, _ = intervals.student(root, root.df)
        method = "squared-t"
    square = replace(root, value=max(ratio, 0) ** 2, variance=4 * ratio**2 * root.variance)
    interval = Interval(max(low, 0) ** 2, max(high, 0) ** 2, method)
    return replace(numerator, estimate=square, interval=interval, test_df=root.df)
