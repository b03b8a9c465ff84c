"""The power of a study of a given size, by Hillis, Obuchowski and Berbaum's (2011) method."""

from __future__ import annotations

import bisect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from readerlab.analysis.inference.intervals import student
from readerlab.analysis.inference.obuchowski_rockette import Estimate
from readerlab.analysis.results import html_notes, html_table
from readerlab.core import limits
from readerlab.core.errors import InputError
from readerlab.core.text import counted
from readerlab.core.types import Array

FEWEST_CASES = 20
"""The method rests on large samples, and with fewer cases it promises power that no test has."""
_MOST_DF = 1e6
_CONFIDENCE = 0.9

SIMULATED_PILOT = "The pilot's readers are simulated, so this plan is only as good as [simulation]."
RECURRING_CASES = "Patients or images are taken to recur as often as in the pilot."


def own_effect_note(difference: Estimate) -> str:
    """What to say where the effect is the pilot's, whose error no size allows for."""
    low, high, _ = student(replace(difference, value=abs(difference.value)), difference.df)
    return (
        f"The effect is the pilot's own, whose 95% interval is {low:.2g} to {high:.2g}. The sizes take it as known, "
        "and half the effect needs at least four times the cases. Give the least difference that matters with --effect."
    )


def require_effect(effect: float) -> None:
    """Refuse to size a study for no difference at all."""
    if not abs(effect) > 0:
        raise InputError("A difference of 0 can't be detected. Give the one that matters with --effect.")


@dataclass(repr=False)
class Plan:
    """The sizes that a study needs, if every reader reads every case.

    Attributes
    ----------
    measure : str
        The measure that will be tested.
    comparison : str
        What is set against what, in words.
    effect : float
        The size of the difference to detect.
    alpha : float
        The level of the two-sided test.
    target : float
        The power wanted.
    pilot_cases : float
        The number of cases that a reader of the pilot read, to which `error` and `covariance` refer.
    between_readers : float
        The variance between readers of their true difference.
    error : float
        The variance of one reader's difference over samples of cases.
    covariance : float
        The covariance between two readers' differences on the same cases.
    readers : sequence of int
        The numbers of readers in `table`.
    notes : list of str
        What the plan assumes.
    given_cases : int or None
        A number of cases at which `table` also gives the power.
    fixed_readers : bool
        Whether the test will be about the study's own readers alone.
    plausible : ndarray of shape (3, draws), optional
        Values of `between_readers`, `error` and `covariance` that the pilot leaves possible. Without them, those
        three are taken as known.
    fewest_readers, most_readers : int or None
        The sizes of panel of which the pilot can tell. Others are refused.

    Examples
    --------
    >>> plan = Plan("auc", "a against b", 0.05, 0.05, 0.8, 100, 0.0004, 0.002, 0.0005, readers=[5, 10])
    >>> plan.cases(10) < plan.cases(5)
    True
    """

    measure: str
    comparison: str
    effect: float
    alpha: float
    target: float
    pilot_cases: float
    between_readers: float
    error: float
    covariance: float
    readers: Sequence[int]
    notes: list[str] = field(default_factory=list)
    given_cases: int | None = None
    fixed_readers: bool = False
    plausible: Array | None = field(default=None, compare=False)
    fewest_readers: int = 1
    most_readers: int | None = None

    def power(self, readers: int, cases: ArrayLike) -> Any:
        """Find the chance that the test detects the effect.

        Parameters
        ----------
        readers : int
            With one reader, the test is about that reader alone.
        cases : float or array-like
            For ratings, both classes count.

        Returns
        -------
        float or ndarray
            The power at each number of cases.
        """
        return self._power(readers, np.asarray(cases, float), self.between_readers, self.error, self.covariance)

    def _power(
        self,
        readers: int,
        cases: Array,
        between_readers: Array | float,
        error: Array | float,
        covariance: Array | float,
    ) -> Any:
        if not np.all(cases >= 2):
            raise InputError("The power can be found for two or more cases.")
        if readers < self.fewest_readers:
            raise InputError(f"This pilot can't size a study with fewer than {counted(self.fewest_readers, 'reader')}.")
        if self.most_readers and readers > self.most_readers:
            raise InputError(f"This pilot can't size a study with more than {counted(self.most_readers, 'reader')}.")
        error = error * self.pilot_cases / cases
        covariance = covariance * self.pilot_cases / cases
        if readers == 1:
            variance = error
            df = np.maximum(cases - 1, 1)
        elif self.fixed_readers:
            variance = (error + (readers - 1) * covariance) / readers
            df = np.full(cases.shape, _MOST_DF)
        else:
            mean_square = between_readers + error - covariance
            variance = mean_square / readers + covariance
            # Readers who agree exactly have a mean square of 0, and endless degrees of freedom.
            df = np.minimum((readers - 1) * (readers * variance / np.maximum(mean_square, 1e-150)) ** 2, _MOST_DF)
        critical = special.fdtri(1, df, 1 - self.alpha)
        return 1 - np.nan_to_num(special.ncfdtr(1, df, self.effect**2 / variance, critical))

    def cases(self, readers: int) -> int | None:
        """Find the fewest cases, from 20 up, that reach the target power.

        Parameters
        ----------
        readers : int
            The number of readers.

        Returns
        -------
        int or None
            None if these readers differ too much for any number of cases to be enough.
        """
        return _fewest_cases(lambda cases: self.power(readers, cases), self.target, scan_points=400)

    def power_low(self, readers: int, cases: int) -> float:
        """Find how low the real power may be, since the pilot only estimates the variances.

        Parameters
        ----------
        readers, cases : int
            The size of the study.

        Returns
        -------
        float
            A lower limit with 90% confidence. The effect is taken as known.
        """
        return float(self._power_low(readers, np.array(cases)))

    def _power_low(self, readers: int, cases: Array) -> Any:
        if self.plausible is None:
            return self.power(readers, cases)
        return np.quantile(self._power(readers, cases[..., None], *self.plausible), 1 - _CONFIDENCE, axis=-1)

    def cases_high(self, readers: int) -> int | None:
        """Find the fewest cases at which even `power_low` reaches the target power.

        Parameters
        ----------
        readers : int
            The number of readers.

        Returns
        -------
        int or None
            None if the pilot can't rule out that readers differ too much for any number of cases to be enough.
        """
        return _fewest_cases(lambda cases: self._power_low(readers, cases), self.target, scan_points=30)

    @property
    def table(self) -> pd.DataFrame:
        """For each number of `readers`: the `cases` needed, their `power` and `power_low`, and `cases_high`."""
        rows = []
        for readers in self.readers:
            cases = self.cases(readers)
            row = {"readers": readers, "cases": cases, "power": float(self.power(readers, cases)) if cases else np.nan}
            row["power_low"] = self.power_low(readers, cases) if cases else np.nan
            row["cases_high"] = self.cases_high(readers)
            if self.given_cases:
                row[f"power_at_{self.given_cases}"] = float(self.power(readers, self.given_cases))
            rows.append(row)
        return pd.DataFrame(rows).astype({"cases": "Int64", "cases_high": "Int64"})

    @property
    def summary(self) -> str:
        """What the plan is for, in words."""
        return (
            f"{self.comparison}: to detect a difference of {self.effect:.4g} in {self.measure}, "
            f"with power {self.target:g} at level {self.alpha:g}"
        )

    def to_json(self) -> str:
        """Write the plan as `--json` prints it.

        Returns
        -------
        str
            An object with the test's settings, and the rows of `table` as "plans".
        """
        about = {name: getattr(self, name) for name in ("measure", "comparison", "effect", "alpha", "target")}
        plans = json.loads(self.table.to_json(orient="records", double_precision=15))
        return json.dumps(about | {"plans": plans})

    def __repr__(self) -> str:
        return f"<Plan for {self.summary}>"

    def _repr_html_(self) -> str:
        return html_table(self.summary, self.table) + html_notes(self.notes)


