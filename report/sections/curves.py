"""Operating characteristics of ratings, and risk against prevalence."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from readerlab.analysis.measures.outcomes import outcome_costs
from readerlab.analysis.measures.partial_roc import CurvePart
from readerlab.report.contents import ReportContents
from readerlab.report.curve_figures import CurveKind, by_condition, curve_points, overlaid
from readerlab.report.parts import Part
from readerlab.report.plotting import BLACK, FAINT
from readerlab.report.section import section

_HEADING = "Curves"
_FALSE_POSITIVES = "false-positive fraction (1 − specificity)"
_TRUE_POSITIVES = "true-positive fraction (sensitivity)"
_SHADE = "#ececec"


def _end_points(axes: Axes, contents: ReportContents, condition: str) -> str:
    """Choices alone give no curve, but they do give where it would end: with every image called present."""
    assert contents.dataset.costs
    end_points = []
    for cell in contents.reader_cells:
        if cell.condition == condition and not cell.rated:
            costs = outcome_costs(cell, contents.dataset.costs)
            end_point = (costs.false_positive.mean(), costs.hit.mean())
            if not np.isnan(end_point).any():
                end_points.append(end_point)
    if not end_points:
        return ""
    axes.plot(*np.transpose(end_points), "o", color=BLACK, markersize=4, label=f"{contents.panel.label}' end points")
    return "Choices give only the right end of a reader's curve; the rest needs ratings."


def _operating_points(axes: Axes, contents: ReportContents, condition: str) -> str:
    """Each reader's sensitivity and specificity, and with their intervals those of the mean and of each model."""
    rows = contents.rows("sensitivity", "specificity")
    rows = rows[rows["condition"] == condition]
    drawn = False
    for reader, both in rows.groupby("reader", sort=False, dropna=False):
        if len(both) < 2:
            continue
        drawn = True
        limits = both.set_index("measure")[["estimate", "low", "high"]]
        (x, right, left), (y, bottom, top) = 1 - limits.loc["specificity"], limits.loc["sensitivity"]
        if pd.isna(reader) or reader in contents.models:
            style = contents.style(None if pd.isna(reader) else str(reader))
            axes.plot([left, right, np.nan, x, x], [y, y, np.nan, bottom, top], color=style.colour, linewidth=1)
            axes.plot(x, y, style.marker, color=style.colour, markersize=6, markeredgecolor="white", zorder=4)
        elif reader in contents.readers:
            axes.plot(x, y, "o", color=FAINT, markersize=4, zorder=3)
    return "Points are sensitivity and specificity at the cut-off, and bars their 95% intervals." if drawn else ""


def _partial_range(axes: Axes, contents: ReportContents, condition: str) -> str:
    if not contents.scored("partial_auc", "binormal_partial_auc"):
        return ""
    part = CurvePart.of(contents.dataset.rules())
    if part.axis == "specificity":
        axes.axvspan(1 - part.high, 1 - part.low, color=_SHADE, zorder=-1)
    else:
        axes.axhspan(part.low, part.high, color=_SHADE, zorder=-1)
    return "The range of the partial area is shaded."


def _chance_line(axes: Axes, contents: ReportContents, condition: str) -> str:
    axes.plot([0, 1], [0, 1], ":", color=FAINT, linewidth=0.8, zorder=0)
    return "The dotted diagonal is guessing."


_ON_ROC = (_chance_line, _operating_points, _partial_range)
_RB_EROC = CurveKind(
    "rb_eroc",
    "common_area",
    "mean cost on signal-absent images",
    "mean cost on signal-present images",
    "The cost curves, or RB-EROC curves. Lower is better.",
    annotations=(_end_points,),
)
_RISK = CurveKind(
    "risk",
    "risk",
    "prevalence",
    "least mean cost",
    "Risk against prevalence, with each case scored at a threshold chosen without it. Lower is better.",
)
_ROC = CurveKind("roc", "auc", _FALSE_POSITIVES, _TRUE_POSITIVES, "Empirical ROC curves.", True, _ON_ROC)
_BINORMAL = CurveKind(
    "binormal_roc", "binormal_auc", _FALSE_POSITIVES, _TRUE_POSITIVES, "Fitted binormal ROC curves.", True, _ON_ROC
)
_LROC = CurveKind("lroc", "lroc", _FALSE_POSITIVES, "fraction found and located", "Empirical LROC curves.", True)
_EROC = CurveKind("eroc", "eroc", _FALSE_POSITIVES, "mean utility of hits", "Empirical EROC curves.")


@section(_HEADING, position=40)
def cost_curves(contents: ReportContents) -> Iterator[Part]:
    """Where the task has costs of its own. Under the default ones, these only restate the ROC curve."""
    if contents.has_costs and contents.scored("common_area"):
        yield from _figures(contents, _RB_EROC, with_overlay=True)
        yield from _figures(contents, _RISK)


@section(_HEADING, position=43)
def roc_curves(contents: ReportContents) -> Iterator[Part]:
    """Beside readers who gave no ratings, or beside cost curves, models' ROC curves aren't worth a figure."""
    readers_rated = any(cell.rated for cell in contents.reader_cells)
    is_worth_a_figure = readers_rated or not (contents.readers or contents.has_costs)
    is_main_curve = contents.headline[-1:] in (["auc"], ["pc"], ["sensitivity"])
    if contents.scored("auc") and is_worth_a_figure:
        is_of_marks = contents.dataset.table.free_response is not None
        of_marks = "Each case is rated as its highest mark, wherever that lies." if is_of_marks else ""
        yield from _figures(contents, _ROC, of_marks, with_overlay=is_main_curve)
    if contents.scored("binormal_auc", "binormal_partial_auc"):
        yield from _figures(contents, _BINORMAL, with_overlay=True)
    if contents.scored("lroc"):
        yield from _figures(contents, _LROC, with_overlay="lroc" in contents.headline)
    if contents.scored("eroc") and readers_rated:
        yield from _figures(contents, _EROC, with_overlay="eroc" in contents.headline)


def _figures(
    contents: ReportContents, kind: CurveKind, caption: str = "", with_overlay: bool = False
) -> Iterator[Part]:
    points = curve_points(contents, kind.curve)
    if points.empty:
        return
    yield by_condition(contents, kind, points, caption, _ratings_caption(contents, kind, points))
    if with_overlay:
        yield from overlaid(contents, kind, points)


def _ratings_caption(contents: ReportContents, kind: CurveKind, points: pd.DataFrame) -> str:
    """A reader who both chose and rated has a curve from the one, and may have a score from the other."""
    rows = contents.rows(kind.measure)
    from_choices = rows.loc[rows["pairs"] == "shown", "reader"].dropna()
    if points["reader"].isin(from_choices).any():
        return "Readers' curves come from their ratings and their scores from their choices, so the two can differ."
    return ""
