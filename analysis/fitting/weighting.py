"""How the numbers that are kept of an image combine into a decision variable, at any level of internal noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from readerlab.analysis.fitting.parameters import INTERNAL_NOISE
from readerlab.core.types import Array

TINY = 1e-300

NOISE_LEVELS = np.geomspace(INTERNAL_NOISE.low, INTERNAL_NOISE.high, 13)
"""Where no formula serves for every level of noise, decision variables are worked out at these."""


@dataclass(frozen=True)
class ChannelWeighting:
    """Hotelling's weights on the channels of a `NoiseBasis`. Both arrays are (condition, scale, channel)."""

    signals: Array
    variances: Array

    @classmethod
    def join(cls, parts: Sequence[ChannelWeighting]) -> ChannelWeighting:
        """Of several conditions."""
        count = max(part.signals.shape[-1] for part in parts)
        return cls(
            np.concatenate([padded(part.signals, count) for part in parts]),
            np.concatenate([padded(part.variances, count) for part in parts]),
        )

    def weights(self, noise: float) -> Array:
        """(condition, scale, channel), which give the decision variable in SDs of its internal noise."""
        weights = self.signals / (self.variances + noise**2)
        return weights / (noise * np.linalg.norm(weights, axis=-1, keepdims=True) + TINY)


class LevelWeighting:
    """Interpolates between decision variables at `NOISE_LEVELS`, each in SDs of its internal noise."""

    def weights(self, noise: float) -> Array:
        """(1, 1, level), since they serve every condition and scale."""
        # Such a variable falls about as 1 / noise, so its product with the noise is what changes slowly.
        nearest_known = np.clip(noise, NOISE_LEVELS[0], NOISE_LEVELS[-1])
        return (_level_spline()(np.log(nearest_known)) * NOISE_LEVELS / noise)[None, None]


@cache
def _level_spline() -> CubicSpline:
    return CubicSpline(np.log(NOISE_LEVELS), np.eye(len(NOISE_LEVELS)))


def padded(values: Array, channels: int) -> Array:
    """Redundant channels are dropped, so their number can differ. Extra ones of zeros change nothing."""
    widths = [(0, 0)] * (values.ndim - 1) + [(0, channels - values.shape[-1])]
    return np.pad(values, widths)
