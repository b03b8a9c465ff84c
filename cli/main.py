"""The `readerlab` program."""

import logging
import sys
from concurrent.futures import BrokenExecutor
from typing import Annotated

import typer

from ..protocols.errors import InputError
from . import analysing, making, reading
from .progress import ProgressBars

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    *(making.demo, making.new, making.preview, making.stimuli),
    *(reading.run, reading.display, reading.status, reading.merge, reading.simulate),
    *(analysing.observe, analysing.score, analysing.fit, analysing.plan, analysing.report, making.export),
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"readerlab {version('readerlab')}")
        raise typer.Exit


@app.callback()
def about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Reader studies for medical imaging: stimuli, reading, model observers and statistics.

    Start with `readerlab demo`, or with `readerlab new` for a protocol of your own.
    """


def main() -> None:
    log, bars = logging.getLogger("readerlab.progress"), ProgressBars()
    log.setLevel(logging.INFO)
    log.addHandler(bars)
    log.propagate = False
    # A narrow console encoding must not turn a result into a crash.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except InputError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except (MemoryError, BrokenExecutor):
        cause = "Memory ran out, or a worker was killed. Finished work is kept: try again with fewer --workers."
    finally:
        bars.close()
    sys.exit(f"Error: {cause}")
