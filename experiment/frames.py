"""How the lengths of a screen's frames are recorded with a sitting, by either front end."""

import statistics
from collections.abc import Sequence


def frame_summary(milliseconds: Sequence[float]) -> dict[str, float]:
    """A sitting's `frame_ms`, from the lengths of some frames in a row."""
    return {"median": round(statistics.median(milliseconds), 2), "longest": round(max(milliseconds), 2)}
