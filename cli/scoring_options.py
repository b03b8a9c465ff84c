"""The options that say what is scored, which `score`, `plan` and `report` share."""

from typing import Annotated

import typer

Cutoff = Annotated[
    str | None, typer.Option(metavar="RATING", help="The lowest positive rating, for sensitivity and specificity.")
]
Specificity = Annotated[
    list[float] | None,
    typer.Option(
        metavar="PROPORTION",
        help="Read the ROC curve here, and take partial areas from here to 1. Give it twice for a range.",
    ),
]
Sensitivity = Annotated[
    list[float] | None, typer.Option(metavar="PROPORTION", help="As --specificity, along the other axis.")
]
MatchRadius = Annotated[
    str | None,
    typer.Option(metavar="LENGTH", help="How near to a lesion a mark must be: pixels, or as in 2.5mm."),
]
Margin = Annotated[float | None, typer.Option(help="Also test non-inferiority, with this margin.")]
Rating = Annotated[str | None, typer.Option(metavar="QUESTION", help="Score this ordinal question as the rating.")]
FixedReaders = Annotated[
    bool, typer.Option("--fixed-readers", help="Make results about these readers alone, with only cases sampled.")
]
