"""Figures from one part of the empirical ROC curve: a partial area, and the sensitivity at a given specificity.

The curve joins its points with straight lines. Here it is drawn in numbers of images, not in fractions, because
leaving out an image then changes only the one segment that holds it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from readerlab.analysis.measures.kernel import Kernel
from readerlab.analysis.measures.left_out import CurveValue, RatingCounts, curve_kernel
from readerlab.analysis.measures.measure import HIGHER, Default, IntervalKind, Measure, ScoringRules, StudyDesign, rated
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.readings import Answers, Readings
from readerlab.core.errors import InputError
from readerlab.core.types import Array

_USUAL_RANGE = (0.8, 1.0)
_TINY = 1e-12
_MOST_CATEGORIES = 11
"""With more different ratings than a scale of 0 to 10 has, the curve is a staircase of small steps."""


class _CountedCurve:
    """True positives against false positives, with a segment for each rating."""

    def __init__(self, counts: RatingCounts) -> None:
        self.runs, self.rises = counts
        self.absent, self.present = self.runs.sum(), self.rises.sum()
        self.starts = np.cumsum(self.runs) - self.runs
        self.bases = np.cumsum(self.rises) - self.rises
        trapezoids = self.runs * (self.bases + self.rises / 2)
        self.areas_before = np.cumsum(trapezoids) - trapezoids
        # A noisy model has less than one image at most ratings, and no more than that can be left out.
        self.one_absent, self.one_present = np.minimum(self.runs, 1), np.minimum(self.rises, 1)

    def height(self, fraction: float) -> CurveValue:
        """The true-positive fraction at a false-positive fraction. On a vertical segment, it is the highest."""
        place = np.round(fraction * self.absent, 9)
        height = self._height(place)
        is_staircase = np.count_nonzero(self.runs + self.rises) > _MOST_CATEGORIES
        if is_staircase and 1 <= place <= self.absent - 1:
            # The one step that the point is on says little about the curve's slope, and makes the variance erratic.
            shifts = self.one_absent * (self._progress(place, np.s_[:]) - fraction)
            without_absent = height + shifts * self._slope_around(place)
        else:
            without_absent = self._height(self._places_without_absent(fraction))
        without_present = height - self.one_present * self._progress(place, np.s_[:])
        return self._with_falls(
            height / self.present,
            without_absent / self.present,
            without_present / np.maximum(self.present - self.one_present, _TINY),
        )

    def area(self, fraction: float) -> CurveValue:
        """The area from a false-positive fraction of 0 up to this one."""
        place = np.round(fraction * self.absent, 9)
        area = self._area(place)
        places = self._places_without_absent(fraction)
        progress = self._progress(places, np.s_[:])
        without_absent = self._area(places) - self.one_absent * progress * (self.bases + self.rises * progress / 2)
        progress = self._progress(place, np.s_[:])
        width_above = self.runs * progress**2 / 2 + np.maximum(place - self.starts - self.runs, 0)
        without_present = area - self.one_present * width_above
        return self._with_falls(
            area / (self.absent * self.present),
            without_absent / np.maximum((self.absent - self.one_absent) * self.present, _TINY),
            without_present / np.maximum(self.absent * (self.present - self.one_present), _TINY),
        )

    def _slope_around(self, place: Array) -> Array:
        """Over about as many false positives as the point would move by in another sample of cases."""
        reach = np.ceil(np.sqrt(min(place, self.absent - place)))
        ends = np.clip([place - reach, place + reach], 0, self.absent)
        return np.ptp(self._height(ends)) / np.ptp(ends)

    def _places_without_absent(self, fraction: float) -> Array:
        """For each rating, where on this curve the fraction would fall if one absent image with it were left out."""
        places = np.round(fraction * (self.absent - self.one_absent), 9)
        return places + self.one_absent * _share(places - self.starts, self.runs - self.one_absent)

    def _progress(self, places: Array, segments: Array | slice) -> Array:
        return _share(places - self.starts[segments], self.runs[segments])

    def _segments_at(self, places: Array) -> Array:
        return np.searchsorted(self.starts, places, "right") - 1

    def _height(self, places: Array) -> Array:
        segments = self._segments_at(places)
        return self.bases[segments] + self.rises[segments] * self._progress(places, segments)

    def _area(self, places: Array) -> Array:
        segments = self._segments_at(places)
        mean_height = (self.bases[segments] + self._height(places)) / 2
        return self.areas_before[segments] + (places - self.starts[segments]) * mean_height

    def _with_falls(self, value: Array, without_absent: Array, without_present: Array) -> CurveValue:
        absent = (value - without_absent) / np.maximum(self.one_absent, _TINY)
        present = (value - without_present) / np.maximum(self.one_present, _TINY)
        return CurveValue(float(value), RatingCounts(absent, present))


def _share(distances: Array, lengths: Array) -> Array:
    """How far along each length its distance is, from 0 to 1. A length of 0 is passed as soon as it is reached."""
    return np.where(distances >= lengths, 1.0, np.maximum(distances, 0) / np.maximum(lengths, _TINY))


def _area_between(counts: RatingCounts, low: float, high: float) -> CurveValue:
    """Between two specificities."""
    curve = _CountedCurve(counts)
    whole, unwanted = curve.area(1 - low), curve.area(1 - high)
    falls = RatingCounts(whole.falls.absent - unwanted.falls.absent, whole.falls.present - unwanted.falls.present)
    return CurveValue(whole.value - unwanted.value, falls)


def _height_at(counts: RatingCounts, specificity: float) -> CurveValue:
    return _CountedCurve(counts).height(1 - specificity)


@dataclass(frozen=True)
class CurvePart:
    """The range of specificity or of sensitivity that a partial area covers."""

    axis: str
    low: float
    high: float

    @classmethod
    def of(cls, rules: ScoringRules) -> "CurvePart":
        """The range that the user gave. One fraction starts a range that goes on to 1."""
        if rules.specificity and rules.sensitivity:
            raise InputError("A partial area is over a range of --specificity or of --sensitivity, not of both.")
        axis = "sensitivity" if rules.sensitivity else "specificity"
        low, high = (*(rules.sensitivity or rules.specificity or _USUAL_RANGE), 1.0)[:2]
        if low == high:
            raise Unavailable(f"the range from a {axis} of 1 is empty")
        return cls(axis, low, high)

    def kernel(self, readings: Readings, area_between: Callable[[RatingCounts, float, float], CurveValue]) -> Kernel:
        """From a function that finds an area between two specificities."""
        figure = partial(_along, self.axis, lambda counts: area_between(counts, self.low, self.high))
        kernel = curve_kernel(rated(readings), figure)
        kernel.known_bounds = (0.0, self.high - self.low)
        return kernel


def _along(axis: str, figure: Callable[[RatingCounts], CurveValue], counts: RatingCounts) -> CurveValue:
    """A figure that is defined along specificity, taken along either axis."""
    return figure(counts) if axis == "specificity" else figure(counts.mirrored()).mirrored()


def part_settings(rules: ScoringRules) -> dict[str, float]:
    """For the rows of a partial area."""
    part = CurvePart.of(rules)
    return {f"{part.axis}_from": part.low, f"{part.axis}_to": part.high}


def part_width(rules: ScoringRules) -> float:
    """The most that a partial area can be."""
    part = CurvePart.of(rules)
    return part.high - part.low


def part_note(rules: ScoringRules) -> str:
    """What a partial area covers."""
    part = CurvePart.of(rules)
    return (
        f"A partial area is over a {part.axis} of {part.low:g} to {part.high:g}. "
        f"It is not rescaled, so a perfect reader's is {part_width(rules):g}."
    )


def _at_fixed(readings: Readings, rules: ScoringRules, axis: str) -> Kernel:
    fixed = getattr(rules, axis)
    if len(fixed) != 1:
        raise Unavailable(f"it needs one --{axis}, such as 0.9")
    return curve_kernel(rated(readings), partial(_along, axis, partial(_height_at, specificity=fixed[0])))


def _partial_area_default(design: StudyDesign) -> Default:
    on_one_axis = bool(design.rules.specificity) != bool(design.rules.sensitivity)
    return Default.EXPECTED if on_one_axis else Default.ON_REQUEST


of_roc_curve = partial(
    Measure,
    better=HIGHER,
    interval=IntervalKind.WILSON,
    takes=(Answers.DECISIONS, Answers.MARKS),
    methods=("jackknife",),
)
"""What the figures that are read from an ROC curve share."""


def _at_fixed_measure(name: str, axis: str) -> Measure:
    return of_roc_curve(
        name=f"{name}_at_{axis}",
        title=f"{name} at a fixed {axis}",
        definition=f"The {name} at the point of the empirical ROC curve that has the stated {axis}.",
        define=partial(_at_fixed, axis=axis),
        bounds=(0.0, 1.0),
        default=lambda design: Default.EXPECTED if len(getattr(design.rules, axis)) == 1 else Default.ON_REQUEST,
        settings=lambda rules: {axis: getattr(rules, axis)[0]},
        note=lambda rules: f"The ROC curve is read at a {axis} of {getattr(rules, axis)[0]:g}.",
    )


MEASURES = (
    _at_fixed_measure("sensitivity", "specificity"),
    _at_fixed_measure("specificity", "sensitivity"),
    of_roc_curve(
        name="partial_auc",
        title="partial ROC area",
        definition="The area under the empirical ROC curve within a range of specificity or of sensitivity.",
        define=lambda readings, rules: CurvePart.of(rules).kernel(readings, _area_between),
        default=_partial_area_default,
        settings=part_settings,
        ceiling=part_width,
        note=part_note,
    ),
)
