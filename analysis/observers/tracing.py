"""The ideal observer's RB-EROC curve, traced by sweeping τ, and each image's part in its area."""

from collections.abc import Callable

import numpy as np

from readerlab.core.types import Array, Values

ENDLESS = 1e9
"""A value of ln τ past any log likelihood ratio."""


def thresholds(statistics: Array) -> Array:
    """Falling values of ln τ, dense where the images' own thresholds lie."""
    own = np.quantile(statistics, np.linspace(0, 1, 81)) if len(statistics) else statistics
    return np.unique(np.concatenate([own, np.linspace(-12, 12, 25), [-ENDLESS, ENDLESS]]))[::-1]


def trace(log_taus: Array, absent_costs: Callable[[float], Array], present_costs: Callable[[float], Array]) -> Values:
    """From what each image of a class costs at one ln τ.

    The trapezoid area is bilinear in the two mean costs, so an image's part is its cost times the area's gradient.
    Those parts average to the area, and vary as it does, which lets the usual inference treat them as scores.
    """
    absent, present = (
        np.stack([costs(log_tau) for log_tau in log_taus], axis=1) for costs in (absent_costs, present_costs)
    )
    x, y = absent.mean(axis=0), present.mean(axis=0)
    widths, heights = np.diff(x), (y[1:] + y[:-1]) / 2
    area_present = (present[:, 1:] + present[:, :-1]) / 2 @ widths
    area_absent = np.diff(absent, axis=1) @ heights - heights @ widths
    return {
        "log_tau": log_taus,
        "x": x,
        "y": y,
        "area_present": area_present,
        "area_absent": area_absent,
        "x_start": absent[:, 0],
        "x_end": absent[:, -1],
        "y_start": present[:, 0],
        "y_end": present[:, -1],
        "absent": absent.astype(np.float32),
        "present": present.astype(np.float32),
    }
