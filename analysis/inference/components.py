"""The variance components of a pilot's differences, from which the power of any number of readers and cases follows."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from readerlab.analysis.inference.influence import ReaderScore, total
from readerlab.analysis.inference.obuchowski_rockette import ReaderGroup
from readerlab.core.errors import InputError


class VarianceComponents(NamedTuple):
    """The first three are as in `Plan`."""

    between_readers: float
    error: float
    covariance: float
    overlap: float
    """The mean share of one reader's cases that another read too: 1 in a crossed study."""


def score_difference(score: ReaderScore, rival: ReaderScore) -> ReaderScore:
    """One score less another, with each case's influence on that."""
    return replace(score, value=score.value - rival.value, influence=total([score.influence, rival.influence * -1]))


def variance_components(differences: ReaderGroup) -> VarianceComponents:
    """Obuchowski and Rockette's components of each reader's difference."""
    scores = list(differences.scores.values())
    error = float(np.mean([score.influence.variance() for score in scores]))
    if not error > 0:
        raise InputError("The pilot's cases all score alike, so it can't size a study. It needs more, or harder ones.")
    # In a split-plot pilot, only readers who shared cases show the covariance that a crossed study will have.
    shares = [np.isin(later.cases, earlier.cases).mean() for earlier, later in itertools.combinations(scores, 2)]
    overlap = float(np.mean(shares)) if shares else 0.0
    covariance = float(np.clip(differences.covariance(differences) / overlap, 0, error)) if overlap else 0.0
    between_readers = max(differences.between_readers - error + covariance * overlap, 0.0)
    return VarianceComponents(between_readers, error, covariance, overlap)
