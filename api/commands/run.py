"""`run`: check the reader and the display, then read until the end or until the reader stops."""

from __future__ import annotations

import platform
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from readerlab.core.errors import InputError, unknown
from readerlab.core.types import Array, PathLike
from readerlab.experiment.screen import WindowSize
from readerlab.experiment.sitting import Sitting
from readerlab.experiment.sprites import SURROUND
from readerlab.experiment.view import View
from readerlab.protocols.loading import check_name
from readerlab.study.folder import Study, StudyLike, open_study, package_versions
from readerlab.study.responses import SIMULATED, readers_of, sole_use


@dataclass(frozen=True)
class Progress:
    done: int
    planned: int


def _likeness(reader: str) -> str:
    """The same for IDs that differ only in letter case, punctuation or leading zeros."""
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", reader.casefold()) or reader


def check_reader(study: Study, reader: str, pilot: bool) -> None:
    check_name("reader", reader)
    roster = study.protocol.common.procedure.readers
    if roster and not pilot and reader not in roster:
        raise unknown("reader", reader, roster)
    observers = {name for condition in study.protocol.conditions.values() for name in condition.observers}
    if reader.casefold().startswith(SIMULATED) or reader in {*observers, "pooled"}:
        raise InputError(f"'{reader}' is kept for a model or a simulated reader. Choose another ID.")
    known = readers_of(study, pilot)
    for other in (
        other for other in known if reader not in (*known, *roster) and _likeness(other) == _likeness(reader)
    ):
        raise InputError(
            f"This study has a reader '{other}'. Use that ID to go on, or a clearly different one for a new reader."
        )


def display_lookup(study: Study, photometer: PathLike | None) -> tuple[Array, dict[str, object]]:
    """The grey levels to send, and what to record about them."""
    displays = [condition.display for condition in study.protocol.conditions.values()]
    if len({(display.calibration, display.photometer) for display in displays}) > 1:
        raise InputError("Conditions can't differ in display.calibration, since they are read on one screen.")
    calibration, readings = displays[0].calibration, photometer or next(iter(displays[0].photometer or ()), None)
    if (calibration == "none") != (readings is None):
        raise InputError(
            f"The protocol asks for {calibration} calibration. Give this station's readings with --photometer."
            if readings is None
            else "There are photometer readings, but the protocol's display.calibration is 'none'."
        )
    if readings is None:
        return np.arange(256, dtype=np.uint8), {"calibration": calibration}
    from readerlab.experiment.calibration import Photometry

    measured = Photometry.read(Path(readings))
    lookup = measured.lookup(calibration)
    return lookup, {
        "calibration": calibration,
        "luminance": measured.luminance[[0, -1]].tolist(),
        "lookup": lookup.tolist(),
    }


def run(
    study: StudyLike,
    reader: str,
    *,
    pilot: bool = False,
    photometer: PathLike | None = None,
    windowed: WindowSize | None = None,
    screen: int = 0,
) -> Progress:
    """Read a study in a PsychoPy window, or resume. A `pilot` run is stored apart and never scored."""
    study = open_study(study)
    check_reader(study, reader, pilot)
    lookup, calibration = display_lookup(study, photometer)
    with sole_use(study, reader, pilot):
        if (file := readers_of(study, pilot).get(reader)) and (
            so_far := Progress(*file.totals())
        ).done == so_far.planned:
            return so_far
        view = View(int(lookup[SURROUND]), windowed, screen)
        try:
            sitting = Sitting(study, reader, view.size, lookup, pilot)
            zooms = {name: condition.zoom for name, condition in study.protocol.conditions.items()}
            view.check_pixels(set(zooms.values()))
            details = {
                "window": view.size,
                "full_screen": not windowed,
                "zoom": zooms,
                "refresh_hz": view.measure_refresh(),
            }
            details |= {"renderer": view.renderer, "system": platform.platform(), "python": platform.python_version()}
            for shown in sitting.screens(details | calibration | {"versions": package_versions("psychopy", "pyglet")}):
                if not view.show(shown):
                    break
        finally:
            view.close()
    return Progress(sitting.done, len(sitting.plan))
