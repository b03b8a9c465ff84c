"""A free-response table, with its marks matched to lesions and split into what each reader did in each condition."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from readerlab.analysis.free_response import FreeResponse, shared_keys
from readerlab.analysis.grouping import matching_rows, rows_by_number
from readerlab.analysis.matching import FALSE_MARK, acceptance_radii, nearest_lesions, physical_lengths, sides_along
from readerlab.analysis.measures.readings import Answers, MatchedMarks, Readings
from readerlab.analysis.measures.splitting import ColumnArrays, cell_numbers
from readerlab.core.errors import InputError
from readerlab.core.geometry import AXES, PLANE_AXES, Geometry
from readerlab.core.types import Array, Values

_READING_NAMES = ("reader", "condition", "case", "repeat")
_NOT_PARAMETERS = (*_READING_NAMES, "lesion", "mark", "rating", "weight")
_NO_MARK = -1


class MarkedCases:
    """The join of the cases read, their lesions and their marks.

    A target is one lesion in one reading. Each mark hits a target, or is false.

    Parameters
    ----------
    frame : DataFrame
        A row for each case that a reader read.
    answers : FreeResponse
        The marks and the lesions.
    radii, geometries : mapping
        Each condition's match radius in pixel widths if one is stated, and its grid if that is known.
    by_position : bool
        Whether marks are matched by their positions, and not by the lesions that they name.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        answers: FreeResponse,
        radii: Mapping[str, float | None],
        geometries: Mapping[str, Geometry],
        by_position: bool,
    ) -> None:
        self.frame = frame
        self.lesions = answers.lesions
        reading_names = [name for name in _READING_NAMES if name in frame and name in answers.marks]
        was_read, self.reading_of_mark = matching_rows(*shared_keys(answers.marks, frame, reading_names))
        self.marks = answers.marks.iloc[was_read]
        case_names = [name for name in ("condition", "case") if name in self.lesions]
        self.reading_of_target, self.lesion_of_target = matching_rows(*shared_keys(frame, self.lesions, case_names))
        self.estimates = _parameters(self.marks)
        self.truth = {name: values[self.lesion_of_target] for name, values in _parameters(self.lesions).items()}
        self.target_of_mark = self._by_position(radii, geometries) if by_position else self._by_name()

    def named_marks(self) -> pd.DataFrame:
        """The marks on the cases read, each with its `lesion`, which is blank for a false mark."""
        names = self.lesions["lesion"].to_numpy(object)[self.lesion_of_target]
        return self.marks.assign(lesion=_picked(names, self.target_of_mark, None))

    def cells(self) -> list[Readings]:
        """What each reader did in each condition, with each case rated as its highest mark."""
        ratings = self.marks["rating"].to_numpy(float)
        is_false = self.target_of_mark == FALSE_MARK
        has_lesions = np.bincount(self.reading_of_target, minlength=len(self.frame)) > 0
        highest = self._highest_in_each_reading(ratings)
        highest_false = self._highest_in_each_reading(np.where(is_false, ratings, -np.inf))
        best_marks = self._best_mark_of_each_target(ratings)
        weights = self._weights()

        columns = ColumnArrays(self.frame.assign(truth=has_lesions.astype(float), score=highest))
        cell_of_reading = cell_numbers(self.frame)
        count = cell_of_reading.max() + 1
        every_false_mark = np.flatnonzero(is_false)
        cells = []
        for rows, targets, chosen in zip(
            rows_by_number(cell_of_reading, count),
            rows_by_number(cell_of_reading[self.reading_of_target], count),
            rows_by_number(cell_of_reading[self.reading_of_mark[is_false]], count),
            strict=True,
        ):
            false_marks = every_false_mark[chosen]
            lesion_rows, false_rows = self.reading_of_target[targets], self.reading_of_mark[false_marks]
            lesion_ratings = _picked(ratings, best_marks[targets], -np.inf)
            truth = {name: values[targets] for name, values in self.truth.items()}
            marks = MatchedMarks(
                cases=columns.images("present", rows, highest_false[rows], {}, {}),
                has_lesions=has_lesions[rows],
                lesions=columns.images("present", lesion_rows, lesion_ratings, self._of(best_marks[targets]), truth),
                weights=weights[targets],
                false_marks=columns.images("present", false_rows, ratings[false_marks], self._of(false_marks), {}),
                reading_of_lesion=np.searchsorted(rows, lesion_rows),
                reading_of_false_mark=np.searchsorted(rows, false_rows),
            )
            cells.append(replace(columns.ratings(rows), answers=Answers.MARKS, marks=marks))
        return cells

    def _by_name(self) -> Array:
        mark_rows, targets = matching_rows(self.reading_of_mark, self.reading_of_target)
        of_marks, of_lesions = shared_keys(self.marks, self.lesions, ["lesion"])
        same = of_marks[mark_rows] == of_lesions[self.lesion_of_target[targets]]
        target_of_mark = np.full(len(self.marks), FALSE_MARK)
        target_of_mark[mark_rows[same]] = targets[same]
        strays = self.marks["lesion"].notna().to_numpy() & (target_of_mark == FALSE_MARK)
        if strays.any():
            mark = self.marks[strays].iloc[0]
            raise InputError(
                f"A mark of {mark['reader']} names lesion {mark['lesion']} of case {mark['case']}, which the truth "
                "doesn't list. Add the lesion, or leave a false mark's lesion blank."
            )
        return target_of_mark

    def _by_position(self, stated: Mapping[str, float | None], geometries: Mapping[str, Geometry]) -> Array:
        mark_rows, targets = matching_rows(self.reading_of_mark, self.reading_of_target)
        if not len(targets):
            return np.full(len(self.marks), FALSE_MARK)
        axes = AXES if "z" in self.estimates or "z" in self.truth else PLANE_AXES
        offsets = _positions(self.estimates, axes, "mark")[mark_rows] - _positions(self.truth, axes, "lesion")[targets]
        conditions = self.frame["condition"].array
        condition_of_target = conditions.codes[self.reading_of_target]
        radii = np.empty(len(condition_of_target))
        distances = np.empty(len(targets))
        for condition, its_targets, its_pairs in zip(
            conditions.categories,
            rows_by_number(condition_of_target, len(conditions.categories)),
            rows_by_number(condition_of_target[targets], len(conditions.categories)),
            strict=True,
        ):
            sides = sides_along(axes, geometries.get(condition))
            lesions = {name: values[its_targets] for name, values in self.truth.items()}
            radii[its_targets] = acceptance_radii(lesions, stated.get(condition), sides)
            distances[its_pairs] = physical_lengths(offsets[its_pairs], sides)
        return nearest_lesions(len(self.marks), mark_rows, targets, distances, radii)

    def _highest_in_each_reading(self, ratings: Array) -> Array:
        highest = np.full(len(self.frame), -np.inf)
        np.maximum.at(highest, self.reading_of_mark, ratings)
        return highest

    def _best_mark_of_each_target(self, ratings: Array) -> Array:
        hits = np.flatnonzero(self.target_of_mark != FALSE_MARK)
        highest_first = hits[np.argsort(-ratings[hits], kind="stable")]
        found, first = np.unique(self.target_of_mark[highest_first], return_index=True)
        best_marks = np.full(len(self.reading_of_target), _NO_MARK)
        best_marks[found] = highest_first[first]
        return best_marks

    def _weights(self) -> Array:
        """Of each target. A case whose lesions have no weights gives them equal ones."""
        readings = self.reading_of_target
        weights = np.zeros(len(readings))
        if "weight" in self.lesions:
            weights = np.nan_to_num(self.lesions["weight"].to_numpy(float))[self.lesion_of_target]
        weights = np.where(np.bincount(readings, weights)[readings] > 0, weights, 1.0)
        return weights / np.bincount(readings, weights)[readings]

    def _of(self, mark_rows: Array) -> Values:
        """The estimates of some marks."""
        return {name: _picked(values, mark_rows, np.nan) for name, values in self.estimates.items()}


def _picked(values: Array, rows: Array, otherwise: object) -> Array:
    """The values in some rows, where a row of -1 stands for none."""
    picked = np.full(len(rows), otherwise, values.dtype)
    picked[rows >= 0] = values[rows[rows >= 0]]
    return picked


def _parameters(frame: pd.DataFrame) -> Values:
    """The columns of numbers that describe a mark or a lesion, and aren't blank."""
    names = [name for name in frame if name not in _NOT_PARAMETERS and pd.api.types.is_numeric_dtype(frame[name])]
    columns = {name: frame[name].to_numpy(float) for name in names}
    return {name: values for name, values in columns.items() if not np.isnan(values).all()}


def _positions(parameters: Values, axes: Sequence[str], noun: str) -> Array:
    for axis in axes:
        if np.isnan(parameters.get(axis, np.nan)).any():
            raise InputError(f"To match marks to lesions by position, every {noun} needs its {axis}.")
    return np.column_stack([parameters[axis] for axis in axes])
