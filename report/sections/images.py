"""Pictures of a study's own trials: some examples, and those that cost the readers most."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from readerlab.analysis.measures.catalogue import MEASURES
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.core.geometry import AXES
from readerlab.core.text import counted
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import WIDTH, even_sample, sample_caption
from readerlab.report.section import section
from readerlab.report.terms import COST_AREAS, more_is_better
from readerlab.report.views import VOLUME_LAYOUT, ImageViews, lesions_by_trial, points_to_cut_through
from readerlab.study.folder import Study

_COLUMNS = 6
_MARK_COLOUR = "#E69F00"
_SCORED_BY_TRIAL = ("pc", "lroc", "eroc", *COST_AREAS)


@dataclass(frozen=True)
class _PicturedTrial:
    condition: str
    index: int
    """From 0. Its case number is one more."""
    remark: str = ""


@dataclass(frozen=True)
class _Pair:
    trial: _PicturedTrial
    present: ImageViews
    absent: ImageViews


@section("Images", position=10)
def examples(contents: ReportContents) -> Iterator[Part]:
    """The first trials of each condition."""
    study = contents.study
    if not study:
        return
    conditions = even_sample(study.conditions)
    each = max(1, _COLUMNS // len(conditions))
    trials: list[_PicturedTrial] = []
    for condition in conditions:
        trials.extend(_PicturedTrial(condition, index) for index in _first_trials(study, condition, each))
    if not trials:
        return
    figure, pairs = _draw_pairs(study, trials)
    yield ReportFigure(
        "examples",
        figure,
        "The first cases, through the study's display window.",
        _how_to_read(study, pairs),
        sample_caption(len(conditions), len(study.conditions), "conditions"),
    )


def _first_trials(study: Study, condition: str, count: int) -> list[int]:
    """The first trials that have signals in their first image only, and are not excluded."""
    shown, counts = study.kept(condition).all(axis=1), study.signal_counts(condition)
    if counts is not None:
        shown = shown & (counts[:, 0] > 0) & (counts[:, 1] == 0)
    return np.flatnonzero(shown)[:count].tolist()


@section("Reader checks", position=102)
def costliest_trials(contents: ReportContents) -> Iterator[Part]:
    """The cases on which the readers did worst, with their marks."""
    study = contents.study
    if not study or not contents.readers or not contents.headline or "correct" not in contents.reader_rows:
        return
    try:
        by_case = contents.reader_rows.assign(cost=_trial_costs(contents)).groupby(["condition", "case"], observed=True)
    except Unavailable:
        return
    costs = by_case["cost"].mean()
    worst = costs.nlargest(_COLUMNS)
    answers = [by_case.get_group(key) for key in worst[worst > 0].index]
    if not answers:
        return
    trials = []
    for rows in answers:
        remark = f": {(rows['correct'] == 0).sum()} of {len(rows)} wrong"
        trials.append(_PicturedTrial(rows["condition"].iloc[0], int(rows["case"].iloc[0]) - 1, remark))
    figure, pairs = _draw_pairs(study, trials)
    caption = ["The cases that cost readers most, in any condition.", _how_to_read(study, pairs)]
    least_shown = worst.iloc[len(answers) - 1]
    tied = int((costs == least_shown).sum() - (worst == least_shown).sum())
    if tied:
        caption.insert(1, f"Not shown: {counted(tied, 'other case')} that cost as much as the last of these.")
    if {"x", "y"} <= set(study.protocol.task.estimate):
        caption.append("Crosses are readers' marks.")
        if any(study.protocol.conditions[trial.condition].geometry.has_depth for trial in trials):
            caption.append("Each is drawn in all three views, even if it lies off the plane shown.")
        for pair in pairs:
            rows = answers[trials.index(pair.trial)]
            _draw_marks(pair.present, rows, "present_")
            _draw_marks(pair.absent, rows, "absent_")
    yield ReportFigure("costliest", figure, *caption)


def _trial_costs(contents: ReportContents) -> pd.Series:
    """What each of `reader_rows` adds to the ranking measure, turned so that more is worse.

    Where that measure is no mean over trials, a wrong choice costs 1.
    """
    measure = contents.headline[-1] if contents.headline[-1] in _SCORED_BY_TRIAL else "pc"
    rules = contents.dataset.rules()
    rows = contents.reader_rows
    places = rows.groupby(["condition", "reader"], observed=True).indices
    costs = np.full(len(rows), np.nan)
    for cell in contents.reader_cells:
        scores = MEASURES[measure].kernel(cell, rules, all_pairs=False).margins.present
        costs[places[cell.condition, cell.reader]] = 1 - scores if more_is_better(measure) else scores
    return pd.Series(costs, rows.index)


def _draw_pairs(study: Study, trials: list[_PicturedTrial]) -> tuple[Figure, list[_Pair]]:
    """Each trial's signal-present image above its signal-absent one. A volume has a column for each of its lesions."""
    columns = []
    for trial in trials:
        lesions = lesions_by_trial(study.lesions(trial.condition), [trial.index])[trial.index]
        points = points_to_cut_through(lesions, study.protocol.conditions[trial.condition].geometry)
        columns += [(trial, lesions, point) for point in points[:_COLUMNS]]
    across = min(len(columns), _COLUMNS)
    bands = math.ceil(len(columns) / _COLUMNS)
    inches = min(WIDTH / across, 2.2)
    figure = Figure(figsize=(inches * across + 0.2, bands * (2 * inches + 0.25)), layout="constrained")
    grid = figure.add_gridspec(2 * bands, across)
    pairs = []
    for number, (trial, lesions, point) in enumerate(columns):
        band, column = divmod(number, across)
        images = study.images(trial.condition, trial.index, trial.index + 1)[0]
        geometry, window = study.protocol.conditions[trial.condition].geometry, study.window(trial.condition)
        present, absent = [
            ImageViews(figure.add_subplot(grid[2 * band + side, column]), images[side], geometry, window, point)
            for side in (0, 1)
        ]
        if column == 0:
            present.axes.set_ylabel("signal present")
            absent.axes.set_ylabel("signal absent")
        present.axes.set_title(textwrap.fill(_title(study, trial), 24), fontsize=8)
        for lesion in lesions:
            present.ring(lesion)
        pairs.append(_Pair(trial, present, absent))
    return figure, pairs


def _title(study: Study, trial: _PicturedTrial) -> str:
    title = f"case {trial.index + 1}{trial.remark}"
    return f"{trial.condition}, {title}" if len(study.conditions) > 1 else title


def _how_to_read(study: Study, pairs: list[_Pair]) -> str:
    conditions = [study.protocol.conditions[pair.trial.condition] for pair in pairs]
    rings = [ring for pair in pairs for ring in pair.present.axes.patches]
    sentences = []
    if any(condition.process for condition in conditions):
        sentences.append("Processed images are shown after their processing, as readers saw them.")
    if any(condition.geometry.has_depth for condition in conditions):
        sentences.append(VOLUME_LAYOUT)
    if rings:
        signals = "each signal" if study.protocol.task.has_free_marks else "the signal"
        sentences.append(f"A ring, which readers did not see, marks {signals}.")
    if any(ring.get_linestyle() == ":" for ring in rings):
        sentences.append("A dotted ring is one that lies off the plane shown.")
    return " ".join(sentences)


def _draw_marks(views: ImageViews, rows: pd.DataFrame, prefix: str) -> None:
    marks = rows.reindex(columns=[prefix + axis for axis in AXES]).set_axis(AXES, axis=1)
    for mark in marks.astype(float).to_dict("records"):
        views.cross(mark, _MARK_COLOUR)
