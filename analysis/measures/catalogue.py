"""The measures. Each is one function from a reader's responses to the terms of a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from readerlab.analysis.measures.detectability import dprime_from_pc
from readerlab.analysis.measures.kernel import Kernel, Term, threshold_sweep
from readerlab.analysis.measures.outcomes import Box, OutcomeCosts, Unavailable, missing_responses, outcome_costs
from readerlab.analysis.measures.readings import Readings
from readerlab.core.errors import unknown
from readerlab.core.types import Array
from readerlab.protocols.costs import CostMatrix, LocalisationCosts


@dataclass(frozen=True)
class Setting:
    """What measures need beside the responses."""

    costs: CostMatrix | None = None
    box: Box = field(default_factory=lambda: Box(1.0, 0.0))
    prevalence: float = 0.5


@dataclass(frozen=True)
class Measure:
    name: str
    define: Callable[[Readings, Setting], Kernel]
    better: int
    """1 if more is better, -1 if less is, and 0 if neither."""
    transform: Callable[[float, Readings], float] | None = None

    def kernel(self, readings: Readings, setting: Setting) -> Kernel:
        if not len(readings.present) or not len(readings.absent):
            raise Unavailable("it needs both signal-present and signal-absent cases")
        kernel = self.define(readings, setting)
        if np.isnan(kernel.value):
            raise Unavailable(missing_responses(readings, setting.costs))
        if self.name in ("area", "common_area", "risk") and kernel.value >= 0 and _never_negative(readings, setting):
            kernel.least = 0.0
        return kernel


MEASURES: dict[str, Measure] = {}
_Definition = Callable[[Readings, Setting], Kernel]


def measure(
    better: int, transform: Callable[[float, Readings], float] | None = None
) -> Callable[[_Definition], _Definition]:
    def register(define: _Definition) -> _Definition:
        MEASURES[define.__name__] = Measure(define.__name__, define, better, transform)
        return define

    return register


def _rated(readings: Readings) -> Readings:
    if not readings.rated:
        raise Unavailable("it needs a rating of each image")
    return readings.unpaired()


def _costs(readings: Readings, setting: Setting) -> OutcomeCosts:
    if setting.costs is None:
        raise Unavailable("it needs costs, from --protocol")
    if readings.alternatives > 2:
        raise Unavailable("it is defined for pairs only")
    return outcome_costs(readings, setting.costs)


def _never_negative(readings: Readings, setting: Setting) -> bool:
    own = (
        [readings.traced[side] for side in ("absent", "present")]
        if readings.traced
        else vars(_costs(readings, setting)).values()
    )
    return not any((costs < 0).any() for costs in own)


@measure(better=1)
def pc(readings: Readings, setting: Setting) -> Kernel:
    if readings.correct is None:
        raise Unavailable("it needs forced choices; ratings give auc, its equal for pairs")
    return Kernel(readings, [Term("right")])


@measure(better=1)
def auc(readings: Readings, setting: Setting) -> Kernel:
    return Kernel(_rated(readings), [Term("right")])


@measure(better=1, transform=lambda value, readings: dprime_from_pc(value, readings.alternatives))
def dprime(readings: Readings, setting: Setting) -> Kernel:
    return Kernel(readings, [Term("right")])


def localised(readings: Readings, setting: Setting) -> Array:
    if "localized" in readings.extras:
        return readings.extras["localized"]
    if not setting.costs or not isinstance(setting.costs.settings, LocalisationCosts) or readings.traced:
        raise Unavailable("it needs a 'localized' column, or positions and costs of kind 'localisation'")
    return 1 - _costs(readings, setting).hit / setting.costs.settings.c01


def utility(readings: Readings, setting: Setting) -> Array:
    """Eq. 15, where the table gives none."""
    if "utility" in readings.extras:
        return readings.extras["utility"]
    costs = setting.costs
    if not costs or any(cost.variables for cost in costs if cost is not costs.true_positive) or readings.traced:
        raise Unavailable("it needs a 'utility' column, or estimates and costs that are constant but for a hit's")
    own = _costs(readings, setting)
    return own.beta / own.alpha[0]


@measure(better=1)
def lroc(readings: Readings, setting: Setting) -> Kernel:
    return Kernel(readings, [Term("right", localised(readings, setting))])


@measure(better=1)
def eroc(readings: Readings, setting: Setting) -> Kernel:
    return Kernel(readings, [Term("right", utility(readings, setting))])


@measure(better=-1)
def penalty(readings: Readings, setting: Setting) -> Kernel:
    """Eqs. 28 and 67."""
    if readings.traced:
        raise Unavailable("the ideal observer's estimate depends on its threshold")
    own = _costs(readings, setting)
    return Kernel(readings, [Term("wrong", own.beta, own.alpha)])


@measure(better=-1)
def area(readings: Readings, setting: Setting) -> Kernel:
    """Eq. 27: wrong α β + α hit, arranged to need no estimate on a signal that was missed."""
    if traced := readings.traced:
        return Kernel(readings, [Term("either", traced["area_present"]), Term("either", absent=traced["area_absent"])])
    own = _costs(readings, setting)
    return Kernel(readings, [Term("wrong", own.false_negative, own.alpha), Term("right", own.hit, own.alpha)])


@measure(better=-1)
def common_area(readings: Readings, setting: Setting) -> Kernel:
    """`area`, with the curve continued flat to x_max and, in application II, the strip to its left filled to y_max."""
    if traced := readings.traced:
        x_start, x_end, y_end = traced["x_start"], traced["x_end"], traced["y_end"]
    else:
        own = _costs(readings, setting)
        x_start, x_end, y_end = own.true_negative, own.false_positive, own.hit
    strips = [Term("either", y_end, setting.box.x_max - x_end), Term("either", setting.box.y_max, x_start)]
    return Kernel(readings, area(readings, setting).terms + strips)


def rb_eroc_curve(readings: Readings, setting: Setting) -> tuple[Array, Array]:
    """Eqs. 24 and 25: the mean cost of absent and of present images, as the threshold falls."""
    if readings.traced:
        return readings.traced["x"], readings.traced["y"]
    own = _costs(readings, setting)
    added, saved = threshold_sweep(_rated(readings), own.beta, own.alpha)
    x, y = own.true_negative.mean() + added, own.false_negative.mean() - saved
    if np.isnan(x[-1] + y[-1]):
        raise Unavailable(missing_responses(readings, setting.costs))
    return x, y


def least_risk(curve: tuple[Array, Array], prevalences: Array) -> Array:
    """Eq. 20 at the best point of an RB-EROC curve."""
    return np.array([np.min((1 - prevalence) * curve[0] + prevalence * curve[1]) for prevalence in prevalences])


@measure(better=-1)
def risk(readings: Readings, setting: Setting) -> Kernel:
    """The mean cost at the prevalence, with the threshold that makes it least."""
    p1, (x, y) = setting.prevalence, rb_eroc_curve(readings, setting)
    best = np.argmin((1 - p1) * x + p1 * y)
    if traced := readings.traced:
        absent, present = (traced[side][:, best].astype(float) for side in ("absent", "present"))
    else:
        own, (present_ranks, absent_ranks, levels) = _costs(readings, setting), readings.ranks
        threshold = levels - best
        absent = np.where(absent_ranks >= threshold, own.false_positive, own.true_negative)
        present = np.where(present_ranks >= threshold, own.hit, own.false_negative)
    return Kernel(readings, [Term("either", p1 * present), Term("either", absent=(1 - p1) * absent)])


def _error(readings: Readings, setting: Setting, parameter: str, power: int) -> Kernel:
    """Over the images that have this parameter and got an estimate of it."""
    of_absent = parameter.startswith("phi_")
    side = readings.absent if of_absent else readings.present
    if parameter not in side.estimate or parameter not in side.truth:
        raise Unavailable(f"it needs estimates and true values of {parameter}")
    error = side.estimate[parameter] - side.truth[parameter]
    if period := {"angle": 180, "phase": 360}.get(parameter.removeprefix("phi_")):
        error = (error + period / 2) % period - period / 2
    error = error**power
    given = ~np.isnan(error)
    if not of_absent or readings.correct is not None:
        readings, error = readings.only(given), error[given]
    return Kernel(readings, [Term("either", absent=error) if of_absent else Term("either", error)])


def with_errors(parameters: Iterable[str]) -> dict[str, Measure]:
    """The measures above, with the bias and the root-mean-square error of each estimate."""
    measures = dict(MEASURES)
    for name in parameters:
        measures[f"bias_{name}"] = Measure(f"bias_{name}", partial(_error, parameter=name, power=1), 0)
        squared = partial(_error, parameter=name, power=2)
        measures[f"rmse_{name}"] = Measure(f"rmse_{name}", squared, -1, lambda value, _: max(value, 0) ** 0.5)
    return measures


def select(names: Iterable[str], measures: dict[str, Measure]) -> list[Measure]:
    """`bias` and `rmse` stand for those of every estimate."""
    chosen: dict[str, Measure] = {}
    for name in (part.strip().lower().replace("-", "_") for given in names for part in given.split(",")):
        found = [key for key in measures if key == name or (name in ("bias", "rmse") and key.startswith(f"{name}_"))]
        if not found:
            raise unknown("measure", name, measures)
        chosen |= {key: measures[key] for key in found}
    return list(chosen.values())
