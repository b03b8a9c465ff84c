"""Does the 95% interval of `equivalent_ratio` cover the true ratio? The argument is the number of studies (1,000).

In white noise whose SD goes as 1 / √dose, images with 0.8 of the noise are as good as those with 1 / 0.64 of the dose.
The doses are 25, 50 and 100, and d′ is 2 at the highest. Models' and readers' responses are drawn directly, as a known
signal in white noise allows. The cross-fitted CHO is trained on images, by the code that `observe` runs.

Further arguments choose observers by name, or `false_alarms` for the test that several inserts have one ratio.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from readerlab import api
from readerlab.analysis.dataset import Dataset
from readerlab.analysis.factors.equivalence import DoseCurves, DosePoints
from readerlab.analysis.factors.request import compare_factors, factor_design
from readerlab.analysis.factors.series import all_series
from readerlab.analysis.observations import Method, Observation
from readerlab.analysis.observers import make_channels
from readerlab.analysis.table import Table
from readerlab.api.observing.context import TaskContext
from readerlab.api.observing.cross_fitting import ImportedTrials, cross_fitted_result
from readerlab.protocols.observers import ChannelizedSettings

TRUE_RATIO = 0.64
FACTORS = {
    f"{recon} {dose} {insert}": {"recon": recon, "dose": dose, "insert": insert}
    for insert in "abcd"
    for recon in ("new", "old")
    for dose in (25, 50, 100)
}
SIDE = 7
BLOB = make_channels("laguerre-gauss", (SIDE, SIDE), count=1, width=3)[0]
TASK = TaskContext(api.load_protocol({"image": {"size": SIDE}, "images": {"present": "a", "absent": "b"}}), "default")


def conditions(rng: np.random.Generator, shape: tuple[int, ...], paired: bool, inserts: int = 1) -> Iterator[tuple]:
    """Each condition's name, d′, unit noise and case numbers. Paired levels share noise and cases at each dose."""
    drawn = {}
    for number, (name, levels) in enumerate(list(FACTORS.items())[: 6 * inserts]):
        key = (levels["dose"], levels["insert"]) if paired else name
        cases = shape[0] * number + np.arange(shape[0])
        noise, cases = drawn.setdefault(key, (rng.normal(size=shape), cases))
        yield name, 2 * (levels["dose"] / 100) ** 0.5 / (0.8 if levels["recon"] == "new" else 1), noise, cases


def trial_rows(reader: str, kind: str, condition: str, cases: np.ndarray, ratings: np.ndarray) -> pd.DataFrame:
    rows = {"reader": reader, "reader_kind": kind, "condition": condition, "case": cases}
    rows["correct"] = (ratings[:, 0] > ratings[:, 1]).astype(float)
    if kind == "observer":
        rows |= {"present_rating": ratings[:, 0], "absent_rating": ratings[:, 1]}
    return pd.DataFrame(rows)


def dataset_of(frames: list[pd.DataFrame], observations: dict) -> Dataset:
    frame = pd.concat(frames).astype(dict.fromkeys(("reader", "reader_kind", "condition", "case"), "category"))
    return Dataset(Table(frame, []), None, observations=observations, factors=FACTORS)


def model(rng: np.random.Generator, count: int, paired: bool, inserts: int = 1, scanning: bool = False) -> Dataset:
    frames, observations = [], {}
    for name, dprime, noise, cases in conditions(rng, (count, 2), paired, inserts):
        ratings = noise + np.array([dprime, 0])
        frames.append(trial_rows("model", "observer", name, cases, ratings))
        observations[name, "model"] = Observation("model", ratings, ratings[:, 0], method=Method(scanning=scanning))
    return dataset_of(frames, observations)


def model_by_ranks(rng: np.random.Generator, count: int, paired: bool) -> Dataset:
    return model(rng, count, paired, scanning=True)


