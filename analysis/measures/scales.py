"""The scales on which a kernel's mean is reported."""

from typing import ClassVar

import numpy as np

from readerlab.analysis.measures.detectability import dprime_from_pc
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Range


class Scale:
    """The mean as it is. Other scales transform it."""

    limits: ClassVar[Range] = (-np.inf, np.inf)
    """What no transformed value can pass."""
    bounded: ClassVar[bool] = True
    """Whether the kernel's own bounds have finite values on this scale."""
    capping_note: ClassVar[str] = ""
    """What to say of the {readers} whose means were capped."""

    def transform(self, mean: float, readings: Readings) -> float:
        """A kernel's mean on this scale."""
        return mean

    def slope(self, mean: float, readings: Readings) -> float:
        """The derivative of `transform`, by which standard errors are carried over."""
        return 1.0

    def cap(self, mean: float, readings: Readings) -> float:
        """The nearest mean that has a value on this scale."""
        return mean


class DetectabilityScale(Scale):
    """The d' that gives a proportion correct."""

    bounded = False
    capping_note = "A score of 0 or 1 has no d', so that of {readers} is taken half an error short."

    def transform(self, mean: float, readings: Readings) -> float:
        return dprime_from_pc(mean, readings.alternatives)

    def slope(self, mean: float, readings: Readings) -> float:
        step = 1e-5 * min(mean, 1 - mean)
        return (self.transform(mean + step, readings) - self.transform(mean - step, readings)) / (2 * step)

    def cap(self, mean: float, readings: Readings) -> float:
        """The 1 / 2N rule, for N pairs."""
        pairs = len(readings.present) if readings.paired else len(readings.present) * len(readings.absent)
        return float(np.clip(mean, 0.5 / pairs, 1 - 0.5 / pairs))


class RootScale(Scale):
    """The root of a mean square."""

    limits = (0.0, np.inf)

    def transform(self, mean: float, readings: Readings) -> float:
        return max(mean, 0) ** 0.5

    def slope(self, mean: float, readings: Readings) -> float:
        # A mean square of 0 has no variance, so any finite slope will do there.
        return 0.5 / mean**0.5 if mean > 0 else 1.0
