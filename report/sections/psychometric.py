"""Accuracy against signal level: psychometric functions, their thresholds, and contrast-detail curves."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from readerlab.analysis.measures.psychometric import PsychometricFit
from readerlab.analysis.psychometrics import CurveKey, Fits, is_psychometric, shown_fits, threshold_results
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Note, Part, ReportFigure, ReportTable
from readerlab.report.plotting import (
    add_legend,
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

_FEWEST_FOR_POINTS = 10
"""Trials at a level, below which its point would only be noise."""
_MOST_UNFOLDED = 8
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_DODGE = 1.02
"""The ratio of sizes at which neighbouring series are drawn, so that their intervals don't hide each other."""


@section("Psychometric functions", position=70)
def psychometric_functions(contents: ReportContents) -> Iterator[Part]:
    """Wherever forced choices were made at three or more levels."""
    fits = shown_fits(contents.psychometric_fits)
    if not fits:
        return
    yield _function_figure(contents, fits)
    results = contents.scores if contents.scored("threshold") else threshold_results(contents.dataset, fits)
    rows = results.results[results.results["measure"].map(is_psychometric)]
    yield from _contrast_detail(contents, rows)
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


def _contrast_detail(contents: ReportContents, results: pd.DataFrame) -> Iterator[Part]:
    is_mean_or_model = results["reader"].isna() | (results["kind"] == "observer")
    thresholds = results[is_mean_or_model & (results["measure"] == "threshold") & (results["size"] > 0)]
    shown = thresholds[thresholds["estimate"] > 0].sort_values("size")
    if shown["size"].nunique() < 2:
        return
    shown = shown.assign(size=shown["size"] * (_pixel_mm(contents) or 1))
    figure, (axes,) = facets(1, 3.6)
    axes.set(xscale="log", yscale="log", xlabel=_size_label(contents), ylabel="threshold amplitude")
    series = shown.groupby("reader", sort=False, dropna=False)
    for number, (model, rows) in enumerate(series):
        style = contents.style(None if pd.isna(model) else str(model))
        places = rows["size"].to_numpy() * _DODGE ** (number - (series.ngroups - 1) / 2)
        draw_estimates(axes, places, rows, style, joined=rows["size"].is_unique)
    plain_log_axis(axes.yaxis)
    plain_log_axis(axes.xaxis, ticks=shown["size"].to_numpy())
    add_legend(figure)
    missing = len(thresholds) - len(shown)
    yield ReportFigure(
        "contrast-detail",
        figure,
        "Contrast-detail curves. Lower is better.",
        interval_caption(figure),
        f"Of {len(thresholds)} thresholds, {missing} could not be estimated and are not shown." if missing else "",
        points=shown,
    )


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
