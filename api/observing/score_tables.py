"""An algorithm's ratings of a study's own images, from a table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from readerlab.analysis.observations import Observation, ObserverMarks, ObserverResult
from readerlab.api.observing.built import chance_correct
from readerlab.core.columns import Columns
from readerlab.core.errors import InputError
from readerlab.core.names import file_name
from readerlab.core.sheets import TRUTH_WORDS, Sheet
from readerlab.core.text import name_key
from readerlab.core.types import Array, Values
from readerlab.protocols.observers import ScoresSettings
from readerlab.protocols.tasks import Task
from readerlab.study.exclusions import IMAGE_LETTERS
from readerlab.study.folder import Study

_ESTIMATE = "estimate_"
_PAIRED = {"present_score": "absent_score", "present_rating": "absent_rating"}
_EXPORTED_NAME = r"(?i)(?:^|/)(\d{1,9})-(present|absent)(\d?)(?:\.[^/]*)?/?$"
_HOW_TO_NAME = (
    "Name each image by its `file` as `readerlab export` wrote it, or by its `case` with a `truth` of 1 or 0, or by a "
    "`case` such as p7 and a7 for the signal-present and the signal-absent image of case 7."
)


@dataclass(frozen=True)
class _Rows:
    """A table's rows, each of which is about one image. A row about a pair has become two."""

    sheet: Sheet
    cases: Array
    """From 0."""
    alternatives: Array
    scores: Array
    estimates: Values


def read_score_table(settings: ScoresSettings, task: Task) -> _Rows:
    """The rows of every condition. It refuses whatever can be refused without the study."""
    bare = task.estimate if task.has_free_marks else ()  # Elsewhere, a manifest's `x` is the truth.
    roles = ("file", "condition", "case", "truth", "score", *_PAIRED, *_PAIRED.values(), *bare)
    columns = Columns(roles, settings.columns, 'columns.{} = "{}"', prefixes=(_ESTIMATE,))
    sheet, unused = columns.read(settings.file[0])
    if "score" not in sheet:
        sheet = _one_row_for_each_image(sheet, unused)
    estimates = {}
    for name in task.estimate:
        column = next((column for column in (_ESTIMATE + name, name) if column in sheet), None)
        if column:
            estimates[name] = sheet.numbers(column)
    return _Rows(sheet, *_images_named(sheet, task), sheet.numbers("score"), estimates)


def _one_row_for_each_image(sheet: Sheet, unused: list[str]) -> Sheet:
    """From a table that has a row for each pair."""
    for present, absent in _PAIRED.items():
        if present in sheet and absent in sheet:
            halves = [
                sheet.frame.assign(score=sheet.numbers(column), truth=truth)
                for column, truth in ((present, 1), (absent, 0))
            ]
            return Sheet(sheet.source, pd.concat(halves), sheet.separator)
    example = unused[-1] if unused else "NAME"
    raise InputError(f"{sheet.source} has no column 'score'. Name the one to use, as in columns.score = \"{example}\".")


def _images_named(sheet: Sheet, task: Task) -> tuple[Array, Array]:
    """Each row's case, from 0, and its alternative."""
    if "file" in sheet:
        parts = _paths(sheet).str.extract(_EXPORTED_NAME)
        if parts[0].notna().all() or "case" not in sheet:
            sheet.refuse(parts[0].isna().to_numpy(), f"which `readerlab export` didn't write. {_HOW_TO_NAME}", "file")
            absent_number = parts[2].replace("", "1").astype(int)
            return parts[0].astype(int).to_numpy() - 1, np.where(parts[1].str.lower() == "present", 0, absent_number)
    if "case" not in sheet:
        raise InputError(f"{sheet.source} doesn't say which image each row is about. {_HOW_TO_NAME}")

    parts = pd.Series(np.asarray(sheet.names("case"))).str.lower().str.extract(rf"^([{IMAGE_LETTERS}]?)(\d{{1,9}})$")
    sheet.refuse(parts[1].isna().to_numpy(), f"which is no case of a study. {_HOW_TO_NAME}", "case")
    cases, has_letter = parts[1].astype(int).to_numpy() - 1, (parts[0] != "").to_numpy()
    if has_letter.all():
        return cases, parts[0].map(IMAGE_LETTERS.index).to_numpy(int)
    if "truth" not in sheet or task.has_free_marks:  # There, both images of a case may be free of lesions.
        sheet.refuse(~has_letter, "which has two images. Name its `file`, or write it as p7 or a7.", "case")
    truth = sheet.filled("truth", TRUTH_WORDS)
    sheet.refuse(~np.isin(truth, (0, 1)), "but must be 1 or 0.", "truth")
    # Where a trial has several signal-absent images, they are taken in the order of their rows.
    conditions = np.asarray(sheet.names("condition")) if "condition" in sheet else np.zeros(len(cases))
    earlier_rows = pd.Series(cases).groupby([conditions, cases, truth]).cumcount().to_numpy()
    return cases, np.where(truth == 1, 0, np.minimum(1 + earlier_rows, task.alternatives - 1))


