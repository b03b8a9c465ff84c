"""The option `--plugin`, which every command has."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab import api

PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="Run this file, so that the protocol can name its functions and models."),
]


def with_plugin_option(command: Callable[..., None]) -> Callable[..., None]:
    """The same command with one more option, whose files are loaded while it runs."""

    @functools.wraps(command)
    def with_plugins(plugin: PluginFiles = None, **options: Any) -> None:
        with api.load_plugins(plugin):
            command(**options)

    # Typer finds a command's options in its signature.
    signature = inspect.signature(command)
    option = inspect.Parameter("plugin", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=PluginFiles)
    with_plugins.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    with_plugins.__annotations__ = command.__annotations__ | {"plugin": PluginFiles}
    return with_plugins
