"""How often the 95% intervals of agreement and of thresholds cover the truth, in simulated studies."""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import norm

from readerlab import api
from readerlab.analysis.agreement.jackknife import panel_contrast, panel_scores
from readerlab.analysis.inference import intervals
from readerlab.analysis.measures.coefficients import BOUNDS, COEFFICIENTS
from readerlab.core.types import Array

SIZES = ((3, 50), (5, 100), (10, 100))
"""Readers and cases."""
READER_SD, ERROR_SD = 0.3, 0.7
"""Beside an SD of 1 between cases."""
CUTOFF = 0.5


def simulated_ratings(rng: np.random.Generator, readers: int, cases: int) -> Array:
    """(condition, reader, case), for two conditions that differ only by chance."""
    habits = rng.normal(0, READER_SD / np.sqrt(2), (readers, 1)) + rng.normal(
        0, READER_SD / np.sqrt(2), (2, readers, 1)
    )
    return rng.normal(size=cases) + habits + rng.normal(0, ERROR_SD, (2, readers, cases))


def true_values() -> dict[str, float]:
    """Of the ICC of the ratings, and of kappa for the calls at the cut-off."""
    cases, weights = np.polynomial.hermite_e.hermegauss(80)
    weights = weights / weights.sum()
    chance_of_call = norm.sf(CUTOFF, cases, np.hypot(READER_SD, ERROR_SD))
    rate = weights @ chance_of_call
    kappa = (weights @ chance_of_call**2 - rate**2) / (rate * (1 - rate))
    return {"icc": 1 / (1 + READER_SD**2 + ERROR_SD**2), "fleiss_kappa": kappa}


def agreement_coverage(name: str, readers: int, cases: int, studies: int) -> tuple[float, float]:
    """Of one condition's value, and of the difference between two."""
    rng, truth = np.random.default_rng(0), true_values()[name]
    readings = pd.DataFrame({"reader": np.arange(readers).repeat(cases), "case": np.tile(np.arange(cases), readers)})
    readings["unit"] = readings["case"]
    covered = []
    for _ in range(studies):
        ratings = simulated_ratings(rng, readers, cases)
        values = ratings if name == "icc" else 1.0 * (ratings > CUTOFF)
        a, b = (panel_scores(COEFFICIENTS[name], readings.assign(value=own.ravel()), False) for own in values)
        assert a
        assert b
        value, difference = panel_contrast(a), panel_contrast(a, b)
        low, high, _ = intervals.wilson(value, value.df, BOUNDS)
        covered.append((low <= truth <= high, intervals.p_value(difference, difference.df) > 0.05))
    return tuple(np.mean(covered, axis=0))


def threshold_coverage(yes_no: bool, studies: int) -> float:
    """Of the level at 80%, with 60 trials at each of 8 levels."""
    rng, levels = np.random.default_rng(0), np.arange(8.0)
    guess, lapse = (0.15 if yes_no else 0.5), 0.03
    truth = norm.ppf((0.8 - guess) / (1 - guess - lapse), 3.5, 1.2)
    covered = 0
    for _ in range(studies):
        counts = rng.binomial(60, guess + (1 - guess - lapse) * norm.cdf(levels, 3.5, 1.2))
        threshold = api.fit_psychometric(levels, counts, 60, yes_no=yes_no).threshold_at(0.8)
        covered += threshold.low <= truth <= threshold.high
    return covered / studies


def shared_image_coverage(readers: int, studies: int) -> tuple[float, float]:
    """Of the readers' mean threshold and of its difference between two conditions, each with 480 images of its own.

    Half of the variance of a reader's evidence comes from the image, which all readers see. A lone reader is
    fixed, since the analysis then speaks of that reader only.
    """
    rng, levels = np.random.default_rng(0), np.arange(8.0).repeat(60)
    names = {"condition": ["a", "b"], "reader": range(readers), "case": range(len(levels))}
    trials = pd.MultiIndex.from_product(names.values(), names=list(names)).to_frame(index=False)
    trials["level"] = levels[trials["case"]]
    reader_sd = 0.1 if readers > 1 else 0.0
    covered = []
    for _ in range(studies):
        proportions = 0.5 + 0.47 * norm.cdf(levels, rng.normal(3.5, reader_sd, (2, readers, 1)), 1.2)
        noise = (rng.normal(size=(2, 1, len(levels))) + rng.normal(size=proportions.shape)) / np.sqrt(2)
        results = api.score(trials.assign(correct=1 * (norm.cdf(noise) < proportions).ravel()), measure="threshold")
        mean = results.get("threshold", "a")
        covered.append((mean.low <= 3.5 <= mean.high, results.differences["p"].iloc[0] > 0.05))
    return tuple(np.mean(covered, axis=0))


def main() -> None:
    """Print each coverage."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    studies = parser.parse_args().studies
    for name in true_values():
        for readers, cases in SIZES:
            value, difference = agreement_coverage(name, readers, cases, studies)
            print(f"{name}, {readers} readers, {cases} cases: {value:.1%}, and {difference:.1%} for a difference")
    for task, yes_no in (("two alternatives", False), ("yes/no", True)):
        print(f"threshold at 80%, {task}: {threshold_coverage(yes_no, studies):.1%}")
    for readers in (1, 5):
        value, difference = shared_image_coverage(readers, studies)
        print(f"mean threshold, {readers} reading the same images: {value:.1%}, and {difference:.1%} for a difference")


if __name__ == "__main__":
    main()
