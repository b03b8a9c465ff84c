"""The `readerlab` program."""

import gc
import logging
import sys
from concurrent.futures import BrokenExecutor
from typing import Annotated

import typer

from readerlab import __version__
from readerlab.cli.commands.demo import demo
from readerlab.cli.commands.display import display
from readerlab.cli.commands.exclude import exclude
from readerlab.cli.commands.export import export
from readerlab.cli.commands.fit import fit
from readerlab.cli.commands.merge import merge
from readerlab.cli.commands.new import new
from readerlab.cli.commands.observe import observe
from readerlab.cli.commands.pack import pack
from readerlab.cli.commands.plan import plan
from readerlab.cli.commands.preview import preview
from readerlab.cli.commands.report import report
from readerlab.cli.commands.run import run
from readerlab.cli.commands.score import score
from readerlab.cli.commands.serve import serve
from readerlab.cli.commands.simulate import simulate
from readerlab.cli.commands.status import status
from readerlab.cli.commands.stimuli import stimuli
from readerlab.cli.commands.withdraw import withdraw
from readerlab.cli.help_page import PlainHelpCommand
from readerlab.cli.plugin_option import with_plugin_option
from readerlab.cli.progress import ProgressBars
from readerlab.core.errors import InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

COMMANDS = (
    demo,
    new,
    preview,
    stimuli,
    run,
    serve,
    display,
    status,
    pack,
    merge,
    exclude,
    withdraw,
    simulate,
    observe,
    score,
    fit,
    plan,
    report,
    export,
)
for command in COMMANDS:
    app.command(cls=PlainHelpCommand)(with_plugin_option(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"readerlab {__version__}")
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
    """Run a command. Whatever the user can put right ends it with one line, and no traceback."""
    gc.set_threshold(100_000)  # At the usual 700, a tenth of a command's time goes on looking for garbage.
    bars = ProgressBars()
    log = logging.getLogger("readerlab.progress")
    log.setLevel(logging.INFO)
    log.addHandler(bars)
    log.propagate = False
    # A file or a pipe gets UTF-8 on every system. A console keeps its own encoding, however narrow.
    encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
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
