"""Scores that lie off the scale of the others, as codes for a missing answer and slips of typing do.

A 999 on a scale of 1 to 5 must not count as the most suspicious rating. Nobody states their scale, so each rule asks
for a pattern that real scores seldom show.
"""

from collections.abc import Sequence

import numpy as np

from readerlab.core.types import Array
from readerlab.study.tables.source import LongTable

_LARGE_CODES = (99, 999, 9999, -99, -999, -9999)
_SMALL_CODES = (-1, -9, 9)
"""What statistics programs' users write for an answer that is missing. The small ones are often real scores too."""
_FEWEST_TO_SHOW_A_SCALE = 10
_MOST_STEPS = 11
_MOST_STRAY_VALUES = 3
_LARGEST_STRAY_SHARE = 0.2
_FEWEST_AT_AN_END = 10
"""With this many at its last step and none at the next, a scale has ended. The tail of a distribution thins out."""
_TOPS_OF_LONG_SCALES = (1, 10, 100)
_FEWEST_IN_THE_UPPER_HALF = 20


def refuse_scores_off_scale(tables: Sequence[LongTable]) -> None:
    """Raise for the first score that is off the scale. The tables' scores are numbers already."""
    if not tables:
        return
    scores = [table.sheet.numbers("score") for table in tables]
    # An algorithm's continuous scores must not hide the scale of the people beside it.
    in_steps = [_gives_whole_scores(table, own) for table, own in zip(tables, scores, strict=True)]
    for kind in (True, False):
        of_kind = [np.where(whole == kind, own, np.nan) for own, whole in zip(scores, in_steps, strict=True)]
        every = np.concatenate(of_kind)
        values, counts = np.unique(every[~np.isnan(every)], return_counts=True)
        strays = _large_codes(values, counts) or _negative_code(values, counts) or _beyond_the_top(values, counts)
        if kind and not strays:
            strays = _beyond_the_steps(values, counts)
        for table, own in zip(tables, of_kind, strict=True):
            if (is_stray := np.isin(own, strays)).any():
                table.sheet.refuse(is_stray, _cause(own[is_stray][0], values, strays))


def _gives_whole_scores(table: LongTable, scores: Array) -> Array:
    """For each row, whether all of its reader's scores are whole numbers."""
    has_fraction = scores > np.floor(scores)
    if "reader" not in table.sheet or not has_fraction.any():
        return np.full(len(scores), not has_fraction.any())
    readers = table.sheet.frame["reader"]
    return ~readers.isin(readers[has_fraction].unique()).to_numpy()


def _large_codes(values: Array, counts: Array) -> list[float]:
    is_code = np.isin(values, _LARGE_CODES)
    if counts[~is_code].sum() < _FEWEST_TO_SHOW_A_SCALE:
        return []
    low, high = values[~is_code][[0, -1]]
    return [code for code in values[is_code] if abs(code) > 9 * max(-low, high) or code < 0 <= low]


def _negative_code(values: Array, counts: Array) -> list[float]:
    """A −1 that is the only negative score on a long scale, and is too common to be the end of its tail."""
    if len(values) < 6 or values[0] not in (-1, -9) or values[1] < 0:
        return []
    is_common = counts[0] >= 5 and counts[0] > 2 * counts[1]
    among_probabilities = values[-1] <= 1 and len(values) > _FEWEST_TO_SHOW_A_SCALE
    is_minority = counts[0] <= _LARGEST_STRAY_SHARE * counts.sum()
    return [values[0]] if is_minority and (is_common or among_probabilities) else []


def _beyond_the_top(values: Array, counts: Array) -> list[float]:
    """The few scores that lie far above a long scale, such as 0 to 100, whose upper half is well used."""
    for top in _TOPS_OF_LONG_SCALES:
        above = values > top
        is_long = (~above).sum() > _MOST_STEPS and values[0] >= 0
        has_ended = counts[(values > top / 2) & ~above].sum() >= _FEWEST_IN_THE_UPPER_HALF
        if is_long and has_ended and 0 < counts[above].sum() <= _MOST_STRAY_VALUES and values[above][0] > 2 * top:
            return values[above].tolist()
    return []


def _beyond_the_steps(values: Array, counts: Array) -> list[float]:
    """The few whole numbers that lie apart from a short scale, such as 1 to 5, on which the rest lie."""
    if not 2 < len(values) <= _MOST_STEPS + _MOST_STRAY_VALUES:
        return []
    runs = np.split(np.arange(len(values)), np.flatnonzero(np.diff(values) > 1) + 1)
    steps = max(runs, key=lambda run: counts[run].sum())
    apart = np.setdiff1d(np.arange(len(values)), steps)
    low, high = values[steps[[0, -1]]]
    are_few = len(apart) <= _MOST_STRAY_VALUES and counts[apart].sum() <= _LARGEST_STRAY_SHARE * counts.sum()
    if not are_few or low == high or counts[steps].sum() < _FEWEST_TO_SHOW_A_SCALE:
        return []
    strays = []
    for side, end in ((values[values < low], steps[0]), (values[values > high], steps[-1])):
        spans_away = abs(side - values[end]) / (high - low)
        is_far = (abs(side) > 10) & (spans_away > 1)
        # Readers who keep to one end of a scale of 10, or of −3 to 3, leave gaps in the rest of it.
        is_code = np.isin(side, _SMALL_CODES) & (0 <= low <= 1) & ((abs(side) == 9) | (high >= 4))
        has_ended = counts[end] >= _FEWEST_AT_AN_END and (is_far | is_code).all()
        if has_ended or (len(steps) > 3 and (is_far & (spans_away > 4)).all()):
            strays += side.tolist()
    return strays


def _cause(score: float, values: Array, strays: list[float]) -> str:
    low, high = values[~np.isin(values, strays)][[0, -1]]
    is_code = score in (*_LARGE_CODES, *_SMALL_CODES)
    seems = "a code for a missing answer" if is_code else "a slip of typing, or a code for a missing answer"
    return (
        f"score is {score:g}, which looks like {seems}, since the other scores run from {low:g} to {high:g}. "
        "Correct it, or leave it blank if there was no answer. If it is a rating, write one that is on that scale or "
        "just beyond it, or list all the scores with --order."
    )
