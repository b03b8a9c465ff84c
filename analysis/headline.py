"""Which of the scored measures suit the task, and so lead the terminal's answer and the report."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.results import Results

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


def with_companions(results: Results) -> list[str]:
    """The headline measures, and then those that are usually quoted beside them."""
    companions = _among(set(results.results["measure"]), *_COMPANIONS) + results.measures_named("grade")
    return list(dict.fromkeys(results.headline + companions))


def _among(scored: Collection[str], *measures: str) -> list[str]:
    return [measure for measure in measures if measure in scored]
