"""Bias, how often 95% intervals cover the truth, and how often tests reject a true null, over simulated studies.

    python benchmarks/interval_coverage.py [STUDIES] [designs | small | models]

Simulated readers see Clarkson's scalar task through internal noise that differs between readers and between
conditions. The two conditions are equally hard, and share the signals and half of the images' noise.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtr, ndtri

from readerlab import api
from readerlab.analysis.dataset import Dataset
from readerlab.analysis.observations import Method, Observation
from readerlab.analysis.results import Results
from readerlab.analysis.scoring import score_dataset
from readerlab.study.tables.reading import read_table

PROTOCOL = api.load_protocol(
    {"task": {"estimate": ["amplitude"]}, "costs": {"kind": "quadratic", "c01": 2, "x_max": 9}}
)
MEASURES = ["pc", "auc", "common_area"]
SMALL_SIZES = (10, 20, 50)
MODEL_DPRIMES = (0.0, 1.0, 2.0, 3.0)
LINEAR_MODELS = ((3.0, 0.0), (4.0, 0.0), (6.0, 0.0), (1.0, 1.0), (3.0, 1.0), (4.0, 1.0))
"""The true d' and the internal noise of each."""


@dataclass(frozen=True)
class Design:
    """Each group of readers has its own images of each class, which are made into so many pairs."""

    readers: int
    groups: int = 1
    images: int = 100
    pairs: int = 100
    conditions: int = 2


DESIGNS = {
    "5 readers x 100 cases, crossed": Design(5),
    "6 readers in 2 groups x 100 cases, split-plot": Design(6, groups=2),
    "5 readers x 200 pairs from 50 + 50 reused images": Design(5, images=50, pairs=200),
    "1 reader x 100 cases": Design(1),
}


def noise_levels(rng: np.random.Generator, readers: int, random: bool) -> np.ndarray:
    """(reader, condition). A lone reader is fixed, since the analysis then speaks of that reader only."""
    if not random:
        return np.full((readers, 2), 0.8)
    return 0.8 * np.exp(rng.normal(0, 0.3, (readers, 1)) + rng.normal(0, 0.15, (readers, 2)))


def estimate(seen: np.ndarray) -> np.ndarray:
    return 2 + 0.25 * (seen - 2)


def true_values(random_readers: bool) -> dict[str, float]:
    """Each measure's mean over very many readers and cases."""
    rng = np.random.default_rng(0)
    count = 4_000_000
    sd = np.hypot(1, noise_levels(rng, count, random_readers)[:, 0])
    amplitude = rng.normal(2, 0.7, count)
    present = amplitude + sd * rng.standard_normal(count)
    absent = sd * rng.standard_normal(count)
    hit = (estimate(present) - amplitude) ** 2
    common_area = (absent > present) * estimate(absent) ** 2 * (2 * amplitude**2 - hit) + 9 * hit
    pc = ndtr(2 / np.sqrt(0.49 + 2 * sd**2))
    return {"pc": pc.mean(), "auc": pc.mean(), "dprime": 2**0.5 * ndtri(pc).mean(), "common_area": common_area.mean()}


