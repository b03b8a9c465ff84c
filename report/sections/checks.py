"""Checks on the reading: what went wrong at the station, and a reader's favourite side, learning, fatigue and haste."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr

from readerlab.report.contents import ReportContents
from readerlab.report.parts import Banner, Part, ReportTable
from readerlab.report.section import section
from readerlab.report.wording import BLANK, listing

_TOO_FAST = 0.2
"""Seconds, within which nobody has both looked and chosen."""
_MOST_TOO_FAST = 0.05
_SIGNIFICANT = 0.01
_FEWEST_TO_COMPARE = 10


@dataclass(frozen=True)
class _ReaderCheck:
    """One number about a reader, and the word for what it shows if it is suspicious."""

    heading: str
    value: float
    flag: str | None = None


@section("Reader checks", position=100)
def concerns(contents: ReportContents) -> Iterator[Part]:
    """What the station recorded, such as dropped frames or a failed practice."""
    for concern in contents.concerns:
        yield Banner(concern)


@section("Reader checks", position=101)
def reader_checks(contents: ReportContents) -> Iterator[Part]:
    """A row for each reader who made forced choices."""
    if not contents.readers or "correct" not in contents.reader_rows:
        return
    rows = []
    for reader, trials in contents.reader_rows.groupby("reader", observed=True, sort=False):
        checks = [*_side_checks(trials), *_order_checks(trials), *_speed_checks(trials)]
        if checks:
            values = {check.heading: check.value for check in checks}
            flags = listing(check.flag for check in checks if check.flag)
            rows.append({"reader": reader, "trials": len(trials), **values, "worth a look": flags})
    if not rows:
        return
    table = pd.DataFrame(rows)
    caption = (
        "Signs of a favourite side, learning, fatigue and haste. A change is in the proportion correct, within "
        f"conditions. A reader is flagged at the {_SIGNIFICANT:.0%} level, or if over {_MOST_TOO_FAST:.0%} of their "
        f"answers took under {_TOO_FAST} s."
    )
    yield ReportTable("reader-checks", table.map(_cell_text), table, caption)


def _cell_text(value: object) -> str:
    if pd.isna(value) or value == "":
        return BLANK
    return f"{value:z.2f}" if isinstance(value, float) else str(value)


def _has(trials: pd.DataFrame, column: str) -> bool:
    return column in trials and bool(trials[column].notna().any())


def _side_checks(trials: pd.DataFrame) -> Iterator[_ReaderCheck]:
    if not _has(trials, "chosen_side") or (_has(trials, "alternatives") and trials["alternatives"].max() > 2):
        return
    sides = trials["chosen_side"].dropna()
    right = int(sides.sum())
    p = 2 * bdtr(min(right, len(sides) - right), len(sides), 0.5)
    yield _ReaderCheck("chose right or second", right / len(sides), "favours a side" if p < _SIGNIFICANT else None)


def _order_checks(trials: pd.DataFrame) -> Iterator[_ReaderCheck]:
    if not _has(trials, "position"):
        return
    # Conditions differ in difficulty, so each trial is taken against its own condition's mean.
    by_condition = trials.groupby("condition", observed=True)
    surplus = trials["correct"] - by_condition["correct"].transform("mean")

    change, p = _change(surplus, late=by_condition["position"].rank(pct=True) > 0.5)
    direction = "learning" if change > 0 else "getting worse"
    yield _ReaderCheck("change in the second half", change, direction if p < _SIGNIFICANT else None)

    by_sitting = trials.groupby("sitting" if _has(trials, "sitting") else "reader", observed=True)
    change, p = _change(surplus, late=by_sitting["position"].rank(pct=True) > 0.75)
    yield _ReaderCheck(
        "change in a sitting's last quarter", change, "fatigue" if change < 0 and p < _SIGNIFICANT else None
    )


def _change(surplus: pd.Series, late: pd.Series) -> tuple[float, float]:
    """Late accuracy less early accuracy, and its two-sided p-value."""
    late_count, early_count = late.sum(), (~late).sum()
    if min(late_count, early_count) < _FEWEST_TO_COMPARE or not surplus.std():
        return np.nan, np.nan
    change = surplus[late].mean() - surplus[~late].mean()
    standard_error = surplus.std() * np.sqrt(1 / late_count + 1 / early_count)
    return change, 2 * ndtr(-abs(change) / standard_error)


def _speed_checks(trials: pd.DataFrame) -> Iterator[_ReaderCheck]:
    if not _has(trials, "seconds"):
        return
    seconds = trials["seconds"].dropna().astype(float)
    too_fast = float((seconds < _TOO_FAST).mean())
    yield _ReaderCheck("median seconds", seconds.median())
    yield _ReaderCheck(f"under {_TOO_FAST} s", too_fast, "too fast" if too_fast > _MOST_TOO_FAST else None)
