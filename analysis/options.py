"""A user's choices about what is scored, which `score`, `plan` and `report` share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from readerlab.analysis.measures.splitting import QUESTION
from readerlab.analysis.table import Table
from readerlab.core.errors import InputError, unknown
from readerlab.core.geometry import Geometry

Fractions = float | Sequence[float]
"""One place on an axis of the ROC curve, or the two ends of a range."""

_PAIR_ROLES = ("present_", "absent_")


@dataclass(frozen=True)
class ScoringOptions:
    """The options as the user gave them. `api.score` describes each."""

    cutoff: float | str | None = None
    specificity: Fractions | None = None
    sensitivity: Fractions | None = None
    match_radius: float | str | None = None
    rating: str | None = None
    fixed_readers: bool = False


def checked_fractions(option: str, given: Fractions | None) -> tuple[float, ...]:
    """No fraction, one, or two in rising order."""
    fractions = tuple(np.sort(np.ravel(() if given is None else given).astype(float)).tolist())
    if len(fractions) > 2 or len(set(fractions)) < len(fractions):
        raise InputError(f"Give {option} once, or twice for the two ends of a range.")
    if not all(0 <= fraction <= 1 for fraction in fractions):
        raise InputError(f"{option} must lie between 0 and 1. Write 90% as 0.9.")
    return fractions


def cutoff_as_number(cutoff: float | str, table: Table) -> float:
    """A cut-off on the scale of the table's scores, where it may be one of the table's own words."""
    levels = {word.lower(): number for word, number in table.score_levels.items()}
    word = cutoff.strip().lower() if isinstance(cutoff, str) else f"{cutoff:g}"
    if word in levels:
        return levels[word]
    if levels:
        raise InputError(f"--cutoff must be one of the table's scores: {', '.join(table.score_levels)}.")
    return _number(word.removesuffix("%") if isinstance(cutoff, str) else cutoff, "--cutoff must be a number.")


def radius_in_pixels(radius: float | str, geometry: Geometry | None) -> float:
    """A match radius in pixel widths, from a number or from text such as "2.5 mm"."""
    text = str(radius).strip().lower()
    problem = "--match-radius must be a number of pixels above 0, or a length such as 2.5mm."
    length = _number(text.removesuffix("mm"), problem)
    if length <= 0:
        raise InputError(problem)
    if not text.endswith("mm"):
        return length
    if geometry is None or geometry.pixel_mm is None:
        raise InputError(
            "--match-radius is in mm, but the pixel size is not known. "
            "Give it in pixels, or give a table a --protocol that states image.pixel_mm."
        )
    return length / geometry.pixel_mm


def _number(text: float | str, problem: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise InputError(problem) from None
    if not math.isfinite(number):
        raise InputError(problem)
    return number


def rated_by_question(table: Table, question: str) -> Table:
    """The table with the answers to an ordinal question as its ratings, and without the rows that have none."""
    frame = table.frame
    roles = _PAIR_ROLES if table.holds_choices else ("",)
    prefix = roles[0] + QUESTION
    questions = [name.removeprefix(prefix) for name in frame if name.startswith(prefix)]
    name = question.strip().lower().removeprefix(QUESTION)
    if not questions:
        raise InputError("--rating names an ordinal question that was asked of each image, and there is none here.")
    if name not in questions:
        raise unknown("question", question, questions)
    ratings = {f"{role}rating" if role else "score": frame[role + QUESTION + name] for role in roles}
    frame = frame.assign(**ratings).dropna(subset=list(ratings))
    if frame.empty:
        raise InputError(f"No one has answered '{name}' yet.")
    notes = [*table.notes, f"The ratings are the answers to '{name}', as steps from 1, wherever it was answered."]
    return replace(table, frame=frame, notes=notes, free_response=None, score_levels={})
