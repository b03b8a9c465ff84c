"""What a user can say about how their tables are to be read. Every command that reads tables takes all of it."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from readerlab.core.errors import InputError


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


def refuse_table_options(options: TableOptions, reason: str = "this is a study") -> None:
    """Raise if any option was given where there is no table to read. `reason` ends the message."""
    for name, value in options.items():
        if name not in TableOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument '{name}'")
        if value:
            option = name.replace("_", "-") if "_" in name else name.removesuffix("s")
            raise InputError(f"--{option} says how to read a table, but {reason}.")


def as_list(given: str | Sequence[str] | None) -> list[str]:
    """An option's items, of which one may be given alone."""
    if given is None:
        return []
    return [str(given)] if isinstance(given, str | int | float) else [str(item) for item in given]
