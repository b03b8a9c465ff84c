"""The templates recovered from the readers' choices, beside those of the models."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec, SubplotSpec
from scipy import ndimage

from readerlab.analysis.fitting.results import FREE_TEMPLATE, ConditionTemplates
from readerlab.analysis.fitting.templates import pictured_slices
from readerlab.analysis.observers.volume_forms import central_slice
from readerlab.core.geometry import Geometry, Position
from readerlab.core.types import Array
from readerlab.report.contents import ReportContents
from readerlab.report.parts import Part, ReportFigure
from readerlab.report.plotting import BLACK, FAINT, WIDTH, add_legend, even_sample, sample_caption
from readerlab.report.section import section
from readerlab.stimuli.spectra import radial_average

_MOST_CONDITIONS = 3
_MOST_COLUMNS = 8
_SLICE_INCHES = 0.75
_REACH = 24
"""Pixels that are pictured on each side of the signal."""
_MAY_BE_NOISE = "No observer was shown to describe these choices, so those three may hold nothing but noise."
_OF_VOLUMES = "Each row's slices share one scale, and the spectra are of the signal's central slice."


@section("Fitted observers", position=91)
def template_figures(contents: ReportContents) -> Iterator[Part]:
    """A figure for each of a few conditions: the templates as pictures, and their radial spectra."""
    recovered = contents.fits.templates if contents.fits else {}
    conditions = [condition for condition in contents.conditions if condition in recovered]
    shown = even_sample(conditions, _MOST_CONDITIONS)
    for number, condition in enumerate(shown, 1):
        where = f" in {condition}" if len(contents.conditions) > 1 else ""
        yield ReportFigure(
            f"templates-{number}",
            _draw(contents, condition, recovered[condition]),
            f"Templates{where}, around the signal, and below them their radial spectra. Red is a positive weight.",
            f"The first three come from the {contents.panel.label}' choices.",
            "The classification image is smoothed by one pixel.",
            "" if contents.fits and contents.fits.models else _MAY_BE_NOISE,
            _OF_VOLUMES if Geometry(recovered[condition].radial.shape).is_volume else "",
            sample_caption(len(shown), len(contents.conditions), "conditions"),
        )


def _draw(contents: ReportContents, condition: str, recovered: ConditionTemplates) -> Figure:
    models = {}
    for (observed_condition, name), observation in contents.dataset.observations.items():
        if observed_condition == condition and observation.template is not None:
            models[name] = observation.template
    classification_image = ndimage.gaussian_filter(recovered.together.classification_image, 1, axes=(-2, -1))
    pictures = [
        ("classification image", classification_image),
        ("regression", recovered.together.regression),
        (FREE_TEMPLATE, recovered.radial),
        *models.items(),
    ]

    rows, columns = (slice(max(0, round(at) - _REACH), round(at) + _REACH + 1) for at in recovered.centre[-2:])
    pictures = [(title, picture[..., rows, columns]) for title, picture in pictures]
    if classification_image.ndim > 2:
        figure, spectra = _draw_slices(pictures, pictured_slices(recovered.centre[0], len(classification_image)))
    else:
        figure, spectra = _draw_side_by_side(pictures)

    axes = figure.add_subplot(spectra, xlabel="cycles per pixel", ylabel="relative weight", xlim=(0, 0.25))
    axes.axhline(0, color=FAINT, linewidth=0.5)
    centre = recovered.centre
    for reader in recovered.readers.values():
        label = f"each {contents.reader_noun}'s regression"
        axes.plot(*_spectrum(reader.regression, centre), color=FAINT, linewidth=0.6, label=label)
    axes.plot(*_spectrum(recovered.together.classification_image, centre), ".", color=BLACK, label=pictures[0][0])
    axes.plot(*_spectrum(recovered.together.regression, centre), color=BLACK, linewidth=2, label="regression")
    axes.plot(*_spectrum(recovered.radial, centre), "--", color=BLACK, linewidth=1.2, label=FREE_TEMPLATE)
    for name, template in models.items():
        style = contents.style(name)
        axes.plot(*_spectrum(template, centre), color=style.colour, linewidth=1.2, label=style.label)
    add_legend(figure)
    return figure


def _draw_side_by_side(pictures: list[tuple[str, Array]]) -> tuple[Figure, SubplotSpec]:
    """The figure, and the place that is left in it for the spectra."""
    rows = math.ceil(len(pictures) / _MOST_COLUMNS)
    columns = math.ceil(len(pictures) / rows)
    figure, grid = _figure(rows, columns, min(WIDTH / columns, 2.0), 0.3)
    for number, (title, picture) in enumerate(pictures):
        axes = figure.add_subplot(grid[divmod(number, columns)])
        _draw_signed(axes, picture, picture)
        axes.set_title(textwrap.fill(title, 16), fontsize=8)
    return figure, grid[rows, :]


def _draw_slices(volumes: list[tuple[str, Array]], slices: list[int]) -> tuple[Figure, SubplotSpec]:
    """Likewise, with a row for each volume. Its slices share one scale, which shows how much each counts."""
    figure, grid = _figure(len(volumes), len(slices), _SLICE_INCHES, 0.05)
    for row, (title, volume) in enumerate(volumes):
        for column, number in enumerate(slices):
            axes = figure.add_subplot(grid[row, column])
            _draw_signed(axes, volume[number], volume[slices])
            if row == 0:
                axes.set_title(f"z = {number}", fontsize=8)
            if column == 0:
                axes.set_ylabel(textwrap.fill(title, 14), fontsize=8, rotation=0, ha="right", va="center")
    return figure, grid[len(volumes), :]


def _figure(rows: int, columns: int, picture_inches: float, gap_inches: float) -> tuple[Figure, GridSpec]:
    figure = Figure(figsize=(WIDTH, rows * (picture_inches + gap_inches) + 3.0), layout="constrained")
    return figure, figure.add_gridspec(rows + 1, columns, height_ratios=[*np.full(rows, picture_inches), 2.2])


def _draw_signed(axes: Axes, image: Array, scaled_to: Array) -> None:
    largest = np.abs(scaled_to).max() or 1
    axes.imshow(image, cmap="RdBu_r", vmin=-largest, vmax=largest)
    axes.set(xticks=[], yticks=[], frame_on=False)


def _spectrum(template: Array, centre: Position) -> tuple[Array, Array]:
    """The part of the spectrum that is symmetric about the signal, ring by ring, with a peak of 1.

    For a volume, it is that of the signal's central slice.
    """
    if Geometry(template.shape).is_volume:
        template, centre = template[central_slice(centre[0], len(template))], centre[1:]
    geometry = Geometry(template.shape)
    cycles = sum(frequency * place for frequency, place in zip(geometry.frequencies(), centre, strict=True))
    centred = geometry.fft(template) * np.exp(2j * np.pi * cycles)
    frequency, weights = radial_average(centred.real)
    return frequency, weights / (np.abs(weights).max() or 1)
