"""The power of a study of a given size, by Hillis, Obuchowski and Berbaum's (2011) method."""

from __future__ import annotations

import bisect
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from readerlab.analysis.results import html_notes, html_table
from readerlab.core import limits
from readerlab.core.errors import InputError

_FEWEST_CASES = 5
_MOST_DF = 1e6

SIMULATED_PILOT = "The pilot's readers are simulated, so this plan is only as good as [simulation]."
RECURRING_CASES = "Patients or images are taken to recur as often as in the pilot."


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
        cases = np.asarray(cases, float)
        error = self.error * self.pilot_cases / cases
        covariance = self.covariance * self.pilot_cases / cases
        if readers == 1:
            variance = error
            df = np.maximum(cases - 1, 1)
        elif self.fixed_readers:
            variance = (error + (readers - 1) * covariance) / readers
            df = np.full(cases.shape, _MOST_DF)
        else:
            mean_square = self.between_readers + error - covariance
            variance = mean_square / readers + covariance
            # Readers who agree exactly have a mean square of 0, and endless degrees of freedom.
            df = np.minimum((readers - 1) * (readers * variance / np.maximum(mean_square, 1e-150)) ** 2, _MOST_DF)
        critical = special.fdtri(1, df, 1 - self.alpha)
        return 1 - np.nan_to_num(special.ncfdtr(1, df, self.effect**2 / variance, critical))

    def cases(self, readers: int) -> int | None:
        """Find the fewest cases that reach the target power.

        Parameters
        ----------
        readers : int
            The number of readers.

        Returns
        -------
        int or None
            None if these readers differ too much for any number of cases to be enough.
        """
        # Power can fall again with very many cases, as the degrees of freedom shrink towards readers - 1.
        # So a coarse scan finds the first crossing, and bisection only refines it.
        scanned = np.unique(np.geomspace(_FEWEST_CASES, limits.TRIALS, 400).astype(int))
        enough = np.flatnonzero(self.power(readers, scanned) >= self.target)
        if not len(enough):
            return None
        candidates = range(scanned[max(enough[0] - 1, 0)], scanned[enough[0]] + 1)
        return candidates[bisect.bisect_left(candidates, self.target, key=lambda cases: self.power(readers, cases))]

    @property
    def table(self) -> pd.DataFrame:
        """For each number of `readers`, the `cases` needed and the `power` that they give."""
        rows = []
        for readers in self.readers:
            cases = self.cases(readers)
            row = {"readers": readers, "cases": cases, "power": float(self.power(readers, cases)) if cases else np.nan}
            if self.given_cases:
                row[f"power_at_{self.given_cases}"] = float(self.power(readers, self.given_cases))
            rows.append(row)
        return pd.DataFrame(rows).astype({"cases": "Int64"})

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
