"""What a fitted observer predicts that readers would score in a condition."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from readerlab.analysis.fitting.features import Features
from readerlab.analysis.fitting.model import FittedModel
from readerlab.analysis.fitting.parameters import Parameters
from readerlab.analysis.fitting.pointing import draw_estimates
from readerlab.analysis.inference.intervals import Z
from readerlab.analysis.measures.catalogue import COMMON_AREA, PC
from readerlab.analysis.measures.kernel import Kernel
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.outcomes import Unavailable, common_box
from readerlab.analysis.measures.readings import ClassReadings, Readings
from readerlab.analysis.observations import FormulaValue
from readerlab.core.seeds import stream
from readerlab.core.types import Array, Range, Values
from readerlab.protocols.costs import CostMatrix

_ESTIMATE_DRAWS = 20
"""Sets of estimates that are drawn with the fitted parameters, and averaged."""
_PARAMETER_DRAWS = 100


@dataclass(frozen=True)
class PredictionTask:
    """What scoring a condition needs, beside the answers."""

    condition: str
    seed: int
    truth: Values
    costs: CostMatrix
    response_ranges: dict[str, Range]
    """Of each estimate that is asked for."""
    supports: dict[str, Range]
    """The span of each true parameter."""


def chance_on_either_side(features: Features, parameters: Parameters) -> Array:
    """Each trial's chance of a right choice, with the signal equally often on each side."""
    if not parameters["side_bias"]:
        return features.chance_correct(parameters)
    return (features.chance_correct(parameters, 1.0) + features.chance_correct(parameters, -1.0)) / 2


def predict_scores(model: FittedModel, features: Features, task: PredictionTask) -> list[FormulaValue]:
    """`predicted_pc` and `predicted_common_area`, with intervals for the parameters and for the sample of cases."""
    rng = stream(task.seed, "prediction", task.condition)
    cases = np.arange(len(features.outputs))

    def readings(parameters: Parameters, chance_correct: Array) -> Readings:
        estimates = draw_estimates(features.peaks, task.response_ranges, parameters, rng)
        present = ClassReadings(cases, None, {name: values[:, 0] for name, values in estimates.items()}, task.truth)
        absent = ClassReadings(cases, None, {name: values[:, 1] for name, values in estimates.items()}, task.truth)
        return Readings(
            "", "observer", task.condition, present, absent, chance_correct, alternatives=features.alternatives
        )

    fitted_chance = chance_on_either_side(features, model.all_parameters)
    as_fitted = [readings(model.all_parameters, fitted_chance) for _ in range(_ESTIMATE_DRAWS)]
    as_drawn = []
    for parameters in model.draw_parameters(_PARAMETER_DRAWS, rng):
        as_drawn.append(readings(parameters, chance_on_either_side(features, parameters)))

    rules = ScoringRules(task.costs, common_box(as_fitted, task.costs, task.supports | task.response_ranges))
    predictions = []
    for measure in [PC, COMMON_AREA] if task.response_ranges else [PC]:
        try:
            fitted_kernels = [measure.kernel(answers, rules) for answers in as_fitted]
            drawn_kernels = [measure.kernel(answers, rules) for answers in as_drawn]
        except Unavailable:
            continue  # The costs need an estimate that was not fitted.
        predictions.append(_prediction(f"predicted_{measure.name}", fitted_kernels, drawn_kernels))
    return predictions


def _prediction(measure: str, as_fitted: list[Kernel], as_drawn: list[Kernel]) -> FormulaValue:
    by_case = np.mean([kernel.margins.present for kernel in as_fitted], axis=0)
    estimate = float(by_case.mean())
    case_variance = np.var(by_case) / max(len(by_case) - 1, 1)
    # Drawing the estimates adds to the spread of both sets, so the difference is due to the parameters.
    parameter_variance = np.var([kernel.value for kernel in as_drawn]) - np.var([kernel.value for kernel in as_fitted])
    se = float(np.sqrt(case_variance + max(parameter_variance, 0)))

    # Each draw has its own range of possible scores. Only their union is sure to hold the mean.
    bounds = np.array([kernel.bounds for kernel in as_fitted + as_drawn])
    low = max(estimate - Z * se, min(bounds.min(), estimate))
    high = min(estimate + Z * se, max(bounds.max(), estimate))
    return FormulaValue(measure, estimate, float(low), float(high), se)
