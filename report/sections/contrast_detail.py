"""Contrast-detail curves where size is a factor, but too few contrasts were read to fit psychometric functions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from readerlab.analysis.factors.contrast_detail import CRITERION, threshold_contrast
from readerlab.analysis.factors.design import Setting
from readerlab.analysis.factors.roles import contrast_factor, size_factor
from readerlab.analysis.factors.series import Series, all_series
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.psychometrics import shown_fits
from readerlab.analysis.results import Row
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure, ReportTable
from readerlab.report.plotting import (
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
from readerlab.report.tables import READER_COLUMN
from readerlab.report.wording import ShownEstimate, ShownNumber, reader_label

_WIDEST = 5
"""How many times past the estimates an interval may stretch the axis."""


@section("Contrast and detail", position=31)
def contrast_detail(contents: ReportContents) -> Iterator[Part]:
    """The contrast that each size needs, with a panel for each setting of the other factors."""
    design = contents.factors
    size = size_factor(design)
    contrasts = _contrasts(contents)
    if size is None or not contrasts or shown_fits(contents.psychometric_fits):
        return
    varied = [factor for factor in (size, contrast_factor(design)) if factor]
    rows = []
    for series in all_series(contents.dataset, "jackknife"):
        for setting in design.settings(varied):
            rows += _thresholds(contents, series, setting, size, contrasts)
    if not rows:
        return
    label = _size_label(contents, size)
    table = pd.DataFrame(rows)
    yield _figure(contents, table, label)
    shown = {
        READER_COLUMN: [reader_label(row) for row in rows],
        "at": table["at"],
        label: [ShownNumber(row["size"], f"{row['size']:.3g}") for row in rows],
        "threshold contrast": [ShownEstimate.of(row) for row in rows],
    }
    yield ReportTable("threshold-contrast", pd.DataFrame(shown), table, "The points of those curves.", folded=True)


def _contrasts(contents: ReportContents) -> dict[str, float]:
    """The size of each condition's contrast, from a factor or else from its signal, where it has one above 0."""
    factor = contrast_factor(contents.factors)
    contrasts = {}
    for name, levels in contents.factors.factors.items():
        signal = contents.study.protocol.conditions[name].signal if contents.study else None
        if factor:
            contrasts[name] = abs(float(levels[factor]))
        elif signal and "amplitude" in signal.model_fields_set and not signal.amplitude.is_random:
            contrasts[name] = abs(signal.amplitude.median)
    return {name: contrast for name, contrast in contrasts.items() if contrast > 0}


def _mm_per_unit(contents: ReportContents, size: str, condition: str) -> float | None:
    """A signal's own size is in pixels, unless its name says otherwise. Any other factor is in the user's units."""
    geometry = contents.dataset.geometries.get(condition)
    is_in_pixels = size.startswith("signal.") and not size.endswith("_mm")
    return geometry.pixel_mm if geometry and is_in_pixels else None


def _is_converted(contents: ReportContents, size: str) -> bool:
    return all(_mm_per_unit(contents, size, condition) for condition in contents.factors.factors)


def _size_label(contents: ReportContents, size: str) -> str:
    name = size.removesuffix("_mm").replace("signal.", "signal ")
    if size.endswith("_mm") or _is_converted(contents, size):
        return f"{name} (mm)"
    return f"{name} (pixels)" if size.startswith("signal.") else name


def _thresholds(
    contents: ReportContents, series: Series, setting: Setting, size: str, contrasts: dict[str, float]
) -> list[Row]:
    rows = []
    for level in sorted(contents.factors.levels(size)):
        conditions = contents.factors.with_level(setting, size, level)
        known = {name: contrasts[name] for name in conditions if name in contrasts and name in series.groups}
        if not known:
            continue
        scale = _mm_per_unit(contents, size, conditions[0]) if _is_converted(contents, size) else None
        row = {"reader": series.reader, "kind": series.kind, "at": str(setting), "size": float(level) * (scale or 1)}
        with suppress(Unavailable):
            rows.append(row | threshold_contrast(series, known))
    return rows


def _figure(contents: ReportContents, table: pd.DataFrame, size_label: str) -> ReportFigure:
    settings = list(table["at"].unique())
    shown = even_sample(settings)
    drawn = table["estimate"].where(table["high"] < np.inf, table["low"])
    within = (drawn.min() / _WIDEST, drawn.max() * _WIDEST)
    figure, panels = facets(len(shown), sharex=True, sharey=True)
    for axes, setting in zip(panels, shown, strict=True):
        axes.set(xscale="log", yscale="log")
        by_reader = table[table["at"] == setting].groupby("reader", sort=False, dropna=False)
        for number, (model, rows) in enumerate(by_reader):
            places = dodged(rows["size"], number, by_reader.ngroups)
            style = contents.style(None if pd.isna(model) else str(model))
            draw_estimates(axes, places, rows, style, joined=True, within=within)
        set_title(axes, setting)
    for axes in panels:
        plain_log_axis(axes.yaxis)
        plain_log_axis(axes.xaxis, ticks=table["size"].to_numpy())
    figure.supxlabel(size_label)
    figure.supylabel("threshold contrast")
    add_legend(figure)
    return ReportFigure(
        "contrast-detail",
        figure,
        f"The contrast that would give a d′ of {CRITERION:g}, if d′ is proportional to contrast. Lower is better.",
        "That holds for a linear observer of linearly processed images, and only roughly for others.",
        "Scores that are perfect, or of fewer than five cases, are not used.",
        "Those near chance give a lower limit, or no point.",
        interval_caption(figure),
        sample_caption(len(shown), len(settings), "settings of the other factors"),
    )
