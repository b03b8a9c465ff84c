"""Allowing for the error of a template that was learned from a study's own images.

The reader is taken to use the true template. Its decision variables are the learned one's plus Σ εⱼ eⱼ, where the eⱼ
come from a jackknife over the folds and each εⱼ is standard normal. The likelihood is maximised over ε by one Newton
step. Without that, an error that changes how orderly the choices seem is taken for less noise and more lapses.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from readerlab.analysis.fitting.weighting import padded
from readerlab.analysis.inference.intervals import Z
from readerlab.core.types import Array

MOST_ERRORS = 10


@dataclass(frozen=True)
class TemplateErrors:
    """The eⱼ of each case, and the case of each trial. Many readers' trials then take no more memory than one's."""

    values: Array
    """(case, alternative, scale, level, error)."""
    cases: Array

    @classmethod
    def by_jackknife(cls, ratings: Array, held_out_share: float) -> TemplateErrors:
        """From (case, alternative, scale, level, template), where each template was trained without such a share."""
        count = ratings.shape[-1]
        # Their size is itself an estimate, from so few templates.
        allowance = special.stdtrit(count - 1, 0.975) / Z
        factor = allowance * np.sqrt((1 - held_out_share) / (held_out_share * count))
        errors = factor * (ratings - ratings.mean(axis=-1, keepdims=True))
        return cls(padded(errors, MOST_ERRORS), np.arange(len(ratings)))

    @classmethod
    def join(cls, parts: Sequence[TemplateErrors | None], shapes: Sequence[tuple[int, ...]]) -> TemplateErrors | None:
        """Of several conditions, whose decision variables have these shapes. None stands for an exact template."""
        if not any(parts):
            return None
        blocks = []
        for part, shape in zip(parts, shapes, strict=True):
            blocks.append(part.values[part.cases] if part else np.zeros((*shape, MOST_ERRORS)))
        values = np.concatenate(blocks)
        return cls(values, np.arange(len(values)))

    def take(self, rows: Array) -> TemplateErrors:
        """Those of some trials."""
        return replace(self, cases=self.cases[rows])

    def of_decision_variables(self, weights: Array) -> Array:
        """(error, trial, alternative), for these weights of each scale and level."""
        errors = weights.ravel() @ self.values.reshape(*self.values.shape[:2], weights.size, MOST_ERRORS)
        return np.moveaxis(errors[self.cases], -1, 0)


def gain_from_errors(slopes: Array) -> float:
    """What the best ε adds to the log likelihood, less its penalty. `slopes` has each trial's, as (error, trial)."""
    gradient = slopes.sum(axis=1)
    curvature = np.eye(len(slopes)) + slopes @ slopes.T
    return float(gradient @ np.linalg.solve(curvature, gradient) / 2)
