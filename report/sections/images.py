"""Pictures of a study's own trials: some examples, and those that cost the readers most."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from readerlab.analysis.measures.catalogue import MEASURES
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.core.text import counted
from readerlab.core.types import Array
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import WIDTH, even_sample, sample_caption
from readerlab.report.section import section
from readerlab.report.wording import more_is_better
from readerlab.study.folder import Study

_COLUMNS = 6
_MOST_PIXELS = 1024
"""Along a side of a picture. Larger images are thinned."""
_SIGNAL_COLOUR = "#009E73"
_MARK_COLOUR = "#E69F00"


@dataclass(frozen=True)
class _PicturedTrial:
    condition: str
    index: int
    """From 0. Its case number is one more."""
    remark: str = ""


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
        trials.extend(_PicturedTrial(condition, index) for index in range(min(each, study.trials(condition))))
    figure, panels = _draw_pairs(study, trials)
    yield ReportFigure(
        "examples",
        figure,
        "The first cases, through the study's display window.",
        _ring_caption(panels),
        sample_caption(len(conditions), len(study.conditions), "conditions"),
    )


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
    figure, panels = _draw_pairs(study, trials)
    caption = ["The cases that cost readers most, in any condition.", _ring_caption(panels)]
    tied = int((costs == worst.iloc[len(answers) - 1]).sum() - (worst == worst.iloc[len(answers) - 1]).sum())
    if tied:
        caption.insert(1, f"Not shown: {counted(tied, 'other case')} that cost as much as the last of these.")
    if {"x", "y"} <= set(study.protocol.task.estimate):
        caption.append("Crosses are readers' marks.")
        for (present, absent), rows in zip(panels, answers, strict=True):
            _draw_marks(present, rows.reindex(columns=["present_x", "present_y"]))
            _draw_marks(absent, rows.reindex(columns=["absent_x", "absent_y"]))
    yield ReportFigure("costliest", figure, *caption)


def _trial_costs(contents: ReportContents) -> pd.Series:
    """What each of `reader_rows` adds to the ranking measure, turned so that more is worse."""
    measure, rules = contents.headline[-1], contents.dataset.rules()
    rows = contents.reader_rows
    places = rows.groupby(["condition", "reader"], observed=True).indices
    costs = np.full(len(rows), np.nan)
    for cell in contents.reader_cells:
        scores = MEASURES[measure].kernel(cell, rules, all_pairs=False).margins.present
        costs[places[cell.condition, cell.reader]] = 1 - scores if more_is_better(measure) else scores
    return pd.Series(costs, rows.index)


def _draw_pairs(study: Study, trials: list[_PicturedTrial]) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """Each trial's signal-present image above its signal-absent one."""
    columns = min(len(trials), _COLUMNS)
    bands = math.ceil(len(trials) / _COLUMNS)
    inches = min(WIDTH / columns, 2.2)
    figure = Figure(figsize=(inches * columns + 0.2, bands * (2 * inches + 0.25)), layout="constrained")
    grid = figure.add_gridspec(2 * bands, columns)
    panels = []
    for number, trial in enumerate(trials):
        band, column = divmod(number, columns)
        present, absent = [figure.add_subplot(grid[2 * band + side, column]) for side in (0, 1)]
        images = study.images(trial.condition, trial.index, trial.index + 1)[0]
        greys = study.window(trial.condition).grey(images)
        _draw_image(present, greys[0])
        _draw_image(absent, greys[1])
        if column == 0:
            present.set_ylabel("signal present")
            absent.set_ylabel("signal absent")
        title = f"case {trial.index + 1}{trial.remark}"
        if len(study.conditions) > 1:
            title = f"{trial.condition}, {title}"
        present.set_title(textwrap.fill(title, 24), fontsize=8)
        truth = {name: values[trial.index] for name, values in study.truth(trial.condition).items()}
        _draw_ring(present, truth, max(greys[0].shape))
        panels.append((present, absent))
    return figure, panels


def _draw_image(axes: Axes, grey: Array) -> None:
    rows, columns = grey.shape
    step = math.ceil(max(rows, columns) / _MOST_PIXELS)
    axes.imshow(grey[::step, ::step], cmap="gray", vmin=0, vmax=255, extent=(-0.5, columns - 0.5, rows - 0.5, -0.5))
    axes.set(xticks=[], yticks=[], frame_on=False)


def _draw_ring(axes: Axes, truth: dict[str, float], side: int) -> None:
    """Just outside the signal, so as not to hide it."""
    centre = (truth.get("x", np.nan), truth.get("y", np.nan))
    if np.isnan(centre).any():
        return
    margin = side / 20
    radius = 2 * truth["sigma"] if "sigma" in truth else truth.get("radius", margin)
    axes.add_patch(Circle(centre, np.nan_to_num(radius) + margin, fill=False, color=_SIGNAL_COLOUR, linewidth=1.2))


def _ring_caption(panels: list[tuple[Axes, Axes]]) -> str:
    has_rings = any(present.patches for present, _ in panels)
    return "A ring, which readers did not see, marks the signal." if has_rings else ""


def _draw_marks(axes: Axes, marks: pd.DataFrame) -> None:
    x, y = marks.to_numpy(float).T
    axes.plot(x, y, "+", color=_MARK_COLOUR, markersize=6, scalex=False, scaley=False)
