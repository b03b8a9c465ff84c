"""The options that say what is scored, which `score`, `plan` and `report` share."""

from functools import partial
from typing import Annotated, Any

import typer

_option = partial(typer.Option, rich_help_panel="Options for measures")

_Cutoff = Annotated[
    str | None,
    _option(metavar="RATING", help="The lowest rating that counts as positive, for sensitivity and specificity."),
]
_Specificity = Annotated[
    list[float] | None,
    _option(
        metavar="PROPORTION",
        help="Read the ROC curve at this specificity. Partial areas run from it to 1, or between two of them.",
    ),
]
_Sensitivity = Annotated[
    list[float] | None,
    _option(metavar="PROPORTION", help="Read the ROC curve at this sensitivity, and take partial areas likewise."),
]
_MatchRadius = Annotated[
    str | None,
    _option(metavar="LENGTH", help="How near to a lesion a mark must be: 5 (pixels) or 2.5mm."),
]
_Rating = Annotated[str | None, _option(metavar="QUESTION", help="Score this ordinal question as the rating.")]
_FixedReaders = Annotated[
    bool, _option("--fixed-readers", help="Draw conclusions about these readers alone: intervals allow only for cases.")
]


def scoring_options(
    cutoff: _Cutoff = None,
    specificity: _Specificity = None,
    sensitivity: _Sensitivity = None,
    match_radius: _MatchRadius = None,
    rating: _Rating = None,
    fixed_readers: _FixedReaders = False,
) -> dict[str, Any]:
    """The options as the fields of `ScoringOptions`."""
    return {
        "cutoff": cutoff,
        "specificity": specificity,
        "sensitivity": sensitivity,
        "match_radius": match_radius,
        "rating": rating,
        "fixed_readers": fixed_readers,
    }
