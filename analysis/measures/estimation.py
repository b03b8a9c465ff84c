"""The bias and the RMS error of each estimate: of all that were given, or of hits alone."""

from functools import partial

import numpy as np

from readerlab.analysis.matching import acceptance_radii, physical_lengths, sides_along
from readerlab.analysis.measures.kernel import Kernel, Term, mean_score
from readerlab.analysis.measures.measure import (
    LOWER,
    NEITHER,
    Default,
    IntervalKind,
    Measure,
    ScoringRules,
    StudyDesign,
    never,
)
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Answers, ClassReadings, Readings
from readerlab.analysis.measures.scales import RootScale
from readerlab.core.geometry import AXES, Geometry
from readerlab.core.types import Array
from readerlab.protocols.angles import nearest_turn
from readerlab.protocols.signals import bare_name, is_absent, is_position, is_size

IN_MM = "_mm"
"""Goes after a length's name, for its errors in millimetres."""


def error_moment(readings: Readings, rules: ScoringRules, parameter: str, power: int) -> Kernel:
    """A power of the error, over the images that have this parameter and got an estimate of it."""
    of_absent_class = is_absent(parameter)
    errors = _errors(readings.absent if of_absent_class else readings.present, parameter, readings.geometry)
    given = ~np.isnan(errors)
    scores = errors[given] ** power
    if not of_absent_class:
        return Kernel(readings.only(given), [Term("either", scores)])
    return Kernel(readings.only_absent(given), [Term("either", absent=scores)])


def error_moment_of_hits(readings: Readings, rules: ScoringRules, parameter: str, power: int) -> Kernel:
    """The same over the signals that were found. The size of a mark on something else says nothing of the signal's."""
    signals = readings.marks.lesions if readings.marks else readings.present
    errors = _errors(signals, parameter, readings.geometry)
    kept = ~np.isnan(errors) & _hits(readings)
    if not kept.any():
        raise Unavailable("no signal was found")
    return mean_score(readings, signals.only(kept), errors[kept] ** power)


def _errors(images: ClassReadings, parameter: str, geometry: Geometry | None) -> Array:
    """Each estimate less its true value. It is NaN where either is missing, but not everywhere."""
    unit = 1.0
    if parameter not in images.truth and parameter.endswith(IN_MM):
        parameter = parameter.removesuffix(IN_MM)
        unit = millimetres_per_pixel(parameter, geometry) or np.nan
    errors = unit * np.asarray(images.estimate.get(parameter, np.nan) - images.truth.get(parameter, np.nan))
    if np.isnan(errors).all():
        raise Unavailable(f"it needs estimates and true values of {parameter}")
    return nearest_turn(errors, parameter)


def millimetres_per_pixel(parameter: str, geometry: Geometry | None) -> float | None:
    """The unit of a position or a size. None for any other parameter, or where the pixel size is not known."""
    if geometry is None or geometry.spacing_mm is None:
        return None
    spacing = dict(zip(geometry.axes, geometry.spacing_mm, strict=True))
    if is_position(parameter):
        return spacing.get(bare_name(parameter))
    if parameter.endswith("_z") and is_size(parameter.removesuffix("_z")):
        return spacing.get("z")
    return spacing["x"] if is_size(parameter) else None


def _marked_axes(readings: Readings) -> list[str]:
    """Those along which the signal's position is both known and estimated."""
    return [axis for axis in AXES if axis in readings.present.estimate and axis in readings.present.truth]


def _hits(readings: Readings) -> Array:
    """Which signals were marked in the right place or, where no place was asked for, chosen."""
    if readings.marks:
        return np.isfinite(np.asarray(readings.marks.lesions.rating))
    if "localized" in readings.extras:
        return readings.extras["localized"] == 1
    signals, axes = readings.present, _marked_axes(readings)
    if "x" in axes:
        sides = sides_along(axes, readings.geometry)
        offsets = np.column_stack([signals.estimate[axis] - signals.truth[axis] for axis in axes])
        return physical_lengths(offsets, sides) <= acceptance_radii(signals.truth, readings.match_radius, sides)
    if readings.correct is None:
        raise Unavailable("it needs positions, a 'localized' column or choices, to tell which signals were found")
    return readings.correct == 1


def _hits_default(design: StudyDesign, parameter: str) -> Default:
    """Marks that missed are most of a position's error, and so are left in unless there are no others."""
    readings = design.readings
    is_located = "localized" in readings.extras or bool(_marked_axes(readings))
    is_of_signal = not is_absent(parameter) and not is_position(parameter.removesuffix(IN_MM))
    return Default.IF_POSSIBLE if readings.marks or (is_located and is_of_signal) else Default.ON_REQUEST


def _error_measure(parameter: str, power: int, of_hits: bool) -> Measure:
    subject = parameter.removesuffix(IN_MM) + " in mm" if parameter.endswith(IN_MM) else parameter
    if power == 1:
        name, title = f"bias_{parameter}", f"bias of {subject}"
        definition = f"The mean of the estimate of {subject} less its true value"
        measure = partial(Measure, better=NEITHER, all_pairs=never)
    else:
        name, title = f"rmse_{parameter}", f"RMS error of {subject}"
        definition = f"The root of the mean squared error in the estimate of {subject}"
        measure = partial(Measure, better=LOWER, all_pairs=never, scale=RootScale(), interval=IntervalKind.TRANSFORMED)
    if not of_hits:
        define = partial(error_moment, parameter=parameter, power=power)
        return measure(name=name, title=title, definition=f"{definition}.", define=define)
    return measure(
        name=f"hit_{name}",
        title=f"{title} for hits",
        definition=f"{definition}, for the signals that were found.",
        define=partial(error_moment_of_hits, parameter=parameter, power=power),
        default=partial(_hits_default, parameter=parameter),
        takes=(Answers.DECISIONS, Answers.MARKS),
        needs_both_classes=False,
    )


FAMILIES = {
    "bias": partial(_error_measure, power=1, of_hits=False),
    "rmse": partial(_error_measure, power=2, of_hits=False),
    "hit_bias": partial(_error_measure, power=1, of_hits=True),
    "hit_rmse": partial(_error_measure, power=2, of_hits=True),
}
"""Measures of which there is one for each estimated parameter P, named FAMILY_P."""
