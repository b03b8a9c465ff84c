"""How close the estimates of the signal's parameters came."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array
from readerlab.protocols.signals import is_absent
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure, ReportTable
from readerlab.report.plotting import FAINT, WIDTH, facets, sample_caption
from readerlab.report.section import section
from readerlab.report.tables import results_table

_MOST_POINTS = 600
_MOST_COLUMNS = 5


@section("Estimates", position=60)
def estimate_figure(contents: ReportContents) -> Iterator[Part]:
    """Estimate against truth, with a row for each parameter and a column for the readers and for each model."""
    parameters = _estimated_parameters(contents.cells)
    cells_by_model: dict[str | None, list[Readings]] = {None: contents.reader_cells}
    for name in contents.models:
        cells_by_model[name] = [cell for cell in contents.cells if cell.reader == name]
    estimators = [model for model, cells in cells_by_model.items() if _estimated_parameters(cells)]
    shown = estimators[:_MOST_COLUMNS]
    if not shown:
        return

    height = min(2.4, 0.85 * WIDTH / len(shown))
    figure, panels = facets(len(parameters) * len(shown), height, len(shown), sharex="row", sharey="row")
    for row, parameter in enumerate(parameters):
        for column, model in enumerate(shown):
            axes = panels[row * len(shown) + column]
            style = contents.style(model)
            truth, estimate = _sampled_estimates(cells_by_model[model], parameter)
            if len(truth):
                axes.axline((truth.mean(), truth.mean()), slope=1, color=FAINT, linewidth=0.8, zorder=0)
                axes.plot(truth, estimate, ".", color=style.colour, markersize=2.5, alpha=0.5, rasterized=True)
            axes.set_xlabel(f"true {parameter}")
            if column == 0:
                axes.set_ylabel(f"estimated {parameter}")
            if row == 0:
                axes.set_title(style.label)
    yield ReportFigure(
        "estimates",
        figure,
        f"Estimate against truth, for up to {_MOST_POINTS} trials drawn from all conditions.",
        "Points far from the line are signals that were not found.",
        sample_caption(len(shown), len(estimators), "observers that gave estimates"),
    )


@section("Estimates", position=61)
def estimation_errors(contents: ReportContents) -> Iterator[Part]:
    """The bias and the root-mean-square error of each estimate."""
    errors = contents.rows(*contents.estimation_errors)
    if errors.empty:
        return
    means_and_models = errors[errors["reader"].isna() | (errors["kind"] == "observer")]
    yield ReportTable(
        "estimation-errors",
        results_table(means_and_models, "measure"),
        errors,
        "Bias and root-mean-square error, wherever an estimate was given.",
        folded=len(contents.conditions) > 3,
    )


def _estimated_parameters(cells: list[Readings]) -> list[str]:
    """Those with both an estimate and a true value."""
    parameters: list[str] = []
    for cell in cells:
        for side in (cell.present, cell.absent):
            parameters.extend(name for name in side.estimate if name in side.truth)
    return list(dict.fromkeys(parameters))


def _sampled_estimates(cells: list[Readings], parameter: str) -> tuple[Array, Array]:
    """True values and their estimates, from the images that have this parameter."""
    pairs = [np.empty((0, 2))]
    for cell in cells:
        side = cell.absent if is_absent(parameter) else cell.present
        if parameter in side.estimate and parameter in side.truth:
            pairs.append(np.column_stack([side.truth[parameter], side.estimate[parameter]]))
    points = np.concatenate(pairs)
    points = points[~np.isnan(points).any(axis=1)]
    points = np.random.default_rng(0).permutation(points)[:_MOST_POINTS]
    return points[:, 0], points[:, 1]
