"""How readers' and models' curves are drawn: with a panel for each condition, or with the conditions overlaid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from readerlab.analysis.measures.curves import curve_table, with_readers_means
from readerlab.report.contents import ReportContents
from readerlab.report.parts import ReportFigure
from readerlab.report.plotting import (
    BLACK,
    FAINT,
    PALETTE,
    SeriesStyle,
    add_legend,
    even_sample,
    facets,
    sample_caption,
    set_title,
)

_MOST_POINTS = 400
_DASHES = ("-", "--", "-.", ":")

Annotation = Callable[[Axes, ReportContents, str], str]
"""Adds something to a condition's panel, and returns a sentence on it, or nothing if it added nothing."""


@dataclass(frozen=True)
class CurveKind:
    """How one kind of curve in `curve_table` is shown.

    Attributes
    ----------
    curve : str
        Its name in `curve_table`.
    measure : str
        The measure that it goes with.
    x_label, y_label, caption : str
        Its words.
    is_square : bool
        Whether both axes run from 0 to 1.
    annotations : tuple of callable
        What is added to each condition's panel.
    """

    curve: str
    measure: str
    x_label: str
    y_label: str
    caption: str
    is_square: bool = False
    annotations: tuple[Annotation, ...] = ()

    @property
    def stem(self) -> str:
        """Of its files' names."""
        return self.curve.replace("_", "-")


def curve_points(contents: ReportContents, curve: str) -> pd.DataFrame:
    """One kind of curve, for the readers in the means, their mean and the models, in the conditions that are shown."""
    conditions = even_sample(contents.conditions)
    model_cells = [cell for cell in contents.cells if cell.is_model]
    cells = [cell for cell in contents.reader_cells + model_cells if cell.condition in conditions]
    return with_readers_means(curve_table(cells, contents.dataset.rules(), [curve])) if cells else pd.DataFrame()


def summary_curves(points: pd.DataFrame) -> dict[str | None, pd.DataFrame]:
    """Each model's curves, and under None the readers' mean, or a condition's only reader."""
    of_readers = points[points["kind"] != "observer"]
    is_alone = of_readers.groupby("condition")["reader"].transform("nunique") == 1
    of_readers = of_readers[of_readers["reader"].isna() | is_alone]
    of_models = points[points["kind"] == "observer"].groupby("reader", sort=False)
    curves: dict[str | None, pd.DataFrame] = {None: of_readers} if len(of_readers) else {}
    return curves | {str(model): rows for model, rows in of_models}


def summary_label(contents: ReportContents, model: str | None) -> str:
    """What one of `summary_curves` is called."""
    if model is not None:
        return contents.style(model).label
    return f"{contents.panel.label}' mean" if len(contents.readers) > 1 else contents.reader_noun


def thinned(curve: pd.DataFrame) -> pd.DataFrame:
    """No more of a curve's points than a figure can show."""
    return curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_POINTS).astype(int))]


def by_condition(contents: ReportContents, kind: CurveKind, points: pd.DataFrame, *caption: str) -> ReportFigure:
    """A panel for each condition, with each reader faintly, their mean, and the models."""
    conditions = even_sample(contents.conditions)
    figure, panels = _panels(kind, len(conditions))
    sentences = []
    for axes, condition in zip(panels, conditions, strict=True):
        _draw_condition(axes, contents, condition, points[points["condition"] == condition])
        sentences += [annotate(axes, contents, condition) for annotate in kind.annotations]
        if len(contents.conditions) > 1:
            set_title(axes, _named(condition))
    add_legend(figure)
    return ReportFigure(
        kind.stem,
        figure,
        kind.caption,
        "The mean is of the readers' heights at each point of the x axis." if points["reader"].isna().any() else "",
        *dict.fromkeys(sentences),
        *caption,
        sample_caption(len(conditions), len(contents.conditions), "conditions"),
        points=points,
    )


def overlaid(contents: ReportContents, kind: CurveKind, points: pd.DataFrame) -> list[ReportFigure]:
    """The conditions together, in a panel for the readers and for each model, if they are few enough to tell apart."""
    curves = summary_curves(points)
    if not 1 < len(contents.conditions) <= len(PALETTE) or not curves:
        return []
    shown = even_sample(list(curves))
    figure, panels = _panels(kind, len(shown))
    for axes, model in zip(panels, shown, strict=True):
        for condition, curve in curves[model].groupby("condition", sort=False):
            style, dashes = condition_style(contents, str(condition))
            drawn = thinned(curve)
            axes.plot(drawn["x"], drawn["y"], dashes, color=style.colour, linewidth=1.6, label=style.label)
        set_title(axes, summary_label(contents, model))
    add_legend(figure)
    caption = ("The same curves, with the conditions together.", sample_caption(len(shown), len(curves), "observers"))
    return [ReportFigure(f"{kind.stem}-conditions", figure, *caption)]


def condition_style(contents: ReportContents, condition: str) -> tuple[SeriesStyle, str]:
    """A condition's colour and marker, and its dashes, which tell it apart in black and white."""
    number = even_sample(contents.conditions).index(condition)
    return SeriesStyle.numbered(_named(condition), number), _DASHES[number % len(_DASHES)]


def _named(condition: str) -> str:
    """A bare number says nothing in a title or a legend."""
    return f"condition {condition}" if condition.isdecimal() else condition


def _panels(kind: CurveKind, count: int) -> tuple[Figure, list[Axes]]:
    figure, panels = facets(count, 3.6 if count < 3 else 2.9, sharex=True, sharey=True)
    for axes in panels:
        if kind.is_square:
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), box_aspect=1)
    if count == 1:
        panels[0].set(xlabel=kind.x_label, ylabel=kind.y_label)
    else:
        figure.supxlabel(kind.x_label)
        figure.supylabel(kind.y_label)
    return figure, panels


def _draw_condition(axes: Axes, contents: ReportContents, condition: str, points: pd.DataFrame) -> None:
    readers = points[points["kind"] != "observer"].groupby("reader", sort=False)
    if readers.ngroups > 1:
        for _, curve in readers:
            drawn = thinned(curve)
            axes.plot(drawn["x"], drawn["y"], color=FAINT, linewidth=0.6, label=f"each {contents.reader_noun}")
    for model, curve in summary_curves(points).items():
        # The ideal observer's companion often lies on top of it.
        observation = None if model is None else contents.dataset.observations.get((condition, model))
        dashes = "--" if observation and observation.method.fixed_estimator else "-"
        colour = BLACK if model is None else contents.style(model).colour
        drawn = thinned(curve)
        axes.plot(drawn["x"], drawn["y"], dashes, color=colour, linewidth=1.6, label=summary_label(contents, model))
