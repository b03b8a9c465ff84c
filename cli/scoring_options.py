"""The options that say what is scored, which `score`, `plan` and `report` share."""

from typing import Annotated, Any

import typer

_Cutoff = Annotated[
    str | None, typer.Option(metavar="RATING", help="The lowest positive rating, for sensitivity and specificity.")
]
_Specificity = Annotated[
    list[float] | None,
    typer.Option(
        metavar="PROPORTION",
        help="Read the ROC curve here, and take partial areas from here to 1. Give it twice for a range.",
    ),
]
_Sensitivity = Annotated[
    list[float] | None, typer.Option(metavar="PROPORTION", help="As --specificity, along the other axis.")
]
_MatchRadius = Annotated[
    str | None,
    typer.Option(metavar="LENGTH", help="How near to a lesion a mark must be: pixels, or as in 2.5mm."),
]
_Rating = Annotated[str | None, typer.Option(metavar="QUESTION", help="Score this ordinal question as the rating.")]
_FixedReaders = Annotated[
    bool, typer.Option("--fixed-readers", help="Make results about these readers alone, with only cases sampled.")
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
