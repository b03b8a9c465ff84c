"""`demo`: the whole job on a ready-made study, with simulated readers."""

from pathlib import Path

from readerlab.api.commands.report import report
from readerlab.api.commands.simulate import simulate
from readerlab.api.commands.stimuli import stimuli
from readerlab.core.types import PathLike
from readerlab.protocols.catalogue import ready_path
from readerlab.study.responses import readers_of


def demo(out: PathLike = "demo-study") -> Path:
    """Make a location-and-size study, have simulated readers and model observers read it, and write its report.

    Parameters
    ----------
    out : path
        The study's folder. If the demo is there already, its report is brought up to date.

    Returns
    -------
    Path
        The report.

    Examples
    --------
    >>> from readerlab import api
    >>> api.demo().as_posix()
    'demo-study/report.html'
    """
    # So small a job is done before other processes could start.
    study = stimuli(ready_path("location-size"), out, workers=1)
    if not readers_of(study):
        simulate(study)
    return report(study, workers=1)
