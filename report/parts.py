"""The pieces that a report is made of."""

from __future__ import annotations

import base64
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from readerlab.core.sheets import csv_text

WIDTH = 9.0
MOST_PANELS = 12
READERS, FAINT, TRUTH, ANSWER = "#000000", "#9a9a9a", "#009E73", "#E69F00"
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's, which survive the common kinds of colour blindness. Markers differ too."""
MARKERS = "sD^vP<>X*"

_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "readerlab",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "image.interpolation": "none",
}


@contextmanager
def report_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def facets(count: int, height: float = 2.9, columns: int = 3, **sharing: Any) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 and columns == 3 else min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH if columns > 1 else 0.8 * WIDTH, rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def add_legend(figure: Figure) -> None:
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    room = int(figure.get_figwidth() * 13 / (max(map(len, entries), default=0) + 6))
    if entries and len(figure.axes) == 1:
        figure.legend(entries.values(), entries, loc="outside right center")
    elif entries:
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=max(1, min(len(entries), room)))


def plain_log_axis(axis: Any) -> None:
    """Ticks as ordinary numbers, since mathematical text is off to keep users' names literal."""
    from matplotlib.ticker import LogLocator

    axis.set_major_locator(
        LogLocator(
            subs=(1, 2, 5) if math.log10(max(axis.get_data_interval()) / max(axis.get_minpos(), 1e-300)) < 2.5 else (1,)
        )
    )
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def _data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@dataclass
class Text:
    words: str
    style: str = "paragraph"
    """Or "note", or "code"."""


class Attached:
    @property
    def files(self) -> dict[str, bytes]:
        raise NotImplementedError

    @property
    def addresses(self) -> dict[str, str]:
        kinds = {"svg": "image/svg+xml", "pdf": "application/pdf", "csv": "text/csv"}
        return {name: _data_address(kinds[name[-3:]], content) for name, content in self.files.items()}


@dataclass
class Picture(Attached):
    name: str
    figure: Figure
    caption: str
    style: str = "picture"

    @cached_property
    def files(self) -> dict[str, bytes]:
        files = {}
        for kind, unstamped in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
            self.figure.savefig(out := io.BytesIO(), format=kind, dpi=150, metadata=unstamped)
            self.figure.set_layout_engine("none")  # The layout is the slow part, and is the same for both.
            files[f"{self.name}.{kind}"] = out.getvalue()
        return files


@dataclass
class Grid(Attached):
    name: str
    shown: pd.DataFrame
    data: pd.DataFrame
    """At full precision, for the CSV."""
    caption: str
    folded: bool = False
    style: str = "grid"

    @cached_property
    def files(self) -> dict[str, bytes]:
        return {f"{self.name}.csv": csv_text(self.data).encode()}


Part = Text | Picture | Grid


def listing(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
