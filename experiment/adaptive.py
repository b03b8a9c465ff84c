"""The contrast of each adaptive trial, from PsychoPy's own handlers."""

import math
from collections.abc import Iterable

from readerlab.protocols.procedure import Adaptive

_DECADES = 2.0
"""How far the contrast can go from its start, either way."""


class Track:
    """Works in log contrast. A resumed track is rebuilt by replaying its answers."""

    def __init__(self, settings: Adaptive, alternatives: int, earlier: Iterable[bool]) -> None:
        from psychopy.data import QuestHandler, StairHandler

        start = math.log10(settings.start)
        limits = {
            "minVal": start - _DECADES,
            "maxVal": start + _DECADES,
            "nTrials": settings.trials + 1,
            "autoLog": False,
        }
        if settings.method == "quest":
            shape = {"pThreshold": settings.target, "gamma": 1 / alternatives, "beta": 2.0, "delta": 0.02}
            self._handler = QuestHandler(start, 0.5, method="mean", range=2 * _DECADES, **shape, **limits)
        else:
            self._handler = StairHandler(
                start,
                nReversals=settings.trials + 1,
                stepSizes=[0.2, 0.1, 0.05],
                nUp=1,
                nDown=3,
                stepType="lin",
                **limits,
            )
        self.contrast = 10 ** float(next(self._handler))
        for correct in earlier:
            self.answered(correct)

    def answered(self, correct: bool) -> None:
        self._handler.addResponse(int(correct))
        self.contrast = 10 ** float(next(self._handler))
