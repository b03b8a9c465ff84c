"""Efficiency: the square of an observer's d' over the ideal observer's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.comparisons import number_columns
from readerlab.analysis.inference.intervals import Interval
from readerlab.analysis.inference.measure_analysis import Inference, Kernels, MeasureAnalysis
from readerlab.analysis.inference.obuchowski_rockette import ReaderGroup, contrast
from readerlab.analysis.inference.panel import ReaderPanel
from readerlab.analysis.measures.catalogue import EFFICIENCY
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.results import Row

_ROUNDING = 1e-5
"""Two ways to the same template give ratings that differ by less than this."""
_MEAN = "the readers' mean"
_AT_CHANCE = "it is undetermined, since the ideal observer is not clearly above chance on the same images"
_PERFECT_IDEAL = "the ideal observer is perfect on the same images"
_AT_CEILING = "a perfect score gives only a lower limit on d′"


def efficiency_rows(
    dprime: MeasureAnalysis, ideal: Readings, exact_snr: float | None, panel: ReaderPanel
) -> tuple[list[Row], dict[str, list[str]]]:
    """Rows for the readers' mean and for each reader and model in the ideal's condition, and who has none, by reason.

    The rows of those who have none lack an `estimate`. The readers in the mean share one d′ of the ideal, so that the
    mean's root is the mean of their roots.
    """
    others = [cell for cell in dprime.kernels if cell.condition == ideal.condition and cell is not ideal]
    averaged = [cell for cell in others if panel.in_mean(cell)]
    groups = [averaged] if averaged else []
    groups += [[cell] for cell in others if not panel.in_mean(cell)]
    rows = []
    lacking: dict[str, list[str]] = {}
    for cells in groups:
        kernels, ideal_kernels = dprime.like_for_like(cells, [ideal])
        # A ratio whose denominator may be 0 could be anything.
        is_determined = dprime.mean(ideal_kernels).interval.low > 0
        best = _ideal_dprime(dprime, ideal_kernels, ideal, exact_snr)
        scored: dict[str | None, Kernels] = {None: kernels} if cells is averaged else {}
        scored |= {kernel.readings.reader: (kernel,) for kernel in kernels}
        for reader, members in scored.items():
            row: Row = {"measure": EFFICIENCY.name, "condition": ideal.condition, "reader": reader}
            row |= {"kind": cells[0].kind, "readers": len(members)}
            if not is_determined:
                lacking.setdefault(_AT_CHANCE, []).append(reader or _MEAN)
            elif any(dprime.is_at_ceiling(kernel) for kernel in members):
                lacking.setdefault(_AT_CEILING, []).append(reader or _MEAN)
            elif best is None:
                lacking.setdefault(_PERFECT_IDEAL, []).append(reader or _MEAN)
            else:
                row |= number_columns(_efficiency(dprime, members, best, ideal))
            rows.append(row)
    return rows, lacking


def _ideal_dprime(
    dprime: MeasureAnalysis, on_same_pairs: Kernels, ideal: Readings, exact_snr: float | None
) -> ReaderGroup | None:
    """Its d' on the same pairs, which cancels their luck. If perfect, its exact SNR, or its d' on all pairs."""
    if not dprime.is_capped(on_same_pairs[0]):
        return dprime.group(on_same_pairs)
    if exact_snr:
        return ReaderGroup([score.transformed(exact_snr, 0.0) for score in dprime.group(on_same_pairs).scores.values()])
    on_all_pairs = dprime.kernels[ideal]
    return None if dprime.is_capped(on_all_pairs) else dprime.group((on_all_pairs,))


def _efficiency(dprime: MeasureAnalysis, kernels: Kernels, best: ReaderGroup, ideal: Readings) -> Inference:
    readers = dprime.group(kernels)
    # By the delta method, a ratio r = a / b varies as (a - r b) / b does.
    ratio = readers.mean / best.mean
    scaled_ideal = ReaderGroup([score.transformed(score.value, ratio) for score in best.scores.values()])
    residual = contrast(readers, scaled_ideal, dprime.rules.fixed_readers)
    root = replace(residual, value=ratio, variance=residual.variance / best.mean**2)
    numerator = dprime.mean(kernels)
    is_ideal = _ranks_like(kernels[0].readings, ideal) and abs(ratio - 1) < _ROUNDING
    if is_ideal:
        ratio, root = 1.0, replace(root, value=1.0, variance=0.0)
    if root.se == 0 and not is_ideal:
        # Being right on the same trials as the ideal observer may be luck, so the doubt in one's own d' stands.
        low, high = numerator.interval.low / best.mean, numerator.interval.high / best.mean
        method = numerator.interval.method
    else:
        low, high, _ = intervals.student(root, root.df)
        method = "squared-t"
    if np.isclose(low, high) and not is_ideal:  # Two pairs may show no variance at all.
        root = replace(root, variance=np.nan)
    square = replace(root, value=max(ratio, 0) ** 2, variance=4 * ratio**2 * root.variance)
    interval = Interval(max(low, 0) ** 2, max(high, 0) ** 2, method)
    return replace(numerator, estimate=square, interval=interval, test_df=root.df)


def _ranks_like(readings: Readings, ideal: Readings) -> bool:
    """Whether a model puts every image in the ideal observer's order, and so is that observer."""
    if not (readings.is_model and readings.rated and ideal.rated):
        return False
    ranks, ideal_ranks = readings.ranks, ideal.ranks
    return np.array_equal(ranks.present, ideal_ranks.present) and np.array_equal(ranks.absent, ideal_ranks.absent)
