"""Pictures of readers' templates, recovered from their choices between pairs of images."""

from __future__ import annotations

import numpy as np

from readerlab.analysis.fitting.template_regression import TemplateRegression
from readerlab.analysis.observers.volume_forms import central_slice
from readerlab.core.types import Array

FEWEST_TRIALS = 100
_SLICES_ON_EACH_SIDE = 3


def pictured_slices(z: float, slices: int) -> list[int]:
    """The slices around a signal on which readers' templates are recovered and shown."""
    central = central_slice(z, slices)
    return list(range(max(central - _SLICES_ON_EACH_SIDE, 0), min(central + _SLICES_ON_EACH_SIDE + 1, slices)))


def classification_weights(correct: Array, cases: Array, levels: Array | None, case_count: int) -> Array:
    """A weight for each case. The weighted sum of the pairs' differences is the classification image.

    The weights sum to zero, so that a fixed signal cancels. A reader is right more often when the signal is stronger,
    which would put the signal itself into the picture, so the weights are made orthogonal to its `levels` too.
    """
    residuals = correct - correct.mean()
    if levels is not None and np.ptp(levels) > 0:
        centred = levels - levels.mean()
        residuals = residuals - centred * (centred @ residuals) / (centred @ centred)
    return np.bincount(cases, residuals / len(correct), case_count)


def regression_weights(differences: Array, correct: Array, sides: Array) -> Array:
    """A reader's weights on some channels, from (trial, channel) outputs of the present less the absent image."""
    # Where sides weren't recorded, alternate ones stand in, which leaves the intercept at zero.
    alternating = np.where(np.arange(len(sides)) % 2 == 0, 1, -1)
    sides = np.where(sides != 0, sides, alternating)
    chose_second = (correct > 0.5) == (sides > 0)
    if chose_second.all() or not chose_second.any():
        return np.zeros(differences.shape[1])  # The images played no part in the choices.
    return TemplateRegression().fit(differences * sides[:, None], chose_second).coef_
