"""The report's checks on each reader: a favourite side, learning, fatigue and haste."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr

from readerlab.report.contents import ReportContents
from readerlab.report.parts import Grid, Part, listing
from readerlab.report.sections.images import costliest_trials

TOO_FAST = 0.2
"""Seconds, within which nobody has both looked and chosen."""
_LEVEL = 0.01
_FEWEST = 20


def _change(surplus: pd.Series, late: pd.Series) -> tuple[float, bool]:
    """Late accuracy less early accuracy, and whether that is beyond chance."""
    if min(late.sum(), (~late).sum()) < _FEWEST / 2 or not surplus.std():
        return np.nan, False
    change = surplus[late].mean() - surplus[~late].mean()
    return change, 2 * ndtr(-abs(change) / surplus.std() / np.sqrt(1 / late.sum() + 1 / (~late).sum())) < _LEVEL


def _check(reader: str, own: pd.DataFrame) -> dict[str, Any]:
    row: dict[str, Any] = {"reader": reader, "trials": len(own)}
    flags = {}
    if "chosen_side" in own and "alternatives" not in own and len(sides := own["chosen_side"].dropna()):
        right = int(sides.sum())
        row["chose right or second"] = right / len(sides)
        flags["favours a side"] = 2 * bdtr(min(right, len(sides) - right), len(sides), 0.5) < _LEVEL
    if "position" in own:
        # Conditions differ in difficulty, so each trial is taken against its own condition's mean.
        by_condition = own.groupby("condition", observed=True)
        surplus = own["correct"] - by_condition["correct"].transform("mean")
        row["later half less earlier"], changed = _change(surplus, by_condition["position"].rank(pct=True) > 0.5)
        flags["learning" if row["later half less earlier"] > 0 else "getting worse"] = changed
        through = own.groupby("sitting" if "sitting" in own else "reader", observed=True)["position"].rank(pct=True)
        row["end of sitting less rest"], changed = _change(surplus, through > 0.75)
        flags["fatigue"] = changed and row["end of sitting less rest"] < 0
    if "seconds" in own and len(seconds := own["seconds"].dropna().astype(float)):
        row |= {"median seconds": seconds.median(), f"under {TOO_FAST} s": float((seconds < TOO_FAST).mean())}
        flags["too fast"] = (seconds < TOO_FAST).mean() > 0.05
    return row | {"worth a look": listing([name for name, raised in flags.items() if raised])}


def reader_checks(contents: ReportContents) -> Iterator[Part]:
    frame = contents.dataset.table.frame
    if "correct" in frame and contents.readers:
        frame = frame[frame["reader"].isin({cell.reader for cell in contents.readers})]
        table = pd.DataFrame(
            [_check(str(reader), own) for reader, own in frame.groupby("reader", observed=True, sort=False)]
        )
        if len(table.columns) > 3:
            shown = table.map(
                lambda value: (
                    "-" if pd.isna(value) or value == "" else f"{value:z.2f}" if isinstance(value, float) else value
                )
            )
            caption = (
                "Changes are in proportion correct, within conditions. A reader is flagged at the 1% level, "
                "or for over 5% of answers too fast."
            )
            yield Grid("reader-checks", shown, table, caption)
    yield from costliest_trials(contents)
