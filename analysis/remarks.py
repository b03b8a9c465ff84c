"""What a user should know about a table of scores as a whole."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from readerlab.analysis.dataset import Dataset
from readerlab.analysis.inference.u_statistics import partly_overlap
from readerlab.analysis.matching import LEAST_RADIUS, UNSIZED_RADIUS, has_sizes
from readerlab.analysis.measures.catalogue import DPRIME, EFFICIENCY
from readerlab.analysis.results import Results, Row

_STRAY_MARKS_PER_HIT = 10
_BLANK_INTERVAL = "An interval is blank where there are too few cases for one, or too little variation"


def general_remarks(dataset: Dataset, results: Sequence[Row], differences: Sequence[Row], method: str) -> list[str]:
    """The notes that follow those on single measures."""
    notes = [*matching_rule(dataset), *_misplaced_marks(dataset), *cutoff_rule(dataset, results)]
    if dataset.options.fixed_readers:
        notes.append("The readers are fixed, so intervals cover cases only, and say nothing about other readers.")
    if any(row["reader"] is None and row["readers"] == 1 for row in results):
        notes.append("With one reader, intervals cover cases only, and say nothing about other readers.")
    if any("se" in row and pd.isna(row["se"]) and pd.isna(row["low"]) for row in [*results, *differences]):
        or_negative = ", or where ustat's variance is negative" if method == "ustat" else ""
        notes.append(f"{_BLANK_INTERVAL}{or_negative}.")
    if dataset.costs is None and any(name.startswith("true_") for name in dataset.table.frame):
        notes.append("Without costs, there is no penalty, area or common_area. Give them with --protocol.")

    models_on_all_pairs = {row["measure"] for row in results if row["kind"] == "observer" and row.get("pairs") == "all"}
    against_models = [row for row in differences if row["comparison"] == "readers"]
    if any(row["measure"] in models_on_all_pairs and row["pairs"] == "shown" for row in against_models):
        notes.append(
            "A model's own d′ and areas use every pair of its images. In differences from readers and in their "
            "efficiency, it is scored as they are, on the pairs that they were shown."
        )
    if any(cell.rated and cell.pairs_within_patients for cell in dataset.cells if not cell.is_model):
        notes.append(
            "In most pairs both images are one patient's. So readers' areas come from their ratings of all pairs, "
            "as their curves do, while pc and d′ are of the pairs shown."
        )
    if method == "ustat" and _readers_partly_overlap(dataset):
        notes.append(
            "The conditions' readers only partly overlap, which makes iMRMC's ustat variance of a difference "
            "unreliable. It is kept only where it errs a little on the safe side, and is otherwise found from centred "
            "scores. The default method, the jackknife, has no such weakness."
        )
    return notes


def notes_on(results: Results, measures: Collection[str]) -> list[str]:
    """All the notes but those that are known to be only about other measures among these results.

    A note on a measure that has no rows stays, since it says why that measure is missing. Efficiency is missed
    only beside d′.
    """
    others = set(results.results["measure"]) - set(measures)
    asides = [words for name in others for words in (f"No {name} for ", f"The mean of {name} is over ")]
    if EFFICIENCY.name not in measures:
        asides.append("Efficiency is an upper bound where ")
    if {DPRIME.name, EFFICIENCY.name}.isdisjoint(measures):  # An efficiency is made of two values of d′.
        asides.append(f"No {EFFICIENCY.name} for ")
        asides += [note.rpartition("{readers}")[2] for note in (DPRIME.scale.capping_note, DPRIME.scale.uncapped_note)]
    shown = [table[table["measure"].isin(measures)] for table in (results.results, results.differences)]
    if not any((rows["se"].isna() & rows["low"].isna()).any() for rows in shown):
        asides.append(_BLANK_INTERVAL)
    return [note for note in results.notes if not any(words in note for words in asides)]


def _readers_partly_overlap(dataset: Dataset) -> bool:
    groups = {frozenset(cell.reader for cell in cells) for cells in dataset.panel.groups(dataset.cells).values()}
    return any(partly_overlap(a, b) for a, b in itertools.combinations(groups, 2))


def _misplaced_marks(dataset: Dataset) -> list[str]:
    """Marks and lesions from two programs may not share their coordinates, and then almost no mark matches."""
    if dataset.conditions or dataset.table.free_response is None or not dataset.matches_by_position:
        return []
    matched = [cell.marks for cell in dataset.cells if cell.marks and not cell.is_model]
    found = sum(np.isfinite(np.asarray(marks.lesions.rating)).sum() for marks in matched)
    astray = sum(marks.has_lesions[marks.reading_of_false_mark].sum() for marks in matched)
    if astray < _STRAY_MARKS_PER_HIT * max(found, 1):
        return []
    return [
        f"On cases with lesions, {astray:,} marks missed them and {found:,} found one. Check that marks and "
        "lesions have x and y in the same order, from the same corner and in the same units."
    ]


def matching_rule(dataset: Dataset) -> list[str]:
    """How marks were matched to lesions, where that was done here."""
    answers = dataset.table.free_response
    if answers is None or not dataset.matches_by_position:
        return []
    radii = {cell.match_radius for cell in dataset.cells}
    stated = dataset.options.match_radius
    if isinstance(stated, str) and stated.strip().lower().endswith("mm"):
        reach = f"{stated.strip()[:-2].strip()} mm"
    elif None not in radii:
        lengths = dict.fromkeys(f"{cell.match_radius:.4g}" for cell in dataset.cells)
        reach = f"{' or '.join(lengths)} pixel widths" + (", by condition" if len(lengths) > 1 else "")
    elif has_sizes(answers.lesions):
        reach = f"that lesion's own radius (2 SD for a Gaussian, and at least {LEAST_RADIUS:g} pixel widths)"
    else:
        reach = f"{UNSIZED_RADIUS:g} pixel widths, since the lesions have no size"
    notes = [
        f"A mark was matched to the nearest lesion whose centre lay within {reach}, and was otherwise false. "
        "Each lesion took its highest mark."
    ]
    if "z" not in answers.lesions:
        return notes
    if None in radii:
        notes.append("That radius was widened to allow for a centre that lay between two slices.")
    if any(geometry.spacing_mm for geometry in dataset.geometries.values()):
        notes.append("Distances were physical, and so allowed for the spacing of the slices.")
    else:
        notes.append("The distance between slices is not known, and was taken as one pixel width.")
    return notes


def cutoff_rule(dataset: Dataset, results: Sequence[Row]) -> list[str]:
    """Which ratings were positive, where a measure depended on that."""
    cutoff = dataset.cutoff
    if cutoff is None or not any("cutoff" in row for row in results):
        return []
    words = {number: word for word, number in dataset.table.score_levels.items()}
    notes = [f"A rating of {words.get(cutoff, format(cutoff, 'g'))} or more counted as positive."]
    ratings = np.concatenate([cell.ratings for cell in dataset.cells if cell.rated and not cell.on_own_scale])
    if dataset.options.cutoff is None and not words and np.isin(ratings, (0, 1)).all():
        return ["Each answer was a positive or a negative call."]
    if dataset.options.cutoff is not None and not ratings.min() < cutoff <= ratings.max():
        notes.append(f"Every rating is on one side of the cut-off. The highest is {ratings.max():g}.")
    return notes
