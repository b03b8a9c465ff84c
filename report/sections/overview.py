"""Figures of the main scores: in every condition, and against each numeric factor."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from readerlab.core.types import Range
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import (
    FAINT,
    WIDTH,
    add_legend,
    draw_estimates,
    even_sample,
    facets,
    interval_caption,
    sample_caption,
    set_title,
)
from readerlab.report.section import OPENING, section
from readerlab.report.wording import measure_title, more_is_better

_MOST_COLUMNS = 3
"""Conditions that stand side by side. More are listed down the page, where any number fit."""
_DODGE = 0.75
"""The share of a condition's room that its series are spread over."""
_MOST_SPREADS = 3
_GRID_COLOUR = "#e6e6e6"


@section(OPENING, position=3)
def headline_figure(contents: ReportContents) -> Iterator[Part]:
    """The headline measures in every condition."""
    if not contents.headline:
        return
    measures = list(contents.headline)
    if contents.readers:
        measures += contents.scored("efficiency")
    draw = _conditions_across if len(contents.conditions) <= _MOST_COLUMNS else _conditions_down
    figure = draw(contents, measures)
    add_legend(figure)
    caption = [interval_caption(figure), "Brackets in the text hold the same intervals."]
    panel_sizes = contents.rows_of(None, measures[0])["readers"]
    if (panel_sizes > 1).any():
        caption.append("Those of the readers' mean cover readers and cases.")
        if (panel_sizes == 1).any():
            caption.append("Where a condition has one reader, they cover cases only.")
    yield ReportFigure("summary", figure, *caption)


def _conditions_across(contents: ReportContents, measures: list[str]) -> Figure:
    conditions = contents.conditions
    places = {condition: index for index, condition in enumerate(conditions)}
    figure, panels = facets(len(measures), 3.1 if len(measures) < 4 else 2.5)
    label_width = (108 // min(len(measures), 3)) // len(conditions)
    labels = [textwrap.fill(condition, label_width) for condition in conditions]
    for axes, measure in zip(panels, measures, strict=True):
        _draw_scores(axes, contents, measure, places, _DODGE)
        axes.set_xticks(range(len(conditions)), labels if len(conditions) > 1 else [""])
        axes.set(ylabel=_axis_label(measure), xlim=(-0.5, len(conditions) - 0.5))
        axes.tick_params(axis="x", length=0)
        axes.grid(axis="y", color=_GRID_COLOUR)
    return figure


def _conditions_down(contents: ReportContents, measures: list[str]) -> Figure:
    conditions = contents.conditions
    places = {condition: index for index, condition in enumerate(conditions)}
    labels = [textwrap.fill(condition, 44) for condition in conditions]
    lines = max(label.count("\n") + 1 for label in labels)
    row_inches = max(0.08 * len(_series(contents)) + 0.06, 0.14 * lines + 0.06)
    figure = Figure(figsize=(WIDTH, row_inches * len(conditions) + 1.4), layout="constrained")
    panels = figure.subplots(1, len(measures), squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        _draw_scores(axes, contents, measure, places, _DODGE, sideways=True)
        boundaries = [index + 0.5 for index in range(len(conditions) - 1)]
        axes.hlines(boundaries, 0, 1, transform=axes.get_yaxis_transform(), color=_GRID_COLOUR, linewidth=0.8, zorder=0)
        axes.set(xlabel=_axis_label(measure), ylim=(len(conditions) - 0.5, -0.5), yticks=[])
        axes.tick_params(axis="x", labeltop=len(conditions) > 12)
        axes.grid(axis="x", color=_GRID_COLOUR)
    panels[0].set_yticks(range(len(conditions)), labels, fontsize=8)
    panels[0].tick_params(axis="y", length=0)
    return figure


@section("Factors", position=30)
def factor_figures(contents: ReportContents) -> Iterator[Part]:
    """The ranking measure against each numeric factor, with a panel for each setting of the others."""
    design = contents.factors
    if not contents.headline:
        return
    measure = contents.headline[-1]
    numeric = [factor for factor in design.varying if not isinstance(design.levels(factor)[0], str)]
    for number, factor in enumerate(numeric, 1):
        settings = [setting for setting in design.settings([factor]) if len(setting.conditions) > 1]
        shown = even_sample(settings)
        if not shown:
            continue
        figure, panels = facets(len(shown), sharey=True)
        for axes, setting in zip(panels, shown, strict=True):
            places = {condition: float(design.factors[condition][factor]) for condition in setting.conditions}
            _draw_scores(axes, contents, measure, places, joined=True)
            axes.grid(axis="y", color=_GRID_COLOUR)
            axes.set_xlabel(factor)
            set_title(axes, str(setting))
        figure.supylabel(_axis_label(measure))
        add_legend(figure)
        yield ReportFigure(
            f"sweep-{number}",
            figure,
            f"The {measure_title(measure)} against {factor}.",
            interval_caption(figure),
            sample_caption(len(shown), len(settings), "settings of the other factors"),
        )


def _axis_label(measure: str) -> str:
    title = textwrap.fill(measure_title(measure), 26)
    return title if more_is_better(measure) else f"{title}\n(less is better)"


def _series(contents: ReportContents) -> list[str | None]:
    """The readers' mean, as None, and each model."""
    return [None, *contents.models] if contents.readers else list(contents.models)


def _useful_range(rows: pd.DataFrame) -> Range:
    """Beyond this, one wild interval would squeeze all the others into a dot."""
    estimates, widths = rows["estimate"], rows["high"] - rows["low"]
    spread = pd.Series([estimates.max() - estimates.min(), widths.median()]).max()
    if not spread > 0:
        return -math.inf, math.inf
    return estimates.min() - _MOST_SPREADS * spread, estimates.max() + _MOST_SPREADS * spread


def _draw_scores(
    axes: Axes,
    contents: ReportContents,
    measure: str,
    places: Mapping[str, float],
    dodge: float = 0.0,
    *,
    sideways: bool = False,
    joined: bool = False,
) -> None:
    """The readers' mean, each reader faintly, and each model, at their conditions' `places`."""
    series = _series(contents)
    within = _useful_range(contents.rows(measure))
    step = dodge / max(len(series), 3)
    for index, model in enumerate(series):
        rows = contents.rows_of(model, measure)
        rows = rows.assign(place=rows["condition"].map(places)).dropna(subset="place").sort_values("place")
        shift = step * (index - (len(series) - 1) / 2)
        if model is None and len(contents.readers) > 1:
            each = contents.rows(measure)
            each = each[each["reader"].isin(contents.readers) & each["condition"].isin(places)]
            points = [each["condition"].map(places) + shift - 0.4 * step, each["estimate"]]
            if sideways:
                points.reverse()
            axes.plot(*points, ".", color=FAINT, markersize=4, label=f"each {contents.reader_noun}")
        if len(rows):
            shifted = rows["place"].to_numpy(float) + shift
            draw_estimates(axes, shifted, rows, contents.style(model), sideways=sideways, joined=joined, within=within)
