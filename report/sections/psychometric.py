"""Accuracy against signal level: psychometric functions, their thresholds, and contrast-detail curves."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from readerlab.analysis.measures.psychometric import PsychometricFit
from readerlab.analysis.psychometrics import CurveKey, Fits, is_psychometric, shown_fits, threshold_results
from readerlab.protocols.signals import is_size
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Note, Part, ReportFigure, ReportTable
from readerlab.report.plotting import (
    PALETTE,
    SeriesStyle,
    add_legend,
    dodged,
    draw_estimates,
    even_sample,
    facets,
    interval_caption,
    plain_log_axis,
    sample_caption,
    set_title,
)
from readerlab.report.section import section
from readerlab.report.tables import results_table
from readerlab.report.terms import measure_title
from readerlab.report.wording import ResultRow, is_capped

_FEWEST_FOR_POINTS = 10
"""Trials at a level, below which its point would only be noise."""
_MOST_UNFOLDED = 8
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


@section("Psychometric functions", position=70)
def psychometric_functions(contents: ReportContents) -> Iterator[Part]:
    """Wherever forced choices were made at three or more levels."""
    fits = shown_fits(contents.psychometric_fits)
    if not fits:
        return
    yield _function_figure(contents, fits)
    results = contents.scores if contents.scored("threshold") else threshold_results(contents.dataset, fits)
    rows = results.results[results.results["measure"].map(is_psychometric)]
    ranking = results.headline[-1]
    yield from _contrast_detail(contents, rows, ranking if ranking.startswith("threshold") else "threshold")
    yield ReportTable(
        "thresholds",
        results_table(rows, "measure"),
        rows,
        "Thresholds, widths and lapse rates.",
        folded=len(fits) > _MOST_UNFOLDED,
    )
    for note in results.notes:
        if note not in contents.scores.notes:
            yield Note(note)


def _function_figure(contents: ReportContents, fits: Fits) -> ReportFigure:
    keys_by_title: dict[str, list[CurveKey]] = {}
    sizes_in_table = contents.study is None  # A study's conditions already tell its sizes apart.
    conditions = _in_order([key.condition for key in fits])
    for key in sorted(fits, key=lambda key: (np.nan_to_num(key.size), conditions.index(key.condition))):
        title = f"{key.condition}, size {key.size:g}" if sizes_in_table and not np.isnan(key.size) else key.condition
        keys_by_title.setdefault(title, []).append(key)
    titles = even_sample(list(keys_by_title))
    figure, panels = facets(len(titles), sharey=True)
    for axes, title in zip(panels, titles, strict=True):
        for key in keys_by_title[title]:
            _draw_function(axes, contents, key, fits[key])
        if len(keys_by_title) > 1:
            set_title(axes, title)
    figure.supxlabel("signal amplitude" if contents.study else "signal level")
    is_yes_no = any(fit.yes_no for fit in fits.values())
    figure.supylabel('proportion of "yes"' if is_yes_no else "proportion correct")
    floor = "the fitted lower limit" if is_yes_no else "chance"
    add_legend(figure)
    return ReportFigure(
        "psychometric",
        figure,
        f"Cumulative normal functions with lapses. The threshold is halfway from {floor} to the ceiling.",
        f"Points are levels with {_FEWEST_FOR_POINTS} or more trials.",
        sample_caption(len(titles), len(keys_by_title), "conditions"),
    )


def _in_order(names: list[str]) -> list[str]:
    """As they come, but names that differ only in their numbers are sorted: 0.25, then 0.5, then 10."""
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        alike.setdefault(_NUMBER.sub("0", name), []).append(name)
    return [name for group in alike.values() for name in sorted(group, key=_numbers)]


def _numbers(name: str) -> list[float]:
    return [float(number) for number in _NUMBER.findall(name)]


def _draw_function(axes: Axes, contents: ReportContents, key: CurveKey, fit: PsychometricFit) -> None:
    is_model = key.reader_kind == "observer"
    style = contents.style(key.reader if is_model else None)
    opacity = 1 if is_model else 0.5
    if not fit.below_chance:
        levels = np.linspace(fit.levels[0], fit.levels[-1], 100)
        axes.plot(levels, fit.predict(levels), color=style.colour, linewidth=1, alpha=opacity, label=style.label)
    enough = fit.n_trials >= _FEWEST_FOR_POINTS
    proportions = fit.n_correct[enough] / fit.n_trials[enough]
    axes.plot(fit.levels[enough], proportions, style.marker, color=style.colour, markersize=2.5, alpha=opacity)


def _contrast_detail(contents: ReportContents, results: pd.DataFrame, measure: str) -> Iterator[Part]:
    is_mean_or_model = results["reader"].isna() | (results["kind"] == "observer")
    thresholds = results[is_mean_or_model & (results["measure"] == measure) & (results["size"] > 0)]
    is_drawable = [_is_drawable(row) for row in thresholds.to_dict("records")]
    shown = thresholds.loc[is_drawable].sort_values("size", kind="stable")
    if shown["size"].nunique() < 2:
        return
    shown = shown.assign(curve=_curves(shown), size=shown["size"] * (_pixel_mm(contents) or 1))
    all_curves = _in_order(shown["curve"].tolist())
    curves = even_sample(all_curves, len(PALETTE))
    figure = _curves_figure(contents, shown, curves)
    missing = len(thresholds) - len(shown)
    yield ReportFigure(
        "contrast-detail",
        figure,
        f"Contrast-detail curves of the {measure_title(measure)}. Lower is better.",
        interval_caption(figure),
        sample_caption(len(curves), len(all_curves), "conditions"),
        f"The figure leaves out {missing} of {len(thresholds)} thresholds, for want of an estimate." if missing else "",
        points=shown,
    )


def _curves_figure(contents: ReportContents, shown: pd.DataFrame, curves: list[str]) -> Figure:
    observers = list(shown.groupby("reader", sort=False, dropna=False))
    # Curves of several conditions are told apart by colour, so then each observer needs a panel.
    figure, panels = facets(len(observers) if len(curves) > 1 else 1, 3.6, sharex=True, sharey=True)
    for axes in panels:
        axes.set(xscale="log", yscale="log", xlabel=_size_label(contents))
    panels[0].set_ylabel("threshold amplitude")
    for number, (model, rows) in enumerate(observers):
        style = contents.style(None if pd.isna(model) else str(model))
        if len(curves) == 1:
            _draw_curve(panels[0], rows, style, number, len(observers))
            continue
        set_title(panels[number], style.label)
        for place, curve in enumerate(curves):
            own_style = SeriesStyle.numbered(curve, place)
            _draw_curve(panels[number], rows[rows["curve"] == curve], own_style, place, len(curves))
    plain_log_axis(panels[0].yaxis)
    plain_log_axis(panels[0].xaxis, ticks=shown["size"].to_numpy())
    add_legend(figure)
    return figure


def _is_drawable(row: ResultRow) -> bool:
    """Whether a threshold, or its only limit, has a place on a logarithmic axis."""
    values = (row["low"], row["high"]) if is_capped(row) else (row["estimate"],)
    return any(0 < value < np.inf for value in values)


def _curves(thresholds: pd.DataFrame) -> list[str]:
    """Each row's condition without its size. Where no two conditions share a size, all make one curve."""
    if thresholds.groupby("size")["condition"].nunique().max() == 1:
        return [""] * len(thresholds)
    return [", ".join(part for part in name.split(", ") if not _states_size(part)) for name in thresholds["condition"]]


def _states_size(part: str) -> bool:
    name, is_setting, _ = part.partition("=")
    return bool(is_setting) and (name == "size" or is_size(name.removeprefix("signal.")))


def _draw_curve(axes: Axes, rows: pd.DataFrame, style: SeriesStyle, number: int, count: int) -> None:
    draw_estimates(axes, dodged(rows["size"], number, count), rows, style, joined=rows["size"].is_unique)


def _pixel_mm(contents: ReportContents) -> float | None:
    """The width of a study's pixels, if every condition states the same."""
    widths = {geometry.pixel_mm for geometry in contents.dataset.geometries.values()}
    return widths.pop() if contents.study and len(widths) == 1 else None


def _size_label(contents: ReportContents) -> str:
    """A study's sizes are a parameter of its signal. A table's are in its own units."""
    if not contents.study:
        return "signal size"
    signals = [condition.signal for condition in contents.study.protocol.conditions.values() if condition.signal]
    parameters = dict.fromkeys(signal.size_parameter for signal in signals if signal.size_parameter)
    names = " or ".join("SD" if parameter == "sigma" else parameter for parameter in parameters)
    return f"signal {names} ({'mm' if _pixel_mm(contents) else 'pixels'})"
