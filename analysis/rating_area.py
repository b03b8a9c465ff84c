"""One reader's ROC, LROC or EROC area from plain arrays, for loops in which building a table would be the slow part."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from readerlab.analysis.inference.measure_analysis import MeasureAnalysis
from readerlab.analysis.inference.methods import checked_method
from readerlab.analysis.measures.catalogue import EROC
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.readings import ClassReadings, Readings
from readerlab.core.errors import InputError
from readerlab.core.types import Array


class Area(NamedTuple):
    """The area under one reader's curve.

    Attributes
    ----------
    estimate : float
        The area.
    se : float
        Its standard error over samples of cases.
    low, high : float
        Its 95% interval: Wilson's, for the effective number of cases.
    """

    estimate: float
    se: float
    low: float
    high: float

    def _repr_html_(self) -> str:
        return f"<p>Area {self.estimate:.4g} (95% interval {self.low:.4g} to {self.high:.4g}; SE {self.se:.2g})</p>"


def rating_area(present: ArrayLike, absent: ArrayLike, utility: ArrayLike = 1.0, method: str = "jackknife") -> Area:
    """Find the empirical ROC, LROC or EROC area of one set of ratings.

    Parameters
    ----------
    present, absent : array-like of shape (images,)
        The ratings of two or more independent images of each class. A higher rating means a likelier signal.
    utility : float or array-like of shape (present images,), default=1.0
        What finding each signal is worth. The default gives the ROC area, 1 or 0 for whether it was located gives
        the LROC area, and the utility of its estimate gives the EROC area.
    method : {"jackknife", "delong", "ustat"}, default="jackknife"
        How the variance over cases is estimated.

    Returns
    -------
    Area
        The `estimate`, its `se`, and its 95% interval from `low` to `high`.

    Examples
    --------
    >>> rating_area([3, 2], [1, 2]).estimate
    0.875
    >>> rating_area([3, 2], [1, 2], utility=[1, 0]).estimate
    0.5
    """
    present = _finite("present", present)
    absent = _finite("absent", absent)
    utility = _finite("utility", utility)
    if present.ndim != 1 or absent.ndim != 1 or min(len(present), len(absent)) < 2:
        raise InputError("Give a list of two or more ratings of each class.")
    if utility.shape not in ((), present.shape):
        raise InputError("Give one utility, or one for each signal-present rating.")

    cases = np.arange(len(present) + len(absent))
    readings = Readings(
        reader="reader",
        kind="human",
        condition="default",
        present=ClassReadings(cases[: len(present)], present, {}, {}),
        absent=ClassReadings(cases[len(present) :], absent, {}, {}),
        correct=None,
        extras={"utility": utility},
    )
    analysis = MeasureAnalysis(EROC, [readings], ScoringRules(), checked_method(method))
    area = analysis.mean((analysis.kernels[readings],))
    return Area(area.estimate.value, area.estimate.se, area.interval.low, area.interval.high)


def _finite(name: str, values: ArrayLike) -> Array:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must hold numbers only.") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"`{name}` must hold finite numbers, with none missing.")
    return numbers
