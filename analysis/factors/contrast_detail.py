"""The contrast at which a signal would just be seen, from scores at other contrasts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from readerlab.analysis.factors.series import Series
from readerlab.analysis.inference import intervals
from readerlab.analysis.measures.outcomes import Unavailable
from readerlab.analysis.results import Row

CRITERION = 2.0
"""The d′ of a signal that is just seen, which is 92% correct on pairs."""
_FEWEST_CASES = 5


def threshold_contrast(series: Series, contrasts: Mapping[str, float]) -> Row:
    """The contrast for a d′ of `CRITERION`, given that of some conditions which are otherwise alike.

    It takes d′ as proportional to contrast, as it is for a linear observer of linearly processed images. It raises
    `Unavailable` if the scores are perfect or at chance. If d′ is not clearly above 0, the row is `capped`.
    """
    # A perfect score has no d′. Beside one near chance, it would let that one's noise decide the threshold.
    conditions = [name for name in contrasts if np.isfinite(series.scale.dprime(series.groups[name].mean))]
    if not conditions or min(series.groups[name].count for name in conditions) < _FEWEST_CASES:
        raise Unavailable("the scores are perfect, or their cases are too few")
    log_contrasts = np.log([contrasts[condition] for condition in conditions])
    highest = float(log_contrasts.max())  # The search starts with a d′ of 1 here, so that no score starts as perfect.
    fit = series.scores(conditions).fit(np.ones((len(conditions), 1)), offset=log_contrasts - highest)
    log_threshold = highest + np.log(CRITERION) - fit.parameters[0]
    # d′ is near normal, and its logarithm is not. So the interval is for d′, as a multiple of the fitted one.
    multiple = replace(series.weighted_sum(conditions, fit.sensitivity[0]), value=1.0)
    least, most, _ = intervals.student(multiple, multiple.df)
    threshold = float(np.exp(log_threshold))
    row = {"estimate": threshold, "low": threshold / most}
    return row | ({"high": np.inf, "capped": True} if least <= 0 else {"high": threshold / least})
