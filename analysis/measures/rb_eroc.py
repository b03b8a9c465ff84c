"""The RB-EROC curve, and the kernels of its areas. Equation numbers are Clarkson's (2019)."""

import numpy as np

from readerlab.analysis.measures.kernel import Kernel, Term, bounds_of, threshold_sweep
from readerlab.analysis.measures.measure import ScoringRules, rated
from readerlab.analysis.measures.outcomes import OutcomeCosts, Unavailable, missing_responses, outcome_costs
from readerlab.analysis.measures.readings import Readings
from readerlab.analysis.measures.traced import TracedPath
from readerlab.core.types import Array


def pair_costs(readings: Readings, rules: ScoringRules) -> OutcomeCosts:
    """Each image's cost under each decision, for a measure that is defined on pairs of images."""
    if rules.costs is None:
        raise Unavailable("it needs costs, from --protocol")
    if readings.alternatives > 2:
        raise Unavailable("it is defined for pairs only")
    return outcome_costs(readings, rules.costs)


def penalty(readings: Readings, rules: ScoringRules) -> Kernel:
    """Eqs. 28 and 67: wrong·α·β."""
    if readings.traced:
        raise Unavailable("the ideal observer's estimate depends on its threshold")
    costs = pair_costs(readings, rules)
    return Kernel(readings, [Term("wrong", costs.beta, costs.alpha)])


def area(readings: Readings, rules: ScoringRules) -> Kernel:
    """Eq. 27: wrong·α·β + α·hit."""
    return _area_with(readings, pair_costs(readings, rules), [])


def common_area(readings: Readings, rules: ScoringRules) -> Kernel:
    """`area`, with the curve continued flat to x_max and, in application II, the strip to its left filled to y_max."""
    costs = pair_costs(readings, rules)
    if rules.box.overrun:
        raise Unavailable(rules.box.overrun)
    right_strip = Term("either", costs.hit, rules.box.x_max - costs.false_positive)
    left_strip = Term("either", rules.box.y_max, costs.true_negative)
    return _area_with(readings, costs, [right_strip, left_strip])


def _area_with(readings: Readings, costs: OutcomeCosts, strips: list[Term]) -> Kernel:
    # Eq. 27 is arranged to need no estimate on a signal that was missed.
    terms = [Term("wrong", costs.false_negative, costs.alpha), Term("right", costs.hit, costs.alpha), *strips]
    low, high = bounds_of(terms)
    kernel = Kernel(readings, terms)
    if readings.traced:
        kernel = Kernel(readings, TracedPath(readings).area_terms() + strips, pair_terms=terms)
    if kernel.value >= 0 and not costs.any_negative:
        low = max(low, 0.0)
    kernel.known_bounds = min(low, kernel.value), max(high, kernel.value)
    return kernel


def rb_eroc_curve(readings: Readings, rules: ScoringRules) -> tuple[Array, Array]:
    """Eqs. 24 and 25: the mean cost of absent and of present images, as the threshold falls."""
    costs = pair_costs(readings, rules)
    if readings.traced:
        _, x, y = TracedPath(readings).points()
        return x, y
    added, saved = threshold_sweep(rated(readings), costs.beta, costs.alpha)
    x = costs.true_negative.mean() + added
    y = costs.false_negative.mean() - saved
    if np.isnan(x[-1] + y[-1]):
        raise Unavailable(missing_responses(readings, rules.costs))
    return x, y
