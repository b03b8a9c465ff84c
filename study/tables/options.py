"""What a user can say about how their tables are to be read. Every command that reads tables takes all of it."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import ParamSpec, TypedDict, TypeVar

from readerlab.core.errors import InputError, unknown

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class TableOptions(TypedDict, total=False):
    """Keyword arguments of every call that reads tables, which say how to read them.

    Attributes
    ----------
    columns : dict of str to str
        readerlab's names for the table's own columns, as in ``{"reader": "who"}``. ``{"site": "ignore"}`` leaves a
        column out, and ``{"alternatives": "4"}`` gives the number of images in each choice.
    factors : str or list of str
        Columns whose values together make the conditions, such as ``["recon", "dose"]``. Numbers stay numbers.
    algorithms : str or list of str
        Readers that are algorithms. Each is kept out of the readers' mean, and is compared with it.
    positive : str or list of str
        The values of `truth` that stand for a signal or disease. All others stand for none.
    order : list of str
        Every score, from the least suspicious to the most, where scores are words or codes.
    score_columns : str or list of str
        The columns of scores, in a table with one for each reader or condition. It may instead be one pattern that
        their headers fit, such as ``"{reader}_{condition}"``.
    file_names : str
        A pattern that says what the names of the files or sheets stand for, such as ``"{reader}/{condition}"``.
    sheets : str or list of str
        The only sheets of a workbook to read, or the only objects of an R data file.
    yes_no : bool
        Whether the answers at each `level` are "yes" to one image, and not right choices among several.

    Examples
    --------
    >>> import pandas as pd
    >>> from readerlab import api
    >>> table = pd.DataFrame({"who": "A", "dose": [25, 25, 50, 50], "case": [1, 2, 1, 2], "correct": [1, 0, 1, 1]})
    >>> api.score(table, columns={"reader": "who"}, factors="dose").results.condition.unique().tolist()
    ['dose=25', 'dose=50']
    """

    columns: Mapping[str, str] | None
    factors: str | Sequence[str] | None
    algorithms: str | Sequence[str] | None
    positive: str | Sequence[str] | None
    order: Sequence[str] | None
    score_columns: str | Sequence[str] | None
    file_names: str | None
    sheets: str | Sequence[str] | None
    yes_no: bool


def takes_table_options(command: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Refuse a misspelt keyword, which a command's `**table_options` would otherwise take in."""
    own = [name for name in inspect.signature(command).parameters if name != "table_options"]
    keywords = [*own, *TableOptions.__annotations__]

    @functools.wraps(command)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        for name in options:
            if name not in keywords:
                raise unknown(f"{command.__name__}() keyword", name, keywords)
        return command(*arguments, **options)

    return checked


def refuse_table_options(options: TableOptions, reason: str = "this is a study") -> None:
    """Raise if any option was given where there is no table to read. `reason` ends the message."""
    for name, value in options.items():
        if value:
            option = name.replace("_", "-") if "_" in name else name.removesuffix("s")
            raise InputError(f"--{option} says how to read a table, but {reason}.")
