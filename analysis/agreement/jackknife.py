"""A coefficient of a whole panel, as one score for each reader, so that it is analysed as any mean over readers is.

A reader's score is their jackknife pseudo-value: what the panel's coefficient owes to them. Leaving out a case as well
gives that case's influence on the score. Obuchowski and Rockette's method then covers both readers and cases.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from readerlab.analysis.inference.influence import Influence, ReaderScore, total
from readerlab.analysis.inference.intervals import student
from readerlab.analysis.inference.obuchowski_rockette import Estimate, ReaderGroup, contrast
from readerlab.analysis.measures.coefficients import Coefficient
from readerlab.analysis.measures.pair_sums import RatedCases
from readerlab.core.types import Array

FEWEST_RANDOM_READERS = 3
"""Two readers make one pair, which shows nothing of how pairs differ."""


def panel_scores(coefficient: Coefficient, readings: pd.DataFrame, fixed_readers: bool) -> ReaderGroup | None:
    """A group whose mean is the coefficient, or None if it has no value. Fixed readers make a group of one.

    `readings` has the columns `reader`, `case`, `unit` and `value`. Cases that only one reader read are passed over.
    """
    readings = readings[readings["case"].duplicated(keep=False)]
    if readings["value"].nunique() < 2:
        return None
    readers, names = pd.factorize(readings["reader"])
    units, keys = pd.factorize(readings["unit"].to_numpy(), sort=True)
    values = readings["value"].to_numpy(float)
    # Measured from the commonest rating, small differences between large numbers survive rounding.
    values = values - readings["value"].mode().iloc[0]
    rated = RatedCases(values, readers, pd.factorize(readings["case"])[0], units, len(keys))
    whole = coefficient.with_jackknife(rated)
    if np.isnan(whole[0]):
        return None

    labels: Sequence[str] = ["panel"]
    scores = whole[None]
    if not fixed_readers and len(names) >= FEWEST_RANDOM_READERS:
        without = np.array([coefficient.with_jackknife(rated.only(readers != reader)) for reader in range(len(names))])
        # Centred on the coefficient itself, which is the figure that other programs give.
        labels, scores = list(names), whole + (len(names) - 1) * (without.mean(axis=0) - without)
    count = _informative_units(rated)
    members = [_reader_score(label, score, keys, count) for label, score in zip(labels, scores, strict=True)]
    if np.isnan(scores[:, 0]).any():
        # Without some reader there is no coefficient, so there is an estimate but no interval.
        members = [_reader_score("panel", np.append(whole[0], np.full(len(keys), np.nan)), keys, count)]
    return ReaderGroup(members, factor=1 - 1 / len(keys))


def panel_contrast(a: ReaderGroup, b: ReaderGroup | None = None) -> Estimate:
    """One panel's coefficient, less another's if given.

    A few readers' scores may happen to lie close together. Even so, a result about readers in general is never surer
    than one about these readers alone.
    """
    estimate = contrast(a, b)
    variance = (a.influence if b is None else total([a.influence, b.influence * -1])).variance()
    over_cases = Estimate(estimate.value, variance, max(estimate.count - 1, 1), estimate.count, case_part=variance)
    if estimate.reader_part and student(over_cases, over_cases.df).high > student(estimate, estimate.df).high:
        return over_cases
    return estimate


def _reader_score(reader: str, score: Array, units: Array, count: int) -> ReaderScore:
    return ReaderScore(reader, float(score[0]), Influence(units, score[1:].mean() - score[1:]), units, count)


def _informative_units(rated: RatedCases) -> int:
    """Perfect agreement shows little if nearly every case had the commonest rating, so those count for less."""
    return min(rated.unit_count, 2 * len(np.unique(rated.units[rated.values != 0])))
