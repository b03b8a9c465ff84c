"""What the report's figures share: their style, panels, legends and intervals."""

from __future__ import annotations

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from readerlab.core.types import Array, Range
from readerlab.report.terms import measure_title, more_is_better
from readerlab.report.wording import is_capped

WIDTH = 9.0
"""Inches across a full figure."""
TELEPHONE_WIDTH = 5.0
"""The widest figure whose text can be read on a telephone without enlarging it. A single panel is this wide."""
MOST_PANELS = 12

BLACK = "#000000"
FAINT = "#9a9a9a"
GRID_COLOUR = "#e6e6e6"
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933")
"""Six of Okabe and Ito's and two of Tol's, which survive the common kinds of colour blindness. Markers differ too."""
MARKERS = "sD^vP<>X*"

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Users' names stay as they were typed.
    "svg.fonttype": "none",
    "svg.hashsalt": "readerlab",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 9,
    "legend.frameon": False,
    "image.interpolation": "none",
}
_CHARACTERS_PER_INCH = 13
_LEGEND_ROW_INCHES = 0.19
_MOST_TICKS = 8
_MOST_SPREADS = 3
_DODGE = 1.02

Item = TypeVar("Item")


@contextmanager
def report_style() -> Iterator[None]:
    """Make and render figures within this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@dataclass(frozen=True)
class SeriesStyle:
    """How one observer, or the readers, look in every figure."""

    label: str
    colour: str
    marker: str

    @classmethod
    def numbered(cls, label: str, number: int) -> SeriesStyle:
        """The nth of the styles that are easy to tell apart."""
        if label.startswith("_"):  # Matplotlib would leave it out of the legend.
            label = f" {label}"
        return cls(label, PALETTE[number % len(PALETTE)], MARKERS[number % len(MARKERS)])


def even_sample(items: Sequence[Item], most: int = MOST_PANELS) -> list[Item]:
    """All the items, or `most` of them evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, most)]


def sample_caption(shown: int, total: int, things: str) -> str:
    """The sentence that a figure owes its reader when it leaves something out. Otherwise it is empty."""
    return f"Only {shown} of the {total} {things} are shown." if shown < total else ""


