"""The option `--plugin`, which every command has."""

import functools
import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab import api
from readerlab.cli.option_groups import Command, set_parameters

PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE.py", help="Run this Python file, so that the protocol can name its functions and models."
    ),
]


def with_plugin_option(command: Command) -> Command:
    """The same command with one more option, whose files are loaded while it runs."""

    @functools.wraps(command)
    def with_plugins(plugin: PluginFiles = None, **options: Any) -> None:
        with api.load_plugins(plugin):
            command(**options)

    option = inspect.Parameter("plugin", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=PluginFiles)
    set_parameters(with_plugins, [*inspect.signature(command).parameters.values(), option])
    return with_plugins
