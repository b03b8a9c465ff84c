"""The marks and lesions of a free-response study, which both studies and tables turn into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from readerlab.core.types import Array


@dataclass(frozen=True)
class FreeResponse:
    """What goes with a table that has a row for each case that a reader read, whether or not they marked it.

    Attributes
    ----------
    marks : DataFrame
        A row for each mark: `reader`, `condition`, `case`, any `repeat`, and `rating`. Marks that are already matched
        have `lesion`, which is blank for a false mark. Others have `x`, `y` and in a volume `z`, in pixels. Any other
        column of numbers is the estimate of the parameter of that name.
    lesions : DataFrame
        A row for each lesion: `case` and `lesion`, its name within the case. It may have `condition`, where conditions
        differ in their lesions, `weight`, a position, and the true value of any parameter, such as `radius`.
        A case with no row has no lesion.
    match_radius : float, optional
        How near to a lesion a mark must be, in pixels along x, where a protocol says so.
    """

    marks: pd.DataFrame
    lesions: pd.DataFrame
    match_radius: float | None = None


def shared_keys(first: pd.DataFrame, second: pd.DataFrame, names: Sequence[str]) -> tuple[Array, Array]:
    """A number for each row of two tables, which is equal where their names read the same."""
    keys = np.zeros(len(first) + len(second), np.int64)
    for name in names:
        numbers: dict[str, int] = {}
        if name == "repeat":  # A model reads each case once, and its rows may leave this blank.
            numbers = {"0": 0, "nan": 0}
        parts = []
        for table in (first, second):
            codes, texts = _codes_and_texts(table[name])
            parts.append(np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int64)[codes])
        keys, _ = pd.factorize(keys * len(numbers) + np.concatenate(parts))
    return keys[: len(first)], keys[len(first) :]


def _codes_and_texts(column: pd.Series) -> tuple[Array, list[str]]:
    """Each row's place among some texts. A blank's code of -1 takes the last."""
    cells = column.array
    codes, values = (cells.codes, cells.categories) if isinstance(cells, pd.Categorical) else pd.factorize(column)
    distinct = np.asarray(values).tolist()
    return codes, [*(name if isinstance(name, str) else _as_text(name) for name in distinct), "nan"]


def _as_text(name: object) -> str:
    """A column of whole numbers with blanks holds floats, and its 1.0 is still the name "1"."""
    return str(int(name)) if isinstance(name, float) and name.is_integer() else str(name)