def _paths(sheet: Sheet) -> pd.Series:
    return pd.Series(np.asarray(sheet.text("file"), object)).fillna("").astype(str).str.replace("\\", "/")


def scores_result(study: Study, condition: str, name: str, settings: ScoresSettings) -> ObserverResult:
    """The table's ratings of a condition's images, or its marks on them."""
    task = study.protocol.task
    rows = read_score_table(settings, task)
    chosen = _in_condition(rows.sheet, study, condition, name)
    if not chosen.any():
        return ObserverResult([], [f"{name}: its table has no rows for these images."])
    kept = study.kept(condition)
    outside = (rows.cases < 0) | (rows.cases >= len(kept)) | (rows.alternatives >= task.alternatives)
    rows.sheet.refuse(chosen & outside, f"'{condition}' has no such image. Its cases run from 1 to {len(kept):,}.")
    chosen = chosen & ~np.isnan(rows.scores)
    if task.has_free_marks:
        axes = study.protocol.conditions[condition].geometry.axes
        return ObserverResult([_marked(rows, chosen, name, kept.shape, axes)])

    places = np.where(chosen, rows.cases * task.alternatives + rows.alternatives, -1)
    repeated = chosen & pd.Series(places).duplicated().to_numpy()
    rows.sheet.refuse(repeated, "its image already has a score. Give each algorithm a table or a column of its own.")

    def by_image(values: Array, what: str) -> Array:
        table = np.full(kept.shape, np.nan)
        table.flat[places[chosen]] = values[chosen]
        lacking = np.argwhere(np.isnan(table) & kept)
        if len(lacking):
            case, alternative = lacking[0]
            raise InputError(
                f"{rows.sheet.source} has no {what} for {len(lacking):,} image(s) of '{condition}', such as the "
                f"signal-{'absent' if alternative else 'present'} one of case {case + 1}. "
                "Add them, or exclude the case."
            )
        return np.nan_to_num(table)  # What is left is excluded, and counts in no result.

    ratings = by_image(rows.scores, "score")
    estimates = {key: by_image(values, _ESTIMATE + key) for key, values in rows.estimates.items()}
    return ObserverResult([Observation(name, ratings, chance_correct(ratings), estimates)])


def _in_condition(sheet: Sheet, study: Study, condition: str, observer: str) -> Array:
    """Which rows are about a condition, by the table's column or else by the folders of its files."""
    if "condition" in sheet:
        known = {name_key(name) for name in study.conditions}
        names = pd.Series(np.asarray(sheet.names("condition"))).map(name_key)
        cause = f"but the study's conditions are {', '.join(study.conditions)}."
        sheet.refuse(~names.isin(known).to_numpy(), cause, "condition")
        return (names == name_key(condition)).to_numpy()
    if "file" in sheet:
        folders = _paths(sheet).map(lambda path: PurePosixPath(path).parent.name)
        if folders.isin([file_name(name, study.conditions) for name in study.conditions]).all():
            return (folders == file_name(condition, study.conditions)).to_numpy()
    tables = [each.observers.get(observer) for each in study.protocol.conditions.values()]
    if tables.count(study.protocol.conditions[condition].observers[observer]) > 1:
        raise InputError(
            f"{sheet.source} needs a 'condition' column, since the study has {', '.join(study.conditions)}."
        )
    return np.ones(len(sheet.frame), bool)


def _marked(rows: _Rows, chosen: Array, name: str, shape: tuple[int, ...], axes: tuple[str, ...]) -> Observation:
    """Each row with a score is a mark, and an image with none has nothing marked."""
    for axis in axes:
        blank = np.isnan(rows.estimates[axis]) if axis in rows.estimates else True
        rows.sheet.refuse(chosen & blank, f"a mark needs its {axis}, in pixels from 0.")
    parameters = {key: values[chosen] for key, values in rows.estimates.items()}
    marks = ObserverMarks(rows.cases[chosen], rows.alternatives[chosen], rows.scores[chosen], parameters)
    ratings = np.full(shape, marks.ratings.min(initial=0) - 1)
    np.maximum.at(ratings, (marks.cases, marks.alternatives), marks.ratings)
    return Observation(name, ratings, chance_correct(ratings), marks=marks)
