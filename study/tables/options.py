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

    Examples
    --------
    >>> import pandas as pd
    >>> from readerlab import api
    >>> table = pd.DataFrame({"who": "A", "dose": [25, 25, 50, 50], "case": [1, 2, 1, 2], "correct": [1, 0, 1, 1]})
    >>> options = api.TableOptions(columns={"reader": "who"}, factors="dose")  # doctest: +SKIP
    """

    columns: Mapping[str, str] | None
    factors: str | Sequence[str] | None
    algorithms: str | Sequence[str] | None


def refuse_table_options(options: TableOptions, reason: str = "this is a study") -> None:
    """Raise if any option was given where there is no table to read. `reason` ends the message."""
    for name, value in options.items():
        if name not in TableOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument '{name}'")
        if value:
            raise InputError(f"--{name.removesuffix('s')} says how to read a table, but {reason}.")


def as_list(given: str | Sequence[str] | None) -> list[str]:
    """An option's items, of which one may be given alone."""
    if given is None:
        return []
    return [given] if isinstance(given, str) else [str(item) for item in given]
