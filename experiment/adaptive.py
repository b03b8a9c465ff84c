"""The contrast of each adaptive trial, from PsychoPy's own handlers."""

import math
import statistics
from collections.abc import Iterable, Sequence

from readerlab.protocols.procedure import Adaptive
from readerlab.protocols.protocol import Protocol
from readerlab.study.responses import Response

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


def working_amplitude(protocol: Protocol, condition: str, responses: Sequence[Response]) -> float | None:
    """The amplitude that a reader's adaptive track found in a condition, or None until the track is finished."""
    settings, signal = protocol.common.procedure.adaptive, protocol.conditions[condition].signal
    track = [response for response in responses if response.part == "adaptive" and response.condition == condition]
    if not settings or not signal or len(track) < settings.trials:
        return None
    settled = track[-1:] if settings.method == "quest" else track[len(track) // 2 :]
    return signal.amplitude.median * statistics.geometric_mean(response.contrast or 0 for response in settled)
