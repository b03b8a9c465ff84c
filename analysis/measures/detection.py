"""Kernels of the measures that credit right answers: proportion correct, and the ROC area and its relatives."""

import numpy as np

from readerlab.analysis.measures.kernel import Kernel, Term, weight_below
from readerlab.analysis.measures.levels import NoisyLevels
from readerlab.analysis.measures.measure import ScoringRules, rated
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.measures.rb_eroc import pair_costs
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array
from readerlab.protocols.costs import LocalisationCosts


def proportion_correct(readings: Readings, rules: ScoringRules) -> Kernel:
    """Of the choices made."""
    if not readings.paired:
        raise Unavailable("it needs forced choices; ratings give auc, its equal for pairs")
    return Kernel(readings, [Term("right")])


def roc_area(readings: Readings, rules: ScoringRules) -> Kernel:
    """The Mann-Whitney statistic."""
    return Kernel(rated(readings), [Term("right")])


def chance_of_right_choice(readings: Readings, rules: ScoringRules) -> Kernel:
    """From the choices made, or from every trial that could be made of the rated images."""
    if readings.paired or readings.alternatives == 2:
        return Kernel(readings, [Term("right")])
    # A trial has several absent images, and so is no pair. These terms have the same mean and, to first order, the
    # same variance: each absent image is one of M - 1 rivals, and moves the mean M - 1 times as much.
    rivals = readings.alternatives - 1
    wins = _chance_of_beating(readings, rivals)
    single_wins = _chance_of_beating(readings, 1)
    weights = np.divide(wins, single_wins, out=np.zeros(len(wins)), where=single_wins > 0)
    return Kernel(readings, [Term("right", rivals * weights), Term("either", (1 - rivals) * wins)])


def _chance_of_beating(readings: Readings, rivals: int) -> Array:
    """For each present image, its chance of being rated above so many absent ones, with ties broken at random."""
    levels = readings.levels
    if isinstance(levels.present, NoisyLevels):
        return levels.present.expected(weight_below(levels.absent) ** rivals)
    absent = np.sort(readings.ranks.absent)
    # If it beats b of N images, the chance is C(b, rivals) / C(N, rivals).
    beaten = np.arange(len(absent) + 1)
    chances = np.ones(len(beaten))
    for drawn in range(rivals):
        chances *= np.maximum(beaten - drawn, 0) / (len(absent) - drawn)
    totals = np.append(0, np.cumsum(chances))
    fewest = np.searchsorted(absent, readings.ranks.present, "left")
    most = np.searchsorted(absent, readings.ranks.present, "right")
    return (totals[most + 1] - totals[fewest]) / (most + 1 - fewest)


def localised(readings: Readings, rules: ScoringRules) -> Array:
    """1 for each signal that was marked in the right place, and 0 for the others."""
    if "localized" in readings.extras:
        return readings.extras["localized"]
    if not rules.costs or not isinstance(rules.costs.settings, LocalisationCosts) or readings.traced:
        raise Unavailable("it needs a 'localized' column, or positions and costs of kind 'localisation'")
    return 1 - pair_costs(readings, rules).hit / rules.costs.settings.c01


def utility(readings: Readings, rules: ScoringRules) -> Array:
    """The utility of each signal's estimate: the table's own, or else Eq. 15's β / α."""
    if "utility" in readings.extras:
        return readings.extras["utility"]
    costs = rules.costs
    if not costs or readings.traced or any(cost.variables for cost in costs if cost is not costs.true_positive):
        raise Unavailable("it needs a 'utility' column, or estimates and costs that are constant but for a hit's")
    outcomes = pair_costs(readings, rules)
    return outcomes.beta / outcomes.alpha[0]


def lroc_area(readings: Readings, rules: ScoringRules) -> Kernel:
    """A right ranking counts only if the signal was also located."""
    return Kernel(readings, [Term("right", localised(readings, rules))])


def eroc_area(readings: Readings, rules: ScoringRules) -> Kernel:
    """A right ranking counts as much as the estimate's utility."""
    return Kernel(readings, [Term("right", utility(readings, rules))])
