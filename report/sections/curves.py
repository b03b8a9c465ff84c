"""Operating characteristics, and risk against prevalence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.measures.measure import ScoringRules
from readerlab.analysis.measures.outcomes import outcome_costs
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import BLACK, FAINT, add_legend, even_sample, facets, sample_caption, set_title
from readerlab.report.section import section

_MOST_POINTS = 400


@dataclass(frozen=True)
class _CurveFigure:
    """How one kind of curve in `curve_table` is shown.

    Attributes
    ----------
    measure : str
        The curve is shown where this measure was scored.
    needs_rated_readers : bool
        Whether the models' curves alone are not worth a figure.
    marks_end_points : bool
        Whether readers who gave no ratings get a point where their curve would end.
    """

    curve: str
    measure: str
    x_label: str
    y_label: str
    caption: str
    needs_rated_readers: bool = False
    marks_end_points: bool = False


_FALSE_POSITIVES = "false-positive fraction"
_FIGURES = (
    _CurveFigure(
        "rb_eroc",
        "common_area",
        "mean cost on signal-absent images",
        "mean cost on signal-present images",
        "The cost curves, or RB-EROC curves. Lower is better.",
        marks_end_points=True,
    ),
    _CurveFigure(
        "risk",
        "common_area",
        "prevalence",
        "least mean cost",
        "Risk against prevalence, with each case scored at a threshold chosen without it. Lower is better.",
    ),
    _CurveFigure(
        "roc", "auc", _FALSE_POSITIVES, "true-positive fraction", "Empirical ROC curves.", needs_rated_readers=True
    ),
    _CurveFigure("lroc", "lroc", _FALSE_POSITIVES, "fraction found and located", "Empirical LROC curves."),
    _CurveFigure(
        "eroc", "eroc", _FALSE_POSITIVES, "mean utility of hits", "Empirical EROC curves.", needs_rated_readers=True
    ),
)


@section("Curves", position=40)
def operating_curves(contents: ReportContents) -> Iterator[Part]:
    """A figure for each kind of curve that the responses allow, with a panel for each condition."""
    conditions = even_sample(contents.conditions)
    model_cells = [cell for cell in contents.cells if cell.is_model]
    cells = [cell for cell in contents.reader_cells + model_cells if cell.condition in conditions]
    costs = contents.dataset.costs if contents.scored("common_area") else None
    points = curve_table(cells, ScoringRules(costs))
    readers_rated = any(cell.rated for cell in contents.reader_cells)
    for kind in _FIGURES:
        curves = points[points["curve"] == kind.curve]
        if len(curves) and contents.scored(kind.measure) and (readers_rated or not kind.needs_rated_readers):
            yield _curve_figure(contents, kind, curves, conditions)


def _curve_figure(
    contents: ReportContents, kind: _CurveFigure, curves: pd.DataFrame, conditions: list[str]
) -> ReportFigure:
    figure, panels = facets(len(conditions), sharex=True, sharey=True)
    end_points_caption = ""
    for axes, condition in zip(panels, conditions, strict=True):
        for reader, curve in curves[curves["condition"] == condition].groupby("reader", sort=False):
            _draw_curve(axes, contents, condition, str(reader), curve)
        end_points = _end_points(contents, condition) if kind.marks_end_points else []
        if end_points:
            label = f"{contents.panel.label}' end points"
            axes.plot(*np.transpose(end_points), "o", color=BLACK, markersize=4, label=label)
            end_points_caption = "Choices give only the right end of a reader's curve; the rest needs ratings."
        if len(contents.conditions) > 1:
            set_title(axes, condition)
    figure.supxlabel(kind.x_label)
    figure.supylabel(kind.y_label)
    add_legend(figure)
    return ReportFigure(
        kind.curve.replace("_", "-"),
        figure,
        kind.caption,
        end_points_caption,
        _ratings_caption(contents, kind, curves),
        sample_caption(len(conditions), len(contents.conditions), "conditions"),
    )


def _ratings_caption(contents: ReportContents, kind: _CurveFigure, curves: pd.DataFrame) -> str:
    """A reader who both chose and rated has a curve from the one, and may have a score from the other."""
    rows = contents.rows(kind.measure)
    from_choices = rows.loc[rows["pairs"] == "shown", "reader"]
    if curves["reader"].isin(from_choices).any():
        return "Readers' curves come from their ratings and their scores from their choices, so the two can differ."
    return ""


def _draw_curve(axes: Axes, contents: ReportContents, condition: str, reader: str, curve: pd.DataFrame) -> None:
    kept = np.unique(np.linspace(0, len(curve) - 1, _MOST_POINTS).astype(int))
    x, y = curve[["x", "y"]].to_numpy()[kept].T
    if reader not in contents.models:
        colour = FAINT if contents.models else BLACK
        axes.plot(x, y, color=colour, linewidth=0.8, zorder=1, label=contents.panel.label)
        return
    # The ideal observer's companion often lies on top of it.
    observation = contents.dataset.observations.get((condition, reader))
    dashes = "--" if observation and observation.method.fixed_estimator else "-"
    style = contents.style(reader)
    axes.plot(x, y, dashes, color=style.colour, linewidth=1.6, label=style.label)


def _end_points(contents: ReportContents, condition: str) -> list[tuple[float, float]]:
    """Choices alone give no curve, but they do give where it would end: with every image called present."""
    assert contents.dataset.costs
    end_points = []
    for cell in contents.reader_cells:
        if cell.condition == condition and not cell.rated:
            costs = outcome_costs(cell, contents.dataset.costs)
            end_point = (costs.false_positive.mean(), costs.hit.mean())
            if not np.isnan(end_point).any():
                end_points.append(end_point)
    return end_points
