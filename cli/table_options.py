"""The options that say how to read a table, which every command that reads one shares."""

from typing import Annotated, Any

import typer

from readerlab.core.errors import InputError

_Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        "--columns",
        metavar="OURS=YOURS",
        help="Map a column, as reader=who, or leave one out, as site=ignore. Repeat it, or separate with commas.",
    ),
]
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


def table_options(
    columns: _Columns = None,
    factors: _Factors = None,
    algorithms: _Algorithms = None,
    positive: _Positive = None,
    order: _Order = None,
    score_columns: _ScoreColumns = None,
    file_names: _FileNames = None,
    sheets: _Sheets = None,
    yes_no: _YesNo = False,
) -> dict[str, Any]:
    """The options as the keywords of `TableOptions`."""
    return {
        "columns": _column_mapping(columns),
        "factors": _split(factors),
        "algorithms": algorithms,
        "positive": _split(positive),
        "order": _split([order] if order else None),
        "score_columns": _split(score_columns),
        "file_names": file_names,
        "sheets": sheets,
        "yes_no": yes_no,
    }


def _split(given: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or may list them between commas."""
    return [item.strip() for option in given or () for item in option.split(",") if item.strip()]


def _column_mapping(given: list[str] | None) -> dict[str, str]:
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
