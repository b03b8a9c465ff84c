"""`readerlab stimuli`."""

from pathlib import Path
from typing import Annotated

import typer

from readerlab import api
from readerlab.cli.options import ProtocolPath, Scheduler, WorkerCount, command_line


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

    Run it again to finish an interrupted study, or to give a study new observers or costs.
    """

    study = api.stimuli(protocol, out, replace=replace, workers=workers, scheduler=scheduler)
    for name, stored in list(study.record.conditions.items())[:24]:
        signal = study.protocol.conditions[name].signal
        solved = f", amplitude solved as {signal.amplitude.median:.4g}" if signal and stored.contrast else ""
        print(f"{name}: {stored.trials:,} trials of {stored.size[0]}x{stored.size[1]}{solved}")
    print(
        f"{out} is ready, with {len(study.conditions)} condition(s). "
        f"To read it:\n  {command_line('run', out, '--reader', 'ID')}"
    )
