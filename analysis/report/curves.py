"""Report sections that plot curves: operating characteristics, risk, and psychometric functions."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..measures.catalogue import Setting
from ..measures.curves import curve_table
from ..measures.outcomes import outcome_costs
from ..measures.psychometric import psychometric
from ..psychometrics import psychometric_fits, shown_fits, threshold_results
from ..wording import results_grid
from .material import Material
from .parts import (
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


def _readers_ends(axes: Axes, material: Material, condition: str) -> bool:
    """Choices alone give no curve, but they do give where it would end."""
    costs = material.evidence.costs
    own = [
        outcome_costs(cell, costs)
        for cell in material.readers
        if costs and cell.condition == condition and not cell.rated
    ]
    ends = [(one.false_positive.mean(), one.hit.mean()) for one in own]
    if ends := [end for end in ends if not np.isnan(end).any()]:
        axes.plot(*np.transpose(ends), "o", color=READERS, markersize=4, label=f"{material.panel.label}' end points")
    return bool(ends)


def operating_curves(material: Material) -> Iterator[Part]:
    cells = [
        cell
        for cell in material.cells
        if cell.condition in material.pictured and cell.kind in ("observer", material.panel.averaged)
    ]
    points = curve_table(cells, Setting(material.evidence.costs if len(material.rows("common_area")) else None))
    rated = any(cell.rated for cell in material.readers)
    for name, (x_label, y_label, caption) in _CURVES.items():
        own = points[points["curve"] == name]
        if own.empty or (name in ("roc", "eroc") and not rated) or (name == "eroc" and not len(material.rows("eroc"))):
            continue
        figure, panels = facets(len(material.pictured), sharex=True, sharey=True)
        ended = False
        for axes, condition in zip(panels, material.pictured, strict=True):
            for (reader, kind), curve in own[own["condition"] == condition].groupby(["reader", "kind"], sort=False):
                look = material.look(reader if kind == "observer" else None, marker="", linewidth=1.6)
                look |= (
                    {"color": FAINT if material.models else READERS, "linewidth": 0.8, "zorder": 1}
                    if kind != "observer"
                    else {}
                )
                dashes = "--" if kind == "observer" and "fixed estimator" in reader else "-"
                axes.plot(*_thinned(curve)[["x", "y"]].to_numpy().T, linestyle=dashes, **look)
            ended |= name == "rb_eroc" and _readers_ends(axes, material, condition)
            axes.set(title=textwrap.fill(condition, 40) * bool(material.conditions[1:]))
        figure.supxlabel(x_label, fontsize=9)
        figure.supylabel(y_label, fontsize=9)
        add_legend(figure)
        yield Picture(
            name.replace("_", "-"),
            figure,
            caption + " Choices give only the right end of a reader's curve; the rest needs ratings." * ended,
        )


def psychometric_functions(material: Material) -> Iterator[Part]:
    every = psychometric_fits(material.evidence)
    if not (fits := shown_fits(every)):
        return
    curves = list(dict.fromkeys((condition, f"{size:g}") for condition, size, *_ in fits))[:MOST_PANELS]
    alternatives = material.cells[0].alternatives if material.cells else 2
    figure, panels = facets(len(curves), sharey=True)
    for (condition, size, reader, kind), fit in fits.items():
        if (condition, f"{size:g}") in curves:
            axes, model = panels[curves.index((condition, f"{size:g}"))], reader if kind == "observer" else None
            levels, alpha = np.linspace(fit.levels[0], fit.levels[-1], 100), 1 if model else 0.5
            curve = psychometric(levels, **fit.estimates, alternatives=alternatives)
            axes.plot(levels, curve, **material.look(model, marker="", linewidth=1, alpha=alpha))
            if np.median(fit.n_trials) >= 10:
                dots = material.look(model, label="", linestyle="none", markersize=2.5, alpha=alpha)
                axes.plot(fit.levels, fit.n_correct / fit.n_trials, **dots)
            axes.set(title=textwrap.fill(condition, 40), xlabel="signal level", ylabel="proportion correct")
    add_legend(figure)
    yield Picture(
        "psychometric",
        figure,
        "Cumulative normal functions with lapses. The threshold is halfway from chance to the ceiling.",
    )
    results = threshold_results(material.evidence, every)
    thresholds = results.results[results.results["measure"] == "threshold"]
    yield from _contrast_detail(material, thresholds)
    yield Grid(
        "thresholds",
        results_grid(results.results, "measure"),
        results.results,
        "Thresholds, widths and lapse rates.",
        len(fits) > 8,
    )
    yield from (Text(note, "note") for note in results.notes if note not in material.scores.notes)


def _contrast_detail(material: Material, thresholds: pd.DataFrame) -> Iterator[Part]:
    shown = thresholds[
        (thresholds["reader"].isna() | (thresholds["kind"] == "observer")) & (thresholds["estimate"] > 0)
    ]
    if shown["size"].nunique() < 2:
        return
    figure, (axes,) = facets(1, 3.6)
    for at, (reader, own) in enumerate(shown.sort_values("size").groupby("reader", sort=False, dropna=False)):
        look = (
            material.look(None if pd.isna(reader) else reader)
            if material.cells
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
