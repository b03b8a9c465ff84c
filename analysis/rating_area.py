"""One reader's ROC, LROC or EROC area from plain arrays, for loops in which building a table would be the slow part."""

from typing import Any, NamedTuple

import numpy as np

from readerlab.analysis.inference.analysis import METHODS, Analysis
from readerlab.analysis.measures.catalogue import MEASURES, Setting
from readerlab.analysis.measures.readings import Readings, Side
from readerlab.core.errors import InputError, unknown


class Area(NamedTuple):
    estimate: float
    se: float
    low: float
    high: float


def rating_area(present: Any, absent: Any, utility: Any = 1.0, method: str = "jackknife") -> Area:
    """From each class's ratings. `utility` is for each signal-present image: 1 or 0 for localised gives LROC.

    >>> rating_area([3, 2], [1, 2]).estimate
    0.875
    """
    present, absent, utility = (np.asarray(values, float) for values in (present, absent, utility))
    shaped = (
        present.ndim == absent.ndim == 1 and min(len(present), len(absent)) > 1 and utility.shape in ((), present.shape)
    )
    if not shaped or not all(np.isfinite(values).all() for values in (present, absent, utility)):
        raise InputError("Give two or more finite ratings of each class, and a utility for each signal-present one.")
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    cases = np.split(np.arange(len(present) + len(absent)), [len(present)])
    sides = Side(cases[0], present, {}, {}), Side(cases[1], absent, {}, {})
    readings, cell = Readings("", "human", "", *sides, None, {"utility": utility}), [("", "")]
    analysis = Analysis(MEASURES["eroc"], [MEASURES["eroc"].kernel(readings, Setting())], method)
    estimate = analysis.contrast(cell)
    return Area(estimate.value, estimate.se, *analysis.interval(cell, estimate))
