"""ROC, LROC, EROC and RB-EROC curves, and risk against prevalence."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from readerlab.analysis.measures.catalogue import Setting, least_risk, localised, rb_eroc_curve, utility
from readerlab.analysis.measures.kernel import threshold_sweep
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array

_PREVALENCES = np.linspace(0, 1, 101)

CURVES: dict[str, Callable[[Readings, Setting], tuple[Array, Array]]] = {
    "roc": lambda readings, setting: threshold_sweep(readings, 1.0, 1.0),
    "lroc": lambda readings, setting: threshold_sweep(readings, localised(readings, setting), 1.0),
    "eroc": lambda readings, setting: threshold_sweep(readings, utility(readings, setting), 1.0),
    "rb_eroc": rb_eroc_curve,
    "risk": lambda readings, setting: (_PREVALENCES, least_risk(rb_eroc_curve(readings, setting), _PREVALENCES)),
}


def curve_table(cells: Sequence[Readings], setting: Setting) -> pd.DataFrame:
    """The points of every curve that the responses allow."""
    frames = []
    for cell in (cell for cell in cells if cell.rated and len(cell.present) and len(cell.absent)):
        for name, curve in CURVES.items():
            with suppress(Unavailable):
                x, y = curve(cell, setting)
                if not np.isnan(y).any():
                    who = {"curve": name, "condition": cell.condition, "reader": cell.reader, "kind": cell.kind}
                    frames.append(pd.DataFrame(who | {"x": x, "y": y}))
    columns = ["curve", "condition", "reader", "kind", "x", "y"]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)
