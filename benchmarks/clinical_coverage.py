"""How often 95% intervals cover the truth, and tests reject a true null, for clinical and free-response measures.

    python benchmarks/clinical_coverage.py [STUDIES] [ratings | marks | fitted]

Ratings are normal with a variance of 1, of which half belongs to the case and is shared by all readers. Readers differ
in skill and in strictness, and a little more between two conditions that are equally hard. Every true value is found
by quadrature, without readerlab.
"""

import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from scipy.integrate import trapezoid

from readerlab import api
from readerlab.analysis.results import Results

SEPARATION = 1.5
SKILL_SD = 0.2
STRICTNESS_SD = 0.2
CUTOFF = 0.75
SPECIFICITY = 0.8
MOST_LESIONS = 3
FAINTER_IF_SEVERAL = 0.3
"""Each further lesion in a case lowers its lesions' ratings by this, so that weighting matters."""
FALSE_SITES = 3
"""The places in each case that may draw a false mark."""
LESION_SEPARATION = 2.0
LEAST_MARKED = 0.8


@dataclass(frozen=True)
class Design:
    readers: int
    present: int
    absent: int

    def __str__(self) -> str:
        return f"{self.readers} readers x {self.present} + {self.absent} cases"


DESIGNS = (Design(5, 50, 50), Design(5, 20, 20), Design(10, 40, 160))


def reader_effects(rng: np.random.Generator, readers: int, sd: float) -> np.ndarray:
    """(condition, reader, 1). Three quarters of the variance is the reader's in both conditions."""
    return sd * (0.75**0.5 * rng.standard_normal((readers, 1)) + 0.5 * rng.standard_normal((2, readers, 1)))


def site_noise(rng: np.random.Generator, readers: int, case_of_site: np.ndarray) -> np.ndarray:
    """(condition, reader, site). The sites of one case are correlated."""
    of_case = rng.standard_normal(case_of_site.max() + 1)[case_of_site]
    of_site = rng.standard_normal(len(case_of_site))
    in_condition = rng.standard_normal((2, 1, len(case_of_site)))
    own = rng.standard_normal((2, readers, len(case_of_site)))
    return 0.2**0.5 * (of_case + of_site) + 0.1**0.5 * in_condition + 0.5**0.5 * own


def long_form(ratings: np.ndarray, **of_site: np.ndarray) -> pd.DataFrame:
    condition, reader, site = np.indices(ratings.shape).reshape(3, -1)
    columns = {name: values[site] for name, values in of_site.items()}
    return pd.DataFrame({"condition": condition, "reader": reader, **columns, "rating": ratings.ravel()})


def rated_cases(rng: np.random.Generator, design: Design) -> pd.DataFrame:
    case = np.arange(design.present + design.absent)
    truth = (case < design.present).astype(int)
    ratings = truth * (SEPARATION + reader_effects(rng, design.readers, SKILL_SD))
    ratings = ratings + reader_effects(rng, design.readers, STRICTNESS_SD) + site_noise(rng, design.readers, case)
    return long_form(ratings, case=case, truth=truth)


def marked_cases(rng: np.random.Generator, design: Design) -> list[pd.DataFrame]:
    """The table of marks, and the table of lesions."""
    cases = np.arange(design.present + design.absent)
    counts = rng.integers(1, MOST_LESIONS + 1, design.present)
    case_of_lesion = cases[: design.present].repeat(counts)
    lesion = np.concatenate([np.arange(1.0, count + 1) for count in counts])
    case_of_false_site = cases.repeat(FALSE_SITES)

    skill = reader_effects(rng, design.readers, SKILL_SD)
    of_lesions = LESION_SEPARATION - FAINTER_IF_SEVERAL * (counts[case_of_lesion] - 1) + skill
    of_lesions = of_lesions + site_noise(rng, design.readers, case_of_lesion)
    ratings = np.concatenate([of_lesions, site_noise(rng, design.readers, case_of_false_site)], axis=2)
    unnamed = np.full(len(case_of_false_site), np.nan)
    sites = long_form(ratings, case=np.append(case_of_lesion, case_of_false_site), lesion=np.append(lesion, unnamed))
    truth = pd.DataFrame({"case": cases}).merge(pd.DataFrame({"case": case_of_lesion, "lesion": lesion}), how="left")
    return [sites[sites["rating"] >= LEAST_MARKED], truth]


