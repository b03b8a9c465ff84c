"""How often 95% intervals cover the truth, and tests reject a true null, over simulated reader studies.

    python benchmarks/interval_coverage.py [STUDIES]

Readers see Clarkson's scalar task through internal noise that differs between readers and between conditions.
The two conditions are equally hard, and share the signals and half of the images' noise.
"""

import sys

import numpy as np
import pandas as pd
from loky import get_reusable_executor
from scipy.special import ndtr

from readerlab.api.commands.score import score
from readerlab.protocols.loading import load_protocol

PROTOCOL = load_protocol({"task": {"estimate": ["amplitude"]}, "costs": {"kind": "quadratic", "c01": 2, "x_max": 9}})
MEASURES = ["pc", "auc", "common_area"]
DESIGNS = {
    "5 readers x 100 cases, crossed": {"readers": 5},
    "6 readers in 2 groups x 100 cases, split-plot": {"readers": 6, "groups": 2},
    "5 readers x 200 pairs from 50 + 50 reused images": {"readers": 5, "images": 50, "pairs": 200},
    "1 reader x 100 cases": {"readers": 1},
}


def noise_levels(rng: np.random.Generator, readers: int, random: bool) -> np.ndarray:
    """(reader, condition). A lone reader is fixed, since the analysis then speaks of that reader only."""
    return 0.8 * np.exp(random * (rng.normal(0, 0.3, (readers, 1)) + rng.normal(0, 0.15, (readers, 2))))


def estimate(seen: np.ndarray) -> np.ndarray:
    return 2 + 0.25 * (seen - 2)


def true_values(random: bool) -> dict[str, float]:
    rng, count = np.random.default_rng(0), 4_000_000
    sd = np.hypot(1, noise_levels(rng, count, random)[:, 0])
    amplitude = rng.normal(2, 0.7, count)
    present, absent = amplitude + sd * rng.standard_normal(count), sd * rng.standard_normal(count)
    hit = (estimate(present) - amplitude) ** 2
    common = (absent > present) * estimate(absent) ** 2 * (2 * amplitude**2 - hit) + 9 * hit
    pc = float(ndtr(2 / np.sqrt(0.49 + 2 * sd**2)).mean())
    return {"pc": pc, "auc": pc, "common_area": float(common.mean())}


def one_study(seed: int, readers: int, groups: int = 1, images: int = 100, pairs: int = 100) -> pd.DataFrame:
    rng, frames = np.random.default_rng(seed), []
    amplitude = rng.normal(2, 0.7, (groups, images))
    external = (rng.standard_normal((groups, 1, 2, images)) + rng.standard_normal((groups, 2, 2, images))) / 2**0.5
    present, absent = (rng.permutation(np.resize(np.arange(images), pairs)) for _ in range(2))
    levels = noise_levels(rng, readers, readers > 1)
    for reader, condition in np.ndindex(readers, 2):
        group = reader % groups
        seen = external[group, condition] + levels[reader, condition] * rng.standard_normal((2, images))
        first, second = (seen[0] + amplitude[group])[present], seen[1][absent]
        columns = {
            "reader": reader,
            "condition": condition,
            "case": group * pairs + np.arange(pairs),
            "correct": first > second,
        }
        columns |= {"true_amplitude": amplitude[group][present], "present_rating": first, "absent_rating": second}
        columns |= {"present_amplitude": estimate(first), "absent_amplitude": estimate(second)}
        frames.append(
            pd.DataFrame(
                columns
                | {"present_case": 2 * (group * images + present), "absent_case": 2 * (group * images + absent) + 1}
            )
        )
    return pd.concat(frames)


def tally(seeds: range, design: dict[str, int], truth: dict[str, float]) -> np.ndarray:
    """For each measure: studies in which the first condition's interval covers, and in which the test rejects."""
    counts = np.zeros((len(MEASURES), 2))
    for seed in seeds:
        results = score(one_study(seed, **design), protocol=PROTOCOL, measure=MEASURES)
        for at, measure in enumerate(MEASURES):
            row = results.get(measure)
            counts[at] += row.low <= truth[measure] <= row.high, results.differences.p[at] < 0.05
    return counts


def main(studies: int = 2000) -> None:
    print(
        "| Design | " + " | ".join(f"`{measure}` covers | rejects" for measure in MEASURES) + " |\n" + "|---" * 7 + "|"
    )
    for name, design in DESIGNS.items():
        truth = true_values(design["readers"] > 1)
        parts = [get_reusable_executor().submit(tally, range(start, studies, 8), design, truth) for start in range(8)]
        rates = sum(part.result() for part in parts) / studies
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in np.ravel(rates)) + " |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
