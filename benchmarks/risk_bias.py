"""The bias of `risk` and the coverage of its interval, for simulated readers whose true risk is known.

    python benchmarks/risk_bias.py [READERS]

Ratings are normal with unit variance, and each error costs 1. The true risk is that of the best threshold.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import ndtr

from readerlab import api

COSTS = {"costs": {"kind": "error"}}
IMAGES_PER_CLASS = (10, 20, 50, 200)
TASKS = ((0.0, 0.5), (1.5, 0.5), (1.5, 0.2), (3.0, 0.5))
"""Each is a d' and a prevalence."""


def true_risk(dprime: float, prevalence: float) -> float:
    """The least over thresholds."""
    thresholds = np.linspace(-8, 8, 16001)
    return float(np.min(prevalence * ndtr(thresholds - dprime) + (1 - prevalence) * ndtr(-thresholds)))


def same_case_risks(scores: np.ndarray, truth: np.ndarray, prevalence: float) -> np.ndarray:
    """Each reader's risk at the threshold that is best on the same images."""
    changes = np.where(truth[np.argsort(-scores)], -prevalence, 1 - prevalence) / truth.sum()
    return prevalence + np.minimum(changes.cumsum(axis=1).min(axis=1), 0)


def cell(dprime: float, prevalence: float, per_class: int, readers: int) -> str:
    """The bias without cross-validation and with it, and the interval's coverage."""
    truth = np.repeat([1, 0], per_class)
    scores = np.random.default_rng(per_class).normal(dprime * truth, size=(readers, len(truth)))
    rows = []
    for score in scores:
        table = pd.DataFrame({"reader": "R", "case": np.arange(len(truth)), "truth": truth, "score": score})
        row = api.score(table, protocol=COSTS, measure="risk", prevalence=prevalence).get("risk")
        rows.append((row.estimate, row.low, row.high))
    estimates, lows, highs = np.transpose(rows)
    target = true_risk(dprime, prevalence)
    flattery = same_case_risks(scores, truth, prevalence).mean() - target
    return f"{estimates.mean() - target:+.3f} ({flattery:+.3f}), {np.mean((lows <= target) & (target <= highs)):.0%}"


def main(readers: int = 300) -> None:
    """Print a table of Markdown."""
    print(f"| d', prevalence | True risk | {' | '.join(f'{count} a class' for count in IMAGES_PER_CLASS)} |")
    print("|---" * (2 + len(IMAGES_PER_CLASS)) + "|")
    for dprime, prevalence in TASKS:
        cells = " | ".join(cell(dprime, prevalence, count, readers) for count in IMAGES_PER_CLASS)
        print(f"| {dprime:g}, {prevalence:g} | {true_risk(dprime, prevalence):.3f} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