def facets(count: int, height: float = 2.9, columns: int = 3, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, each `height` inches tall. `sharing` is Matplotlib's `sharex` and `sharey`."""
    if count == 4 and columns == 3:
        columns = 2
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    width = WIDTH if columns > 1 else TELEPHONE_WIDTH
    figure = Figure(figsize=(width, rows * height + 0.5), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for index in range(count, len(panels)):
        panels[index].remove()
        panels[index - columns].tick_params(labelbottom=True)  # The panel above is now the lowest.
    return figure, panels[:count]


def set_title(axes: Axes, *lines: str, columns: int = 3) -> None:
    """Title a panel that is one of `columns` across a figure."""
    axes.set_title("\n".join(textwrap.fill(line, 96 // max(columns, 3)) for line in lines))


def measure_axis_label(measure: str) -> str:
    """A measure's title, which says so if less is better."""
    title = textwrap.fill(measure_title(measure), 26)
    return title if more_is_better(measure) else f"{title}\n(less is better)"


def useful_range(rows: pd.DataFrame) -> Range:
    """Beyond this, one wild interval would squeeze all the others into a dot."""
    estimates, widths = rows["estimate"], rows["high"] - rows["low"]
    spread = pd.Series([estimates.max() - estimates.min(), widths.median()]).max()
    if not spread > 0:
        return -math.inf, math.inf
    return estimates.min() - _MOST_SPREADS * spread, estimates.max() + _MOST_SPREADS * spread


def add_legend(figure: Figure) -> None:
    """One legend for all of a figure's panels, outside them."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip((textwrap.fill(label, 40) for label in labels), handles, strict=True))
    if not entries:
        return
    is_narrow = figure.get_figwidth() <= TELEPHONE_WIDTH
    if len(figure.axes) == 1 and not is_narrow:
        figure.legend(entries.values(), entries.keys(), loc="outside right upper")
        return
    characters_per_entry = max(len(line) for label in entries for line in label.splitlines()) + 6
    columns = max(1, int(figure.get_figwidth() * _CHARACTERS_PER_INCH / characters_per_entry))
    if is_narrow:  # Its legend may take many rows, which must not flatten the panel.
        lines = sum(len(label.splitlines()) for label in entries)
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_INCHES * math.ceil(lines / columns))
    figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=columns)


def plain_log_axis(axis: Axis, ticks: Array | None = None) -> None:
    """Label a logarithmic axis with ordinary numbers, since mathematical text is off, at `ticks` if they are few."""
    lowest, highest = axis.get_view_interval()
    decades = math.log10(highest / lowest)
    if ticks is not None and len(np.unique(ticks)) <= _MOST_TICKS:
        axis.set_ticks(np.unique(ticks))
        axis.set_ticks([], minor=True)
    elif decades < 0.8:
        axis.set_major_locator(MaxNLocator(5))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
    axis.set_major_formatter("{x:.4g}")
    axis.set_minor_formatter("")


def dodged(sizes: pd.Series, number: int, count: int) -> Array:
    """Where the nth of `count` series goes on a logarithmic axis, so that their intervals don't hide each other."""
    return sizes.to_numpy() * _DODGE ** (number - (count - 1) / 2)


def draw_estimates(
    axes: Axes,
    places: Array,
    rows: pd.DataFrame,
    style: SeriesStyle,
    *,
    sideways: bool = False,
    joined: bool = False,
    within: Range = (-np.inf, np.inf),
) -> None:
    """Draw estimates with their intervals. Every interval in a figure is drawn by this.

    An end that the axis can't hold is drawn as an arrow to the panel's edge, which `interval_caption` explains. That
    is one that is unknown, not `within` bounds, or not above 0 on a logarithmic axis. A capped value has no marker,
    and its arrow starts at its limit.

    Parameters
    ----------
    axes : Axes
        Its scales must be set already.
    places : array
        Where each row goes along the other axis.
    rows : DataFrame
        With the columns `estimate`, `low` and `high`.
    style : SeriesStyle
        Their colour, marker and label.
    sideways : bool
        Whether values run along x rather than y.
    joined : bool
        Whether a line joins the estimates.
    within : (float, float)
        The furthest that an interval may stretch the axis.
    """
    estimates = rows["estimate"].to_numpy(float)
    ends = rows[["low", "high"]].to_numpy(float)
    capped = np.array([is_capped(row) for row in rows.to_dict("records")], bool)
    markers = np.where(capped, np.nan, estimates)
    limits = np.where(np.isinf(ends[:, 1]), ends[:, 0], ends[:, 1])
    starts = np.where(capped, limits, estimates)
    drawable = (ends > within[0]) & (ends < within[1])
    if (axes.get_xscale() if sideways else axes.get_yscale()) == "log":
        drawable &= ends > 0
    has_interval = ~np.isnan(ends).all(axis=1)

    bars = np.where(drawable, ends, starts[:, None])
    draw_bars = axes.hlines if sideways else axes.vlines
    draw_bars(places, bars[:, 0], bars[:, 1], color=style.colour, linewidth=1.2)
    for bar_ends in bars.T:  # On a logarithmic axis, Matplotlib before 3.11 makes no room for the bars.
        axes.update_datalim(np.column_stack((bar_ends, places) if sideways else (places, bar_ends)))
    axes.plot(
        *((markers, places) if sideways else (places, markers)),
        color=style.colour,
        marker=style.marker,
        markersize=4.5,
        linestyle="-" if joined else "none",
        linewidth=1.2,
        label=style.label,
    )
    open_ends = np.where(capped[:, None], np.isinf(ends), ~drawable)
    for row, edge in np.argwhere(open_ends & (has_interval & np.isfinite(starts))[:, None]):
        _draw_open_end(axes, places[row], starts[row], edge, style.colour, sideways)


def _draw_open_end(axes: Axes, place: float, estimate: float, edge: int, colour: str, sideways: bool) -> None:
    """An arrow from an estimate to the panel's lower edge (0) or its upper one (1)."""
    arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.2, "shrinkA": 0, "shrinkB": 0}
    if sideways:
        axes.annotate("", (edge, place), (estimate, place), axes.get_yaxis_transform(), "data", arrow)
    else:
        axes.annotate("", (place, edge), (place, estimate), axes.get_xaxis_transform(), "data", arrow)


def interval_caption(figure: Figure) -> str:
    """What the bars of `draw_estimates` are, and its arrows if the figure has any."""
    caption = "Bars are 95% intervals."
    if any(axes.texts for axes in figure.axes):
        caption += " An arrow marks one that goes on beyond the axis."
    return caption
