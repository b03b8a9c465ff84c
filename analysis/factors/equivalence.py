"""The dose that one level of a factor needs over the dose that another needs, for the same detectability.

The two levels' curves are parallel on logarithmic axes: ln d′ = α + β ln(dose) − δ for the first level, and the same
without δ for the second. The ratio is exp(δ / β) at every d′. Any other positive factor can stand for the dose.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from readerlab.analysis.factors.design import FactorDesign, Setting
from readerlab.analysis.factors.power_law import PowerLaw
from readerlab.analysis.factors.series import Series
from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.results import Row
from readerlab.core.types import Array, Range
from readerlab.protocols.factors import Level

FURTHEST_EXTRAPOLATION = 1.5
"""The factor on the dose by which the two levels' measured stretches of curve may fail to meet."""


@dataclass(frozen=True)
class DosePoints:
    """Conditions, each with its dose, the number of its setting, and whether it has the first level."""

    conditions: list[str] = field(default_factory=list)
    log_doses: list[float] = field(default_factory=list)
    settings: list[int] = field(default_factory=list)
    is_first: list[bool] = field(default_factory=list)

    @classmethod
    def of(
        cls, design: FactorDesign, settings: list[Setting], compare: str, along: str, levels: tuple[Level, Level]
    ) -> DosePoints:
        """Those of the two levels in some settings."""
        points = cls()
        for number, setting in enumerate(settings):
            for level in levels:
                for condition in design.with_level(setting, compare, level):
                    points.conditions.append(condition)
                    points.log_doses.append(float(np.log(design.factors[condition][along])))
                    points.settings.append(number)
                    points.is_first.append(level == levels[0])
        return points

    def log_range(self, first: bool) -> Range:
        """The lowest and the highest ln(dose) of one level."""
        log_doses = np.array(self.log_doses)[np.array(self.is_first) == first]
        return float(log_doses.min()), float(log_doses.max())


