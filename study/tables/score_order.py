"""The order of scores that are not plain numbers, where the table states it or the scores themselves show it."""

import re
from collections.abc import Sequence

import pandas as pd

from readerlab.core.sheets import BLANKS
from readerlab.core.text import name_key

_BOUNDED_NUMBER = re.compile(r"(?P<bound><=|>=|[<>≤≥]|)_?(?P<number>-?\d+(?:\.\d+)?)(?P<unit>%?)")
_BOUNDS = ("<", "<=", "≤", "", "≥", ">=", ">")
_NO_ANSWER = set(BLANKS) - {"none", "-"}


def stated_order(columns: Sequence[pd.Series]) -> list[str]:
    """The levels of R's ordered factors or pandas' ordered categories, if all the columns have the same."""
    kinds = [column.dtype for column in columns]
    if not kinds or not all(isinstance(kind, pd.CategoricalDtype) and kind.ordered for kind in kinds):
        return []
    if any(kind != kinds[0] for kind in kinds):
        return []
    levels = [str(level).strip() for level in kinds[0].categories]
    return [level for level in levels if name_key(level) not in _NO_ANSWER]


def evident_order(keys: Sequence[str]) -> list[str]:
    """Scores in rising order, if they are plus signs, or numbers of one unit with bounds. Otherwise nothing.

    >>> evident_order([">95%", "2%", "<2%"]), evident_order(["++", "+"]), evident_order(["0.6", "<20%"])
    (['<2%', '2%', '>95%'], ['+', '++'], [])
    """
    if all(set(key) == {"+"} for key in keys):
        return sorted(keys)
    found = [match for key in keys if (match := _BOUNDED_NUMBER.fullmatch(key))]
    if len(found) < len(keys) or len({match["unit"] for match in found}) > 1:
        return []
    found.sort(key=lambda match: (float(match["number"]), _BOUNDS.index(match["bound"])))
    return [match[0] for match in found]
