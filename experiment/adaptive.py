"""The contrast of each adaptive trial, from PsychoPy's own handlers, and the amplitude that a track finds."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from readerlab.protocols.procedure import Adaptive
from readerlab.protocols.protocol import Protocol
from readerlab.study.response_tables import Response

_DECADES = 2.0
"""How far the contrast can go from its start, either way."""
_STAIRCASE_STEPS = [0.2, 0.1]
"""In decades, before and after the first reversal. With a finer step, 40 trials don't get away from their start."""


class Track:
    """One reader's search in one condition. It works in log contrast, and is rebuilt by adding its responses again."""

    def __init__(self, settings: Adaptive, alternatives: int) -> None:
        # PsychoPy is slow to import, and most studies have no adaptive trials.
        from psychopy.data import QuestHandler, StairHandler

        start = math.log10(settings.start)
        self._lowest, self._highest = start - _DECADES, start + _DECADES
        self._is_quest = settings.method == "quest"
        self._handler: Any
        if self._is_quest:
            self._handler = QuestHandler(
                start,
                startValSd=0.5,
                pThreshold=settings.target,
                gamma=1 / alternatives,
                beta=2.0,
                delta=0.02,
                method="mean",
                range=2 * _DECADES,
                minVal=self._lowest,
                maxVal=self._highest,
                nTrials=settings.trials + 1,
                autoLog=False,
            )
        else:
            # PsychoPy's initial rule steps down after every right answer, so lucky guesses sink the track.
            self._handler = StairHandler(
                start,
                nUp=1,
                nDown=3,
                applyInitialRule=False,
                stepSizes=_STAIRCASE_STEPS,
                stepType="lin",
                nReversals=settings.trials + 1,
                nTrials=settings.trials + 1,
                autoLog=False,
            )
        self._proposed = float(next(self._handler))
        self.contrast = 10**self._proposed
        """The multiple of the signal's amplitude to show next."""

    def add(self, response: Response) -> None:
        """Take in a response, at the contrast that was really shown."""
        assert response.contrast
        shown, before = math.log10(response.contrast), self._proposed
        self._handler.addResponse(int(bool(response.correct)), intensity=shown)
        self._proposed = float(next(self._handler))
        # A staircase steps from wherever the reader's stored track is. QUEST proposes a level outright.
        level = self._proposed if self._is_quest else shown + self._proposed - before
        self.contrast = 10 ** min(max(level, self._lowest), self._highest)


def working_amplitude(protocol: Protocol, condition: str, responses: Sequence[Response]) -> float | None:
    """The amplitude that a reader's adaptive track found in a condition, or None until the track is finished."""
    settings, signal = protocol.common.procedure.adaptive, protocol.conditions[condition].signal
    track = [response for response in responses if response.part == "adaptive" and response.condition == condition]
    if not settings or not signal or len(track) < settings.trials:
        return None
    # QUEST shows its current estimate. A staircase hovers around its own.
    settled = track[-1:] if settings.method == "quest" else track[len(track) // 2 :]
    return signal.amplitude.median * statistics.geometric_mean(response.contrast or 0 for response in settled)
