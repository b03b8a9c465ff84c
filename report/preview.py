"""A look at a protocol's images before making them all."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure, SubFigure

from readerlab.protocols.protocol import Protocol
from readerlab.stimuli.display import choose_window
from readerlab.stimuli.sources import Source
from readerlab.stimuli.spectra import radial_average

MOST_CONDITIONS = 12
_SHOWN = 5


@dataclass(frozen=True)
class Preview:
    path: Path
    clipped: dict[str, float]
    """For each condition shown, the fraction of pixels outside its display window."""


def draw_preview(protocol: Protocol) -> tuple[Figure, dict[str, float]]:
    """A contact sheet of each condition, beside its measured and intended spectrum, and the fraction clipped."""
    names = list(protocol.conditions)
    names = names[:: -(-len(names) // MOST_CONDITIONS)]
    with rc_context({"text.parse_math": False, "font.size": 9, "axes.formatter.use_mathtext": False}):
        figure = Figure(figsize=(12, 3.6 * len(names)), layout="constrained")
        bands = figure.subfigures(len(names), 1, squeeze=False)[:, 0]
        clipped = {name: _draw(band, Source(protocol, name)) for name, band in zip(names, bands, strict=True)}
    return figure, clipped


def _draw(band: SubFigure, source: Source) -> float:
    model = source.synthesiser.model
    images = source.sample()
    window = choose_window(source.condition.display, images)
    clipped = window.clipped(images)
    band.suptitle(f"{source.name}: window {window.low:.4g} to {window.high:.4g}, which clips {clipped:.2%} of pixels")
    grid = band.add_gridspec(2, _SHOWN + 1, width_ratios=[1] * _SHOWN + [2.4])
    truth = source.truth("main")
    for trial, side in np.ndindex(min(_SHOWN, len(images)), 2):
        axes = band.add_subplot(grid[side, trial], xticks=[], yticks=[])
        axes.imshow(window.grey(images[trial, side]), cmap="gray", vmin=0, vmax=255)
        axes.set_ylabel(("signal present", "signal absent")[side] if trial == 0 else "")
        if side == 0 and "x" in truth and trial < len(truth["x"]):
            axes.set(xticks=[truth["x"][trial]], yticks=[truth["y"][trial]], xticklabels=[], yticklabels=[])
            axes.tick_params(color="#D55E00", width=2, length=5, top=True, right=True)
    axes = band.add_subplot(grid[:, -1], xlabel="cycles per pixel", ylabel="power, signal absent")
    absent = images[:, 1].astype(float)
    frequency, measured = radial_average(
        model.geometry.periodogram(absent - (absent.mean() if model.mean is None else model.mean))
    )
    if measured[1:].any():
        axes.loglog(
            frequency[1:], measured[1:], "o", color="#0072B2", markersize=3, label=f"measured, {len(absent)} images"
        )
        if model.covariance:
            intended = radial_average(model.covariance.periodogram())[1]
            axes.loglog(frequency[1:], intended[1:], color="#D55E00", label="intended")
        axes.set_ylim(min(measured[1:].min(), measured.max() / 10) / 2 or None, 3 * measured.max())
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        axes.legend(frameon=False)
    return clipped
