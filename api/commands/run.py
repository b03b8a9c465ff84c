"""`run`: check the reader and the display, then read until the end or until the reader stops."""

from __future__ import annotations

import html
from dataclasses import dataclass

from readerlab.core.plugins import Plugins, takes_plugins
from readerlab.core.types import PathLike
from readerlab.experiment.calibration import station_calibration
from readerlab.experiment.concerns import reading_concerns
from readerlab.experiment.sitting import open_sitting
from readerlab.experiment.window.reading import WindowReading
from readerlab.experiment.window.sprites import SURROUND
from readerlab.experiment.window.view import View
from readerlab.study.folder import StudyLike, open_study


@dataclass(frozen=True)
class Progress:
    """How far a reader has got.

    Attributes
    ----------
    done : int
        The main trials answered, in all sittings.
    planned : int
        The main trials in all.
    concerns : tuple of str
        What may have harmed this reader's answers, such as dropped frames.
    washout : str
        When the reader may go on, if they must wait before the next condition.

    Examples
    --------
    >>> Progress(40, 200)
    Progress(done=40, planned=200, concerns=(), washout='')
    """

    done: int
    planned: int
    concerns: tuple[str, ...] = ()
    washout: str = ""

    def _repr_html_(self) -> str:
        lines = [f"{self.done} of {self.planned} trials are read. {self.washout}".strip(), *self.concerns]
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


@takes_plugins
def run(
    study: StudyLike,
    reader: str,
    *,
    pilot: bool = False,
    photometer: PathLike | None = None,
    windowed: tuple[int, int] | None = None,
    screen: int = 0,
    plugins: Plugins | None = None,
) -> Progress:
    """Read a study in a PsychoPy window, or go on from the first unanswered trial.

    Parameters
    ----------
    study : Study or path
        The study, or its folder.
    reader : str
        Who is reading. The same ID resumes.
    pilot : bool
        Whether this is a try-out, which is stored apart and never scored. It gets images of its own, unless the
        study's come from files.
    photometer : path, optional
        This station's table of `level` and `luminance`, where the protocol asks for calibration.
    windowed : (int, int), optional
        The width and height of a window. By default the study fills the screen.
    screen : int
        Which monitor, from 0.
    plugins : dict, path or list of paths, optional
        Your own functions and models by the names that the protocol gives them, or Python files that define them.

    Returns
    -------
    Progress
        The trials done and planned when the reader finished or stopped, and any concerns about their reading.

    Examples
    --------
    >>> run("study", "R1")  # doctest: +SKIP
    Progress(done=200, planned=200, concerns=(), washout='')
    """
    study = open_study(study, or_station=True)
    study.check_images()
    lookup, calibration = station_calibration(study.protocol, photometer)
    with open_sitting(study, reader, pilot) as sitting:
        done, planned = sitting.progress
        if done < planned:
            with View(int(lookup[SURROUND]), windowed, screen) as view:
                reading = WindowReading(sitting, view, lookup)
                sitting.station = reading.station() | calibration | {"full_screen": not windowed}
                reading.run()
        done, planned = sitting.progress
        last = sitting.current()
        washout = last["body"] if done < planned and last["kind"] == "message" and last["last"] else ""
        return Progress(done, planned, tuple(reading_concerns(study, sitting.reader, pilot)), washout)
