"""Dose saved: detectability against dose for each level of a factor, and the ratio at equal detectability."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from readerlab.analysis.factors.design import level_text
from readerlab.analysis.factors.dose_saved import DoseSaved, Ratio
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Note, Paragraph, Part, ReportFigure, ReportTable
from readerlab.report.plotting import (
    SeriesStyle,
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
from readerlab.report.tables import ratios_table
from readerlab.report.wording import ShownEstimate, ratio_heading, reader_label

_MOST_PANELS = 16
_DODGE = 1.015
"""The ratio of doses at which the two levels are drawn, so that their intervals don't hide each other."""


@section("Dose saved", position=25)
def dose_saved(contents: ReportContents) -> Iterator[Part]:
    """For each factor that is compared, the ratios, their curves, and why any were refused."""
    for number, saved in enumerate(contents.dose_saved, 1):
        if saved.ratios:
            rows = pd.DataFrame([ratio.row for ratio in saved.ratios])
            caption = (
                f"{ratio_heading(rows)}, with 95% intervals. Below 1, the first needs less. "
                f"The slope is that of ln d′ against ln {saved.along}."
            )
            yield ReportTable(f"dose-saved-{number}", ratios_table(rows), rows, caption)
            yield from _figure(saved, f"dose-{number}")
        yield from (Note(note) for note in saved.notes)


@section("Methods", position=113)
def dose_method(contents: ReportContents) -> Iterator[Part]:
    """How the ratios were found, for a paper."""
    along = next((saved.along for saved in contents.dose_saved if saved.ratios), None)
    if along:
        yield Paragraph(
            f"For each observer, d′ was fitted by quasi-likelihood as a power of {along}, with one exponent for the "
            f"two levels that were compared, so that one ratio of {along} gives them equal d′ throughout. An overall "
            "ratio gave each setting of the other factors its own intercept. Intervals were Fieller's, from the "
            "covariance of the scores over cases and, by Obuchowski and Rockette's method, over any readers."
        )


def _figure(saved: DoseSaved, name: str) -> Iterator[Part]:
    ratios = [ratio for ratio in saved.ratios if ratio.setting is not None]
    shown = even_sample(ratios, _MOST_PANELS)
    if not shown:
        return
    settings = len({ratio.row.get("at") for ratio in shown})
    columns = settings if settings in (2, 4) else 3
    figure, panels = facets(len(shown), 2.6, columns, sharex=True)
    for axes, ratio in zip(panels, shown, strict=True):
        _draw_curves(axes, saved, ratio)
        place = [reader_label(ratio.row), *([ratio.row["at"]] if "at" in ratio.row else [])]
        set_title(axes, ", ".join(place), f"ratio {ShownEstimate.of(ratio.row)}", columns=columns)
    figure.supxlabel(saved.along)
    figure.supylabel("d′")
    add_legend(figure)
    yield ReportFigure(
        name,
        figure,
        f"Detectability against {saved.along}, on logarithmic axes. The ratio is the lines' distance apart from left "
        "to right. Scores that are perfect, or at or below chance, are fitted but can't be drawn.",
        interval_caption(figure),
        sample_caption(len(shown), len(ratios), "comparisons"),
    )


def _draw_curves(axes: Axes, saved: DoseSaved, ratio: Ratio) -> None:
    curves, points = ratio.curves, ratio.curves.points
    levels = [level_text(level) for level in saved.design.levels(saved.compare)]
    scores = curves.series.dprimes(points.conditions).assign(dose=np.exp(points.log_doses), first=points.is_first)
    scores = scores[np.isfinite(scores["estimate"]) & (scores["estimate"] > 0)]
    ends = np.array([min(points.log_doses), max(points.log_doses)])
    axes.set(xscale="log", yscale="log")
    lowest = min(curves.dprime(ends, first).min() for first in (True, False))
    for first, level in ((True, ratio.row["a"]), (False, ratio.row["b"])):
        style = SeriesStyle.numbered(f"{saved.compare} {level}", levels.index(level))
        rows = scores[scores["first"] == first]
        places = rows["dose"].to_numpy() * (1 / _DODGE if first else _DODGE)
        draw_estimates(axes, places, rows, style, within=(lowest / 4, np.inf))
        axes.plot(np.exp(ends), curves.dprime(ends, first), color=style.colour, linewidth=1)
    plain_log_axis(axes.yaxis)
    plain_log_axis(axes.xaxis, ticks=np.exp(points.log_doses))
