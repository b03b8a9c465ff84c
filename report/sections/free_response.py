"""The curves of free-response marks: FROC, AFROC, and the cost of a case against the threshold."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from readerlab.report.contents import ReportContents
from readerlab.report.curve_figures import (
    CurveKind,
    by_condition,
    condition_style,
    curve_points,
    overlaid,
    summary_curves,
    summary_label,
    thinned,
)
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import (
    BLACK,
    FAINT,
    SeriesStyle,
    add_legend,
    even_sample,
    facets,
    sample_caption,
    set_title,
)
from readerlab.report.section import section

_HEADING = "Curves"
_MOST_MARKED = 12
"""Thresholds that each get a marker. More are a continuous scale."""
_ROOM_FOR_MODELS = 2.0
"""The FROC axis goes to at most this many times the readers' most false marks."""


def _within_readers_reach(axes: Axes, contents: ReportContents, condition: str) -> str:
    """A model may make so many weak marks that the readers' curves would shrink to the edge."""
    axes.set_ylim(-0.02, 1.02)
    rates: dict[bool, float] = {True: 0.0, False: 0.0}
    for cell in contents.cells:
        assert cell.marks
        rates[cell.is_model] = max(rates[cell.is_model], len(cell.marks.false_marks) / len(cell.marks.cases))
    furthest = _ROOM_FOR_MODELS * rates[False]
    if not 0 < furthest < rates[True]:
        return ""
    axes.set_xlim(-0.02 * furthest, furthest)
    return "Some models' curves go on beyond the axis."


_FROC = CurveKind(
    "froc",
    "llf",
    "false marks per case",
    "fraction of lesions found",
    "FROC curves, as the lowest rating that counts is lowered. Higher is better. In a mean, a reader's curve is "
    "continued flat from their last mark.",
    annotations=(_within_readers_reach,),
)


def _afroc(name: str) -> CurveKind:
    cases = "all cases" if name.endswith("1") else "lesion-free cases"
    weighted = name.startswith("w")
    title = name.upper().replace("W", "Weighted ")
    return CurveKind(
        name,
        name,
        f"fraction of {cases} with a false mark",
        "weighted fraction of lesions found" if weighted else "fraction of lesions found",
        f"{title} curves, in which each {'case with lesions' if weighted else 'lesion'} weighs the same. "
        "From the last mark, a straight line runs to the corner. The area under a curve is its score.",
        is_square=True,
    )


@section(_HEADING, position=41)
def free_response_curves(contents: ReportContents) -> Iterator[Part]:
    """The AFROC curves that go with the main score, and the FROC curves."""
    if contents.dataset.table.free_response is None:
        return
    names = contents.scored("wafroc", "afroc") or contents.scored("wafroc1", "afroc1")
    if not any(np.ptp(cell.marks.weights) for cell in contents.cells if cell.marks and len(cell.marks.weights)):
        names = names[:1]  # Lesions of equal weight give the same curve twice.
    for number, kind in enumerate([*map(_afroc, names), _FROC]):
        points = curve_points(contents, kind.curve)
        if len(points):
            yield by_condition(contents, kind, points)
            if number == 0:
                yield from overlaid(contents, kind, points)


@section(_HEADING, position=42)
def cost_against_threshold(contents: ReportContents) -> Iterator[Part]:
    """The readers and each model have a panel of their own, because each rates on a scale of its own."""
    if contents.dataset.table.free_response is None or not contents.has_costs:
        return
    points = curve_points(contents, "cost")
    curves = summary_curves(points) if len(points) else {}
    if not curves:
        return
    shown = even_sample(list(curves))
    figure, panels = facets(len(shown), sharey=True)
    for axes, model in zip(panels, shown, strict=True):
        if model is None and len(contents.conditions) == 1 and len(contents.readers) > 1:
            each = SeriesStyle(f"each {contents.reader_noun}", FAINT, "")
            for _, curve in points[points["kind"] != "observer"].groupby("reader"):
                _draw_costs(axes, curve, each, "-", 0.6)
        for condition, curve in curves[model].groupby("condition", sort=False):
            style, dashes = condition_style(contents, str(condition))
            if len(contents.conditions) == 1:
                style = SeriesStyle("", BLACK, "o")
            _draw_costs(axes, curve, style, dashes, 1.6)
            axes.axhline(curve["y"].iloc[-1], color=style.colour, linestyle=":", linewidth=0.8, zorder=0)
        set_title(axes, summary_label(contents, model))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    # A model that keeps all its weak marks may cost many times what marking nothing does.
    unmarked = points.loc[np.isinf(points["x"]), "y"].max()
    readers_most = points.loc[points["kind"] != "observer", "y"].max()
    if 0 < np.fmax(2 * unmarked, readers_most) < points["y"].max():
        panels[0].set_ylim(top=1.05 * np.fmax(2 * unmarked, readers_most))
    panels[0].set_ylim(bottom=min(0, points["y"].min()))
    figure.supxlabel("lowest rating that counts as a mark")
    figure.supylabel("mean cost of a case")
    add_legend(figure)
    yield ReportFigure(
        "cost-threshold",
        figure,
        "The mean cost of a case, if marks below a rating are dropped. Lower is better.",
        "The thin dotted line is the cost of marking nothing.",
        "A curve's lowest point was picked on these same cases, and so flatters that threshold a little.",
        sample_caption(len(shown), len(curves), "observers"),
        sample_caption(points["condition"].nunique(), len(contents.conditions), "conditions"),
        points=points,
    )


def _draw_costs(axes: Axes, curve: pd.DataFrame, style: SeriesStyle, dashes: str, width: float) -> None:
    drawn = thinned(curve)
    drawn = drawn[np.isfinite(drawn["x"])]
    marker = style.marker if len(drawn) <= _MOST_MARKED else ""
    axes.plot(drawn["x"], drawn["y"], dashes + marker, color=style.colour, linewidth=width, ms=4, label=style.label)
