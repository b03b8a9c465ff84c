"""Which of the scored measures suit the task, and so lead the terminal's answer and the report."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.results import Results

_NEAR_CEILING = 0.995
"""An accuracy from here up is printed as 1.00."""
_FREE_RESPONSE = ("wafroc", "wafroc1")
_AT_A_THRESHOLD = ("sensitivity", "specificity", "sensitivity_at_specificity", "specificity_at_sensitivity")
_COMPANIONS = (
    *_AT_A_THRESHOLD,
    "partial_auc",
    "binormal_auc",
    "llf",
    "nlf",
    "mean_cost",
    "fleiss_kappa",
    "icc",
    "dprime",
    "efficiency",
    "snr",
)


def headline_measures(dataset: Dataset, results: Results, named: Sequence[str] = ()) -> list[str]:
    """An accuracy first, and last the measure to rank by. Of measures that the user `named`, the first ranks."""
    scored = list(results.results["measure"].unique())
    asked_for = [measure for name in named for measure in results.measures_named(name)]
    if asked_for:
        return list(dict.fromkeys(asked_for))[::-1]
    only_models = all(cell.is_model for cell in dataset.cells)
    # A model's ROC area uses every pair of its images, and so is more precise than its proportion correct.
    detection = ("auc", "pc") if only_models else ("pc", "auc")
    grades = results.measures_named("grade")
    accuracy = _among(scored, *_FREE_RESPONSE, *detection, *_AT_A_THRESHOLD, *grades)[:1]
    cost_areas = _among(scored, "penalty", "common_area") if results.has_own_costs else []
    return accuracy + (cost_areas or _among(scored, "lroc", "eroc"))


def ranking_measure(results: Results) -> str:
    """The last of the headline measures, in millimetres if it is a length that is also given so."""
    measure = results.headline[-1]
    return f"{measure}_mm" if f"{measure}_mm" in set(results.results["measure"]) else measure


def is_at_the_ceiling(rows: pd.DataFrame) -> pd.Series:
    """Which rows are accuracies that are printed as 1."""
    return rows["measure"].isin(["pc", "auc"]) & (rows["estimate"] >= _NEAR_CEILING)


def share_the_ceiling(rows: pd.DataFrame) -> bool:
    """Whether two or more of these rows are accuracies so near 1 that they can't be ranked."""
    return bool(is_at_the_ceiling(rows).sum() > 1)


def rivals(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of one measure's rows that the answer ranks: the readers' means, or the models, or the first of them."""
    means = rows[rows["reader"].isna()]
    if len(means) or rows["condition"].nunique() < 2:
        return means if len(means) else rows
    return rows[rows["reader"] == rows["reader"].iloc[0]]


def deciding_measure(results: Results) -> str:
    """The ranking measure or, where models share its ceiling, d′, which their ratings still give.

    A margin is in the ranking measure's units, and so holds the answer to it.
    """
    measure, table = ranking_measure(results), results.results
    ranked = rivals(table[table["measure"] == measure])
    if "margin" in results.differences or ranked["reader"].isna().any() or not share_the_ceiling(ranked):
        return measure
    dprimes = rivals(table[table["measure"] == "dprime"]).reindex(columns=["estimate", "capped"])
    are_known = len(dprimes) == len(ranked) and dprimes["estimate"].notna().all() and dprimes["capped"].isna().all()
    return "dprime" if are_known else measure


def with_companions(results: Results) -> list[str]:
    """The headline measures, and then those that are usually quoted beside them."""
    companions = _among(set(results.results["measure"]), *_COMPANIONS) + results.measures_named("grade")
    return list(dict.fromkeys(results.headline + companions))


def _among(scored: Collection[str], *measures: str) -> list[str]:
    return [measure for measure in measures if measure in scored]
