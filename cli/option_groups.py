"""Options that are declared once, and added to several commands."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

Command = Callable[..., None]

OptionGroup = Callable[..., dict[str, Any]]
"""Its parameters are options, and it returns them as the keywords that the Python call takes."""


def with_options(*groups: OptionGroup) -> Callable[[Command], Command]:
    """Give a command the options of some groups, in place of its last parameter, `**options`."""
    shared = {group: inspect.signature(group).parameters for group in groups}

    def add_options(command: Command) -> Command:
        @functools.wraps(command)
        def with_groups(**arguments: Any) -> None:
            keywords = {}
            for group, names in shared.items():
                given = {name: arguments.pop(name) for name in names}
                keywords.update(group(**given))
            command(**arguments, **keywords)

        *parameters, _ = inspect.signature(command).parameters.values()
        for group_parameters in shared.values():
            parameters.extend(group_parameters.values())
        set_parameters(with_groups, parameters)
        return with_groups

    return add_options


def set_parameters(command: Command, parameters: Sequence[inspect.Parameter]) -> None:
    """Typer finds a command's options in its signature and its annotations."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
