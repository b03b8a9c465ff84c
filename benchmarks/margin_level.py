"""How often a test of non-inferiority in ROC area passes, when one condition is worse by exactly the margin.

    python benchmarks/margin_level.py [STUDIES]

It should be 2.5%. Ratings are normal. Half of their variance is shared by the conditions, and half by the readers.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from readerlab import api

MARGIN = 0.05
DESIGNS = [(1, 25, 25), (1, 100, 100), (1, 20, 100), (5, 25, 25), (5, 50, 50), (8, 30, 70)]
"""Readers, and cases with and without a signal."""


def passes(seed: int, readers: int, present: int, absent: int, area: float) -> tuple[bool, bool]:
    """By readerlab's test, and by the interval alone."""
    rng = np.random.default_rng([seed, readers, present, absent])
    truth = np.repeat([1, 0], [present, absent])
    scores = sum(rng.normal(0, 0.5, (conditions, who, len(truth))) for conditions in (1, 2) for who in (1, readers))
    scores += truth * 2**0.5 * stats.norm.ppf([area - MARGIN, area])[:, None, None]
    condition, reader, case = np.indices(scores.shape).reshape(3, -1)
    table = pd.DataFrame({"condition": condition, "reader": reader, "case": case, "score": scores.ravel()})
    row = api.score(table.assign(truth=truth[case]), measure="auc", margin=MARGIN).differences.iloc[0]
    return row.p_a_noninferior < 0.025, row.low > -MARGIN


def main(studies: int = 2000) -> None:
    for area in (0.98, 0.85):
        for design in DESIGNS:
            outcomes = Parallel(-1)(delayed(passes)(seed, *design, area) for seed in range(studies))
            by_test, by_interval = np.mean(outcomes, axis=0)
            print(f"area {area}, {design}: {by_test:.1%}, and {by_interval:.1%} by the interval", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
