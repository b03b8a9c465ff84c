"""The report's section on estimation errors."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from readerlab.report.contents import ReportContents
from readerlab.report.parts import FAINT, WIDTH, Grid, Part, Picture, facets
from readerlab.report.wording import results_grid

_MOST_POINTS = 600
_MOST_COLUMNS = 5


def estimation_errors(contents: ReportContents) -> Iterator[Part]:
    results = contents.scores.results
    errors = results[results["measure"].str.match("bias_|rmse_")]
    if errors.empty:
        return
    names = list(dict.fromkeys(measure.partition("_")[2] for measure in errors["measure"]))
    groups = {None: contents.readers} | {
        model: [cell for cell in contents.cells if cell.reader == model] for model in contents.models
    }
    shown = [(model, cells) for model, cells in groups.items() if any(cell.present.estimate for cell in cells)][
        :_MOST_COLUMNS
    ]
    figure, panels = facets(
        len(names) * len(shown), min(2.4, WIDTH / len(shown) * 0.85), len(shown), sharex="row", sharey="row"
    )
    for at, axes in enumerate(panels):
        name, (model, cells) = names[at // len(shown)], shown[at % len(shown)]
        sides = [cell.absent if name.startswith("phi_") else cell.present for cell in cells]
        pairs = [
            np.stack([side.truth[name], side.estimate[name]])
            for side in sides
            if name in side.estimate and name in side.truth
        ]
        if pairs:
            points = np.concatenate(pairs, axis=1)
            points = points[:, np.random.default_rng(0).permutation(points.shape[1])[:_MOST_POINTS]]
            axes.axline((float(np.nanmean(points[0])),) * 2, slope=1, color=FAINT, linewidth=0.8, zorder=0)
            axes.plot(*points, ".", color=contents.look(model)["color"], markersize=2.5, alpha=0.5, rasterized=True)
        axes.set(xlabel=f"true {name}", ylabel=f"estimated {name}" * (at % len(shown) == 0))
        axes.set_title(contents.look(model)["label"] * (at < len(shown)))
    caption = (
        f"Estimate against truth, over all conditions, for up to {_MOST_POINTS} trials. "
        "Points far from the line are signals that were not found."
    )
    yield Picture("estimates", figure, caption)
    main = errors[errors["reader"].isna() | (errors["kind"] == "observer")]
    yield Grid(
        "estimation-errors",
        results_grid(main, "measure"),
        errors,
        "Bias and root-mean-square error, wherever an estimate was given.",
        len(contents.conditions) > 3,
    )
