"""What the readers did score, to set beside what a fit predicts."""

from __future__ import annotations

from contextlib import suppress

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.measures.catalogue import COMMON_AREA, PC
from readerlab.analysis.results import RESULT_COLUMNS
from readerlab.analysis.scoring import score_dataset
from readerlab.core.errors import InputError
from readerlab.study.folder import Study

_OBSERVED = "observed_"


def observed_means(study: Study, dataset: Dataset) -> pd.DataFrame:
    """Rows of results with the readers' mean in each condition, as `score` gives it."""
    scores = [score_dataset(dataset, [PC.name]).results]
    if study.response_ranges:
        with suppress(InputError):  # A table may lack the estimates that the costs need.
            scores.append(score_dataset(dataset, [COMMON_AREA.name]).results)
    rows = pd.concat(scores)
    rows = rows[rows["kind"] != "observer"]
    # A condition with one reader has no row for the mean.
    is_alone = rows.groupby(["measure", "condition"])["measure"].transform("size") == 1
    means = rows[rows["reader"].isna() | is_alone].filter([*RESULT_COLUMNS, "interval"])
    return means.assign(measure=_OBSERVED + means["measure"], reader=None)


def observed_totals(scores: pd.DataFrame) -> pd.DataFrame:
    """The same from a table of `condition`, `pc` and `n_trials`."""
    from scipy.stats import binomtest  # Slow to import, and seldom needed.

    rows = []
    for condition, totals in scores.groupby("condition", observed=True, sort=False):
        trials = totals["n_trials"].sum()
        pc = totals["pc"] @ totals["n_trials"] / trials
        low, high = binomtest(round(pc * round(trials)), round(trials)).proportion_ci(method="wilson")
        row = {"measure": _OBSERVED + PC.name, "condition": condition, "reader": None}
        rows.append(row | {"estimate": pc, "low": low, "high": high, "interval": "Wilson intervals"})
    return pd.DataFrame(rows)