def notes_on_sizes(plan: Plan) -> list[str]:
    """What the columns of a plan's table mean, and why any are blank."""
    table = plan.table
    sized = table.dropna(subset="cases")
    notes = []
    if len(sized):
        notes.append(
            "The pilot only estimates the variances. With 90% confidence, the real power is at least power_low, and "
            "cases_high cases are enough."
        )
    if (sized["cases"] == FEWEST_CASES).any():
        notes.append(f"No size is below {FEWEST_CASES} cases, since the method doesn't hold for fewer.")
    if sized.empty:
        notes.append("Readers differ too much for so small an effect. Try more readers, or a larger effect.")
    elif len(sized) < len(table):
        notes.append("Where cases are blank, readers differ too much for any number of cases to be enough.")
    if sized["cases_high"].isna().any():
        notes.append(
            "Where cases_high is blank, the pilot can't show that any number of cases is enough. That takes more "
            "readers, in the pilot or in the study."
        )
    return notes


def _fewest_cases(power_at: Callable[[Array], Any], target: float, scan_points: int) -> int | None:
    """The first number of cases at which a power reaches the target."""
    # Power can fall again with very many cases, as the degrees of freedom shrink towards readers - 1.
    # So a coarse scan finds the first crossing, and bisection only refines it.
    scanned = np.unique(np.geomspace(FEWEST_CASES, limits.TRIALS, scan_points).astype(int))
    enough = np.flatnonzero(power_at(scanned) >= target)
    if not len(enough):
        return None
    candidates = range(scanned[max(enough[0] - 1, 0)], scanned[enough[0]] + 1)
    return candidates[bisect.bisect_left(candidates, target, key=lambda cases: power_at(np.array(cases)))]
