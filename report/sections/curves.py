"""Report sections that plot curves: operating characteristics, risk, and psychometric functions."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from readerlab.analysis.measures.catalogue import Setting
from readerlab.analysis.measures.curves import curve_table
from readerlab.analysis.measures.outcomes import outcome_costs
from readerlab.analysis.measures.psychometric import psychometric
from readerlab.analysis.psychometrics import psychometric_fits, shown_fits, threshold_results
from readerlab.report.contents import ReportContents
from readerlab.report.parts import (
    FAINT,
    MARKERS,
    MOST_PANELS,
    PALETTE,
    READERS,
    Grid,
    Part,
    Picture,
    Text,
    add_legend,
    facets,
    plain_log_axis,
)
from readerlab.report.wording import results_grid
from readerlab.study.levels import study_levels

_FALSE_POSITIVES = "false-positive fraction"
_CURVES = {
    "rb_eroc": (
        "mean cost on signal-absent images",
        "mean cost on signal-present images",
        "RB-EROC curves. Lower is better.",
    ),
    "risk": (
        "prevalence",
        "least mean cost",
        "Risk against prevalence, at each one's best threshold. Lower is better.",
    ),
    "roc": (_FALSE_POSITIVES, "true-positive fraction", "Empirical ROC curves."),
    "lroc": (_FALSE_POSITIVES, "fraction found and located", "Empirical LROC curves."),
    "eroc": (_FALSE_POSITIVES, "mean utility of hits", "Empirical EROC curves."),
}
_MOST_POINTS = 400


def _thinned(curve: pd.DataFrame) -> pd.DataFrame:
    return curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_POINTS).astype(int))]


def _readers_ends(axes: Axes, contents: ReportContents, condition: str) -> bool:
    """Choices alone give no curve, but they do give where it would end."""
    costs = contents.dataset.costs
    own = [
        outcome_costs(cell, costs)
        for cell in contents.readers
        if costs and cell.condition == condition and not cell.rated
    ]
    ends = [(one.false_positive.mean(), one.hit.mean()) for one in own]
    if ends := [end for end in ends if not np.isnan(end).any()]:
        axes.plot(*np.transpose(ends), "o", color=READERS, markersize=4, label=f"{contents.panel.label}' end points")
    return bool(ends)


def operating_curves(contents: ReportContents) -> Iterator[Part]:
    cells = [
        cell
        for cell in contents.cells
        if cell.condition in contents.pictured and cell.kind in ("observer", contents.panel.averaged)
    ]
    points = curve_table(cells, Setting(contents.dataset.costs if len(contents.rows("common_area")) else None))
    rated = any(cell.rated for cell in contents.readers)
    for name, (x_label, y_label, caption) in _CURVES.items():
        own = points[points["curve"] == name]
        if own.empty or (name in ("roc", "eroc") and not rated) or (name == "eroc" and not len(contents.rows("eroc"))):
            continue
        figure, panels = facets(len(contents.pictured), sharex=True, sharey=True)
        ended = False
        for axes, condition in zip(panels, contents.pictured, strict=True):
            for (reader, kind), curve in own[own["condition"] == condition].groupby(["reader", "kind"], sort=False):
                look = contents.look(reader if kind == "observer" else None, marker="", linewidth=1.6)
                look |= (
                    {"color": FAINT if contents.models else READERS, "linewidth": 0.8, "zorder": 1}
                    if kind != "observer"
                    else {}
                )
                dashes = "--" if kind == "observer" and "fixed estimator" in reader else "-"
                axes.plot(*_thinned(curve)[["x", "y"]].to_numpy().T, linestyle=dashes, **look)
            ended |= name == "rb_eroc" and _readers_ends(axes, contents, condition)
            axes.set(title=textwrap.fill(condition, 40) * bool(contents.conditions[1:]))
        figure.supxlabel(x_label, fontsize=9)
        figure.supylabel(y_label, fontsize=9)
        add_legend(figure)
        yield Picture(
            name.replace("_", "-"),
            figure,
            caption + " Choices give only the right end of a reader's curve; the rest needs ratings." * ended,
        )


def psychometric_functions(contents: ReportContents) -> Iterator[Part]:
    frame = contents.dataset.table.frame
    every = psychometric_fits(study_levels(contents.study, frame) if contents.study else frame)
    if not (fits := shown_fits(every)):
        return
    curves = list(dict.fromkeys((condition, f"{size:g}") for condition, size, *_ in fits))[:MOST_PANELS]
    alternatives = contents.cells[0].alternatives if contents.cells else 2
    figure, panels = facets(len(curves), sharey=True)
    for (condition, size, reader, kind), fit in fits.items():
        if (condition, f"{size:g}") in curves:
            axes, model = panels[curves.index((condition, f"{size:g}"))], reader if kind == "observer" else None
            levels, alpha = np.linspace(fit.levels[0], fit.levels[-1], 100), 1 if model else 0.5
            curve = psychometric(levels, **fit.estimates, alternatives=alternatives)
            axes.plot(levels, curve, **contents.look(model, marker="", linewidth=1, alpha=alpha))
            if np.median(fit.n_trials) >= 10:
                dots = contents.look(model, label="", linestyle="none", markersize=2.5, alpha=alpha)
                axes.plot(fit.levels, fit.n_correct / fit.n_trials, **dots)
            axes.set(title=textwrap.fill(condition, 40), xlabel="signal level", ylabel="proportion correct")
    add_legend(figure)
    yield Picture(
        "psychometric",
        figure,
        "Cumulative normal functions with lapses. The threshold is halfway from chance to the ceiling.",
    )
    results = threshold_results(contents.dataset, every)
    thresholds = results.results[results.results["measure"] == "threshold"]
    yield from _contrast_detail(contents, thresholds)
    yield Grid(
        "thresholds",
        results_grid(results.results, "measure"),
        results.results,
        "Thresholds, widths and lapse rates.",
        len(fits) > 8,
    )
    yield from (Text(note, "note") for note in results.notes if note not in contents.scores.notes)


def _contrast_detail(contents: ReportContents, thresholds: pd.DataFrame) -> Iterator[Part]:
    shown = thresholds[
        (thresholds["reader"].isna() | (thresholds["kind"] == "observer")) & (thresholds["estimate"] > 0)
    ]
    if shown["size"].nunique() < 2:
        return
    figure, (axes,) = facets(1, 3.6)
    for at, (reader, own) in enumerate(shown.sort_values("size").groupby("reader", sort=False, dropna=False)):
        look = (
            contents.look(None if pd.isna(reader) else reader)
            if contents.cells
            else {"color": PALETTE[at], "marker": MARKERS[at]}
        )
        errors = np.nan_to_num(
            [own["estimate"] - np.maximum(own["low"], own["estimate"] / 10), own["high"] - own["estimate"]]
        ).clip(0)
        axes.errorbar(
            own["size"],
            own["estimate"],
            errors,
            linestyle="-" if own["size"].is_unique else "none",
            markersize=4,
            **look,
        )
    axes.set(xscale="log", yscale="log", xlabel="signal size", ylabel="threshold amplitude")
    plain_log_axis(axes.xaxis)
    plain_log_axis(axes.yaxis)
    add_legend(figure)
    yield Picture("contrast-detail", figure, "Contrast-detail curves. Lower is better.")
