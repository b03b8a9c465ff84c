"""The dose that one level of a factor needs over the dose that another needs, for the same detectability.

The two levels' curves are parallel on logarithmic axes: ln d′ = α + β ln(dose) − δ for the first level, and the same
without δ for the second. The ratio is exp(δ / β) at every d′. Any other positive factor can stand for the dose.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtr, stdtrit

from readerlab.analysis.factors.design import FactorDesign, Setting
from readerlab.analysis.factors.series import Series
from readerlab.analysis.inference import intervals
from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.results import Row
from readerlab.core.types import Array, Range
from readerlab.protocols.factors import Level

FURTHEST_EXTRAPOLATION = 1.5
"""The factor on the dose by which the two levels' measured stretches of curve may fail to meet."""
_ANGLE_TOLERANCE = 1e-5
_LONGEST_TURN = 0.3
_SURE = 1e6
_ROUNDING = 1e-6
"""A change in ln d′ that the rounding of stored pixels can make. It is no evidence, however consistent."""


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
        self._scores = series.scores(points.conditions)
        self._parallel = self._design(np.array(points.log_doses), np.array(points.is_first), points.settings)
        self._fit = self._scores.fit(self._parallel)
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
        row = self._with_interval()
        if self.is_within(FURTHEST_EXTRAPOLATION):
            return row | self._departure_from_parallel() | self._departure_from_one_ratio()
        least, greatest = self.measured_ratios
        row |= {"estimate": np.nan, "se": np.nan}
        if self.log_ratio < np.log(least):
            return row | {"low": 0.0, "high": float(np.maximum(row["high"], least))}
        return row | {"low": float(np.minimum(row["low"], greatest)), "high": np.inf}

    def _with_interval(self) -> Row:
        """The interval holds each ratio that a score test can't reject. For linear curves that would be Fieller's."""
        of_shift, of_slope = self._fit.sensitivity[:2]
        residual = self._variance(of_shift - self.log_ratio * of_slope)
        ratio = float(np.exp(np.clip(self.log_ratio, -100, 100)))
        row = {"estimate": ratio, "se": ratio * residual.se / abs(self.slope), "slope": self.slope}
        if np.isnan(residual.se):
            return row | dict.fromkeys(("df", "low", "high", "p"), np.nan)

        critical = stdtrit(residual.df, 0.975)
        if self.slope < 0 and self._misfit(np.pi / 2) < critical:
            raise Unavailable("the score does not rise with it, nor clearly fall")
        first_step = critical * residual.se / abs(self.slope) / (1 + self.log_ratio**2)
        with np.errstate(over="ignore"):
            low, high = (float(np.exp(self._log_limit(side * first_step, critical))) for side in (-1, 1))
        p = float(2 * stdtr(residual.df, -self._misfit(0.0)))
        return row | {"df": residual.df, "low": low, "high": high, "p": p}

    def _log_limit(self, step: float, critical: float) -> float:
        """The first ln(ratio) that is rejected, going out from the estimate. It is infinite if none is.

        The search is over its arctangent, at whose ends the dose has no effect at all.
        """
        from scipy.optimize import brentq  # Slow to import, and most scores don't need it.

        if abs(step) < _ANGLE_TOLERANCE:
            return self.log_ratio
        inner = np.arctan(self.log_ratio)
        while abs(inner) < np.pi / 2 or inner * step < 0:
            outer = np.clip(inner + np.clip(step, -_LONGEST_TURN, _LONGEST_TURN), -np.pi / 2, np.pi / 2)
            if self._misfit(outer) > critical:
                limit = brentq(lambda angle: self._misfit(angle) - critical, inner, outer, xtol=_ANGLE_TOLERANCE)
                return float(np.tan(limit))
            inner, step = outer, 1.5 * step
        return float(np.sign(step) * np.inf)

    def _misfit(self, angle: float) -> float:
        """The size of the score statistic against ln(ratio) = tan(angle), in standard errors."""
        sine, cosine = np.sin(angle), np.cos(angle)
        # The second of the turned columns moves δ and β in that ratio, and the first moves them away from it.
        turned = self._parallel.copy()
        turned[:, :2] = self._parallel[:, :2] @ np.array([[cosine, sine], [-sine, cosine]])
        try:
            held = self._scores.fit(turned[:, 1:])
            freed = self._scores.linearised(turned, np.append(0.0, held.parameters))
        except Unavailable:
            return 0.0  # A ratio that can't be tested stays in the interval.
        step, se = abs(_beyond_rounding(freed.step[0])), self._variance(freed.sensitivity[0]).se
        return min(step / max(se, 1e-12), _SURE)

    def _departure_from_parallel(self) -> Row:
        """The p-value of equal slopes and, with separate ones, the ratio at the least and the greatest shared dose.

        It is empty where the scores can't fix two slopes.
        """
        log_doses, is_first = np.array(self.points.log_doses), np.array(self.points.is_first)
        try:
            fit = self._scores.fit(np.column_stack([self._parallel, (log_doses - self._centre) * is_first]))
        except Unavailable:
            return {}
        shift, slope, extra_slope = fit.parameters[[0, 1, -1]]
        second = np.sort(self.shared_log_doses) - self._centre
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            lowest, highest = np.exp((slope * second + shift) / (slope + extra_slope) - second).tolist()
        p = self._p_value(extra_slope, fit.sensitivity[-1])
        return {"p_parallel": p, "ratio_at_lowest": lowest, "ratio_at_highest": highest}

    def _departure_from_one_ratio(self) -> Row:
        """The p-value of one δ for all settings: that of the setting least like the rest, by Bonferroni's rule."""
        settings = np.array(self.points.settings)
        count = settings.max() + 1
        p_values = []
        # Of two settings, each is as unlike the other.
        for setting in range(count if count > 2 else count - 1):
            own_shift = np.array(self.points.is_first) & (settings == setting)
            with suppress(Unavailable):
                freed = self._scores.linearised(
                    np.column_stack([self._parallel, own_shift]), np.append(self._fit.parameters, 0.0)
                )
                p_values.append(self._p_value(freed.step[-1], freed.sensitivity[-1]))
        return {"p_same_ratio": float(np.minimum(np.min(p_values) * len(p_values), 1))} if p_values else {}

    def _p_value(self, parameter: float, sensitivity: Array) -> float:
        estimate = replace(self._variance(sensitivity), value=_beyond_rounding(parameter))
        return intervals.p_value(estimate, estimate.df)

    def _design(self, log_doses: Array, is_first: Array, settings: list[int]) -> Array:
        """Columns for δ, β and each α."""
        intercepts = np.eye(max(self.points.settings) + 1)[settings]
        return np.column_stack([-1.0 * is_first, log_doses - self._centre, intercepts])

    def _variance(self, weights: Array) -> Estimate:
        return self.series.weighted_sum(self.points.conditions, weights)


def _beyond_rounding(change: float) -> float:
    return float(change) if abs(change) > _ROUNDING else 0.0
