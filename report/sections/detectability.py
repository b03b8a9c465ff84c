"""The Hotelling SNR of a known signal, by its position and its size."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from readerlab.protocols.signals import is_size
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure, ReportTable
from readerlab.report.plotting import SeriesStyle, add_legend, even_sample, facets, sample_caption, set_title
from readerlab.report.section import section

_MOST_ROWS = 200_000
"""Of the CSV, which is also inside the page."""


@section("Detectability", position=80)
def detectability_maps(contents: ReportContents) -> Iterator[Part]:
    """For each condition with an observer that was asked for its `detectability_map`."""
    maps = {}
    for (condition, _), observation in contents.dataset.observations.items():
        if observation.detectability:
            table = pd.DataFrame(observation.detectability.parameters)
            maps[condition] = table.assign(snr=observation.detectability.snr)
    if not maps:
        return
    yield from _by_position(maps)
    yield from _by_size(maps)

    every = pd.concat([table.assign(condition=condition) for condition, table in maps.items()])
    ranges = every.groupby("condition", sort=False)["snr"].agg(["min", "median", "max"]).round(3).reset_index()
    if len(every) > _MOST_ROWS:
        sample = every.iloc[even_sample(range(len(every)), _MOST_ROWS)]
        caption = f"The SNR's range. The CSV has an even sample of the map's {len(every):,} points."
        yield ReportTable("detectability", ranges, sample, caption)
    else:
        yield ReportTable("detectability", ranges, every, "The SNR's range. The CSV has the map.")


def _by_position(maps: dict[str, pd.DataFrame]) -> Iterator[Part]:
    moving = [condition for condition, table in maps.items() if table[["x", "y"]].nunique().min() > 1]
    if not moving:
        return
    shown = even_sample(moving)
    figure, panels = facets(len(shown))
    for axes, condition in zip(panels, shown, strict=True):
        snr = maps[condition].pivot_table("snr", index="y", columns="x")
        figure.colorbar(axes.pcolormesh(snr.columns, snr.index, snr, rasterized=True), label="SNR")
        axes.set(xlabel="x (pixels)", ylabel="y (pixels)", aspect="equal")
        axes.invert_yaxis()
        set_title(axes, condition)
    yield ReportFigure(
        "detectability-position",
        figure,
        "The Hotelling SNR of a known signal at each position, averaged over its sizes.",
        sample_caption(len(shown), len(moving), "conditions"),
    )


def _by_size(maps: dict[str, pd.DataFrame]) -> Iterator[Part]:
    conditions_by_size: dict[str, list[str]] = {}
    for condition, table in maps.items():
        for parameter in table:
            if is_size(parameter) and table[parameter].nunique() > 1:
                conditions_by_size.setdefault(parameter, []).append(condition)
    for size, conditions in conditions_by_size.items():
        shown = even_sample(conditions)
        figure, (axes,) = facets(1)
        for number, condition in enumerate(shown):
            style = SeriesStyle.numbered(condition, number)
            snr = maps[condition].groupby(size)["snr"].mean()
            axes.plot(snr, color=style.colour, marker=style.marker, markersize=3, label=style.label)
        axes.set(xlabel=f"signal {size} (pixels)", ylabel="SNR")
        add_legend(figure)
        yield ReportFigure(
            f"detectability-{size}",
            figure,
            "The Hotelling SNR of a known signal of each size, averaged over its positions.",
            sample_caption(len(shown), len(conditions), "conditions"),
        )
