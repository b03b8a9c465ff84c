"""`display`: test patterns on the screen, and a conformance plot from photometer readings."""

from __future__ import annotations

import html
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from readerlab.core.errors import unknown
from readerlab.core.outputs import claim_plot, save_plot
from readerlab.core.types import PathLike
from readerlab.experiment.calibration import CALIBRATIONS, LEVELS, TOLERANCE, Photometry
from readerlab.experiment.window.patterns import page_through_patterns
from readerlab.experiment.window.sprites import SURROUND
from readerlab.experiment.window.view import View


@dataclass(frozen=True)
class Conformance:
    """How closely a display follows its target curve.

    Attributes
    ----------
    as_measured : float
        The largest error in contrast between neighbouring test greys, as a fraction.
    calibrated : float
        The same error, as calibration is predicted to leave it.
    plot : Path
        The picture that was written.

    Examples
    --------
    >>> print(Conformance(0.42, 0.06, Path("conformance.png")))
    As measured: contrast is off by up to 42.0%, outside the 10% tolerance.
    Calibrated (predicted): contrast is off by up to 6.0%, within the 10% tolerance.
    """

    as_measured: float
    calibrated: float
    plot: Path

    def __str__(self) -> str:
        lines = []
        for label, error in (("As measured", self.as_measured), ("Calibrated (predicted)", self.calibrated)):
            verdict = "within" if error <= TOLERANCE else "outside"
            lines.append(f"{label}: contrast is off by up to {error:.1%}, {verdict} the {TOLERANCE:.0%} tolerance.")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        lines = [*str(self).splitlines(), f"The plot is in {self.plot}."]
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def _check_calibration(calibration: str) -> None:
    if calibration not in CALIBRATIONS:
        raise unknown("calibration", calibration, CALIBRATIONS)


def show_patterns(
    photometer: PathLike | None = None,
    calibration: str = "gsdf",
    *,
    windowed: tuple[int, int] | None = None,
    screen: int = 0,
) -> None:
    """Check that pixels reach the screen unchanged, and show test patterns and the patches to measure.

    Parameters
    ----------
    photometer : path, optional
        A table of `level` and `luminance`. With it, the patterns are shown calibrated.
    calibration : {"gsdf", "linear"}
        The curve to calibrate to: DICOM's greyscale standard, or a straight line.
    windowed : (int, int), optional
        The width and height of a window. By default the patterns fill the screen.
    screen : int
        Which monitor, from 0.

    Returns
    -------
    None
        Once the last patch is left, or Escape is pressed.

    Examples
    --------
    >>> show_patterns(windowed=(1200, 700))  # doctest: +SKIP
    """
    _check_calibration(calibration)
    lookup = Photometry.read(Path(photometer)).lookup(calibration) if photometer else LEVELS.astype(np.uint8)
    with View(int(lookup[SURROUND]), windowed, screen) as view:
        view.check_pixels()
        page_through_patterns(view, lookup)


def conformance(photometer: PathLike, out: PathLike = "conformance.png", calibration: str = "gsdf") -> Conformance:
    """Plot a display's luminance and contrast against the target, as measured and as calibration would leave them.

    Parameters
    ----------
    photometer : path
        A table of `level` (0 to 255) and `luminance` (cd/m²), with five or more levels.
    out : path
        Where the plot goes.
    calibration : {"gsdf", "linear"}
        The target: DICOM's greyscale standard, or a straight line.

    Returns
    -------
    Conformance
        The largest errors in contrast, and the plot's path.

    Examples
    --------
    >>> rows = [f"{level},{1 + level}" for level in range(0, 256, 15)]
    >>> _ = Path("meter.csv").write_text("\\n".join(["level,luminance", *rows]))
    >>> round(conformance("meter.csv", "conformance.png", "linear").as_measured, 6)
    0.0
    """
    # Matplotlib is slow to import, and the patterns don't need it.
    from readerlab.report.conformance import conformance_figure

    _check_calibration(calibration)
    path = claim_plot(out)
    readings = Photometry.read(Path(photometer))
    save_plot(conformance_figure(readings, calibration), path, dpi=120)
    return Conformance(
        as_measured=float(np.abs(readings.contrast_errors(calibration, LEVELS)).max()),
        calibrated=float(np.abs(readings.contrast_errors(calibration, readings.lookup(calibration))).max()),
        plot=path,
    )
