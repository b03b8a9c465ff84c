"""`readerlab stimuli`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import ProtocolPath, Scheduler, WorkerCount, command_line
from readerlab.core.text import counted

_MOST_LISTED = 24


def stimuli(
    protocol: ProtocolPath,
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study folder.", show_default=False)],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard simulated and pilot responses to other images.")
    ] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a study folder and its images.

    Run it again to finish an interrupted study, to make lost images again, or to give a study new observers or costs.
    """
    study = api.stimuli(protocol, out, replace=replace, workers=workers, scheduler=scheduler)
    for name in study.conditions[:_MOST_LISTED]:
        condition = study.protocol.conditions[name]
        if study.protocol.task.asks_choice:
            size = counted(study.trials(name), "trial")
        else:
            size = counted(int((~study.vacant(name)).sum()), "image")
        line = f"{name}: {size} of {condition.geometry}"
        if condition.signal and name in study.record.contrasts:
            line += f", amplitude solved as {condition.signal.amplitude.median:.4g}"
        print(line)
    if len(study.conditions) > _MOST_LISTED:
        print(f"... and {len(study.conditions) - _MOST_LISTED} more conditions")
    for note in study.notes:
        print(note)
    print(f"{out} is ready. To read it:\n  {command_line('run', out, '--reader', 'ID')}")
