"""How close the estimates of the signal's parameters came."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from readerlab.analysis.measures.estimation import FAMILIES, IN_MM, millimetres_per_pixel
from readerlab.analysis.measures.readings import Readings
from readerlab.core.types import Array
from readerlab.protocols.angles import nearest_turn, period_of
from readerlab.protocols.signals import is_absent, is_position, is_size
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure, ReportTable
from readerlab.report.plotting import FAINT, WIDTH, facets, sample_caption
from readerlab.report.section import section
from readerlab.report.tables import READER_COLUMN
from readerlab.report.wording import BLANK, ShownEstimate, reader_label

_MOST_POINTS = 600
_MOST_COLUMNS = 5
_HEADINGS = {"bias": "bias", "rmse": "RMS error", "hit_bias": "bias, hits only", "hit_rmse": "RMS error, hits only"}


@section("Estimates", position=60)
def estimate_figure(contents: ReportContents) -> Iterator[Part]:
    """Estimate against truth, with a row for each parameter and a column for the readers and for each model."""
    if not contents.cells:
        return
    is_of_marks = contents.dataset.table.free_response is not None
    # A mark has a lesion only if it is near one, so its position would always seem right.
    parameters = [name for name in contents.dataset.parameters if not (is_of_marks and is_position(name))]
    estimates: dict[str | None, list[tuple[Array, Array]]] = {}
    for model in contents.series:
        cells = contents.reader_cells if model is None else [cell for cell in contents.cells if cell.reader == model]
        points = [_sampled_estimates(cells, name, contents.dataset.is_in_mm(name)) for name in parameters]
        if any(len(truth) for truth, _ in points):
            estimates[model] = points
    shown = list(estimates)[:_MOST_COLUMNS]
    if not shown:
        return

    height = min(2.4, 0.85 * WIDTH / len(shown))
    figure, panels = facets(len(parameters) * len(shown), height, len(shown), sharex="row", sharey="row")
    for row, parameter in enumerate(parameters):
        for column, model in enumerate(shown):
            axes = panels[row * len(shown) + column]
            style = contents.style(model)
            truth, estimate = estimates[model][row]
            if len(truth):
                axes.axline((truth.mean(), truth.mean()), slope=1, color=FAINT, linewidth=0.8, zorder=0)
                axes.plot(truth, estimate, ".", color=style.colour, markersize=2.5, alpha=0.5, rasterized=True)
            axes.set_xlabel(f"true {_with_unit(contents, parameter)}")
            if column == 0:
                axes.set_ylabel(f"estimated {_with_unit(contents, parameter)}")
            if row == 0:
                axes.set_title(style.label)
    points_are = "lesions that were found" if is_of_marks else "trials"
    has_misses = not is_of_marks and any(map(is_position, parameters))
    yield ReportFigure(
        "estimates",
        figure,
        f"Estimate against truth, for up to {_MOST_POINTS} {points_are}, drawn from all conditions.",
        "Signals that were not found are included, and may lie far from the line." if has_misses else "",
        "Each estimate of an angle is drawn in the turn nearest to the truth."
        if any(map(period_of, parameters))
        else "",
        sample_caption(len(shown), len(estimates), "observers that gave estimates"),
    )


@section("Estimates", position=61)
def estimation_errors(contents: ReportContents) -> Iterator[Part]:
    """The bias and the root-mean-square error of each estimate, with those of hits alone beside them."""
    errors = contents.rows(*contents.estimation_errors)
    if errors.empty:
        return
    means_and_models = errors[errors["reader"].isna() | (errors["kind"] == "observer")]
    table = pd.concat([_errors_of(contents, means_and_models, name) for name in contents.dataset.parameters])
    labels = ["estimate of", *(["condition"] if len(contents.conditions) > 1 else []), READER_COLUMN]
    columns = [heading for heading in _HEADINGS.values() if heading in table]
    caption = "Bias and root-mean-square (RMS) error of the estimates."
    if any(name.startswith("hit_") for name in contents.estimation_errors):
        caption += " Hits are the signals that were found."
    shown = table[labels + columns].fillna(BLANK)
    yield ReportTable("estimation-errors", shown, errors, caption, folded=len(contents.conditions) > 3)


def _errors_of(contents: ReportContents, errors: pd.DataFrame, parameter: str) -> pd.DataFrame:
    """One parameter's lines of the table."""
    subject = parameter + IN_MM if contents.dataset.is_in_mm(parameter) else parameter
    headings = {f"{family}_{subject}": _HEADINGS[family] for family in FAMILIES}
    rows = errors[errors["measure"].isin(headings)].to_dict("records")
    lines: dict[tuple[str, str], dict[str, object]] = {}
    for row, estimate in zip(rows, ShownEstimate.of_each(rows), strict=True):
        condition, reader = row["condition"], reader_label(row)
        labels = {"estimate of": _with_unit(contents, parameter), "condition": condition, READER_COLUMN: reader}
        lines.setdefault((condition, reader), dict(labels))[headings[row["measure"]]] = estimate
    in_order = sorted(lines, key=lambda line: contents.conditions.index(line[0]))
    return pd.DataFrame([lines[line] for line in in_order], dtype=object)


def _with_unit(contents: ReportContents, parameter: str) -> str:
    """A table's lengths are in its own units, unless a protocol gives its grid."""
    if contents.dataset.is_in_mm(parameter):
        return f"{parameter} (mm)"
    if period_of(parameter):
        return f"{parameter} (degrees)"
    if not contents.dataset.geometries or not (is_position(parameter) or is_size(parameter.removesuffix("_z"))):
        return parameter
    return f"{parameter} ({'slices' if parameter.endswith('z') else 'pixels'})"


def _sampled_estimates(cells: list[Readings], parameter: str, in_mm: bool) -> tuple[Array, Array]:
    """True values and their estimates, from the images or the lesions that have this parameter."""
    pairs = [np.empty((0, 2))]
    for cell in cells:
        side = cell.absent if is_absent(parameter) else cell.present
        if cell.marks:
            side = cell.marks.lesions
        if parameter in side.estimate and parameter in side.truth:
            unit = (in_mm and millimetres_per_pixel(parameter, cell.geometry)) or 1.0
            truth = side.truth[parameter]
            pairs.append(
                unit * np.column_stack([truth, truth + nearest_turn(side.estimate[parameter] - truth, parameter)])
            )
    points = np.concatenate(pairs)
    points = points[~np.isnan(points).any(axis=1)]
    points = np.random.default_rng(0).permutation(points)[:_MOST_POINTS]
    return points[:, 0], points[:, 1]
