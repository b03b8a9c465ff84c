"""Figures of the main scores: in every condition, and against each numeric factor."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from readerlab.report.contents import ReportContents
from readerlab.report.coverage import coverage
from readerlab.report.factor_axis import FactorAxis
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import (
    FAINT,
    GRID_COLOUR,
    TELEPHONE_WIDTH,
    WIDTH,
    add_legend,
    draw_estimates,
    even_sample,
    facets,
    interval_caption,
    measure_axis_label,
    sample_caption,
    set_title,
    useful_range,
)
from readerlab.report.section import OPENING, section
from readerlab.report.terms import measure_title

_MOST_COLUMNS = 3
"""Conditions that stand side by side. More are listed down the page, where any number fit."""
_DODGE = 0.75
"""The share of a condition's room that its series are spread over."""
_LONGEST_NAME_ACROSS = 16


@section(OPENING, position=3)
def headline_figure(contents: ReportContents) -> Iterator[Part]:
    """The headline measures in every condition."""
    if contents.is_factorial:
        return
    headline = dict.fromkeys([*contents.headline, *contents.scores.headline, *contents.deciding])
    measures = [name for name in headline if _has_one_value_a_condition(contents, name)]
    if not measures:
        return
    if contents.readers and "efficiency" not in measures:
        measures += contents.scored("efficiency")
    names = contents.conditions
    fit_across = len(names) == 1 or (len(names) <= _MOST_COLUMNS and max(map(len, names)) <= _LONGEST_NAME_ACROSS)
    figure = _conditions_across(contents, measures) if fit_across else _conditions_down(contents, measures)
    add_legend(figure)
    caption = [interval_caption(figure)]
    if contents.readers:
        whose = f"{contents.panel.label}' mean" if len(contents.readers) > 1 else contents.reader_noun
        caption.append(f"Those of the {whose} {coverage(contents, measures)}.")
    yield ReportFigure("summary", figure, *caption, points=contents.rows(*measures))


def _has_one_value_a_condition(contents: ReportContents, measure: str) -> bool:
    """The VGC area compares two conditions, and a threshold may span several or have a value for each size."""
    rows = contents.rows(measure)
    return rows["condition"].isin(contents.conditions).all() and not rows.duplicated(["condition", "reader"]).any()


def _conditions_across(contents: ReportContents, measures: list[str]) -> Figure:
    conditions = contents.conditions
    places = {condition: index for index, condition in enumerate(conditions)}
    figure, panels = facets(len(measures), 3.1 if len(measures) < 4 else 2.5)
    label_width = int(10 * figure.get_figwidth()) // min(len(measures), 3) // len(conditions)
    labels = [textwrap.fill(condition, label_width) for condition in conditions]
    for axes, measure in zip(panels, measures, strict=True):
        _draw_scores(axes, contents, measure, places, _step_in_condition(contents))
        axes.set_xticks(range(len(conditions)), labels if len(conditions) > 1 else [""])
        axes.set(ylabel=measure_axis_label(measure), xlim=(-0.5, len(conditions) - 0.5))
        if len(conditions) > 1 and all(name.isdigit() for name in conditions):
            axes.set_xlabel("condition")
        axes.tick_params(axis="x", length=0)
        axes.grid(axis="y", color=GRID_COLOUR)
    return figure


