"""The shapes that a table can have: the columns that each needs, and those that it can use."""

from collections.abc import Collection
from dataclasses import dataclass

from readerlab.analysis import table
from readerlab.analysis.table import NAMES, TOTALS

FLAGS = ("correct", "truth", "localized")
"""Columns of 1 and 0, which may be written as words."""
SIDES = ("present_side", "chosen_side")
CONDUCT = (*SIDES, "position", "seconds")
"""How the reading went. No score depends on these."""
ANSWERS = ("correct", "response", "score", "chosen_side", *TOTALS)
"""What a reader did. A table with none of these holds no readings."""
OF_MARKS = ("lesion", "weight", "x", "y", "z")
"""Used only in free response."""
PIXEL_UNITS = ("px", "pix", "pixel", "pixels", "vox", "voxel", "voxels")
WITH_UNITS = {f"{axis}_{unit}": axis for axis in "xyz" for unit in PIXEL_UNITS} | {"z_slice": "z", "z_slices": "z"}
"""Headers such as `X (px)`, whose unit is the one that their role has anyway."""
PREFIXES = ("true_", "present_", "absent_", "estimate_", "feature_", "question_")


@dataclass(frozen=True)
class TableShape:
    """What a row is, and so which columns a table must have and which names and numbers it may have."""

    name: table.Shape
    needed: tuple[str, ...]
    names: tuple[str, ...]
    numbers: tuple[str, ...]
    incidental: tuple[str, ...] = CONDUCT
    """The numbers on which no main result depends. A word among them only leaves the column unused."""


TRIALS = TableShape(
    "trials", ("case", "correct"), NAMES, ("correct", "alternatives", "level", "size", "localized", "utility", *CONDUCT)
)
RATINGS = TableShape(
    "ratings",
    ("case", "score"),
    NAMES,
    ("truth", "score", "localized", "utility", "level", "position", "seconds"),
    incidental=(*CONDUCT, "level"),
)
COUNTS = TableShape(
    "counts", (), ("reader", "reader_kind", "condition"), (*TOTALS, "n_trials", "alternatives", "level", "size")
)

_STAND_INS = ("response", "answer", "repeat_of")
"""Columns from which others are worked out."""

ROLES = tuple(dict.fromkeys([*NAMES, *TRIALS.numbers, *RATINGS.numbers, *COUNTS.numbers, *_STAND_INS, *OF_MARKS]))
"""Every column that a user can map."""


def shape_of(columns: Collection[str]) -> TableShape:
    """What the rows of a table with these columns are, as the analyses will take them."""
    by_name = {shape.name: shape for shape in (TRIALS, RATINGS, COUNTS)}
    return by_name[table.shape_of(columns)]
