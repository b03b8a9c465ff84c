"""A study's thresholds as rows of means and differences, with notes on those that are only limits."""

from collections.abc import Sequence

from readerlab.analysis.inference.comparisons import with_holm
from readerlab.analysis.inference.means import plain_mean
from readerlab.analysis.inference.thresholds import (
    ThresholdScore,
    mean_threshold,
    threshold_difference,
    threshold_differences,
)
from readerlab.analysis.results import Row
from readerlab.core.text import counted, listed

_MOST_LISTED = 4

Scores = dict[tuple[str, str | None], dict[str, list[ThresholdScore]]]
"""Thresholds by measure and model, which is None for the readers in the mean, and then by condition."""


def mean_over_readers(scores: Scores, fixed_readers: bool, readers: Sequence[Row]) -> Row:
    """Readers of the same images share those images' luck, which the spread of their thresholds doesn't show."""
    thresholds = scores.get((readers[0]["measure"], None))
    if thresholds is None or len(thresholds[readers[0]["condition"]]) == 1:
        return plain_mean(readers)
    return mean_threshold(thresholds[readers[0]["condition"]], fixed_readers)


def limit_of(scores: Scores, row: Row, fixed_readers: bool) -> Row:
    """For a threshold that is out of range, or a mean of only such, the limit that the data give. Otherwise nothing."""
    model = row["reader"] if row["kind"] == "observer" else None
    group = scores.get((row["measure"], model), {}).get(row["condition"], [])
    thresholds = [score for score in group if row["reader"] in (None, score.reader)]
    if thresholds and all(score.beyond for score in thresholds):
        return mean_threshold(thresholds, fixed_readers)
    return {}


def between_conditions(scores: Scores, reference: str | None, fixed_readers: bool) -> list[Row]:
    """Between conditions, for the readers and for each model."""
    rows = []
    for (measure, model), thresholds in scores.items():
        for row in threshold_differences(thresholds, reference, fixed_readers):
            row |= {"measure": measure, "comparison": "conditions"}
            if model is not None:
                row |= {side: f"{row[side]} ({model})" for side in "ab"} | {"comparison": "observer", "reader": model}
            rows.append(row)
    return rows


def from_models(scores: Scores, fixed_readers: bool) -> list[Row]:
    """Of the readers' mean from each model, in each condition."""
    rows = []
    for measure in [measure for measure, model in scores if model is None]:
        models = {model: own for (name, model), own in scores.items() if name == measure and model is not None}
        for condition, readers in scores[measure, None].items():
            about = {"measure": measure, "comparison": "readers", "condition": condition, "a": "readers"}
            family = []
            for model, own in models.items():
                if difference := threshold_difference(readers, own.get(condition, []), fixed_readers):
                    family.append(about | {"b": model} | difference)
            rows += with_holm(family)
    return rows


def limit_notes(scores: Scores) -> list[str]:
    """How blank thresholds count, if any enters a mean or a difference."""
    for by_condition in scores.values():
        for group in by_condition.values():
            if any(score.beyond for score in group) and (len(group) > 1 or len(by_condition) > 1):
                return [
                    "A blank threshold enters means and differences as the nearest level tried, so their intervals "
                    "are open in that direction."
                ]
    return []


def left_out_notes(differences: Sequence[Row]) -> list[str]:
    """Which differences are not of all the readers."""
    has_several = len({row["measure"] for row in differences}) > 1
    counts = {
        f"{row['a']} − {row['b']}" + (f" of `{row['measure']}`" if has_several else ""): row["readers_left_out"]
        for row in differences
        if "readers_left_out" in row
    }
    if not counts:
        return []
    pairs = listed((f"{counted(count, 'reader')} in {pair}" for pair, count in counts.items()), _MOST_LISTED)
    return [f"A difference leaves out anyone who is out of range in the same way on both sides: {pairs}."]
