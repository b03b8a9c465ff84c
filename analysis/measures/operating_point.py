"""Sensitivity and specificity, from yes/no calls or from ratings at a cut-off."""

from functools import partial

import numpy as np
from scipy.special import ndtr

from readerlab.analysis.measures.kernel import Kernel, mean_score
from readerlab.analysis.measures.measure import HIGHER, Default, IntervalKind, Measure, ScoringRules, StudyDesign, never
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Answers, ClassReadings, Readings
from readerlab.core.types import Array


def positive_calls(readings: Readings, images: ClassReadings, rules: ScoringRules) -> Array:
    """1 for each rating at the cut-off or above, or a noisy model's chance of that. Without one, any mark counts."""
    if images.rating is None:
        raise Unavailable("it needs a rating or a yes/no call of each image")
    if readings.on_own_scale:
        raise Unavailable("a model has no threshold that stands for the readers'")
    if rules.cutoff is None and readings.marks is None:
        raise Unavailable("it needs yes/no calls, or --cutoff with the lowest rating that counts as positive")
    if rules.cutoff is None:
        return np.isfinite(images.rating).astype(float)
    if images.noise_sd is not None:
        return ndtr((images.rating - rules.cutoff) / images.noise_sd)
    return (images.rating >= rules.cutoff).astype(float)


def sensitivity(readings: Readings, rules: ScoringRules) -> Kernel:
    """Only the signal-present cases enter it, or its variance."""
    if not len(readings.present):
        raise Unavailable("it needs signal-present cases")
    return mean_score(readings, readings.present, positive_calls(readings, readings.present, rules))


def specificity(readings: Readings, rules: ScoringRules) -> Kernel:
    """Only the signal-absent cases enter it, or its variance."""
    if not len(readings.absent):
        raise Unavailable("it needs signal-absent cases")
    return mean_score(readings, readings.absent, 1 - positive_calls(readings, readings.absent, rules))


def cutoff_settings(rules: ScoringRules) -> dict[str, float]:
    """For the rows of a measure that depends on the cut-off."""
    return {} if rules.cutoff is None else {"cutoff": rules.cutoff}


def _default(design: StudyDesign, has_its_class: bool) -> Default:
    """Given where there is a cut-off, and expected where one class leaves nothing else to give."""
    if not has_its_class:
        return Default.ON_REQUEST
    if design.rules.cutoff is not None:
        return Default.EXPECTED
    has_both = design.has_present and design.has_absent
    return Default.ON_REQUEST if has_both else Default.EXPECTED


_of_calls = partial(
    Measure,
    better=HIGHER,
    bounds=(0.0, 1.0),
    interval=IntervalKind.WILSON,
    all_pairs=never,
    takes=(Answers.DECISIONS, Answers.MARKS),
    needs_both_classes=False,
    settings=cutoff_settings,
)

MEASURES = (
    _of_calls(
        name="sensitivity",
        title="sensitivity",
        definition="The fraction of cases with a signal that were called positive.",
        define=sensitivity,
        default=lambda design: _default(design, design.has_present),
    ),
    _of_calls(
        name="specificity",
        title="specificity",
        definition="The fraction of cases without a signal that were called negative.",
        define=specificity,
        default=lambda design: _default(design, design.has_absent),
    ),
)
