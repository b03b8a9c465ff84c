"""The least standard error that a test of non-inferiority may use.

Near the ceiling, a true loss shows in only a few cases. A sample that happens to lack them has both too small a loss
and too small a variance, so Student's test would pass two to four times as often as it should.
"""

from __future__ import annotations

from statistics import harmonic_mean

import numpy as np

from readerlab.analysis.inference.measure_analysis import Kernels, MeasureAnalysis
from readerlab.analysis.measures.measure import HIGHER
from readerlab.analysis.measures.readings import ClassReadings

# Both were chosen to hold the test's level in simulation.
SHARE_OF_ADDED_VARIANCE = 0.7
"""Hanley and McNeil's formula overstates an area's variance near 1."""
_POWER_OF_READERS = 1 / 3
"""Readers of the same cases count for less than their number."""


def least_error(analysis: MeasureAnalysis, worse: Kernels, better: Kernels, margin: float) -> float:
    """Of the difference of two groups, if the first is truly worse by the margin. 0 if that implies nothing."""
    span = analysis.measure.span_under(analysis.rules)
    if not margin < span < np.inf:
        return 0.0
    answers = max(_right_or_wrong(worse), _right_or_wrong(better))
    if span == 1 and answers:
        # At least the margin's share of the answers differ between the sides.
        return float(np.sqrt(margin * (1 - margin) / answers))
    if analysis.measure.better != HIGHER or analysis.mean(worse).pairs != "all":
        return 0.0
    # A lower area varies more, and the better side can't share that part of its variance.
    area, readings = analysis.mean(better).estimate.value / span, worse[0].readings
    # A part of the curve rests on only that share of the cases.
    cases = min(span, 1) * harmonic_mean([_patients(readings.present), _patients(readings.absent)])
    added = _variance_of_area(max(area - margin / span, 0), cases) - _variance_of_area(area, cases)
    return span * float(np.sqrt(SHARE_OF_ADDED_VARIANCE * max(added, 0) / len(worse) ** _POWER_OF_READERS))


def _right_or_wrong(kernels: Kernels) -> int:
    """How many independent answers a proportion is made of. 0 if the measure is no mean of single 1s and 0s."""
    if not all(kernel.readings.paired or kernel.readings.is_one_sample for kernel in kernels):
        return 0
    if not all(np.isin(kernel.margins.present, (0, 1)).all() for kernel in kernels):
        return 0
    return sum(_patients(kernel.readings.present) for kernel in kernels)


def _patients(readings: ClassReadings) -> int:
    """A loss may strike all of a patient's cases together, so those count as one."""
    return len(np.unique(readings.units))


def _variance_of_area(area: float, cases: float) -> float:
    """Hanley and McNeil's (Radiology 143:29, 1982), with this many cases in each class."""
    shared_case = (1 - area) / (2 - area) + area / (1 + area)
    return area * (1 - area) * (1 + (cases - 1) * shared_case) / cases**2
