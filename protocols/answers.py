"""Answers to many trials as arrays, from which a task makes its table."""

from dataclasses import dataclass, field

from readerlab.core.types import Array, Values


@dataclass(frozen=True)
class GivenAnswers:
    """What one reader or model observer gave in one condition. A value that was not asked for is NaN."""

    cases: Array
    """(trial,): the case of each trial, from 0."""
    shown: Array
    """(trial, place): the alternative in each place. Alternative 0 holds the signal."""
    ratings: Array
    """(trial, place)."""
    estimates: Values
    """(trial, place) for each parameter."""
    correct: Array | None = None
    """(trial,): 1 for a right choice and 0 for a wrong one. A model observer's tie lies between."""
    choices: Array | None = None
    """(trial,): the place chosen, where the images had places on a screen."""
    image_replies: Values = field(default_factory=dict)
    """(trial, place) for each ordinal question about an image: the number of the step, from 1."""
    trial_replies: Values = field(default_factory=dict)
    """(trial,) for each about a whole trial."""
