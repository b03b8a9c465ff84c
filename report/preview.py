"""A look at a protocol's images before making them all."""

from __future__ import annotations

import base64
import html
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from readerlab.core.geometry import PLANE_AXES
from readerlab.core.types import Array
from readerlab.stimuli.display import Window
from readerlab.stimuli.model import ImageModel
from readerlab.stimuli.sources import Source
from readerlab.stimuli.spectra import radial_average

_MOST_CONDITIONS = 12
_TRIALS_SHOWN = 5
_BLUE = "#0072B2"
_ORANGE = "#D55E00"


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
    stride = math.ceil(len(sources) / _MOST_CONDITIONS)
    names = list(sources)[::stride]
    clipped = {}
    # A condition's name is plain text, even if it holds dollar signs.
    with rc_context({"text.parse_math": False, "font.size": 9, "axes.formatter.use_mathtext": False}):
        figure = Figure(figsize=(12, 3.6 * len(names)), layout="constrained")
        bands = figure.subfigures(len(names), 1, squeeze=False)[:, 0]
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
    grid = band.add_gridspec(2, _TRIALS_SHOWN + 1, width_ratios=[1] * _TRIALS_SHOWN + [2.4])
    truth = source.truth("main")
    positions = []
    if set(PLANE_AXES) <= set(truth):
        positions = list(zip(truth["x"][:_TRIALS_SHOWN], truth["y"][:_TRIALS_SHOWN], strict=True))

    for trial, alternatives in enumerate(images[:_TRIALS_SHOWN]):
        for row, label in enumerate(("signal present", "signal absent")):
            axes = band.add_subplot(grid[row, trial], xticks=[], yticks=[])
            axes.imshow(window.grey(alternatives[row]), cmap="gray", vmin=0, vmax=255)
            if trial == 0:
                axes.set_ylabel(label)
            if row == 0 and trial < len(positions):
                _point_at(axes, *positions[trial])
    _draw_spectrum(band.add_subplot(grid[:, -1]), source.synthesiser.model, images[:, 1].astype(float))


def _point_at(axes: Axes, x: float, y: float) -> None:
    """Ticks on the four edges show where the signal is, without covering it."""
    axes.set(xticks=[x], yticks=[y], xticklabels=[], yticklabels=[])
    axes.tick_params(color=_ORANGE, width=2, length=5, top=True, right=True)


def _draw_spectrum(axes: Axes, model: ImageModel, absent: Array) -> None:
    """The spectrum of the signal-absent images and, where it has a formula, the one intended."""
    axes.set(xlabel="cycles per pixel", ylabel="power, signal absent")
    mean = absent.mean() if model.mean is None else model.mean
    frequency, measured = radial_average(model.geometry.periodogram(absent - mean))
    # Logarithmic axes have no place for zero frequency, or for images without noise.
    if not measured[1:].any():
        return
    axes.loglog(frequency[1:], measured[1:], "o", color=_BLUE, markersize=3, label=f"measured, {len(absent)} images")
    if model.covariance:
        _, intended = radial_average(model.covariance.periodogram())
        axes.loglog(frequency[1:], intended[1:], color=_ORANGE, label="intended")
    # At least a factor of ten is shown, so that white noise looks flat.
    lowest = min(measured[1:].min(), measured.max() / 10) / 2
    axes.set_ylim(lowest or None, 3 * measured.max())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.legend(frameon=False)
