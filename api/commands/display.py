"""`display`: test patterns on the screen, and a conformance plot from photometer readings."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from readerlab.core.errors import unknown
from readerlab.core.outputs import claim_plot, save_plot
from readerlab.core.types import Array, PathLike
from readerlab.experiment.calibration import LEVELS, TEST_LEVELS, Photometry
from readerlab.experiment.screen import Event, Key, Screen, WindowSize
from readerlab.experiment.sprites import DIM, SURROUND, Sprite, box, grey_picture, text

TOLERANCE = 0.1
_CALIBRATIONS = ("gsdf", "linear")


class Patterns(Screen):
    """An overview, then each test grey as a patch to measure."""

    def __init__(self, size: WindowSize, lookup: Array) -> None:
        self.size, self.lookup, self.page = size, lookup, 0

    def handle(self, event: Event, now: float) -> None:
        if isinstance(event, Key):
            self.page = max(0, self.page + {"space": 1, "right": 1, "left": -1}.get(event.name, 0))
            self.done = self.page > len(TEST_LEVELS)

    def sprites(self) -> list[Sprite]:
        width, height = self.size
        keys = text("Space or →: next      ←: back      Escape: close", 15, DIM).at(width // 2, height - 30)
        if not self.page:
            return [*self._overview(), keys]
        level, side = int(TEST_LEVELS[self.page - 1]), int((width * height / 10) ** 0.5)
        grey = int(self.lookup[level])
        patch = box((width - side) // 2, (height - side) // 2, side, side, (grey, grey, grey))
        return [patch, text(f"Level {level}: measure the middle of the square", 20).at(width // 2, 20), keys]

    def _overview(self) -> list[Sprite]:
        rows, columns = np.indices((80, 256))
        lines = np.hstack([(rows + columns) % 2, rows % 2, columns % 2]) * 255
        steps = np.kron(TEST_LEVELS, np.ones((80, 42), int))
        steps[28:52] += np.where(steps[28:52] < 128, 4, -4) * (np.abs(np.arange(steps.shape[1]) % 42 - 20.5) < 12)
        bands = {
            "All 256 levels: smooth, with no bands": np.kron(LEVELS, np.ones((80, 3), int)),
            "18 greys: each holds a faint square that you should just see": steps,
            "Single pixels: sharp and even, with no moiré": lines,
        }
        sprites, top = [], (self.size[1] - 440) // 2
        for label, levels in bands.items():
            sprites += [
                text(label, 18).at(self.size[0] // 2, top),
                Sprite.of(grey_picture(self.lookup[levels])).at(self.size[0] // 2, top + 32),
            ]
            top += 146
        return sprites


@dataclass(frozen=True)
class Conformance:
    """The largest error in contrast between neighbouring test greys, as a fraction."""

    as_measured: float
    calibrated: float
    plot: Path


def _check_calibration(calibration: str) -> None:
    if calibration not in _CALIBRATIONS:
        raise unknown("calibration", calibration, _CALIBRATIONS)


def show_patterns(
    photometer: PathLike | None = None,
    calibration: str = "gsdf",
    *,
    windowed: WindowSize | None = None,
    screen: int = 0,
) -> None:
    """Check that pixels reach the screen unchanged, and show the patterns: calibrated, if readings are given."""
    from readerlab.experiment.view import View

    _check_calibration(calibration)
    lookup = Photometry.read(Path(photometer)).lookup(calibration) if photometer else LEVELS.astype(np.uint8)
    view = View(int(lookup[SURROUND]), windowed, screen)
    try:
        view.check_pixels([1, 2, 3])
        view.show(Patterns(view.size, lookup))
    finally:
        view.close()


def conformance(photometer: PathLike, out: PathLike = "conformance.png", calibration: str = "gsdf") -> Conformance:
    """Plot a display's luminance and contrast against the target, as measured and as calibration would leave them."""
    from matplotlib.figure import Figure

    _check_calibration(calibration)
    path = claim_plot(out)
    readings = Photometry.read(Path(photometer))
    lookup = readings.lookup(calibration)
    figure = Figure(figsize=(10, 4), layout="constrained")
    luminance, contrast = figure.subplots(1, 2)
    luminance.plot(readings.target(calibration), color="black", linewidth=3, alpha=0.3, label=f"target ({calibration})")
    contrast.axhspan(-100 * TOLERANCE, 100 * TOLERANCE, color="black", alpha=0.08, label=f"within {TOLERANCE:.0%}")
    worst = []
    for label, levels, colour in (("as measured", LEVELS, "#D55E00"), ("calibrated (predicted)", lookup, "#0072B2")):
        errors = readings.contrast_errors(calibration, calibrated=levels is lookup)
        luminance.plot(readings.luminance[levels], color=colour, label=label)
        contrast.plot(TEST_LEVELS[1:] - 7.5, 100 * errors, "o-", color=colour, label=label)
        worst.append(float(np.abs(errors).max()))
    luminance.set(xlabel="grey level", ylabel="luminance, cd/m²", yscale="log" if calibration == "gsdf" else "linear")
    contrast.set(xlabel="grey level", ylabel="error in contrast, %")
    for axes in (luminance, contrast):
        axes.legend(frameon=False)
    save_plot(figure, path, dpi=120)
    return Conformance(worst[0], worst[1], path)