def reader_trials(rng: np.random.Generator, design: Design) -> pd.DataFrame:
    """Forced choices, with an estimate and a rating of each image."""
    amplitudes = rng.normal(2, 0.7, (design.groups, design.images))
    shared_noise = rng.standard_normal((design.groups, 1, 2, design.images))
    noise = (shared_noise + rng.standard_normal((design.groups, 2, 2, design.images))) / 2**0.5
    present = rng.permutation(np.resize(np.arange(design.images), design.pairs))
    absent = rng.permutation(np.resize(np.arange(design.images), design.pairs))
    levels = noise_levels(rng, design.readers, design.readers > 1)
    frames = []
    for reader, condition in np.ndindex(design.readers, design.conditions):
        group = reader % design.groups
        seen = noise[group, condition] + levels[reader, condition] * rng.standard_normal((2, design.images))
        on_present = (seen[0] + amplitudes[group])[present]
        on_absent = seen[1][absent]
        columns = {
            "reader": reader,
            "condition": condition,
            "case": group * design.pairs + np.arange(design.pairs),
            "present_case": 2 * (group * design.images + present),
            "absent_case": 2 * (group * design.images + absent) + 1,
            "correct": on_present > on_absent,
            "true_amplitude": amplitudes[group][present],
            "present_amplitude": estimate(on_present),
            "absent_amplitude": estimate(on_absent),
            "present_rating": on_present,
            "absent_rating": on_absent,
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def model_trials(rng: np.random.Generator, images: int) -> pd.DataFrame:
    """Models with normal ratings, each named by its true d'."""
    frames = []
    for dprime in MODEL_DPRIMES:
        present = rng.normal(dprime, 1, images)
        absent = rng.normal(0, 1, images)
        who = {"reader": f"{dprime:g}", "reader_kind": "observer", "case": range(images)}
        answers = {"correct": present > absent, "present_rating": present, "absent_rating": absent}
        frames.append(pd.DataFrame(who | answers))
    return pd.concat(frames)


def score_readers(trials: pd.DataFrame, measures: list[str]) -> dict[str, Results]:
    """The results by measure. All but the ROC area come from the choices alone, as in most reader studies."""
    choices = trials.drop(columns=["present_rating", "absent_rating"])
    from_choices = api.score(choices, protocol=PROTOCOL, measure=[name for name in measures if name != "auc"])
    return dict.fromkeys(measures, from_choices) | {"auc": api.score(trials, measure="auc")}


def covers_and_rejects(seed: int, design: Design, truth: dict[str, float]) -> list[bool]:
    """For each measure, whether the first condition's interval covers, and whether the test rejects."""
    outcomes = []
    for measure, results in score_readers(reader_trials(np.random.default_rng(seed), design), MEASURES).items():
        row = results.get(measure)
        p = results.differences.set_index("measure").p[measure]
        outcomes += [row.low <= truth[measure] <= row.high, p < 0.05]
    return outcomes


def errors_and_covers(seed: int, images: int, truth: dict[str, float]) -> dict[tuple[str, float], tuple[float, bool]]:
    """By the name and true value of each estimate in a small study: its error, and whether its interval covers."""
    rng = np.random.default_rng([seed, images])
    rows = {}
    trials = reader_trials(rng, Design(5, images=images, pairs=images, conditions=1))
    for measure, results in score_readers(trials, list(truth)).items():
        rows[f"5 readers' mean `{measure}`", truth[measure]] = results.get(measure)
    models = api.score(model_trials(rng, images), measure=["auc", "dprime"])
    for measure in ("auc", "dprime"):
        for dprime in MODEL_DPRIMES:
            value = ndtr(dprime / 2**0.5) if measure == "auc" else dprime
            rows[f"A model's `{measure}`", value] = models.get(measure, reader=f"{dprime:g}")
    return {(name, true): (row.estimate - true, row.low <= true <= row.high) for (name, true), row in rows.items()}


def linear_model_outcomes(seed: int, images: int) -> list[tuple[float, bool]]:
    """For each of a study's linear models, the error of its d' and whether the interval covers."""
    rng = np.random.default_rng([seed, images])
    frames, observations = [], {}
    for dprime, noise in LINEAR_MODELS:
        name = f"{dprime} {noise}"
        ratings = rng.normal([dprime * np.hypot(1, noise), 0], 1, (images, 2))
        leads = ratings[:, 0] - ratings[:, 1]
        correct = ndtr(leads / (2**0.5 * noise)) if noise else leads > 0
        observations["default", name] = Observation(
            name, ratings, correct, method=Method(scanning=False), noise_sd=np.full(images, noise)
        )
        who = {"reader": name, "reader_kind": "observer", "case": range(images)}
        answers = {"correct": correct, "present_rating": ratings[:, 0], "absent_rating": ratings[:, 1]}
        frames.append(pd.DataFrame(who | answers))
    results = score_dataset(Dataset(read_table(pd.concat(frames)), None, observations=observations), ["dprime"])
    outcomes = []
    for (dprime, _), row in zip(LINEAR_MODELS, results.results.itertuples(), strict=True):
        outcomes.append((row.estimate - dprime, row.low <= dprime <= row.high))
    return outcomes


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_designs(studies: int) -> None:
    print_row("Design", *(f"`{measure}` covers | rejects" for measure in MEASURES))
    print_row(*["---"] * (1 + 2 * len(MEASURES)))
    for name, design in DESIGNS.items():
        truth = true_values(design.readers > 1)
        outcomes = Parallel(-1)(delayed(covers_and_rejects)(seed, design, truth) for seed in range(studies))
        print_row(name, *(f"{rate:.1%}" for rate in np.mean(outcomes, axis=0)))


def print_small_studies(studies: int) -> None:
    truth = true_values(random_readers=True)
    by_size = []
    for images in SMALL_SIZES:
        by_size.append(Parallel(-1)(delayed(errors_and_covers)(seed, images, truth) for seed in range(studies)))
    print_row("Estimate", "True value", *(f"Bias at {images} | covers" for images in SMALL_SIZES))
    print_row(*["---"] * (2 + 2 * len(SMALL_SIZES)))
    for name, value in by_size[0][0]:
        cells = []
        for outcomes in by_size:
            bias, coverage = np.mean([outcome[name, value] for outcome in outcomes], axis=0)
            cells += [f"{bias:+z.3f}", f"{coverage:.1%}"]
        print_row(name, f"{value:.3f}", *cells)


def print_linear_models(studies: int) -> None:
    by_size = []
    for images in SMALL_SIZES:
        outcomes = Parallel(-1)(delayed(linear_model_outcomes)(seed, images) for seed in range(studies))
        by_size.append(np.mean(outcomes, axis=0))
    print_row("True d'", "`internal_noise`", *(f"Bias at {images} | covers" for images in SMALL_SIZES))
    print_row(*["---"] * (2 + 2 * len(SMALL_SIZES)))
    for number, (dprime, noise) in enumerate(LINEAR_MODELS):
        cells = [f"{means[number, 0]:+z.2f} | {means[number, 1]:.1%}" for means in by_size]
        print_row(f"{dprime:g}", f"{noise:g}", *cells)


def main(studies: str = "1000", *tables: str) -> None:
    printers = {"designs": print_designs, "small": print_small_studies, "models": print_linear_models}
    for table in tables or printers:
        printers[table](int(studies))
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
