"""`readerlab stimuli`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import ProtocolPath, Scheduler, WorkerCount, command_line
from readerlab.core.text import counted

_MOST_LISTED = 24
_MOST_ALIKE = 8
"""More conditions than this share one line, if they are all of one size."""


def stimuli(
    protocol: ProtocolPath,
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study folder.", show_default=False)],
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="If the images change, discard the simulated and pilot responses to the old ones."
        ),
    ] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a study folder and its images.

    Run it again to finish an interrupted study, to make lost images again, to give a study new observers or costs,
    or to add trials, conditions or readers.
    """
    study = api.stimuli(protocol, out, replace=replace, workers=workers, scheduler=scheduler)
    sizes = {name: _size(study, name) for name in study.conditions}
    first, last = study.conditions[0], study.conditions[-1]
    if len(sizes) > _MOST_ALIKE and len(set(sizes.values())) == 1:
        print(f"{len(sizes)} conditions, from '{first}' to '{last}'.\nEach has {sizes[first]}.")
    else:
        for name in study.conditions[:_MOST_LISTED]:
            print(f"{name}: {sizes[name]}")
        if len(sizes) > _MOST_LISTED:
            print(f"... and {len(sizes) - _MOST_LISTED} more conditions")
    for note in study.notes:
        print(note)
    print(f"{out} is ready. To read it:\n  {command_line('run', out, '--reader', 'ID')}")
    if any(condition.observers for condition in study.protocol.conditions.values()):
        print(f"To run its model observers:\n  {command_line('observe', out)}")


def _size(study: "api.Study", name: str) -> str:
    """How much a condition holds, with any amplitude that `[difficulty]` found."""
    condition = study.protocol.conditions[name]
    if study.protocol.task.asks_choice:
        count = counted(study.trials(name), "trial")
    else:
        count = counted(int((~study.vacant(name)).sum()), "image")
    size = f"{count} of {condition.geometry}"
    if condition.signal and name in study.record.contrasts:
        size += f", amplitude solved as {condition.signal.amplitude.median:.4g}"
    return size
