"""The options that say how to read a table, which every command that reads one shares."""

import csv
from functools import partial
from typing import Annotated, Any

import typer

from readerlab.core.errors import InputError

_option = partial(typer.Option, rich_help_panel="Options for reading tables")

_Columns = Annotated[
    list[str] | None,
    _option(
        "--column",
        "--columns",
        metavar="OURS=YOURS",
        help="Say what a column holds (reader=who), or leave one out (site=ignore). Repeat it for several.",
    ),
]
_Factors = Annotated[
    list[str] | None,
    _option("--factor", metavar="COLUMN", help="Make conditions of this column's values. Repeat it for several."),
]
_Algorithms = Annotated[
    list[str] | None,
    _option("--algorithm", metavar="READER", help="Treat this reader as an algorithm. Repeat it for several."),
]
_Positive = Annotated[
    list[str] | None,
    _option("--positive", metavar="CODE,...", help="The values of the truth that stand for disease."),
]
_Order = Annotated[
    str | None, _option("--order", metavar="SCORE,...", help="The words used as scores, from least to most suspicious.")
]
_ScoreColumns = Annotated[
    list[str] | None,
    _option(
        "--score-columns",
        metavar="COLUMN,...",
        help="If each reader has a column of scores, their names, or a pattern such as '{reader}_{condition}'.",
    ),
]
_FileNames = Annotated[
    str | None,
    _option(
        "--file-names",
        metavar="PATTERN",
        help="What the names of files or sheets stand for, such as '{reader}_{condition}'.",
    ),
]
_Sheets = Annotated[
    list[str] | None,
    _option("--sheet", metavar="NAME", help="Read only this sheet or R object. Repeat it for several."),
]
_YesNo = Annotated[
    bool, _option("--yes-no", help="The answers at each signal level are yes or no, not forced choices.")
]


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
    """The items of an option that may be repeated, or may list them between commas, with double quotes as in CSV."""
    lists = csv.reader((" ".join(option.splitlines()) for option in given or ()), skipinitialspace=True)
    return [item.strip() for items in lists for item in items if item.strip()]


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
