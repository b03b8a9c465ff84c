"""ROC, LROC, EROC and RB-EROC curves, and risk against prevalence."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from readerlab.analysis.measures.detection import localised, utility
from readerlab.analysis.measures.kernel import threshold_sweep
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.rb_eroc import rb_eroc_curve
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.measures.risk import HeldOutRisk
from readerlab.core.types import Array

_PREVALENCES = np.linspace(0, 1, 101)
_COLUMNS = ["curve", "condition", "reader", "kind", "x", "y"]


def _risk_curve(readings: Readings, rules: ScoringRules) -> tuple[Array, Array]:
    held_out = HeldOutRisk(readings, rules)
    return _PREVALENCES, np.array([held_out.at(prevalence) for prevalence in _PREVALENCES])


CURVES: dict[str, Callable[[Readings, ScoringRules], tuple[Array, Array]]] = {
    "roc": lambda readings, rules: threshold_sweep(readings, 1.0, 1.0),
    "lroc": lambda readings, rules: threshold_sweep(readings, localised(readings, rules), 1.0),
    "eroc": lambda readings, rules: threshold_sweep(readings, utility(readings, rules), 1.0),
    "rb_eroc": rb_eroc_curve,
    "risk": _risk_curve,
}


def curve_table(cells: Sequence[Readings], rules: ScoringRules) -> pd.DataFrame:
    """The points of every curve that the responses allow."""
    frames = []
    for cell in cells:
        if cell.rated and len(cell.present) and len(cell.absent):
            frames += _curves_of(cell, rules)
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_COLUMNS)


def _curves_of(cell: Readings, rules: ScoringRules) -> list[pd.DataFrame]:
    frames = []
    for name, curve in CURVES.items():
        try:
            x, y = curve(cell, rules)
        except Unavailable:
            continue
        if not np.isnan(y).any():
            columns = (name, cell.condition, cell.reader, cell.kind, x, y)
            frames.append(pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))))
    return frames
