"""Means over readers of fitted parameters, which never leave a reader out in silence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from readerlab.analysis.fitting.trials import POOLED
from readerlab.analysis.inference.means import with_reader_means
from readerlab.analysis.results import Row
from readerlab.core.text import listed

_NO_MEAN: Row = {"readers": 0, "interval": None} | dict.fromkeys(("estimate", "se", "df", "low", "high"), np.nan)


def with_parameter_means(rows: Sequence[Row], table: pd.DataFrame, notes: list[str]) -> list[Row]:
    """Each measure's rows in each condition, after their mean. `table` has the trials that they were fitted to.

    A mean is blank if it would have to drop a reader whose value is blank. Such readers have the most extreme values,
    so the mean of the others is not the readers' mean.
    """
    uncounted = {row["reader"] for row in rows if not row.get("in_mean", True)} | {POOLED}
    counted: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        if row["reader"] not in uncounted:
            counted.setdefault((row["measure"], row["condition"]), []).append(row)

    with_means = with_reader_means(rows, [], without=POOLED)
    without_mean = []
    for mean in with_means:
        if mean["reader"] is None and 0 < mean.get("readers", 0) < len(counted[mean["measure"], mean["condition"]]):
            mean |= _NO_MEAN
            without_mean.append(mean["measure"])

    blank = [row["measure"] for group in counted.values() for row in group if np.isnan(row.get("estimate", np.nan))]
    if blank:
        notes.append(f"Some estimates are blank, since the data give at most a limit on them: {_named(blank)}.")
    if without_mean:
        notes[-1] += (
            f" Some means are blank too, since leaving those readers out would bias them: {_named(without_mean)}."
        )
    notes += _on_unmeasured_readers(counted, table.loc[~table["reader"].isin(uncounted), ["reader", "condition"]])
    return with_means


def _on_unmeasured_readers(groups: dict[tuple[str, str], list[Row]], table: pd.DataFrame) -> list[str]:
    """A note on readers who read a condition but have no row for a measure, as when they had too few repeats."""
    everyone = list(table["reader"].unique())
    by_condition = table.groupby("condition", observed=True)["reader"].unique().to_dict()
    measures: dict[str, list[str]] = {}
    for (measure, condition), group in groups.items():
        measured = {row["reader"] for row in group}
        missing = [reader for reader in by_condition.get(condition, everyone) if reader not in measured]
        if missing:
            measures.setdefault(listed(missing), []).append(measure)
    return [
        f"Some means leave out {readers}, whose trials can't measure them: {_named(names)}."
        for readers, names in measures.items()
    ]


def _named(measures: Iterable[str]) -> str:
    return listed(f"`{measure}`" for measure in dict.fromkeys(measures))
