"""What an observer gives on a stack of images. Every array has the images along its first axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from readerlab.core.types import Array, Values

Record = TypeVar("Record")


@dataclass
class Peaks:
    """A search's best separate places or an observer's marks, as (image, peak). A height of -inf stands for none."""

    heights: Array
    parameters: Values


@dataclass
class ChainDiagnostics:
    """How MCMC fared on each image."""

    r_hat: Array
    error: Array
    """The Monte Carlo error of ln Λ."""
    effective_samples: Array


@dataclass
class PosteriorMoments:
    """All that quadratic costs need of a posterior."""

    means: Values
    variances: Values
    """Both as `SignalClass.moments` gives them, for each estimated parameter."""
    other_mean_square: Array
    """Summed over the other class's parameters."""


@dataclass
class CandidateCosts:
    """Estimates worth considering, and the expected cost of each if the decision is right or wrong."""

    estimates: Values
    if_right: Array
    if_wrong: Array


@dataclass
class PosteriorSummary:
    """What lets the ideal observer decide at any threshold, without going back to the image."""

    present: PosteriorMoments | CandidateCosts
    """For deciding that the signal is present."""
    absent: PosteriorMoments | CandidateCosts
    fixed_estimator_ratings: Array
    """The best ratings to go with the answers' estimates."""
    diagnostics: ChainDiagnostics | None = None


@dataclass
class Answers:
    """An observer's answers."""

    ratings: Array
    """Before any noise on the decision variable."""
    estimates: Values = field(default_factory=dict)
    peaks: Peaks | None = None
    posterior: PosteriorSummary | None = None


@dataclass(kw_only=True)
class TrialAnswers(Answers):
    """Answers on trials, in which every array starts with (trial, alternative)."""

    noise_sd: Array
    """The SD of the internal noise on each trial, with no axis of alternatives. Cross-fitting makes it vary."""
    external_sd: Array
    """Likewise, the SD of the ratings themselves. It is NaN where it wasn't measured."""
    upper_bound: Answers | None = None
    """Beside a lower bound on the ideal observer, the answers of one that is told each background."""

    def without_noise(self) -> Answers:
        """The same, with nothing about internal noise."""
        return Answers(self.ratings, self.estimates, self.peaks, self.posterior)

    def alternative(self, number: int) -> Answers:
        """The answers on one image of each trial. Alternative 0 holds the signal."""
        return select(self.without_noise(), np.s_[:, number])


def concatenate(records: Sequence[Record]) -> Record:
    """Join the answers on several stacks of images."""
    return map_arrays(lambda *arrays: np.concatenate(arrays), *records)


def select(record: Record, index: Any) -> Record:
    """The answers on some of the images."""
    return map_arrays(lambda array: array[index], record)


def by_trial(answers: Answers, trials: int) -> Answers:
    """From answers on a stack of images, in which each trial's alternatives lie together."""
    return map_arrays(lambda array: array.reshape(trials, len(array) // trials, *array.shape[1:]), answers)


def map_arrays(function: Callable[..., Array], *records: Any) -> Any:
    """A record like the given ones, in which each array is `function` of theirs."""
    first = records[0]
    if first is None:
        return None
    if isinstance(first, dict):
        return {name: map_arrays(function, *(record[name] for record in records)) for name in first}
    if is_dataclass(first):
        parts = {}
        for part in fields(first):
            parts[part.name] = map_arrays(function, *(getattr(record, part.name) for record in records))
        return type(records[0])(**parts)
    return function(*records)
