"""The scales on which a kernel's mean is reported."""

import math
from typing import ClassVar

import numpy as np

from readerlab.analysis.measures.detectability import dprime_from_pc
from readerlab.analysis.measures.kernel import Kernel, Term
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Range


class Scale:
    """The mean as it is. Other scales transform it."""

    limits: ClassVar[Range] = (-np.inf, np.inf)
    """What no transformed value can pass."""
    bounded: ClassVar[bool] = True
    """Whether the kernel's own bounds have finite values on this scale."""
    is_skewed: ClassVar[bool] = False
    """Whether single scores are mostly small and now and then large, so that the largest seen is no bound."""
    capping_note: ClassVar[str] = ""
    """What to say of the {readers} whose means were capped."""
    uncapped_note: ClassVar[str] = ""
    """What to say of the {readers} whose values came from `uncapped`."""

    def transform(self, mean: float, readings: Readings) -> float:
        """A kernel's mean on this scale."""
        return mean

    def slope(self, mean: float, readings: Readings) -> float:
        """The derivative of `transform`, by which standard errors are carried over."""
        return 1.0

    def cap(self, mean: float, readings: Readings) -> float:
        """The nearest mean that has a value on this scale."""
        return mean

    def uncapped(self, kernel: Kernel) -> Kernel:
        """The kernel or, if its mean would be capped and the readings can do better, one that is `on_scale`."""
        return kernel


class DetectabilityScale(Scale):
    """The d' that gives a proportion correct."""

    bounded = False
    capping_note = (
        "A score of 0 or 1 gives only a limit on d′, so that of {readers} may lie any distance beyond the limit shown. "
        "In means, and in rows marked as capped, such a score is taken half an error short."
    )
    uncapped_note = (
        "Where {readers} ranked every image rightly, d′ is the difference of the classes' mean ratings over their SD."
    )

    def transform(self, mean: float, readings: Readings) -> float:
        return dprime_from_pc(mean, readings.alternatives)

    def slope(self, mean: float, readings: Readings) -> float:
        step = 1e-5 * min(mean, 1 - mean)
        return (self.transform(mean + step, readings) - self.transform(mean - step, readings)) / (2 * step)

    def cap(self, mean: float, readings: Readings) -> float:
        """The 1 / 2N rule, for N pairs."""
        pairs = len(readings.present) if readings.paired else len(readings.present) * len(readings.absent)
        capped = float(np.clip(mean, 0.5 / pairs, 1 - 0.5 / pairs))
        # One tied pair is exactly half an error, whatever the rounding.
        return mean if math.isclose(mean, capped, rel_tol=1e-13) else capped

    def uncapped(self, kernel: Kernel) -> Kernel:
        """Normal ratings show how far apart the classes are, even where they don't overlap."""
        readings = kernel.readings
        if readings.paired or not readings.normal_ratings or kernel.value <= self.cap(1.0, readings):
            return kernel
        return separation(readings) or kernel


def separation(readings: Readings) -> Kernel | None:
    """The difference of the mean ratings over the root of their mean variance, with each image's first-order effect."""
    present, absent = np.asarray(readings.present.rating, float), np.asarray(readings.absent.rating, float)
    if min(len(present), len(absent)) < 2:
        return None
    variance = (present.var(ddof=1) + absent.var(ddof=1)) / 2
    if readings.present.noise_sd is not None:
        variance += np.mean(readings.present.noise_sd**2)
    if not variance:
        return None
    sd = np.sqrt(variance)
    dprime = (present.mean() - absent.mean()) / sd
    effects = []
    for sign, ratings in ((1, present), (-1, absent)):
        z = (ratings - ratings.mean()) / sd
        effects.append(sign * z - dprime / 4 * (z**2 - z.var()))
    return Kernel(readings, [Term("either", dprime + effects[0]), Term("either", absent=effects[1])], on_scale=True)


class RootScale(Scale):
    """The root of a mean square."""

    limits = (0.0, np.inf)
    is_skewed = True

    def transform(self, mean: float, readings: Readings) -> float:
        return max(mean, 0) ** 0.5

    def slope(self, mean: float, readings: Readings) -> float:
        # A mean square of 0 has no variance, so any finite slope will do there.
        return 0.5 / mean**0.5 if mean > 0 else 1.0
