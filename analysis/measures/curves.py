"""The points of every kind of curve."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
import pandas as pd

from readerlab.analysis.measures.afroc import afroc_curve, cost_curve, froc_curve
from readerlab.analysis.measures.binormal import binormal_curve
from readerlab.analysis.measures.detection import localised, utility
from readerlab.analysis.measures.kernel import threshold_sweep
from readerlab.analysis.measures.mean_curves import mean_at_thresholds, mean_height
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


def curve_table(cells: Sequence[Readings], rules: ScoringRules, names: Collection[str] | None = None) -> pd.DataFrame:
    """The points of the named curves, or of every curve, as far as the responses allow."""
    frames = []
    for cell in cells:
        for name, curve in _curves_for(cell).items():
            if names is not None and name not in names:
                continue
            try:
                x, y = curve(cell, rules)
            except Unavailable:
                continue
            if len(y) and not np.isnan(y).any():
                frames.append(_points(name, cell.condition, cell.reader, cell.kind, x, y))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_COLUMNS)


def with_readers_means(points: pd.DataFrame) -> pd.DataFrame:
    """A `curve_table` with the mean of each condition's readers, whose `reader` is missing, where there are several."""
    frames = [points]
    for (name, condition, kind), rows in points.groupby(["curve", "condition", "kind"], sort=False):
        curves = [(each["x"].to_numpy(), each["y"].to_numpy()) for _, each in rows.groupby("reader")]
        # Under costs that reward some false alarms, a cost curve turns back, and has no one height to average.
        if kind != "observer" and len(curves) > 1 and all((np.diff(x) >= 0).all() for x, _ in curves):
            x, y = mean_at_thresholds(curves) if name == "cost" else mean_height(curves)
            frames.append(_points(name, condition, None, kind, x, y))
    return pd.concat(frames, ignore_index=True)


def _points(*columns: object) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _curves_for(cell: Readings) -> dict[str, Curve]:
    has_both_classes = cell.rated and len(cell.present) and len(cell.absent)
    if cell.answers is Answers.MARKS:
        return MARK_CURVES | {"roc": _roc_curve} if has_both_classes else MARK_CURVES
    return CURVES if has_both_classes else {}
