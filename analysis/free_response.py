"""The marks and lesions of a free-response study, which both studies and tables turn into."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd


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
