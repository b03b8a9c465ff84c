"""Report sections that show a study's own images."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from readerlab.analysis.measures.catalogue import MEASURES
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.scoring import setting_of
from readerlab.core.types import Array
from readerlab.report.contents import ReportContents
from readerlab.report.parts import ANSWER, MOST_PANELS, TRUTH, WIDTH, Grid, Part, Picture, facets
from readerlab.study.folder import Study

_COLUMNS = 6


def _ring(axes: Axes, values: Mapping[str, float], colour: str, side: int) -> None:
    """Just outside the signal, so as not to hide it."""
    if {"x", "y"} <= set(values) and not np.isnan(values["x"] + values["y"]):
        radius = 2 * values["sigma"] if "sigma" in values else values.get("radius", side / 20)
        axes.add_patch(
            Circle(
                (values["x"], values["y"]), np.nan_to_num(radius) + side / 20, fill=False, color=colour, linewidth=1.2
            )
        )


def _pairs(study: Study, trials: list[tuple[str, int, str]]) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """Each trial's signal-present image above its signal-absent one, as readers saw them."""
    columns, bands = min(len(trials), _COLUMNS), -(-len(trials) // _COLUMNS)
    cell = min(WIDTH / columns, 2.2)
    figure = Figure(figsize=(cell * columns + 0.2, bands * (2 * cell + 0.25)), layout="constrained")
    grid, panels = figure.add_gridspec(2 * bands, columns), []
    for at, (condition, trial, title) in enumerate(trials):
        grey = study.window(condition).grey(study.images(condition, trial, trial + 1)[0])
        pair = [
            figure.add_subplot(grid[at // columns * 2 + side, at % columns], xticks=[], yticks=[], frame_on=False)
            for side in (0, 1)
        ]
        for axes, image, label in zip(pair, grey, ("signal present", "signal absent"), strict=False):
            axes.imshow(
                image[:: -(-len(image) // 1024), :: -(-len(image) // 1024)],
                cmap="gray",
                vmin=0,
                vmax=255,
                extent=(-0.5, image.shape[1] - 0.5, len(image) - 0.5, -0.5),
            )
            axes.set_ylabel(label * (at % columns == 0))
        pair[0].set_title(textwrap.fill(title, 24), fontsize=8)
        _ring(
            pair[0],
            {name: values[trial] for name, values in study.truth(condition).items()},
            TRUTH,
            max(grey.shape[1:]),
        )
        panels.append((pair[0], pair[1]))
    return figure, panels


def examples(contents: ReportContents) -> Iterator[Part]:
    if study := contents.study:
        each = max(1, _COLUMNS // len(contents.pictured))
        named = len(study.conditions) > 1
        trials = [
            (name, at, f"{name}, " * named + f"case {at + 1}")
            for name in contents.pictured
            for at in range(min(each, study.trials(name)))
        ]
        yield Picture(
            "examples",
            _pairs(study, trials)[0],
            "Through the readers' display window. A ring, which readers did not see, marks the signal.",
        )


def costliest_trials(contents: ReportContents) -> Iterator[Part]:
    study, frame = contents.study, contents.dataset.table.frame
    if not study or not contents.readers or "correct" not in frame:
        return
    setting, measure = setting_of(contents.dataset), MEASURES[contents.headline[-1]]
    own = frame[frame["reader_kind"] == contents.panel.averaged]
    costs = pd.Series(np.nan, own.index)
    groups = own.groupby(["condition", "reader"], observed=True).groups
    for cell in contents.readers:
        try:
            values = measure.kernel(cell, setting).margins[0]
        except Unavailable:
            return
        costs[groups[cell.condition, cell.reader]] = 1 - values if measure.better > 0 else values
    by_case = own.assign(cost=costs).groupby(["condition", "case"], observed=True)
    worst = by_case["cost"].mean().nlargest(_COLUMNS)
    if not len(worst := worst[worst > 0]):
        return
    answers = [by_case.get_group(key) for key in worst.index]
    titles = [
        f"{key[0]}, " * (len(study.conditions) > 1)
        + f"case {key[1]}: {int((rows['correct'] == 0).sum())} of {len(rows)} wrong"
        for key, rows in zip(worst.index, answers, strict=True)
    ]
    figure, panels = _pairs(
        study, [(condition, int(case) - 1, title) for (condition, case), title in zip(worst.index, titles, strict=True)]
    )
    marked = {"x", "y"} <= set(study.protocol.task.estimate)
    for pair, rows in zip(panels, answers, strict=True) if marked else ():
        for axes, side in zip(pair, ("present", "absent"), strict=True):
            marks = rows.reindex(columns=[f"{side}_x", f"{side}_y"]).to_numpy(float)
            axes.plot(marks[:, 0], marks[:, 1], "+", color=ANSWER, markersize=6, scalex=False, scaley=False)
    yield Picture(
        "costliest",
        figure,
        "The cases that cost readers most. A ring marks the signal." + " Crosses are readers' marks." * marked,
    )


def signed(axes: Axes, image: Array, title: str) -> None:
    reach = np.abs(image).max() or 1
    axes.imshow(image, cmap="RdBu_r", vmin=-reach, vmax=reach)
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.set_title(textwrap.fill(title, 24), fontsize=8)


def detectability_maps(contents: ReportContents) -> Iterator[Part]:
    maps = {
        key: pd.DataFrame(own)
        for key, observation in contents.dataset.observations.items()
        if (own := observation.group("map"))
    }
    if not maps:
        return
    shown = list(maps.items())[:MOST_PANELS]
    spatial = [(key, table) for key, table in shown if table[["x", "y"]].nunique().min() > 1]
    if spatial:
        figure, panels = facets(len(spatial))
        for axes, ((condition, _), table) in zip(panels, spatial, strict=True):
            grid = table.pivot_table("snr", "y", "x")
            figure.colorbar(axes.pcolormesh(grid.columns, grid.index, grid, rasterized=True), label="SNR")
            axes.set(title=textwrap.fill(condition, 40), xlabel="x", ylabel="y", aspect="equal")
            axes.invert_yaxis()
        yield Picture(
            "detectability-position",
            figure,
            "The Hotelling SNR of a known signal at each position, averaged over its sizes.",
        )
    for size in {
        name for _, table in shown for name in ("sigma", "radius") if name in table and table[name].nunique() > 1
    }:
        figure, (axes,) = facets(1)
        for (condition, _), table in shown:
            axes.plot(table.groupby(size)["snr"].mean() if size in table else [], label=f" {condition}")
        axes.set(xlabel=size, ylabel="SNR")
        axes.legend()
        yield Picture(
            f"detectability-{size}",
            figure,
            "The Hotelling SNR of a known signal of each size, averaged over its positions.",
        )
    table = pd.concat([own.assign(condition=condition) for (condition, _), own in shown])
    ranges = table.groupby("condition", sort=False)["snr"].agg(["min", "median", "max"]).round(3).reset_index()
    yield Grid(
        "detectability", ranges, table.iloc[:: -(-len(table) // 200_000)], "The SNR's range. The CSV has the map."
    )
