"""A look at a protocol's images before making them all."""

from __future__ import annotations

import base64
import html
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import LogLocator

from readerlab.core.geometry import Geometry
from readerlab.core.text import counted
from readerlab.core.types import Array
from readerlab.report.plotting import PALETTE, even_sample
from readerlab.report.views import ImageViews, lesions_by_trial, points_to_cut_through
from readerlab.stimuli.display import Window
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.sources import Source
from readerlab.stimuli.spectra import radial_average
from readerlab.study.cases import Cases

_COLUMNS = 5
_SPECTRUM_SHAPE = (32, 512, 512)
_BLUE, _ORANGE = PALETTE[:2]


@dataclass(frozen=True)
class Preview:
    """What `preview` drew.

    Attributes
    ----------
    path : pathlib.Path
        The picture's file.
    clipped : dict of str to float
        For each condition shown, the fraction of pixels outside its display window.
    not_shown : list of str
        The other conditions. Of more than 12, an evenly spaced few are shown.

    Examples
    --------
    >>> from readerlab import api
    >>> api.preview({"image": {"size": 16}, "noise": {"sigma": 1}, "signal": {"sigma": 2}}).path.name
    'preview.png'
    """

    path: Path
    clipped: dict[str, float]
    not_shown: list[str]

    def _repr_html_(self) -> str:
        caption = f"<p>Preview in {html.escape(str(self.path))}</p>"
        if self.path.suffix.lower() != ".png" or not self.path.is_file():
            return caption
        picture = base64.b64encode(self.path.read_bytes()).decode()
        return f'<img alt="Sample images and their spectra" src="data:image/png;base64,{picture}">{caption}'


def draw_preview(sources: Mapping[str, Source], windows: Mapping[str, Window]) -> tuple[Figure, dict[str, float]]:
    """A few images of each condition beside its spectrum, and the fraction of pixels that its window clips."""
    names = even_sample(list(sources))
    clipped = {}
    # A condition's name is plain text, even if it holds dollar signs.
    with rc_context({"text.parse_math": False, "font.size": 9, "axes.formatter.use_mathtext": False}):
        heights = [0.4 + 1.7 * len(_row_labels(sources[name])) for name in names]
        figure = Figure(figsize=(12, sum(heights)), layout="constrained")
        bands = figure.subfigures(len(names), 1, squeeze=False, height_ratios=heights)[:, 0]
        for name, band in zip(names, bands, strict=True):
            window = windows[name]
            images = sources[name].sample()
            clipped[name] = window.clipped(images)
            band.suptitle(
                f"{name}: window {window.low:.4g} to {window.high:.4g}, which clips {clipped[name]:.2%} of pixels"
            )
            _draw_condition(band, sources[name], images, window)
    return figure, clipped


def _draw_condition(band: SubFigure, source: Source, images: Array, window: Window) -> None:
    geometry = source.condition.geometry
    cases = Cases(source.truth("main"), counted_lesions=source.counted_lesions("main"))
    lesions = lesions_by_trial(cases.lesions, list(range(min(len(images), _COLUMNS))))
    in_second_image = lesions_by_trial(cases.lesions, list(lesions), image=1)
    columns = [(trial, point) for trial in lesions for point in points_to_cut_through(lesions[trial], geometry)]
    columns = columns[:_COLUMNS]
    labels = _row_labels(source)
    grid = band.add_gridspec(len(labels), len(columns) + 1, width_ratios=[1] * len(columns) + [2.4], wspace=0.08)
    for column, (trial, point) in enumerate(columns):
        pictures = list(images[trial, :2])
        if source.condition.process:
            pictures.append(source.unprocessed_images("main", trial, trial + 1)[0, 0])
        for row, (label, picture) in enumerate(zip(labels, pictures, strict=True)):
            views = ImageViews(band.add_subplot(grid[row, column]), picture, geometry, window, point)
            if column == 0:
                views.axes.set_ylabel(label)
            if row == 0:
                views.axes.set_title(f"case {trial + 1}", fontsize=8)
                for lesion in lesions[trial]:
                    views.ring(lesion)
            elif row == 1 and cases.counted_lesions is not None and not geometry.has_depth:
                for lesion in in_second_image[trial]:
                    views.ring(lesion)
    counts = cases.signal_counts
    absent = images[:, 1] if counts is None else images[counts[: len(images), 1] == 0, 1]
    if len(absent):
        _draw_spectrum(band.add_subplot(grid[:, -1]), source.synthesiser.model, absent)


def _row_labels(source: Source) -> list[str]:
    lesions = source.counted_lesions("main")
    second_has_signals = lesions is not None and lesions["image"].any()
    labels = ["signal present", "second image" if second_has_signals else "signal absent"]
    return [*labels, "present, unprocessed"] if source.condition.process else labels


def _middle(images: Array, geometry: Geometry) -> tuple[Array, Geometry]:
    """As much of some large images as a spectrum needs, and its grid."""
    shape = tuple(np.minimum(geometry.shape, _SPECTRUM_SHAPE[-geometry.ndim :]).tolist())
    box = [slice((whole - part) // 2, (whole + part) // 2) for whole, part in zip(geometry.shape, shape, strict=True)]
    middle: tuple[Any, ...] = (..., *box)
    return images[middle], geometry.resized(shape)


def _draw_spectrum(axes: Axes, model: ImageModel, absent: Array) -> None:
    """The spectrum of the signal-absent images and, where it has a formula, the one intended."""
    axes.set(xlabel="cycles per pixel", ylabel="power, signal absent")
    geometry = model.geometry
    if model.mean is None and not model.covariance:
        absent, geometry = _middle(absent, geometry)
    mean = absent.mean(dtype=float) if model.mean is None else model.mean
    frequency, measured = radial_average(geometry.periodogram(absent - mean), geometry)
    # Logarithmic axes have no place for zero frequency, or for images without noise.
    if not measured[1:].any():
        return
    sample = counted(len(absent), "volume" if geometry.has_depth else "image")
    axes.loglog(frequency[1:], measured[1:], "o", color=_BLUE, markersize=3, label=f"measured, {sample}")
    if model.covariance:
        _, intended = radial_average(model.covariance.periodogram(), geometry)
        axes.loglog(frequency[1:], intended[1:], color=_ORANGE, label="intended")
    # At least a factor of ten is shown, so that white noise looks flat.
    lowest = min(measured[1:].min(), measured.max() / 10) / 2
    axes.set_ylim(lowest or None, 3 * measured.max())
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.legend(frameon=False)
