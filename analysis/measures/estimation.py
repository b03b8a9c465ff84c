"""The kernel of an estimate's bias and of its mean square error."""

import numpy as np

from readerlab.analysis.measures.kernel import Kernel, Term
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Readings
from readerlab.protocols.signals import ABSENT_PREFIX

_PERIODS = {"angle": 180, "phase": 360}


def error_moment(readings: Readings, rules: ScoringRules, parameter: str, power: int) -> Kernel:
    """A power of the error, over the images that have this parameter and got an estimate of it."""
    of_absent_class = parameter.startswith(ABSENT_PREFIX)
    images = readings.absent if of_absent_class else readings.present
    errors = np.asarray(images.estimate.get(parameter, np.nan) - images.truth.get(parameter, np.nan))
    given = ~np.isnan(errors)
    if not given.any():
        raise Unavailable(f"it needs estimates and true values of {parameter}")
    period = _PERIODS.get(parameter.removeprefix(ABSENT_PREFIX))
    if period:
        errors = (errors + period / 2) % period - period / 2
    scores = errors[given] ** power
    if not of_absent_class:
        return Kernel(readings.only(given), [Term("either", scores)])
    return Kernel(readings.only_absent(given), [Term("either", absent=scores)])
