"""Free-response figures of merit and curves, as Chakraborty defines them. Whatever is unmarked is rated -inf."""

from functools import partial

import numpy as np

from readerlab.analysis.measures.kernel import Kernel, Weights, mean_score, threshold_sweep
from readerlab.analysis.measures.left_out import mean_without_each, ranking_kernel
from readerlab.analysis.measures.measure import (
    HIGHER,
    LOWER,
    Default,
    IntervalKind,
    Measure,
    ScoringRules,
    StudyDesign,
    on_request,
)
from readerlab.analysis.measures.operating_point import cutoff_settings, positive_calls
from readerlab.analysis.measures.outcomes import Unavailable, costs_in_condition
from readerlab.analysis.measures.readings import Answers, ClassReadings, MatchedMarks, Readings
from readerlab.core.types import Array


def _marks(readings: Readings) -> MatchedMarks:
    assert readings.marks
    return readings.marks


def _lesions(readings: Readings) -> ClassReadings:
    if not len(_marks(readings).lesions):
        raise Unavailable("it needs cases with lesions")
    return _marks(readings).lesions


def _lesions_against_false_marks(readings: Readings, weighted: bool, all_cases: bool) -> tuple[Readings, Array]:
    """The lesions against each case's highest false mark, and the lesions' weights, scaled to a mean of 1."""
    marks = _marks(readings)
    cases = marks.cases if all_cases else marks.cases.only(~marks.has_lesions)
    if not len(cases):
        raise Unavailable("it needs cases without lesions, which wafroc1 and afroc1 don't")
    ranked = readings.two_samples(_lesions(readings), cases)
    return ranked, marks.weights / marks.weights.mean() if weighted else np.ones(len(marks.weights))


def afroc_area(readings: Readings, rules: ScoringRules, weighted: bool, all_cases: bool) -> Kernel:
    """The chance that a lesion is rated above a case's highest false mark."""
    return ranking_kernel(*_lesions_against_false_marks(readings, weighted, all_cases))


def afroc_curve(readings: Readings, rules: ScoringRules, weighted: bool, all_cases: bool) -> tuple[Array, Array]:
    """The share of lesions marked against the share of cases with a false mark, ending in a straight line to (1, 1)."""
    ranked, weights = _lesions_against_false_marks(readings, weighted, all_cases)
    return threshold_sweep(ranked, weights, 1.0)


def froc_curve(readings: Readings, rules: ScoringRules) -> tuple[Array, Array]:
    """The share of lesions marked against the number of false marks in a case, over all cases."""
    marks, lesions = _marks(readings), _lesions(readings)
    thresholds = _thresholds(marks)
    false_marks = _sum_at_or_above(thresholds, marks.false_marks.rating, 1.0) / len(marks.cases)
    found = _sum_at_or_above(thresholds, lesions.rating, 1.0) / len(lesions)
    return np.append(0, false_marks[::-1]), np.append(0, found[::-1])


def region_area(readings: Readings, rules: ScoringRules) -> Kernel:
    """The ROC area of regions, in a study that rates every region and gives a lesion-free one as a false mark."""
    marks, lesions = _marks(readings), _lesions(readings)
    lesion_free = marks.cases.only(~marks.has_lesions)
    if any(np.isinf(np.asarray(rows.rating)).any() for rows in (lesions, lesion_free)):
        raise Unavailable("it needs a rating of every region, and some lesions or cases have none")
    return ranking_kernel(readings.two_samples(lesions, marks.false_marks))


def lesions_found(readings: Readings, rules: ScoringRules) -> Kernel:
    """The share of lesions that have a mark at the cut-off or above."""
    lesions = _lesions(readings)
    found = positive_calls(readings, lesions, rules)
    kernel = mean_score(readings, lesions, found)
    kernel.left_out = partial(mean_without_each, lesions.units, found)
    return kernel


def false_marks_per_case(readings: Readings, rules: ScoringRules, all_cases: bool) -> Kernel:
    """The mean number of false marks at the cut-off or above."""
    marks = _marks(readings)
    counted = positive_calls(readings, marks.false_marks, rules)
    counts = np.bincount(marks.reading_of_false_mark, counted, len(marks.cases))
    kept = np.full(len(counts), True) if all_cases else ~marks.has_lesions
    if not kept.any():
        raise Unavailable("it needs cases without lesions, which nlf_all doesn't")
    kernel = mean_score(readings, marks.cases.only(kept), counts[kept])
    # A reader who made no false mark could still make one.
    kernel.known_bounds = (0.0, counts.max() + 1)
    return kernel


class _MarkCosts:
    """What the cases cost with no marks, and how each mark changes that."""

    def __init__(self, readings: Readings, rules: ScoringRules) -> None:
        if rules.costs is None:
            raise Unavailable("it needs costs, from --protocol")
        costs = costs_in_condition(readings, rules.costs)
        marks = _marks(readings)
        self.misses = marks.lesions.cost_of_each(costs.false_negative)
        hits = marks.lesions.cost_of_each(costs.true_positive)
        self.savings = np.where(np.isfinite(np.asarray(marks.lesions.rating)), self.misses - hits, 0)
        self.false_marks = marks.false_marks.cost_of_each(costs.false_positive)
        self.true_negatives = np.where(marks.has_lesions, 0, marks.cases.cost_of_each(costs.true_negative))
        if any(np.isnan(each).any() for each in (self.misses, self.savings, self.false_marks, self.true_negatives)):
            raise Unavailable("its costs need estimates or true values that some marks or lesions lack")


