"""The layout of a command's `--help`."""

from typing import Any

from typer.core import TyperCommand


class PlainHelpCommand(TyperCommand):
    """A command whose help shows no Python types, and lists each group of options under its own heading.

    An argument is shown as its `metavar`, and an option's heading is its `rich_help_panel`.
    """

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """The words of the usage line that follow the command's name."""
        arguments = [str(parameter.metavar) for parameter in self.params if parameter.param_type_name == "argument"]
        return ["[OPTIONS]", *arguments]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the arguments, and then the options."""
        sections: dict[str, list[tuple[str, str]]] = {}
        parameters: list[Any] = self.get_params(ctx)
        for parameter in parameters:
            if parameter.param_type_name == "argument":
                sections.setdefault("Arguments", []).append((parameter.metavar, parameter.help))
            else:
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(parameter.get_help_record(ctx))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