def five_readers(rng: np.random.Generator, count: int, paired: bool) -> Dataset:
    return readers(rng, count, paired, inserts=1, size=5)


def readers(rng: np.random.Generator, count: int, paired: bool, inserts: int, size: int) -> Dataset:
    """They differ in skill, and in how much each gains from the new images."""
    skills, gains = np.exp(0.15 * rng.normal(size=size)), np.exp(0.05 * rng.normal(size=(2, size)))
    frames = []
    for name, dprime, noise, cases in conditions(rng, (count, 2), paired, inserts):
        for reader, skill in enumerate(skills * gains[int(name.startswith("new"))]):
            ratings = noise + rng.normal(size=noise.shape) + np.array([dprime * skill, 0])
            frames.append(trial_rows(f"R{reader}", "simulated", name, cases, ratings))
    return dataset_of(frames, {})


def cross_fitted_cho(rng: np.random.Generator, count: int, paired: bool) -> Dataset:
    frames, observations = [], {}
    for name, dprime, noise, cases in conditions(rng, (count, 2, SIDE, SIDE), paired):
        images = noise + np.multiply.outer([dprime, 0], BLOB)
        trials = ImportedTrials(images, np.arange(2 * count).reshape(count, 2), None, {})
        (observation,) = cross_fitted_result(ChannelizedSettings(width=3), TASK, trials, "model").observations
        frames.append(trial_rows("model", "observer", name, cases, observation.ratings))
        observations[name, "model"] = observation
    return dataset_of(frames, observations)


def coverage(simulate: Callable[..., Dataset], count: int, paired: bool, studies: int) -> str:
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(studies):
        try:
            rows += compare_factors(simulate(rng, count, paired), "recon", "dose", None, "jackknife").ratios
        except api.InputError:
            continue
    found = pd.DataFrame(rows)
    covers = (found["low"] <= TRUE_RATIO) & (found["high"] >= TRUE_RATIO)
    shares = [covers.mean(), 1 - found["estimate"].count() / studies, (found["p_parallel"] < 0.05).mean()]
    cells = [simulate.__name__, count, "yes" if paired else "no", f"{found['estimate'].median():.3f}"]
    return " | ".join(["", *map(str, cells), *(f"{share:.1%}" for share in shares), ""]).strip()


def false_alarms(simulate: Callable[..., Dataset], count: int, paired: bool, studies: int) -> float:
    """How often `p_same_ratio` is below 0.05, for four inserts that all have the same ratio."""
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(studies):
        dataset = simulate(rng, count, paired, inserts=4)
        design = factor_design(dataset)
        points = DosePoints.of(design, design.settings(["recon", "dose"]), "recon", "dose", ("new", "old"))
        (series,) = all_series(dataset, "jackknife")
        alarms += DoseCurves(series, points).numbers().get("p_same_ratio", 1) < 0.05
    return alarms / studies


def print_false_alarms(studies: int) -> None:
    print("| Observer | False alarms: 20 images a class, paired | 20, unpaired | 200, paired | 200, unpaired |")
    observers = {"model": model} | {f"{size} readers": partial(readers, size=size) for size in (2, 3, 5)}
    for name, simulate in observers.items():
        rates = [false_alarms(simulate, count, paired, studies) for count in (20, 200) for paired in (True, False)]
        print(" | ".join(["", name, *(f"{rate:.1%}" for rate in rates), ""]).strip(), flush=True)


if __name__ == "__main__":
    study_count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Observer | Images a class | Paired | Median ratio | Coverage | Not estimated | Called not parallel |")
    for observer in (model, model_by_ranks, five_readers, cross_fitted_cho):
        if sys.argv[2:] and observer.__name__ not in sys.argv[2:]:
            continue
        for images in (20, 200):
            for shares_noise in (True, False):
                print(coverage(observer, images, shares_noise, study_count), flush=True)
    if not sys.argv[2:] or "false_alarms" in sys.argv[2:]:
        print_false_alarms(study_count)