def mean_cost(readings: Readings, rules: ScoringRules) -> Kernel:
    """The cost of a case's misses, hits and false marks, counting the marks at the cut-off or above."""
    marks, costs = _marks(readings), _MarkCosts(readings, rules)
    of_lesions = costs.misses - costs.savings * positive_calls(readings, marks.lesions, rules)
    of_false_marks = costs.false_marks * positive_calls(readings, marks.false_marks, rules)
    totals = costs.true_negatives * (1 - positive_calls(readings, marks.cases, rules))
    totals = totals + np.bincount(marks.reading_of_lesion, of_lesions, len(totals))
    totals = totals + np.bincount(marks.reading_of_false_mark, of_false_marks, len(totals))
    kernel = mean_score(readings, marks.cases, totals)
    # A reader who made no error could still miss a lesion.
    kernel.known_bounds = min(totals.min(), 0.0), totals.max() + costs.misses.max(initial=0)
    return kernel


def cost_curve(readings: Readings, rules: ScoringRules) -> tuple[Array, Array]:
    """Each rating that was given and then infinity, and the mean cost of a case if the marks below it are dropped."""
    marks, costs = _marks(readings), _MarkCosts(readings, rules)
    thresholds = np.append(_thresholds(marks), np.inf)
    totals = np.full(len(thresholds), costs.misses.sum() + costs.true_negatives.sum(), float)
    totals -= _sum_at_or_above(thresholds, marks.lesions.rating, costs.savings)
    totals += _sum_at_or_above(thresholds, marks.false_marks.rating, costs.false_marks)
    totals -= _sum_at_or_above(thresholds, marks.cases.rating, costs.true_negatives)
    return thresholds, totals / len(marks.cases)


def _thresholds(marks: MatchedMarks) -> Array:
    """The different ratings of the marks, in rising order."""
    ratings = np.union1d(np.asarray(marks.lesions.rating), np.asarray(marks.false_marks.rating))
    return ratings[np.isfinite(ratings)]


def _sum_at_or_above(thresholds: Array, ratings: Array | None, weights: Weights) -> Array:
    assert ratings is not None
    reached = np.searchsorted(thresholds, ratings, "right")
    totals = np.bincount(reached, np.broadcast_to(weights, len(ratings)), len(thresholds) + 1)
    return np.cumsum(totals[::-1])[::-1][1:]


def _wafroc1_default(design: StudyDesign) -> Default:
    return Default.IF_POSSIBLE if design.has_absent else Default.EXPECTED


def _cost_default(design: StudyDesign) -> Default:
    has_costs = design.costs is not None and design.rules.has_own_costs
    return Default.IF_POSSIBLE if has_costs else Default.ON_REQUEST


_of_marks = partial(Measure, takes=(Answers.MARKS,), needs_both_classes=False)
_area = partial(_of_marks, better=HIGHER, bounds=(0.0, 1.0), interval=IntervalKind.WILSON)
_per_case = partial(_of_marks, better=LOWER, interval=IntervalKind.SKEWED, settings=cutoff_settings)
_NOT_USTAT = ("jackknife", "delong")
"""iMRMC's U-statistics need each case to be in one class only."""

MEASURES = (
    _area(
        name="wafroc",
        title="weighted AFROC area",
        definition=(
            "The chance that a lesion is rated above every false mark on a lesion-free case, "
            "where each case with lesions weighs the same."
        ),
        source="Chakraborty and Zhai 2016",
        define=partial(afroc_area, weighted=True, all_cases=False),
        default=lambda design: Default.EXPECTED if design.has_absent else Default.ON_REQUEST,
    ),
    _area(
        name="afroc",
        title="AFROC area",
        definition="The chance that a lesion is rated above every false mark on a lesion-free case.",
        define=partial(afroc_area, weighted=False, all_cases=False),
    ),
    _area(
        name="wafroc1",
        title="weighted AFROC1 area",
        definition=(
            "The chance that a lesion is rated above every false mark on any one case, "
            "where each case with lesions weighs the same."
        ),
        define=partial(afroc_area, weighted=True, all_cases=True),
        default=_wafroc1_default,
        methods=_NOT_USTAT,
    ),
    _area(
        name="afroc1",
        title="AFROC1 area",
        definition="The chance that a lesion is rated above every false mark on any one case.",
        define=partial(afroc_area, weighted=False, all_cases=True),
        methods=_NOT_USTAT,
    ),
    _area(
        name="roi_auc",
        title="ROC area of regions",
        definition="The chance that a region with a lesion is rated above a region without.",
        define=region_area,
        default=on_request,
        methods=_NOT_USTAT,
    ),
    _area(
        name="llf",
        title="fraction of lesions found",
        definition="The fraction of lesions that were marked.",
        define=lesions_found,
        settings=cutoff_settings,
    ),
    _per_case(
        name="nlf",
        title="false marks per lesion-free case",
        definition="The mean number of marks on a case that has no lesion.",
        define=partial(false_marks_per_case, all_cases=False),
    ),
    _per_case(
        name="nlf_all",
        title="false marks per case",
        definition="The mean number of false marks on a case, with or without lesions.",
        define=partial(false_marks_per_case, all_cases=True),
        default=lambda design: Default.ON_REQUEST if design.has_absent else Default.IF_POSSIBLE,
    ),
    _per_case(
        name="mean_cost",
        title="mean cost of a case",
        definition="The mean, over cases, of the summed costs of a case's misses, hits and false marks.",
        define=mean_cost,
        default=_cost_default,
    ),
)
