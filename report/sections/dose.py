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
    GRID_COLOUR,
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
from readerlab.report.section import METHODS, section
from readerlab.report.tables import ratios_table
from readerlab.report.wording import ShownEstimate, ratio_heading, reader_label

_MOST_PANELS = 16
_DODGE = 1.025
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


@section(METHODS, position=113)
def dose_method(contents: ReportContents) -> Iterator[Part]:
    """How the ratios were found, for a paper."""
    along = next((saved.along for saved in contents.dose_saved if saved.ratios), None)
    if along:
        sample = "over cases"
        if len(contents.readers) > 1:
            is_fixed = contents.dataset.options.fixed_readers
            sample += ", with the readers fixed" if is_fixed else " and over readers (Obuchowski and Rockette 1995)"
        yield Paragraph(
            f"For each observer, d′ was fitted by quasi-likelihood as a power of {along}, with one exponent for the "
            f"two levels that were compared, so that one ratio of {along} gives them equal d′ throughout. An overall "
            "ratio gave each setting of the other factors its own intercept. Intervals inverted a score test, with the "
            f"covariance of the scores {sample}."
        )


def _figure(saved: DoseSaved, name: str) -> Iterator[Part]:
    ratios = [ratio for ratio in saved.ratios if ratio.setting is not None]
    shown = even_sample(ratios, _MOST_PANELS)
    if not shown:
        return
    settings = len({ratio.row.get("at") for ratio in shown})
    columns = settings if settings in (2, 4) else 3
    figure, panels = facets(len(shown), 2.6, columns, sharex=True, sharey=True)
    points = []
    for axes, ratio in zip(panels, shown, strict=True):
        scores = _scores(ratio)
        _draw_curves(axes, saved, ratio, scores)
        points.append(scores.drop(columns="first").assign(observer=reader_label(ratio.row)))
        place = [reader_label(ratio.row), *([ratio.row["at"]] if "at" in ratio.row else [])]
        levels = [f"{ratio.row['a']} / {ratio.row['b']}"] if len(saved.design.levels(saved.compare)) > 2 else []
        set_title(axes, ", ".join(place), *levels, f"ratio {ShownEstimate.of(ratio.row)}", columns=columns)
    figure.supxlabel(saved.along)
    figure.supylabel("d′")
    add_legend(figure)
    drawn = pd.concat(points)
    yield ReportFigure(
        name,
        figure,
        f"Detectability against {saved.along}, on a logarithmic axis, with the fitted curves. The ratio is the curves' "
        "distance apart from left to right.",
        "Perfect scores are fitted, but can't be drawn." if np.isinf(drawn["estimate"]).any() else "",
        interval_caption(figure),
        sample_caption(len(shown), len(ratios), "comparisons"),
        points=drawn,
    )


def _scores(ratio: Ratio) -> pd.DataFrame:
    """The d′ of each condition behind a ratio, and what the curves give there."""
    curves, points = ratio.curves, ratio.curves.points
    log_doses = np.array(points.log_doses)
    fitted = np.where(points.is_first, curves.dprime(log_doses, first=True), curves.dprime(log_doses, first=False))
    scores = curves.series.dprimes(points.conditions)
    return scores.assign(fitted=fitted, condition=points.conditions, dose=np.exp(log_doses), first=points.is_first)


def _draw_curves(axes: Axes, saved: DoseSaved, ratio: Ratio, scores: pd.DataFrame) -> None:
    levels = [level_text(level) for level in saved.design.levels(saved.compare)]
    doses = np.geomspace(scores["dose"].min(), scores["dose"].max())
    axes.set_xscale("log")
    for first, level in ((True, ratio.row["a"]), (False, ratio.row["b"])):
        style = SeriesStyle.numbered(f"{saved.compare} {level}", levels.index(level))
        rows = scores[(scores["first"] == first) & np.isfinite(scores["estimate"])]
        draw_estimates(axes, rows["dose"].to_numpy() * (1 / _DODGE if first else _DODGE), rows, style)
        axes.plot(doses, ratio.curves.dprime(np.log(doses), first), color=style.colour, linewidth=1)
    axes.grid(axis="y", color=GRID_COLOUR)
    plain_log_axis(axes.xaxis, ticks=scores["dose"].to_numpy())
