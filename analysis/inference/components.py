"""The variance components of a pilot's differences, from which the power of any number of readers and cases follows."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from readerlab.analysis.inference.influence import ReaderScore, total
from readerlab.analysis.inference.obuchowski_rockette import ReaderGroup
from readerlab.core.errors import InputError
from readerlab.core.types import Array

FEWEST_PILOT_CASES = 10
"""Of each class. With fewer, the variances rest on one or two errors, and an area's is far too large."""
_DRAWS = 200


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
    if differences.count < FEWEST_PILOT_CASES:
        raise InputError(
            f"The pilot is too small to size a study. A reader needs at least {FEWEST_PILOT_CASES} pairs, or as many "
            f"cases of each class, from different patients, but none has more than {differences.count}."
        )
    scores = list(differences.scores.values())
    error = float(np.mean([score.influence.variance() for score in scores]))
    if not error > 0:
        raise InputError(
            "What is compared doesn't vary over the pilot's cases, so it can't size a study. Either they are too few "
            "or too easy, or the two sides hold the same answers."
        )
    if differences.size == 1:  # One score may be a fixed panel's, whose readers share all of its error.
        return VarianceComponents(0.0, error, error, 1.0)
    # In a split-plot pilot, only readers who shared cases show the covariance that a crossed study will have.
    shares = [np.isin(later.cases, earlier.cases).mean() for earlier, later in itertools.combinations(scores, 2)]
    overlap = float(np.mean(shares))
    covariance = float(np.clip(differences.covariance(differences) / overlap, 0, error)) if overlap else 0.0
    between_readers = max(differences.between_readers - error + covariance * overlap, 0.0)
    return VarianceComponents(between_readers, error, covariance, overlap)


def plausible_components(differences: ReaderGroup, estimates: VarianceComponents) -> Array:
    """Rows of draws of the true `between_readers`, `error` and `covariance`.

    Each of the pilot's three mean squares is its true value times a chi-square over its degrees of freedom.
    """
    rng = np.random.default_rng(0)
    quantiles = (np.arange(_DRAWS) + 0.5) / _DRAWS

    def draws(mean_square: float, df: float) -> Array:
        return mean_square * df / chdtri(df, rng.permutation(quantiles))

    reader_df = max(differences.size - 1, 1)
    unshared = estimates.error - estimates.covariance
    of_readers = draws(differences.between_readers, reader_df)
    of_cases = draws(differences.size * estimates.covariance + unshared, differences.case_df)
    residual = draws(unshared, reader_df * differences.case_df)
    covariance = np.maximum(of_cases - residual, 0) / differences.size
    error = residual + covariance
    between_readers = np.maximum(of_readers - error + covariance * estimates.overlap, 0)
    return np.array([between_readers, error, covariance])