def true_rating_measures() -> dict[str, float]:
    def sensitivity_at(false_positives: np.ndarray | float) -> np.ndarray:
        return stats.norm.cdf(SEPARATION + stats.norm.ppf(false_positives), scale=np.hypot(1, SKILL_SD))

    false_positives = np.linspace(0, 1 - SPECIFICITY, 100_001)
    return {
        "sensitivity": stats.norm.sf(CUTOFF, SEPARATION, (1 + SKILL_SD**2 + STRICTNESS_SD**2) ** 0.5),
        "specificity": stats.norm.cdf(CUTOFF, 0, np.hypot(1, STRICTNESS_SD)),
        "sensitivity_at_specificity": float(sensitivity_at(1 - SPECIFICITY)),
        "partial_auc": trapezoid(sensitivity_at(false_positives), false_positives),
    }


def true_fitted_measures() -> dict[str, float]:
    return {"binormal_auc": stats.norm.cdf(SEPARATION / (2 + SKILL_SD**2) ** 0.5)}


def true_mark_measures() -> dict[str, float]:
    of_case, weights = np.polynomial.hermite_e.hermegauss(40)
    ratings = np.linspace(LEAST_MARKED, 9, 4001)
    site_is_below = stats.norm.cdf(ratings[:, None], 0.2**0.5 * of_case, 0.8**0.5)
    all_are_below = site_is_below**FALSE_SITES @ weights / weights.sum()

    counts = np.arange(1, MOST_LESIONS + 1)
    lesions = stats.norm(LESION_SEPARATION - FAINTER_IF_SEVERAL * (counts - 1), np.hypot(1, SKILL_SD))
    found = lesions.sf(LEAST_MARKED)
    # An unmarked lesion ties with an unmarked case.
    areas = trapezoid(lesions.pdf(ratings[:, None]).T * all_are_below, ratings) + (1 - found) * all_are_below[0] / 2
    return {
        "wafroc": areas.mean(),
        "afroc": np.average(areas, weights=counts),
        "wafroc1": areas.mean(),
        "llf": np.average(found, weights=counts),
        "nlf": FALSE_SITES * stats.norm.sf(LEAST_MARKED),
    }


def score_ratings(rng: np.random.Generator, design: Design, measures: list[str]) -> Results:
    return api.score(rated_cases(rng, design), measure=measures, cutoff=CUTOFF, specificity=SPECIFICITY)


def score_categories(rng: np.random.Generator, design: Design, measures: list[str]) -> Results:
    """On a five-point scale, whose categories leave the binormal curve as it is."""
    table = rated_cases(rng, design)
    return api.score(table.assign(rating=np.digitize(table["rating"], [-0.3, 0.4, 1.1, 1.8])), measure=measures)


def score_marks(rng: np.random.Generator, design: Design, measures: list[str]) -> Results:
    return api.score(marked_cases(rng, design), measure=measures)


Scorer = Callable[[np.random.Generator, Design, list[str]], Results]
KINDS = {
    "ratings": (score_ratings, true_rating_measures),
    "fitted": (score_categories, true_fitted_measures),
    "marks": (score_marks, true_mark_measures),
}


def outcomes(seed: int, scorer: Scorer, design: Design, truth: dict[str, float]) -> list[tuple[float, float, bool]]:
    """For each measure: the error and the coverage of the readers' mean in both conditions, and whether p < 0.05."""
    results = scorer(np.random.default_rng(seed), design, list(truth))
    means = results.results[results.results["reader"].isna()]
    p_values = results.differences.set_index("measure")["p"]
    found = []
    for measure, value in truth.items():
        rows = means[means["measure"] == measure]
        covers = (rows["low"] <= value) & (value <= rows["high"])
        found.append((rows["estimate"].mean() - value, covers.mean(), p_values[measure] < 0.05))
    return found


def main(studies: str = "1000", *kinds: str) -> None:
    print("| Measure | True value | Design | Bias | Covers | Rejects |\n|---|---|---|---|---|---|")
    for kind, design in itertools.product(kinds or KINDS, DESIGNS):
        scorer, true_values = KINDS[kind]
        truth = true_values()
        found = Parallel(-1)(delayed(outcomes)(seed, scorer, design, truth) for seed in range(int(studies)))
        for (measure, value), (bias, covers, rejects) in zip(truth.items(), np.mean(found, axis=0), strict=True):
            print(f"| `{measure}` | {value:.3f} | {design} | {bias:+z.3f} | {covers:.1%} | {rejects:.1%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
