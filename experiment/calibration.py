"""A display's measured luminance, and the grey levels that make it follow DICOM's curve or a straight line."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from readerlab.core.errors import InputError
from readerlab.core.types import Array, PathLike
from readerlab.protocols.protocol import Protocol

# DICOM PS3.14, section 7.1.
_NUMERATOR = (-1.3011877, 8.0242636e-2, 1.3646699e-1, -2.5468404e-2, 1.3635334e-3)
_DENOMINATOR = (1.0, -2.5840191e-2, -1.0320229e-1, 2.8745620e-2, -3.1978977e-3, 1.2992634e-4)
_INVERSE = (71.498068, 94.593053, 41.912053, 9.8247004, 0.28175407, -1.1878455, -0.18014349, 0.14710899, -0.017046845)
_LEVEL_NAMES, _LUMINANCE_NAMES = ("level", "ddl", "grey", "gray"), ("luminance", "cd/m2", "cd/m²")

CALIBRATIONS = ("gsdf", "linear")
TOLERANCE = 0.1
"""The largest error in contrast that a diagnostic display may have."""
LEVELS = np.arange(256)
TEST_LEVELS = np.arange(0, 256, 15)
"""The 18 greys at which a display is measured and judged."""


def gsdf_luminance(jnd: Any) -> Any:
    """cd/m² at an index of just-noticeable differences, from 1 to 1023."""
    return 10 ** (polyval(np.log(jnd), _NUMERATOR) / polyval(np.log(jnd), _DENOMINATOR))


def gsdf_index(luminance: Any) -> Any:
    """The inverse of `gsdf_luminance`."""
    return polyval(np.log10(luminance), _INVERSE)


@dataclass(frozen=True)
class Photometry:
    """What a photometer read from a display."""

    luminance: Array
    """At each of the 256 levels, interpolated between those measured."""

    @classmethod
    def read(cls, path: Path) -> Photometry:
        """From a table of levels and luminances. A level that was measured several times gets their mean."""
        # These are slow to import, and most stations are not calibrated.
        from scipy.interpolate import PchipInterpolator

        from readerlab.core.sheets import read_sheet

        sheet = read_sheet(path, (*_LEVEL_NAMES, *_LUMINANCE_NAMES))
        level = sheet.filled(_column(sheet.frame.columns, _LEVEL_NAMES))
        luminance = sheet.filled(_column(sheet.frame.columns, _LUMINANCE_NAMES))
        sheet.refuse((level < 0) | (level > 255), "the level must be from 0 to 255.")
        sheet.refuse((luminance < 0) | (luminance > 4000), "the luminance must be from 0 to 4,000 cd/m².")
        levels, level_of_row = np.unique(level, return_inverse=True)
        means = np.bincount(level_of_row, luminance) / np.bincount(level_of_row)
        if len(levels) < 5 or levels[0] != 0 or levels[-1] != 255 or means[-1] <= max(means[0], 0.05):
            raise InputError(
                f"{path} needs five or more levels, with 0 and 255 among them, and white brighter than black."
            )
        # A fall of up to 2% is the meter's noise, and is smoothed away.
        falls = np.append(False, np.diff(means) < -0.02 * means[:-1])
        sheet.refuse(falls[level_of_row], "the luminance is lower than at the level before. Measure it again.")
        return cls(PchipInterpolator(levels, np.maximum.accumulate(means))(LEVELS))

    def target(self, calibration: str) -> Array:
        """The luminance that each level should have, between this display's black and white."""
        black, white = self.luminance[[0, -1]]
        if calibration == "linear":
            return np.linspace(black, white, 256)
        return gsdf_luminance(np.linspace(gsdf_index(max(black, 0.05)), gsdf_index(white), 256))

    def lookup(self, calibration: str) -> Array:
        """For each grey level, the one to send so that its luminance is nearest the target."""
        return np.abs(self.luminance - self.target(calibration)[:, None]).argmin(axis=1).astype(np.uint8)

    def contrast_errors(self, calibration: str, lookup: Array) -> Array:
        """The relative error of the contrast between each two neighbouring test greys, sent through a lookup."""
        return _contrasts(self.luminance[lookup]) / _contrasts(self.target(calibration)) - 1


def _column(headings: Iterable[str], names: tuple[str, ...]) -> str:
    """The first heading that starts with one of the names, so that a unit may follow it."""
    return next((heading for heading in headings if heading.startswith(names)), names[0])


def _contrasts(luminance: Array) -> Array:
    greys = luminance[TEST_LEVELS]
    return np.diff(greys) / (greys[1:] + greys[:-1] + 1e-12)


def check_calibration(protocol: Protocol) -> None:
    """Refuse conditions that would need different calibrations of one screen, and readings that can't be used."""
    displays = [condition.display for condition in protocol.conditions.values()]
    if len({(display.calibration, display.photometer) for display in displays}) > 1:
        raise InputError(
            "Conditions can't differ in display.calibration or display.photometer, since they are read on one screen."
        )
    if displays[0].photometer and displays[0].calibration == "none":
        raise InputError("display.photometer is given, but display.calibration is 'none'. Set it to gsdf or linear.")
    if displays[0].photometer:
        Photometry.read(displays[0].photometer[0])


def station_calibration(protocol: Protocol, photometer: PathLike | None) -> tuple[Array, dict[str, Any]]:
    """The level to send for each grey on this station, and what to record about that."""
    check_calibration(protocol)
    display = protocol.condition(None)[1].display
    if display.calibration == "none":
        if photometer:
            raise InputError("There are photometer readings, but the protocol's display.calibration is 'none'.")
        return LEVELS.astype(np.uint8), {"calibration": "none"}
    if not photometer and display.photometer:
        photometer = display.photometer[0]
    if not photometer:
        raise InputError(
            f"The protocol asks for {display.calibration} calibration. Give this station's readings with --photometer."
        )
    measured = Photometry.read(Path(photometer))
    lookup = measured.lookup(display.calibration)
    black_and_white = measured.luminance[[0, -1]].tolist()
    return lookup, {"calibration": display.calibration, "luminance": black_and_white, "lookup": lookup.tolist()}
