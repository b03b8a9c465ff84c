"""Measures the ideal observer on hard images, and prints the rows of the table in docs/ideal-observer.md.

    python benchmarks/ideal.py texture lumpy_20

With no names it runs every row, one after another. `--help` names them. Times are those of `observe` with one worker,
for the ideal observer alone, training included. `ct` needs the public data, in a folder named `shared` beside the
project.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from readerlab import api
from readerlab.analysis.results import Results
from readerlab.protocols.observers import TRAINING_STEPS
from readerlab.study.observer_cache import current_observations

Table = dict[str, Any]
Row = tuple[str, str, str]


def uniform(low: float, high: float) -> Table:
    return {"uniform": [low, high]}


CT_SCANS = Path(__file__).resolve().parents[2] / "shared/data/ct/dose_100/signal_absent"
LEARNED = {"kind": "ideal", "method": "learned"}
GAUSSIAN = {"kind": "ideal", "method": "gaussian"}
ANYWHERE = {"x": uniform(24, 104), "y": uniform(24, 104), "sigma": uniform(2, 6)}
DEFAULT_SEARCH = {
    "image": {"size": 128},
    "background": "lumpy",
    "noise": {"sigma": 20},
    "signal": ANYWHERE | {"amplitude": 20},
    "task": {"trials": 200, "estimate": ["x", "y"]},
    "costs": {"kind": "localisation", "radius": 6},
}
LESION_SIZE = DEFAULT_SEARCH | {
    "background": {"kind": "lumpy", "edges": "wrap"},
    "signal": ANYWHERE | {"amplitude": 40},
    "task": {"trials": 200, "estimate": ["x", "y", "sigma"]},
    "costs": {"kind": "quadratic", "c01": 2, "c10": 1, "c11": 1, "x_max": 40000},
    "conditions": {"full-dose": {}, "half-dose": {"noise": {"sigma": 28.3}}},
}
STANDARD_LUMPY = {
    "image": {"size": 64},
    "background": {"kind": "lumpy", "count": 5, "amplitude": 39.797, "sigma": 7.0178, "edges": "open"},
    "signal": {"amplitude": 7.7838, "sigma": 3.0414, "x": 32, "y": 32},
    "task": {"trials": 4000},
}
TEXTURE = {
    "image": {"size": 64},
    "background": {"kind": "clustered-lumpy", "clusters": 37.5, "amplitude": 20, "edges": "open"},
    "noise": {"sigma": 5},
    "signal": {"amplitude": 18, "sigma": 2},
    "task": {"trials": 4000},
}


class Comparison:
    """A study that the ideal observer reads first, against the clock, and then its rivals."""

    def __init__(self, protocol: Table, ideal: Table | str, rivals: Table) -> None:
        with tempfile.TemporaryDirectory() as folder:
            study = api.stimuli(protocol | {"observers": {"ideal": ideal} | rivals}, Path(folder) / "study")
            wall, cpu = time.perf_counter(), time.process_time()
            api.observe(study, protocol=protocol | {"observers": {"ideal": ideal}}, workers=1)
            self.time = f"{time.process_time() - cpu:.0f} s | {time.perf_counter() - wall:.0f} s"
            self.results: Results = api.observe(study, workers=1)
            self.observations = current_observations(study)[0]
        self.names = ["ideal", *rivals]

    def scores(self, measure: str, condition: str | None = None) -> str:
        rows = [self.results.get(measure, condition, name) for name in self.names]
        scores = ", ".join(f"{row.reader} {row.estimate:.4g} ± {row.se:.2g}" for row in rows)
        return f"`{measure}`: {scores} ({rows[0].posterior})"


def search(pairs: int) -> Iterator[Row]:
    protocol = DEFAULT_SEARCH | {"task": {"trials": pairs, "estimate": ["x", "y"]}}
    comparison = Comparison(protocol, "ideal", {"hotelling": "hotelling"})
    yield f"Default lumpy search, {pairs:,} pairs", comparison.scores("common_area"), comparison.time


def lesion_size() -> Iterator[Row]:
    comparison = Comparison(LESION_SIZE, "ideal", {"hotelling": "hotelling"})
    for condition in LESION_SIZE["conditions"]:
        yield f"Lesion size, {condition}", comparison.scores("common_area", condition), comparison.time


def lumpy(noise: int) -> Iterator[Row]:
    rivals = {"mcmc": {"kind": "ideal", "method": "mcmc"}, "hotelling": "hotelling"}
    comparison = Comparison(STANDARD_LUMPY | {"noise": {"sigma": noise}}, LEARNED, rivals)
    yield f"Standard lumpy, noise {noise}", comparison.scores("auc"), comparison.time


def lumpy_search(noise: int) -> Iterator[Row]:
    protocol = STANDARD_LUMPY | {
        "noise": {"sigma": noise},
        "signal": {"amplitude": 0.75 * noise, "sigma": 3.0414, "x": uniform(12, 52), "y": uniform(12, 52)},
        "task": {"trials": 400, "estimate": ["x", "y"]},
        "costs": {"kind": "localisation", "radius": 6},
    }
    comparison = Comparison(protocol, LEARNED, {"mcmc": {"kind": "ideal", "method": "mcmc"}, "hotelling": "hotelling"})
    yield f"Standard lumpy search, noise {noise}", comparison.scores("common_area"), comparison.time


def texture() -> Iterator[Row]:
    comparison = Comparison(TEXTURE, "ideal", {"gaussian": GAUSSIAN, "hotelling": "hotelling"})
    yield "Texture", comparison.scores("auc"), comparison.time


def gaussian(steps: int) -> Iterator[Row]:
    protocol = TEXTURE | {"background": {"kind": "power-law", "sigma": 30}, "task": {"trials": 300}}
    comparison = Comparison(protocol, LEARNED | {"training_steps": steps}, {"exact": "ideal"})
    learned, exact = (comparison.observations["default", name].ratings.ravel() for name in comparison.names)
    steps_taken = comparison.observations["default", "ideal"].method.training_steps
    result = f"ln Λ correlates at {np.corrcoef(learned, exact)[0, 1]:.4f}, after {steps_taken:,} steps"
    yield f"Power-law background, with a budget of {steps:,} steps", result, comparison.time


def ct() -> Iterator[Row]:
    background = {"files": CT_SCANS, "within": [[64, 192], [64, 192]]}
    protocol = {
        "image": {"size": 24},
        "background": background | {"kind": "images", "tile": True, "group": "image"},
        "signal": {"shape": "disk", "radius": 3, "amplitude": 10},
    }
    comparison = Comparison(protocol, "ideal", {"hotelling": "hotelling", "cho": "cho", "npw": "npw"})
    yield "Disks inserted in CT", comparison.scores("auc"), comparison.time


ROWS: dict[str, Callable[[], Iterator[Row]]] = {
    "search": partial(search, 200),
    "long_search": partial(search, 2000),
    "lesion_size": lesion_size,
    "lumpy_20": partial(lumpy, 20),
    "lumpy_30": partial(lumpy, 30),
    "lumpy_search_20": partial(lumpy_search, 20),
    "lumpy_search_30": partial(lumpy_search, 30),
    "texture": texture,
    "gaussian": partial(gaussian, TRAINING_STEPS),
    "gaussian_500": partial(gaussian, 500),  # Too few steps for it to give up, so the network's errors stay in.
    "ct": ct,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    names = parser.parse_args().rows or list(ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row '{unknown[0]}'. The rows are {', '.join(ROWS)}.")
    print("| Task | Result | CPU time | Wall time |\n|---|---|---|---|")
    for name in names:
        for row in ROWS[name]():
            print(f"| {' | '.join(row)} |", flush=True)