class DoseCurves:
    """Parallel curves through one observer's scores at two levels. Each setting has its own α.

    It raises `Unavailable` where the scores can't fix the curves.
    """

    def __init__(self, series: Series, points: DosePoints) -> None:
        self.series = series
        self.points = points
        self._centre = float(np.mean(points.log_doses))
        self._fit = self._fitted(self._design(np.array(points.log_doses), np.array(points.is_first), points.settings))
        self.shift, self.slope = (float(parameter) for parameter in self._fit.parameters[:2])
        if abs(self.slope) < 1e-6:
            raise Unavailable("the score doesn't change with it")
        self.log_ratio = self.shift / self.slope

    def dprime(self, log_doses: Array, first: bool) -> Array:
        """The curve of one level, in the first setting."""
        design = self._design(log_doses, np.full(len(log_doses), first), [0] * len(log_doses))
        return np.exp(design @ self._fit.parameters)

    @cached_property
    def shared_log_doses(self) -> Range:
        """The second level's doses at which both curves were measured. The ends cross if there are none."""
        first_low, first_high = self.points.log_range(first=True)
        second_low, second_high = self.points.log_range(first=False)
        return max(first_low - self.log_ratio, second_low), min(first_high - self.log_ratio, second_high)

    @cached_property
    def measured_ratios(self) -> Range:
        """The least and the greatest ratio of a measured dose of the first level to one of the second."""
        first_low, first_high = self.points.log_range(first=True)
        second_low, second_high = self.points.log_range(first=False)
        return float(np.exp(first_low - second_high)), float(np.exp(first_high - second_low))

    def is_within(self, extrapolation: float) -> bool:
        """Whether the curves reach the same score, if extended by no more than this factor on the dose."""
        least, greatest = self.measured_ratios
        return bool(np.log(least / extrapolation) <= self.log_ratio <= np.log(greatest * extrapolation))

    def numbers(self) -> Row:
        """The ratio with its interval and p-value. Of one that lies far beyond the measurements, only a limit."""
        row = self._with_fieller_interval()
        if self.is_within(FURTHEST_EXTRAPOLATION):
            return row | self._departure_from_parallel()
        least, greatest = self.measured_ratios
        row |= {"estimate": np.nan, "se": np.nan}
        if self.log_ratio < np.log(least):
            return row | {"low": 0.0, "high": float(np.maximum(row["high"], least))}
        return row | {"low": float(np.minimum(row["low"], greatest)), "high": np.inf}

    def _with_fieller_interval(self) -> Row:
        of_shift, of_slope = self._fit.sensitivity[:2]
        residual = self._variance(of_shift - self.log_ratio * of_slope)
        slope = self._variance(of_slope)
        combined = self._variance(of_shift - (self.log_ratio + 1) * of_slope)
        covariance = (residual.variance + slope.variance - combined.variance) / 2
        ratio = float(np.exp(np.clip(self.log_ratio, -100, 100)))
        row = {"estimate": ratio, "se": ratio * residual.se / abs(self.slope), "slope": self.slope}
        if np.isnan(residual.se):
            return row | dict.fromkeys(("df", "low", "high", "p"), np.nan)

        # The interval holds each r = log_ratio + e for which δ − rβ is within t standard errors of 0.
        t_squared = stdtrit(residual.df, 0.975) ** 2
        leading = self.slope**2 - t_squared * slope.variance
        if leading <= 0 and self.slope < 0:
            raise Unavailable("the score does not rise with it, nor clearly fall")
        errors = _stretch_around_zero(leading, 2 * t_squared * covariance, -t_squared * residual.variance)
        with np.errstate(over="ignore"):
            low, high = np.exp(self.log_ratio + errors).tolist()
        shift = replace(self._variance(of_shift), value=round(self.shift, 8))
        return row | {"df": residual.df, "low": low, "high": high, "p": intervals.p_value(shift, shift.df)}

    def _departure_from_parallel(self) -> Row:
        """The p-value of equal slopes and, with separate ones, the ratio at the least and the greatest shared dose.

        It is empty where the scores can't fix two slopes.
        """
        log_doses, is_first = np.array(self.points.log_doses), np.array(self.points.is_first)
        parallel = self._design(log_doses, is_first, self.points.settings)
        try:
            fit = self._fitted(np.column_stack([parallel, (log_doses - self._centre) * is_first]))
        except Unavailable:
            return {}
        shift, slope, extra_slope = fit.parameters[[0, 1, -1]]
        difference = replace(self._variance(fit.sensitivity[-1]), value=round(float(extra_slope), 8))
        second = np.sort(self.shared_log_doses) - self._centre
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            lowest, highest = np.exp((slope * second + shift) / (slope + extra_slope) - second).tolist()
        p = intervals.p_value(difference, difference.df)
        return {"p_parallel": p, "ratio_at_lowest": lowest, "ratio_at_highest": highest}

    def _design(self, log_doses: Array, is_first: Array, settings: list[int]) -> Array:
        """Columns for δ, β and each α."""
        intercepts = np.eye(max(self.points.settings) + 1)[settings]
        return np.column_stack([-1.0 * is_first, log_doses - self._centre, intercepts])

    def _fitted(self, design: Array) -> PowerLaw:
        return self.series.fit(self.points.conditions, design)

    def _variance(self, weights: Array) -> Estimate:
        return self.series.weighted_sum(self.points.conditions, weights)


def _stretch_around_zero(a: float, b: float, c: float) -> Array:
    """The ends of the stretch around e = 0 over which a e² + b e + c is not above 0, for c that isn't.

    Where the slope is in doubt, a is negative, and the stretch is open on one side or both. Fieller's set then has a
    second stretch, which is left out since it needs a score that falls as the dose rises.
    """
    roots = np.roots([a, b, c])
    roots = roots[np.isreal(roots)].real
    return np.array([roots[roots <= 0].max(initial=-np.inf), roots[roots >= 0].min(initial=np.inf)])