def _conditions_down(contents: ReportContents, measures: list[str]) -> Figure:
    conditions = contents.conditions
    places = {condition: index for index, condition in enumerate(conditions)}
    labels = [textwrap.fill(condition, 44) for condition in conditions]
    lines = max(label.count("\n") + 1 for label in labels)
    row_inches = max(0.08 * _slots(contents) + 0.06, 0.14 * lines + 0.06)
    is_narrow = len(measures) == 1 and max(map(len, conditions)) <= _LONGEST_NAME_ACROSS
    width = TELEPHONE_WIDTH if is_narrow else WIDTH
    figure = Figure(figsize=(width, row_inches * len(conditions) + 1.4), layout="constrained")
    panels = figure.subplots(1, len(measures), squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        _draw_scores(axes, contents, measure, places, _step_in_condition(contents), sideways=True)
        boundaries = [index + 0.5 for index in range(len(conditions) - 1)]
        axes.hlines(boundaries, 0, 1, transform=axes.get_yaxis_transform(), color=GRID_COLOUR, linewidth=0.8, zorder=0)
        axes.set(xlabel=measure_axis_label(measure), ylim=(len(conditions) - 0.5, -0.5), yticks=[])
        axes.tick_params(axis="x", labeltop=len(conditions) > 12)
        axes.grid(axis="x", color=GRID_COLOUR)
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
    numeric = [factor for factor in design.varying if design.is_number(factor)]
    # Of factors that change together, such as an insert's size and its contrast, none has an effect of its own.
    numeric = [factor for factor in numeric if factor == design.describes(factor)[0]]
    for number, factor in enumerate(numeric, 1):
        settings = [setting for setting in design.settings([factor]) if len(setting.conditions) > 1]
        shown = even_sample(settings)
        if not shown:
            continue
        axis = FactorAxis(map(float, design.levels(factor)))
        figure, panels = facets(len(shown), sharey=True)
        for axes, setting in zip(panels, shown, strict=True):
            places = {name: axis.place(float(design.factors[name][factor])) for name in setting.conditions}
            _draw_scores(axes, contents, measure, places, axis.step(_slots(contents)), joined=True)
            axis.mark_levels(axes)
            axes.grid(axis="y", color=GRID_COLOUR)
            axes.set_xlabel(axis.title(factor))
            set_title(axes, str(setting))
        figure.supylabel(measure_axis_label(measure))
        add_legend(figure)
        yield ReportFigure(
            f"sweep-{number}",
            figure,
            f"The {measure_title(measure)} against {factor}.",
            interval_caption(figure),
            sample_caption(len(shown), len(settings), "settings of the other factors"),
            points=contents.rows(measure),
        )


def _slots(contents: ReportContents) -> int:
    """How many stand side by side at a condition: each series, and the single readers together."""
    return len(contents.series) + (len(contents.readers) > 1)


def _step_in_condition(contents: ReportContents) -> float:
    return _DODGE / max(_slots(contents), 4)


def _draw_scores(
    axes: Axes,
    contents: ReportContents,
    measure: str,
    places: Mapping[str, float],
    step: float,
    *,
    sideways: bool = False,
    joined: bool = False,
) -> None:
    """The readers' mean, each reader faintly, and each model, `step` apart at their conditions' `places`."""
    series = contents.series
    within = useful_range(contents.rows(measure))
    # A lone mean stands on its tick. Otherwise the whole group is centred there, with the single readers first.
    first = 0 if len(series) == 1 else (_slots(contents) + 1) / 2 - len(series)
    for index, model in enumerate(series):
        rows = contents.rows_of(model, measure)
        rows = rows.assign(place=rows["condition"].map(places)).dropna(subset="place").sort_values("place")
        shift = step * (first + index)
        if model is None and len(contents.readers) > 1:
            _draw_each_reader(axes, contents, measure, places, shift, step, sideways)
        if len(rows):
            shifted = rows["place"].to_numpy(float) + shift
            draw_estimates(axes, shifted, rows, contents.style(model), sideways=sideways, joined=joined, within=within)


def _draw_each_reader(
    axes: Axes,
    contents: ReportContents,
    measure: str,
    places: Mapping[str, float],
    shift: float,
    step: float,
    sideways: bool,
) -> None:
    """Faint dots just before the readers' mean, which lies `shift` from its place and `step` from the next series."""
    rows = contents.rows(measure)
    rows = rows[rows["reader"].isin(contents.readers) & rows["condition"].isin(places)]
    if rows.empty:  # Agreement, for one, belongs to the readers together.
        return
    # Readers with the same score stand side by side.
    ties = rows.groupby(["condition", "estimate"])["estimate"]
    aside = 0.7 + 0.8 * ties.cumcount() / ties.transform("size").clip(lower=3)
    points = [rows["condition"].map(places) + shift - aside * step, rows["estimate"]]
    if sideways:
        points.reverse()
    axes.plot(*points, ".", color=FAINT, markersize=4, label=f"each {contents.reader_noun}")
