"""Arguments that several commands share."""

import functools
import inspect
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from readerlab.core.errors import InputError

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder.", show_default=False)]
ProtocolPath = Annotated[
    Path, typer.Argument(metavar="PROTOCOL", help="A TOML file, such as one from `readerlab new`.", show_default=False)
]
Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="STUDY-OR-TABLE...",
        help="A study folder, or tables: CSV, Excel, JAFROC, iMRMC, R, ViewDEX, PsychoPy and others.",
        show_default=False,
    ),
]
OtherProtocol = Annotated[
    Path | None, typer.Option("--protocol", help="Take costs, and any observers, from this protocol.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        "--columns",
        metavar="OURS=YOURS",
        help="Map a column, as reader=who, or leave one out, as site=ignore. Repeat it, or separate with commas.",
    ),
]
Method = Annotated[str, typer.Option(help="For standard errors: jackknife, delong or ustat.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV instead.")]
WorkerCount = Annotated[
    int | None, typer.Option("--workers", min=1, help="Local processes. Default: one for each core.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use the Dask cluster at this address.")]
Windowed = Annotated[
    str | None, typer.Option(metavar="WxH", help="Use a window of this size instead of the full screen.")
]
ScreenNumber = Annotated[int, typer.Option("--screen", help="Which monitor, from 0.")]
Photometer = Annotated[Path | None, typer.Option(help="This station's readings: a table of level and luminance.")]


_Factors = Annotated[
    list[str] | None,
    typer.Option(
        "--factor", metavar="COLUMN", help="A table's column that makes the conditions. Repeat it for several."
    ),
]
_Algorithms = Annotated[
    list[str] | None,
    typer.Option(
        "--algorithm", metavar="READER", help="This reader of a table is an algorithm. Repeat it for several."
    ),
]


_Positive = Annotated[
    list[str] | None,
    typer.Option("--positive", metavar="CODE,...", help="The values of a table's truth that stand for disease."),
]
_Order = Annotated[
    str | None, typer.Option("--order", metavar="SCORE,...", help="A table's scores, from least to most suspicious.")
]
_ScoreColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--score-columns",
        metavar="COLUMN,...",
        help="The columns of scores, if each reader has one. Or a pattern, such as '{reader}_{condition}'.",
    ),
]
_FileNames = Annotated[
    str | None,
    typer.Option(
        "--file-names", metavar="PATTERN", help="What the files' or sheets' names say, such as '{reader}_{condition}'."
    ),
]
_Sheets = Annotated[
    list[str] | None,
    typer.Option("--sheet", metavar="NAME", help="Read only this sheet or R object. Repeat it for several."),
]
_YesNo = Annotated[bool, typer.Option("--yes-no", help="A table's answers at each level are yes or no, not choices.")]


def _table_options(
    columns: Columns = None,
    factors: _Factors = None,
    algorithms: _Algorithms = None,
    positive: _Positive = None,
    order: _Order = None,
    score_columns: _ScoreColumns = None,
    file_names: _FileNames = None,
    sheets: _Sheets = None,
    yes_no: _YesNo = False,
) -> dict[str, Any]:
    """The options that say how to read a table, as `TableOptions` has them."""
    return {
        "columns": column_mapping(columns),
        "factors": _split(factors),
        "algorithms": algorithms,
        "positive": _split(positive),
        "order": _split([order] if order else None),
        "score_columns": _split(score_columns),
        "file_names": file_names,
        "sheets": sheets,
        "yes_no": yes_no,
    }


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every option that says how to read a table, in place of its last parameter, `**table_options`."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    shared = inspect.signature(_table_options).parameters

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in shared}
        command(**arguments, **_table_options(**given))

    parameters = [*own, *shared.values()]
    # Typer finds a command's options in these two.
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options


def _split(given: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or may list them between commas."""
    return [item.strip() for option in given or () for item in option.split(",") if item.strip()]


def column_mapping(given: list[str] | None) -> dict[str, str]:
    """The --column options as a dictionary."""
    mapping: dict[str, str] = {}
    for option in given or ():
        for pair in option.split(","):
            ours, _, theirs = pair.partition("=")
            if not ours or not theirs:
                raise InputError("Write --column as OURS=YOURS, such as reader=observer.")
            if ours in mapping and mapping[ours] != theirs:
                raise InputError(f"--column gives '{ours}' twice, as '{mapping[ours]}' and as '{theirs}'.")
            mapping[ours] = theirs
    return mapping


def window_size(given: str | None) -> tuple[int, int] | None:
    """The --windowed option as a width and a height."""
    if not given:
        return None
    match = re.fullmatch(r"([0-9]+)x([0-9]+)", given.lower())
    if not match:
        raise InputError("Write --windowed as WIDTHxHEIGHT, such as 1200x700.")
    return int(match[1]), int(match[2])


def command_line(*arguments: object) -> str:
    """A command that can be pasted, also where readerlab is not on the PATH."""
    program = sys.argv[0]
    on_path = shutil.which("readerlab")
    if on_path and Path(on_path).resolve() == Path(program).resolve():
        program = "readerlab"
    return shlex.join([program, *map(str, arguments)])
