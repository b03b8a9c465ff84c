"""The contrast at which a signal would just be seen, from scores at other contrasts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from readerlab.analysis.factors.series import Series
from readerlab.analysis.inference import intervals
from readerlab.analysis.results import Row

CRITERION = 2.0
"""The d′ of a signal that is just seen, which is 92% correct on pairs."""


def threshold_contrast(series: Series, contrasts: Mapping[str, float]) -> Row:
    """The contrast for a d′ of `CRITERION`, given that of some conditions which are otherwise alike.

    It takes d′ as proportional to contrast, as it is for a linear observer of linearly processed images. It raises
    `Unavailable` if the scores are perfect or at chance.
    """
    conditions = list(contrasts)
    log_contrasts = np.log([contrasts[condition] for condition in conditions])
    typical = float(log_contrasts.mean())
    fit = series.scores(conditions).fit(np.ones((len(conditions), 1)), offset=log_contrasts - typical)
    log_threshold = typical + np.log(CRITERION) - fit.parameters[0]
    estimate = replace(series.weighted_sum(conditions, fit.sensitivity[0]), value=log_threshold)
    low, high, _ = intervals.student(estimate, estimate.df)
    with np.errstate(over="ignore"):
        return dict(zip(("estimate", "low", "high"), np.exp([log_threshold, low, high]), strict=True))
