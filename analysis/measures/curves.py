"""The points of every kind of curve."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from readerlab.analysis.measures.afroc import afroc_curve, cost_curve, froc_curve
from readerlab.analysis.measures.binormal import binormal_curve
from readerlab.analysis.measures.detection import localised, utility
from readerlab.analysis.measures.kernel import threshold_sweep
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.rb_eroc import rb_eroc_curve
from readerlab.analysis.measures.readings import Answers, Readings
from readerlab.analysis.measures.risk import HeldOutRisk
from readerlab.core.types import Array

_PREVALENCES = np.linspace(0, 1, 101)
_COLUMNS = ["curve", "condition", "reader", "kind", "x", "y"]


def _risk_curve(readings: Readings, rules: ScoringRules) -> tuple[Array, Array]:
    held_out = HeldOutRisk(readings, rules)
    return _PREVALENCES, np.array([held_out.at(prevalence) for prevalence in _PREVALENCES])


def _roc_curve(readings: Readings, rules: ScoringRules) -> tuple[Array, Array]:
    return threshold_sweep(readings, 1.0, 1.0)


Curve = Callable[[Readings, ScoringRules], tuple[Array, Array]]

CURVES: dict[str, Curve] = {
    "roc": _roc_curve,
    "binormal_roc": binormal_curve,
    "lroc": lambda readings, rules: threshold_sweep(readings, localised(readings, rules), 1.0),
    "eroc": lambda readings, rules: threshold_sweep(readings, utility(readings, rules), 1.0),
    "rb_eroc": rb_eroc_curve,
    "risk": _risk_curve,
}
"""Of a rating of each image."""

MARK_CURVES: dict[str, Curve] = {
    "froc": froc_curve,
    "wafroc": partial(afroc_curve, weighted=True, all_cases=False),
    "afroc": partial(afroc_curve, weighted=False, all_cases=False),
    "wafroc1": partial(afroc_curve, weighted=True, all_cases=True),
    "afroc1": partial(afroc_curve, weighted=False, all_cases=True),
    "cost": cost_curve,
}
"""Of free-response marks."""


def curve_table(cells: Sequence[Readings], rules: ScoringRules) -> pd.DataFrame:
    """The points of every curve that the responses allow."""
    frames = [frame for cell in cells for frame in _curves_of(cell, rules)]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_COLUMNS)


def _curves_for(cell: Readings) -> dict[str, Curve]:
    has_both_classes = cell.rated and len(cell.present) and len(cell.absent)
    if cell.answers is Answers.MARKS:
        return MARK_CURVES | {"roc": _roc_curve} if has_both_classes else MARK_CURVES
    return CURVES if has_both_classes else {}


def _curves_of(cell: Readings, rules: ScoringRules) -> list[pd.DataFrame]:
    frames = []
    for name, curve in _curves_for(cell).items():
        try:
            x, y = curve(cell, rules)
        except Unavailable:
            continue
        if len(y) and not np.isnan(y).any():
            columns = (name, cell.condition, cell.reader, cell.kind, x, y)
            frames.append(pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))))
    return frames
