"""An axis along a numeric factor, at each of whose levels several series stand side by side."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

_MOST_STEP = 0.025
"""The share of the axis between two series at one level."""
_SHARE_OF_GAP = 0.65
"""How much of the gap between the two closest levels the series may fill, so that each stays with its own level."""
_GAIN_OF_LOG = 1.25
"""How many times further apart a logarithmic axis must put the two closest levels, to be chosen."""
_ROOM_PER_CHARACTER = 0.035
"""The share of a narrow panel's axis that a character of a tick's label takes."""


class FactorAxis:
    """Places two or more levels. Those that grow by ratios, as doses often do, get a logarithmic axis."""

    def __init__(self, levels: Iterable[float]) -> None:
        self._levels = sorted(set(levels))
        self.is_logarithmic = False
        if self._levels[0] > 0:
            gain = _closest_share(np.log(self._levels).tolist()) / _closest_share(self._levels)
            self.is_logarithmic = gain > _GAIN_OF_LOG
        self._places = [self.place(level) for level in self._levels]
        self._span = self._places[-1] - self._places[0]

    def place(self, level: float) -> float:
        """Where a level is drawn."""
        return float(np.log(level)) if self.is_logarithmic else level

    def step(self, series: int) -> float:
        """The distance between neighbours, where this many stand side by side."""
        return self._span * min(_MOST_STEP, _SHARE_OF_GAP * _closest_share(self._places) / series)

    def title(self, factor: str) -> str:
        """The axis's label."""
        return f"{factor} (logarithmic axis)" if self.is_logarithmic else factor

    def mark_levels(self, axes: Axes) -> None:
        """A tick at each level, with a label wherever there is room for one."""
        labels = []
        taken_up_to = -np.inf
        for level, place in zip(self._levels, self._places, strict=True):
            label = f"{level:g}"
            half_width = _ROOM_PER_CHARACTER * self._span * (len(label) + 0.5) / 2
            has_room = place - half_width > taken_up_to
            labels.append(label if has_room else "")
            if has_room:
                taken_up_to = place + half_width
        axes.set_xticks(self._places, labels)


def _closest_share(places: list[float]) -> float:
    """The smallest gap between some rising places, as a share of their range."""
    return float(np.diff(places).min() / np.ptp(places))
