"""Many conditions at a glance: the ranking measure along one factor, with a line and panels for the others."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.axes import Axes

from readerlab.analysis.factors.design import FactorDesign, Setting, level_text
from readerlab.analysis.factors.roles import dose_factor
from readerlab.protocols.factors import Level
from readerlab.report.contents import ReportContents
from readerlab.report.factor_axis import FactorAxis
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import (
    GRID_COLOUR,
    SeriesStyle,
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

_MOST_LINES = 6
_MOST_SETTINGS = 12
_MOST_OBSERVERS = 4
_MOST_ACROSS = 4


@dataclass(frozen=True)
class _Roles:
    """The factor that runs along the axis, and the one whose levels are lines."""

    along: str
    lines: str | None

    @classmethod
    def of(cls, design: FactorDesign) -> _Roles:
        """A number goes along the axis, a dose before any other. The factor with the fewest levels makes the lines."""
        distinct = list(dict.fromkeys(design.describes(factor)[0] for factor in design.varying))
        along = dose_factor(design) or max(
            distinct, key=lambda name: (design.is_number(name), len(design.levels(name)))
        )
        others = [name for name in distinct if name not in design.describes(along)]
        others = [name for name in others if len(design.levels(name)) <= _MOST_LINES]
        return cls(along, min(others, key=lambda name: len(design.levels(name)), default=None))


@section(OPENING, position=3)
def factor_grid(contents: ReportContents) -> Iterator[Part]:
    """Where conditions cross several factors, this opens the report in place of a list of them."""
    if not contents.headline or not contents.is_factorial:
        return
    design, measure = contents.factors, contents.headline[-1]
    roles = _Roles.of(design)
    settings = design.settings([factor for factor in (roles.along, roles.lines) if factor])
    shown = even_sample(settings, _MOST_SETTINGS)
    observers = [model for model in contents.series if len(contents.rows_of(model, measure))]
    cells = [(model, setting) for model in observers[:_MOST_OBSERVERS] for setting in shown]
    columns = len(shown) if 1 < len(shown) <= _MOST_ACROSS else 3
    figure, panels = facets(len(cells), 2.3, columns, sharex=True, sharey=True)
    for axes, (model, setting) in zip(panels, cells, strict=True):
        _draw_lines(axes, contents, roles, setting, model)
        set_title(axes, *filter(None, [contents.style(model).label, str(setting)]), columns=columns)
    figure.supxlabel(FactorAxis(_as_numbers(design, roles.along).values()).title(roles.along))
    figure.supylabel(measure_axis_label(measure))
    add_legend(figure)
    yield ReportFigure(
        "summary",
        figure,
        f"The {measure_title(measure)} against {roles.along}.",
        interval_caption(figure),
        sample_caption(len(shown), len(settings), "settings of the other factors"),
        sample_caption(min(len(observers), _MOST_OBSERVERS), len(observers), "observers"),
        points=contents.rows(measure),
    )


def _as_numbers(design: FactorDesign, factor: str) -> dict[Level, float]:
    """Each level's value or, for words, its place in their order."""
    is_number = design.is_number(factor)
    return {level: float(level) if is_number else place for place, level in enumerate(design.levels(factor))}


def _draw_lines(axes: Axes, contents: ReportContents, roles: _Roles, setting: Setting, model: str | None) -> None:
    design, measure = contents.factors, contents.headline[-1]
    levels = design.levels(roles.along)
    is_number = design.is_number(roles.along)
    numbers = _as_numbers(design, roles.along)
    axis = FactorAxis(numbers.values())
    if roles.lines is None:
        lines = [(contents.style(model), setting.conditions)]
    else:
        lines = [
            (
                SeriesStyle.numbered(f"{roles.lines} {level_text(level)}", number),
                design.with_level(setting, roles.lines, level),
            )
            for number, level in enumerate(design.levels(roles.lines))
        ]
    within = useful_range(contents.rows(measure))
    scores = contents.rows_of(model, measure)
    for number, (style, conditions) in enumerate(lines):
        places = {name: axis.place(numbers[design.factors[name][roles.along]]) for name in conditions}
        rows = scores.assign(place=scores["condition"].map(places)).dropna(subset="place").sort_values("place")
        shifted = rows["place"].to_numpy(float) + axis.step(len(lines)) * (number - (len(lines) - 1) / 2)
        draw_estimates(axes, shifted, rows, style, joined=is_number, within=within)
    if is_number:
        axis.mark_levels(axes)
    else:
        labels = [textwrap.fill(level_text(level), 20) for level in levels]
        axes.set_xticks(range(len(levels)), labels, rotation=30, ha="right", rotation_mode="anchor")
    axes.grid(axis="y", color=GRID_COLOUR)
