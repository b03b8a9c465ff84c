"""The columns that each shape of table needs, and those that it can use."""

from readerlab.analysis.table import NAMES, Shape

FLAGS = ("correct", "truth", "localized")
"""Columns of 1 and 0, which may be written as words."""
SIDES = ("present_side", "chosen_side")
CONDUCT = (*SIDES, "position", "seconds")
"""How the reading went. No score depends on these."""
PREFIXES = ("true_", "present_", "absent_", "estimate_", "feature_", "question_")

NEEDED: dict[Shape, tuple[str, ...]] = {
    "trials": ("reader", "case", "correct"),
    "ratings": ("reader", "case", "score"),
    "counts": (),
}
NAME_COLUMNS: dict[Shape, tuple[str, ...]] = {
    "trials": NAMES,
    "ratings": NAMES,
    "counts": ("reader", "reader_kind", "condition"),
}
NUMBER_COLUMNS: dict[Shape, tuple[str, ...]] = {
    "trials": ("correct", "alternatives", "level", "size", "localized", "utility", *CONDUCT),
    "ratings": ("truth", "score", "localized", "utility", "position", "seconds"),
    "counts": ("n_correct", "n_trials", "pc", "dprime", "alternatives", "level", "size"),
}
_STAND_INS = ("response", "answer", "repeat_of")
"""Columns from which others are worked out."""

ROLES = tuple(dict.fromkeys([*NAMES, *(name for names in NUMBER_COLUMNS.values() for name in names), *_STAND_INS]))
"""Every column that a user can map."""
